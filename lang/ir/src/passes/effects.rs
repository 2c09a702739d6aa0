//! What a body does to variables.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::{Callee, Function, Statement};
use crate::value::{Operand, Value, Var};
use crate::visit::{self, Use};

/// The sum of what some statements do.
#[derive(Default)]
pub struct Effects {
    /// Each variable that is changed, and whether its shape may change too.
    pub changed: FxHashMap<Var, bool>,
    /// The variables whose objects may get another holder.
    pub escaping: FxHashSet<Var>,
    pub calls: bool,
}

/// How often each variable of a function is changed and mentioned. Being a parameter counts as both.
pub struct Census {
    changes: Vec<u32>,
    mentions: Vec<u32>,
}

impl Effects {
    pub fn of(body: &mut [Statement]) -> Effects {
        let mut effects = Effects::default();
        visit::walk(body, &mut |statement| {
            effects.calls |=
                matches!(statement, Statement::Call(call) if !matches!(call.callee, Callee::Announcement(_)));
            statement.variables(|var, usage| match usage {
                Use::Inspect => {}
                Use::Lend | Use::Consume => drop(effects.escaping.insert(var)),
                Use::Write | Use::Replace | Use::Define => {
                    *effects.changed.entry(var).or_default() |= usage != Use::Write;
                }
            });
        });
        effects
    }

    pub fn leaves_alone(&self, operand: Operand) -> bool {
        operand.var().is_none_or(|var| !self.changed.contains_key(&var))
    }

    /// Whether a value is the same wherever in these statements it is computed.
    pub fn is_invariant(&self, value: &Value) -> bool {
        match *value {
            Value::Extent(Operand::Var(array), _) => self.changed.get(&array) != Some(&true),
            Value::SegmentExtent(..) | Value::SegmentMemory(_) if self.calls => false,
            Value::Load(address) if address.in_window => false,
            Value::IsUnshared(_) => false,
            _ => value.all_operands(|operand| self.leaves_alone(operand)),
        }
    }

    /// Whether an array that is unshared before these statements stays so.
    pub fn keeps_unshared(&self, array: Var) -> bool {
        self.changed.get(&array) != Some(&true) && !self.escaping.contains(&array)
    }
}

impl Census {
    pub fn of(function: &mut Function) -> Census {
        let none = vec![0; function.variables.len()];
        let mut census = Census { changes: none.clone(), mentions: none };
        let mut count = |var: Var, usage: Use| {
            census.changes[var.index()] += u32::from(usage.changes());
            census.mentions[var.index()] += 1;
        };
        function.parameters.iter().for_each(|&(var, _)| count(var, Use::Define));
        visit::walk_variables(&mut function.body, count);
        census
    }

    /// Whether the variable has one value for all its life. One that was made after the census has.
    pub fn is_fixed(&self, var: Var) -> bool {
        self.changes.get(var.index()).is_none_or(|&changes| changes <= 1)
    }

    /// The variables that these statements mention and nothing else does.
    pub fn local_to(&self, body: &mut [Statement]) -> FxHashSet<Var> {
        let mut mentions: FxHashMap<Var, u32> = FxHashMap::default();
        visit::walk_variables(body, |var, _| *mentions.entry(var).or_default() += 1);
        mentions
            .into_iter()
            .filter(|(var, count)| self.mentions.get(var.index()) == Some(count))
            .map(|(var, _)| var)
            .collect()
    }
}
