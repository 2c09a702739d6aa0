//! How the runtime starts compiled code, and how compiled code calls the runtime.
//!
//! Nothing here unwinds. A hook or primitive that fails never returns: it ends the rank.

use crate::{ArrayHeader, CHECK_VALUES, Check, ClosureHeader, Context, Object, Type};

/// A compiled program, as the runtime sees it.
#[derive(Clone, Copy)]
pub struct CompiledProgram {
    entry: EntryPoint,
    callback: Callback,
    globals_size: usize,
    constant_objects: &'static [usize],
    largest_frame: usize,
}

/// Runs one rank to its end, and releases everything that the rank's variables hold.
type EntryPoint = unsafe extern "C" fn(*mut Context);

/// Calls a borrowed function value of the type `fn()`, from within a hook or a primitive. As the entry point does, it sets the
/// context's outermost frame.
type Callback = unsafe extern "C" fn(*mut Context, *const Object);

/// The calls that are too frequent or too basic to be primitives. Their arguments travel in registers.
#[derive(Clone, Copy)]
pub struct Hooks {
    /// The stack pointer is below the limit: the stack has overflowed, or the rank was interrupted.
    pub poll: unsafe extern "C" fn(*mut Context, stack_pointer: usize),
    /// A check failed. Each kind of [`Check`] says what the values are.
    pub fail: unsafe extern "C" fn(*mut Context, &'static Check, values: &[i64; CHECK_VALUES]) -> !,
    /// Adds one reference to an object that may be null or uncounted. It neither fails nor blocks, and the
    /// context's site and frame are stale.
    pub retain: unsafe extern "C" fn(*mut Context, *mut Object),
    /// Drops one reference, on the same terms.
    pub release: unsafe extern "C" fn(*mut Context, *mut Object),
    /// A new array of this type and these four extents, which may be negative or absurd. Elements that hold
    /// pointers are zeroed; others are left as they are.
    pub allocate: unsafe extern "C" fn(*mut Context, &'static Type, i64, i64, i64, i64) -> *mut ArrayHeader,
    /// Takes a reference to an array, and gives one to an equal array that nobody else holds.
    pub unshare: unsafe extern "C" fn(*mut Context, *mut ArrayHeader) -> *mut ArrayHeader,
    /// As `unshare`, for a 1-D array, and with room for at least one more element. Growth is geometric.
    pub grow: unsafe extern "C" fn(*mut Context, *mut ArrayHeader) -> *mut ArrayHeader,
    /// A new closure object of this [`Kind::Captures`](crate::Kind) type, zeroed after its `object`.
    pub allocate_closure: unsafe extern "C" fn(*mut Context, &'static Type) -> *mut ClosureHeader,
}

/// A function of the runtime, which the library declares as `native fn _NAME`.
///
/// All are called alike: the caller writes the arguments into a frame, and reads the result and the `inout`
/// arguments back from it. One primitive thus serves every type that a generic declaration is used at.
#[derive(Clone, Copy)]
pub struct Primitive {
    /// Without the leading underscore.
    pub name: &'static str,
    pub call: unsafe extern "C" fn(*mut Context, frame: *mut u8, &'static Signature),
    /// Whether the Rust function's parameters and result fit. It is asked once for each signature before
    /// anything runs, so a declaration that has drifted from its definition is never called.
    pub accepts: fn(&Signature) -> bool,
}

/// The layout of a primitive's frame, which is aligned to 8.
#[derive(Debug)]
pub struct Signature {
    pub parameters: Vec<Slot>,
    /// Uninitialised until the primitive writes an owned value. A result of `never` has the type `()`.
    pub result: Slot,
    pub frame_size: usize,
}

#[derive(Clone, Copy, Debug)]
pub struct Slot {
    pub offset: usize,
    pub ty: &'static Type,
    pub passing: Passing,
}

/// Who holds the references in an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Passing {
    /// The caller keeps them.
    Borrowed,
    /// The callee takes them.
    Owned,
    /// The callee takes them, and leaves an owned value in the slot.
    Inout,
}

/// What a call of a primitive may do besides giving its result and changing its `inout` arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PrimitiveEffects {
    /// Nothing: it reads only its arguments, never waits, and fails only for lack of memory.
    Pure,
    /// It tells the race detector of an access. It changes nothing that a program sees, and never fails or waits.
    Announces,
    /// It may fail, wait, communicate, or touch a window or a file.
    Any,
}

/// The primitives that the compiler calls by itself. The library declares all the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Support {
    /// `(inout text: str, value: T)`: appends what `print` shows, in place if the text is unshared.
    Append,
    /// The same for a `str`.
    AppendStr,
    /// The same for an `int`.
    AppendInt,
    /// `(inout text: str, value: T, format: int)`, where the format is [`Format::pack`](crate::Format)ed.
    AppendFormatted,
    /// `(format: int, width: int, precision: int) -> int`: that format with this width and, if it has one, this precision.
    SizeFormat,
    /// `(text: str) -> N` for any number type, as `int(text)` does.
    ParseNumber,
    /// `(a: T, b: T) -> bool` for any data.
    Equal,
    /// `(a: str, b: str) -> bool`.
    EqualText,
    /// `(a: str, b: str) -> int`: -1, 0 or 1.
    CompareText,
    /// `(value: T) -> int` for any data: not negative, and equal for equal values.
    #[strum(serialize = "hash_value")]
    Hash,
    /// `(element: T, extents: (int, int, int, int)) -> T[D]`.
    Fill,
    /// `(whole: T[D], part: _View) -> T[E]`: a copy of the part.
    Slice,
    /// `(inout whole: T[D], part: _View, source: T[E])`; the shapes have been checked.
    AssignSlice,
    /// `(inout whole: T[D], part: _View, element: T)`.
    FillSlice,
    /// `(a: N[,], b: N[D]) -> N[D]` or `(a: N[], b: N[,]) -> N[]`, for any number type or `complex`. It checks the shapes.
    MatrixProduct,
    /// `(whole: N[,], part: _View, v: N[]) -> N[]`: as `MatrixProduct`, for a 2-D part.
    ViewProduct,
    /// `(count: int, a: N[D], offset: int) -> N`: the sum of so many floats, from this position on.
    SumOfRun,
    /// `(count: int, a: N[D], offset: int, b: N[E], offset: int) -> N`: likewise of the products.
    DotOfRuns,
    /// `(block: N[], count: int, start: int) -> int`: the length of the [block](crate::pairwise) at `start`, in a sum of
    /// `count` floats.
    BlockLength,
    /// `(inout block: N[], count: int, start: int) -> N`: adds that block, and after the last gives the total. The array
    /// starts with the terms, and its last [`MAX_DEPTH`](crate::pairwise::MAX_DEPTH) elements are the primitive's.
    AddBlock,
    /// `(inout array: T[], kept: int, more: int)`, for elements without pointers: keeps the first `kept` of them, and
    /// appends `more` that are not initialised.
    MakeRoom,
    /// `(inout array: T[], kept: int)`: as `MakeRoom` with none more, and gives back memory if much is unused.
    Trim,
    /// `(z: complex) -> complex`.
    ComplexSqrt,
    /// `(z: complex) -> complex`.
    ComplexLog,
    /// `(base: complex, exponent: complex) -> complex`.
    ComplexPower,
    /// `(library: str, folder: str, symbol: str) -> u64`: the address of a function in C.
    Link,
    /// `(text: str) -> u8[]`: its bytes, and then a NUL.
    TerminatedText,
    /// `(trampoline: u64, address: u64, arguments…) -> R` calls C. The code generator fills in the first argument with an
    /// `extern "C" fn(frame)` that passes the others on, and writes the result.
    CallForeign,
    /// `(segment: Segment<T[D]>, part: _View) -> T[E]`. This and the next two fail if the window is freed.
    SegmentSlice,
    /// `(segment: Segment<T[D]>, part: _View, source: T[E])`; the shapes have been checked.
    SegmentAssign,
    /// `(segment: Segment<T[D]>, part: _View, element: T)`.
    SegmentFill,
    /// `(segment: Segment<T[D]>, first: int, last: int, count: int, writes: bool)`: compiled code is about to load
    /// or store one or more evenly spaced elements. It is called only in a program compiled for finding races.
    SegmentAccess,
}

impl CompiledProgram {
    /// # Safety
    /// The code keeps to this ABI and to these sizes, and stays in place for as long as the program may be run.
    pub unsafe fn new(
        entry: EntryPoint,
        callback: Callback,
        globals_size: usize,
        constant_objects: &'static [usize],
        largest_frame: usize,
    ) -> CompiledProgram {
        CompiledProgram { entry, callback, globals_size, constant_objects, largest_frame }
    }

    pub fn entry(&self) -> EntryPoint {
        self.entry
    }

    pub fn callback(&self) -> Callback {
        self.callback
    }

    pub fn globals_size(&self) -> usize {
        self.globals_size
    }

    /// The offsets in the globals of the objects, or nulls, that the runtime releases however the program ends.
    pub fn constant_objects(&self) -> &'static [usize] {
        self.constant_objects
    }

    /// A function tests the stack limit after it has made its frame, so this many bytes have to be free
    /// below the limit, besides what primitives need.
    pub fn largest_frame(&self) -> usize {
        self.largest_frame
    }
}

impl Signature {
    pub fn new(parameters: &[(&'static Type, Passing)], result: &'static Type) -> Signature {
        let mut end = 0;
        let mut slot = |ty: &'static Type, passing| {
            let offset = end;
            end = (offset + ty.size).next_multiple_of(8);
            Slot { offset, ty, passing }
        };
        let parameters = parameters.iter().map(|&(ty, passing)| slot(ty, passing)).collect();
        let result = slot(result, Passing::Owned);
        Signature { parameters, result, frame_size: end }
    }
}

impl Support {
    pub fn effects(self) -> PrimitiveEffects {
        use Support::*;
        match self {
            Append | AppendStr | AppendInt | AppendFormatted | Equal | CompareText | Hash | Slice
            | AssignSlice | FillSlice | EqualText | SumOfRun | DotOfRuns | BlockLength | AddBlock
            | MakeRoom | Trim | ComplexSqrt | ComplexLog | ComplexPower => PrimitiveEffects::Pure,
            SegmentAccess => PrimitiveEffects::Announces,
            Fill | Link | TerminatedText | CallForeign | SizeFormat | ParseNumber | MatrixProduct
            | ViewProduct | SegmentSlice | SegmentAssign | SegmentFill => PrimitiveEffects::Any,
        }
    }

    /// The [`Primitive::name`] that the runtime gives it.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
