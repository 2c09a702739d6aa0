//! Traces a float back to a `/` of integers, for which the advice is `//`. An `int(…)` further on rounds too late:
//! `int(rank * (n / size))` is not `rank * (n // size)`.

use spmd_syntax::{Diagnostic, Span};

use super::BodyChecker;
use super::requirement::element_of;
use crate::bounds::Bound;
use crate::tree::{BinaryOp, Expr, ExprKind, Math, Pattern, UnaryOp};
use crate::types::Type;

pub(super) const QUOTIENT_HELP: &str = "`/` always gives a float; `//` divides integers and rounds down";

impl BodyChecker<'_> {
    /// The first `/` in or behind `expr`, if with `//` for each it would be an integer or an array of them.
    pub(super) fn quotient(&self, expr: &Expr) -> Option<Span> {
        let mut first = None;
        if self.is_whole(expr, &mut first) { first } else { None }
    }

    /// Notes which of the variables that a `let` or `var` declares are quotients.
    pub(super) fn note_quotients(&mut self, pattern: &Pattern, value: &Expr) {
        match (pattern, &value.kind) {
            (Pattern::Bind(local), _) => self.locals.all[*local].1.quotient = self.quotient(value),
            (Pattern::Tuple(parts), ExprKind::Construct(values)) => {
                parts.iter().zip(values).for_each(|(part, (_, value))| self.note_quotients(part, value));
            }
            _ => {}
        }
    }

    /// Gives the advice to a report that `expr` is a float, if it is a quotient.
    pub(super) fn blame_quotient(&self, diagnostic: Diagnostic, expr: &Expr) -> Diagnostic {
        let Some(division) = self.quotient(expr) else { return diagnostic };
        let mut diagnostic = diagnostic.help(QUOTIENT_HELP);
        if matches!(&expr.tail().kind, ExprKind::Binary(BinaryOp::Multiply, left, _) if left.span == division)
        {
            diagnostic = diagnostic.note("`a // b * c` rounds before it multiplies, and `a * c // b` after");
        }
        if diagnostic.labels.iter().any(|label| label.span.contains(division)) {
            return diagnostic;
        }
        diagnostic.label(division, "the float comes from this `/`")
    }

    fn is_whole(&self, expr: &Expr, first: &mut Option<Span>) -> bool {
        let mut inherit = |quotient: Option<Span>| {
            *first = first.or(quotient);
            quotient.is_some()
        };
        match &expr.kind {
            ExprKind::Integer(_) => true,
            _ if self.is_integer(&expr.ty) => true,
            ExprKind::Local(local) => inherit(self.locals.get(*local).1.quotient),
            ExprKind::Constant(id) => inherit(self.output.quotients.get(id).copied()),
            // A conversion that is written out is longer than its operand, and asks for a float.
            ExprKind::Convert(inner) => inner.span == expr.span && self.is_whole(inner, first),
            ExprKind::Unary(UnaryOp::Negate, operand) => self.is_whole(operand, first),
            ExprKind::Binary(operator, left, right) => {
                let is_whole = self.is_whole(left, first) && self.is_whole(right, first);
                *first = first.or((*operator == BinaryOp::Divide).then_some(expr.span));
                is_whole
            }
            ExprKind::Math(Math::Abs | Math::Min | Math::Max | Math::Clamp, operands)
            | ExprKind::Array(operands) => operands.iter().all(|operand| self.is_whole(operand, first)),
            ExprKind::Comprehension(comprehension) => self.is_whole(&comprehension.element, first),
            ExprKind::If(_, then, Some(otherwise)) => {
                self.is_whole(then, first) && self.is_whole(otherwise, first)
            }
            ExprKind::Block(all) => all.last().is_some_and(|last| self.is_whole(last, first)),
            _ => false,
        }
    }

    /// Whether this is an integer type, or an array of one.
    pub(super) fn is_integer(&self, ty: &Type) -> bool {
        let element = self.types.head(element_of(&self.types.head(ty)));
        match element {
            Type::Unknown(_) => self.types.presume(&element) == Type::INT,
            Type::Number(_) | Type::Parameter(_) => {
                self.items.meets(&element, Bound::Integer, self.types.generics())
            }
            _ => false,
        }
    }
}
