//! Walks over statements, and what each one does to the variables that it names.

use spmd_abi::Site;

use crate::program::{Argument, BlockId, Callee, For, LoopRole, Statement};
use crate::value::{Address, Operand, Rvalue, Space, Var};
use crate::vector::{Spacing, VectorAccess};

/// How a statement treats one of its operands, from the least that it can do to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Use {
    /// Looks at it, and keeps nothing.
    Inspect,
    /// Lends it to a callee, which may keep a reference of its own.
    Lend,
    /// Keeps it: an object's reference moves.
    Consume,
    /// Changes the array's elements or its memory, but not its shape.
    Write,
    /// Changes an unshared array's length.
    Resize,
    /// Reads it, and leaves any other value in it.
    Replace,
    /// Gives it a value without reading the old one.
    Define,
}

impl Use {
    pub fn reads(self) -> bool {
        self != Use::Define
    }

    pub fn changes(self) -> bool {
        matches!(self, Use::Write | Use::Resize | Use::Replace | Use::Define)
    }
}

/// Shows each operand of a statement to a [`Reader`], or with `mut` to a [`Writer`].
macro_rules! visit_operands {
    ($statement:expr, $visitor:expr $(, $mutable:tt)?) => {{
        let mut visitor = $visitor;
        match $statement {
            Statement::Let(var, value) => {
                let copies = matches!(value, Rvalue::Copy(_) | Rvalue::Present(_));
                visitor.rvalue(value, if copies { Use::Consume } else { Use::Inspect });
                visitor.variable(var, Use::Define);
            }
            Statement::Check(condition, failure) => {
                visitor.rvalue(condition, Use::Inspect);
                for value in &$($mutable)? failure.values {
                    visitor.operand(value, Use::Inspect);
                }
            }
            Statement::Store(Address { array, base, index, space, .. }, value) => {
                visitor.operand(value, Use::Consume);
                visitor.operand(base, Use::Inspect);
                visitor.operand(index, Use::Inspect);
                visitor.operand(array, if *space == Space::Array { Use::Write } else { Use::Inspect });
            }
            Statement::Take(var, Address { array, base, index, .. }) => {
                visitor.operand(base, Use::Inspect);
                visitor.operand(index, Use::Inspect);
                visitor.operand(array, Use::Write);
                visitor.variable(var, Use::Define);
            }
            Statement::Allocate(allocation) => {
                for extent in &$($mutable)? allocation.extents {
                    visitor.operand(extent, Use::Inspect);
                }
                for (_, source) in &$($mutable)? allocation.recycled {
                    visitor.operand(source, Use::Consume);
                }
                for (var, _) in &$($mutable)? allocation.recycled {
                    visitor.variable(var, Use::Define);
                }
                visitor.variable(&$($mutable)? allocation.result, Use::Define);
            }
            Statement::Unshare(var, _) | Statement::Grow(var, _) => visitor.variable(var, Use::Write),
            Statement::SetLength(var, length) => {
                visitor.operand(length, Use::Inspect);
                visitor.variable(var, Use::Resize);
            }
            Statement::Closure(closure) => {
                for (_, capture) in &$($mutable)? closure.captures {
                    visitor.operand(capture, Use::Consume);
                }
                visitor.variable(&$($mutable)? closure.result, Use::Define);
            }
            Statement::SetGlobal(_, value) => visitor.operand(value, Use::Consume),
            Statement::Call(call) => {
                if let Callee::Value(callee) = &$($mutable)? call.callee {
                    visitor.operand(callee, Use::Lend);
                }
                for argument in &$($mutable)? call.arguments {
                    match argument {
                        Argument::Borrowed(operand) => visitor.operand(operand, Use::Lend),
                        Argument::Owned(operand) => visitor.operand(operand, Use::Consume),
                        Argument::Inout(var) => visitor.variable(var, Use::Replace),
                    }
                }
                for result in &$($mutable)? call.results {
                    visitor.variable(result, Use::Define);
                }
            }
            Statement::LoadVector(var, access) => {
                let VectorAccess { first, spacing: Spacing::Even(spacing) | Spacing::Indexed(spacing), mask } =
                    &$($mutable)? **access;
                let Address { array, base, index, .. } = first;
                for operand in [array, base, index, spacing].into_iter().chain(mask) {
                    visitor.operand(operand, Use::Inspect);
                }
                visitor.variable(var, Use::Define);
            }
            Statement::StoreVector(access, value) => {
                let VectorAccess { first, spacing: Spacing::Even(spacing) | Spacing::Indexed(spacing), mask } =
                    &$($mutable)? **access;
                let Address { array, base, index, space, .. } = first;
                for operand in [value, base, index, spacing].into_iter().chain(mask) {
                    visitor.operand(operand, Use::Inspect);
                }
                visitor.operand(array, if *space == Space::Array { Use::Write } else { Use::Inspect });
            }
            Statement::If(operand, ..) | Statement::Retain(operand) | Statement::Root(_, operand) => {
                visitor.operand(operand, Use::Inspect)
            }
            Statement::For(counted) => {
                let For { variable, start, end, step, .. } = &$($mutable)? **counted;
                for bound in [start, end, step] {
                    visitor.operand(bound, Use::Inspect);
                }
                visitor.variable(variable, Use::Define);
            }
            Statement::Return(values) => {
                for value in values {
                    visitor.operand(value, Use::Consume);
                }
            }
            Statement::Release(var) => visitor.variable(var, Use::Consume),
            Statement::Poll(_)
            | Statement::ReleaseRoots(_)
            | Statement::Block(..)
            | Statement::Loop(_)
            | Statement::Break(_)
            | Statement::Unreachable => {}
        }
    }};
}

struct Reader<F>(F);

struct Writer<F>(F);

impl<F: FnMut(Operand, Use)> Reader<F> {
    fn operand(&mut self, operand: &Operand, usage: Use) {
        self.0(*operand, usage);
    }

    fn variable(&mut self, var: &Var, usage: Use) {
        self.0((*var).into(), usage);
    }

    fn rvalue(&mut self, value: &Rvalue, usage: Use) {
        value.operands(|operand| self.0(operand, usage));
    }
}

impl<F: FnMut(&mut Operand, Use)> Writer<F> {
    fn operand(&mut self, operand: &mut Operand, usage: Use) {
        self.0(operand, usage);
    }

    fn variable(&mut self, var: &mut Var, usage: Use) {
        let mut operand = Operand::Var(*var);
        self.0(&mut operand, usage);
        *var = operand.var().expect("a variable that is changed stays a variable");
    }

    fn rvalue(&mut self, value: &mut Rvalue, usage: Use) {
        value.operands_mut(|operand| self.0(operand, usage));
    }
}

impl Statement {
    /// Visits this statement's own operands, not those of the bodies inside it: first all that it reads, then
    /// those that it defines.
    pub fn operands(&self, visit: impl FnMut(Operand, Use)) {
        visit_operands!(self, Reader(visit))
    }

    /// As [`Statement::operands`]. An operand that the statement changes has to stay a variable.
    pub fn operands_mut(&mut self, visit: impl FnMut(&mut Operand, Use)) {
        visit_operands!(self, Writer(visit), mut)
    }

    /// As [`Statement::operands`], for those that are variables.
    pub fn variables(&self, mut visit: impl FnMut(Var, Use)) {
        self.operands(|operand, usage| {
            if let Operand::Var(var) = operand {
                visit(var, usage);
            }
        });
    }

    pub fn bodies(&self) -> impl Iterator<Item = &Vec<Statement>> {
        let bodies = match self {
            Statement::If(_, then, otherwise) => [Some(then), Some(otherwise)],
            Statement::Block(_, body) | Statement::Loop(body) => [Some(body), None],
            Statement::For(counted) => [Some(&counted.body), None],
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Vec<Statement>> {
        let bodies = match self {
            Statement::If(_, then, otherwise) => [Some(then), Some(otherwise)],
            Statement::Block(_, body) | Statement::Loop(body) => [Some(body), None],
            Statement::For(counted) => [Some(&mut counted.body), None],
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }

    pub fn site_mut(&mut self) -> Option<&mut Site> {
        match self {
            Statement::Check(_, failure) => Some(&mut failure.site),
            Statement::Allocate(allocation) => Some(&mut allocation.site),
            Statement::Closure(closure) => Some(&mut closure.site),
            Statement::Call(call) => Some(&mut call.site),
            Statement::For(counted) => match &mut counted.role {
                LoopRole::Source(site) => Some(site),
                _ => None,
            },
            Statement::Unshare(_, site) | Statement::Grow(_, site) | Statement::Poll(site) => Some(site),
            _ => None,
        }
    }

    /// The cell that it loads or stores, and whether it stores.
    pub fn access(&self) -> Option<(&Address, bool)> {
        match self {
            Statement::Let(_, Rvalue::Load(address)) => Some((address, false)),
            Statement::Store(address, _) | Statement::Take(_, address) => Some((address, true)),
            _ => None,
        }
    }

    pub fn is_loop(&self) -> bool {
        matches!(self, Statement::Loop(_) | Statement::For(_))
    }

    /// Whether control never goes on to the next statement, whatever lies around this one.
    pub fn is_jump(&self) -> bool {
        matches!(self, Statement::Break(_) | Statement::Return(_) | Statement::Unreachable)
    }
}

/// Visits every statement, each before those inside it.
pub fn walk<'a>(body: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in body {
        visit(statement);
        statement.bodies().for_each(|inner| walk(inner, visit));
    }
}

pub fn walk_mut(body: &mut [Statement], visit: &mut impl FnMut(&mut Statement)) {
    for statement in body {
        visit(statement);
        statement.bodies_mut().for_each(|inner| walk_mut(inner, visit));
    }
}

/// Visits every mention of a variable, at any depth.
pub fn walk_variables(body: &[Statement], mut visit: impl FnMut(Var, Use)) {
    walk(body, &mut |statement| statement.variables(&mut visit));
}

/// Keeps the statements, at any depth, that pass the test. It sees each after those inside it.
pub fn retain(body: &mut Vec<Statement>, keeps: &mut impl FnMut(&Statement) -> bool) {
    body.retain_mut(|statement| {
        statement.bodies_mut().for_each(|inner| retain(inner, keeps));
        keeps(statement)
    });
}

/// Replaces every variable in these statements.
pub fn rename(body: &mut [Statement], mut replace: impl FnMut(Var) -> Var) {
    walk_mut(body, &mut |statement| {
        statement.operands_mut(|operand, _| {
            if let Operand::Var(var) = operand {
                *var = replace(*var);
            }
        });
    });
}

/// Whether any statement, at any depth, passes the test.
pub fn any(body: &[Statement], test: &impl Fn(&Statement) -> bool) -> bool {
    body.iter().any(|statement| test(statement) || statement.bodies().any(|inner| any(inner, test)))
}

/// Whether a statement may return, or break out of a block that lies around it.
pub fn leaves(statement: &Statement) -> bool {
    fn beyond(statement: &Statement, open: &mut Vec<BlockId>) -> bool {
        match statement {
            Statement::Return(_) => true,
            Statement::Break(label) => !open.contains(label),
            Statement::Block(label, body) => {
                open.push(*label);
                let leaves = body.iter().any(|inner| beyond(inner, open));
                open.pop();
                leaves
            }
            _ => statement.bodies().flatten().any(|inner| beyond(inner, open)),
        }
    }
    beyond(statement, &mut Vec::new())
}

/// Whether any of the statements [`leaves`].
pub fn any_leaves(body: &[Statement]) -> bool {
    body.iter().any(leaves)
}

/// The number of statements, at any depth.
pub fn size(body: &[Statement]) -> usize {
    body.iter().map(|statement| 1 + statement.bodies().map(|inner| size(inner)).sum::<usize>()).sum()
}

/// Whether [`size`] is at most `limit`, which takes no more than that many steps to find.
pub fn is_within(body: &[Statement], limit: usize) -> bool {
    let seen = std::cell::Cell::new(0);
    !any(body, &|_| seen.replace(seen.get() + 1) == limit)
}
