//! What a body does to variables.

use cranelift_entity::SecondaryMap;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::{Callee, Function, Statement};
use crate::value::{Operand, Rvalue, Space, Var};
use crate::visit::{self, Use};

/// The sum of what some statements do.
#[derive(Default)]
pub struct Effects {
    /// Each variable that is changed, with the most that is done to it.
    pub changed: FxHashMap<Var, Use>,
    /// The variables whose objects may get another holder.
    pub escaping: FxHashSet<Var>,
    pub calls: bool,
}

/// How often each variable of a function is changed and mentioned. Being a parameter counts as both.
pub struct UseCounts {
    changes: SecondaryMap<Var, u32>,
    mentions: SecondaryMap<Var, u32>,
}

impl Effects {
    pub fn of(body: &[Statement]) -> Effects {
        let mut effects = Effects::default();
        visit::walk(body, &mut |statement| {
            effects.calls |=
                matches!(statement, Statement::Call(call) if !matches!(call.callee, Callee::Announcement(_)));
            statement.variables(|var, usage| match usage {
                Use::Inspect => {}
                Use::Lend | Use::Consume => drop(effects.escaping.insert(var)),
                _ => {
                    let most = effects.changed.entry(var).or_insert(usage);
                    *most = usage.max(*most);
                }
            });
        });
        effects
    }

    /// Whether the statements leave the operand as it is.
    pub fn keeps(&self, operand: Operand) -> bool {
        operand.var().is_none_or(|var| !self.changed.contains_key(&var))
    }

    /// Whether a value is the same wherever in these statements it is computed.
    pub fn is_invariant(&self, value: &Rvalue) -> bool {
        match *value {
            Rvalue::Extent(Operand::Var(array), _) => self.changed.get(&array) <= Some(&Use::Write),
            Rvalue::SegmentExtent(..) | Rvalue::SegmentMemory(_) if self.calls => false,
            Rvalue::Load(address) if address.space != Space::Array => false,
            Rvalue::IsUnshared(_) => false,
            _ => value.all_operands(|operand| self.keeps(operand)),
        }
    }

    /// Whether an array that is unshared before these statements stays so.
    pub fn keeps_unshared(&self, array: Var) -> bool {
        self.changed.get(&array) <= Some(&Use::Resize) && !self.escaping.contains(&array)
    }
}

impl UseCounts {
    pub fn of(function: &Function) -> UseCounts {
        let mut uses = UseCounts { changes: SecondaryMap::new(), mentions: SecondaryMap::new() };
        let mut count = |var: Var, usage: Use| {
            uses.changes[var] += u32::from(usage.changes());
            uses.mentions[var] += 1;
        };
        function.parameters.iter().for_each(|&(var, _)| count(var, Use::Define));
        visit::walk_variables(&function.body, count);
        uses
    }

    /// Whether the variable has one value for all its life. A variable that is newer than these counts has.
    pub fn is_fixed(&self, var: Var) -> bool {
        self.changes[var] <= 1
    }

    /// The variables that these statements mention and nothing else does.
    pub fn local_to(&self, body: &[Statement]) -> FxHashSet<Var> {
        let mut mentions: FxHashMap<Var, u32> = FxHashMap::default();
        visit::walk_variables(body, |var, _| *mentions.entry(var).or_default() += 1);
        mentions.into_iter().filter(|&(var, count)| self.mentions[var] == count).map(|(var, _)| var).collect()
    }
}
