//! Calls of the `@elementwise` functions, which are typed as operators are.

use spmd_syntax::{Span, error};

use super::BodyChecker;
use super::arguments::{CallSyntax, Callable};
use super::mismatch::Reason;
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
            // Whatever number a type parameter stands for, it is a NaN or infinite exactly when its `float` is.
            Math::IsNan | Math::IsInf | Math::IsFinite
                if matches!(first, Type::Parameter(_))
                    && self.items.meets(&first, Bound::Number, self.types.generics()) =>
            {
                let ty = self.with_element(&operands[0], Type::FLOAT);
                operands =
                    operands.into_iter().map(|only| only.inside(ExprKind::Convert, ty.clone())).collect();
                OperandClass::Elements(Bound::Real)
            }
            Math::Sqrt | Math::Exp | Math::Log => OperandClass::Fractional,
            Math::Min | Math::Max | Math::Clamp => OperandClass::Extreme,
            Math::WrappingAdd | Math::WrappingSub | Math::WrappingMul => {
                OperandClass::Elements(Bound::Integer)
            }
            _ => OperandClass::Elements(Bound::Real),
        };
        let Some(mut ty) = self.pairwise(&mut operands, takes, name, site.span) else {
            return Expr::error(site.span);
        };
        if matches!(math, Math::IsNan | Math::IsInf | Math::IsFinite) {
            ty = self.with_element(&operands[0], Type::Bool);
        } else if math == Math::Abs && first == Type::Complex {
            ty = self.with_element(&operands[0], Type::FLOAT);
        }
        self.in_written_order(math, &positions, operands, ty, site.span)
    }

    /// `complex(re, im)`, of numbers or element by element.
    pub(super) fn complex(&mut self, callee: &Callable, site: CallSyntax) -> Expr {
        let Some((positions, mut parts)) = self.untyped_arguments(callee, site) else {
            return Expr::new(ExprKind::Error, Type::Complex, site.span);
        };
        let array = parts.iter().position(|part| self.dimensions(part).is_some());
        if array.is_some()
            && self
                .elementwise(&mut parts, OperandClass::Elements(Bound::Real), "complex", site.span)
                .is_none()
        {
            return Expr::error(site.span);
        }
        let as_floats = |(part, &position): (Expr, &usize)| {
            let ty = self.with_element(&part, Type::FLOAT);
            let parameter = callee.parameters[position].name;
            self.coerce(part, &ty, Reason::Argument { callee: callee.name, parameter, is_lazy: false })
        };
        let parts: Vec<Expr> = parts.into_iter().zip(&positions).map(as_floats).collect();
        let Some(array) = array else {
            let parts = positions.into_iter().zip(parts).collect();
            return Expr::new(ExprKind::Construct(parts), Type::Complex, site.span);
        };
        let ty = self.with_element(&parts[array], Type::Complex);
        self.in_written_order(Math::Complex, &positions, parts, ty, site.span)
    }

    /// As [`elementwise`](Self::elementwise), for up to three operands, each two of which have to go together.
    fn pairwise(
        &mut self,
        operands: &mut [Expr],
        takes: OperandClass,
        name: &'static str,
        span: Span,
    ) -> Option<Type> {
        if operands.len() < 3 {
            return self.elementwise(operands, takes, name, span);
        }
        for _ in 0..3 {
            self.elementwise(&mut operands[..2], takes, name, span)?;
            operands.rotate_left(1);
        }
        let array = operands.iter().find(|operand| self.dimensions(operand).is_some());
        Some(array.unwrap_or(&operands[0]).ty.clone())
    }

    /// `positions` are the operands' parameters. Those that were named in another order are evaluated in that one.
    fn in_written_order(
        &mut self,
        math: Math,
        positions: &[usize],
        operands: Vec<Expr>,
        ty: Type,
        span: Span,
    ) -> Expr {
        if positions.is_sorted() {
            return Expr::new(ExprKind::Math(math, operands), ty, span);
        }
        let (mut steps, mut reads) = (Vec::new(), vec![Expr::error(span); operands.len()]);
        for (&position, operand) in positions.iter().zip(operands) {
            let local = self.locals.temporary(operand.ty.clone(), operand.span);
            reads[position] = self.locals.read(local, operand.span);
            steps.push(Expr::new(ExprKind::Let(Pattern::Bind(local), Box::new(operand)), Type::Unit, span));
        }
        steps.push(Expr::new(ExprKind::Math(math, reads), ty.clone(), span));
        Expr::new(ExprKind::Block(steps), ty, span)
    }
}
