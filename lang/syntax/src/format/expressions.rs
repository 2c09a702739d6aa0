//! Formats expressions. Brackets are kept as written, so precedence decides only where lines break.

use pretty::DocAllocator;

use super::layout::{INDENT, ItemSeparator, PrettyDoc, TreePrinter, WIDTH};
use crate::Span;
use crate::ast::*;
use crate::operator::Precedence;

impl<'a> TreePrinter<'a> {
    pub fn expression(&mut self, expr: &'a Expr) -> PrettyDoc<'a> {
        let start = |item: &Expr| item.span.start;
        match &expr.kind {
            ExprKind::Integer(_) => self.integer(expr.span),
            ExprKind::Bool(_)
            | ExprKind::Float(_)
            | ExprKind::Text(_)
            | ExprKind::None
            | ExprKind::Name(_)
            | ExprKind::Break
            | ExprKind::Continue
            | ExprKind::Return(None)
            | ExprKind::Error => self.verbatim(expr.span),
            ExprKind::Tuple(parts) => self.list(parts, expr.span.end, start, Self::expression).parens(),
            ExprKind::Parenthesised(inner) => self.expression(inner).parens(),
            ExprKind::Array(items) if !items.is_empty() && items.iter().all(is_number) => {
                let broken = self.starts_line(items[0].span.start);
                self.sequence(items, expr.span.end, ItemSeparator::Filled, broken, start, Self::expression)
                    .group()
                    .brackets()
            }
            ExprKind::Array(items) => self.list(items, expr.span.end, start, Self::expression).brackets(),
            ExprKind::Comprehension(comprehension) => self.comprehension(comprehension, expr.span.end),
            ExprKind::Closure(closure) => self.closure_head(closure) + self.block(&closure.body),
            ExprKind::Member(..)
            | ExprKind::Part(..)
            | ExprKind::Call(..)
            | ExprKind::Index(..)
            | ExprKind::Unwrap(_) => {
                let (head, continued) = self.suffixed(expr);
                head + continued.map(|lines| lines.nest(INDENT))
            }
            ExprKind::Unary(UnaryOp::Not, operand) => self.text("not ") + self.expression(operand),
            ExprKind::Unary(operator, operand) => self.text(operator.symbol()) + self.expression(operand),
            ExprKind::Binary(..)
            | ExprKind::Compare(..)
            | ExprKind::And(..)
            | ExprKind::Or(..)
            | ExprKind::Coalesce(..) => self.infix(expr, INDENT),
            ExprKind::Range { start, end, inclusive } => {
                let start = self.arena.nil() + start.as_ref().map(|start| self.expression(start));
                start + if *inclusive { "..=" } else { ".." } + end.as_ref().map(|end| self.expression(end))
            }
            ExprKind::If(conditional) => self.conditional(conditional, self.is_one_line(expr.span)),
            ExprKind::Match(matching) => self.matching(matching),
            ExprKind::With(epoch, body) => {
                self.text("with ") + self.expression(epoch) + " " + self.block(body)
            }
            ExprKind::Return(Some(value)) => self.text("return ") + self.expression(value),
        }
    }

    /// A run of operators of one precedence, which breaks after all of them or none.
    pub fn infix(&mut self, expr: &'a Expr, indent: isize) -> PrettyDoc<'a> {
        let mut operands = Vec::new();
        flatten(expr, infix_parts(expr).map(|parts| parts.precedence), "", &mut operands);
        let first = self.expression(operands[0].1);
        let mut rest = self.arena.nil();
        for &(symbol, operand) in &operands[1..] {
            rest += self.arena.space() + symbol + self.break_before(operand.span.start, self.arena.line());
            rest += self.expression(operand);
        }
        (first + rest.nest(indent)).group()
    }

    /// The digits as written. There may have been space, or even a comment, between a `-` and them.
    fn integer(&self, span: Span) -> PrettyDoc<'a> {
        let written = &self.source[span.range()];
        let digits =
            &written[written.trim_end_matches(|c: char| c.is_ascii_alphanumeric() || c == '_').len()..];
        self.text(if written.starts_with('-') { "-" } else { "" }) + digits
    }

    /// An operand with its suffixes: what is on its first line, and what follows the first break before a `.`.
    fn suffixed(&mut self, expr: &'a Expr) -> (PrettyDoc<'a>, Option<PrettyDoc<'a>>) {
        let (ExprKind::Member(operand, _)
        | ExprKind::Part(operand, ..)
        | ExprKind::Call(operand, ..)
        | ExprKind::Index(operand, _)
        | ExprKind::Unwrap(operand)) = &expr.kind
        else {
            return (self.expression(expr), None);
        };
        let (head, mut continued) = self.suffixed(operand);
        let suffix = match &expr.kind {
            &ExprKind::Member(_, Name { span: name, .. }) | &ExprKind::Part(_, _, name) => {
                if !self.is_one_line(Span { start: operand.span.end, ..name }) {
                    let line = self.break_before(name.start, self.arena.hardline());
                    continued = Some(self.arena.nil() + continued + line);
                }
                // `1.0` would be a float.
                let joins =
                    is_number(operand) && matches!(expr.kind, ExprKind::Part(..)) && continued.is_none();
                self.text(if joins { " ." } else { "." }) + self.verbatim(name)
            }
            ExprKind::Call(_, arguments, brackets) => self.arguments(arguments, brackets.end).parens(),
            ExprKind::Index(_, indexes) => {
                let indexes: Vec<_> = indexes.iter().map(|index| self.expression(index)).collect();
                self.arena.intersperse(indexes, ", ").brackets()
            }
            _ => self.text("!"),
        };
        match continued {
            Some(lines) => (head, Some(lines + suffix)),
            None => (head + suffix, None),
        }
    }

    fn arguments(&mut self, arguments: &'a [Argument], end: u32) -> PrettyDoc<'a> {
        let may_hug = arguments.first().is_some_and(|first| !self.starts_line(first.span.start));
        match arguments {
            [
                only @ Argument {
                    value:
                        Expr { kind: ExprKind::Array(_) | ExprKind::Comprehension(_) | ExprKind::Text(_), .. },
                    ..
                },
            ] if may_hug && !self.has_comments_before(only.value.span.start) => self.argument(only),
            [leading @ .., last @ Argument { value: Expr { kind: ExprKind::Closure(closure), .. }, .. }]
                if may_hug && !self.has_comments_before(closure.body.span.start) =>
            {
                self.ending_in_closure(leading, last, closure)
            }
            _ => self.list(arguments, end, |argument| argument.span.start, Self::argument),
        }
    }

    /// Arguments that stay on the call's line, with only the closure's body below, if all up to its `{` fits there.
    fn ending_in_closure(
        &mut self,
        leading: &'a [Argument],
        last: &'a Argument,
        closure: &'a Closure,
    ) -> PrettyDoc<'a> {
        let arena = self.arena;
        let mut heads: Vec<_> = leading.iter().map(|argument| self.argument(argument)).collect();
        heads.push(self.label(last) + self.closure_head(closure));
        let body = self.block(&closure.body);

        let head = arena.intersperse(heads.clone(), ", ").group().pretty(WIDTH).to_string();
        let width = if head.contains('\n') { WIDTH } else { head.chars().count() };
        let hugging = (arena.text(head) + body.clone()).into_doc();
        let lines =
            arena.hardline() + arena.intersperse(heads, arena.text(",") + arena.hardline()) + body + ",";
        let broken = (lines.nest(INDENT) + arena.hardline()).into_doc();
        arena.column(move |column| if column + width < WIDTH { hugging } else { broken })
    }

    fn argument(&mut self, argument: &'a Argument) -> PrettyDoc<'a> {
        self.label(argument) + self.expression(&argument.value)
    }

    /// What comes before an argument's value.
    fn label(&self, argument: &Argument) -> PrettyDoc<'a> {
        self.arena.nil()
            + argument.name.as_ref().map(|name| format!("{name} = "))
            + argument.inout.then_some("&")
    }

    fn closure_head(&mut self, closure: &'a Closure) -> PrettyDoc<'a> {
        self.text("fn")
            + self.signature(&closure.parameters, closure.result.as_ref(), closure.body.span.start)
            + " "
    }

    fn comprehension(
        &mut self,
        Comprehension { element, generators, filter }: &'a Comprehension,
        end: u32,
    ) -> PrettyDoc<'a> {
        let arena = self.arena;
        let first = if self.starts_line(element.span.start) { arena.hardline() } else { arena.line_() };
        let mut lines = self.break_before(element.span.start, first) + self.expression(element);
        for (index, generator) in generators.iter().enumerate() {
            let start = generator.pattern.span.start;
            lines += match index {
                0 => self.break_before(start, arena.line()) + "for ",
                _ => arena.text(",") + self.break_before(start, arena.space()),
            };
            lines += self.generator(generator);
        }
        if let Some(filter) = filter {
            lines += self.break_before(filter.span.start, arena.line()) + "if " + self.expression(filter);
        }
        let last = if self.has_comments_before(end) { arena.hardline() } else { arena.line_() };
        ((lines + self.comments_before(end, false)).nest(INDENT) + last).group().brackets()
    }
}

pub fn is_infix(expr: &Expr) -> bool {
    infix_parts(expr).is_some()
}

struct InfixParts<'a> {
    precedence: Precedence,
    symbol: &'static str,
    left: &'a Expr,
    right: &'a Expr,
}

fn infix_parts(expr: &Expr) -> Option<InfixParts<'_>> {
    let (precedence, symbol, left, right) = match &expr.kind {
        ExprKind::Binary(operator, left, right) => (operator.precedence(), operator.symbol(), left, right),
        ExprKind::Compare(comparison, left, right) => {
            (Precedence::Comparison, comparison.symbol(), left, right)
        }
        ExprKind::And(left, right) => (Precedence::And, "and", left, right),
        ExprKind::Or(left, right) => (Precedence::Or, "or", left, right),
        ExprKind::Coalesce(left, right) => (Precedence::Coalesce, "??", left, right),
        _ => return None,
    };
    Some(InfixParts { precedence, symbol, left, right })
}

/// Lists the operands of a run of operators of one precedence, each with the operator `before` it.
fn flatten<'a>(
    expr: &'a Expr,
    precedence: Option<Precedence>,
    before: &'static str,
    operands: &mut Vec<(&'static str, &'a Expr)>,
) {
    match infix_parts(expr) {
        Some(parts) if Some(parts.precedence) == precedence => {
            flatten(parts.left, precedence, before, operands);
            flatten(parts.right, precedence, parts.symbol, operands);
        }
        _ => operands.push((before, expr)),
    }
}

fn is_number(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Unary(UnaryOp::Negate, operand) => is_number(operand),
        kind => matches!(kind, ExprKind::Integer(_) | ExprKind::Float(_)),
    }
}
