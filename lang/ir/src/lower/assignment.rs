//! `=` and the assigning operators: the order in which their parts are evaluated, read and written.

use spmd_check::tree::{self, Assignee, BinaryOp, Expr};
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
            let tree = self.operation(value)?;
            // An array of the element's type is one element to repeat.
            if tree.is_computed_array() && tree.ty == place.ty {
                return self.write_elementwise(place, tree, None, value.span);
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
            return self.write_elementwise(&place, operand, Some(op), span);
        }
        let vars = held.map_or_else(|| self.open(&place, &mut opened), Ok)?;
        let result = self.updated(&place, operands(&vars), op, operand, span)?;
        self.assign(&vars, &result);
        self.close(opened)
    }

    pub(super) fn updated(
        &mut self,
        place: &EvaluatedPlace,
        before: Leaves,
        op: BinaryOp,
        operand: Fused,
        span: Span,
    ) -> Lowered {
        let before = self.leaf(before, place.ty.clone(), None);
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
