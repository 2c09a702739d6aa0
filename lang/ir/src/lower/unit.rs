//! What the functions of one program share while they are lowered: instances, statics and primitives.
//!
//! A function gets its id when it is first named, and is lowered only if the optimiser asks for it.

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use spmd_abi::{Passing, PrimitiveEffects, Signature};
use spmd_check::tree::{self, ConstantId, Instance};
use spmd_check::types::Type;
use spmd_syntax::{Diagnostic, Span};

use super::{Leaves, Lowerer};
use crate::globals::Globals;
use crate::layout::{Layout, Layouts};
use crate::program::Statement;
use crate::program::{
    Function, FunctionId, Leaf, MathFunctions, PrimitiveId, PrimitiveInstance, Primitives, Static, StaticId,
    Statics,
};
use crate::value::Operand;
use crate::{Options, PromptEntry, Sites, visit};

pub struct Unit<'p> {
    pub tree: &'p tree::Program,
    pub tables: &'p mut Tables,
    pub options: Options,
    pub statics: Statics,
    pub primitives: Primitives,
    /// The constants whose values the optimiser has worked out.
    pub folded: FxHashMap<ConstantId, Leaves>,
    pub constant_objects: Vec<usize>,
    pub math: MathFunctions,
    pub reads_args: bool,
    /// The first limit that the program passed.
    pub refusal: Option<Diagnostic>,
    /// The top-level statements, test or entry, which no chain of calls names.
    pub outermost: tree::FunctionId,
    pub(super) expressions: usize,
    items: PrimaryMap<FunctionId, MonoItem<'p>>,
    instances: FxHashMap<Instance, FunctionId>,
    static_ids: FxHashMap<Static, StaticId>,
    primitive_ids: FxHashMap<PrimitiveKey, PrimitiveId>,
    pub(super) function_values: FxHashMap<Instance, Operand>,
}

/// What a prompt's programs share, and what a whole program has to itself.
#[derive(Default)]
pub struct Tables {
    pub sites: Sites,
    pub layouts: Layouts,
    pub globals: Globals,
}

/// A primitive's name, and the fingerprints of its parameters and its result.
type PrimitiveKey = (String, Vec<(u64, Passing)>, u64);

/// What a function is made from.
#[derive(Clone)]
pub enum MonoItem<'p> {
    Instance(Instance),
    /// The closure of this type in the body of an instance.
    Closure(Instance, &'p tree::Closure, Type, Span),
    /// The code of a function value of this type, which loads the captures and calls `direct`.
    Adapter {
        direct: FunctionId,
        captures: Vec<Leaf>,
        ty: Type,
    },
    Entry(tree::FunctionId),
    Prompt(PromptEntry),
}

impl<'p> Unit<'p> {
    pub fn new(
        tree: &'p tree::Program,
        outermost: tree::FunctionId,
        tables: &'p mut Tables,
        options: Options,
    ) -> Unit<'p> {
        Unit {
            tree,
            tables,
            options,
            statics: PrimaryMap::new(),
            primitives: PrimaryMap::new(),
            folded: FxHashMap::default(),
            constant_objects: Vec::new(),
            math: MathFunctions::default(),
            reads_args: false,
            refusal: None,
            outermost,
            expressions: 0,
            items: PrimaryMap::new(),
            instances: FxHashMap::default(),
            static_ids: FxHashMap::default(),
            primitive_ids: FxHashMap::default(),
            function_values: FxHashMap::default(),
        }
    }

    pub fn declare(&mut self, item: MonoItem<'p>) -> FunctionId {
        self.items.push(item)
    }

    pub fn instance(&mut self, instance: Instance) -> FunctionId {
        if let Some(&id) = self.instances.get(&instance) {
            return id;
        }
        let id = self.declare(MonoItem::Instance(instance.clone()));
        self.instances.insert(instance, id);
        id
    }

    /// Declares the library's code for the elementary functions that a function uses.
    fn declare_math(&mut self, function: &Function) {
        visit::walk(&function.body, &mut |statement| {
            if let Statement::Let(_, value) = statement
                && let Some(item) = MathFunctions::item(value)
                && let Some(function) = self.tree.lang.function(item)
            {
                let id = self.instance(Instance { function, types: Vec::new() });
                self.math.0.insert(item, id);
            }
        });
    }

    pub fn lower(&mut self, id: FunctionId) -> Function {
        let item = self.items[id].clone();
        let function = Lowerer::run(self, item);
        self.declare_math(&function);
        function
    }

    pub fn function_count(&self) -> usize {
        self.items.len()
    }

    pub(super) fn function(&self, id: tree::FunctionId) -> &'p tree::Function {
        &self.tree.functions[id]
    }

    pub(super) fn add_static(&mut self, object: Static) -> Operand {
        Operand::Static(
            *self.static_ids.entry(object).or_insert_with_key(|object| self.statics.push(object.clone())),
        )
    }

    pub(super) fn primitive(
        &mut self,
        name: &str,
        effects: PrimitiveEffects,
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
            self.primitives.push(PrimitiveInstance {
                name: name.to_owned(),
                effects,
                signature,
                arguments,
                results,
            })
        })
    }
}
