//! Arithmetic on tuples and structs of numbers, which goes part by part.

use indexmap::IndexSet;
use spmd_syntax::{Span, error};

use super::BodyChecker;
use super::requirement::{Need, OperandClass};
use crate::bounds::Bound;
use crate::tree::{BinaryOp, Expr, ExprKind};
use crate::types::Type;
use crate::unify::{MAX_PARTS, UnknownKind};

impl BodyChecker<'_> {
    /// Whether a value, or each of its elements, is a tuple or a struct of numbers.
    pub(super) fn has_parts(&self, operand: &Expr) -> bool {
        let element = self.element(operand);
        matches!(element, Type::Tuple(_) | Type::Named(..))
            && self.items.meets(&self.types.resolve(&element), Bound::Numbers, self.types.generics())
    }

    /// The type of `+ - * /` on operands of which one [has parts](Self::has_parts). A number beside that one keeps its
    /// type, and lowering converts it for each part.
    pub(super) fn part_by_part(
        &mut self,
        operator: BinaryOp,
        operands: &[Expr; 2],
        span: Span,
    ) -> Option<Type> {
        let ([left, right], name) = (operands, operator.symbol());
        let (whole, other) = if self.has_parts(left) { (left, right) } else { (right, left) };
        if self.types.is_open(&other.ty) {
            self.types.unify(&other.ty, &whole.ty);
        }
        if let (Some(a), Some(b)) = (self.dimensions(left), self.dimensions(right))
            && !self.types.unify(&a, &b)
        {
            return self.clash(operands, name);
        }
        let element = self.element(whole);
        if !self.types.unify(&element, &self.element(other)) {
            if !self.items.meets(&self.element(other), Bound::Number, self.types.generics()) {
                return self.clash(operands, name);
            }
            if let Some(part) = self.refusing_part(&element, other) {
                let diagnostic = error!(
                    "type",
                    "`{name}` cannot take `{}` and `{}` together",
                    self.text(&left.ty),
                    self.text(&right.ty)
                );
                let help = format!(
                    "a number goes with each part, and a part of type `{}` cannot take this one",
                    self.text(&part)
                );
                self.report(self.labelled(diagnostic, operands).help(help));
                return None;
            }
        }
        let ty = self.with_element(if self.dimensions(left).is_some() { left } else { right }, element);
        let bound = if operator == BinaryOp::Divide { Bound::Floats } else { Bound::Numbers };
        self.require(&ty, Need::Operand(OperandClass::Elements(bound), name), span).then_some(ty)
    }

    /// The type of a part of `whole` that could not be assigned this number, or an element of this array.
    fn refusing_part(&mut self, whole: &Type, number: &Expr) -> Option<Type> {
        let (ty, parts) = (self.element(number), self.number_types(whole));
        let Some(kind) = self.types.kind(&ty) else {
            self.types.narrow(whole, UnknownKind::Whole);
            return parts.into_iter().find(|part| !self.converts(&ty, part));
        };
        if kind == UnknownKind::Fraction {
            self.types.narrow(whole, UnknownKind::Whole);
        }
        for part in &parts {
            if let (&ExprKind::Integer(value), Type::Number(part)) = (&number.kind, part)
                && !part.is_float()
            {
                self.refuse_outside(value, *part, number.span);
            }
        }
        let refusing = parts.iter().find(|part| !self.would_convert(&ty, part)).cloned();
        if !matches!(&parts[..], [only @ Type::Number(_)] if self.types.unify(&ty, only)) {
            self.types.settle(&ty);
        }
        refusing
    }

    /// The types of the numbers in a tuple or a struct, each once.
    fn number_types(&self, whole: &Type) -> Vec<Type> {
        let (mut all, mut next) = (IndexSet::from([self.types.resolve(whole)]), 0);
        // A struct that holds ever larger types of itself has been reported, but is still there.
        while let Some(ty) = all.get_index(next).filter(|_| next < 4 * MAX_PARTS).cloned() {
            match &ty {
                Type::Named(id, arguments) => {
                    let fields = self.items.visible_fields(*id, true);
                    all.extend(fields.map(|(_, field)| self.types.resolve(&field.ty.substitute(arguments))));
                }
                _ => all.extend(ty.parts().cloned()),
            }
            next += 1;
        }
        all.into_iter().filter(|ty| !matches!(ty, Type::Tuple(_) | Type::Named(..))).collect()
    }
}
