//! The fingerprints of types, found without laying them out, since a struct may contain itself.
//!
//! A struct or an enum is known by its name and its structure, so two programs of one run agree on it exactly if it is safe to.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use spmd_abi as abi;
use spmd_check::library::LangItem;
use spmd_check::tree::Program;
use spmd_check::types::{DefinitionId, Type};

use crate::layout::{dimensions, name};

#[derive(Default)]
pub struct Fingerprints(FxHashMap<DefinitionId, u64>);

impl Fingerprints {
    /// The one that the type's descriptor will have. The formulas are `abi`'s.
    pub fn of(&mut self, program: &Program, ty: &Type) -> u64 {
        match ty {
            Type::Array(element, _) => {
                abi::Type::array_fingerprint(self.of(program, element), dimensions(ty))
            }
            Type::Tuple(parts) => {
                abi::Type::tuple_fingerprint(parts.iter().map(|part| self.of(program, part)))
            }
            Type::Optional(payload) => abi::Type::optional_fingerprint(self.of(program, payload)),
            Type::Named(id, arguments)
                if !program.lang.is(ty, LangItem::Range) && program.definitions[*id].fields.is_some() =>
            {
                let definition = *self.0.entry(*id).or_insert_with(|| structure(program, *id));
                abi::Type::tuple_fingerprint(
                    arguments.iter().map(|each| self.of(program, each)).chain([definition]),
                )
            }
            Type::Never => self.of(program, &Type::Unit),
            _ => abi::Type::named_fingerprint(&name(program, ty)),
        }
    }
}

/// Hashes a definition and all that it reaches, each of which is named by when it was reached.
fn structure(program: &Program, id: DefinitionId) -> u64 {
    let (mut hasher, mut reached, mut done) = (DefaultHasher::new(), IndexSet::from([id]), 0);
    while let Some(&id) = reached.get_index(done) {
        let definition = &program.definitions[id];
        (&definition.name, definition.is_enum, definition.fields.as_ref().map(Vec::len)).hash(&mut hasher);
        for field in definition.fields.iter().flatten() {
            (&field.name, field.is_hidden).hash(&mut hasher);
            field.ty.visit(&mut |part| {
                (discriminant(part), part.parts().count()).hash(&mut hasher);
                match part {
                    Type::Named(id, _) => reached.insert_full(*id).0.hash(&mut hasher),
                    Type::Number(_) | Type::Dimensions(_) | Type::Parameter(_) => part.hash(&mut hasher),
                    _ => {}
                }
            });
        }
        done += 1;
    }
    hasher.finish()
}
