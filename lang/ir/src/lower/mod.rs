//! Lowers the typed tree to the IR, one instance of a function at a time.
//!
//! An expression becomes its leaves: operands that nothing assigns again, so that a later part of the same
//! statement cannot change them. The copies that this takes are the optimiser's to remove.

mod arithmetic;
mod array;
mod assertion;
mod assignment;
mod call;
mod compare;
mod complex;
mod comprehension;
mod control;
mod convert;
mod elementwise;
mod emit;
mod entry;
mod expression;
mod function;
mod in_place;
mod index;
mod intrinsic;
mod limits;
mod lookup;
mod matching;
mod place;
mod product;
mod short;
mod sum;
mod text;
mod unit;
mod unsigned;
mod vacate;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use spmd_abi::Site;
use spmd_check::tree::{self, Expr, Instance, LocalId};
use spmd_check::types::Type;
use spmd_syntax::Span;

pub use unit::{Declarations, MonoItem, Tables, Unit};

use crate::layout::{self, Layout};
use crate::program::{BlockId, Function, Statement};
use crate::sites::Location;
use crate::value::{Operand, Var};

pub type Leaves = Vec<Operand>;

/// Control does not get past what was lowered, so whatever follows it is left out.
struct Diverges;

type Lowered<T = Leaves> = Result<T, Diverges>;

struct Lowerer<'u, 'p> {
    unit: &'u mut Unit<'p>,
    function: Function,
    /// The statements of the innermost body that is being written.
    body: Vec<Statement>,
    /// The function itself, then the calls in progress whose defaults or bodies are lowered in place.
    frames: Vec<InlineFrame<'p>>,
    /// The frame whose names the expression at hand uses. In a lazy argument it is not the last.
    current: usize,
    loops: Vec<LoopTargets>,
    /// The `with` blocks that are open, which a jump has to close.
    epochs: Vec<OpenEpoch>,
    /// How many expressions are being lowered, one inside another.
    depth: usize,
    /// While the value of `map[key] = value` is lowered, the variable for the position that it has last looked up.
    last_lookup: Option<Var>,
    /// The places to [vacate] after these expressions.
    vacancies: FxHashMap<*const Expr, &'p tree::Place>,
    /// And those to vacate before these statements.
    early_vacancies: FxHashMap<*const Expr, &'p tree::Place>,
}

struct InlineFrame<'p> {
    instance: Instance,
    function: &'p tree::Function,
    name: Option<Arc<str>>,
    /// Whether the code is that of a closure inside the function.
    is_closure: bool,
    bindings: FxHashMap<LocalId, Binding<'p>>,
    /// The call that this frame stands in for, or `INHERITED` for the function itself.
    call: Site,
    /// Where `return` goes in a body that is lowered in place.
    exit: Option<ReturnTarget>,
}

#[derive(Clone)]
enum Binding<'p> {
    Fixed(Leaves),
    Mutable(Vec<Var>),
    /// An `inout` argument, as the callee's defaults see it.
    Place(place::EvaluatedPlace),
    Lazy {
        argument: &'p Expr,
        frame: usize,
        evaluated: Var,
        cache: Vec<Var>,
    },
}

#[derive(Clone)]
struct ReturnTarget {
    label: BlockId,
    results: Vec<Var>,
    epochs: usize,
}

#[derive(Clone, Copy)]
struct LoopTargets {
    after: BlockId,
    next: BlockId,
    epochs: usize,
}

#[derive(Clone)]
struct OpenEpoch {
    epoch: Leaves,
    close: Instance,
    site: Site,
}

impl<'p> Lowerer<'_, 'p> {
    fn frame(&self) -> &InlineFrame<'p> {
        &self.frames[self.current]
    }

    fn bind(&mut self, local: LocalId, binding: Binding<'p>) {
        self.frames[self.current].bindings.insert(local, binding);
    }

    /// Runs `lower` with the names of another frame.
    fn within<T>(&mut self, frame: usize, lower: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.current, frame);
        let result = lower(self);
        self.current = outer;
        result
    }

    fn push_frame(&mut self, instance: Instance, call: Site) -> usize {
        let function = self.unit.function(instance.function);
        let is_named = instance.function != self.unit.outermost;
        let name = (is_named && !function.in_library).then(|| function.name.as_str().into());
        self.frames.push(InlineFrame {
            instance,
            function,
            name,
            is_closure: false,
            bindings: FxHashMap::default(),
            call,
            exit: None,
        });
        self.frames.len() - 1
    }

    /// A type of the current frame, without its parameters.
    fn concrete(&self, ty: &Type) -> Type {
        let types = &self.frame().instance.types;
        if types.is_empty() { ty.clone() } else { ty.substitute(types) }
    }

    fn local_type(&self, local: LocalId) -> Type {
        self.concrete(&self.frame().function.locals[local].ty)
    }

    fn concrete_instance(&mut self, instance: &Instance) -> Lowered<Instance> {
        let types: Vec<Type> = instance.types.iter().map(|ty| self.concrete(ty)).collect();
        if types.iter().any(|ty| layout::check_size(ty).is_err()) {
            return Err(self.refuse_type());
        }
        Ok(Instance { function: instance.function, types })
    }

    fn layout(&mut self, ty: &Type) -> Lowered<Layout> {
        self.unit.tables.layouts.of(self.unit.tree, ty).map_err(|_| self.refuse_type())
    }

    fn site(&mut self, span: Span) -> Site {
        let frame = &self.frames[self.current];
        if frame.function.in_library {
            return frame.call;
        }
        let location = Location { span, function: frame.name.clone(), is_in_closure: frame.is_closure };
        self.unit.tables.sites.add(location, frame.call)
    }
}
