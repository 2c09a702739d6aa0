//! Type descriptors: all that the runtime knows about a value's type.
//!
//! Descriptors are leaked, so that an object can point at its own. Whoever makes many keeps a cache.

use std::collections::BTreeMap;

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash, Hasher};
use std::ops::{Deref, RangeInclusive};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::{ClosureHeader, Spares, type_name};

/// The layout and meaning of one type.
#[derive(derive_more::Debug)]
#[debug("{name}")]
pub struct Type {
    /// Equal exactly for equal types, in every process and every program of a run.
    pub fingerprint: u64,
    /// In bytes, and a multiple of `align`. It may be 0.
    pub size: usize,
    pub align: usize,
    /// The offsets of the object pointers that a value holds directly. Each may be null.
    pub counted: Vec<usize>,
    pub kind: Kind,
    /// An array of this type may become one of the [`Spares`] if its capacity is below this. It is 0 unless this is an
    /// array of elements without pointers.
    pub spare_limit: AtomicUsize,
    /// A 1-D array of this type, once the runtime has needed one.
    pub list: OnceLock<&'static Type>,
    /// As a program writes it: `float[,]`.
    pub name: String,
}

/// What a value is made of. Parts are laid out in order, as C would.
///
/// The tag is a byte of its own, which primitives test sooner than a niche.
#[repr(u8)]
pub enum Kind {
    Unit,
    /// One byte, 0 or 1.
    Bool,
    Number(Number),
    /// Two floats: the real part, then the imaginary one.
    Complex,
    Str,
    Array {
        element: LazyElement,
        dimensions: usize,
    },
    Tuple(Vec<FieldLayout>),
    /// `name` is without type arguments, as values print.
    Struct {
        name: String,
        fields: Vec<FieldLayout>,
        collection: Option<Collection>,
    },
    /// A `bool` at offset 0 says whether there is a value. Every scalar in the payload of `none` is zero.
    Optional(FieldLayout),
    /// Field 0 is a `u8` or a `u16` that numbers the variant. Each variant follows under its name, as a tuple of its
    /// fields, and as in an optional every scalar of the absent ones is zero. `name` is as a struct's.
    Enum {
        name: String,
        fields: Vec<FieldLayout>,
    },
    /// Three ints: start, end and step. The step is negative in a reversed range, and never 0.
    Range,
    /// The library's `Map`. Field 0 is an `(int, K, V)[]` of hash, key and value, in insertion order; a
    /// removed entry has a negative hash and a zeroed key and value. The other fields index it.
    Map(Vec<FieldLayout>),
    /// A pointer to a [`ClosureHeader`].
    Function,
    /// Not the type of a value, but of a closure object: its size, and the captures after the header.
    Captures(Vec<FieldLayout>),
    /// A pointer to an object whose contents only the runtime knows.
    Handle,
}

/// A struct of the library that is printed, compared and hashed by its items, however they lie in its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collection {
    /// Its one field is a map whose keys are the items.
    Set,
    /// A ring of optional items, the index of the front one, and their number.
    Queue,
    /// Its one field is an array of the items, which count in sorted order.
    Heap,
}

/// The types that have arithmetic and an order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::IntoStaticStr)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[strum(serialize_all = "lowercase")]
pub enum Number {
    Int,
    Float,
    F32,
    I8,
    I16,
    I32,
    U8,
    U16,
    U32,
    U64,
}

/// A part of a larger value. Only a struct's fields have names.
#[derive(Clone)]
pub struct FieldLayout {
    pub name: String,
    pub offset: usize,
    pub ty: &'static Type,
}

/// An array's element type, set after the array's own when a struct contains itself through the array.
pub struct LazyElement(OnceLock<&'static Type>);

const POINTER: usize = size_of::<usize>();

/// Every descriptor that has been made, by its fingerprint.
static PUBLISHED: Mutex<BTreeMap<u64, &'static Type>> = Mutex::new(BTreeMap::new());

impl Type {
    /// The type that another process of the same program means by this fingerprint.
    pub fn find(fingerprint: u64) -> Option<&'static Type> {
        PUBLISHED.lock().get(&fingerprint).copied()
    }

    pub fn unit() -> &'static Type {
        Self::plain("()", 0, 1, Kind::Unit)
    }

    pub fn bool() -> &'static Type {
        Self::plain("bool", 1, 1, Kind::Bool)
    }

    pub fn number(number: Number) -> &'static Type {
        Self::plain(number.name(), number.size(), number.size(), Kind::Number(number))
    }

    pub fn complex() -> &'static Type {
        Self::plain("complex", 16, 8, Kind::Complex)
    }

    pub fn range() -> &'static Type {
        Self::plain("Range", 24, 8, Kind::Range)
    }

    pub fn str() -> &'static Type {
        Self::pointer("str".into(), fingerprint("str"), Kind::Str)
    }

    pub fn function(name: String) -> &'static Type {
        let fingerprint = fingerprint(&name);
        Self::pointer(name, fingerprint, Kind::Function)
    }

    pub fn handle(name: String) -> &'static Type {
        let fingerprint = fingerprint(&name);
        Self::pointer(name, fingerprint, Kind::Handle)
    }

    pub fn array(element: &'static Type, dimensions: usize) -> &'static Type {
        let name = type_name::array(&element.name, &",".repeat(dimensions - 1));
        let array = Self::unlinked_array(name, element.fingerprint, dimensions);
        array.link(element);
        array
    }

    /// An array type that cannot be used until [`Type::link`] has given it its element type.
    pub fn unlinked_array(name: String, element_fingerprint: u64, dimensions: usize) -> &'static Type {
        let kind = Kind::Array { element: LazyElement(OnceLock::new()), dimensions };
        Self::pointer(name, Self::array_fingerprint(element_fingerprint, dimensions), kind)
    }

    /// Completes an [`Type::unlinked_array`].
    pub fn link(&self, target: &'static Type) {
        if let Kind::Array { element, .. } = &self.kind {
            element.0.get_or_init(|| target);
            if target.counted.is_empty() {
                self.spare_limit.store(Spares::MAX_BYTES / target.size.max(1) + 1, Ordering::Relaxed);
            }
        }
    }

    pub fn tuple(parts: &[&'static Type]) -> &'static Type {
        let name = type_name::tuple(parts.iter().map(|part| &part.name));
        let fingerprint = Self::tuple_fingerprint(parts.iter().map(|part| part.fingerprint));
        Self::record(name, fingerprint, 0, unnamed(parts), Kind::Tuple)
    }

    pub fn optional(payload: &'static Type) -> &'static Type {
        let offset = payload.align;
        Type {
            fingerprint: Self::optional_fingerprint(payload.fingerprint),
            size: offset + payload.size,
            align: payload.align,
            counted: payload.counted.iter().map(|at| at + offset).collect(),
            kind: Kind::Optional(FieldLayout { name: String::new(), offset, ty: payload }),
            spare_limit: 0.into(),
            list: OnceLock::new(),
            name: type_name::optional(&payload.name),
        }
        .publish()
    }

    /// A struct, such as `Pair<int>`. The caller's fingerprint tells apart structs of one name.
    pub fn structure(
        name: String,
        fingerprint: u64,
        fields: Vec<(String, &'static Type)>,
        collection: Option<Collection>,
    ) -> &'static Type {
        let bare = without_arguments(&name);
        Self::record(name, fingerprint, 0, fields, |fields| Kind::Struct { name: bare, fields, collection })
    }

    /// An enum, whose `fields` are its tag and then its variants.
    pub fn enumeration(
        name: String,
        fingerprint: u64,
        fields: Vec<(String, &'static Type)>,
    ) -> &'static Type {
        let bare = without_arguments(&name);
        Self::record(name, fingerprint, 0, fields, |fields| Kind::Enum { name: bare, fields })
    }

    pub fn map(name: String, fingerprint: u64, fields: Vec<(String, &'static Type)>) -> &'static Type {
        Self::record(name, fingerprint, 0, fields, Kind::Map)
    }

    /// `code` tells the function from others, and is the same in every process and program of a run.
    pub fn captures(code: impl Hash, captured: &[&'static Type]) -> &'static Type {
        Self::record(
            "closure".into(),
            fingerprint(("closure", code)),
            size_of::<ClosureHeader>(),
            unnamed(captured),
            Kind::Captures,
        )
    }

    /// The fingerprint of the type that has this name and no parts.
    pub fn named_fingerprint(name: &str) -> u64 {
        fingerprint(name)
    }

    pub fn array_fingerprint(element: u64, dimensions: usize) -> u64 {
        fingerprint(("array", element, dimensions as u64))
    }

    pub fn optional_fingerprint(payload: u64) -> u64 {
        fingerprint(("optional", payload))
    }

    pub fn tuple_fingerprint(parts: impl Iterator<Item = u64>) -> u64 {
        parts.fold(fingerprint("tuple"), |so_far, part| fingerprint((so_far, part)))
    }

    /// The element type and the dimensions of an array.
    #[inline]
    pub fn as_array(&self) -> Option<(&'static Type, usize)> {
        match &self.kind {
            Kind::Array { element, dimensions } => Some((element.get(), *dimensions)),
            _ => None,
        }
    }

    /// This has to be an optional.
    #[inline(always)]
    pub fn payload(&self) -> &FieldLayout {
        let Kind::Optional(payload) = &self.kind else { panic!("{self:?} is not an optional") };
        payload
    }

    /// The parts of a tuple, struct, enum, map or closure, or the payload of an optional.
    #[inline]
    pub fn fields(&self) -> &[FieldLayout] {
        match &self.kind {
            Kind::Tuple(fields)
            | Kind::Struct { fields, .. }
            | Kind::Enum { fields, .. }
            | Kind::Map(fields)
            | Kind::Captures(fields) => fields,
            Kind::Optional(payload) => std::slice::from_ref(payload),
            _ => &[],
        }
    }

    fn publish(self) -> &'static Type {
        let ty = Box::leak(Box::new(self));
        PUBLISHED.lock().entry(ty.fingerprint).or_insert(ty);
        ty
    }

    fn plain(name: &str, size: usize, align: usize, kind: Kind) -> &'static Type {
        let fingerprint = fingerprint(name);
        Type {
            fingerprint,
            size,
            align,
            counted: Vec::new(),
            kind,
            spare_limit: 0.into(),
            list: OnceLock::new(),
            name: name.into(),
        }
        .publish()
    }

    fn pointer(name: String, fingerprint: u64, kind: Kind) -> &'static Type {
        Type {
            fingerprint,
            size: POINTER,
            align: POINTER,
            counted: vec![0],
            kind,
            spare_limit: 0.into(),
            list: OnceLock::new(),
            name,
        }
        .publish()
    }

    fn record(
        name: String,
        fingerprint: u64,
        start: usize,
        parts: Vec<(String, &'static Type)>,
        kind: impl FnOnce(Vec<FieldLayout>) -> Kind,
    ) -> &'static Type {
        let (mut end, mut align) = (start, 1);
        let (mut fields, mut counted) = (Vec::new(), Vec::new());
        for (name, ty) in parts {
            let offset = end.next_multiple_of(ty.align);
            counted.extend(ty.counted.iter().map(|at| at + offset));
            fields.push(FieldLayout { name, offset, ty });
            end = offset + ty.size;
            align = align.max(ty.align);
        }
        let size = end.next_multiple_of(align);
        Type {
            fingerprint,
            size,
            align,
            counted,
            kind: kind(fields),
            spare_limit: 0.into(),
            list: OnceLock::new(),
            name,
        }
        .publish()
    }
}

impl Number {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn size(self) -> usize {
        match self {
            Number::Int | Number::U64 | Number::Float => 8,
            Number::I32 | Number::U32 | Number::F32 => 4,
            Number::I16 | Number::U16 => 2,
            Number::I8 | Number::U8 => 1,
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Number::Float | Number::F32)
    }

    pub fn is_unsigned(self) -> bool {
        matches!(self, Number::U8 | Number::U16 | Number::U32 | Number::U64)
    }

    /// The values of an integer type.
    pub fn range(self) -> RangeInclusive<i128> {
        let count = 1 << (8 * self.size());
        if self.is_unsigned() { 0..=count - 1 } else { -count / 2..=count / 2 - 1 }
    }

    /// The integer of this type that compiled code holds as these 64 bits.
    pub fn integer(self, bits: i64) -> i128 {
        if self == Number::U64 { bits.cast_unsigned().into() } else { bits.into() }
    }
}

impl LazyElement {
    #[inline]
    pub fn get(&self) -> &'static Type {
        self.0.get().expect("an array type is linked before it is used")
    }
}

impl Deref for LazyElement {
    type Target = Type;

    #[inline]
    fn deref(&self) -> &Type {
        self.get()
    }
}

impl PartialEq for Type {
    #[inline]
    fn eq(&self, other: &Type) -> bool {
        self.fingerprint == other.fingerprint
    }
}

impl Eq for Type {}

impl Hash for Type {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.fingerprint.hash(state);
    }
}

#[cfg(feature = "serde")]
impl serde::Serialize for Type {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.fingerprint.serialize(serializer)
    }
}

#[cfg(feature = "serde")]
impl<'de> serde::Deserialize<'de> for &'static Type {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<&'static Type, D::Error> {
        Type::find(u64::deserialize(deserializer)?).ok_or_else(|| serde::de::Error::custom("unknown type"))
    }
}

fn without_arguments(name: &str) -> String {
    name.split('<').next().unwrap_or_default().to_owned()
}

fn unnamed(parts: &[&'static Type]) -> Vec<(String, &'static Type)> {
    parts.iter().map(|&ty| (String::new(), ty)).collect()
}

/// The default hasher has fixed keys, so every process of one build computes the same value.
fn fingerprint(key: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(key)
}
