//! Spares a value that is read out of an array or a map, changed, and stored in the same place its copy.
//!
//! ```text
//! var items = groups.get(key) ?? []        items = groups.get(key) ?? []; drop groups[key], if it is there
//! items.push(x)                       =>   items.push(x)
//! groups[key] = items                      groups[key] = items
//! ```
//!
//! What a place holds is dead from the last use of its variable until an assignment to it. Dropping it there leaves the value that
//! was read unshared. A failure in between does not show the gap, since the prompt keeps the variable's old value until an entry ends.

use std::{ptr, slice};

use spmd_check::library::LangItem;
use spmd_check::tree::{self, Arm, Assignee, Condition, Expr, ExprKind, Index, LocalId, Projection, Root};
use spmd_check::types::Type;
use spmd_syntax::ast::PassingMode;

use super::{Lowered, Lowerer};
use crate::value::Cell;

/// How many statements before an assignment are searched for the read.
const REACH: usize = 16;

/// Goes through the statements from a read of a place to an assignment to it.
struct AssignmentSearch<'p> {
    program: &'p tree::Program,
    place: &'p tree::Place,
    root: LocalId,
    /// The variables in the place's indexes and keys.
    subscripts: Vec<LocalId>,
    /// The last expression that reads the root.
    last_use: Option<&'p Expr>,
    /// Whether the place is known to have been read by the end of that.
    is_read: bool,
    is_always_read: bool,
    is_unsafe: bool,
}

/// When an expression is evaluated, if the statement that it is in is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum EvaluationTime {
    Once,
    AtMostOnce,
    /// Repeatedly, or out of order.
    Any,
}

impl<'p> Lowerer<'_, 'p> {
    /// Finds the reads in a block after which a place can be vacated.
    pub(super) fn plan_vacancies(&mut self, statements: &'p [Expr]) {
        for position in 0..statements.len() {
            if let Some(search) = self.search_back(&statements[..=position])
                && let Some(read) = search.last_use.filter(|_| search.is_read)
            {
                self.vacancies.insert(read, search.place);
            }
            self.plan_branch(&statements[position], &statements[..position]);
        }
    }

    /// If the first branch of an `if` assigns to a place that has been read before, that is vacated as the branch begins.
    fn plan_branch(&mut self, conditional: &'p Expr, before: &'p [Expr]) {
        let ExprKind::If(condition, then, _) = &conditional.kind else { return };
        let (Condition::Bool(condition), ExprKind::Block(statements)) = (&**condition, &then.kind) else {
            return;
        };
        // A branch that begins with the assignment has nothing to spare.
        for position in 1..statements.len().min(REACH) {
            let Some(mut search) =
                self.search_back(&statements[..=position]).filter(|search| search.last_use.is_none())
            else {
                continue;
            };
            // Back to the read, which shows that the place exists.
            for statement in [condition].into_iter().chain(before.iter().rev().take(REACH)) {
                if !search.is_always_read {
                    search.visit(statement, EvaluationTime::Once, 0, false);
                }
            }
            if search.is_always_read && !search.is_unsafe {
                self.early_vacancies.insert(&statements[0], search.place);
            }
        }
    }

    /// Precedes the lowering of each statement of a block.
    pub(super) fn vacate_before(&mut self, statement: &Expr) -> Lowered<()> {
        let Some(&place) = self.early_vacancies.get(&ptr::from_ref(statement)) else { return Ok(()) };
        let place = self.place(place)?;
        self.vacate(place)
    }

    /// Follows the lowering of each expression.
    pub(super) fn vacate_after(&mut self, expr: &Expr) -> Lowered<()> {
        let Some(&place) = self.vacancies.get(&ptr::from_ref(expr)) else { return Ok(()) };
        let place = self.place(place)?;
        self.vacate(place)
    }

    /// Lowers a branch of an `if let` or a `match`, whose names are bound. If it assigns to the place that the `subject`
    /// has read, that is vacated first. The guards of the `arms` may have run in between.
    pub(super) fn branch_on(&mut self, subject: &'p Expr, arms: &'p [Arm], body: &'p Expr) -> Lowered {
        let statements = match &body.kind {
            ExprKind::Block(statements) => statements,
            _ => slice::from_ref(body),
        };
        for position in 0..statements.len().min(REACH) {
            let Some(mut search) = self.search_back(&statements[..=position]) else { continue };
            if search.last_use.is_none() && search.is_place(subject, &search.place.steps, true) {
                for guard in arms.iter().filter_map(|arm| arm.guard.as_ref()) {
                    search.visit(guard, EvaluationTime::AtMostOnce, 0, false);
                }
                if !search.is_unsafe {
                    let place = self.place(search.place)?;
                    self.vacate(place)?;
                }
            }
        }
        self.expression(body)
    }

    /// If the last statement assigns to a place that may be vacated, searches back from it for the last use of the root.
    fn search_back(&mut self, statements: &'p [Expr]) -> Option<AssignmentSearch<'p>> {
        let (last, before) = statements.split_last()?;
        let ExprKind::Assign(Assignee::Place(place), value) = &last.kind else { return None };
        let mut search = AssignmentSearch::new(self.unit.tree, place)?;
        let layout = self.layout(&self.concrete(&place.ty)).ok()?;
        layout.leaves.iter().find(|leaf| leaf.cell == Cell::Object)?;
        for statement in [&**value].into_iter().chain(before.iter().rev().take(REACH)) {
            search.visit(statement, EvaluationTime::Once, 0, false);
            if search.is_unsafe || search.last_use.is_some() {
                break;
            }
        }
        (!search.is_unsafe).then_some(search)
    }
}

impl<'p> AssignmentSearch<'p> {
    /// The place has to be one element, whose indexes and keys can be evaluated again.
    fn new(program: &'p tree::Program, place: &'p tree::Place) -> Option<AssignmentSearch<'p>> {
        let Root::Local(root) = place.root else { return None };
        let mut subscripts = Vec::new();
        for step in &place.steps {
            let is_simple = match step {
                Projection::Field(_) => true,
                Projection::Key { key, .. } => is_pure(key, &mut subscripts),
                Projection::Index(all) => {
                    all.iter().all(|index| matches!(index, Index::At(at) if is_pure(at, &mut subscripts)))
                }
            };
            is_simple.then_some(())?;
        }
        let is_inside = place.steps.iter().any(|step| !matches!(step, Projection::Field(_)));
        let (last_use, is_read, is_always_read, is_unsafe) = Default::default();
        let search = AssignmentSearch {
            program,
            place,
            root,
            subscripts,
            last_use,
            is_read,
            is_always_read,
            is_unsafe,
        };
        (is_inside && !search.subscripts.contains(&root)).then_some(search)
    }

    /// `loops` counts those around the expression within its statement. `is_in_number` if it is part of a number or a `bool`, which
    /// is then the use: no reference outlasts that.
    fn visit(&mut self, expr: &'p Expr, timing: EvaluationTime, loops: usize, is_in_number: bool) {
        if !is_in_number && self.is_place(expr, &self.place.steps, true) {
            (self.last_use, self.is_read) = (Some(expr), true);
            self.is_always_read |= timing == EvaluationTime::Once;
            self.is_unsafe |= timing == EvaluationTime::Any;
            return;
        }
        if self.is_length_around(expr) {
            return;
        }
        if !is_in_number && matches!(expr.ty, Type::Number(_) | Type::Bool) {
            if self.reads_root(expr) {
                (self.last_use, self.is_read) = (Some(expr), self.is_always_read);
                self.is_unsafe |= timing == EvaluationTime::Any;
            }
            return self.visit(expr, timing, loops, true);
        }
        let changes = |place: &tree::Place| matches!(place.root, Root::Local(local) if local == self.root || self.subscripts.contains(&local));
        self.is_unsafe |= match &expr.kind {
            ExprKind::Local(local) => *local == self.root && !is_in_number,
            ExprKind::Return(_) => true,
            ExprKind::Break | ExprKind::Continue => loops == 0,
            ExprKind::Assign(target, _) => any_place(target, &changes),
            ExprKind::Update(place, ..) => changes(place),
            ExprKind::Call(_, arguments) => arguments.iter().filter_map(tree::Argument::place).any(changes),
            _ => false,
        };
        let (mut next, others) = self.timings(expr);
        expr.for_each_child(&mut |child| {
            let is_body = matches!(&expr.kind, ExprKind::While(_, body) | ExprKind::For(_, body) if ptr::eq(&**body, child));
            let timing = timing.max(std::mem::replace(&mut next, others));
            self.visit(child, timing, loops + usize::from(is_body), is_in_number);
        });
    }

    fn reads_root(&self, expr: &Expr) -> bool {
        let mut found = matches!(expr.kind, ExprKind::Local(local) if local == self.root);
        if !self.is_length_around(expr) {
            expr.for_each_child(&mut |child| found = found || self.reads_root(child));
        }
        found
    }

    /// Whether it is the `len` of an array or a map that the place lies in, which vacating leaves as it is.
    fn is_length_around(&self, expr: &Expr) -> bool {
        let ExprKind::Call(callee, arguments) = &expr.kind else { return false };
        let steps = &self.place.steps;
        matches!(self.program.lang.of_function(callee.function), Some(LangItem::ArrayLen | LangItem::MapLen))
            && matches!(&arguments[0].value, tree::ArgumentValue::Value(whole)
                if (0..steps.len()).any(|depth| self.is_place(whole, &steps[..depth], false)))
    }

    /// Of an expression's first child, and of its others.
    fn timings(&self, expr: &Expr) -> (EvaluationTime, EvaluationTime) {
        match &expr.kind {
            ExprKind::While(..) | ExprKind::For(..) | ExprKind::Comprehension(_) | ExprKind::Closure(_) => {
                (EvaluationTime::Any, EvaluationTime::Any)
            }
            ExprKind::Call(callee, _)
                if self.program.functions[callee.function]
                    .parameters
                    .iter()
                    .any(|each| each.mode == PassingMode::Lazy) =>
            {
                (EvaluationTime::Any, EvaluationTime::Any)
            }
            ExprKind::Call(..) | ExprKind::CallValue(..) | ExprKind::Construct(_) | ExprKind::Binary(..) => {
                (EvaluationTime::Once, EvaluationTime::Once)
            }
            _ => (EvaluationTime::Once, EvaluationTime::AtMostOnce),
        }
    }

    /// Whether the expression reads the root through these steps. With `or_none` the last may be a map's `get`.
    fn is_place(&self, expr: &Expr, steps: &[Projection], or_none: bool) -> bool {
        let Some((last, outer)) = steps.split_last() else {
            return matches!(expr.kind, ExprKind::Local(local) if local == self.root);
        };
        match (last, &expr.kind) {
            (Projection::Field(position), ExprKind::Field(whole, field)) => {
                position == field && self.is_place(whole, outer, false)
            }
            (Projection::Index(these), ExprKind::Index(whole, those)) => {
                let are_same = |pair: (&Index, &Index)| matches!(pair, (Index::At(this), Index::At(that)) if is_same(this, that));
                these.iter().zip(those).all(are_same) && self.is_place(whole, outer, false)
            }
            (Projection::Key { key, .. }, ExprKind::Call(callee, arguments)) => {
                let item = self.program.lang.of_function(callee.function);
                let value = |position: usize| match &arguments[position].value {
                    tree::ArgumentValue::Value(value) if arguments[position].parameter == position => {
                        Some(value)
                    }
                    _ => None,
                };
                (item == Some(LangItem::MapValue) || (or_none && item == Some(LangItem::MapGet)))
                    && value(0).is_some_and(|map| self.is_place(map, outer, false))
                    && value(1).is_some_and(|given| is_same(key, given))
            }
            _ => false,
        }
    }
}

/// Whether an expression only computes with variables, which it adds to `locals`.
fn is_pure(expr: &Expr, locals: &mut Vec<LocalId>) -> bool {
    if let ExprKind::Local(local) = expr.kind {
        locals.push(local);
    }
    let mut is_so = is_same_node(expr, expr);
    expr.for_each_child(&mut |child| is_so = is_so && is_pure(child, locals));
    is_so
}

/// Whether two expressions are pure, and written alike.
fn is_same(left: &Expr, right: &Expr) -> bool {
    let [lefts, rights] = [left, right].map(children);
    is_same_node(left, right)
        && lefts.len() == rights.len()
        && lefts.iter().zip(rights).all(|(left, right)| is_same(left, right))
}

/// As [`is_same`], apart from their children.
fn is_same_node(left: &Expr, right: &Expr) -> bool {
    let are_single = |indexes: &[Index]| indexes.iter().all(|index| matches!(index, Index::At(_)));
    left.ty == right.ty
        && match (&left.kind, &right.kind) {
            (ExprKind::Local(a), ExprKind::Local(b)) => a == b,
            (ExprKind::Constant(a), ExprKind::Constant(b)) => a == b,
            (ExprKind::Integer(a), ExprKind::Integer(b)) => a == b,
            (ExprKind::Bool(a), ExprKind::Bool(b)) => a == b,
            (ExprKind::Field(_, a), ExprKind::Field(_, b)) => a == b,
            (ExprKind::Unary(a, _), ExprKind::Unary(b, _)) => a == b,
            (ExprKind::Binary(a, ..), ExprKind::Binary(b, ..)) => a == b,
            (ExprKind::Convert(_), ExprKind::Convert(_)) => true,
            (ExprKind::Construct(a), ExprKind::Construct(b)) => {
                a.iter().map(|field| field.0).eq(b.iter().map(|field| field.0))
            }
            // A segment's elements may change at any time.
            (ExprKind::Index(whole, a), ExprKind::Index(_, b)) => {
                matches!(whole.ty, Type::Array(..)) && are_single(a) && are_single(b)
            }
            (ExprKind::Text(a), ExprKind::Text(b)) => {
                matches!((&a[..], &b[..]), ([tree::TextPart::Literal(a)], [tree::TextPart::Literal(b)]) if a == b)
            }
            _ => false,
        }
}

fn children(expr: &Expr) -> Vec<&Expr> {
    let mut all = Vec::new();
    expr.for_each_child(&mut |child| all.push(child));
    all
}

fn any_place(target: &Assignee, wanted: &impl Fn(&tree::Place) -> bool) -> bool {
    match target {
        Assignee::Place(place) => wanted(place),
        Assignee::Tuple(parts) => parts.iter().any(|part| any_place(part, wanted)),
        Assignee::Ignore => false,
    }
}
