//! The fingerprints by which two programs of one run agree on a type or a function exactly if it is safe to.
//!
//! A struct or an enum is known by its name and its structure, which needs no layout, since a struct may contain itself. A function
//! is known by its text and that of all it uses.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::mem::discriminant;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};
use spmd_abi as abi;
use spmd_check::library::LangItem;
use spmd_check::tree::{Body, Expr, ExprKind, FunctionId, Program};
use spmd_check::types::{DefinitionId, Type};

use crate::layout::{dimensions, name};

#[derive(Default)]
pub struct Fingerprints(FxHashMap<DefinitionId, u64>);

/// For each function, those that its code names. A constant is the function that gives its value.
#[derive(Default)]
pub struct Uses(FxHashMap<FunctionId, Vec<FunctionId>>);

impl Fingerprints {
    /// The one that the type's descriptor will have. The formulas are `abi`'s.
    pub fn of(&mut self, program: &Program, ty: &Type) -> u64 {
        match ty {
            Type::Array(element, _) => {
                abi::Type::array_fingerprint(self.of(program, element), dimensions(ty))
            }
            Type::Tuple(parts) => {
                abi::Type::tuple_fingerprint(parts.iter().map(|part| self.of(program, part)))
            }
            Type::Optional(payload) => abi::Type::optional_fingerprint(self.of(program, payload)),
            Type::Named(id, arguments)
                if !program.lang.is(ty, LangItem::Range) && program.definitions[*id].fields.is_some() =>
            {
                let definition = *self.0.entry(*id).or_insert_with(|| structure(program, *id));
                abi::Type::tuple_fingerprint(
                    arguments.iter().map(|each| self.of(program, each)).chain([definition]),
                )
            }
            Type::Never => self.of(program, &Type::Unit),
            _ => abi::Type::named_fingerprint(&name(program, ty)),
        }
    }
}

impl Uses {
    /// Hashes these functions, and all of the user's that they reach.
    pub fn fingerprint(&mut self, program: &Program, functions: Vec<FunctionId>) -> u64 {
        let (mut hasher, mut done) = (DefaultHasher::new(), 0);
        let mut reached = IndexSet::<_, FxBuildHasher>::from_iter(functions);
        while let Some(&id) = reached.get_index(done) {
            let function = &program.functions[id];
            (&function.name, function.fingerprint).hash(&mut hasher);
            if let (false, Body::Code(body)) = (function.in_library, &function.body) {
                let defaults = function.parameters.iter().flat_map(|parameter| &parameter.default);
                let find = || defaults.chain([body]).flat_map(|code| named_in(program, code)).collect();
                reached.extend(self.0.entry(id).or_insert_with(find).iter());
            }
            done += 1;
        }
        hasher.finish()
    }
}

/// The functions that an expression names.
pub fn named_in(program: &Program, code: &Expr) -> Vec<FunctionId> {
    let (mut found, mut left) = (Vec::new(), vec![code]);
    while let Some(next) = left.pop() {
        match &next.kind {
            ExprKind::Function(instance) | ExprKind::Call(instance, _) => found.push(instance.function),
            ExprKind::Constant(id) => found.push(program.constants[*id].value),
            _ => {}
        }
        next.for_each_child(&mut |child| left.push(child));
    }
    found
}

/// Hashes a definition and all that it reaches, each of which is named by when it was reached.
fn structure(program: &Program, id: DefinitionId) -> u64 {
    let (mut hasher, mut reached, mut done) = (DefaultHasher::new(), IndexSet::from([id]), 0);
    while let Some(&id) = reached.get_index(done) {
        let definition = &program.definitions[id];
        (&definition.name, definition.is_enum, definition.fields.as_ref().map(Vec::len)).hash(&mut hasher);
        for field in definition.fields.iter().flatten() {
            (&field.name, field.is_hidden).hash(&mut hasher);
            field.ty.visit(&mut |part| {
                (discriminant(part), part.parts().count()).hash(&mut hasher);
                match part {
                    Type::Named(id, _) => reached.insert_full(*id).0.hash(&mut hasher),
                    Type::Number(_) | Type::Dimensions(_) | Type::Parameter(_) => part.hash(&mut hasher),
                    _ => {}
                }
            });
        }
        done += 1;
    }
    hasher.finish()
}
