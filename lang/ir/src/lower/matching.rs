//! Patterns, `match`, and the values of enums.
//!
//! Each arm is a block, which the first test that fails leaves for the next arm.

use spmd_abi::{Check, Site};
use spmd_check::tree::{Arm, Expr, Pattern};
use spmd_check::types::Type;

use super::emit::operands;
use super::{Binding, Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::program::{BlockId, Statement};
use crate::value::{Binary, Operand, Rvalue};
use crate::{layout, visit};

impl<'p> Lowerer<'_, 'p> {
    pub(super) fn variant(&mut self, position: usize, fields: &'p [Expr], ty: &Type) -> Lowered {
        let fields = fields.iter().map(|field| self.expression(field)).collect::<Lowered<Vec<_>>>()?;
        let layout = self.layout(ty)?;
        let mut leaves: Leaves = layout.leaves.iter().map(|leaf| leaf.cell.zero()).collect();
        leaves[0] = Operand::Int(position as i64);
        leaves.splice(layout.field(1 + position), fields.concat());
        Ok(leaves)
    }

    pub(super) fn match_arms(&mut self, subject: &'p Expr, arms: &'p [Arm], ty: &Type) -> Lowered {
        let (leaves, subject_type) = (self.expression(subject)?, self.concrete(&subject.ty));
        let layout = self.layout(ty)?;
        let (done, results, mut reaches_end) = (self.function.label(), self.variables(&layout), false);
        // Whatever gets as far as the last arm without a guard fits it, so that one tests nothing.
        let last = arms.iter().rposition(|arm| arm.guard.is_none()).expect("the arms cover every value");
        self.block(done, |this| {
            for (position, Arm { pattern, guard, body }) in arms[..=last].iter().enumerate() {
                let next = this.function.label();
                let (mut code, _) = this.nested(|this| -> Lowered<()> {
                    this.match_pattern(pattern, &subject_type, &leaves, (position < last).then_some(next))?;
                    guard.iter().try_for_each(|guard| this.break_if(guard, false, next))?;
                    let value = this.branch_on(subject, &arms[..=position], body)?;
                    this.assign(&results, &value);
                    reaches_end = true;
                    Err(this.jump(Statement::Break(done)))
                });
                if !visit::any(&code, &|statement| matches!(statement, Statement::Break(to) if *to == next)) {
                    this.body.append(&mut code);
                    break;
                }
                this.emit(Statement::Block(next, code));
            }
            Ok(())
        });
        if reaches_end { Ok(operands(&results)) } else { Err(self.jump(Statement::Unreachable)) }
    }

    /// Binds the names of a pattern that fits every value.
    pub(super) fn destructure(&mut self, pattern: &Pattern, ty: &Type, leaves: &[Operand]) -> Lowered<()> {
        self.match_pattern(pattern, ty, leaves, None)
    }

    /// Leaves the block `fails` unless the pattern fits, and else binds its names. Without a block it is known to fit.
    pub(super) fn match_pattern(
        &mut self,
        pattern: &Pattern,
        ty: &Type,
        leaves: &[Operand],
        fails: Option<BlockId>,
    ) -> Lowered<()> {
        match pattern {
            Pattern::Ignore => {}
            Pattern::Bool(value) => self.require_equal(leaves[0], i64::from(*value), fails),
            Pattern::Integer(value) => match ty {
                // A type parameter may stand for a type that has no such value.
                Type::Number(number) if !number.range().contains(value) => {
                    self.require_equal(0.into(), 1, fails)
                }
                _ => self.require_equal(leaves[0], *value as i64, fails),
            },
            Pattern::Text(text) => {
                let text = self.text(text)?;
                let is_equal = self.equal_text(leaves[0], text, Site::INHERITED)?;
                fails.into_iter().for_each(|fails| self.break_unless(is_equal, fails));
            }
            Pattern::Variant(_, position, patterns) => {
                self.require_equal(leaves[0], *position as i64, fails);
                let (variant, held) =
                    (self.field_type(ty, 1 + position), self.layout(ty)?.field(1 + position));
                let (fields, layout) = (self.present(&leaves[held], &variant)?, self.layout(&variant)?);
                for (position, (pattern, ty)) in patterns.iter().zip(variant.parts()).enumerate() {
                    self.match_pattern(pattern, ty, &fields[layout.field(position)], fails)?;
                }
            }
            Pattern::Bind(local) => {
                let binding = match self.frame().function.locals[*local].mutable {
                    true => {
                        let layout = self.layout(ty)?;
                        let vars = self.variables(&layout);
                        self.assign(&vars, leaves);
                        Binding::Mutable(vars)
                    }
                    false => Binding::Fixed(leaves.to_vec()),
                };
                self.bind(*local, binding);
            }
            Pattern::Tuple(patterns) => {
                let whole = self.layout(ty)?;
                for (position, part) in layout::parts(self.unit.tree, ty).iter().enumerate() {
                    self.match_pattern(&patterns[position], part, &leaves[whole.field(position)], fails)?;
                }
            }
            Pattern::Array(patterns, span) => {
                let (wanted, site) = (Operand::Int(patterns.len() as i64), self.site(*span));
                let length = self.compute(Rvalue::Extent(leaves[0], 0));
                self.check(
                    Rvalue::Binary(Binary::Equal, length, wanted),
                    Check::PatternLength,
                    &[wanted, length],
                    site,
                );
                for (at, pattern) in (0..).zip(patterns) {
                    let item = self.load_element(leaves[0], layout::element(ty), at.into())?;
                    self.destructure(pattern, layout::element(ty), &item)?;
                }
            }
        }
        Ok(())
    }

    fn require_equal(&mut self, leaf: Operand, wanted: i64, fails: Option<BlockId>) {
        if let Some(fails) = fails {
            let is_equal = self.binary(Binary::Equal, leaf, wanted);
            self.break_unless(is_equal, fails);
        }
    }
}
