//! Follows every path through a function with the set of variables that have a value.

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use crate::program::{BlockId, Function, Statement};
use crate::value::Var;
use crate::visit;

pub struct Assigned {
    has_value: SecondaryMap<Var, bool>,
    /// The variables that have a value, in the order in which they got it, so that a branch can be undone.
    log: Vec<Var>,
    /// For each enclosing block, the length of the log at its start and what every way out of it has added.
    exits: FxHashMap<BlockId, (usize, Common)>,
}

/// What all the paths to a join have assigned. `None` until the first arrives.
type Common = Option<Vec<Var>>;

impl Assigned {
    /// At the start of a function.
    pub fn new(function: &Function) -> Assigned {
        Assigned::with(&function.parameters.iter().map(|&(var, _)| var).collect::<Vec<_>>())
    }

    pub fn with(vars: &[Var]) -> Assigned {
        let mut assigned =
            Assigned { has_value: SecondaryMap::new(), log: Vec::new(), exits: FxHashMap::default() };
        vars.iter().for_each(|&var| assigned.insert(var));
        assigned
    }

    /// The variables that these statements mention and that have a value, in order.
    pub fn among(&self, body: &[Statement]) -> Vec<Var> {
        let mut vars = Vec::new();
        visit::walk_variables(body, |var, _| vars.extend(self.contains(var).then_some(var)));
        vars.sort_unstable();
        vars.dedup();
        vars
    }

    pub fn contains(&self, var: Var) -> bool {
        self.has_value[var]
    }

    /// Goes past some statements, and says whether control can. `inspect` sees each that is reached, just before it.
    pub fn pass(&mut self, body: &[Statement], inspect: &mut impl FnMut(&Statement, &Self)) -> bool {
        body.iter().all(|statement| self.statement(statement, inspect))
    }

    fn statement(&mut self, statement: &Statement, inspect: &mut impl FnMut(&Statement, &Self)) -> bool {
        inspect(statement, self);
        let mark = self.log.len();
        statement.variables(|var, _| self.insert(var));
        match statement {
            Statement::If(_, then, otherwise) => {
                let mut common = None;
                for arm in [then, otherwise] {
                    if self.pass(arm, inspect) {
                        self.arrive(mark, &mut common);
                    }
                    self.undo(mark);
                }
                self.join(common)
            }
            Statement::Block(label, body) => {
                self.exits.insert(*label, (mark, None));
                let reaches_end = self.pass(body, inspect);
                let (_, mut common) = self.exits.remove(label).expect("it was inserted above");
                if reaches_end {
                    self.arrive(mark, &mut common);
                }
                self.undo(mark);
                self.join(common)
            }
            Statement::For(counted) => {
                self.pass(&counted.body, inspect);
                self.undo(mark);
                true
            }
            Statement::Loop(body) => {
                self.pass(body, inspect);
                false
            }
            Statement::Break(label) => {
                let (start, mut common) = self.exits.remove(label).expect("a break lies inside its block");
                self.arrive(start, &mut common);
                self.exits.insert(*label, (start, common));
                false
            }
            _ => !statement.is_jump(),
        }
    }

    fn insert(&mut self, var: Var) {
        if !std::mem::replace(&mut self.has_value[var], true) {
            self.log.push(var);
        }
    }

    fn undo(&mut self, mark: usize) {
        self.log.drain(mark..).for_each(|var| self.has_value[var] = false);
    }

    fn arrive(&self, mark: usize, common: &mut Common) {
        match common {
            Some(vars) => vars.retain(|&var| self.contains(var)),
            None => *common = Some(self.log[mark..].to_vec()),
        }
    }

    fn join(&mut self, common: Common) -> bool {
        common.map(|vars| vars.into_iter().for_each(|var| self.insert(var))).is_some()
    }
}
