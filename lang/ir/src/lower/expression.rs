//! Dispatches on the kind of expression, and lowers the simple kinds.

use spmd_abi::{Check, Number};
use spmd_check::tree::{ConstantId, Expr, ExprKind, LocalId};
use spmd_check::types::Type;

use super::emit::Passed;
use super::{Binding, Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::program::Statement;
use crate::value::{Operand, Rvalue, Var};

impl<'p> Lowerer<'_, 'p> {
    pub(super) fn expression(&mut self, expr: &'p Expr) -> Lowered {
        let ty = self.concrete(&expr.ty);
        let outer = self.function.origin;
        if self.unit.options.profiles {
            self.function.origin = self.site(expr.span);
        }
        let leaves = self.deeper(|this| this.by_kind(expr, &ty));
        self.function.origin = outer;
        let leaves = leaves?;
        self.vacate_after(expr)?;
        if ty == Type::Never { Err(self.jump(Statement::Unreachable)) } else { Ok(leaves) }
    }

    /// An expression that is one leaf.
    pub(super) fn scalar(&mut self, expr: &'p Expr) -> Lowered<Operand> {
        Ok(self.expression(expr)?[0])
    }

    /// An expression together with its type.
    pub(super) fn borrowed(&mut self, expr: &'p Expr) -> Lowered<Passed> {
        Ok(Passed::Borrowed(self.concrete(&expr.ty), self.expression(expr)?))
    }

    fn by_kind(&mut self, expr: &'p Expr, ty: &Type) -> Lowered {
        let span = expr.span;
        match &expr.kind {
            ExprKind::Unit | ExprKind::Error => Ok(Vec::new()),
            ExprKind::Bool(value) => Ok(vec![i64::from(*value).into()]),
            ExprKind::Integer(value) => self.integer_literal(*value, ty, expr),
            ExprKind::Float(value) => Ok(float_literal(*value, ty)),
            ExprKind::Text(parts) => self.interpolate(parts, span),
            ExprKind::None => Ok(self.layout(ty)?.leaves.iter().map(|leaf| leaf.cell.zero()).collect()),
            ExprKind::Local(local) => self.local(*local),
            ExprKind::Constant(constant) => self.constant(*constant, ty),
            ExprKind::Function(instance) => self.function_value(instance, ty),
            ExprKind::Closure(closure) => self.closure(closure, ty, span),
            ExprKind::Construct(fields) => {
                let mut parts = vec![Vec::new(); fields.len()];
                for (position, field) in fields {
                    parts[*position] = self.expression(field)?;
                }
                Ok(parts.concat())
            }
            ExprKind::Field(whole, position) => match self.variables_of(expr)? {
                Some(vars) => Ok(self.snapshot(&vars)),
                None => {
                    let leaves = self.expression(whole)?;
                    Ok(leaves[self.layout(&self.concrete(&whole.ty))?.field(*position)].to_vec())
                }
            },
            ExprKind::Variant(position, fields) => self.variant(*position, fields, ty),
            ExprKind::Array(items) => self.array_literal(items, ty, span),
            ExprKind::Comprehension(comprehension) => self.comprehension(comprehension, ty, span),
            ExprKind::Index(whole, indexes) => self.index(whole, indexes, span),
            ExprKind::Wrap(value) => Ok([vec![1.into()], self.expression(value)?].concat()),
            ExprKind::Unwrap(optional) => {
                let leaves = self.expression(optional)?;
                let site = self.site(span);
                self.check(Rvalue::Copy(leaves[0]), Check::NoValue, &[], site);
                self.present(&leaves[1..], ty)
            }
            ExprKind::Coalesce(optional, fallback) => {
                let leaves = self.expression(optional)?;
                let layout = self.layout(ty)?;
                let kept = &leaves[leaves.len() - layout.leaves.len()..];
                self.branch(
                    leaves[0],
                    &layout,
                    |this| this.present(kept, ty),
                    |this| this.expression(fallback),
                )
            }
            ExprKind::IsNone(optional) => {
                let is_some = self.scalar(optional)?;
                Ok(vec![self.not(is_some)])
            }
            ExprKind::Convert(..) | ExprKind::Unary(..) | ExprKind::Binary(..) | ExprKind::Math(..) => {
                let tree = self.operation(expr)?;
                self.materialise(tree, span)
            }
            ExprKind::Compare(comparison, left, right) => {
                let (a, b) = (self.expression(left)?, self.expression(right)?);
                let site = self.site(span);
                Ok(vec![self.compare(*comparison, &self.concrete(&left.ty), &a, &b, site)?])
            }
            ExprKind::And(left, right) => {
                let (first, layout) = (self.scalar(left)?, self.layout(&Type::Bool)?);
                self.branch(first, &layout, |this| this.expression(right), |_| Ok(vec![0.into()]))
            }
            ExprKind::Or(left, right) => {
                let (first, layout) = (self.scalar(left)?, self.layout(&Type::Bool)?);
                self.branch(first, &layout, |_| Ok(vec![1.into()]), |this| this.expression(right))
            }
            ExprKind::Call(..) if let Some(factors) = self.factors_of_sum(expr, ty) => {
                self.sum(&factors, expr, ty)
            }
            ExprKind::Call(..) if let Some(assertion) = self.asserted_comparison(expr) => {
                self.assert_comparison(assertion, span).map(no_value)
            }
            ExprKind::Call(..) if let Some(rows) = self.rows_of_short_matrix(expr) => {
                self.matrix_literal(&rows, ty, span)
            }
            ExprKind::Call(instance, arguments) => self.call(instance, arguments, span),
            ExprKind::CallValue(callee, arguments) => self.call_value(callee, arguments, span),
            ExprKind::Block(statements) => {
                self.plan_vacancies(statements);
                let mut last = Vec::new();
                for statement in statements {
                    self.vacate_before(statement)?;
                    last = self.expression(statement)?;
                }
                Ok(if *ty == Type::Unit { Vec::new() } else { last })
            }
            ExprKind::If(condition, then, otherwise) => {
                self.conditional(condition, then, otherwise.as_deref(), ty)
            }
            ExprKind::Match(subject, arms) => self.match_arms(subject, arms, ty),
            ExprKind::With(with) => self.with(with),
            ExprKind::While(condition, body) => self.while_loop(condition, body, span).map(no_value),
            ExprKind::For(generators, body) => self.for_loop(generators, body).map(no_value),
            ExprKind::Let(pattern, value) => {
                let leaves = self.expression(value)?;
                self.destructure(pattern, &self.concrete(&value.ty), &leaves).map(no_value)
            }
            ExprKind::Assign(target, value) => self.assignment(target, value).map(no_value),
            ExprKind::Update(place, op, value) => self.update(place, *op, value, span).map(no_value),
            ExprKind::Break => self.leave_loop(|exits| exits.after),
            ExprKind::Continue => self.leave_loop(|exits| exits.next),
            ExprKind::Return(value) => {
                let leaves = value.as_ref().map_or(Ok(Vec::new()), |value| self.expression(value))?;
                self.leave_function(leaves)
            }
        }
    }

    fn integer_literal(&mut self, value: i128, ty: &Type, expr: &Expr) -> Lowered {
        match ty {
            Type::Number(Number::F32) => Ok(vec![Operand::f32(value as f32)]),
            Type::Number(Number::Float) | Type::Complex => Ok(float_literal(value as f64, ty)),
            // Only now is it known what a literal in generic code has to fit in.
            Type::Number(_) if matches!(expr.ty, Type::Parameter(_)) => {
                let site = self.site(expr.span);
                let written = if value > i64::MAX.into() { Number::U64 } else { Number::Int };
                self.convert(&Type::Number(written), ty, &[(value as i64).into()], site)
            }
            _ => Ok(vec![(value as i64).into()]),
        }
    }

    pub(super) fn local(&mut self, local: LocalId) -> Lowered {
        match self.frame().bindings[&local].clone() {
            Binding::Fixed(leaves) => Ok(leaves),
            Binding::Mutable(vars) => Ok(self.snapshot(&vars)),
            Binding::Place(place) => self.read_place(&place),
            Binding::Lazy { argument, frame, evaluated, cache } => {
                let is_first = self.not(evaluated.into());
                self.when(is_first, |this| {
                    let value = this.within(frame, |this| this.expression(argument))?;
                    this.assign(&cache, &value);
                    this.assign(&[evaluated], &[1.into()]);
                    Ok(())
                });
                let value = self.snapshot(&cache);
                self.present(&value, &self.local_type(local))
            }
        }
    }

    /// The variables behind a `var` or its fields, so that reading one field does not copy the others.
    pub(super) fn variables_of(&mut self, expr: &Expr) -> Lowered<Option<Vec<Var>>> {
        Ok(match &expr.kind {
            ExprKind::Local(local) => match &self.frame().bindings[local] {
                Binding::Mutable(vars) => Some(vars.clone()),
                _ => None,
            },
            ExprKind::Field(whole, position) => match self.variables_of(whole)? {
                Some(vars) => Some(vars[self.layout(&self.concrete(&whole.ty))?.field(*position)].to_vec()),
                None => None,
            },
            _ => None,
        })
    }

    pub(super) fn constant(&mut self, constant: ConstantId, ty: &Type) -> Lowered {
        if let Some(leaves) =
            self.unit.folded.get(&constant).or(self.unit.tables.globals.numbers.get(&constant))
        {
            return Ok(leaves.clone());
        }
        let layout = self.layout(ty)?;
        let leaves = self.unit.tables.globals.constant(constant, &layout);
        Ok(leaves.into_iter().map(|leaf| self.compute(Rvalue::Global(leaf))).collect())
    }
}

fn float_literal(value: f64, ty: &Type) -> Leaves {
    match ty {
        Type::Number(Number::F32) => vec![Operand::f32(value as f32)],
        Type::Complex => vec![Operand::f64(value), Operand::f64(0.0)],
        _ => vec![Operand::f64(value)],
    }
}

fn no_value((): ()) -> Leaves {
    Vec::new()
}
