//! What the functions of one program share while they are lowered: instances, statics and primitives.
//!
//! A function gets its id when it is first named, and is lowered only if the optimiser asks for it.

use rustc_hash::FxHashMap;
use spmd_abi::{Passing, Signature};
use spmd_check::tree::{self, ConstantId, Instance};
use spmd_check::types::Type;
use spmd_syntax::{Diagnostic, Span};

use super::{Leaves, Lowerer};
use crate::layout::Layout;
use crate::program::{Function, FunctionId, Leaf, Primitive, PrimitiveId, Static, StaticId};
use crate::value::Operand;
use crate::{Compiler, Options};

pub struct Unit<'p> {
    pub tree: &'p tree::Program,
    pub compiler: &'p mut Compiler,
    pub options: Options,
    pub statics: Vec<Static>,
    pub primitives: Vec<Primitive>,
    /// The constants whose values the optimiser has worked out.
    pub folded: FxHashMap<ConstantId, Leaves>,
    pub constant_objects: Vec<usize>,
    /// The first limit that the program passed.
    pub refusal: Option<Diagnostic>,
    /// The top-level statements, test or entry, which no chain of calls names.
    pub outermost: tree::FunctionId,
    pub(super) expressions: usize,
    jobs: Vec<Job<'p>>,
    instances: FxHashMap<Instance, FunctionId>,
    static_ids: FxHashMap<Static, StaticId>,
    primitive_ids: FxHashMap<PrimitiveKey, PrimitiveId>,
    pub(super) function_values: FxHashMap<Instance, Operand>,
}

/// A primitive's name, and the fingerprints of its parameters and its result.
type PrimitiveKey = (String, Vec<(u64, Passing)>, u64);

/// What a function is made from.
#[derive(Clone)]
pub enum Job<'p> {
    Instance(Instance),
    /// The closure of this type in the body of an instance.
    Closure(Instance, &'p tree::Closure, Type, Span),
    /// The code of a function value of this type, which loads the captures and calls `direct`.
    Adapter {
        direct: FunctionId,
        captures: Vec<Leaf>,
        ty: Type,
    },
    Entry(crate::Entry),
    Step(crate::Step),
}

impl<'p> Unit<'p> {
    pub fn new(tree: &'p tree::Program, compiler: &'p mut Compiler, options: Options) -> Unit<'p> {
        Unit {
            tree,
            compiler,
            options,
            statics: Vec::new(),
            primitives: Vec::new(),
            folded: FxHashMap::default(),
            constant_objects: Vec::new(),
            refusal: None,
            outermost: tree.main,
            expressions: 0,
            jobs: Vec::new(),
            instances: FxHashMap::default(),
            static_ids: FxHashMap::default(),
            primitive_ids: FxHashMap::default(),
            function_values: FxHashMap::default(),
        }
    }

    pub fn declare(&mut self, job: Job<'p>) -> FunctionId {
        self.jobs.push(job);
        FunctionId(self.jobs.len() as u32 - 1)
    }

    pub fn instance(&mut self, instance: Instance) -> FunctionId {
        if let Some(&id) = self.instances.get(&instance) {
            return id;
        }
        let id = self.declare(Job::Instance(instance.clone()));
        self.instances.insert(instance, id);
        id
    }

    pub fn lower(&mut self, id: FunctionId) -> Function {
        let job = self.jobs[id.0 as usize].clone();
        Lowerer::run(self, job)
    }

    pub fn function_count(&self) -> usize {
        self.jobs.len()
    }

    pub(super) fn function(&self, id: tree::FunctionId) -> &'p tree::Function {
        &self.tree.functions[id.0 as usize]
    }

    pub(super) fn add_static(&mut self, object: Static) -> Operand {
        let next = StaticId(self.statics.len() as u32);
        let id = *self.static_ids.entry(object.clone()).or_insert(next);
        if id == next {
            self.statics.push(object);
        }
        Operand::Static(id)
    }

    pub(super) fn primitive(
        &mut self,
        name: &str,
        parameters: &[(Layout, Passing)],
        result: &Layout,
    ) -> PrimitiveId {
        let types = parameters.iter().map(|(layout, passing)| (layout.descriptor.fingerprint, *passing));
        let key = (name.to_owned(), types.collect(), result.descriptor.fingerprint);
        *self.primitive_ids.entry(key).or_insert_with(|| {
            let types: Vec<_> =
                parameters.iter().map(|(layout, passing)| (layout.descriptor, *passing)).collect();
            let signature = Box::leak(Box::new(Signature::new(&types, result.descriptor)));
            let placed = |layout: &Layout, offset: usize| -> Vec<Leaf> {
                layout.leaves.iter().map(|leaf| leaf.shifted(offset)).collect()
            };
            let slots = parameters.iter().zip(&signature.parameters);
            let arguments = slots.flat_map(|((layout, _), slot)| placed(layout, slot.offset)).collect();
            let results = placed(result, signature.result.offset);
            self.primitives.push(Primitive { name: name.to_owned(), signature, arguments, results });
            PrimitiveId(self.primitives.len() as u32 - 1)
        })
    }
}
