//! Walks over statements, and what each one does to the variables that it names.

use spmd_abi::Site;

use crate::program::{Argument, Callee, Label, Statement};
use crate::value::{Address, Operand, Value, Var};

/// How a statement treats one of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// Looks at it, and keeps nothing.
    Inspect,
    /// Lends it to a callee, which may keep a reference of its own.
    Lend,
    /// Keeps it: an object's reference moves.
    Consume,
    /// Changes the array's elements or its memory, but not its shape.
    Write,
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
        matches!(self, Use::Write | Use::Replace | Use::Define)
    }
}

impl Statement {
    /// Visits this statement's own operands, not those of the bodies inside it: first all that it reads, then
    /// those that it defines. Whatever it changes is a variable and has to stay one.
    pub fn operands_mut(&mut self, visit: &mut impl FnMut(&mut Operand, Use)) {
        fn variable(var: &mut Var, usage: Use, visit: &mut impl FnMut(&mut Operand, Use)) {
            let mut operand = Operand::Var(*var);
            visit(&mut operand, usage);
            *var = operand.var().expect("a variable that is changed stays a variable");
        }
        fn written(address: &mut Address, visit: &mut impl FnMut(&mut Operand, Use)) {
            visit(&mut address.base, Use::Inspect);
            visit(&mut address.index, Use::Inspect);
            visit(&mut address.array, if address.in_window { Use::Inspect } else { Use::Write });
        }
        match self {
            Statement::Let(var, value) => {
                let copies = matches!(value, Value::Copy(_) | Value::Present(_));
                value
                    .operands_mut(|operand| visit(operand, if copies { Use::Consume } else { Use::Inspect }));
                variable(var, Use::Define, visit);
            }
            Statement::Check(condition, failure) => {
                condition.operands_mut(|operand| visit(operand, Use::Inspect));
                failure.values.iter_mut().for_each(|operand| visit(operand, Use::Inspect));
            }
            Statement::Store(address, value) => {
                visit(value, Use::Consume);
                written(address, visit);
            }
            Statement::Take(var, address) => {
                written(address, visit);
                variable(var, Use::Define, visit);
            }
            Statement::Allocate(allocation) => {
                allocation.extents.iter_mut().for_each(|extent| visit(extent, Use::Inspect));
                allocation.recycled.iter_mut().for_each(|(_, source)| visit(source, Use::Consume));
                allocation.recycled.iter_mut().for_each(|(var, _)| variable(var, Use::Define, visit));
                variable(&mut allocation.result, Use::Define, visit);
            }
            Statement::Unshare(var, _) | Statement::Grow(var, _) => variable(var, Use::Write, visit),
            Statement::SetLength(var, length) => {
                visit(length, Use::Inspect);
                variable(var, Use::Replace, visit);
            }
            Statement::Closure(closure) => {
                closure.captures.iter_mut().for_each(|(_, operand)| visit(operand, Use::Consume));
                variable(&mut closure.result, Use::Define, visit);
            }
            Statement::SetGlobal(_, value) => visit(value, Use::Consume),
            Statement::Call(call) => {
                if let Callee::Value(callee) = &mut call.callee {
                    visit(callee, Use::Lend);
                }
                for argument in &mut call.arguments {
                    match argument {
                        Argument::Borrowed(operand) => visit(operand, Use::Lend),
                        Argument::Owned(operand) => visit(operand, Use::Consume),
                        Argument::Inout(var) => variable(var, Use::Replace, visit),
                    }
                }
                call.results.iter_mut().for_each(|var| variable(var, Use::Define, visit));
            }
            Statement::Kernel(kernel) => {
                let scalars = [&mut kernel.start, &mut kernel.turns].into_iter().chain(&mut kernel.inputs);
                scalars.for_each(|scalar| visit(scalar, Use::Inspect));
                for stream in &mut kernel.streams {
                    visit(&mut stream.origin.base, Use::Inspect);
                    visit(
                        &mut stream.origin.array,
                        if stream.is_written { Use::Write } else { Use::Inspect },
                    );
                }
                kernel.totals.iter_mut().for_each(|(total, _)| variable(total, Use::Replace, visit));
            }
            Statement::If(operand, ..) | Statement::Retain(operand) | Statement::Root(_, operand) => {
                visit(operand, Use::Inspect)
            }
            Statement::For(counted) => {
                for bound in [&mut counted.start, &mut counted.end, &mut counted.step] {
                    visit(bound, Use::Inspect);
                }
                variable(&mut counted.variable, Use::Define, visit);
            }
            Statement::Return(values) => values.iter_mut().for_each(|value| visit(value, Use::Consume)),
            Statement::Release(var) => variable(var, Use::Consume, visit),
            Statement::Poll(_)
            | Statement::Block(..)
            | Statement::Loop(_)
            | Statement::Break(_)
            | Statement::Unreachable => {}
        }
    }

    /// As [`Statement::operands_mut`], for the operands that are variables.
    pub fn variables(&mut self, mut visit: impl FnMut(Var, Use)) {
        self.operands_mut(&mut |operand, usage| {
            if let Operand::Var(var) = *operand {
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
            Statement::Unshare(_, site) | Statement::Grow(_, site) | Statement::Poll(site) => Some(site),
            _ => None,
        }
    }

    pub fn label_mut(&mut self) -> Option<&mut Label> {
        match self {
            Statement::Block(label, _) | Statement::Break(label) => Some(label),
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
pub fn walk(body: &mut [Statement], visit: &mut impl FnMut(&mut Statement)) {
    for statement in body {
        visit(statement);
        statement.bodies_mut().for_each(|inner| walk(inner, visit));
    }
}

/// Visits every mention of a variable, at any depth.
pub fn walk_variables(body: &mut [Statement], mut visit: impl FnMut(Var, Use)) {
    walk(body, &mut |statement| statement.variables(&mut visit));
}

/// Replaces every variable in these statements.
pub fn rename(body: &mut [Statement], mut replace: impl FnMut(Var) -> Var) {
    walk(body, &mut |statement| {
        statement.operands_mut(&mut |operand, _| {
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
    fn beyond(statement: &Statement, open: &mut Vec<Label>) -> bool {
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

/// The number of statements, at any depth.
pub fn size(body: &[Statement]) -> usize {
    body.iter().map(|statement| 1 + statement.bodies().map(|inner| size(inner)).sum::<usize>()).sum()
}

/// Whether [`size`] is at most `limit`, which takes no more than that many steps to find.
pub fn is_within(body: &[Statement], limit: usize) -> bool {
    let seen = std::cell::Cell::new(0);
    !any(body, &|_| seen.replace(seen.get() + 1) == limit)
}
