//! Arithmetic, bit operators and comparisons.

use std::sync::Arc;

use spmd_syntax::{Diagnostic, Span, ast, error};

use super::BodyChecker;
use super::mismatch::{OPTIONAL_HELP, Reason};
use super::requirement::{Need, OperandClass, element_of};
use crate::bounds::Bound;
use crate::tree::{BinaryOp, Comparison, Expr, ExprKind, UnaryOp};
use crate::types::Type;
use crate::unify::UnknownKind;

impl BodyChecker<'_> {
    pub(super) fn unary(&mut self, operator: UnaryOp, operand: &ast::Expr, span: Span) -> Expr {
        let takes = match operator {
            UnaryOp::Negate => OperandClass::Elements(Bound::Additive),
            UnaryOp::Invert => OperandClass::Whole(Bound::Integer),
            UnaryOp::Not => {
                let operand = self.check(operand, &Type::Bool, Reason::Condition);
                return Expr::new(ExprKind::Unary(UnaryOp::Not, Box::new(operand)), Type::Bool, span);
            }
        };
        let operand = self.value(operand, None);
        let ty = operand.ty.clone();
        if !self.require(&ty, Need::Operand(takes, operator.symbol()), span) {
            return Expr::error(span);
        }
        Expr::new(ExprKind::Unary(operator, Box::new(operand)), ty, span)
    }

    pub(super) fn binary(
        &mut self,
        operator: BinaryOp,
        operands: [&ast::Expr; 2],
        hint: Option<&Type>,
        span: Span,
    ) -> Expr {
        let operands = [self.value(operands[0], None), self.value(operands[1], None)];
        if operator == BinaryOp::Multiply && self.refuse_repetition(&operands, span) {
            return Expr::error(span);
        }
        // In `let half: float = world.recv(0) / 2` the statement asks for floats, though `/` would give one anyway.
        if operator == BinaryOp::Divide
            && let Some(hint @ Type::Number(number)) = &hint.map(|hint| self.types.head(hint))
            && number.is_float()
            && operands.iter().all(|operand| {
                matches!(self.types.kind(&operand.ty), Some(UnknownKind::Any | UnknownKind::Numeral))
            })
        {
            for operand in &operands {
                if self.types.is_open(&operand.ty) {
                    self.types.unify(&operand.ty, hint);
                }
            }
        }
        self.arithmetic(operator, operands, span)
    }

    pub(super) fn arithmetic(&mut self, operator: BinaryOp, mut operands: [Expr; 2], span: Span) -> Expr {
        use BinaryOp::*;
        let takes = match operator {
            Add => OperandClass::Addable,
            Subtract | Multiply => OperandClass::Elements(Bound::Additive),
            Divide => OperandClass::Fractional,
            Power if operands.iter().any(|operand| self.element(operand) == Type::Complex) => {
                // The exponent of a complex number may be of any type, though compact numbers do not widen.
                if matches!(self.element(&operands[1]), Type::Number(_))
                    && self.element(&operands[1]) != Type::FLOAT
                {
                    let ty = self.with_element(&operands[1], Type::FLOAT);
                    operands[1] =
                        std::mem::replace(&mut operands[1], Expr::error(span)).inside(ExprKind::Convert, ty);
                }
                OperandClass::Elements(Bound::Arithmetic)
            }
            FloorDivide | Remainder | Power | MatrixProduct => OperandClass::Elements(Bound::Number),
            BitAnd | BitOr | BitXor | ShiftLeft | ShiftRight => OperandClass::Whole(Bound::Integer),
        };
        // A `^` beside a float was meant as a power, and has advice of its own.
        if matches!(operator, BitAnd | BitOr | ShiftLeft | ShiftRight)
            && let Some(float) = operands.iter().find(|each| self.quotient(each).is_some())
        {
            let diagnostic =
                error!("type", "`{}` does not work on `{}`", operator.symbol(), self.text(&float.ty));
            return self.fail(span, self.blame_quotient(diagnostic.at(float.span), float));
        }
        let ty = match operator {
            MatrixProduct => self.matrix_product(&mut operands, span),
            ShiftLeft | ShiftRight => self.shift(&operands, takes, operator.symbol(), span),
            Add | Subtract | Multiply | Divide if operands.iter().any(|each| self.has_parts(each)) => {
                self.part_by_part(operator, &operands, span)
            }
            _ => self.elementwise(&mut operands, takes, operator.symbol(), span),
        };
        let Some(ty) = ty else { return Expr::error(span) };
        if matches!(operator, FloorDivide | Remainder) {
            // `(2 ** 62 + 1) % 10` is exact even where a float is wanted.
            self.types.narrow(&ty, UnknownKind::Whole);
        }
        let [left, right] = operands.map(Box::new);
        Expr::new(ExprKind::Binary(operator, left, right), ty, span)
    }

    pub(super) fn compare(
        &mut self,
        comparison: Comparison,
        left: &ast::Expr,
        right: &ast::Expr,
        span: Span,
    ) -> Expr {
        let is_equality = matches!(comparison, Comparison::Equal | Comparison::NotEqual);
        let bound = if is_equality { Bound::Data } else { Bound::Ordered };
        let left = self.value(left, None);
        let right = self.value(right, Some(&left.ty));
        let mut operands = [left, right];
        let none = operands.iter().rposition(|operand| matches!(operand.kind, ExprKind::None));
        let checked = match none {
            Some(position) if is_equality => {
                let [left, right] = operands;
                let optional = if position == 0 { right } else { left };
                self.payload(&optional, "comparing with `none`", "leave out the test");
                let test = Expr::new(ExprKind::IsNone(Box::new(optional)), Type::Bool, span);
                return if comparison == Comparison::Equal {
                    test
                } else {
                    test.inside(|test| ExprKind::Unary(UnaryOp::Not, test), Type::Bool)
                };
            }
            _ => self.whole(&mut operands, OperandClass::Whole(bound), comparison.symbol(), span),
        };
        let [left, right] = operands.map(Box::new);
        let kind =
            if checked.is_some() { ExprKind::Compare(comparison, left, right) } else { ExprKind::Error };
        Expr::new(kind, Type::Bool, span)
    }

    /// Converts operands that are taken as a whole to the wider of their types, and gives that.
    pub(super) fn whole(
        &mut self,
        operands: &mut [Expr],
        takes: OperandClass,
        name: &'static str,
        span: Span,
    ) -> Option<Type> {
        let types: Vec<_> = operands.iter().map(|operand| operand.ty.clone()).collect();
        let Some(ty) = self.widest_of(&types) else { return self.clash(operands, name) };
        if !self.require(&ty, Need::Operand(takes, name), self.blame(operands, span)) {
            return None;
        }
        for operand in operands {
            *operand = self.coerce(std::mem::replace(operand, Expr::error(span)), &ty, Reason::Plain);
        }
        Some(ty)
    }

    /// Gives operands, any of which may be arrays, one type of element, and gives the type of the result.
    pub(super) fn elementwise(
        &mut self,
        operands: &mut [Expr],
        takes: OperandClass,
        name: &'static str,
        span: Span,
    ) -> Option<Type> {
        if let [left, right] = &*operands {
            if self.types.is_open(&left.ty) || self.types.is_open(&right.ty) {
                self.types.unify(&left.ty, &right.ty);
            }
            if let (Some(a), Some(b)) = (self.dimensions(left), self.dimensions(right))
                && !self.types.unify(&a, &b)
            {
                return self.clash(operands, name);
            }
        }
        let dimensions = operands.iter().find_map(|operand| self.dimensions(operand));
        let element = self.common_element(operands, takes, name, span)?;
        let ty = dimensions
            .map_or(element.clone(), |dimensions| Type::Array(Arc::new(element), Arc::new(dimensions)));
        self.require(&ty, Need::Operand(takes, name), self.blame(operands, span)).then_some(ty)
    }

    /// The type of `expr` with `element` in the place of its own, or of its elements'.
    pub(super) fn with_element(&self, expr: &Expr, element: Type) -> Type {
        match self.dimensions(expr) {
            Some(dimensions) => Type::Array(Arc::new(element), Arc::new(dimensions)),
            None => element,
        }
    }

    pub(super) fn element(&self, expr: &Expr) -> Type {
        self.types.head(element_of(&self.types.head(&expr.ty)))
    }

    pub(super) fn dimensions(&self, expr: &Expr) -> Option<Type> {
        match self.types.head(&expr.ty) {
            Type::Array(_, dimensions) => Some(self.types.head(&dimensions)),
            _ => None,
        }
    }

    fn common_element(
        &mut self,
        operands: &mut [Expr],
        takes: OperandClass,
        name: &'static str,
        span: Span,
    ) -> Option<Type> {
        let elements: Vec<_> = operands.iter().map(|operand| self.element(operand)).collect();
        if elements.contains(&Type::Error) {
            return None;
        }
        // Only numbers widen here: an optional or a range is no operand, whatever stands beside it.
        let widens = |element: &Type| !matches!(element, Type::Optional(_) | Type::Named(..));
        let common = match elements.iter().position(|element| !widens(element)) {
            Some(odd) => {
                return self
                    .require(&operands[odd].ty, Need::Operand(takes, name), operands[odd].span)
                    .then_some(Type::Error);
            }
            None => self.widest_of(&elements),
        };
        let Some(mut common) = common else { return self.clash(operands, name) };
        if matches!(takes, OperandClass::Fractional | OperandClass::Elements(Bound::Real)) {
            common = self.fractional(common);
        }
        for (operand, element) in operands.iter_mut().zip(&elements) {
            if self.types.head(element) != self.types.head(&common) {
                let ty = self.with_element(operand, common.clone());
                *operand = std::mem::replace(operand, Expr::error(span)).inside(ExprKind::Convert, ty);
            }
        }
        Some(common)
    }

    /// What numbers of this type become where floats are needed.
    fn fractional(&mut self, element: Type) -> Type {
        let head = self.types.head(&element);
        match self.types.kind(&head) {
            Some(UnknownKind::Numeral | UnknownKind::Whole) => self.literal(UnknownKind::Fraction),
            Some(UnknownKind::Fraction) => element,
            Some(UnknownKind::Any) => {
                self.types.unify(&element, &Type::FLOAT);
                element
            }
            None if self.items.meets(&head, Bound::Integer, self.types.generics()) => Type::FLOAT,
            None => element,
        }
    }

    fn widest_of(&mut self, types: &[Type]) -> Option<Type> {
        let (first, rest) = types.split_first()?;
        rest.iter().try_fold(first.clone(), |widest, ty| self.wider(&widest, ty))
    }

    /// The count may be of another integer type than what is shifted.
    fn shift(
        &mut self,
        [value, count]: &[Expr; 2],
        takes: OperandClass,
        name: &'static str,
        span: Span,
    ) -> Option<Type> {
        if self.types.is_open(&value.ty) || self.types.is_open(&count.ty) {
            self.types.unify(&value.ty, &count.ty);
        }
        let are_integers = [value, count].iter().all(|operand| {
            let blamed = self.blame(std::slice::from_ref(operand), span);
            self.require(&operand.ty, Need::Operand(takes, name), blamed)
        });
        // `1 << n` has the type that its statement asks for, and otherwise that of `n`.
        self.types.prefer(&value.ty, &count.ty);
        are_integers.then(|| value.ty.clone())
    }

    fn matrix_product(&mut self, operands: &mut [Expr; 2], span: Span) -> Option<Type> {
        let [left, right] = &*operands;
        if self.types.is_open(&left.ty) || self.types.is_open(&right.ty) {
            self.types.unify(&left.ty, &right.ty);
        }
        self.known_type(left, "for `@`", |_| Type::array(Type::FLOAT, 2))?;
        self.known_type(right, "for `@`", |_| Type::array(Type::FLOAT, 2))?;
        let matrix = Type::Dimensions(2);
        let fits = match (self.dimensions(left), self.dimensions(right)) {
            (Some(a), Some(b)) => {
                let vector = Type::Dimensions(1);
                (a != vector || b != vector)
                    && [a, b].iter().all(|each| *each == vector || self.types.unify(each, &matrix))
            }
            _ => false,
        };
        if !fits {
            let both_vectors =
                operands.iter().all(|operand| self.dimensions(operand) == Some(Type::Dimensions(1)));
            let mut diagnostic =
                self.labelled(error!("type", "`@` takes two matrices, or a matrix and a vector"), operands);
            diagnostic.help = both_vectors.then(|| "the product of two vectors is `dot(a, b)`".into());
            self.report(diagnostic);
            return None;
        }
        let takes = OperandClass::Elements(Bound::Number);
        let element = self.common_element(operands, takes, "@", span)?;
        let is_row = self.dimensions(&operands[0]) == Some(Type::Dimensions(1));
        let ty = self.with_element(&operands[usize::from(!is_row)], element);
        self.require(&ty, Need::Operand(takes, "@"), span).then_some(ty)
    }

    /// Where to report operands that the operation does not take: at an optional, which is the likely cause.
    fn blame(&self, operands: &[Expr], whole: Span) -> Span {
        let optional =
            operands.iter().find(|operand| matches!(self.types.head(&operand.ty), Type::Optional(_)));
        optional.map_or(whole, |operand| operand.span)
    }

    /// Reports operands that have no type in common.
    pub(super) fn clash(&mut self, operands: &[Expr], name: &str) -> Option<Type> {
        let [left, right] = operands else { return None };
        let message =
            format!("`{name}` cannot take `{}` and `{}` together", self.text(&left.ty), self.text(&right.ty));
        let mut diagnostic = self.labelled(Diagnostic::error("type", message), operands);
        let elements = [left, right].map(|operand| self.types.presume(&self.element(operand)));
        let is_number = |ty| self.items.meets(ty, Bound::Number, self.types.generics());
        let help = match &elements {
            [Type::Str, _] | [_, Type::Str] if name == "*" => Some("repeat a string with `.repeat(n)`"),
            [Type::Str, _] | [_, Type::Str] if name == "+" => {
                Some("insert the value in the string, as in `\"x is {x}\"`, or convert it with `str(…)`")
            }
            [Type::Str, _] if name == "%" => {
                Some("a string inserts what stands in braces: `\"x is {x:.2f}\"`")
            }
            [Type::Optional(_), _] | [_, Type::Optional(_)] => Some(OPTIONAL_HELP),
            [a, b] if a != b && self.has_parts(left) && self.has_parts(right) => {
                Some("tuples and structs of numbers mix only with their own type, and with single numbers")
            }
            [a, b] if a == b && self.dimensions(left).is_some() && self.dimensions(right).is_some() => {
                Some("arrays need the same number of dimensions here; take a slice, or `.reshape(…)` one")
            }
            [a, b] if a == b || (self.dimensions(left).is_some() && *a == Type::FLOAT && *b == Type::INT) => {
                Some(
                    "a comparison takes an array as a whole: go through it with `.map(f)` or a comprehension",
                )
            }
            [a @ Type::Parameter(_), b] | [b, a @ Type::Parameter(_)] if is_number(a) && is_number(b) => {
                Some("a type parameter mixes only with itself and with integer literals: write `float(x)`")
            }
            [a, b] if is_number(a) && is_number(b) => Some(if self.is_integer(a) && self.is_integer(b) {
                "compact numbers mix with no other type: convert each with `int(…)`"
            } else {
                "compact numbers mix with no other type: convert each with `float(…)`"
            }),
            _ => None,
        };
        diagnostic.help = help
            .map(String::from)
            .or_else(|| self.conversion_help(right, &left.ty))
            .or_else(|| self.conversion_help(left, &right.ty));
        self.report(diagnostic);
        None
    }

    pub(super) fn labelled(&self, diagnostic: Diagnostic, operands: &[Expr]) -> Diagnostic {
        operands.iter().fold(diagnostic, |diagnostic, operand| {
            diagnostic.label(operand.span, format!("this is `{}`", self.text(&operand.ty)))
        })
    }
}
