//! Replaces calls of small functions with their bodies.
//!
//! ```text
//! v2 = call twice(v1)       v3 = v1
//!                           block b0 { v4 = Add(v3, v3); v2 = v4; break b0 }
//! ```

use rustc_hash::{FxHashMap, FxHashSet};

use crate::build::{Builder, Emit};
use crate::program::{Argument, Call, Callee, Function, FunctionId, Statement, Static, Statics};
use crate::sites::Sites;
use crate::value::{Operand, Rvalue, Var};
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
    prepared: &'a dyn Fn(FunctionId) -> Option<&'f Function>,
    statics: &'a Statics,
    sites: &'a mut Sites,
    closures: FxHashSet<Var>,
    growth: usize,
}

/// Returns whether anything was inlined.
pub fn run<'f>(
    function: &mut Function,
    prepared: &dyn Fn(FunctionId) -> Option<&'f Function>,
    statics: &Statics,
    sites: &mut Sites,
) -> bool {
    let mut inliner = Inliner { prepared, statics, sites, closures: FxHashSet::default(), growth: 0 };
    function.edit(|b, body| inliner.body(b, body, false));
    inliner.growth > 0
}

impl Inliner<'_, '_> {
    fn body(&mut self, b: &mut Builder<'_>, body: &mut Vec<Statement>, in_loop: bool) {
        b.rewrite(body, |b, mut statement| {
            if let Statement::Closure(closure) = &statement {
                self.closures.insert(closure.result);
            }
            if let Statement::Call(call) = &statement
                && let Callee::Function(id) = call.callee
                && let Some(callee) = (self.prepared)(id)
                // Library code has no sites of its own, so the user's code stays out of it.
                && (callee.is_library() || !b.function.is_library())
                && self.is_worthwhile(call, callee, in_loop)
                // Each round, in each caller, would multiply its calls of itself.
                && (callee.is_inlined || !super::callees(callee).contains(&id))
            {
                self.growth += visit::size(&callee.body);
                let mut inlined = FxHashMap::default();
                let start = b.body.len();
                expand(b, call, callee, |_, _| {});
                return visit::walk_mut(&mut b.body[start..], &mut |statement| {
                    if let Some(site) = statement.site_mut() {
                        *site = *inlined.entry(*site).or_insert_with(|| self.sites.inlined(*site, call.site));
                    }
                });
            }
            let in_loop = in_loop || statement.is_loop();
            statement.bodies_mut().for_each(|inner| self.body(b, inner, in_loop));
            b.emit(statement);
        });
    }

    fn is_worthwhile(&self, call: &Call, callee: &Function, in_loop: bool) -> bool {
        let is_known = |argument: &Argument| match argument.operand() {
            Operand::Var(var) => self.closures.contains(&var),
            Operand::Static(id) => matches!(self.statics[id], Static::Function { .. }),
            _ => false,
        };
        let fits = |limit| visit::is_within(&callee.body, limit);
        if callee.is_inlined || fits(SMALL) {
            return true;
        }
        if call.arguments.iter().any(is_known) {
            return self.growth <= CALLER && fits(WITH_KNOWN_FUNCTION);
        }
        self.growth <= CALLER && in_loop && fits(IN_LOOP) && !has_nested_loops(callee)
    }
}

/// Emits the callee's body in place of a call. `renamed` is told what becomes of each of the callee's variables.
pub fn expand(b: &mut Builder<'_>, call: &Call, callee: &Function, mut renamed: impl FnMut(Var, Var)) {
    let mut parameters: FxHashMap<Var, Var> = FxHashMap::default();
    for (&(parameter, _), argument) in callee.parameters.iter().zip(&call.arguments) {
        // The callee works on the caller's own variable, so a loop around it sees only writes.
        let var = match *argument {
            Argument::Inout(var) => var,
            _ => b.declare(Rvalue::Copy(argument.operand())),
        };
        parameters.insert(parameter, var);
    }
    let mut body = b.duplicate(&callee.body, |function, var| {
        let (class, bound, origin) = callee.describe(var);
        // The library works on behalf of the line that calls it.
        let origin =
            if callee.origins.is_empty() && !function.origins.is_empty() { call.site } else { origin };
        let own =
            parameters.get(&var).copied().unwrap_or_else(|| function.variable_like((class, bound, origin)));
        renamed(var, own);
        own
    });
    let exit = b.function.label();
    b.rewrite_all(&mut body, &mut |b, statement| match statement {
        Statement::Return(values) => {
            b.assign(&call.results, &values);
            b.emit(Statement::Break(exit));
        }
        _ => b.emit(statement),
    });
    b.emit(Statement::Block(exit, body));
}

/// Beside such loops a call costs nothing, and they are better off with the registers to themselves.
fn has_nested_loops(function: &Function) -> bool {
    let nests = |outer: &Statement| {
        outer.is_loop() && outer.bodies().any(|body| visit::any(body, &Statement::is_loop))
    };
    visit::any(&function.body, &nests)
}
