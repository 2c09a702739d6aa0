//! Equality, hashing and encoding.

use super::{chain, counting, floats, map, vector};
use crate::descriptors::{boolean, byte, float, optional, text, tuple};
use crate::{Value, decode, encode, equal, hash};

fn round_trip(value: &Value) -> Value {
    let mut bytes = Vec::new();
    encode(value.as_ref(), &mut bytes).unwrap();
    let mut rest = &bytes[..];
    let decoded = decode(value.ty(), &mut rest).unwrap();
    assert!(rest.is_empty() && decode(value.ty(), &mut &bytes[..bytes.len() - 1]).is_err());
    decoded
}

#[test]
fn different_values_are_unequal_and_survive_encoding() {
    let record = tuple(&[byte(), optional(text()), boolean(), float()]);
    let records = |name: Option<&str>, flag| vector(record, [(1u8, name, flag, 2.5)]).into();
    let families: [Vec<Value>; 4] = [
        [[2, 3], [3, 2], [0, 3], [0, 2]].map(|extents| counting(&extents).into()).into(),
        vec![records(None, true), records(None, false), records(Some(""), true), records(Some("é"), true)],
        vec![map(&[]), map(&[Some(("a", 1)), None]), map(&[Some(("a", 2))]), map(&[Some(("b", 1))])],
        vec![chain(2, 0), chain(2, 1), chain(3, 0)],
    ];
    for family in &families {
        for (i, left) in family.iter().enumerate() {
            for (j, right) in family.iter().map(round_trip).enumerate() {
                assert_eq!(equal(left.as_ref(), right.as_ref()), i == j, "{left:?} and {right:?}");
                assert_eq!(hash(left.as_ref()) == hash(right.as_ref()), i == j, "{left:?} and {right:?}");
            }
        }
    }
}

#[test]
fn a_map_forgets_its_order_and_its_removed_entries() {
    let (one, other) = (map(&[Some(("a", 1)), Some(("b", 2))]), map(&[Some(("b", 2)), None, Some(("a", 1))]));
    assert!(equal(one.as_ref(), other.as_ref()));
    assert_eq!(hash(one.as_ref()), hash(other.as_ref()));
}

#[test]
fn zeros_are_equal_and_a_nan_is_not_even_equal_to_itself() {
    let [zero, negative, nan] = [0.0, -0.0, f64::NAN].map(|float| floats(&[float]));
    assert!(equal(zero.as_value(), negative.as_value()) && !equal(nan.as_value(), nan.as_value()));
    assert_eq!(hash(zero.as_value()), hash(negative.as_value()));
}

#[test]
fn deep_nesting_needs_no_stack() {
    let depth = 20_000;
    let walk = move || {
        let deep = chain(depth, 7);
        let copy = round_trip(&deep);
        assert!(equal(deep.as_ref(), copy.as_ref()));
        assert_eq!(hash(deep.as_ref()), hash(copy.as_ref()));
        assert_eq!(deep.as_ref().to_string().len(), (depth + 1) * "Tree(value = 0, children = [])".len());
    };
    std::thread::Builder::new().stack_size(64 << 10).spawn(walk).unwrap().join().unwrap();
}
