//! Calls of the `@elementwise` functions, which are typed as operators are.

use spmd_syntax::error;

use super::BodyChecker;
use super::arguments::{CallSyntax, Callable};
use super::requirement::OperandClass;
use crate::bounds::Bound;
use crate::tree::{Expr, ExprKind, Math, Pattern};
use crate::types::Type;

impl BodyChecker<'_> {
    pub(super) fn math(&mut self, math: Math, callee: &Callable, site: CallSyntax) -> Expr {
        let name = math.name();
        if let (Math::Min | Math::Max, [only]) = (math, site.arguments) {
            self.skip_arguments(site);
            let diagnostic = error!("type", "`{name}` takes 2 arguments, but this call has 1")
                .at(only.span)
                .help(format!("for the elements of an array, write `a.{name}()`"));
            return self.fail(site.span, diagnostic);
        }
        let Some((positions, mut operands)) = self.untyped_arguments(callee, site) else {
            return Expr::error(site.span);
        };
        let first = self.element(&operands[0]);
        let takes = match math {
            Math::Abs if first == Type::Complex => OperandClass::Elements(Bound::Arithmetic),
            Math::Abs => OperandClass::Elements(Bound::Number),
            // Whatever number a type parameter stands for, it is a NaN exactly when its `float` is.
            Math::IsNan
                if matches!(first, Type::Parameter(_))
                    && self.items.meets(&first, Bound::Number, self.types.generics()) =>
            {
                let ty = self.with_element(&operands[0], Type::FLOAT);
                operands =
                    operands.into_iter().map(|only| only.inside(ExprKind::Convert, ty.clone())).collect();
                OperandClass::Elements(Bound::Real)
            }
            Math::Sqrt | Math::Exp => OperandClass::Fractional,
            Math::Min | Math::Max => OperandClass::Extreme,
            Math::WrappingAdd | Math::WrappingMul => OperandClass::Elements(Bound::Integer),
            _ => OperandClass::Elements(Bound::Real),
        };
        let Some(mut ty) = self.elementwise(&mut operands, takes, name, site.span) else {
            return Expr::error(site.span);
        };
        if math == Math::IsNan {
            ty = self.with_element(&operands[0], Type::Bool);
        } else if math == Math::Abs && first == Type::Complex {
            ty = self.with_element(&operands[0], Type::FLOAT);
        }
        if positions.is_sorted() {
            return Expr::new(ExprKind::Math(math, operands), ty, site.span);
        }
        // Two arguments were named in the other order, which is the one they are evaluated in.
        let early = operands.remove(0);
        let local = self.locals.temporary(early.ty.clone(), early.span);
        operands.push(self.locals.read(local, early.span));
        let keep = Expr::new(ExprKind::Let(Pattern::Bind(local), Box::new(early)), Type::Unit, site.span);
        let result = Expr::new(ExprKind::Math(math, operands), ty.clone(), site.span);
        Expr::new(ExprKind::Block(vec![keep, result]), ty, site.span)
    }
}
