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
mod recursion;
mod recycle;
mod select;
mod simplify;
mod sink;
mod specialise;
mod spill;
mod split;
mod vectorise;

use cranelift_entity::{EntityRef, PrimaryMap};
use rustc_hash::{FxHashMap, FxHashSet};
use spmd_abi::Site;
use spmd_check::tree::{ConstantId, Instance};
use spmd_syntax::Diagnostic;

use self::simplify::ReadRanges;
use self::specialise::Specialisations;
use self::vectorise::MathLibrary;
use crate::lower::{MonoItem, Unit};
use crate::program::{
    Callee, Function, FunctionId, LoopRole, MathFunctions, Program, Statement, Static, Statics,
};
use crate::value::Operand;
use crate::{Target, Verdict, verify, visit};

/// Inlining a function that takes a closure reveals a new direct call, which the next round can inline.
const INLINING_ROUNDS: usize = 3;

/// Callees are prepared by recursion. Deeper than this they are left for later, and not inlined.
const MAX_CALL_DEPTH: usize = 100;

/// Functions before their loops are optimised, as they are inlined. `None` while one is being prepared.
type InlinableFunctions = FxHashMap<FunctionId, Option<Function>>;

/// What a prompt's programs leave for the later ones.
#[derive(Default)]
pub struct Cache {
    prepared: InlinableFunctions,
    /// The functions that have been part of a program.
    compiled: ownership::Modes,
}

struct Pipeline<'a, 'p> {
    unit: Unit<'p>,
    functions: &'a mut InlinableFunctions,
    specialisations: Specialisations,
}

/// `entry` sets the `constants`, and then calls the unit's outermost function.
pub fn run<'p>(
    unit: Unit<'p>,
    entry: MonoItem<'p>,
    constants: &[ConstantId],
    cache: Option<&mut Cache>,
) -> Result<Program, Box<Diagnostic>> {
    let (has_successors, mut own_cache) = (cache.is_some(), Cache::default());
    let Cache { prepared, compiled } = cache.unwrap_or(&mut own_cache);
    let (earlier_statics, earlier_primitives) = (unit.statics.len(), unit.primitives.len());
    let mut pipeline = Pipeline { unit, functions: prepared, specialisations: Specialisations::default() };
    if pipeline.unit.options.optimises {
        pipeline.fold_constants(constants);
    }
    let entry = pipeline.unit.declare(entry);
    let order = pipeline.reachable(entry, compiled);
    while has_successors && let Some(id) = pipeline.unit.next_anonymous() {
        pipeline.prepare(id, 0);
    }
    let mut unit = pipeline.unit;
    if let Some(refusal) = unit.refusal {
        return Err(Box::new(refusal));
    }
    let library = unit.options.optimises.then(|| MathLibrary::new(unit.math, prepared, unit.statics));
    let take = |id| Some((id, if has_successors { prepared[&id].clone()? } else { prepared.remove(&id)?? }));
    let mut functions: Vec<_> = order.into_iter().filter_map(take).collect();
    let mut ids = (unit.next_id().index()..).map(FunctionId::new);
    let mut loops = Vec::new();
    if let Some(library) = library {
        // A later entry of a prompt may call any function again.
        if !has_successors {
            loops::once::run(&mut functions, &mut loops);
        }
        for (id, mut function) in std::mem::take(&mut functions) {
            apply(&mut function, "sink", |function| sink::run(function, unit.primitives));
            apply(&mut function, "recycle", recycle::run);
            let mut leaves = Vec::new();
            let has_loops = visit::any(&function.body, &is_worthwhile);
            if has_loops {
                optimise_loops(&mut function, &unit, &library, &mut loops);
            }
            if has_loops && unit.options.target != Target::Portable {
                apply(&mut function, "outline", |function| {
                    outline::run(function, &mut |leaf| {
                        leaves.push((ids.next().expect("numbers do not run out"), leaf));
                        leaves[leaves.len() - 1].0
                    })
                });
            }
            for (id, mut function) in leaves.into_iter().chain([(id, function)]) {
                polish(&mut function, unit.statics);
                functions.push((id, function));
            }
        }
    }
    ownership::run(&mut functions, compiled, unit.options.keeps_roots);
    if unit.options.optimises {
        split::run(&mut functions, &mut ids);
        functions.iter_mut().for_each(|(_, function)| apply(function, "spill", spill::run));
    }
    unit.skip_ids(ids.next().expect("numbers do not run out"));
    Ok(Program {
        functions,
        entry,
        extends_previous: unit.earlier_functions > 0,
        statics: added(unit.statics, earlier_statics),
        primitives: added(unit.primitives, earlier_primitives),
        globals_size: unit.tables.globals.size,
        constant_objects: unit.constant_objects,
        reads_args: unit.reads_args,
        profiles: unit.options.profiles,
        math: unit.math.clone(),
        target: unit.options.target,
        loops,
    })
}

/// The entries of a table after the first `earlier`.
fn added<K: EntityRef, V: Clone>(table: &PrimaryMap<K, V>, earlier: usize) -> Vec<(K, V)> {
    (earlier..table.len()).map(K::new).map(|id| (id, table[id].clone())).collect()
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

fn is_worthwhile(statement: &Statement) -> bool {
    match statement {
        Statement::For(counted) => counted.role != LoopRole::Once,
        _ => statement.is_loop(),
    }
}

fn optimise_loops(
    function: &mut Function,
    unit: &Unit<'_>,
    library: &MathLibrary,
    verdicts: &mut Vec<(Site, Verdict)>,
) {
    if apply(function, "unroll", |function| loops::unroll::run(function, verdicts)) {
        tidy(function, unit.statics);
    }
    apply(function, "select", |function| select::run(function, select::Candidates::Integers));
    tidy(function, unit.statics);
    apply(function, "hoist", loops::hoist::run);
    if apply(function, "count", loops::count::run) {
        tidy(function, unit.statics);
    }
    if apply(function, "rows", loops::rows::run) {
        tidy(function, unit.statics);
        apply(function, "hoist", loops::hoist::run);
    }
    if apply(function, "periodic", loops::periodic::run) {
        tidy(function, unit.statics);
    }
    apply(function, "version", loops::version::run);
    let mut ranges = tidy(function, unit.statics);
    if apply(function, "jam", |function| loops::jam::run(function, verdicts)) {
        ranges = tidy(function, unit.statics);
    }
    apply(function, "vectorise", |function| {
        vectorise::run(function, ranges, library, unit.options.target, verdicts)
    });
}

/// The passes that would hide from the vectoriser what it looks for, and the last tidying.
fn polish(function: &mut Function, statics: &Statics) {
    let has_loops = visit::any(&function.body, &Statement::is_loop);
    apply(function, "select", |function| select::run(function, select::Candidates::All));
    apply(function, "divide", divide::run);
    tidy(function, statics);
    if has_loops {
        apply(function, "hoist", loops::hoist::run);
    }
}

impl Pipeline<'_, '_> {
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
            tidy(&mut function, self.unit.statics);
            for _ in 0..INLINING_ROUNDS {
                self.specialisations.devirtualise(id, &mut function);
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
                tidy(&mut function, self.unit.statics);
            }
            self.specialise(id, &mut function);
            recursion::run(&mut function, id, self.unit.statics, &mut self.unit.tables.sites);
        }
        self.functions.insert(id, Some(function));
    }

    /// Library code is not copied, since it has no site to call the user's from.
    fn specialise(&mut self, id: FunctionId, function: &mut Function) {
        let Unit { statics, ids, tree, .. } = &mut self.unit;
        self.specialisations.redirect(id, function, statics, |callee| {
            let instance = ids.functions[callee]
                .clone()
                .filter(|instance| !tree.functions[instance.function].in_library)?;
            Some(ids.functions.push(Some(instance)))
        });
    }

    /// Prepares all that the entry reaches and that has no code yet, and gives it with callees before their callers.
    fn reachable(&mut self, entry: FunctionId, compiled: &ownership::Modes) -> Vec<FunctionId> {
        let (mut order, mut seen) = (Vec::new(), FxHashSet::default());
        let mut stack = vec![(entry, false)];
        while let Some((id, is_finished)) = stack.pop() {
            if is_finished {
                order.push(id);
            } else if !compiled.contains_key(&id) && seen.insert(id) && self.unit.refusal.is_none() {
                self.prepare(id, 0);
                stack.push((id, true));
                let function = self.functions[&id].as_ref().expect("it has been prepared");
                let named = callees(function).into_iter().chain(adapters(function, self.unit.statics));
                let named = named.chain(math_callees(function, self.unit.math));
                stack.extend(named.map(|id| (id, false)));
            }
        }
        order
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
            callees.extend(math.of(value, function));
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
