//! Finds collectives that only some members of a communicator can reach.
//!
//! Each body is walked with the set of lanes that may get to each point. A call that only some ranks reach is a
//! suspect. Since members may call a collective from different lines, it is cleared by any other call of the same
//! operation that the missing ranks might make in its place, and by any size at which nobody is missing.

use rustc_hash::{FxHashMap, FxHashSet};
use spmd_syntax::{Diagnostic, Span, ast};

use super::first_argument;
use super::lanes::{LaneSet, Truth, Values};
use crate::findings::Findings;
use crate::items::Items;
use crate::library::LangItem;
use crate::tree::{
    Argument, ArgumentValue, Condition, Expr, ExprKind, FunctionId, LocalId, Pattern, Program, UnaryOp,
};
use crate::types::Type;

/// A body is walked once for each communicator, and each suspect is compared with the other calls in it.
const MAX_COMMUNICATORS: usize = 16;
const MAX_SUSPECTS: usize = 32;

#[derive(Clone, Copy, PartialEq, Eq)]
enum CommExpr {
    World,
    /// One in a variable that cannot change.
    Local(LocalId),
}

/// The collectives that calling a function leads to, by name.
#[derive(Default)]
struct Summary<'a> {
    /// Those that every rank then calls on `world`.
    always: FxHashSet<&'a str>,
    sometimes: FxHashSet<&'a str>,
}

struct Suspect<'a> {
    operation: &'a str,
    /// The user's function that it is reached through, if any.
    through: Option<&'a str>,
    span: Span,
    cause: Span,
    here: Reach,
}

/// How a point in a body is reached.
#[derive(Clone, Copy)]
struct Reach {
    reached: LaneSet,
    /// The lanes that would reach it if none had left by `return`, `break` or `continue`.
    chosen: LaneSet,
    /// Code under a condition or in a loop that cannot be worked out is a region of its own.
    region: usize,
    /// The latest condition or exit that only some ranks pass.
    cause: Option<Span>,
    /// The communicator and the name of the collective whose `lazy` argument this is in.
    lazy: Option<(Option<CommExpr>, FunctionId)>,
}

/// For each operation, the lanes that call it somewhere that others do not. `None` stands for any operation.
type Partial<'a> = FxHashMap<Option<&'a str>, LaneSet>;

/// What is known of the whole program.
struct ProgramFacts<'a> {
    items: &'a Items,
    program: &'a Program,
    summaries: FxHashMap<FunctionId, Summary<'a>>,
    /// The constants that are the same `int` everywhere, by the functions that give them.
    constants: FxHashMap<FunctionId, i64>,
}

struct CollectiveWalk<'w, 'a> {
    context: &'w ProgramFacts<'a>,
    function: FunctionId,
    subject: CommExpr,
    here: Reach,
    /// The region that each lies in. The body as a whole is region 0.
    parents: Vec<usize>,
    numbers: FxHashMap<LocalId, Values>,
    truths: FxHashMap<LocalId, Truth>,
    /// The windows, each with the communicator that it was made on.
    windows: FxHashMap<LocalId, CommExpr>,
    suspects: Vec<Suspect<'a>>,
    partial: Partial<'a>,
    /// For each operation, the regions in which any rank may call it.
    regions: FxHashMap<&'a str, FxHashSet<usize>>,
    summary: Summary<'a>,
    others: Vec<CommExpr>,
    in_lazy: Vec<Diagnostic>,
}

pub(super) fn warn(
    items: &Items,
    program: &Program,
    bodies: &[(FunctionId, &Expr)],
    findings: &mut Findings,
) {
    let mut context =
        ProgramFacts { items, program, summaries: FxHashMap::default(), constants: FxHashMap::default() };
    let (mut suspects, mut partial) = (Vec::new(), Partial::default());
    for &(function, body) in bodies {
        let mut world = CollectiveWalk::new(&context, function, CommExpr::World, body);
        for &subject in &world.others {
            let mut walk = CollectiveWalk::new(&context, function, subject, body);
            report(&walk.take_suspects(), &walk.partial, findings);
        }
        // One function may make the call on `world` that another leaves out.
        suspects.extend(world.take_suspects());
        for (operation, lanes) in world.partial.drain() {
            add(&mut partial, operation, lanes);
        }
        world.in_lazy.drain(..).for_each(|warning| findings.report(warning));
        let (constant, summary) = (world.number(body).and_then(|values| values.as_uniform()), world.summary);
        context.constants.extend(constant.map(|value| (function, value)));
        context.summaries.insert(function, summary);
    }
    report(&suspects, &partial, findings);
}

fn report(suspects: &[Suspect], partial: &Partial, findings: &mut Findings) {
    suspects.iter().filter_map(|each| each.warning(partial)).for_each(|warning| findings.report(warning));
}

fn add<'a>(partial: &mut Partial<'a>, operation: Option<&'a str>, lanes: LaneSet) {
    let all = partial.entry(operation).or_default();
    *all = *all | lanes;
}

impl Suspect<'_> {
    fn warning(&self, partial: &Partial) -> Option<Diagnostic> {
        let Reach { reached, chosen, .. } = self.here;
        let lanes_of = |operation| partial.get(&operation).copied().unwrap_or_default();
        let calling = reached | lanes_of(Some(self.operation)) | lanes_of(None);
        // `if rank == 5 { return }` says nothing about the sizes that have no rank 5.
        let tells = |&size: &LaneSet| {
            !(reached & size).is_empty() && (reached & size != size || !chosen.partial().is_empty())
        };
        let missing: Vec<_> =
            LaneSet::sizes().filter(tells).map(|size| (size.count(), size & !calling)).collect();
        if missing.iter().any(|(_, lanes)| lanes.is_empty()) {
            return None;
        }
        let (size, first) = missing.first()?;
        let through = self.through.map(|function| format!("`{function}` calls it; ")).unwrap_or_default();
        let message = format!("only some ranks reach the collective `{}`", self.operation);
        let warning = Diagnostic::warning("collective-mismatch", message)
            .label(
                self.span,
                format!("{through}of {size} ranks, rank {} never gets here", first.first_rank()?),
            )
            .label(self.cause, "because of this")
            .help("every member of the communicator has to call it: move the call to where all ranks pass");
        Some(warning)
    }
}

impl<'w, 'a> CollectiveWalk<'w, 'a> {
    fn new(
        context: &'w ProgramFacts<'a>,
        function: FunctionId,
        subject: CommExpr,
        body: &Expr,
    ) -> CollectiveWalk<'w, 'a> {
        let mut walk = CollectiveWalk {
            context,
            function,
            subject,
            here: Reach { reached: LaneSet::ALL, chosen: LaneSet::ALL, region: 0, cause: None, lazy: None },
            parents: vec![0],
            numbers: FxHashMap::default(),
            truths: FxHashMap::default(),
            windows: FxHashMap::default(),
            suspects: Vec::new(),
            partial: Partial::default(),
            regions: FxHashMap::default(),
            summary: Summary::default(),
            others: Vec::new(),
            in_lazy: Vec::new(),
        };
        walk.expression(body);
        walk
    }

    /// Without those that a call in another region might make up for, since some ranks may skip or repeat that.
    fn take_suspects(&mut self) -> Vec<Suspect<'a>> {
        let mut suspects = std::mem::take(&mut self.suspects);
        suspects.retain(|suspect| {
            let around = std::iter::successors(Some(suspect.here.region), |&region| {
                (region > 0).then(|| self.parents[region])
            });
            let around: FxHashSet<_> = around.collect();
            self.regions.get(suspect.operation).is_none_or(|regions| regions.is_subset(&around))
        });
        suspects
    }

    fn expression(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::If(condition, then, otherwise) => {
                let (Condition::Bool(test) | Condition::Let(_, test)) = &**condition;
                self.expression(test);
                let truth =
                    if let Condition::Bool(_) = **condition { self.truth(test) } else { Truth::UNKNOWN };
                self.branch(truth, test.span, [Some(then), otherwise.as_deref()]);
            }
            ExprKind::Match(subject, arms) => {
                self.expression(subject);
                for arm in arms {
                    self.uncertain(|walk| {
                        arm.guard.iter().chain([&arm.body]).for_each(|part| walk.expression(part))
                    });
                }
            }
            ExprKind::And(left, right) | ExprKind::Or(left, right) | ExprKind::Coalesce(left, right) => {
                self.expression(left);
                let truth = if matches!(expr.kind, ExprKind::Or(..)) {
                    self.truth(left).negated()
                } else {
                    self.truth(left)
                };
                self.branch(truth, left.span, [Some(right), None]);
            }
            ExprKind::For(generators, body) => {
                self.expression(&generators[0].items);
                let inner = generators[1..].iter().map(|generator| &generator.items);
                self.uncertain(|walk| inner.chain([&**body]).for_each(|part| walk.expression(part)));
            }
            ExprKind::While(..) | ExprKind::Comprehension(_) => self.uncertain(|walk| walk.children(expr)),
            ExprKind::Closure(closure) => {
                // A closure may be called from anywhere, and leaving it leaves nothing else.
                let outer = self.here;
                self.here = Reach {
                    reached: LaneSet::ALL,
                    chosen: LaneSet::ALL,
                    region: self.region(),
                    cause: None,
                    lazy: None,
                };
                self.expression(&closure.body);
                self.here = outer;
            }
            ExprKind::Return(_) | ExprKind::Break | ExprKind::Continue => {
                self.children(expr);
                self.here.reached = LaneSet::default();
                self.here.cause = Some(expr.span);
            }
            ExprKind::Call(instance, arguments) => self.call(instance.function, arguments, expr),
            ExprKind::CallValue(..) | ExprKind::Function(_) => {
                self.children(expr);
                add(&mut self.partial, None, self.here.reached.partial());
            }
            ExprKind::Let(Pattern::Bind(local), value) if !self.is_mutable(*local) => {
                self.expression(value);
                self.remember(*local, value);
            }
            _ => self.children(expr),
        }
    }

    fn children(&mut self, expr: &Expr) {
        expr.for_each_child(&mut |child| self.expression(child));
    }

    fn region(&mut self) -> usize {
        self.parents.push(self.here.region);
        self.parents.len() - 1
    }

    /// Walks code that a rank may run any number of times.
    fn uncertain(&mut self, walk: impl FnOnce(&mut Self)) {
        let outer = self.here;
        self.here.region = self.region();
        let region = self.here.region;
        walk(self);
        let may_have_left = self.here.reached != outer.reached || self.here.region != region;
        self.here = outer;
        if may_have_left {
            self.here.region = self.region();
        }
    }

    fn branch(&mut self, truth: Truth, test: Span, branches: [Option<&Expr>; 2]) {
        let outer = self.here;
        let mut after = Reach { reached: LaneSet::default(), ..outer };
        for (lanes, branch) in [truth.yes, truth.no].into_iter().zip(branches) {
            let cause = if lanes.partial().is_empty() { outer.cause } else { Some(test) };
            self.here =
                Reach { reached: outer.reached & lanes, chosen: outer.chosen & lanes, cause, ..after };
            match branch {
                Some(branch) if truth.is_known() => self.expression(branch),
                Some(branch) => self.uncertain(|walk| walk.expression(branch)),
                None => {}
            }
            if self.here.reached != outer.reached & lanes {
                after.cause = self.here.cause;
            }
            (after.reached, after.region) = (after.reached | self.here.reached, self.here.region);
        }
        self.here = after;
    }

    fn call(&mut self, function: FunctionId, arguments: &[Argument], call: &Expr) {
        let signature = self.context.items.signature(function);
        let is_collective = signature.attributes.is_collective;
        let communicator = first_argument(arguments).and_then(|first| self.communicator(first));
        let is_lazy = |value: &Expr| {
            let mut lazy = arguments
                .iter()
                .filter(|each| signature.syntax().parameters[each.parameter].mode == ast::PassingMode::Lazy);
            lazy.any(|each| matches!(&each.value, ArgumentValue::Value(other) if std::ptr::eq(other, value)))
        };
        call.for_each_child(&mut |child| {
            if !is_lazy(child) {
                return self.expression(child);
            }
            self.uncertain(|walk| {
                walk.here.lazy = is_collective.then_some((communicator, function)).or(walk.here.lazy);
                walk.expression(child);
            });
        });
        if is_collective {
            return self.collective(signature.name(), communicator, None, call.span);
        }
        let Some(summary) = self.context.summaries.get(&function) else {
            // The callee is on a cycle with this function, so what it does is not known yet.
            if !self.context.items.in_library(&signature.origin) {
                add(&mut self.partial, None, self.here.reached.partial());
            }
            return;
        };
        for operation in &summary.always {
            self.collective(operation, Some(CommExpr::World), Some(signature.name()), call.span);
        }
        for operation in &summary.sometimes {
            self.uncertain(|walk| walk.collective(operation, None, None, call.span));
        }
    }

    fn collective(&mut self, operation: &'a str, on: Option<CommExpr>, through: Option<&'a str>, span: Span) {
        let here = self.here;
        let partial = here.reached.partial();
        add(&mut self.partial, Some(operation), partial);
        if partial != here.reached {
            self.regions.entry(operation).or_default().insert(here.region);
        }
        let always = on == Some(CommExpr::World) && here.reached == LaneSet::ALL && here.region == 0;
        if always { &mut self.summary.always } else { &mut self.summary.sometimes }.insert(operation);
        let Some(on) = on else { return };
        if on != self.subject {
            if self.others.len() < MAX_COMMUNICATORS && !self.others.contains(&on) {
                self.others.push(on);
            }
        } else if let Some(cause) = here.cause
            && !partial.is_empty()
            && self.suspects.len() < MAX_SUSPECTS
        {
            self.suspects.push(Suspect { operation, through, span, cause, here });
        }
        if let Some((_, outer)) = here.lazy.filter(|&(outer, _)| outer == Some(on)) {
            let outer = self.context.items.signature(outer).name();
            let warning = Diagnostic::warning(
                "collective-mismatch",
                format!("only the root reaches the collective `{operation}`"),
            )
            .label(span, format!("this is in a `lazy` argument of `{outer}`, which only the root evaluates"))
            .help("call it first, on every rank, and pass its result");
            self.in_lazy.push(warning);
        }
    }

    fn is_mutable(&self, local: LocalId) -> bool {
        self.context.program.functions[self.function].locals[local].mutable
    }

    fn remember(&mut self, local: LocalId, value: &Expr) {
        match (&value.ty, &value.kind) {
            (&Type::INT, _) => self.numbers.extend(self.number(value).map(|values| (local, values))),
            (Type::Bool, _) => _ = self.truths.insert(local, self.truth(value)),
            (ty, ExprKind::Call(instance, arguments))
                if [LangItem::Window, LangItem::DynamicWindow]
                    .iter()
                    .any(|&item| self.context.items.lang.is(ty, item))
                    && self.context.items.signature(instance.function).attributes.is_collective =>
            {
                let communicator = first_argument(arguments).and_then(|first| self.communicator(first));
                self.windows.extend(communicator.map(|communicator| (local, communicator)));
            }
            _ => {}
        }
    }

    fn communicator(&self, expr: &Expr) -> Option<CommExpr> {
        match expr.kind {
            ExprKind::Local(local) if !self.is_mutable(local) => {
                Some(*self.windows.get(&local).unwrap_or(&CommExpr::Local(local)))
            }
            _ => matches!(self.lang_call(expr), Some((LangItem::World, _))).then_some(CommExpr::World),
        }
    }

    /// The lang item that `expr` calls, and its receiver.
    fn lang_call<'e>(&self, expr: &'e Expr) -> Option<(LangItem, Option<&'e Expr>)> {
        let ExprKind::Call(instance, arguments) = &expr.kind else { return None };
        Some((self.context.items.lang.of_function(instance.function)?, first_argument(arguments)))
    }

    fn number(&self, expr: &Expr) -> Option<Values> {
        match &expr.kind {
            _ if expr.ty != Type::INT => None,
            ExprKind::Integer(value) => i64::try_from(*value).ok().map(Values::uniform),
            ExprKind::Local(local) => self.numbers.get(local).cloned(),
            ExprKind::Constant(id) => {
                let value = self.context.program.constants[*id].value;
                Some(Values::uniform(*self.context.constants.get(&value)?))
            }
            ExprKind::Binary(operator, left, right) => {
                self.number(left)?.apply(*operator, &self.number(right)?)
            }
            _ => {
                let (item, receiver) = self.lang_call(expr)?;
                let of = receiver.map_or(Some(CommExpr::World), |receiver| self.communicator(receiver));
                match item {
                    LangItem::Rank | LangItem::CommRank if of == Some(self.subject) => Some(Values::ranks()),
                    LangItem::Size | LangItem::CommSize if of == Some(self.subject) => Some(Values::sizes()),
                    _ => None,
                }
            }
        }
    }

    fn truth(&self, expr: &Expr) -> Truth {
        match &expr.kind {
            ExprKind::Local(local) => *self.truths.get(local).unwrap_or(&Truth::UNKNOWN),
            ExprKind::Unary(UnaryOp::Not, operand) => self.truth(operand).negated(),
            ExprKind::And(left, right) => self.truth(left).and(self.truth(right)),
            ExprKind::Or(left, right) => self.truth(left).or(self.truth(right)),
            ExprKind::Compare(comparison, left, right) => self
                .number(left)
                .zip(self.number(right))
                .map_or(Truth::UNKNOWN, |(left, right)| left.compare(*comparison, &right)),
            _ => Truth::UNKNOWN,
        }
    }
}
