//! The IR as text, for `--print-ir` and for tests.

use std::fmt::{self, Display, Formatter};

use spmd_abi::Passing;

use crate::program::{Argument, Callee, Function, Program, Statement, Static};
use crate::value::{Address, Operand, Rvalue, Space};
use crate::vector::{Spacing, VectorAccess};

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (id, object) in &self.statics {
            match object {
                Static::Array { ty, values, .. } => writeln!(f, "{id}: {} = [{}]", ty.name, list(values))?,
                Static::Text { text, .. } => writeln!(f, "{id}: str = {text:?}")?,
                Static::Function { code, .. } => writeln!(f, "{id}: fn = {}", code.adapter)?,
            }
        }
        for (id, primitive) in &self.primitives {
            let parameters = list(primitive.signature.parameters.iter().map(|slot| &slot.ty.name));
            writeln!(f, "{id}: {}({parameters}) -> {}", primitive.name, primitive.signature.result.ty.name)?;
        }
        self.functions.iter().try_for_each(|(id, function)| write!(f, "\n{id}: {function}"))
    }
}

impl Display for Function {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let parameters = self.parameters.iter().map(|&(var, passing)| match passing {
            Passing::Borrowed => Argument::Borrowed(var.into()),
            Passing::Owned => Argument::Owned(var.into()),
            Passing::Inout => Argument::Inout(var),
        });
        writeln!(f, "{}fn {}({})", if self.is_leaf { "leaf " } else { "" }, self.name, list(parameters))?;
        write_body(f, &self.body, 1)
    }
}

fn write_body(f: &mut Formatter<'_>, body: &[Statement], depth: usize) -> fmt::Result {
    let indent = "  ".repeat(depth);
    for statement in body {
        writeln!(f, "{indent}{statement}")?;
        for (position, inner) in statement.bodies().enumerate().filter(|(_, inner)| !inner.is_empty()) {
            if position > 0 {
                writeln!(f, "{indent}else")?;
            }
            write_body(f, inner, depth + 1)?;
        }
    }
    Ok(())
}

/// A statement's own line, without the bodies inside it.
impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Statement::Let(var, value) => write!(f, "{var} = {value}"),
            Statement::Check(condition, _) => write!(f, "check {condition}"),
            Statement::Store(address, value) => write!(f, "{address} = {value}"),
            Statement::Take(var, address) => write!(f, "{var} = take {address}"),
            Statement::Allocate(new) => {
                write!(f, "{} = allocate {}({})", new.result, new.ty.name, list(new.extents))?;
                new.recycled.iter().try_for_each(|(var, source)| write!(f, ", recycling {source} as {var}"))
            }
            Statement::Unshare(var, _) => write!(f, "unshare {var}"),
            Statement::Grow(var, _) => write!(f, "grow {var}"),
            Statement::SetLength(var, length) => write!(f, "length {var} = {length}"),
            Statement::Closure(new) => {
                write!(
                    f,
                    "{} = closure {}({})",
                    new.result,
                    new.code.adapter,
                    list(new.captures.iter().map(|c| c.1))
                )
            }
            Statement::SetGlobal(leaf, value) => write!(f, "global {} = {value}", leaf.offset),
            Statement::Call(call) => {
                if !call.results.is_empty() {
                    write!(f, "{} = ", list(&call.results))?;
                }
                match call.callee {
                    Callee::Function(id) => write!(f, "call {id}")?,
                    Callee::Primitive(id) | Callee::Announcement(id) => write!(f, "call {id}")?,
                    Callee::Value(callee) => write!(f, "call {callee}")?,
                }
                write!(f, "({})", list(&call.arguments))
            }
            Statement::LoadVector(var, access) => write!(f, "{var} = {access}"),
            Statement::StoreVector(access, value) => write!(f, "{access} = {value}"),
            Statement::Poll(_) => write!(f, "poll"),
            Statement::If(condition, ..) => write!(f, "if {condition}"),
            Statement::Block(label, _) => write!(f, "block {label}"),
            Statement::Loop(_) => write!(f, "loop"),
            Statement::For(each) => {
                write!(f, "for {} in {}..{} by {}", each.variable, each.start, each.end, each.step)
            }
            Statement::Break(label) => write!(f, "break {label}"),
            Statement::Return(values) => write!(f, "return {}", list(values)),
            Statement::Unreachable => write!(f, "unreachable"),
            Statement::Retain(object) => write!(f, "retain {object}"),
            Statement::Release(var) => write!(f, "release {var}"),
            Statement::Root(slot, object) => write!(f, "root {slot} = {object}"),
            Statement::ReleaseRoots(slots) => write!(f, "release roots {slots:?}"),
        }
    }
}

impl Display for Rvalue {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Rvalue::Copy(a) => write!(f, "{a}"),
            Rvalue::Present(a) => write!(f, "Present({a})"),
            Rvalue::Unary(op, a) => write!(f, "{op:?}({a})"),
            Rvalue::Binary(op, a, b) => write!(f, "{op:?}({a}, {b})"),
            Rvalue::Select(condition, a, b) => write!(f, "Select({condition}, {a}, {b})"),
            Rvalue::TripCount(start, end, step) => write!(f, "TripCount({start}, {end}, {step})"),
            Rvalue::Load(address) => write!(f, "{address}"),
            Rvalue::Extent(array, axis) => write!(f, "Extent({array}, {axis})"),
            Rvalue::IsUnshared(array) => write!(f, "IsUnshared({array})"),
            Rvalue::SegmentExtent(segment, axis) => write!(f, "SegmentExtent({segment}, {axis})"),
            Rvalue::SegmentMemory(segment) => write!(f, "SegmentMemory({segment})"),
            Rvalue::Capture(closure, leaf) => write!(f, "Capture({closure}, {})", leaf.offset),
            Rvalue::OpCode(function) => write!(f, "OpCode({function})"),
            Rvalue::Global(leaf) => write!(f, "global {}", leaf.offset),
            Rvalue::Rank => write!(f, "rank"),
            Rvalue::World => write!(f, "world"),
            Rvalue::Capacity(array) => write!(f, "Capacity({array})"),
            Rvalue::MultiplyAdd(a, b, c) => write!(f, "MultiplyAdd({a}, {b}, {c})"),
            Rvalue::LaneNumbers(lane) => write!(f, "LaneNumbers({lane:?})"),
        }
    }
}

impl Display for Address {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.space {
            Space::Array | Space::Window => write!(f, "{}", self.array)?,
            Space::Scratch => write!(f, "scratch")?,
            Space::Context => write!(f, "context")?,
        }
        write!(f, "[{} + {}].{:?}@{}", self.base, self.index, self.cell, self.offset)
    }
}

impl Display for VectorAccess {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self.spacing {
            Spacing::Even(step) => write!(f, "lanes from {} by {step}", self.first)?,
            Spacing::Indexed(indexes) => write!(f, "lanes from {} at {indexes}", self.first)?,
        }
        self.mask.map_or(Ok(()), |mask| write!(f, " where {mask}"))
    }
}

impl Display for Argument {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Argument::Borrowed(operand) => write!(f, "{operand}"),
            Argument::Owned(operand) => write!(f, "owned {operand}"),
            Argument::Inout(var) => write!(f, "inout {var}"),
        }
    }
}

impl Display for Operand {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match *self {
            Operand::Var(var) => write!(f, "{var}"),
            Operand::Int(value) => write!(f, "{value}"),
            Operand::F64(bits) => write!(f, "{:?}", f64::from_bits(bits)),
            Operand::F32(bits) => write!(f, "{:?}f", f32::from_bits(bits)),
            Operand::Null => write!(f, "null"),
            Operand::Static(id) => write!(f, "{id}"),
        }
    }
}

fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
