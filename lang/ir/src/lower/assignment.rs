//! `=` and the assigning operators: the order in which their parts are evaluated, read and written.

use spmd_check::tree::{self, Assignee, BinaryOp, Expr, ExprKind, TextPart};
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::elementwise::Fused;
use super::emit::operands;
use super::place::EvaluatedPlace;
use super::{Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::program::Statement;
use crate::value::{Address, Operand, Space};
use crate::visit::{self, Use};

/// The left side of an assignment, evaluated.
enum Targets {
    Place(EvaluatedPlace),
    Tuple(Vec<Targets>),
}

impl<'p> Lowerer<'_, 'p> {
    pub(super) fn assignment(&mut self, target: &'p Assignee, value: &'p Expr) -> Lowered<()> {
        let targets = self.targets(target)?;
        if let Some(Targets::Place(place)) = &targets
            && place.is_slice()
        {
            let start = self.body.len();
            let tree = self.operation(value)?;
            let is_view = tree.as_array().is_some_and(|array| array.view.is_some());
            // An array of the element's type is one element to repeat.
            if tree.ty == place.ty
                && (tree.is_computed_array() || (is_view && self.has_flat_elements(&place.ty)?))
            {
                let may_be_stale = place.is_named_in(&self.body[start..], Use::changes);
                return self.write_slice(place, tree, None, may_be_stale, value.span);
            }
            let leaves = self.materialise(tree, value.span)?;
            return self.write_place(place, &self.concrete(&value.ty), &leaves);
        }
        if let Some(Targets::Place(place)) = &targets
            && place.ends_in_key()
        {
            return self.assign_to_key(place, value);
        }
        let leaves = self.expression(value)?;
        targets.map_or(Ok(()), |targets| self.write_targets(&targets, &self.concrete(&value.ty), &leaves))
    }

    pub(super) fn update(
        &mut self,
        place: &'p tree::Place,
        op: BinaryOp,
        value: &'p Expr,
        span: Span,
    ) -> Lowered<()> {
        let mut place = self.place(place)?;
        if let ExprKind::Text(parts) = &value.kind
            && place.ty == Type::Str
            && place.is_variable()
        {
            return self.append_parts(&place, parts, value.span);
        }
        let (mut operand_code, operand) = self.nested(|this| this.operation(value));
        let changes_place = match place.is_in_window() {
            true => visit::any(&operand_code, &may_write_a_window),
            false => place.is_named_in(&operand_code, Use::changes),
        };
        // The place is read first. If the operand leaves it alone, only the checks have to be, which saves a copy.
        let before = if changes_place { Some(self.read_place(&place)?) } else { None };
        let (mut opened, mut held) = (Vec::new(), None);
        if !changes_place && visit::any(&operand_code, &has_effect) {
            // The checks of an inner array would be made again when it is opened, so it is opened at once if it can be.
            let can_stay_open =
                !operand_code.iter().any(visit::leaves) && !place.is_named_in(&operand_code, |_| true);
            if place.is_in_inner_array() && !place.is_slice() && can_stay_open {
                held = Some(self.open(&place, &mut opened)?);
            } else {
                self.check_place(&mut place)?;
            }
        }
        self.body.append(&mut operand_code);
        let operand = operand?;
        if let Some(before) = before {
            let result = self.updated(&place, before, op, operand, span)?;
            return self.write_place(&place, &place.ty, &result);
        }
        if place.is_slice() && op != BinaryOp::MatrixProduct {
            return self.write_slice(&place, operand, Some(op), false, span);
        }
        let vars = held.map_or_else(|| self.open(&place, &mut opened), Ok)?;
        if op != BinaryOp::MatrixProduct && self.has_flat_elements(&place.ty)? {
            self.update_array(&place, vars[0], op, operand, span)?;
        } else {
            let result = self.updated(&place, operands(&vars), op, operand, span)?;
            self.assign(&vars, &result);
        }
        self.close(opened)
    }

    /// `text += "…{x}…"`, with no string in between.
    fn append_parts(&mut self, place: &EvaluatedPlace, parts: &'p [TextPart], span: Span) -> Lowered<()> {
        let (before, site) = (self.read_place(place)?, self.site(span));
        let insertions = parts.iter().map(|part| self.insertion(part, site)).collect::<Lowered<Vec<_>>>()?;
        let text = self.copies(&before)[0];
        insertions.into_iter().try_for_each(|insertion| self.insert(text, insertion, site).map(drop))?;
        self.write_place(place, &Type::Str, &[text.into()])
    }

    /// Whether it is an array whose elements hold no pointers.
    fn has_flat_elements(&mut self, ty: &Type) -> Lowered<bool> {
        Ok(matches!(ty, Type::Array(element, _) if self.layout(element)?.is_flat()))
    }

    pub(super) fn updated(
        &mut self,
        place: &EvaluatedPlace,
        before: Leaves,
        op: BinaryOp,
        operand: Fused,
        span: Span,
    ) -> Lowered {
        let before = self.leaf(before, place.ty.clone());
        let tree = self.combine_binary(op, before, operand, place.ty.clone(), span)?;
        self.materialise(tree, span)
    }

    /// Gives `None` for a target that is `_`.
    fn targets(&mut self, target: &'p Assignee) -> Lowered<Option<Targets>> {
        Ok(match target {
            Assignee::Ignore => None,
            Assignee::Place(place) => Some(Targets::Place(self.place(place)?)),
            Assignee::Tuple(parts) => {
                let part =
                    |this: &mut Self, part| Ok(this.targets(part)?.unwrap_or(Targets::Tuple(Vec::new())));
                Some(Targets::Tuple(parts.iter().map(|each| part(self, each)).collect::<Lowered<_>>()?))
            }
        })
    }

    fn write_targets(&mut self, targets: &Targets, ty: &Type, value: &[Operand]) -> Lowered<()> {
        match targets {
            Targets::Place(place) => self.write_place(place, ty, value),
            Targets::Tuple(parts) => parts.iter().enumerate().try_for_each(|(position, part)| {
                let leaves = &value[self.layout(ty)?.field(position)];
                self.write_targets(part, &self.field_type(ty, position), leaves)
            }),
        }
    }
}

fn has_effect(statement: &Statement) -> bool {
    !matches!(statement, Statement::Let(..) | Statement::If(..) | Statement::Block(..))
}

fn may_write_a_window(statement: &Statement) -> bool {
    matches!(statement, Statement::Call(_) | Statement::Store(Address { space: Space::Window, .. }, _))
}
