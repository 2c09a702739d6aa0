//! Control flow in a group. A branch on a uniform condition stays a branch. One on a varying condition runs both
//! arms, each under a mask, and lanes that break wait at the end of their block.

use super::packing::InnerLoop;
use super::{ActiveLanes, GroupBuilder, Lanes, Vectors};
use crate::Obstacle;
use crate::build::Emit;
use crate::passes::vectorise::shape::Uniformity;
use crate::passes::vectorise::{Attempt, FULL, Setback};
use crate::program::{BlockId, For, Statement};
use crate::value::{Binary, Operand, Rvalue, Unary};
use crate::visit;

/// So many statements are skipped when no lane is active. Fewer are sooner done than tested for.
const WORTH_SKIPPING: usize = 12;

/// A lane may loop for ever where an earlier one would first have failed or left. So when lanes have parted ways,
/// inner loops get this many iterations in all, and then the scalar loop takes over.
const FUEL: i64 = 1 << 26;

/// An open construct of the body.
pub enum OpenConstruct {
    /// An arm of a varying branch.
    Arm,
    Block {
        source: BlockId,
        own: BlockId,
        is_divergent: bool,
        /// The lanes that have left it, if some may also go beyond it and so not be there at its end.
        waiting: Option<Vectors>,
    },
}

/// How control gets to the end of some statements.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    /// It does not: all paths jump.
    Jumped,
    /// With no lane active.
    Empty,
    Active,
}

const UNKNOWN: ActiveLanes = ActiveLanes { is_full: false, is_nonempty: false };

impl OpenConstruct {
    fn holds_lanes(&self) -> bool {
        matches!(self, OpenConstruct::Arm | OpenConstruct::Block { is_divergent: true, .. })
    }
}

impl GroupBuilder<'_, '_> {
    pub(super) fn is_divergent(&self) -> bool {
        self.scopes.iter().any(OpenConstruct::holds_lanes)
    }

    pub(super) fn set_active(&mut self, lanes: &Vectors, activity: ActiveLanes) {
        self.set(&self.active.clone(), lanes);
        self.activity = activity;
    }

    /// The active lanes among these.
    pub(super) fn active_among(&mut self, lanes: Vectors) -> Vectors {
        if self.activity.is_full { lanes } else { self.zip(Binary::And, &self.active.clone(), &lanes) }
    }

    pub(super) fn any(&mut self, lanes: &Vectors) -> Operand {
        let all = lanes[1..].iter().fold(lanes[0], |all, &part| self.binary(Binary::Or, all, part));
        self.unary(Unary::Any, all)
    }

    pub(super) fn fill_tank(&mut self) {
        if self.analysed.shapes.has_masks {
            self.fuel = Some(self.declare(Rvalue::Copy(FUEL.into())));
        }
    }

    /// In the body of a loop, `exit` is where to go once no lane is active.
    pub(super) fn list(&mut self, body: &[Statement], exit: Option<BlockId>) -> Attempt<End> {
        for (position, statement) in body.iter().enumerate() {
            let rest = &body[position..];
            if !self.activity.is_nonempty {
                match exit {
                    Some(exit) if self.needs_a_lane(statement) || !visit::any_leaves(rest) => {
                        self.leave_if_empty(exit)?
                    }
                    None if self.needs_a_lane(statement) || !visit::is_within(rest, WORTH_SKIPPING) => {
                        return self.unless_empty(rest);
                    }
                    _ => {}
                }
            }
            match self.statement(statement)? {
                End::Active => {}
                end => return Ok(end),
            }
        }
        Ok(End::Active)
    }

    /// Whether scalar code for the statement may fault, or never end, unless some lane really gets to it.
    fn needs_a_lane(&self, statement: &Statement) -> bool {
        let is_uniform = |value: &Rvalue| self.analysed.shapes.of_value(value) == Uniformity::Uniform;
        match statement {
            Statement::Let(_, value) => !value.is_speculable() && is_uniform(value),
            Statement::Check(condition, _) => is_uniform(condition),
            _ => statement.is_loop(),
        }
    }

    fn leave_if_empty(&mut self, exit: BlockId) -> Attempt<()> {
        self.settle()?;
        let any = self.any(&self.active.clone());
        self.break_unless(any, exit);
        self.activity.is_nonempty = true;
        Ok(())
    }

    fn unless_empty(&mut self, body: &[Statement]) -> Attempt<End> {
        self.before_branching(body)?;
        let any = self.any(&self.active.clone());
        self.activity.is_nonempty = true;
        let (statements, end) = self.path(body, None)?;
        self.emit(Statement::If(any, statements, Vec::new()));
        self.activity = UNKNOWN;
        Ok(end.max(End::Empty))
    }

    /// Writes statements that the vector code may jump over, and so leaves none of their checks or stores for later.
    fn path(&mut self, body: &[Statement], exit: Option<BlockId>) -> Attempt<(Vec<Statement>, End)> {
        let outer = std::mem::replace(&mut self.held_over, self.pending.len());
        let (statements, end) = self.nested(|this| {
            let end = this.list(body, exit)?;
            this.settle()?;
            match (exit, end) {
                (Some(exit), End::Empty) => this.emit(Statement::Break(exit)),
                (Some(exit), End::Active) if !this.activity.is_nonempty => this.leave_if_empty(exit)?,
                _ => {}
            }
            Ok(end)
        });
        self.held_over = outer;
        Ok((statements, end?))
    }

    fn statement(&mut self, statement: &Statement) -> Attempt<End> {
        self.b.function.follow(statement);
        match statement {
            Statement::Let(var, value) => {
                let lanes = self.value(*var, value)?;
                self.bind(*var, lanes)?;
                self.definitions.insert(*var, *value);
                self.latest = self.analysed.shapes.is_fixed(*var).then_some((*var, *value));
            }
            Statement::Check(condition, _) => self.check(condition)?,
            Statement::Store(address, value) => self.store(address, *value)?,
            Statement::Poll(_) => self.emit(statement.clone()),
            Statement::If(condition, then, otherwise) => {
                return match self.read(*condition) {
                    Lanes::Uniform(condition) => self.uniform_branch(statement, condition, [then, otherwise]),
                    lanes => self.varying_branch(lanes, [then, otherwise]),
                };
            }
            Statement::Block(block, body) => return self.block(statement, *block, body),
            Statement::Break(block) => return self.leave(*block),
            Statement::Loop(_) | Statement::For(_) => return self.inner_loop(statement),
            _ => unreachable!("`{statement}` is left to the serial part"),
        }
        Ok(End::Active)
    }

    fn uniform_branch(
        &mut self,
        whole: &Statement,
        condition: Operand,
        arms: [&Vec<Statement>; 2],
    ) -> Attempt<End> {
        self.before_branching(std::slice::from_ref(whole))?;
        let (before, mut after) = (self.activity, ActiveLanes { is_full: true, is_nonempty: true });
        let (mut paths, mut end) = (Vec::new(), End::Jumped);
        for arm in arms {
            self.activity = before;
            let (statements, arm_end) = self.path(arm, None)?;
            if arm_end != End::Jumped {
                after.is_full &= self.activity.is_full;
                after.is_nonempty &= self.activity.is_nonempty;
            }
            paths.push(statements);
            end = end.max(arm_end);
        }
        let [then, otherwise] = paths.try_into().expect("a branch has two arms");
        self.emit(Statement::If(condition, then, otherwise));
        self.activity = after;
        Ok(end)
    }

    fn varying_branch(&mut self, condition: Lanes, arms: [&Vec<Statement>; 2]) -> Attempt<End> {
        let (before, activity) = (self.copies(&self.active.clone()), self.activity);
        let holds = self.as_mask(condition)?;
        let fails = self.apply(Unary::Not, &holds);
        let masks = [self.active_among(holds), self.active_among(fails)];
        let mut arriving: Option<Vectors> = None;
        self.scopes.push(OpenConstruct::Arm);
        for (arm, mask) in arms.into_iter().zip(masks) {
            self.set_active(&mask, UNKNOWN);
            if self.list(arm, None)? == End::Active {
                let active = self.active.clone();
                arriving = Some(match arriving {
                    Some(others) => self.zip(Binary::Or, &others, &active),
                    None => self.copies(&active),
                });
            }
        }
        self.scopes.pop();
        match arriving {
            _ if !arms.iter().any(|arm| visit::any_leaves(arm)) => self.set_active(&before, activity),
            Some(lanes) => self.set_active(&lanes, UNKNOWN),
            None => return Ok(End::Empty),
        }
        Ok(End::Active)
    }

    fn block(&mut self, whole: &Statement, source: BlockId, body: &[Statement]) -> Attempt<End> {
        let (is_divergent, is_jumped) =
            (self.analysed.shapes.divergent.contains(&source), self.analysed.shapes.jumped.contains(&source));
        let (before, activity, may_leave) =
            (self.copies(&self.active.clone()), self.activity, visit::leaves(whole));
        let waiting = (is_divergent && may_leave).then(|| {
            let none = self.splat_mask(0.into());
            self.copies(&none)
        });
        let own = self.b.function.label();
        self.scopes.push(OpenConstruct::Block { source, own, is_divergent, waiting: waiting.clone() });
        let end = if is_jumped {
            self.before_branching(std::slice::from_ref(whole))?;
            let (statements, _) = self.path(body, None)?;
            self.emit(Statement::Block(own, statements));
            End::Active
        } else {
            self.list(body, None)?
        };
        self.scopes.pop();
        if let Some(waiting) = waiting {
            if end == End::Jumped {
                return Ok(end);
            }
            let arriving = self.zip(Binary::Or, &self.active.clone(), &waiting);
            self.set_active(&arriving, UNKNOWN);
        } else if !may_leave {
            self.set_active(&before, activity);
        } else if is_jumped {
            self.activity = if self.is_divergent() { UNKNOWN } else { activity };
        } else {
            return Ok(end);
        }
        Ok(End::Active)
    }

    fn leave(&mut self, target: BlockId) -> Attempt<End> {
        let is_target =
            |scope: &OpenConstruct| matches!(scope, OpenConstruct::Block { source, .. } if *source == target);
        let depth =
            self.scopes.iter().rposition(is_target).expect("a break out of the loop has become a check");
        let OpenConstruct::Block { own, waiting, .. } = &self.scopes[depth] else {
            unreachable!("it is a block")
        };
        let (own, waiting) = (*own, waiting.clone());
        if !self.scopes[depth + 1..].iter().any(OpenConstruct::holds_lanes) {
            self.settle()?;
            self.emit(Statement::Break(own));
            return Ok(End::Jumped);
        }
        if let Some(waiting) = waiting {
            let all = self.zip(Binary::Or, &waiting, &self.active.clone());
            self.set(&waiting, &all);
        }
        let none = self.splat_mask(0.into());
        self.set_active(&none, UNKNOWN);
        Ok(End::Empty)
    }

    fn inner_loop(&mut self, statement: &Statement) -> Attempt<End> {
        let whole = std::slice::from_ref(statement);
        self.before_branching(whole)?;
        self.is_committed |= visit::any(whole, &|inner| matches!(inner, Statement::Store(..)));
        let is_open_and_divergent = |scope: &OpenConstruct, to| matches!(*scope, OpenConstruct::Block { source, is_divergent: true, .. } if source == to);
        let loses_lanes = visit::any(
            whole,
            &|inner| matches!(*inner, Statement::Break(to) if self.scopes.iter().any(|scope| is_open_and_divergent(scope, to))),
        );
        self.activity.is_full &= !loses_lanes;
        let (exit, activity) = (self.b.function.label(), self.activity);
        self.loops.push(InnerLoop::new(statement));
        let own = if let Statement::For(counted) = statement {
            let [start, end, step] =
                [counted.start, counted.end, counted.step].map(|bound| self.read(bound).operands()[0]);
            let variable = self.b.function.variable(crate::value::Class::Int);
            self.values.insert(counted.variable, Lanes::Uniform(variable.into()));
            let role =
                crate::program::LoopRole::Generated(crate::passes::vectorise::cost::iterations(counted));
            Statement::For(Box::new(For {
                variable,
                start,
                end,
                step,
                body: self.iteration(&counted.body, exit, loses_lanes)?,
                role,
            }))
        } else {
            Statement::Loop(self.iteration(
                statement.bodies().next().expect("a loop has a body"),
                exit,
                loses_lanes,
            )?)
        };
        for filled in self.loops.pop().into_iter().flat_map(|closed| closed.filled) {
            self.assign(&[filled], &[0.into()]);
        }
        let is_left = visit::any(
            std::slice::from_ref(&own),
            &|inner| matches!(*inner, Statement::Break(to) if to == exit),
        );
        self.emit(if is_left { Statement::Block(exit, vec![own]) } else { own });
        self.activity = if is_left { UNKNOWN } else { activity };
        Ok(match statement {
            Statement::For(_) => End::Active,
            _ if is_left => End::Empty,
            _ => End::Jumped,
        })
    }

    fn iteration(&mut self, body: &[Statement], exit: BlockId, loses_lanes: bool) -> Attempt<Vec<Statement>> {
        let (mut statements, metered) = self.nested(|this| {
            if loses_lanes {
                this.count_occupancy();
            }
            this.burn_fuel()
        });
        metered?;
        statements.extend(self.path(body, Some(exit))?.0);
        Ok(statements)
    }

    /// The first part stands for all.
    fn count_occupancy(&mut self) {
        let active = self.unary(Unary::Count, self.active[0]);
        let occupancy = self.binary(Binary::WrappingMultiply, active, FULL / self.lanes());
        let gain = self.binary(Binary::WrappingSubtract, occupancy, self.analysed.break_even);
        let credit = self.binary(Binary::WrappingAdd, self.frame.credit, gain);
        self.assign(&[self.frame.credit], &[credit]);
    }

    fn burn_fuel(&mut self) -> Attempt<()> {
        match self.fuel {
            _ if !self.is_divergent() => {}
            Some(fuel) if !self.is_committed => {
                let left = self.binary(Binary::WrappingSubtract, fuel, 1);
                self.assign(&[fuel], &[left]);
                let has_fuel = self.binary(Binary::NotEqual, left, 0);
                self.break_unless(has_fuel, self.frame.bail);
            }
            // Nothing after a store can bail out, so only the serial part could fail.
            _ if self.analysed.serial.body.is_empty() => {}
            _ => return Err(Setback::Final(Obstacle::CheckAfterStore)),
        }
        Ok(())
    }
}
