//! Replaces calls of small functions with their bodies.

use rustc_hash::{FxHashMap, FxHashSet};
use spmd_abi::Site;

use crate::program::{Argument, Call, Callee, Function, FunctionId, Label, Statement, Static};
use crate::sites::Sites;
use crate::value::{Operand, Value, Var};
use crate::visit;

/// Limits on a callee, in statements. One this small costs about as much to compile as its call.
const SMALL: usize = 24;

/// In a loop, inlining also lets checks and array headers move out.
const IN_LOOP: usize = 160;

/// A callee that is handed a known function can then call that directly.
const WITH_KNOWN_FUNCTION: usize = 240;

/// Past this many statements a caller takes in only small callees, which keeps compile time linear.
const CALLER: usize = 4000;

struct Inliner<'a, 'f> {
    function: &'a mut Function,
    prepared: &'a dyn Fn(FunctionId) -> Option<&'f Function>,
    statics: &'a [Static],
    sites: &'a mut Sites,
    closures: FxHashSet<Var>,
    growth: usize,
}

/// Returns whether anything was inlined.
pub fn run<'f>(
    function: &mut Function,
    prepared: &dyn Fn(FunctionId) -> Option<&'f Function>,
    statics: &[Static],
    sites: &mut Sites,
) -> bool {
    let mut body = std::mem::take(&mut function.body);
    let mut inliner =
        Inliner { function, prepared, statics, sites, closures: FxHashSet::default(), growth: 0 };
    inliner.body(&mut body, false);
    let has_grown = inliner.growth > 0;
    function.body = body;
    has_grown
}

impl Inliner<'_, '_> {
    fn body(&mut self, body: &mut Vec<Statement>, in_loop: bool) {
        for mut statement in std::mem::take(body) {
            match &statement {
                Statement::Closure(closure) => drop(self.closures.insert(closure.result)),
                Statement::Call(call) => {
                    if let Callee::Function(id) = call.callee
                        && let Some(callee) = (self.prepared)(id)
                        && self.is_worthwhile(call, callee, in_loop)
                    {
                        self.expand(call, callee, body);
                        continue;
                    }
                }
                _ => {}
            }
            let in_loop = in_loop || statement.is_loop();
            statement.bodies_mut().for_each(|inner| self.body(inner, in_loop));
            body.push(statement);
        }
    }

    fn is_worthwhile(&self, call: &Call, callee: &Function, in_loop: bool) -> bool {
        // Library code has no sites of its own, so the user's code stays out of it.
        if self.function.is_library() && !callee.is_library() {
            return false;
        }
        let is_known = |argument: &Argument| match argument.operand() {
            Operand::Var(var) => self.closures.contains(&var),
            Operand::Static(id) => matches!(self.statics[id.0 as usize], Static::Function { .. }),
            _ => false,
        };
        let fits = |limit| visit::is_within(&callee.body, limit);
        match () {
            _ if fits(SMALL) => true,
            _ if self.growth > CALLER => false,
            _ if call.arguments.iter().any(is_known) => fits(WITH_KNOWN_FUNCTION),
            _ => in_loop && fits(IN_LOOP) && !has_nested_loops(callee),
        }
    }

    fn expand(&mut self, call: &Call, callee: &Function, into: &mut Vec<Statement>) {
        let mut names: FxHashMap<Var, Var> = FxHashMap::default();
        for (&(parameter, _), argument) in callee.parameters.iter().zip(&call.arguments) {
            // The callee works on the caller's own variable, so a loop around it sees only writes.
            let var = if let Argument::Inout(var) = *argument {
                var
            } else {
                let copy = self.function.variable(callee.class(parameter));
                into.push(Statement::Let(copy, Value::Copy(argument.operand())));
                copy
            };
            names.insert(parameter, var);
        }
        let mut body = callee.body.clone();
        visit::rename(&mut body, |var| {
            *names.entry(var).or_insert_with(|| self.function.variable(callee.class(var)))
        });
        let first_label = self.function.labels;
        self.function.labels += callee.labels;
        let mut sites: FxHashMap<Site, Site> = FxHashMap::default();
        visit::walk(&mut body, &mut |statement| {
            if let Some(label) = statement.label_mut() {
                label.0 += first_label;
            }
            if let Some(site) = statement.site_mut() {
                *site = *sites.entry(*site).or_insert_with(|| self.sites.inlined(*site, call.site));
            }
        });
        let exit = self.function.label();
        replace_returns(&mut body, &call.results, exit);
        self.growth += visit::size(&body);
        into.push(Statement::Block(exit, body));
    }
}

/// Beside such loops a call costs nothing, and they are better off with the registers to themselves.
fn has_nested_loops(function: &Function) -> bool {
    let nests = |outer: &Statement| {
        outer.is_loop() && outer.bodies().any(|body| visit::any(body, &Statement::is_loop))
    };
    visit::any(&function.body, &nests)
}

fn replace_returns(body: &mut Vec<Statement>, results: &[Var], exit: Label) {
    body.iter_mut().flat_map(Statement::bodies_mut).for_each(|inner| replace_returns(inner, results, exit));
    if let Some(Statement::Return(values)) = body.pop_if(|last| matches!(last, Statement::Return(_))) {
        body.extend(
            results.iter().zip(values).map(|(&result, value)| Statement::Let(result, Value::Copy(value))),
        );
        body.push(Statement::Break(exit));
    }
}
