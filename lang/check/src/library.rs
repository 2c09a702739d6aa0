//! All that the compiler knows of the standard library: a few of its items, its intrinsics, and the attributes on its
//! declarations. `stdlib/README.md` says what it relies on in each.

use spmd_abi::{Libm, Op};
use strum::{EnumCount, EnumString, IntoStaticStr, VariantArray};

use crate::index::Symbol;
use crate::tree::{ConstantId, FunctionId};
use crate::types::{DefinitionId, Type};

/// Declares [`LangItem`] from its table.
macro_rules! lang_items {
    ($($item:ident = $path:literal,)*) => {
        /// A type or a function of the prelude that the compiler refers to.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, EnumCount, IntoStaticStr, VariantArray)]
        pub enum LangItem {
            $(#[strum(serialize = $path)] $item,)*
        }
    };
}

// Each with its path: `Type`, `function`, `Type.method`, or `[].method` for a method of 1-D arrays.
lang_items! {
    Cart = "Cart",
    Comm = "Comm",
    DistGraph = "DistGraph",
    DynamicWindow = "DynamicWindow",
    Epoch = "Epoch",
    Graph = "Graph",
    Heap = "Heap",
    InterComm = "InterComm",
    Map = "Map",
    Queue = "Queue",
    Range = "Range",
    Remote = "Remote",
    Request = "Request",
    Segment = "Segment",
    Set = "Set",
    View = "_View",
    Window = "Window",

    Args = "args",
    Block = "block",
    Rank = "rank",
    Size = "size",
    World = "world",

    Cos = "_cos",
    Exp = "_exp",
    Log = "_log",
    Power = "_power",
    Sin = "_sin",
    Tanh = "_tanh",
    CosF32 = "_cos_f32",
    ExpF32 = "_exp_f32",
    LogF32 = "_log_f32",
    SinF32 = "_sin_f32",

    Assert = "assert",
    ComparisonFailed = "_comparison_failed",

    CheckDot = "_check_dot",
    CheckZip = "_check_zip",
    Dot = "dot",
    Matrix = "matrix",
    Zip = "zip",

    ArrayEnumerate = "[].enumerate",
    ArrayLen = "[].len",
    ArrayPush = "[].push",
    ArraySum = "[].sum",
    ArrayTranspose = "[].transpose",
    CartTile = "Cart.tile",
    CommBlock = "Comm.block",
    CommRank = "Comm.rank",
    CommSize = "Comm.size",
    EpochClose = "Epoch._close",
    EpochOpen = "Epoch._open",
    MapFind = "Map._find",
    MapGet = "Map.get",
    MapLen = "Map.len",
    MapPosition = "Map._position",
    MapSet = "Map._set",
    MapValue = "Map._value",
    MapValueAt = "Map._value_at",
    RangeToArray = "Range.to_array",
    RequestTest = "Request.test",
    RequestWait = "Request.wait",
}

/// What each [`LangItem`] is in one program. One that the prelude lacks has been reported.
#[derive(Clone, Debug)]
pub struct LangItems(pub(crate) [Option<Symbol>; LangItem::COUNT]);

/// A function whose body the compiler supplies. `intrinsic fn _op_code` is `OpCode`, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum Intrinsic {
    At,
    Bits,
    Cast,
    Count,
    Dimensions,
    Extent,
    #[strum(serialize = "f32_bits")]
    F32Bits,
    #[strum(serialize = "f32_from_bits")]
    F32FromBits,
    Fill,
    FromBits,
    FromWord,
    Hash,
    MultiplyAdd,
    MultiplyHigh,
    OpCode,
    Pop,
    Push,
    RandomState,
    Rank,
    SetRandomState,
    ShiftRightUnsigned,
    Size,
    Take,
    ToWord,
    World,
    /// Builds a struct from its fields, which are the parameters. A struct with defaults has one.
    #[strum(disabled)]
    Construct,
    /// Declared `@elementwise`. The checker turns each call of it into an `ExprKind::Math`.
    #[strum(disabled)]
    Elementwise(Math),
}

/// The `@elementwise` functions. `Abs`, `Sqrt`, `Exp` and `Log` also take `complex`. Without arrays, `Min`, `Max` and
/// `Clamp` take anything ordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Math {
    Abs,
    Sqrt,
    Exp,
    Log,
    Sin,
    Cos,
    Tanh,
    #[strum(disabled)]
    Libm(Libm),
    Atan2,
    Hypot,
    Floor,
    Ceil,
    Round,
    Trunc,
    Sign,
    Copysign,
    Fma,
    IsNan,
    IsInf,
    IsFinite,
    Min,
    Max,
    Clamp,
    WrappingAdd,
    WrappingSub,
    WrappingMul,
    /// `complex(re, im)` on arrays, which has no declaration.
    Complex,
}

/// What a function's declaration says about it. `items/attributes.rs` reads each from the syntax.
#[derive(Clone, Copy, Debug, Default)]
pub struct Attributes {
    /// `@collective`: every member of the communicator has to call it.
    pub is_collective: bool,
    /// `@inline`: it is inlined whatever its size.
    pub is_inlined: bool,
    /// `@pure`, on a `native fn`: see [`spmd_abi::PrimitiveEffects::Pure`].
    pub is_pure: bool,
    /// `@op`: the code that it carries as a value.
    pub op: Option<Op>,
    /// `@none_if(reason)`.
    pub none_if: Option<NoneReason>,
    pub intrinsic: Option<Intrinsic>,
    /// Of an `extern`: the constant that holds its address.
    pub address: Option<ConstantId>,
}

/// When a function gives `none`, so that the report on a failed `!` can explain it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum NoneReason {
    NotGatherRoot,
    NotReduceRoot,
    FirstRank,
    BeyondTopology,
    BeyondEdge,
    NotMember,
    NotNumber,
    EndOfInput,
    Empty,
    NoMessage,
}

impl LangItem {
    /// An elementary function's own code for `f32`s, if it has any.
    pub fn for_f32(self) -> Option<LangItem> {
        use LangItem::*;
        [(Cos, CosF32), (Exp, ExpF32), (Log, LogF32), (Sin, SinF32)]
            .into_iter()
            .find_map(|(wide, own)| (wide == self).then_some(own))
    }
}

impl Default for LangItems {
    fn default() -> LangItems {
        LangItems([None; LangItem::COUNT])
    }
}

impl LangItems {
    pub fn definition(&self, item: LangItem) -> Option<DefinitionId> {
        if let Some(Symbol::Definition(id)) = self.0[item as usize] { Some(id) } else { None }
    }

    pub fn function(&self, item: LangItem) -> Option<FunctionId> {
        if let Some(Symbol::Function(id)) = self.0[item as usize] { Some(id) } else { None }
    }

    /// The item that a function is, if any.
    pub fn of_function(&self, id: FunctionId) -> Option<LangItem> {
        LangItem::VARIANTS.iter().copied().find(|&item| self.function(item) == Some(id))
    }

    /// An item that is a type without parameters.
    pub fn ty(&self, item: LangItem) -> Type {
        self.definition(item).map_or(Type::Error, |id| Type::Named(id, [].into()))
    }

    pub fn is(&self, ty: &Type, item: LangItem) -> bool {
        self.arguments(ty, item).is_some()
    }

    /// The type arguments of `ty`, if it is this item.
    pub fn arguments<'t>(&self, ty: &'t Type, item: LangItem) -> Option<&'t [Type]> {
        match ty {
            Type::Named(id, arguments) if self.definition(item) == Some(*id) => Some(arguments),
            _ => None,
        }
    }

    /// The `T` of a `Request<T>`, and likewise for the other items with one type parameter.
    pub fn argument<'t>(&self, ty: &'t Type, item: LangItem) -> Option<&'t Type> {
        self.arguments(ty, item)?.first()
    }
}

impl Math {
    pub fn named(name: &str) -> Option<Math> {
        name.parse().or_else(|_| name.parse().map(Math::Libm)).ok()
    }

    pub fn name(self) -> &'static str {
        if let Math::Libm(function) = self { function.into() } else { self.into() }
    }

    /// How many operands it takes.
    pub fn operands(self) -> usize {
        match self {
            Math::Atan2 | Math::Hypot | Math::Copysign | Math::Min | Math::Max | Math::Complex => 2,
            Math::WrappingAdd | Math::WrappingSub | Math::WrappingMul => 2,
            Math::Fma | Math::Clamp => 3,
            _ => 1,
        }
    }
}
