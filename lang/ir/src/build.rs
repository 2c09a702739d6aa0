//! Writes statements: one builder for lowering and for the passes, and the skeleton of a rewrite.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::program::{BlockId, Function, Statement};
use crate::value::{Address, Binary, Operand, Rvalue, Unary, Var};
use crate::visit;

/// Whatever appends statements to a body.
pub trait Emit {
    /// The function that gets the new variables, and the body that gets the statements.
    fn cursor(&mut self) -> (&mut Function, &mut Vec<Statement>);

    fn emit(&mut self, statement: Statement) {
        self.cursor().1.push(statement);
    }

    /// Computes a value into a new variable.
    fn compute(&mut self, value: Rvalue) -> Operand {
        self.declare(value).into()
    }

    /// A new variable that starts with this value.
    fn declare(&mut self, value: Rvalue) -> Var {
        let (function, body) = self.cursor();
        let var = function.computed_at(value.class(|operand| function.class(operand)), function.origin);
        body.push(Statement::Let(var, value));
        var
    }

    fn unary(&mut self, op: Unary, a: Operand) -> Operand {
        self.compute(Rvalue::Unary(op, a))
    }

    fn binary(&mut self, op: Binary, a: impl Into<Operand>, b: impl Into<Operand>) -> Operand {
        match (op, a.into(), b.into()) {
            // Most of the arithmetic on positions is of these kinds.
            (Binary::WrappingMultiply, x, Operand::Int(1))
            | (Binary::WrappingMultiply, Operand::Int(1), x)
            | (Binary::WrappingAdd, Operand::Int(0), x) => x,
            (op, a, b) => self.compute(Rvalue::Binary(op, a, b)),
        }
    }

    fn not(&mut self, condition: Operand) -> Operand {
        self.binary(Binary::Equal, condition, 0)
    }

    fn select(
        &mut self,
        condition: Operand,
        then: impl Into<Operand>,
        otherwise: impl Into<Operand>,
    ) -> Operand {
        self.compute(Rvalue::Select(condition, then.into(), otherwise.into()))
    }

    fn assign(&mut self, vars: &[Var], values: &[Operand]) {
        for (&var, &value) in vars.iter().zip(values) {
            self.emit(Statement::Let(var, Rvalue::Copy(value)));
        }
    }

    fn break_unless(&mut self, condition: Operand, block: BlockId) {
        self.emit(Statement::break_unless(condition, block));
    }

    /// The number of elements in an array.
    fn element_count(&mut self, array: Operand) -> Operand {
        (0..spmd_abi::MAX_DIMENSIONS as u8).fold(1.into(), |count, axis| {
            let extent = self.compute(Rvalue::Extent(array, axis));
            self.binary(Binary::WrappingMultiply, extent, count)
        })
    }

    /// The position of a cell's element in its array.
    fn position(&mut self, cell: &Address) -> Operand {
        let sum = self.binary(Binary::WrappingAdd, cell.base, cell.index);
        self.binary(Binary::WrappingAdd, sum, i64::from(cell.offset.div_euclid(cell.stride as i32)))
    }

    /// Collects what `write` emits as a body of its own.
    fn nested<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> (Vec<Statement>, T) {
        let outer = std::mem::take(self.cursor().1);
        let result = write(self);
        (std::mem::replace(self.cursor().1, outer), result)
    }
}

pub struct Builder<'f> {
    pub function: &'f mut Function,
    /// What has been emitted so far.
    pub body: Vec<Statement>,
}

impl Emit for Builder<'_> {
    fn cursor(&mut self) -> (&mut Function, &mut Vec<Statement>) {
        (self.function, &mut self.body)
    }
}

impl Builder<'_> {
    /// Replaces each statement of a body with what `step` emits for it.
    pub fn rewrite(&mut self, body: &mut Vec<Statement>, mut step: impl FnMut(&mut Self, Statement)) {
        let statements = std::mem::take(body);
        let mut step = |this: &mut Self, statement| {
            this.function.follow(&statement);
            step(this, statement);
        };
        *body = self.nested(|this| statements.into_iter().for_each(|statement| step(this, statement))).0;
    }

    /// As [`Builder::rewrite`], at any depth. `step` sees each statement after those inside it.
    pub fn rewrite_all(&mut self, body: &mut Vec<Statement>, step: &mut impl FnMut(&mut Self, Statement)) {
        self.rewrite(body, |this, mut statement| {
            statement.bodies_mut().for_each(|inner| this.rewrite_all(inner, step));
            step(this, statement);
        });
    }
}

impl Builder<'_> {
    /// A copy of some statements, with blocks of its own and with each variable replaced as `rename` says.
    pub fn duplicate(
        &mut self,
        body: &[Statement],
        mut rename: impl FnMut(&mut Function, Var) -> Var,
    ) -> Vec<Statement> {
        let (mut copy, mut names, mut blocks) = (body.to_vec(), FxHashMap::default(), FxHashMap::default());
        visit::rename(&mut copy, |var| *names.entry(var).or_insert_with(|| rename(self.function, var)));
        visit::walk_mut(&mut copy, &mut |statement| match statement {
            Statement::Block(block, _) => {
                let fresh = self.function.label();
                blocks.insert(std::mem::replace(block, fresh), fresh);
            }
            Statement::Break(block) => *block = *blocks.get(block).unwrap_or(block),
            _ => {}
        });
        copy
    }

    /// As [`Builder::duplicate`], with new variables for these.
    pub fn duplicate_with(&mut self, body: &[Statement], locals: &FxHashSet<Var>) -> Vec<Statement> {
        self.duplicate(body, |function, var| match locals.contains(&var) {
            true => function.variable_like(function.describe(var)),
            false => var,
        })
    }
}

impl Function {
    /// Lends the body together with a builder for the rest of the function.
    pub fn edit<T>(&mut self, edit: impl FnOnce(&mut Builder<'_>, &mut Vec<Statement>) -> T) -> T {
        let mut body = std::mem::take(&mut self.body);
        let result = edit(&mut Builder { function: self, body: Vec::new() }, &mut body);
        self.body = body;
        result
    }

    /// Replaces each statement, after those inside it, with what `step` emits for it.
    pub fn rewrite(&mut self, mut step: impl FnMut(&mut Builder<'_>, Statement)) {
        self.edit(|builder, body| builder.rewrite_all(body, &mut step));
    }
}
