//! Builds a program's literals and named functions as uncounted objects. Like its code, they are never freed.

use std::sync::atomic::AtomicIsize;

use cranelift_codegen::entity::PrimaryMap;
use rustc_hash::FxHashMap;
use spmd_abi::{ArrayHeader, ClosureHeader, Object, Type, UNCOUNTED};
use spmd_ir::program::{FunctionId, Static, StaticId};
use spmd_ir::value::{Cell, Operand};

#[derive(Default)]
pub struct StaticObjects {
    addresses: PrimaryMap<StaticId, *mut u8>,
    /// The functions that lack their code, by their adapters. Every use of one so far has been optimised away.
    unlinked: FxHashMap<FunctionId, *mut ClosureHeader>,
}

// SAFETY: the objects are never freed, belong to no thread, and are written only before any rank can see them.
unsafe impl Send for StaticObjects {}

impl StaticObjects {
    /// Builds the object with the next id, which refers only to earlier ones. A function lacks its code until
    /// [`StaticObjects::link`].
    pub fn push(&mut self, object: &Static) {
        let address = self.build(object);
        self.addresses.push(address);
        if let Static::Function { code, .. } = object {
            self.unlinked.insert(code.adapter, address.cast());
        }
    }

    pub fn address(&self, id: StaticId) -> *const u8 {
        self.addresses[id]
    }

    /// Gives its code to the object, if there is one, whose adapter this function is.
    pub fn link(&mut self, function: FunctionId, code: *const u8) {
        if let Some(header) = self.unlinked.remove(&function) {
            // SAFETY: `build` made this object from a `ClosureHeader`. No rank has seen it yet, since a program that
            // can reach it has its adapter.
            unsafe { (*header).code = code };
        }
    }

    fn build(&self, object: &Static) -> *mut u8 {
        match object {
            Static::Text { ty, text } => array(ty, text.len(), text.as_bytes()),
            Static::Array { ty, length, leaves, values } => {
                let stride = ty.as_array().map_or(0, |(element, _)| element.size);
                let mut bytes = vec![0; length * stride];
                for (position, (&value, leaf)) in values.iter().zip(leaves.iter().cycle()).enumerate() {
                    let cell = self.bytes(value, leaf.cell);
                    bytes[position / leaves.len() * stride + leaf.offset as usize..][..cell.len()]
                        .copy_from_slice(&cell);
                }
                array(ty, *length, &bytes)
            }
            Static::Function { ty, op, name, .. } => {
                let (op, name) =
                    (op.map_or(0, |op| op.code()), name.clone().map(|name| &*Box::leak(Box::new(name))));
                Box::into_raw(Box::new(ClosureHeader {
                    object: uncounted(ty),
                    code: std::ptr::null(),
                    op,
                    name,
                }))
                .cast()
            }
        }
    }

    fn bytes(&self, value: Operand, cell: Cell) -> Vec<u8> {
        match (value, cell) {
            (Operand::Int(value), Cell::U8 | Cell::I8) => vec![value as u8],
            (Operand::Int(value), Cell::U16 | Cell::I16) => (value as i16).to_ne_bytes().into(),
            (Operand::Int(value), Cell::U32 | Cell::I32) => (value as i32).to_ne_bytes().into(),
            (Operand::Int(value), _) => value.to_ne_bytes().into(),
            (Operand::F64(bits), _) => bits.to_ne_bytes().into(),
            (Operand::F32(bits), _) => bits.to_ne_bytes().into(),
            (Operand::Static(id), _) => (self.address(id) as usize).to_ne_bytes().into(),
            (Operand::Null | Operand::Var(_), _) => Vec::new(),
        }
    }
}

fn uncounted(ty: &'static Type) -> Object {
    Object { count: AtomicIsize::new(UNCOUNTED), ty }
}

fn array(ty: &'static Type, length: usize, elements: &[u8]) -> *mut u8 {
    let header = ArrayHeader {
        object: uncounted(ty),
        capacity: length,
        extents: [length, 1, 1, 1],
        memory: Default::default(),
    };
    let headers = 1 + elements.len().div_ceil(size_of::<ArrayHeader>());
    let memory =
        Box::leak(Box::<[ArrayHeader]>::new_uninit_slice(headers)).as_mut_ptr().cast::<ArrayHeader>();
    // SAFETY: the allocation is aligned for a header, and has room for one and for the elements after it.
    unsafe {
        memory.write(header);
        memory.add(1).cast::<u8>().copy_from_nonoverlapping(elements.as_ptr(), elements.len());
    }
    memory.cast()
}
