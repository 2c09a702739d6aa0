//! What the translator needs of a back end: blocks with parameters, and operations on values in SSA form.

use spmd_abi::{Check, Site};
use spmd_ir::Method;
use spmd_ir::program::Statement;
use spmd_ir::value::{Binary, Cell, Class, Operand, Rvalue, Unary};
use spmd_ir::vector::Lane;

use crate::translate::Translator;

/// `base + index * stride + offset`.
#[derive(Clone, Copy)]
pub struct Pointer<V> {
    pub base: V,
    pub index: Option<(V, u32)>,
    pub offset: i32,
}

/// A [`VectorAccess`](spmd_ir::vector::VectorAccess) whose operands have been translated.
#[derive(Clone, Copy)]
pub struct LaneAccess<V> {
    pub first: Pointer<V>,
    pub cell: Cell,
    pub lane: Lane,
    pub method: Method,
    pub distance: LaneSpacing<V>,
    /// How many cells of its element come before and after each cell.
    pub neighbours: [i32; 2],
    pub mask: Option<V>,
}

/// Where the cells of the lanes lie.
#[derive(Clone, Copy)]
pub enum LaneSpacing<V> {
    /// This many cells apart.
    Cells(i32),
    /// This many bytes apart.
    Bytes(V),
    /// At these indexes, times a stride in bytes.
    Indexes(V, u32),
}

pub trait TargetMachine: Sized {
    type Value: Copy + Eq;
    type Block: Copy;

    /// For a profile: what follows comes from this line.
    fn locate(&mut self, site: Site);
    fn new_block(&mut self, is_cold: bool) -> Self::Block;
    fn current(&self) -> Self::Block;
    fn switch_to(&mut self, block: Self::Block);
    /// Gives the current block, which is empty, a parameter like each of these values.
    fn parameters(&mut self, like: &[Self::Value]) -> Vec<Self::Value>;
    fn jump(&mut self, target: Self::Block, arguments: &[Self::Value]);
    /// Nothing else may lead to either block.
    fn branch(&mut self, condition: Self::Value, then: Self::Block, otherwise: Self::Block);
    fn unreachable(&mut self);
    fn finish(&mut self, results: &[Self::Value]);
    /// The current block is about to jump into a loop, which lasts until `close_loop`.
    fn open_loop(&mut self) {}
    fn close_loop(&mut self) {}

    /// An `Int`, `F64` or `F32`.
    fn constant(&mut self, value: Operand) -> Self::Value;
    /// `class` is that of `a`.
    fn unary(&mut self, op: Unary, a: Self::Value, class: Class) -> Self::Value;
    /// `class` is that of `a`. It gets no signed division.
    fn binary(&mut self, op: Binary, a: Self::Value, b: Self::Value, class: Class) -> Self::Value;
    /// The quotient toward zero, and what is left.
    fn divide(&mut self, a: Self::Value, b: Self::Value) -> (Self::Value, Self::Value);
    /// `class` is that of the result.
    fn select(&mut self, condition: Self::Value, a: Self::Value, b: Self::Value, class: Class)
    -> Self::Value;
    fn multiply_add(&mut self, operands: [Self::Value; 3], class: Class) -> Self::Value;
    fn lane_numbers(&mut self, lane: Lane) -> Self::Value;
    /// Does the arithmetic that `fits` tests. It goes to `overflow` if that fails, and otherwise on in a new block.
    fn checked(&mut self, fits: Binary, a: Self::Value, b: Self::Value, overflow: Self::Block)
    -> Self::Value;

    fn context(&mut self) -> Self::Value;
    /// The address of some new bytes in the function's frame.
    fn stack_slot(&mut self, size: usize) -> Self::Value;
    fn load(&mut self, cell: Cell, at: Pointer<Self::Value>) -> Self::Value;
    fn store(&mut self, cell: Cell, at: Pointer<Self::Value>, value: Self::Value);
    /// Loads a word that other threads write, and sees what they wrote before it.
    fn load_acquire(&mut self, address: Self::Value) -> Self::Value;
    /// A hint, which never faults.
    fn prefetch(&mut self, _: Pointer<Self::Value>) {}
    fn load_lanes(&mut self, access: &LaneAccess<Self::Value>) -> Self::Value;
    /// Makes a run of stores, which may be merged where they are to different fields.
    fn store_lanes(&mut self, stores: &[(LaneAccess<Self::Value>, Self::Value)]);

    /// Calls a hook that takes the context first, and gives an object.
    fn call_hook(&mut self, hook: *const (), arguments: &[Self::Value], site: Site) -> Self::Value;
    /// The same on a cold path, for a hook that takes one object. The code around it need not save registers.
    fn call_rare_hook(&mut self, hook: *const (), object: Self::Value, site: Site) -> Self::Value {
        self.call_hook(hook, &[object], site)
    }
    fn call_poll(&mut self, site: Site);
    fn call_fail(&mut self, site: Site, check: &'static Check, values: &[Self::Value]);
    fn retain(&mut self, object: Self::Value);
    fn release(&mut self, object: Self::Value);
    /// A call, an allocation or a closure, which a leaf function does not have.
    fn call_statement(translator: &mut Translator<'_, Self>, statement: &Statement);
    /// A value that [`Rvalue::is_call`], likewise.
    fn call_value(translator: &mut Translator<'_, Self>, value: &Rvalue) -> Self::Value;
}

impl<V> Pointer<V> {
    pub fn at(base: V, offset: usize) -> Pointer<V> {
        Pointer { base, index: None, offset: offset as i32 }
    }
}
