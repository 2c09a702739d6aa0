//! Emits the statements that take types and sites: checks, branches with values, counted loops and calls.

use spmd_abi::{Check, Passing, PrimitiveEffects, Site, Support};
use spmd_check::types::Type;

use super::{Diverges, Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::interval::Interval;
use crate::layout::{self, Layout};
use crate::program::{Argument, Call, Callee, CheckFailure, For, Function, LoopRole, Statement, Static};
use crate::value::{Class, Operand, Rvalue, Var};

/// The leaves of a `Range`.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub start: Operand,
    pub end: Operand,
    pub step: Operand,
}

/// One argument of a call, with a type that has no parameters.
#[derive(Clone)]
pub enum Passed {
    Borrowed(Type, Leaves),
    Owned(Type, Leaves),
    Inout(Type, Vec<Var>),
}

impl Bounds {
    pub fn of(range: &[Operand]) -> Bounds {
        Bounds { start: range[0], end: range[1], step: range[2] }
    }

    pub fn up_to(end: Operand) -> Bounds {
        Bounds { start: 0.into(), end, step: 1.into() }
    }
}

impl Passed {
    pub fn int(value: impl Into<Operand>) -> Passed {
        Passed::Borrowed(Type::INT, vec![value.into()])
    }

    pub fn arguments(&self) -> Vec<Argument> {
        match self {
            Passed::Borrowed(_, leaves) => leaves.iter().copied().map(Argument::Borrowed).collect(),
            Passed::Owned(_, leaves) => leaves.iter().copied().map(Argument::Owned).collect(),
            Passed::Inout(_, vars) => vars.iter().copied().map(Argument::Inout).collect(),
        }
    }
}

pub fn operands(vars: &[Var]) -> Leaves {
    vars.iter().copied().map(Operand::Var).collect()
}

impl Emit for Lowerer<'_, '_> {
    fn cursor(&mut self) -> (&mut Function, &mut Vec<Statement>) {
        (&mut self.function, &mut self.body)
    }
}

impl Lowerer<'_, '_> {
    pub(super) fn jump(&mut self, statement: Statement) -> Diverges {
        self.emit(statement);
        Diverges
    }

    pub(super) fn trip_count(&mut self, bounds: Bounds) -> Operand {
        self.compute(Rvalue::TripCount(bounds.start, bounds.end, bounds.step))
    }

    pub(super) fn check(&mut self, condition: Rvalue, check: Check, values: &[Operand], site: Site) {
        self.emit(Statement::Check(
            condition,
            Box::new(CheckFailure { check, values: values.to_vec(), site }),
        ));
    }

    /// New variables for a value, which have yet to be assigned.
    pub(super) fn variables(&mut self, layout: &Layout) -> Vec<Var> {
        layout
            .leaves
            .iter()
            .map(|leaf| {
                self.function.variable_like((
                    leaf.cell.class(),
                    Interval::of_cell(leaf.cell),
                    Site::INHERITED,
                ))
            })
            .collect()
    }

    /// New variables that start as these leaves.
    pub(super) fn copies(&mut self, leaves: &[Operand]) -> Vec<Var> {
        let vars: Vec<Var> =
            leaves.iter().map(|&leaf| self.function.variable(self.function.class(leaf))).collect();
        self.assign(&vars, leaves);
        vars
    }

    /// The present values of variables that may be assigned again.
    pub(super) fn snapshot(&mut self, vars: &[Var]) -> Leaves {
        operands(&self.copies(&operands(vars)))
    }

    /// The leaves of a value that a test has just shown to be there. An optional or a variant inside it may still be absent.
    pub(super) fn present(&mut self, leaves: &[Operand], ty: &Type) -> Lowered {
        let parts = layout::parts(self.unit.tree, ty);
        match leaves {
            _ if matches!(ty, Type::Optional(_))
                || layout::is_enum(self.unit.tree, ty)
                || self.layout(ty)?.is_flat() =>
            {
                Ok(leaves.to_vec())
            }
            &[object] if parts.is_empty() => Ok(vec![self.compute(Rvalue::Present(object))]),
            _ => {
                let (whole, mut pinned) = (self.layout(ty)?, Vec::new());
                for (position, part) in parts.iter().enumerate() {
                    pinned.extend(self.present(&leaves[whole.field(position)], part)?);
                }
                Ok(pinned)
            }
        }
    }

    /// Emits an `If` whose arms each give a value with this layout.
    pub(super) fn branch(
        &mut self,
        condition: Operand,
        layout: &Layout,
        then: impl FnOnce(&mut Self) -> Lowered,
        otherwise: impl FnOnce(&mut Self) -> Lowered,
    ) -> Lowered {
        let results = self.variables(layout);
        let (then, first) = self.nested(|this| then(this).map(|value| this.assign(&results, &value)));
        let (otherwise, second) =
            self.nested(|this| otherwise(this).map(|value| this.assign(&results, &value)));
        self.emit(Statement::If(condition, then, otherwise));
        first.or(second).map(|()| operands(&results))
    }

    /// Emits an `If` without a value or a second arm.
    pub(super) fn when(&mut self, condition: Operand, then: impl FnOnce(&mut Self) -> Lowered<()>) {
        let (then, _) = self.nested(then);
        self.emit(Statement::If(condition, then, Vec::new()));
    }

    /// Emits a counted loop, and gives its body the loop's variable.
    pub(super) fn counted(
        &mut self,
        bounds: Bounds,
        site: Site,
        body: impl FnOnce(&mut Self, Operand) -> Lowered<()>,
    ) {
        let variable = self.function.variable(Class::Int);
        let (body, _) = self.nested(|this| {
            this.emit(Statement::Poll(site));
            body(this, variable.into())
        });
        let Bounds { start, end, step } = bounds;
        self.emit(Statement::For(Box::new(For {
            variable,
            start,
            end,
            step,
            body,
            role: LoopRole::Source(site),
        })));
    }

    /// Emits a loop that goes on for as long as the condition that its body gives holds.
    pub(super) fn repeat(&mut self, site: Site, body: impl FnOnce(&mut Self) -> Lowered<Operand>) {
        let done = self.function.label();
        let (body, _) = self.nested(|this| {
            let goes_on = body(this)?;
            this.break_unless(goes_on, done);
            this.emit(Statement::Poll(site));
            Lowered::Ok(())
        });
        self.emit(Statement::Block(done, vec![Statement::Loop(body)]));
    }

    pub(super) fn text(&mut self, text: &str) -> Lowered<Operand> {
        let ty = self.layout(&Type::Str)?.descriptor;
        Ok(self.unit.add_static(Static::Text { ty, text: text.to_owned() }))
    }

    pub(super) fn emit_call(
        &mut self,
        callee: Callee,
        arguments: Vec<Argument>,
        result: &Type,
        site: Site,
    ) -> Lowered {
        self.limit_arguments(arguments.len())?;
        let layout = self.layout(result)?;
        let results = self.variables(&layout);
        let leaves = operands(&results);
        self.emit(Statement::Call(Box::new(Call { callee, arguments, results, site })));
        if *result == Type::Never { Err(self.jump(Statement::Unreachable)) } else { Ok(leaves) }
    }

    pub(super) fn primitive(
        &mut self,
        name: &str,
        effects: PrimitiveEffects,
        passed: &[Passed],
        result: &Type,
        site: Site,
    ) -> Lowered {
        let mut parameters = Vec::new();
        for argument in passed {
            parameters.push(match argument {
                Passed::Borrowed(ty, _) => (self.layout(ty)?, Passing::Borrowed),
                Passed::Owned(ty, _) => (self.layout(ty)?, Passing::Owned),
                Passed::Inout(ty, _) => (self.layout(ty)?, Passing::Inout),
            });
        }
        let layout = self.layout(result)?;
        let id = self.unit.primitive(name, effects, &parameters, &layout);
        let announces = effects == PrimitiveEffects::Announces;
        self.emit_call(
            if announces { Callee::Announcement(id) } else { Callee::Primitive(id) },
            passed.iter().flat_map(Passed::arguments).collect(),
            result,
            site,
        )
    }

    pub(super) fn support(
        &mut self,
        support: Support,
        passed: &[Passed],
        result: &Type,
        site: Site,
    ) -> Lowered {
        self.primitive(support.name(), support.effects(), passed, result, site)
    }
}
