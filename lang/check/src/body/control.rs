//! `if`, loops, `with`, and the ways of leaving them.

use spmd_syntax::{Span, ast, error};

use super::locals::DeclaredAs;
use super::mismatch::{OPTIONAL_HELP, Reason};
use super::pattern::is_refutable;
use super::statement::Goal;
use super::{BodyChecker, JumpTargets};
use crate::index::LocalKind;
use crate::library::LangItem;
use crate::tree::{Condition, Expr, ExprKind, Generator, With};
use crate::types::Type;

impl BodyChecker<'_> {
    pub(super) fn if_else(&mut self, syntax: &ast::If, goal: Goal, span: Span) -> Expr {
        // Where a value is wanted the missing `else` is the mistake, and not that the branches have values.
        let wants_value = matches!(goal, Goal::Value(Some(hint)) if *hint == Type::Error || !self.would_convert(&Type::Unit, hint));
        let goal = if syntax.otherwise.is_some() || wants_value { goal } else { Goal::Effect };
        let mut conditions = Vec::new();
        let mut blocks: Vec<Expr> = Vec::new();
        for (condition, block) in &syntax.branches {
            let scope = self.locals.mark();
            conditions.push(self.condition(condition));
            blocks.push(self.branch(block, goal, blocks.first()));
            self.locals.leave(scope, block.span);
        }
        if let Some(block) = &syntax.otherwise {
            blocks.push(self.branch(block, goal, blocks.first()));
        }
        let ty = match goal {
            _ if syntax.otherwise.is_none() => Type::Unit,
            _ if blocks.iter().all(|block| block.ty == Type::Never) => Type::Never,
            Goal::Effect => Type::Unit,
            Goal::Value(hint) => self.meet(&mut blocks, hint, "the branches of this `if`"),
        };
        let mut chain = syntax.otherwise.as_ref().and_then(|_| blocks.pop());
        for (condition, block) in conditions.into_iter().zip(blocks).rev() {
            let kind = ExprKind::If(Box::new(condition), Box::new(block), chain.map(Box::new));
            chain = Some(Expr::new(kind, ty.clone(), span));
        }
        chain.unwrap_or(Expr::error(span))
    }

    pub(super) fn while_loop(&mut self, condition: &ast::Condition, block: &ast::Block, span: Span) -> Expr {
        let scope = self.locals.mark();
        let condition = self.outside_loops(|body| body.condition(condition));
        let (body, breaks) = self.loop_body(block);
        self.locals.leave(scope, block.span);
        let endless =
            !breaks && matches!(condition, Condition::Bool(Expr { kind: ExprKind::Bool(true), .. }));
        let ty = if endless { Type::Never } else { Type::Unit };
        Expr::new(ExprKind::While(Box::new(condition), Box::new(body)), ty, span)
    }

    pub(super) fn for_loop(&mut self, syntax: &[ast::Generator], block: &ast::Block, span: Span) -> Expr {
        let (scope, mut generators) = (self.locals.mark(), Vec::new());
        for ast::Generator { pattern, items } in syntax {
            let check = |body: &mut Self| body.value(items, None);
            let items = if generators.is_empty() { check(self) } else { self.outside_loops(check) };
            generators.push(self.generator(pattern, items));
        }
        let (body, _) = self.loop_body(block);
        self.locals.leave(scope, syntax.get(1).map_or(block.span, |second| second.items.span.to(block.span)));
        Expr::new(ExprKind::For(generators, Box::new(body)), Type::Unit, span)
    }

    /// Declares the names of `pattern in items`.
    pub(super) fn generator(&mut self, pattern: &ast::Pattern, items: Expr) -> Generator {
        let item = self.item_type(&items);
        Generator { pattern: self.pattern(pattern, &item, DeclaredAs::inferred(LocalKind::Item)), items }
    }

    pub(super) fn with(&mut self, epoch: &ast::Expr, block: &ast::Block, goal: Goal, span: Span) -> Expr {
        let epoch = self.value(epoch, None);
        let ty = self.types.head(&epoch.ty);
        let is_epoch = self.items.lang.is(&ty, LangItem::Epoch);
        if !is_epoch && ty != Type::Error {
            let diagnostic = error!("type", "`with` needs an epoch, not `{}`", self.text(&ty))
                .at(epoch.span)
                .help("a window gives one, as in `with win.fence() { … }` or `with win.lock(target) { … }`");
            self.report(diagnostic);
        }
        let body = self.block(block, goal);
        if !is_epoch {
            return body;
        }
        let methods = [LangItem::EpochOpen, LangItem::EpochClose].map(|item| self.lang_method(&ty, item));
        let [Some(open), Some(close)] = methods else { return body };
        let ty = body.ty.clone();
        Expr::new(ExprKind::With(Box::new(With { epoch, open, close, body })), ty, span)
    }

    /// `break` or `continue`.
    pub(super) fn jump(&mut self, kind: ExprKind, span: Span) -> Expr {
        let is_break = matches!(kind, ExprKind::Break);
        if let Some(breaks) = self.flow.loops.last_mut() {
            *breaks |= is_break;
            return Expr::new(kind, Type::Never, span);
        }
        let word = if is_break { "break" } else { "continue" };
        let diagnostic = error!("syntax", "`{word}` is not in the body of a loop")
            .at(span)
            .note("it cannot reach a loop outside a closure, a comprehension, a loop's condition or a `lazy` argument");
        self.fail(span, diagnostic)
    }

    pub(super) fn return_value(&mut self, value: Option<&ast::Expr>, span: Span) -> Expr {
        let result = match self.flow.result.clone() {
            Ok(result) => result,
            Err(place) => {
                value.map(|value| self.infer(value, None));
                return self.fail(span, error!("syntax", "`return` cannot leave {place}").at(span));
            }
        };
        let value = value.map(|value| Box::new(self.check(value, &result, Reason::Result(None))));
        if value.is_none() && !self.types.unify(&result, &Type::Unit) {
            let diagnostic = error!("type", "this `return` has to give `{}`", self.text(&result));
            self.report(diagnostic.label(span, "it gives nothing"));
        }
        Expr::new(ExprKind::Return(value), Type::Never, span)
    }

    /// Runs `check` where `return` gives `result`, or is not allowed, and no loop can be left.
    pub(super) fn with_flow<T>(
        &mut self,
        result: Result<Type, &'static str>,
        check: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = std::mem::replace(&mut self.flow, JumpTargets { result, loops: Vec::new() });
        let checked = check(self);
        self.flow = outer;
        checked
    }

    pub(super) fn outside_loops<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> T {
        self.with_flow(self.flow.result.clone(), check)
    }

    /// Without a hint of its own, a later branch is guided by the first.
    pub(super) fn branch(&mut self, block: &ast::Block, goal: Goal, first: Option<&Expr>) -> Expr {
        match goal {
            Goal::Value(None) => self.block(block, Goal::Value(first.map(|first| &first.ty))),
            _ => self.block(block, goal),
        }
    }

    fn condition(&mut self, syntax: &ast::Condition) -> Condition {
        let (pattern, annotation, value) = match syntax {
            ast::Condition::Bool(value) => {
                return Condition::Bool(self.check(value, &Type::Bool, Reason::Condition));
            }
            ast::Condition::Let(pattern, annotation, value) => (pattern, annotation.as_deref(), value),
        };
        let value = self.without_further_tests(value);
        let written = annotation.map(|annotation| self.annotation(annotation));
        let form = DeclaredAs { annotated: annotation.is_some(), ..DeclaredAs::inferred(LocalKind::Payload) };
        if is_refutable(pattern) {
            // The value is an optional only if it is known to be one.
            let value = self.value(value, written.as_ref());
            self.types.settle(&value.ty);
            let ty = match self.types.head(&value.ty) {
                Type::Optional(payload) => Type::clone(&payload),
                ty => ty,
            };
            if let Some((annotation, written)) = annotation.zip(written)
                && !self.types.unify(&ty, &written)
            {
                self.mismatch(&value, &written, Reason::Annotation(annotation.span));
            }
            return Condition::Let(self.pattern(pattern, &ty, form), value);
        }
        let hint = written.clone().map(Type::optional);
        let mut value = self.value(value, hint.as_ref());
        let payload =
            self.payload(&value, "`let` in a condition", "bind it with a plain `let`, before the condition");
        if let (Some(annotation), Some(hint), false) = (annotation, hint, payload == Type::Error) {
            value = self.coerce_exactly(value, &hint, Reason::Annotation(annotation.span));
        }
        Condition::Let(self.pattern(pattern, &written.unwrap_or(payload), form), value)
    }

    /// The `optional` of `if let x = optional and …`, where the `and` is an error.
    fn without_further_tests<'e>(&mut self, value: &'e ast::Expr) -> &'e ast::Expr {
        let ast::ExprKind::And(optional, test) = &value.kind else { return value };
        if matches!(optional.kind, ast::ExprKind::And(..)) {
            return self.without_further_tests(optional);
        }
        let diagnostic = error!("syntax", "`let` in a condition cannot be joined with `and`")
            .label(test.span, "a second condition")
            .help("test it with another `if`, inside the block");
        self.report(diagnostic);
        self.incomplete = true;
        optional
    }

    /// Gives the body, and whether a `break` leaves it.
    fn loop_body(&mut self, block: &ast::Block) -> (Expr, bool) {
        self.flow.loops.push(false);
        let body = self.block(block, Goal::Effect);
        (body, self.flow.loops.pop() == Some(true))
    }

    fn item_type(&mut self, items: &Expr) -> Type {
        let Some(ty) = self.known_type(items, "to loop over it", |_| Type::array(Type::FLOAT, 1)) else {
            return Type::Error;
        };
        if self.items.lang.is(&ty, LangItem::Range) {
            return Type::INT;
        }
        if let Some(entry) = self.items.lang.arguments(&ty, LangItem::Map) {
            return Type::Tuple(entry.into());
        }
        let help = match &ty {
            Type::Array(element, dimensions) if self.types.unify(dimensions, &Type::Dimensions(1)) => {
                return Type::clone(element);
            }
            Type::Array(..) => "loop over its indexes, as in `for i in 0..a.rows`, or over `a.flatten()`",
            Type::Str => "loop over its `.chars()`, `.words()` or `.lines()`",
            Type::Optional(_) => OPTIONAL_HELP,
            &Type::INT => "to count up to it, write `0..n`",
            _ if self.items.lang.is(&ty, LangItem::Segment) => "load its elements first, with `[..]`",
            _ if self.items.lang.is(&ty, LangItem::Set) => "loop over its `.to_array()`",
            _ if [LangItem::Queue, LangItem::Heap].iter().any(|&item| self.items.lang.is(&ty, item)) => {
                "take its items with `while let x = items.pop() { … }`"
            }
            _ => "`for` takes a range, a one-dimensional array or a map",
        };
        let diagnostic = error!("type", "cannot loop over `{}`", self.text(&ty));
        self.report(diagnostic.at(items.span).help(help));
        Type::Error
    }
}
