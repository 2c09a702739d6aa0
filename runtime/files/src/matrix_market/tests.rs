//! Each kind of file gives its entries, or a report that names the line.

use super::read_mtx;

fn outcome(kind: &str, rest: &str) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("\u{feff}%%MatrixMarket matrix {kind}\r\n{rest}")).unwrap();
    match read_mtx(file.path().to_str().unwrap()) {
        Ok(read) => format!("{:?} {:?} {:?}", read.row, read.column, read.value),
        Err(error) => error.message.split_once(": ").unwrap().1.into(),
    }
}

#[test]
fn every_kind_gives_all_its_entries() {
    for (kind, rest, entries) in [
        (
            "coordinate real general",
            "% a\n\n 2 3 2\n2\t3  1.5D+01 \n%\n1 1 -inf",
            "[1, 0] [2, 0] [15.0, -inf]",
        ),
        (
            "Coordinate Pattern Symmetric",
            "3 3 3\n2 1\n2 2\n1 3\n",
            "[1, 1, 0, 0, 2] [0, 1, 2, 1, 0] [1.0, 1.0, 1.0, 1.0, 1.0]",
        ),
        ("array integer general", "2 2\n1\n2\n3\n4\n", "[0, 1, 0, 1] [0, 0, 1, 1] [1.0, 2.0, 3.0, 4.0]"),
        ("array real symmetric", "2 2\n1\n2\n3\n", "[0, 1, 1, 0] [0, 0, 1, 1] [1.0, 2.0, 3.0, 2.0]"),
        ("array real skew-symmetric", "2 2\n5\n", "[1, 0] [0, 1] [5.0, -5.0]"),
        ("array real general", "0 900000000000000000\n", "[] [] []"),
    ] {
        assert_eq!(outcome(kind, rest), entries);
    }
}

#[test]
fn a_flawed_file_is_refused() {
    const REAL: &str = "coordinate real general";
    for (kind, rest, report) in [
        (REAL, "9 9 900000000000000000\n1 1 1\n", "it announces 900000000000000000 entries, but has only 1"),
        (
            "array real general",
            "4000000000 4000000000\n",
            "it announces 16000000000000000000 entries, but has only 0",
        ),
        (REAL, "2 2 1\n1 1 1\n2 2 1\n", "line 4 is past the 1 entries that the file announces"),
        (REAL, "2 2 1\n0 1 1\n", "line 3 has the entry (0, 1), outside a matrix of 2 × 2"),
        (REAL, "2 2 1\n1 1 1,5\n", "line 3 is \"1 1 1,5\", and not a row, a column and a number"),
        (REAL, "2 2 1\n1 1 2 3\n", "line 3 is \"1 1 2 3\", and not a row, a column and a number"),
        (REAL, "2 2\n", "line 2 is \"2 2\", and not the numbers of rows, columns and entries"),
        (REAL, "% only this\n", "it ends before the matrix's size"),
        ("coordinate complex general", "", "line 1 says \"complex\", and not `real`, `integer` or `pattern`"),
        ("array real symmetric", "2 3\n", "line 2 makes a symmetric matrix 2 × 3"),
        (
            "coordinate pattern symmetric",
            "2 2 2\n1 2\n2 1\n",
            "line 3 has the mirror image of the entry (2, 1), which is there too",
        ),
    ] {
        assert_eq!(outcome(kind, rest), report);
    }
}
