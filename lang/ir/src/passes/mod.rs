//! The order of the passes.
//!
//! Starting from the entry, each function is lowered, simplified, and has its small callees inlined, so a call
//! that folds away costs nothing further. The functions that remain reachable then get their loops optimised,
//! then their references counted, and last the long ones are cut into pieces and the crowded ones spilled.

mod dead;
mod divide;
mod effects;
mod inline;
mod intervals;
mod loops;
mod outline;
mod ownership;
mod select;
mod simplify;
mod sink;
mod spill;
mod split;
mod vectorise;

use cranelift_entity::EntityRef;
use rustc_hash::{FxHashMap, FxHashSet};
use spmd_abi::Site;
use spmd_check::tree::{ConstantId, Instance};
use spmd_syntax::Diagnostic;

use self::simplify::ReadRanges;
use self::vectorise::MathLibrary;
use crate::lower::{MonoItem, Unit};
use crate::program::{Callee, Function, FunctionId, MathFunctions, Program, Statement, Static, Statics};
use crate::value::Operand;
use crate::{Target, Verdict, verify, visit};

/// Inlining a function that takes a closure reveals a new direct call, which the next round can inline.
const INLINING_ROUNDS: usize = 3;

/// Callees are prepared by recursion. Deeper than this they are left for later, and not inlined.
const MAX_CALL_DEPTH: usize = 100;

struct Pipeline<'p> {
    unit: Unit<'p>,
    /// `None` while a function is being prepared.
    functions: FxHashMap<FunctionId, Option<Function>>,
}

/// `entry` sets the `constants`, and then calls the unit's outermost function.
pub fn run<'p>(
    unit: Unit<'p>,
    entry: MonoItem<'p>,
    constants: &[ConstantId],
) -> Result<Program, Box<Diagnostic>> {
    let mut pipeline = Pipeline { unit, functions: FxHashMap::default() };
    if pipeline.unit.options.optimises {
        pipeline.fold_constants(constants);
    }
    let entry = pipeline.unit.declare(entry);
    let mut functions = pipeline.reachable(entry);
    let unit = pipeline.unit;
    if let Some(refusal) = unit.refusal {
        return Err(Box::new(refusal));
    }
    let mut ids = (unit.function_count()..).map(FunctionId::new);
    let mut loops = Vec::new();
    if unit.options.optimises {
        let library = MathLibrary::new(&unit.math, &functions, &unit.statics);
        for (id, mut function) in std::mem::take(&mut functions) {
            apply(&mut function, "sink", |function| sink::run(function, &unit.primitives));
            let mut leaves = Vec::new();
            if optimise_loops(&mut function, &unit, &library, &mut loops)
                && unit.options.target != Target::Portable
            {
                apply(&mut function, "outline", |function| {
                    outline::run(function, &mut |leaf| {
                        leaves.push((ids.next().expect("numbers do not run out"), leaf));
                        leaves[leaves.len() - 1].0
                    })
                });
            }
            for (id, mut function) in leaves.into_iter().chain([(id, function)]) {
                polish(&mut function, &unit.statics);
                functions.push((id, function));
            }
        }
    }
    ownership::run(&mut functions, unit.options.keeps_roots);
    if unit.options.optimises {
        split::run(&mut functions, ids);
        functions.iter_mut().for_each(|(_, function)| apply(function, "spill", spill::run));
    }
    let globals_size = unit.tables.globals.size;
    let Unit { statics, primitives, constant_objects, reads_args, math, options, .. } = unit;
    Ok(Program {
        functions,
        entry,
        statics,
        primitives,
        globals_size,
        constant_objects,
        reads_args,
        math,
        target: options.target,
        loops,
    })
}

/// Runs one pass, and in a debug build verifies what it has made.
fn apply<T>(function: &mut Function, name: &str, pass: impl FnOnce(&mut Function) -> T) -> T {
    let result = pass(function);
    verify::after(name, function);
    result
}

/// Simplifies a function, and removes what that leaves unused.
fn tidy(function: &mut Function, statics: &Statics) -> ReadRanges {
    let ranges = apply(function, "simplify", |function| simplify::run(function, statics));
    apply(function, "dead", dead::run);
    ranges
}

/// Returns whether any loop has been vectorised.
fn optimise_loops(
    function: &mut Function,
    unit: &Unit<'_>,
    library: &MathLibrary,
    verdicts: &mut Vec<(Site, Verdict)>,
) -> bool {
    if !visit::any(&function.body, &Statement::is_loop) {
        return false;
    }
    if apply(function, "unroll", |function| loops::unroll::run(function, verdicts)) {
        tidy(function, &unit.statics);
    }
    apply(function, "select", |function| select::run(function, select::Scope::Integers));
    tidy(function, &unit.statics);
    apply(function, "hoist", loops::hoist::run);
    apply(function, "version", loops::version::run);
    let ranges = tidy(function, &unit.statics);
    apply(function, "vectorise", |function| {
        vectorise::run(function, ranges, library, unit.options.target, verdicts)
    })
}

/// The passes that would hide from the vectoriser what it looks for, and the last tidying.
fn polish(function: &mut Function, statics: &Statics) {
    let has_loops = visit::any(&function.body, &Statement::is_loop);
    apply(function, "select", |function| select::run(function, select::Scope::All));
    apply(function, "divide", divide::run);
    tidy(function, statics);
    if has_loops {
        apply(function, "hoist", loops::hoist::run);
    }
}

impl Pipeline<'_> {
    /// Finds the constants whose initialisers come down to literals. None reads a later one.
    fn fold_constants(&mut self, constants: &[ConstantId]) {
        let tree = self.unit.tree;
        for &constant in constants {
            let id =
                self.unit.instance(Instance { function: tree.constants[constant].value, types: Vec::new() });
            self.prepare(id, 0);
            if let Some(Function { body, .. }) = &self.functions[&id]
                && let [Statement::Return(leaves)] = &body[..]
            {
                if !leaves.iter().any(|leaf| matches!(leaf, Operand::Static(_))) {
                    self.unit.tables.globals.numbers.insert(constant, leaves.clone());
                }
                self.unit.folded.insert(constant, leaves.clone());
            }
        }
    }

    fn prepare(&mut self, id: FunctionId, depth: usize) {
        if self.functions.contains_key(&id) || depth > MAX_CALL_DEPTH {
            return;
        }
        self.functions.insert(id, None);
        let mut function = self.unit.lower(id);
        if self.unit.refusal.is_none() {
            verify::after("lower", &function);
        }
        if self.unit.options.optimises && self.unit.refusal.is_none() {
            tidy(&mut function, &self.unit.statics);
            for _ in 0..INLINING_ROUNDS {
                for callee in callees(&function) {
                    self.prepare(callee, depth + 1);
                }
                let prepared = |id: FunctionId| self.functions.get(&id)?.as_ref();
                let (statics, sites) = (&self.unit.statics, &mut self.unit.tables.sites);
                if !apply(&mut function, "inline", |function| {
                    inline::run(function, &prepared, statics, sites)
                }) {
                    break;
                }
                tidy(&mut function, &self.unit.statics);
            }
        }
        self.functions.insert(id, Some(function));
    }

    /// Prepares all that the entry reaches, and gives it with callees before their callers.
    fn reachable(&mut self, entry: FunctionId) -> Vec<(FunctionId, Function)> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        let mut stack = vec![(entry, false)];
        while let Some((id, is_finished)) = stack.pop() {
            if is_finished {
                order.push(id);
            } else if seen.insert(id) && self.unit.refusal.is_none() {
                self.prepare(id, 0);
                stack.push((id, true));
                let function = self.functions[&id].as_ref().expect("it has been prepared");
                let named = callees(function).into_iter().chain(adapters(function, &self.unit.statics));
                let named = named.chain(math_callees(function, &self.unit.math));
                stack.extend(named.map(|id| (id, false)));
            }
        }
        order.into_iter().filter_map(|id| Some((id, self.functions.remove(&id)??))).collect()
    }
}

fn callees(function: &Function) -> Vec<FunctionId> {
    let mut callees = Vec::new();
    visit::walk(&function.body, &mut |statement| {
        if let Statement::Call(call) = statement
            && let Callee::Function(id) = call.callee
        {
            callees.push(id);
        }
    });
    callees
}

fn math_callees(function: &Function, math: &MathFunctions) -> Vec<FunctionId> {
    let mut callees = Vec::new();
    visit::walk(&function.body, &mut |statement| {
        if let Statement::Let(_, value) = statement {
            callees.extend(math.of(value));
        }
    });
    callees
}

/// The code of the function values that a function makes or names, also inside constant arrays.
fn adapters(function: &Function, statics: &Statics) -> Vec<FunctionId> {
    let (mut adapters, mut named) = (Vec::new(), Vec::new());
    visit::walk(&function.body, &mut |statement| {
        if let Statement::Closure(closure) = statement {
            adapters.push(closure.code.adapter);
        }
        statement.operands(|operand, _| named.push(operand));
    });
    let mut seen = FxHashSet::default();
    while let Some(operand) = named.pop() {
        let Operand::Static(id) = operand else { continue };
        match &statics[id] {
            Static::Function { code, .. } => adapters.push(code.adapter),
            Static::Array { values, .. } if seen.insert(id) => named.extend(values),
            _ => {}
        }
    }
    adapters
}
