//! Blocks and statements.

use spmd_syntax::{Diagnostic, Span, ast, error};

use super::BodyChecker;
use super::locals::DeclaredAs;
use super::mismatch::Reason;
use super::requirement::Need;
use crate::bounds::Bound;
use crate::index::LocalKind;
use crate::library::LangItem;
use crate::tree::{ArgumentValue, Expr, ExprKind, Local};
use crate::types::Type;

/// What a block, an `if`, a `match` or a `with` is there for.
#[derive(Clone, Copy)]
pub(super) enum Goal<'t> {
    /// Its last expression counts as a statement.
    Effect,
    /// With a hint.
    Value(Option<&'t Type>),
}

impl BodyChecker<'_> {
    pub(super) fn block(&mut self, block: &ast::Block, goal: Goal) -> Expr {
        let scope = self.locals.mark();
        let checked = self.statements(&block.statements.iter().collect::<Vec<_>>(), goal, block.span);
        self.locals.leave(scope, block.span);
        checked
    }

    /// Statements that cannot be reached are checked, and then left out.
    pub(super) fn statements(&mut self, statements: &[&ast::Stmt], goal: Goal, span: Span) -> Expr {
        let mut all: Vec<Expr> = Vec::with_capacity(statements.len());
        let mut ty = Type::Unit;
        for (position, statement) in statements.iter().enumerate() {
            let (checked, is_value) = match (&statement.kind, goal) {
                (ast::StmtKind::Expr(value), Goal::Value(hint)) if position + 1 == statements.len() => {
                    (self.infer(value, hint), true)
                }
                _ => {
                    let next = statements.get(position + 1).copied();
                    (self.as_statement(|body| body.statement(statement, next)), false)
                }
            };
            if ty == Type::Never {
                continue;
            }
            if is_value || checked.ty == Type::Never {
                ty = checked.ty.clone();
            }
            all.push(checked);
        }
        if let Some(exit) = all.last() {
            self.report_unreachable(exit, &statements[all.len()..]);
        }
        Expr::new(ExprKind::Block(all), ty, span)
    }

    fn report_unreachable(&mut self, exit: &Expr, statements: &[&ast::Stmt]) {
        let (Some(first), Some(last)) = (statements.first(), statements.last()) else { return };
        if let (ExprKind::Return(_), Some(sign)) = (&exit.kind, statement_sign(first)) {
            self.report(not_continued(first.span, sign).label(exit.span, "and this returns without it"));
        } else if self.output.findings.warns(first.span.file) {
            let warning = Diagnostic::warning("unreachable", "this code never runs")
                .at(first.span.to(last.span))
                .label(exit.span, "nothing goes on past here");
            self.output.findings.report(warning);
        }
    }

    /// Runs `check` as one statement, at whose end its number literals have their types.
    pub(super) fn as_statement(&mut self, check: impl FnOnce(&mut Self) -> Expr) -> Expr {
        let (literals, mentioned, unknowns) =
            (self.literals.len(), self.locals.mentioned.len(), self.types.count());
        let outer_failed = std::mem::take(&mut self.failed);
        let checked = check(self);
        for literal in self.literals.drain(literals..) {
            self.types.settle(&literal);
        }
        let mentioned = self.locals.mentioned.split_off(mentioned);
        if std::mem::replace(&mut self.failed, outer_failed) {
            let created = (unknowns..self.types.count()).map(Type::Unknown);
            for ty in created.chain(mentioned.into_iter().map(|local| self.locals.ty(local))) {
                self.types.poison(&ty);
            }
        }
        checked
    }

    /// The value of a `let`, a `var` or a `const`, with the type that the name gets.
    pub(super) fn initial_value(&mut self, value: &ast::Expr, annotation: Option<&ast::Type>) -> Expr {
        let Some(annotation) = annotation else { return self.value(value, None) };
        let ty = self.annotation(annotation);
        let value = self.check(value, &ty, Reason::Annotation(annotation.span));
        if value.ty == Type::Never { value.standing_for(ty) } else { Expr { ty, ..value } }
    }

    fn statement(&mut self, statement: &ast::Stmt, next: Option<&ast::Stmt>) -> Expr {
        let span = statement.span;
        match &statement.kind {
            ast::StmtKind::Let { mutable, pattern, ty, value } => {
                let value = self.variable_value(pattern, value, ty.as_deref());
                let form = DeclaredAs {
                    kind: LocalKind::Variable,
                    mutable: *mutable,
                    annotated: ty.is_some(),
                    statement: Some(span),
                };
                let pattern = self.pattern(pattern, &value.ty, form);
                if ty.is_none() {
                    self.note_quotients(&pattern, &value);
                }
                Expr::new(ExprKind::Let(pattern, Box::new(value)), Type::Unit, span)
            }
            ast::StmtKind::Assign { target, operator: None, value } => self.assign(target, value, span),
            ast::StmtKind::Assign { target, operator: Some(operator), value } => {
                self.update(target, *operator, value, span)
            }
            ast::StmtKind::While(condition, block) => self.while_loop(condition, block, span),
            ast::StmtKind::For(generators, block) => self.for_loop(generators, block, span),
            ast::StmtKind::Expr(expr) => match &expr.kind {
                ast::ExprKind::If(syntax) => self.if_else(syntax, Goal::Effect, span),
                ast::ExprKind::Match(syntax) => self.match_arms(syntax, Goal::Effect, span),
                ast::ExprKind::With(epoch, block) => self.with(epoch, block, Goal::Effect, span),
                _ => self.dropped(expr, next),
            },
        }
    }

    /// The value of a `let` or a `var`.
    fn variable_value(
        &mut self,
        pattern: &ast::Pattern,
        value: &ast::Expr,
        annotation: Option<&ast::Type>,
    ) -> Expr {
        match (&pattern.kind, &value.kind) {
            (ast::PatternKind::Name(name), ast::ExprKind::If(syntax))
                if syntax.otherwise.is_none() && annotation.is_none() =>
            {
                self.infer(value, Some(&Type::Error));
                let diagnostic = error!("type", "`{name}` gets no value if the condition is false")
                    .label(value.span, "this `if` has no `else`")
                    .help("add one; `else { none }` makes the value an optional");
                self.fail(value.span, diagnostic)
            }
            (ast::PatternKind::Name(name), ast::ExprKind::Closure(_)) => {
                let help = "a closure cannot call itself: declare a named function, at top level";
                self.locals.not_yet.push((name.clone(), help));
                let closure = self.initial_value(value, annotation);
                self.locals.not_yet.pop();
                closure
            }
            _ => self.initial_value(value, annotation),
        }
    }

    fn dropped(&mut self, syntax: &ast::Expr, next: Option<&ast::Stmt>) -> Expr {
        let expr = self.infer(syntax, None);
        if matches!(expr.ty, Type::Unit | Type::Never) || self.failed {
            return expr;
        }
        if let Some(next) = next
            && let Some(sign) = statement_sign(next).filter(|&sign| self.takes(&expr.ty, sign))
        {
            self.report(not_continued(next.span, sign).label(expr.span, "and so this value is not used"));
            return expr;
        }
        let help = self.unused_help(syntax, &expr);
        self.require(&expr.ty, Need::Droppable(help), expr.span);
        expr
    }

    /// Whether a value of this type could be followed by `-`, `(` or `[`, and could not be dropped.
    fn takes(&self, ty: &Type, sign: char) -> bool {
        match self.types.presume(ty) {
            Type::Number(_) | Type::Complex => sign == '-',
            Type::Array(element, _) => {
                sign != '(' && !matches!(*element, Type::Unit | Type::Unknown(_) | Type::Error)
            }
            Type::Function(..) => sign == '(',
            ty => {
                sign == '-'
                    && self.items.meets(&ty, Bound::Numbers, self.types.generics())
                    && matches!(ty, Type::Tuple(_) | Type::Named(..))
            }
        }
    }

    /// What the writer of a statement that only gives a value may have meant.
    fn unused_help(&self, syntax: &ast::Expr, expr: &Expr) -> Option<String> {
        match (&syntax.kind, &expr.kind) {
            (ast::ExprKind::Compare(ast::Comparison::Equal, ..), _) => {
                Some("`==` compares; to assign, write `=`".into())
            }
            _ if leading_sign(syntax) == Some('-') => Some(continuation_help('-')),
            (_, ExprKind::Function(_) | ExprKind::Closure(_)) => {
                Some("to call it, add brackets: `f()`".into())
            }
            _ if self.items.lang.is(&self.types.head(&expr.ty), LangItem::Epoch) => {
                Some("an epoch is opened by `with`, as in `with win.fence() { … }`".into())
            }
            _ if self.items.lang.is(&self.types.head(&expr.ty), LangItem::Request) => {
                Some("keep the request, and `.wait()` for its value".into())
            }
            (ast::ExprKind::Call(..), ExprKind::Call(_, arguments)) => {
                arguments.iter().find_map(|argument| {
                    let ArgumentValue::Value(Expr { kind: ExprKind::Local(local), ty, .. }) = &argument.value
                    else {
                        return None;
                    };
                    let Local { name, mutable, .. } = &self.locals.get(*local).0;
                    let first = if *mutable { "" } else { "make it a `var`, and " };
                    (self.types.presume(ty) == self.types.presume(&expr.ty)).then(|| {
                        format!(
                            "this gives a new value and leaves `{name}` as it is: {first}write `{name} = …`"
                        )
                    })
                })
            }
            _ => None,
        }
    }
}

fn statement_sign(statement: &ast::Stmt) -> Option<char> {
    let ast::StmtKind::Expr(expr) = &statement.kind else { return None };
    leading_sign(expr)
}

/// The sign that an expression starts with, if that could also have continued the line before.
fn leading_sign(expr: &ast::Expr) -> Option<char> {
    use ast::ExprKind::*;
    match &expr.kind {
        Binary(_, first, _)
        | Compare(_, first, _)
        | And(first, _)
        | Or(first, _)
        | Coalesce(first, _)
        | Range { start: Some(first), .. }
        | Member(first, _)
        | Part(first, ..)
        | Call(first, ..)
        | Index(first, _)
        | Unwrap(first) => leading_sign(first),
        Integer(..0) | Unary(ast::UnaryOp::Negate, _) => Some('-'),
        Parenthesised(_) | Tuple(_) => Some('('),
        Array(_) | Comprehension(_) => Some('['),
        _ => Option::None,
    }
}

/// For a line whose layout has not already shown the parser that it is meant to continue the one before.
fn not_continued(line: Span, sign: char) -> Diagnostic {
    error!("type", "this line does not continue the one before")
        .label(line, "this is a statement of its own")
        .help(continuation_help(sign))
}

fn continuation_help(sign: char) -> String {
    format!("to continue a statement, put the `{sign}` at the end of the line before")
}
