//! The IR: monomorphic functions over scalar variables, with structured control flow.
//!
//! Every value of the language is flattened into scalars, its *leaves*, so a struct lives in registers. Variables
//! may be assigned many times, and each has value semantics: a write to an array changes the one variable that
//! it names. That leaves the optimiser nothing to ask about aliases. Reference counting is absent until the
//! `ownership` pass, which inserts [`Statement::Retain`] and [`Statement::Release`].

use std::ops::Range;
use std::sync::Arc;

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use spmd_abi::{Check, Op, Passing, PrimitiveEffects, Signature, Site, Type};
use spmd_check::library::LangItem;

use crate::interval::Interval;
use crate::value::{Address, Binary, Cell, Class, Operand, Rvalue, Unary, Var};
use crate::vector::VectorAccess;
use crate::{Target, Verdict};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionId(u32);
entity_impl!(FunctionId, "f");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct StaticId(u32);
entity_impl!(StaticId, "s");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct PrimitiveId(u32);
entity_impl!(PrimitiveId, "p");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct BlockId(u32);
entity_impl!(BlockId, "b");

/// A longer loop is better off in vectors.
pub(crate) const MAX_UNROLLED: i64 = 9;

pub type Statics = PrimaryMap<StaticId, Static>;
pub type Primitives = PrimaryMap<PrimitiveId, PrimitiveInstance>;

pub struct Program {
    /// The functions that the entry can reach, callees before their callers.
    pub functions: Vec<(FunctionId, Function)>,
    /// It takes and gives nothing.
    pub entry: FunctionId,
    /// Whether it goes on from the program before it at a prompt. It then uses the ids of that one's functions,
    /// statics and primitives, and of those that it went on from in turn, and lists only what it adds.
    pub extends_previous: bool,
    /// In the order of their ids, as are the primitives.
    pub statics: Vec<(StaticId, Static)>,
    pub primitives: Vec<(PrimitiveId, PrimitiveInstance)>,
    pub globals_size: usize,
    /// The offsets in the globals of the objects that the runtime releases when the program ends.
    pub constant_objects: Vec<usize>,
    pub math: MathFunctions,
    /// Whose vectors its leaf functions have.
    pub target: Target,
    /// What the optimiser made of each copy of each loop.
    pub loops: Vec<(Site, Verdict)>,
    /// Whether the entry can reach `args`.
    pub reads_args: bool,
    /// As [`Options::profiles`](crate::Options).
    pub profiles: bool,
}

/// The library's code for `Exp`, `Log`, `Sin`, `Cos` and `FloatPower`, where the program uses them.
/// They stay operations in the IR, so that they are merged and hoisted like any other.
#[derive(Clone, Default)]
pub struct MathFunctions(pub(crate) FxHashMap<LangItem, FunctionId>);

#[derive(Clone, Debug, Default)]
pub struct Function {
    pub name: String,
    /// Where a stack overflow is reported. In library code this and every other site is `INHERITED`.
    pub site: Site,
    /// An `Inout` parameter's last value is returned too.
    pub parameters: Vec<(Var, Passing)>,
    pub results: Vec<Class>,
    /// Whether it is the code of a function value, whose type alone says which parameters it owns.
    pub is_adapter: bool,
    /// Whether it is inlined whatever its size.
    pub is_inlined: bool,
    pub variables: PrimaryMap<Var, Class>,
    /// What an integer variable holds wherever it is read, by its type or by all that is assigned to it.
    pub(crate) bounds: SecondaryMap<Var, Interval>,
    /// For a profile: the line that computes a variable, where there is one such line, and the line that new ones get.
    pub(crate) origins: SecondaryMap<Var, Site>,
    pub(crate) origin: Site,
    pub labels: u32,
    /// The bytes that it needs for [`Space::Scratch`](crate::value::Space).
    pub scratch: u32,
    /// Whether it is a nest of loops for the back end that has wide vectors. It then calls and allocates nothing.
    pub is_leaf: bool,
    /// The slots in its frame of the shadow stack. Without any it pushes no frame.
    pub roots: u32,
    /// Control never reaches its end.
    pub body: Vec<Statement>,
}

/// An uncounted object that exists before the program starts.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Static {
    /// A 1-D array or a string: each element's leaves, which are constants, one element after another.
    Array {
        ty: &'static Type,
        length: usize,
        leaves: Arc<[Leaf]>,
        values: Vec<Operand>,
    },
    Text {
        ty: &'static Type,
        text: String,
    },
    Function {
        ty: &'static Type,
        code: EntryPoints,
        op: Option<Op>,
        name: Option<String>,
    },
}

/// The two ways into a function value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct EntryPoints {
    /// Takes the closure object, then the arguments.
    pub adapter: FunctionId,
    /// Takes the captured leaves, then the arguments. It serves calls whose callee is known.
    pub direct: FunctionId,
}

/// A primitive of the runtime at one signature.
#[derive(Clone, Debug)]
pub struct PrimitiveInstance {
    pub name: String,
    pub effects: PrimitiveEffects,
    pub signature: &'static Signature,
    /// Where each leaf of the arguments and of the result lies in the frame.
    pub arguments: Vec<Leaf>,
    pub results: Vec<Leaf>,
}

/// One scalar of a value, at its offset in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Leaf {
    pub cell: Cell,
    pub offset: u32,
}

#[derive(Clone, Debug)]
pub enum Statement {
    Let(Var, Rvalue),
    /// Ends the run unless the condition holds.
    Check(Rvalue, Box<CheckFailure>),
    /// Initialises a cell of an unshared array, or writes a window's. An old object there has been taken.
    Store(Address, Operand),
    /// Moves an object out of an unshared array, which must not be read or released until a store refills it.
    Take(Var, Address),
    Allocate(Box<Allocation>),
    /// Makes the variable the only holder of its array, by copying if need be.
    Unshare(Var, Site),
    /// Gives an unshared array room for one more element.
    Grow(Var, Site),
    SetLength(Var, Operand),
    Closure(Box<Closure>),
    SetGlobal(Leaf, Operand),
    Call(Box<Call>),
    LoadVector(Var, Box<VectorAccess>),
    StoreVector(Box<VectorAccess>, Operand),
    /// Lets the runtime interrupt the rank.
    Poll(Site),
    If(Operand, Vec<Statement>, Vec<Statement>),
    Block(BlockId, Vec<Statement>),
    /// Repeats until a `Break` leaves it.
    Loop(Vec<Statement>),
    For(Box<For>),
    /// Goes to the end of an enclosing block.
    Break(BlockId),
    Return(Vec<Operand>),
    /// Follows a call that does not return.
    Unreachable,
    Retain(Operand),
    Release(Var),
    /// Sets a slot of the innermost frame of the shadow stack to an object that a variable owns, or to null.
    Root(u32, Operand),
    /// Releases the objects in these slots of that frame, and sets the slots to null. There is at least one.
    ReleaseRoots(Range<u32>),
}

#[derive(Clone, Debug)]
pub struct CheckFailure {
    pub check: Check,
    pub values: Vec<Operand>,
    pub site: Site,
}

#[derive(Clone, Debug)]
pub struct Allocation {
    pub result: Var,
    pub ty: &'static Type,
    pub extents: [Operand; 4],
    /// Arrays of this very type and shape, each of which moves into its variable. If one has no other holder,
    /// the result shares its memory, so an element may be written only after its last read from that variable.
    pub recycled: Vec<(Var, Operand)>,
    pub site: Site,
}

#[derive(Clone, Debug)]
pub struct Closure {
    pub result: Var,
    pub ty: &'static Type,
    pub code: EntryPoints,
    pub captures: Vec<(Leaf, Operand)>,
    pub site: Site,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub callee: Callee,
    pub arguments: Vec<Argument>,
    pub results: Vec<Var>,
    pub site: Site,
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    Function(FunctionId),
    Primitive(PrimitiveId),
    /// A primitive that only [announces](PrimitiveEffects::Announces). To the optimiser it is no call.
    Announcement(PrimitiveId),
    Value(Operand),
}

#[derive(Clone, Copy, Debug)]
pub enum Argument {
    Borrowed(Operand),
    Owned(Operand),
    Inout(Var),
}

/// A counted loop over a range. Its bounds are read once, and only the loop assigns its variable.
#[derive(Clone, Debug)]
pub struct For {
    pub variable: Var,
    pub start: Operand,
    pub end: Operand,
    /// Never 0. If negative, the loop runs while the variable is above `end`.
    pub step: Operand,
    pub body: Vec<Statement>,
    pub role: LoopRole,
}

/// Where a counted loop comes from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoopRole {
    /// The program's own, at this site.
    Source(Site),
    /// A copy that seldom runs for long, and is left as it is.
    Fallback,
    /// The program's own, which runs once and is left as it is.
    Once,
    /// Goes through the pieces of a loop that has been split, or is its ends. It costs about as much as one iteration.
    Pieces,
    /// The compiler's own, which expects this many iterations.
    Generated(f32),
}

/// Whether control can get to the end of some statements.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flow {
    Continues,
    Jumps,
}

impl MathFunctions {
    /// The function that computes a value of `within`, if the library has it.
    pub fn of(&self, value: &Rvalue, within: &Function) -> Option<FunctionId> {
        self.0.get(&MathFunctions::item(value, within)?).copied()
    }

    pub(crate) fn item(value: &Rvalue, within: &Function) -> Option<LangItem> {
        let item = match value {
            Rvalue::Unary(Unary::Exp, _) => Some(LangItem::Exp),
            Rvalue::Unary(Unary::Log, _) => Some(LangItem::Log),
            Rvalue::Unary(Unary::Sin, _) => Some(LangItem::Sin),
            Rvalue::Unary(Unary::Tanh, _) => Some(LangItem::Tanh),
            Rvalue::Unary(Unary::Cos, _) => Some(LangItem::Cos),
            Rvalue::Binary(Binary::FloatPower, ..) => Some(LangItem::Power),
            _ => None,
        }?;
        if value.class(|operand| within.class(operand)) == Class::F32 { item.for_f32() } else { Some(item) }
    }
}

impl Function {
    pub fn variable(&mut self, class: Class) -> Var {
        self.variables.push(class)
    }

    /// A new variable for the same values as one that [`Function::describe`] has described.
    pub(crate) fn variable_like(&mut self, (class, bound, origin): (Class, Interval, Site)) -> Var {
        let var = self.computed_at(class, origin);
        self.bounds[var] = bound;
        var
    }

    pub(crate) fn describe(&self, var: Var) -> (Class, Interval, Site) {
        (self.variables[var], self.bounds[var], self.origins[var])
    }

    pub(crate) fn computed_at(&mut self, class: Class, origin: Site) -> Var {
        let var = self.variable(class);
        if origin != Site::INHERITED {
            self.origins[var] = origin;
        }
        var
    }

    /// The line that a statement comes from, if that is known.
    pub fn origin_of(&self, statement: &Statement) -> Option<Site> {
        let site = match statement {
            Statement::Let(var, _) | Statement::Take(var, _) | Statement::LoadVector(var, _) => {
                self.origins[*var]
            }
            Statement::Check(_, failure) => failure.site,
            Statement::Call(call) => call.site,
            Statement::Allocate(allocation) => allocation.site,
            Statement::Unshare(_, site) | Statement::Grow(_, site) | Statement::Poll(site) => *site,
            _ => Site::INHERITED,
        };
        (site != Site::INHERITED).then_some(site)
    }

    /// Has the variables that are computed from now on come from this statement's line, in a function that keeps such lines.
    pub(crate) fn follow(&mut self, statement: &Statement) {
        if !self.origins.is_empty() {
            self.origin = self.origin_of(statement).unwrap_or(self.origin);
        }
    }

    pub fn label(&mut self) -> BlockId {
        self.labels += 1;
        BlockId(self.labels - 1)
    }

    pub fn class(&self, operand: impl Into<Operand>) -> Class {
        match operand.into() {
            Operand::Var(var) => self.variables[var],
            Operand::Int(_) => Class::Int,
            Operand::F64(_) => Class::F64,
            Operand::F32(_) => Class::F32,
            Operand::Null | Operand::Static(_) => Class::Object,
        }
    }

    /// The parameters that it returns after its results.
    pub fn inouts(&self) -> impl Iterator<Item = Var> {
        self.parameters.iter().filter(|(_, passing)| *passing == Passing::Inout).map(|&(var, _)| var)
    }

    /// The first statements, which put the parameters that it owns among the roots.
    pub fn rooting(&self) -> &[Statement] {
        let is_rooting = |statement: &&Statement| matches!(statement, Statement::Root(_, Operand::Var(_)));
        &self.body[..self.body.iter().take_while(is_rooting).count()]
    }

    pub fn is_library(&self) -> bool {
        self.site == Site::INHERITED
    }
}

impl Allocation {
    /// Whether it has a constant number of elements, for which loops are unrolled.
    pub(crate) fn is_tiny(&self) -> bool {
        let count = self
            .extents
            .iter()
            .try_fold(1, |count: i64, extent| count.checked_mul(extent.int().filter(|&extent| extent > 0)?));
        count.is_some_and(|count| count <= MAX_UNROLLED)
    }
}

impl Argument {
    pub fn operand(self) -> Operand {
        match self {
            Argument::Borrowed(operand) | Argument::Owned(operand) => operand,
            Argument::Inout(var) => var.into(),
        }
    }
}

impl Statement {
    /// Leaves the block unless the condition holds.
    pub fn break_unless(condition: Operand, label: BlockId) -> Statement {
        Statement::If(condition, Vec::new(), vec![Statement::Break(label)])
    }

    pub fn as_break_unless(&self) -> Option<(Operand, BlockId)> {
        match self {
            Statement::If(condition, then, otherwise)
                if let ([], [Statement::Break(label)]) = (&then[..], &otherwise[..]) =>
            {
                Some((*condition, *label))
            }
            _ => None,
        }
    }
}
