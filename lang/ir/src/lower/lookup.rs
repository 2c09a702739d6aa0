//! Spares `map[key] = f(map.get(key))` its second search.
//!
//! The position that the value's last lookup has found goes to the assignment as a guess. The library tests it, so it
//! does not matter which key or which map that lookup was for.

use spmd_abi::Site;
use spmd_check::library::LangItem;
use spmd_check::tree::{Expr, Instance};

use super::emit::Passed;
use super::place::{ENTRY_VALUE, EvaluatedPlace, MAP_ENTRIES};
use super::{Lowered, Lowerer};
use crate::build::Emit;
use crate::layout;
use crate::value::{Operand, Rvalue};

pub const NO_GUESS: Operand = Operand::Int(-1);

impl<'p> Lowerer<'_, 'p> {
    /// `place = value`, for a place that ends in a key.
    pub(super) fn assign_to_key(&mut self, place: &EvaluatedPlace, value: &'p Expr) -> Lowered<()> {
        let guess = self.declare(Rvalue::Copy(NO_GUESS));
        let outer = self.last_lookup.replace(guess);
        let leaves = self.expression(value);
        self.last_lookup = outer;
        self.write_key(place, &leaves?, guess.into())
    }

    /// Carries out a call of `get` or a `map[key]` whose position is wanted. It gives `None` for any other call.
    pub(super) fn noted_lookup(
        &mut self,
        instance: &Instance,
        passed: &[Passed],
        site: Site,
    ) -> Option<Lowered> {
        let noted = self.last_lookup?;
        let find = match self.unit.tree.lang.of_function(instance.function)? {
            LangItem::MapGet => LangItem::MapFind,
            LangItem::MapValue => LangItem::MapPosition,
            _ => return None,
        };
        Some(self.invoke_item(find, &instance.types, passed.to_vec(), site).and_then(|position| {
            self.assign(&[noted], &position);
            if find == LangItem::MapFind {
                let passed = vec![passed[0].clone(), Passed::int(position[0])];
                return self.invoke_item(LangItem::MapValueAt, &instance.types, passed, site);
            }
            let Passed::Borrowed(ty, map) = &passed[0] else { unreachable!("a lookup borrows its map") };
            let entry = layout::element(&self.field_type(ty, MAP_ENTRIES)).clone();
            let leaves = self.load_element(map[MAP_ENTRIES], &entry, position[0])?;
            Ok(leaves[self.layout(&entry)?.field(ENTRY_VALUE)].to_vec())
        }))
    }
}
