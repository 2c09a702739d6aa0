//! Descriptors for values that the runtime makes by itself.
//!
//! A primitive has the descriptors of its arguments and result, and should prefer them: the functions here
//! that take a type look it up under a lock.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use parking_lot::Mutex;
use spmd_abi::{Number, Type};

macro_rules! constants {
    ($($name:ident = $make:expr;)*) => {$(
        #[inline]
        pub fn $name() -> &'static Type {
            static TYPE: LazyLock<&'static Type> = LazyLock::new(|| $make);
            &TYPE
        }
    )*};
}

constants! {
    unit = Type::unit();
    boolean = Type::bool();
    int = Type::number(Number::Int);
    float = Type::number(Number::Float);
    byte = Type::number(Number::U8);
    text = Type::str();
    ints = Type::array(int(), 1);
    floats = Type::array(float(), 1);
    handle = Type::handle("handle".into());
}

/// A 1-D array. It takes the lock only once for each type.
#[inline]
pub fn list(element: &'static Type) -> &'static Type {
    element.list.get_or_init(|| array(element, 1))
}

pub fn array(element: &'static Type, dimensions: usize) -> &'static Type {
    cached(Type::array_fingerprint(element.fingerprint, dimensions), || Type::array(element, dimensions))
}

pub fn tuple(parts: &[&'static Type]) -> &'static Type {
    cached(Type::tuple_fingerprint(parts.iter().map(|part| part.fingerprint)), || Type::tuple(parts))
}

pub fn optional(payload: &'static Type) -> &'static Type {
    cached(Type::optional_fingerprint(payload.fingerprint), || Type::optional(payload))
}

fn cached(fingerprint: u64, make: impl FnOnce() -> &'static Type) -> &'static Type {
    static TYPES: Mutex<BTreeMap<u64, &'static Type>> = Mutex::new(BTreeMap::new());
    TYPES.lock().entry(fingerprint).or_insert_with(make)
}
