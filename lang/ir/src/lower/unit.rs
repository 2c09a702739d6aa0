//! What the functions of one program share while they are lowered: instances, statics and primitives.
//!
//! A function gets its id when it is first named, and is lowered only if the optimiser asks for it.

use std::collections::BTreeMap;

use cranelift_entity::PrimaryMap;
use rustc_hash::FxHashMap;
use spmd_abi::{Passing, PrimitiveEffects, Signature};
use spmd_check::tree::{self, ConstantId, Instance};
use spmd_check::types::Type;
use spmd_syntax::{Diagnostic, Span};

use super::{Leaves, Lowerer};
use crate::fingerprint::Uses;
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
    pub statics: &'p mut Statics,
    pub primitives: &'p mut Primitives,
    /// The constants whose values the optimiser has worked out.
    pub folded: FxHashMap<ConstantId, Leaves>,
    pub constant_objects: Vec<usize>,
    pub math: &'p mut MathFunctions,
    pub reads_args: bool,
    /// The first limit that the program passed.
    pub refusal: Option<Diagnostic>,
    /// The top-level statements, test or entry, which no chain of calls names.
    pub outermost: tree::FunctionId,
    pub(super) expressions: usize,
    /// How many functions earlier programs have declared.
    pub earlier_functions: usize,
    /// The functions that are no instances, until they are lowered.
    anonymous: BTreeMap<FunctionId, MonoItem<'p>>,
    pub ids: &'p mut Ids,
}

/// All that has an id. The programs of a prompt add to the same.
#[derive(Default)]
pub struct Declarations {
    statics: Statics,
    primitives: Primitives,
    math: MathFunctions,
    ids: Ids,
}

#[derive(Default)]
pub struct Ids {
    pub functions: PrimaryMap<FunctionId, Option<Instance>>,
    instances: FxHashMap<Instance, FunctionId>,
    statics: FxHashMap<Static, StaticId>,
    primitives: FxHashMap<PrimitiveKey, PrimitiveId>,
    pub function_values: FxHashMap<Instance, Operand>,
    pub uses: Uses,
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
        declarations: &'p mut Declarations,
        options: Options,
    ) -> Unit<'p> {
        let Declarations { statics, primitives, math, ids } = declarations;
        Unit {
            tree,
            tables,
            options,
            statics,
            primitives,
            folded: FxHashMap::default(),
            constant_objects: Vec::new(),
            math,
            reads_args: false,
            refusal: None,
            outermost,
            expressions: 0,
            earlier_functions: ids.functions.len(),
            anonymous: BTreeMap::new(),
            ids,
        }
    }

    pub fn declare(&mut self, item: MonoItem<'p>) -> FunctionId {
        let id = self.ids.functions.push(None);
        self.anonymous.insert(id, item);
        id
    }

    /// A function that no later program could lower, since it is made from parts of this one's tree.
    pub fn next_anonymous(&self) -> Option<FunctionId> {
        self.anonymous.keys().next().copied()
    }

    /// The id that the next function would get.
    pub fn next_id(&self) -> FunctionId {
        self.ids.functions.next_key()
    }

    /// Sets aside the ids before `end`, which the passes have given to functions of their own making.
    pub fn skip_ids(&mut self, end: FunctionId) {
        while self.next_id() != end {
            self.ids.functions.push(None);
        }
    }

    pub fn instance(&mut self, instance: Instance) -> FunctionId {
        if let Some(&id) = self.ids.instances.get(&instance) {
            return id;
        }
        let id = self.ids.functions.push(Some(instance.clone()));
        self.ids.instances.insert(instance, id);
        id
    }

    /// Declares the library's code for the elementary functions that a function uses.
    fn declare_math(&mut self, function: &Function) {
        visit::walk(&function.body, &mut |statement| {
            if let Statement::Let(_, value) = statement
                && let Some(item) = MathFunctions::item(value, function)
                && let Some(function) = self.tree.lang.function(item)
            {
                let id = self.instance(Instance { function, types: Vec::new() });
                self.math.0.insert(item, id);
            }
        });
    }

    pub fn lower(&mut self, id: FunctionId) -> Function {
        let item = match &self.ids.functions[id] {
            Some(instance) => MonoItem::Instance(instance.clone()),
            None => self.anonymous.remove(&id).expect("a function is lowered once"),
        };
        let function = Lowerer::run(self, item);
        self.declare_math(&function);
        function
    }

    pub(super) fn function_count(&self) -> usize {
        self.ids.functions.len() - self.earlier_functions
    }

    pub(super) fn function(&self, id: tree::FunctionId) -> &'p tree::Function {
        &self.tree.functions[id]
    }

    pub(super) fn add_static(&mut self, object: Static) -> Operand {
        Operand::Static(
            *self.ids.statics.entry(object).or_insert_with_key(|object| self.statics.push(object.clone())),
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
        *self.ids.primitives.entry(key).or_insert_with(|| {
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
