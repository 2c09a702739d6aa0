//! Stops offering an array for recycling where it is read again later, or is held by something else. The offer could
//! never be taken up, and would cost a retain and a release. A tiny array recycles nothing, so that it can be removed.
//!
//! ```text
//! v3 = allocate recycling v2 = v1       v2 = v1; v3 = allocate
//! …                                     …
//! return v1, v3                         return v1, v3
//! ```

use cranelift_entity::SecondaryMap;
use fixedbitset::FixedBitSet;
use rustc_hash::{FxHashMap, FxHashSet};
use spmd_abi::Passing;

use crate::program::{BlockId, Function, Statement};
use crate::value::{Address, Cell, Operand, Rvalue, Var};
use crate::visit;

/// Follows the variables that are offered anywhere. Both forms of an allocation are right, so it may miss a later read.
#[derive(Default)]
struct Liveness {
    /// Their numbers in a set.
    numbers: FxHashMap<Var, usize>,
    /// The variables that are read out of something, which holds their arrays too.
    held: FxHashSet<Var>,
    returned: FixedBitSet,
    after_blocks: FxHashMap<BlockId, FixedBitSet>,
}

pub fn run(function: &mut Function) {
    let mut liveness = Liveness::default();
    // How often each array has been changed so far, and for each object that is loaded, its array's count by then.
    let (mut changes, mut loads) = (SecondaryMap::<Var, u32>::new(), FxHashMap::default());
    visit::walk(&function.body, &mut |statement| {
        statement.variables(|var, usage| changes[var] += u32::from(usage.changes()));
        match *statement {
            Statement::Allocate(ref allocation) => {
                for source in allocation.recycled.iter().filter_map(|(_, source)| source.var()) {
                    let next = liveness.numbers.len();
                    liveness.numbers.entry(source).or_insert(next);
                    if changes[source] == 1
                        && loads.get(&source).is_some_and(|&(array, count)| changes[array] == count)
                    {
                        liveness.held.insert(source);
                    }
                }
            }
            Statement::Let(var, Rvalue::Global(_) | Rvalue::Capture(..)) => _ = liveness.held.insert(var),
            Statement::Let(
                var,
                Rvalue::Load(Address { array: Operand::Var(array), cell: Cell::Object, .. }),
            ) => {
                loads.insert(var, (array, changes[array]));
            }
            _ => {}
        }
    });
    if liveness.numbers.is_empty() {
        return;
    }
    let mut live = FixedBitSet::with_capacity(liveness.numbers.len());
    let inouts = function.parameters.iter().filter(|(_, passing)| *passing == Passing::Inout);
    live.extend(inouts.filter_map(|(var, _)| liveness.numbers.get(var).copied()));
    liveness.returned = live.clone();
    liveness.body(&mut function.body, &mut live);
}

impl Liveness {
    /// Turns what is live after the body into what is live before it.
    fn body(&mut self, body: &mut Vec<Statement>, live: &mut FixedBitSet) {
        let mut reversed = Vec::with_capacity(body.len());
        while let Some(mut statement) = body.pop() {
            let mut copies = Vec::new();
            match &mut statement {
                Statement::If(_, then, otherwise) => {
                    let mut other = live.clone();
                    self.body(then, live);
                    self.body(otherwise, &mut other);
                    live.union_with(&other);
                }
                Statement::Block(label, inner) => {
                    self.after_blocks.insert(*label, live.clone());
                    self.body(inner, live);
                    self.after_blocks.remove(label);
                }
                Statement::Loop(inner) => self.iterations(inner, live),
                Statement::For(counted) => self.iterations(&mut counted.body, live),
                Statement::Break(label) => live.clone_from(&self.after_blocks[label]),
                Statement::Return(_) => live.clone_from(&self.returned),
                Statement::Unreachable => live.clear(),
                Statement::Allocate(allocation) => {
                    let is_tiny = allocation.is_tiny();
                    let is_needed = |source: Operand| {
                        is_tiny
                            || source
                                .var()
                                .is_none_or(|var| live[self.numbers[&var]] || self.held.contains(&var))
                    };
                    let withdrawn = allocation.recycled.extract_if(.., |&mut (_, source)| is_needed(source));
                    copies.extend(withdrawn.map(|(var, source)| Statement::Let(var, Rvalue::Copy(source))));
                }
                _ => {}
            }
            for statement in [statement].into_iter().chain(copies) {
                self.step(&statement, live);
                reversed.push(statement);
            }
        }
        reversed.reverse();
        *body = reversed;
    }

    /// The next iteration is taken to need the variables whose first mention in the loop reads them.
    fn iterations(&mut self, body: &mut Vec<Statement>, live: &mut FixedBitSet) {
        let mut seen = FixedBitSet::with_capacity(live.len());
        visit::walk_variables(body, |var, usage| {
            if let Some(&number) = self.numbers.get(&var)
                && !seen.put(number)
                && usage.reads()
            {
                live.insert(number);
            }
        });
        let mut inside = live.clone();
        self.body(body, &mut inside);
        live.union_with(&inside);
    }

    fn step(&self, statement: &Statement, live: &mut FixedBitSet) {
        for is_read in [false, true] {
            statement.variables(|var, usage| {
                if let Some(&number) = self.numbers.get(&var)
                    && usage.reads() == is_read
                {
                    live.set(number, is_read);
                }
            });
        }
    }
}
