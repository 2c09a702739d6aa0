//! Tests through the public interface, and the values that several of them share.

mod arrays;
mod data;
mod kernels;
mod printing;

use spmd_abi::Type;

use crate::descriptors::{array, float, int, ints, text, tuple};
use crate::{Array, IntoValue, Shape, Value, hash};

fn vector<T: IntoValue>(element: &'static Type, items: impl IntoIterator<Item = T>) -> Array {
    Array::collect(array(element, 1), items).unwrap()
}

fn floats(items: &[f64]) -> Array {
    vector(float(), items.iter().copied())
}

fn shaped(flat: Array, extents: &[usize]) -> Array {
    let ty = array(flat.element(), extents.len());
    flat.reshape(ty, Shape::new(extents).unwrap()).unwrap()
}

/// The ints from 0, in row-major order.
fn counting(extents: &[usize]) -> Array {
    shaped(vector(int(), 0..extents.iter().product::<usize>()), extents)
}

/// A `Map<str, int>`, in which `None` is a removed entry.
fn map(entries: &[Option<(&str, i64)>]) -> Value {
    let entry = tuple(&[int(), text(), int()]);
    let ty = Type::map(
        "Map<str, int>".into(),
        1,
        vec![("_entries".into(), array(entry, 1)), ("_slots".into(), ints())],
    );
    let entries = entries.iter().map(|&present| match present {
        Some((key, value)) => {
            Value::new(entry, (hash(Value::new(text(), key).unwrap().as_ref()), key, value))
        }
        None => Value::new(entry, (-1i64, Value::zeroed(text()), 0i64)),
    });
    let mut map = Value::zeroed(ty);
    map.as_mut().field(0).set(vector(entry, entries.map(Result::unwrap)).into());
    map.as_mut().field(1).set(vector(int(), [0i64]).into());
    map
}

/// `struct Tree { value: int, children: Tree[] }`, with one child at each of `depth` levels.
fn chain(depth: usize, leaf: i64) -> Value {
    let children = Type::unlinked_array("Tree[]".into(), 2, 1);
    let tree =
        Type::structure("Tree".into(), 2, vec![("value".into(), int()), ("children".into(), children)], None);
    children.link(tree);
    let node = |value: i64, below: Vec<Value>| Value::new(tree, (value, below)).unwrap();
    (0..depth).fold(node(leaf, Vec::new()), |below, _| node(0, vec![below]))
}
