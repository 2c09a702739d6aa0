//! Conditions, loops, `with`, and the jumps that leave them.

use spmd_abi::Site;
use spmd_check::library::LangItem;
use spmd_check::tree::{Condition, Expr, ExprKind, Generator, Pattern, UnaryOp, With};
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::emit::{Bounds, Passed, operands};
use super::place::{MAP_ENTRIES, MAP_FIRST};
use super::{Leaves, LoopTargets, Lowered, Lowerer, OpenEpoch};
use crate::build::Emit;
use crate::layout;
use crate::program::{BlockId, Statement};
use crate::value::{Binary, Operand, Rvalue};

/// What a `for` goes over, once it has been evaluated.
pub enum Iterable {
    Range(Bounds),
    Array {
        array: Operand,
        element: Type,
    },
    /// Two sequences of one length, as `zip` and `enumerate` would pair them.
    Pairs {
        /// `None` stands for the index.
        first: Option<Operand>,
        second: Operand,
        pair: Type,
    },
    /// A map's `(hash, key, value)` entries, of which the removed ones are skipped.
    Map {
        /// Every entry before this one has been removed.
        first: Operand,
        entries: Operand,
        entry: Type,
        pair: Type,
    },
}

/// An evaluated condition, with the names that it binds if it holds.
struct Tested<'p> {
    holds: Operand,
    payload: Option<(&'p Pattern, Type, Leaves)>,
}

impl<'p> Lowerer<'_, 'p> {
    pub(super) fn conditional(
        &mut self,
        condition: &'p Condition,
        then: &'p Expr,
        otherwise: Option<&'p Expr>,
        ty: &Type,
    ) -> Lowered {
        let layout = self.layout(ty)?;
        let otherwise = |this: &mut Self| otherwise.map_or(Ok(Vec::new()), |arm| this.expression(arm));
        let then = |this: &mut Self| match condition {
            Condition::Bool(_) => this.expression(then),
            Condition::Let(_, subject) => this.branch_on(subject, &[], then),
        };
        let has_many_tests = match condition {
            Condition::Bool(test) => matches!(test.kind, ExprKind::And(..) | ExprKind::Or(..)),
            Condition::Let(pattern, _) => pattern.is_refutable(),
        };
        if has_many_tests {
            let (done, fails, results) =
                (self.function.label(), self.function.label(), self.variables(&layout));
            let mut reaches_end = false;
            let mut finish = |this: &mut Self, value: Lowered| {
                this.assign(&results, &value?);
                reaches_end = true;
                Err(this.jump(Statement::Break(done)))
            };
            self.block(done, |this| {
                this.block(fails, |this| {
                    let value = this.require(condition, fails).and_then(|()| then(this));
                    finish(this, value)
                });
                let value = otherwise(this);
                finish(this, value)
            });
            return if reaches_end { Ok(operands(&results)) } else { Err(self.jump(Statement::Unreachable)) };
        }
        let test = self.test(condition)?;
        let then = |this: &mut Self| this.bind_payload(&test).and_then(|()| then(this));
        self.branch(test.holds, &layout, then, otherwise)
    }

    pub(super) fn while_loop(&mut self, condition: &'p Condition, body: &'p Expr, span: Span) -> Lowered<()> {
        let (after, site) = (self.function.label(), self.site(span));
        let (iteration, _) = self.nested(|this| -> Lowered<()> {
            this.emit(Statement::Poll(site));
            this.require(condition, after)?;
            this.loop_body(after, body);
            Ok(())
        });
        self.emit(Statement::Block(after, vec![Statement::Loop(iteration)]));
        Ok(())
    }

    pub(super) fn for_loop(&mut self, generators: &'p [Generator], body: &'p Expr) -> Lowered<()> {
        let items = self.items(&generators[0].items)?;
        let after = self.function.label();
        self.block(after, |this| this.nest(&items, generators, body, after));
        Ok(())
    }

    /// The loop of the first generator, over its `items`, with the others inside it.
    fn nest(
        &mut self,
        items: &Iterable,
        generators: &'p [Generator],
        body: &'p Expr,
        after: BlockId,
    ) -> Lowered<()> {
        let (Generator { pattern, items: source }, inner) = (&generators[0], &generators[1..]);
        let site = self.site(source.span);
        self.each(items, pattern, site, |this, _| {
            if let Some(next) = inner.first() {
                let items = this.items(&next.items)?;
                return this.nest(&items, inner, body, after);
            }
            this.loop_body(after, body);
            Ok(())
        });
        Ok(())
    }

    pub(super) fn items(&mut self, expr: &'p Expr) -> Lowered<Iterable> {
        let ty = self.concrete(&expr.ty);
        if let Some([array]) = self.arguments_to(LangItem::ArrayEnumerate, expr) {
            return Ok(Iterable::Pairs {
                first: None,
                second: self.scalar(array)?,
                pair: layout::element(&ty).clone(),
            });
        }
        if let Some([first, second]) = self.arguments_to(LangItem::Zip, expr) {
            let (first, second, site) = (self.scalar(first)?, self.scalar(second)?, self.site(expr.span));
            let lengths = [first, second].map(|array| Passed::int(self.compute(Rvalue::Extent(array, 0))));
            self.invoke_item(LangItem::CheckZip, &[], lengths.into(), site)?;
            return Ok(Iterable::Pairs { first: Some(first), second, pair: layout::element(&ty).clone() });
        }
        let leaves = self.expression(expr)?;
        Ok(match &ty {
            Type::Array(element, _) => Iterable::Array { array: leaves[0], element: Type::clone(element) },
            ty if let Some(pair) = self.unit.tree.lang.arguments(ty, LangItem::Map) => {
                let entry = layout::element(&layout::parts(self.unit.tree, ty)[0]).clone();
                Iterable::Map {
                    first: leaves[MAP_FIRST],
                    entries: leaves[MAP_ENTRIES],
                    entry,
                    pair: Type::Tuple(pair.into()),
                }
            }
            _ => Iterable::Range(Bounds::of(&leaves)),
        })
    }

    pub(super) fn bounds(&mut self, items: &Iterable) -> Bounds {
        match *items {
            Iterable::Range(bounds) => bounds,
            Iterable::Array { array, .. } | Iterable::Pairs { second: array, .. } => {
                Bounds::up_to(self.compute(Rvalue::Extent(array, 0)))
            }
            Iterable::Map { first, entries, .. } => {
                Bounds { start: first, ..Bounds::up_to(self.compute(Rvalue::Extent(entries, 0))) }
            }
        }
    }

    /// Emits a loop that binds the pattern to each item. The body is given the loop's variable.
    pub(super) fn each(
        &mut self,
        items: &Iterable,
        pattern: &Pattern,
        site: Site,
        body: impl FnOnce(&mut Self, Operand) -> Lowered<()>,
    ) {
        let bounds = self.bounds(items);
        self.each_within(items, bounds, pattern, site, body);
    }

    /// As [`Lowerer::each`], for a part of the items' [bounds](Lowerer::bounds).
    pub(super) fn each_within(
        &mut self,
        items: &Iterable,
        bounds: Bounds,
        pattern: &Pattern,
        site: Site,
        body: impl FnOnce(&mut Self, Operand) -> Lowered<()>,
    ) {
        self.counted(bounds, site, |this, at| match items {
            Iterable::Range(_) => {
                this.destructure(pattern, &Type::INT, &[at])?;
                body(this, at)
            }
            Iterable::Array { array, element } => {
                let item = this.load_element(*array, element, at)?;
                this.destructure(pattern, element, &item)?;
                body(this, at)
            }
            Iterable::Pairs { first, second, pair } => {
                let parts = layout::parts(this.unit.tree, pair);
                let mut item = first.map_or(Ok(vec![at]), |first| this.load_element(first, &parts[0], at))?;
                item.extend(this.load_element(*second, &parts[1], at)?);
                this.destructure(pattern, pair, &item)?;
                body(this, at)
            }
            Iterable::Map { entries, entry, pair, .. } => {
                let entry = this.load_element(*entries, entry, at)?;
                let is_live = this.binary(Binary::LessOrEqual, 0, entry[0]);
                this.when(is_live, |this| {
                    let item = this.present(&entry[1..], pair)?;
                    this.destructure(pattern, pair, &item)?;
                    body(this, at)
                });
                Ok(())
            }
        });
    }

    pub(super) fn with(&mut self, with: &'p With) -> Lowered {
        let epoch = self.expression(&with.epoch)?;
        let site = self.site(with.epoch.span);
        let (open, close) = (self.concrete_instance(&with.open)?, self.concrete_instance(&with.close)?);
        self.invoke(open, vec![Passed::Borrowed(self.concrete(&with.epoch.ty), epoch.clone())], site)?;
        let depth = self.epochs.len();
        self.epochs.push(OpenEpoch { epoch, close, site });
        let value = self.expression(&with.body).and_then(|value| self.close_epochs(depth).map(|()| value));
        self.epochs.pop();
        value
    }

    pub(super) fn leave_loop(&mut self, target: impl FnOnce(LoopTargets) -> BlockId) -> Lowered {
        let exits = *self.loops.last().expect("the checker allows `break` and `continue` only in loops");
        self.close_epochs(exits.epochs)?;
        Err(self.jump(Statement::Break(target(exits))))
    }

    pub(super) fn leave_function(&mut self, value: Leaves) -> Lowered {
        let exit = self.frame().exit.clone();
        self.close_epochs(exit.as_ref().map_or(0, |exit| exit.epochs))?;
        Err(match exit {
            Some(exit) => {
                self.assign(&exit.results, &value);
                self.jump(Statement::Break(exit.label))
            }
            None => self.jump(Statement::Return(value[..self.function.results.len()].to_vec())),
        })
    }

    /// Closes all but the outermost `keep` epochs, on this path only.
    fn close_epochs(&mut self, keep: usize) -> Lowered<()> {
        for depth in (keep..self.epochs.len()).rev() {
            let OpenEpoch { epoch, close, site } = self.epochs[depth].clone();
            let ty = self.parameter_type(&close, 0);
            self.invoke(close, vec![Passed::Borrowed(ty, epoch)], site)?;
        }
        Ok(())
    }

    fn loop_body(&mut self, after: BlockId, body: &'p Expr) {
        let next = self.function.label();
        self.loops.push(LoopTargets { after, next, epochs: self.epochs.len() });
        self.block(next, |this| this.expression(body).map(drop));
        self.loops.pop();
    }

    pub(super) fn block(&mut self, label: BlockId, body: impl FnOnce(&mut Self) -> Lowered<()>) {
        let (body, _) = self.nested(body);
        self.emit(Statement::Block(label, body));
    }

    /// Leaves a block unless the condition holds, and else binds its names.
    fn require(&mut self, condition: &'p Condition, fails: BlockId) -> Lowered<()> {
        let (pattern, value) = match condition {
            Condition::Bool(test) => return self.break_if(test, false, fails),
            Condition::Let(pattern, value) => (pattern, value),
        };
        let (mut leaves, mut ty) = (self.expression(value)?, self.concrete(&value.ty));
        if let Type::Optional(payload) = ty {
            self.break_unless(leaves[0], fails);
            ty = Type::clone(&payload);
            leaves = self.present(&leaves[1..], &ty)?;
        }
        self.match_pattern(pattern, &ty, &leaves, Some(fails))
    }

    /// Leaves a block if the condition has this value. `and` and `or` become jumps, and never a `bool`.
    pub(super) fn break_if(&mut self, condition: &'p Expr, value: bool, label: BlockId) -> Lowered<()> {
        match (&condition.kind, value) {
            (ExprKind::Unary(UnaryOp::Not, inner), _) => self.break_if(inner, !value, label)?,
            (ExprKind::And(left, right), false) | (ExprKind::Or(left, right), true) => {
                self.break_if(left, value, label)?;
                self.break_if(right, value, label)?;
            }
            (ExprKind::And(left, right), true) | (ExprKind::Or(left, right), false) => {
                let stays = self.function.label();
                self.block(stays, |this| {
                    this.break_if(left, !value, stays)?;
                    this.break_if(right, value, label)
                });
            }
            (_, true) => {
                let holds = self.scalar(condition)?;
                self.emit(Statement::If(holds, vec![Statement::Break(label)], Vec::new()));
            }
            (_, false) => {
                let holds = self.scalar(condition)?;
                self.break_unless(holds, label);
            }
        }
        Ok(())
    }

    fn test(&mut self, condition: &'p Condition) -> Lowered<Tested<'p>> {
        Ok(match condition {
            Condition::Bool(expr) => Tested { holds: self.scalar(expr)?, payload: None },
            Condition::Let(pattern, optional) => {
                let leaves = self.expression(optional)?;
                let ty = layout::parts(self.unit.tree, &self.concrete(&optional.ty)).remove(0);
                Tested { holds: leaves[0], payload: Some((pattern, ty, leaves[1..].to_vec())) }
            }
        })
    }

    fn bind_payload(&mut self, test: &Tested<'p>) -> Lowered<()> {
        let Some((pattern, ty, leaves)) = &test.payload else { return Ok(()) };
        let leaves = self.present(leaves, ty)?;
        self.destructure(pattern, ty, &leaves)
    }
}
