//! Ownership, growth, limits and views.

use std::sync::Arc;

use spmd_abi::{ErrorCode, MAX_EXTENT, View};

use super::{counting, shaped, vector};
use crate::descriptors::{array, float, handle, int, ints, optional, text, tuple, unit};
use crate::{Array, Handle, Shape, Value, equal};

fn contents(array: &Array) -> &[i64] {
    array.as_slice().unwrap()
}

#[test]
fn a_value_is_three_words() {
    assert_eq!([size_of::<Value>(), size_of::<Option<Value>>()], [24, 24]);
}

#[test]
fn writing_copies_only_a_shared_array() {
    let mut first = counting(&[3]);
    let buffer = first.data();
    first.as_mut_slice::<i64>().unwrap()[0] = 7;
    assert_eq!(first.data(), buffer);

    let second = first.clone();
    first.as_mut_slice::<i64>().unwrap()[1] = 8;
    assert_eq!([contents(&first), contents(&second)], [[7, 8, 2], [7, 1, 2]]);
    assert!(first.is_unique() && second.is_unique());
}

#[test]
fn every_operation_releases_what_it_retains() {
    let witness = Arc::new(());
    {
        let item = Value::new(handle(), Handle::new(witness.clone())).unwrap();
        let mut row = Array::filled(array(handle(), 1), Shape::new(&[5]).unwrap(), item.as_ref()).unwrap();
        let kept = row.clone();
        row.extend(&kept).unwrap();
        row.assign(&row.shape().slab(0, 2, 5), &kept).unwrap();
        row.fill(&row.shape().view(), item.as_ref()).unwrap();
        row.shift(1, 8).unwrap();
        let joined = Array::join(&[row.cut(0, 1, 3).unwrap(), kept], 0, "part").unwrap();
        let wide = Value::new(tuple(&[handle(), int(), joined.ty()]), (item, 1i64, joined)).unwrap();
        let wrapped = wide.clone().wrap_as(optional(optional(wide.ty()))).unwrap();
        assert_eq!(row.into_values().take(3).count(), 3);
        drop(wide);
        assert_eq!(Arc::strong_count(&witness), 2);
        drop(wrapped);
    }
    assert_eq!(Arc::strong_count(&witness), 1);
}

#[test]
fn a_handle_is_read_only_as_what_it_wraps() {
    let value = Value::new(handle(), Handle::new(5u32)).unwrap();
    assert_eq!(value.get::<&Handle<u32>>().map(|handle| **handle), Some(5));
    assert!(value.get::<&Handle<i32>>().is_none() && value.get::<&str>().is_none());
}

#[test]
fn an_array_keeps_its_elements_as_it_grows_into_mappings() {
    let mut array = Array::with_capacity(ints(), 0).unwrap();
    let block: Vec<i64> = (0..1000).collect();
    for _ in 0..1500 {
        array.extend_from_slice(&block).unwrap();
        assert_eq!(array.data().addr() % 64, 0);
    }
    assert!(contents(&array).chunks(1000).all(|chunk| chunk == block));
}

#[test]
fn impossible_shapes_are_errors() {
    let code = |element, extents: &[i64]| {
        let make = |shape| Array::zeroed(array(element, extents.len()), shape);
        Shape::from_ints(extents).and_then(make).err().map(|error| error.code)
    };
    assert_eq!(code(float(), &[2, -1]), Some(ErrorCode::InvalidArgument));
    for extents in [&[1 << 46][..], &[1 << 32, 1 << 32], &[0, 1 << 40, 1 << 40], &[i64::MAX]] {
        assert_eq!(code(float(), extents), Some(ErrorCode::OutOfMemory), "{extents:?}");
    }
    assert_eq!([code(float(), &[0, MAX_EXTENT]), code(unit(), &[MAX_EXTENT])], [None, None]);

    let mut full = Array::zeroed(array(unit(), 1), Shape::new(&[MAX_EXTENT as usize]).unwrap()).unwrap();
    assert_eq!(full.push(()).unwrap_err().code, ErrorCode::OutOfMemory);
}

#[test]
fn slices_agree_with_indexing() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let extents: Vec<usize> = (0..random.usize(1..=4)).map(|_| random.usize(1..5)).collect();
        let whole = counting(&extents);
        let mut part = whole.shape().view();
        for (axis, &extent) in extents.iter().enumerate() {
            let (start, step) = (random.i64(0..extent as i64), [-2, -1, 1, 1, 1, 2][random.usize(..6)]);
            let most = if step > 0 { (extent as i64 - 1 - start) / step + 1 } else { start / -step + 1 };
            part.offset += start * part.strides[axis];
            part.extents[axis] = if random.bool() { most } else { random.i64(0..=most) };
            part.strides[axis] *= step;
        }
        let expected = positions(&part);
        let slice = whole.slice(&part, whole.ty()).unwrap();
        assert_eq!(contents(&slice), expected);

        let mut marked = Array::zeroed(whole.ty(), whole.shape()).unwrap();
        marked.assign(&part, &slice).unwrap();
        let kept = (0..whole.count() as i64).map(|at| if expected.contains(&at) { at } else { 0 });
        assert_eq!(contents(&marked), kept.collect::<Vec<_>>());
    }
}

#[test]
fn a_transpose_crosses_tiles() {
    let turned = counting(&[35, 2, 40]).transpose(&[2, 1, 0]).unwrap();
    let view = View { offset: 0, extents: [40, 2, 35, 1], strides: [1, 40, 80, 0] };
    assert_eq!(contents(&turned), positions(&view));
    assert_eq!(turned.transpose(&[0, 0, 1]).unwrap_err().code, ErrorCode::InvalidArgument);
}

#[test]
fn joining_undoes_cutting_along_any_axis() {
    let whole = counting(&[3, 3, 3]);
    for axis in 0..3 {
        let parts = [(0, 1), (1, 0), (1, 2)].map(|(start, length)| whole.cut(axis, start, length).unwrap());
        assert_eq!(contents(&Array::join(&parts, axis, "rank").unwrap()), contents(&whole));
    }
    let error = Array::join(&[counting(&[2, 3]), counting(&[2, 4])], 0, "rank").unwrap_err();
    assert_eq!(error.message, "cannot join along axis 0: rank 0 has shape [2, 3], but rank 1 has [2, 4]");
}

#[test]
fn slabs_are_what_their_views_are() {
    let words = |array: Array| {
        let flat = vector(text(), contents(&array).iter().map(|number| format!("number {number}")));
        shaped(flat, &array.shape())
    };
    for extents in [&[5][..], &[5, 6], &[4, 1, 7], &[4, 6, 4, 4], &[4, 0, 6]] {
        for whole in [counting(extents), words(counting(extents))] {
            for (axis, length) in (0..extents.len()).filter(|&axis| extents[axis] >= 4).zip([1, 2, 0, 1]) {
                let slab = |start| whole.shape().slab(axis, start, length);
                let (extent, mut expected, mut pasted) = (extents[axis], whole.clone(), whole.clone());
                for (from, to) in [(extent - 2 * length, 0), (length, extent - length)] {
                    expected.assign(&slab(to), &whole.slice(&slab(from), whole.ty()).unwrap()).unwrap();
                    pasted.paste(axis, to, &whole.cut(axis, from, length).unwrap()).unwrap();
                }
                let mut wrapped = whole.clone();
                wrapped.wrap_around(axis, length).unwrap();
                assert!([pasted, wrapped].iter().all(|array| equal(array.as_value(), expected.as_value())));
            }
        }
    }
}

#[test]
fn shifting_moves_one_element_past_the_others() {
    let mut words = vector(text(), ["a", "b", "c", "d"]);
    words.shift(0, 2).unwrap();
    words.shift(3, 1).unwrap();
    assert_eq!(words.as_value().get(), Some(vec!["b", "d", "c", "a"]));
}

fn positions(view: &View) -> Vec<i64> {
    view.extents.into_iter().zip(view.strides).fold(vec![view.offset], |starts, (extent, stride)| {
        starts.into_iter().flat_map(|start| (0..extent).map(move |index| start + index * stride)).collect()
    })
}
