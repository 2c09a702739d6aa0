//! Round trips, foreign layouts and damaged files.

use std::io::{self, Write};

use spmd_value::descriptors::{array, float, int, ints};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::*;

fn loaded(path: &str, ty: &'static Type) -> String {
    load(path, ty, None).map_or_else(
        |error| {
            format!("{}: {}", error.code.name(), error.message.replace(&crate::failure::shown(path), "\"\""))
        },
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
fn a_box_is_the_same_in_either_order_of_storage() {
    for (order, elements) in [("False", [1i64, 2, 3, 4, 5, 6]), ("True", [1, 4, 2, 5, 3, 6])] {
        let dict = format!("{{'descr': '<i8', 'fortran_order': {order}, 'shape': (2, 3)}}");
        let file = file_with(&dict, &elements.map(i64::to_le_bytes).concat());
        let select = |whole: Shape| Ok(vec![1..whole[0], 1..whole[1]]);
        let part = load_box(file.path().to_str().unwrap(), array(int(), 2), select).unwrap();
        assert_eq!(part.as_value().to_string(), "[[5, 6]]");
    }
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

#[test]
fn any_byte_but_zero_is_true() {
    let file = file_with("{'descr': '|b1', 'fortran_order': True, 'shape': (2, 2)}", &[0, 1, 7, 0]);
    let flags = array(Type::bool(), 2);
    assert_eq!(loaded(file.path().to_str().unwrap(), flags), "[[false, true], [true, false]]");
}

fn archive_of(members: &[(&str, Vec<u8>)], method: CompressionMethod) -> Vec<u8> {
    let mut archive = ZipWriter::new(io::Cursor::new(Vec::new()));
    for (name, contents) in members {
        archive.start_file(*name, SimpleFileOptions::default().compression_method(method)).unwrap();
        archive.write_all(contents).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn member(extent: usize, elements: &[i64]) -> Vec<u8> {
    NpyHeader::encode(int(), &[extent])
        .into_iter()
        .chain(elements.iter().flat_map(|n| n.to_ne_bytes()))
        .collect()
}

fn unpacked(archive: &[u8], name: Option<&str>) -> std::result::Result<Vec<i64>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, archive).unwrap();
    match load(file.path().to_str().unwrap(), ints(), name) {
        Ok(array) => Ok(array.as_slice().unwrap().to_vec()),
        Err(error) => {
            Err(format!("{}: {}", error.code.name(), error.message.split_once(": ").unwrap_or_default().1))
        }
    }
}

#[test]
fn an_archive_gives_the_array_that_is_named() {
    let long: Vec<i64> = (0..20_000).collect();
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        let archive = archive_of(&[("a.npy", member(1, &[7])), ("b.npy", member(long.len(), &long))], method);
        assert_eq!(unpacked(&archive, Some("b")).as_ref(), Ok(&long));
        assert_eq!(unpacked(&archive, Some("a.npy")), Ok(vec![7]));
        assert_eq!(unpacked(&archive, Some("c")), Err(r#"io: it has no array "c", only "a", "b""#.into()));
        assert_eq!(unpacked(&archive, None), Err(r#"io: it holds several arrays: "a", "b""#.into()));
    }
}

#[test]
fn a_damaged_archive_never_gives_other_numbers() {
    for method in [CompressionMethod::Stored, CompressionMethod::Deflated] {
        let archive = archive_of(&[("a.npy", member(2, &[5, 6]))], method);
        for at in 0..archive.len() {
            assert!(unpacked(&archive[..at], None).is_err_and(|report| report.starts_with("io")));
            let mut changed = archive.clone();
            changed[at] ^= 0x7e;
            assert!(unpacked(&changed, None).ok().is_none_or(|numbers| numbers == [5, 6]));
        }
    }
}

#[test]
fn an_archive_that_claims_gigabytes_is_found_short() {
    let mut archive = archive_of(&[("a.npy", member(500_000_000, &[5]))], CompressionMethod::Deflated);
    let directory = archive.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    archive[directory + 24..][..4].copy_from_slice(&4_100_000_000u32.to_le_bytes());
    assert!(unpacked(&archive, None).unwrap_err().starts_with("io: \"a.npy\" is not whole"));
}
