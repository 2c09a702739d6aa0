//! Round trips, foreign layouts and damaged files.

use spmd_value::descriptors::{array, float, int, ints};

use super::*;

fn loaded(path: &str, ty: &'static Type) -> String {
    load(path, ty, 0, |extent| Ok(0..extent)).map_or_else(
        |error| format!("{}: {}", error.code.name(), error.message.replace(path, "")),
        |array| array.as_value().to_string(),
    )
}

fn file_with(dict: &str, elements: &[u8]) -> tempfile::NamedTempFile {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    file.write_all(
        &[b"\x93NUMPY\x02\0", &(dict.len() as u32).to_le_bytes()[..], dict.as_bytes(), elements].concat(),
    )
    .unwrap();
    file
}

#[test]
fn blocks_along_any_axis_make_the_file_that_saving_the_whole_does() {
    let folder = tempfile::tempdir().unwrap();
    let [plain, joined] =
        ["plain.npy", "joined.npy"].map(|name| folder.path().join(name).display().to_string());
    let shape = Shape::new(&[3, 3, 3]).unwrap();
    let whole = Array::collect(ints(), 0..27i64).unwrap().reshape(array(int(), 3), shape).unwrap();
    save(&plain, &whole).unwrap();
    for axis in 0..3 {
        let before = std::fs::read(&joined).ok();
        let draft = begin_blocks(&joined, int(), shape).unwrap();
        for indexes in [1..3, 1..1, 0..1] {
            let part = load(&plain, whole.ty(), axis as i64, |_| Ok(indexes.clone())).unwrap();
            assert_eq!(part.as_bytes(), whole.cut(axis, indexes.start, indexes.len()).unwrap().as_bytes());
            write_block(&joined, &draft, &part, axis, indexes.start).unwrap();
        }
        assert_eq!(std::fs::read(&joined).ok(), before);
        finish_blocks(&joined, &draft).unwrap();
        assert_eq!(std::fs::read(&joined).unwrap(), std::fs::read(&plain).unwrap());
    }
    assert_eq!(folder.path().read_dir().unwrap().count(), 2);
}

#[test]
fn big_endian_columns_are_rearranged() {
    let elements = [1i64, 4, 2, 5, 3, 6].map(i64::to_be_bytes).concat();
    let file = file_with("{\"shape\": (2, 3), 'fortran_order': True, 'descr': '>i8'}", &elements);
    assert_eq!(loaded(file.path().to_str().unwrap(), array(int(), 2)), "[[1, 2, 3], [4, 5, 6]]");
}

#[test]
fn a_file_that_does_not_fit_says_what_it_holds() {
    for (descriptor, shape, report) in [
        ("<i2", "(1,)", "io: \"\" holds int16 elements in shape [1], but is loaded as `float[]`"),
        ("<f8", "()", "shape: \"\" holds float64 elements in shape [], but is loaded as `float[]`"),
        ("<f8", "(2,)", "io: cannot read \"\": its header promises shape [2], but only 8 bytes follow"),
        ("<f8", "(-1,)", "io: cannot read \"\": its .npy header is damaged"),
    ] {
        let file = file_with(
            &format!("{{'descr': '{descriptor}', 'fortran_order': False, 'shape': {shape}, }}"),
            &[0; 8],
        );
        assert_eq!(loaded(file.path().to_str().unwrap(), array(float(), 1)), report);
    }
}
