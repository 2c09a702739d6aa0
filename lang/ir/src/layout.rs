//! The leaves and the run-time descriptor of each type without parameters.

use std::ops::Range;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spmd_abi::{self as abi, Collection, Kind, Number};
use spmd_check::library::LangItem;
use spmd_check::tree::Program;
use spmd_check::types::Type;

use crate::fingerprint::Fingerprints;
use crate::program::Leaf;
use crate::value::Cell;

/// The most scalars that one value may be made of, not counting the contents of its arrays.
pub const MAX_LEAVES: usize = 1024;

/// The most names and brackets that a type may be written with. It ends generic types that grow for ever.
pub const MAX_TYPE_SIZE: usize = 512;

/// In one program. A struct with two fields of generic structs doubles their number.
const MAX_TYPES: usize = 250_000;

/// A type is past [`MAX_LEAVES`], [`MAX_TYPE_SIZE`] or [`MAX_TYPES`].
#[derive(Debug)]
pub struct TooLarge;

#[derive(Clone)]
pub struct Layout {
    pub descriptor: &'static abi::Type,
    pub leaves: Arc<[Leaf]>,
}

/// Makes each descriptor once, since they are never freed.
#[derive(Default)]
pub struct Layouts {
    known: FxHashMap<Type, Layout>,
    fingerprints: Fingerprints,
    /// Array descriptors whose element types are yet to be laid out. A struct may contain itself through one.
    unlinked: Vec<(&'static abi::Type, Type)>,
}

impl TooLarge {
    pub const MESSAGE: &str = "a type is too large to compile";

    pub fn help() -> String {
        format!(
            "a value holds at most {MAX_LEAVES} numbers outside its arrays, a type has at most {MAX_TYPE_SIZE} \
             parts, and a program at most {MAX_TYPES} types; a generic function or struct that uses itself at an \
             ever larger type passes that"
        )
    }
}

impl Layouts {
    pub fn of(&mut self, program: &Program, ty: &Type) -> Result<Layout, TooLarge> {
        let layout = self.shallow(program, ty).and_then(|layout| {
            while let Some((array, element)) = self.unlinked.pop() {
                array.link(self.shallow(program, &element)?.descriptor);
            }
            Ok(layout)
        });
        if layout.is_err() {
            // Some of what is known now reaches an array that will never be linked.
            *self = Layouts::default();
        }
        layout
    }

    fn shallow(&mut self, program: &Program, ty: &Type) -> Result<Layout, TooLarge> {
        if let Some(layout) = self.known.get(ty) {
            return Ok(layout.clone());
        }
        check_size(ty)?;
        if self.known.len() >= MAX_TYPES {
            return Err(TooLarge);
        }
        let parts: Vec<Layout> =
            parts(program, ty).iter().map(|part| self.shallow(program, part)).collect::<Result<_, _>>()?;
        if parts.iter().map(|part| part.leaves.len()).sum::<usize>() > MAX_LEAVES {
            return Err(TooLarge);
        }
        let descriptor = self.describe(program, ty, &parts);
        debug_assert_eq!(descriptor.fingerprint, self.fingerprints.of(program, ty), "{descriptor:?}");
        let mut leaves = own_leaves(descriptor);
        for (field, part) in descriptor.fields().iter().zip(&parts) {
            leaves.extend(part.leaves.iter().map(|leaf| leaf.shifted(field.offset)));
        }
        let layout = Layout { descriptor, leaves: leaves.into() };
        self.known.insert(ty.clone(), layout.clone());
        Ok(layout)
    }

    fn describe(&mut self, program: &Program, ty: &Type, parts: &[Layout]) -> &'static abi::Type {
        let parts: Vec<&'static abi::Type> = parts.iter().map(|part| part.descriptor).collect();
        match ty {
            Type::Bool => abi::Type::bool(),
            Type::Number(number) => abi::Type::number(*number),
            Type::Complex => abi::Type::complex(),
            Type::Str => abi::Type::str(),
            Type::Tuple(_) => abi::Type::tuple(&parts),
            Type::Optional(_) => abi::Type::optional(parts[0]),
            Type::Function(..) => abi::Type::function(name(program, ty)),
            Type::Array(element, _) => {
                let inner = self.fingerprints.of(program, element);
                let array = abi::Type::unlinked_array(name(program, ty), inner, dimensions(ty));
                self.unlinked.push((array, Type::clone(element)));
                array
            }
            _ if program.lang.is(ty, LangItem::Range) => abi::Type::range(),
            Type::Named(id, _) => {
                let Some(fields) = &program.definitions[*id].fields else {
                    return abi::Type::handle(name(program, ty));
                };
                let is_enum = is_enum(program, ty);
                let shown = fields
                    .iter()
                    .map(|field| if field.is_hidden { String::new() } else { field.name.clone() });
                let names = is_enum.then(String::new).into_iter().chain(shown);
                let fields = names.zip(parts).collect();
                let (name, fingerprint) = (name(program, ty), self.fingerprints.of(program, ty));
                match is_enum {
                    true => abi::Type::enumeration(name, fingerprint, fields),
                    false if program.lang.is(ty, LangItem::Map) => abi::Type::map(name, fingerprint, fields),
                    false => abi::Type::structure(name, fingerprint, fields, collection(program, ty)),
                }
            }
            _ => abi::Type::unit(),
        }
    }
}

impl Layout {
    pub fn stride(&self) -> u32 {
        self.descriptor.size as u32
    }

    pub fn is_flat(&self) -> bool {
        self.descriptor.counted.is_empty()
    }

    /// Which of the leaves make up a field.
    pub fn field(&self, position: usize) -> Range<usize> {
        let Some(field) = self.descriptor.fields().get(position) else {
            // The parts of a `complex` or a `Range` are one leaf each.
            return position..position + 1;
        };
        let before = |offset: usize| self.leaves.partition_point(|leaf| (leaf.offset as usize) < offset);
        before(field.offset)..before(field.offset + field.ty.size)
    }
}

impl Leaf {
    pub(crate) fn shifted(self, by: usize) -> Leaf {
        Leaf { offset: self.offset + by as u32, ..self }
    }
}

pub fn is_enum(program: &Program, ty: &Type) -> bool {
    matches!(ty, Type::Named(id, _) if program.definitions[*id].is_enum)
}

/// The types that a value of this type holds inline. Those of an enum are its tag, and then a tuple for each variant.
pub fn parts(program: &Program, ty: &Type) -> Vec<Type> {
    match ty {
        Type::Complex => vec![Type::FLOAT; 2],
        Type::Tuple(parts) => parts.to_vec(),
        Type::Optional(payload) => vec![Type::clone(payload)],
        Type::Named(id, arguments) => {
            let fields = program.definitions[*id].fields.iter().flatten();
            let tag = is_enum(program, ty)
                .then(|| Type::Number(if fields.clone().count() > 256 { Number::U16 } else { Number::U8 }));
            tag.into_iter().chain(fields.map(|field| field.ty.substitute(arguments))).collect()
        }
        _ => Vec::new(),
    }
}

/// The types that a tuple or a struct is made of at any depth, in order, and any other type itself.
pub fn scalars(program: &Program, ty: &Type) -> Vec<Type> {
    match ty {
        Type::Tuple(_) | Type::Named(..) => {
            parts(program, ty).iter().flat_map(|part| scalars(program, part)).collect()
        }
        _ => vec![ty.clone()],
    }
}

/// The number of dimensions of an array, and 0 for anything else.
pub fn dimensions(ty: &Type) -> usize {
    match ty {
        Type::Array(_, dimensions) => self::dimensions(dimensions),
        Type::Dimensions(count) => usize::from(*count),
        _ => 0,
    }
}

/// The element type of an array, and any other type itself.
pub fn element(ty: &Type) -> &Type {
    match ty {
        Type::Array(element, _) => element,
        _ => ty,
    }
}

pub fn check_size(ty: &Type) -> Result<(), TooLarge> {
    fn spend(ty: &Type, budget: &mut usize) -> Result<(), TooLarge> {
        *budget = budget.checked_sub(1).ok_or(TooLarge)?;
        match ty {
            Type::Array(inner, _) | Type::Optional(inner) => spend(inner, budget),
            Type::Tuple(parts) | Type::Named(_, parts) => {
                parts.iter().try_for_each(|part| spend(part, budget))
            }
            Type::Function(parts, result) => {
                parts.iter().chain([&**result]).try_for_each(|part| spend(part, budget))
            }
            _ => Ok(()),
        }
    }
    spend(ty, &mut { MAX_TYPE_SIZE })
}

pub fn cell_of(number: Number) -> Cell {
    match number {
        Number::Int | Number::U64 => Cell::I64,
        Number::I8 => Cell::I8,
        Number::I16 => Cell::I16,
        Number::I32 => Cell::I32,
        Number::U8 => Cell::U8,
        Number::U16 => Cell::U16,
        Number::U32 => Cell::U32,
        Number::Float => Cell::F64,
        Number::F32 => Cell::F32,
    }
}

/// The leaves that belong to no field.
fn own_leaves(descriptor: &abi::Type) -> Vec<Leaf> {
    let cells: &[Cell] = match descriptor.kind {
        Kind::Bool | Kind::Optional(_) => &[Cell::U8],
        Kind::Number(number) => &[cell_of(number)],
        Kind::Complex => &[Cell::F64; 2],
        Kind::Range => &[Cell::I64; 3],
        Kind::Str | Kind::Array { .. } | Kind::Function | Kind::Handle => &[Cell::Object],
        Kind::Unit
        | Kind::Tuple(_)
        | Kind::Struct { .. }
        | Kind::Enum { .. }
        | Kind::Map(_)
        | Kind::Captures(_) => &[],
    };
    cells.iter().zip((0..).step_by(8)).map(|(&cell, offset)| Leaf { cell, offset }).collect()
}

pub fn name(program: &Program, ty: &Type) -> String {
    ty.text(&|id| &program.definitions[id].name, &[])
}

fn collection(program: &Program, ty: &Type) -> Option<Collection> {
    let items = [
        (LangItem::Set, Collection::Set),
        (LangItem::Queue, Collection::Queue),
        (LangItem::Heap, Collection::Heap),
    ];
    items.into_iter().find_map(|(item, collection)| program.lang.is(ty, item).then_some(collection))
}
