//! Each form of a table gives the right numbers, or a report that says where it is wrong.

use super::*;

fn outcome(read: fn(&str) -> Result<Array>, contents: impl AsRef<[u8]>) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    match read(file.path().to_str().unwrap()) {
        Ok(numbers) => numbers.as_value().to_string(),
        Err(error) => error.message.split_once(": ").unwrap().1.into(),
    }
}

#[test]
fn tables_are_read_as_people_save_them() {
    const CLEAN: &str = "[[1.5, -2.0], [30.0, 0.25]]";
    for form in [
        "1.5,-2\n30,0.25",
        "\u{feff}1.5, -2,\r\n\r\n,,\r\n30, .25,\r\n",
        "1.5,-2\n30,0.25\t\n",
        "1.5 -2\t\n30 0.25\t\n",
        "x,y\n(m2),1/s or less\n1.5,\u{2013}2\n30,0.25\n",
        "1.5\t-2\r30\t0.25\r",
        "sep=;\nLänge;Höhe\n1,5;\u{2212}2\n30;0,25\n",
        "# saved\n  1.5D+00   -2\n  3d1  25E-2  \n  # end\n",
        "Run 7 of 9\n\"x\n(m)\" y\n\"1.5\" -2\n30 0.25\n",
        "\"a;b\",\"c\"\n\"1,5\", \"-2\",\"\"\n\"30\",\"0,25\",\"\"\n",
        "2024-01-15\n25%,50%\n1.5,-2\n30,0.25\n",
    ] {
        assert_eq!(outcome(read_matrix, form), CLEAN, "{form:?}");
    }
    let wide = "\u{feff}1.5\t-2\r\n30\t0.25\r\n".encode_utf16();
    assert_eq!(outcome(read_matrix, wide.flat_map(u16::to_be_bytes).collect::<Vec<u8>>()), CLEAN);
    assert_eq!(outcome(read_matrix, b"L\xe4nge,b\n1.5,-2\n30,0.25\n"), CLEAN);
    assert_eq!(outcome(read_numbers, "1,5;2\n3,5;\n"), "[1.5, 2.0, 3.5]");
    assert_eq!(outcome(read_numbers, "x1\n1,2,3\n4,5\n6\n"), "[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]");
}

#[test]
fn doubtful_tables_are_refused() {
    for (form, report) in [
        ("x,y\n", "it holds no row of numbers"),
        ("1,2,3\r\n\r\n4,,6\r\n", "line 3, cell 2 is empty"),
        ("1,2,3\n4,5\n", "line 2 has 2 cells, but line 1 has 3"),
        ("1.5,2,3\n4\n", "line 2 has 1 cell, but line 1 has 3"),
        ("O.5,2\n3,4\n", "line 1, cell 1 is \"O.5\", which is not a number"),
        ("O.25\n3\n", "line 1, cell 1 is \"O.25\", which is not a number"),
        ("1;2\n3,4\n", "line 1, cell 1 is \"1;2\", which is not a number"),
        ("1.000,5;2.000,5\n3;4\n", "line 1, cell 1 is \"1.000,5\", which is not a number"),
        ("1 2\ntotal 3\n", "line 2, cell 1 is \"total\", which is not a number"),
        ("1,2\n#DIV/0!,4\n", "line 2, cell 1 is \"#DIV/0!\", which is not a number"),
        ("#N/A\n1\n", "line 1, cell 1 is \"#N/A\", which is not a number"),
        ("1,2\n3,4\t\n", "the comma in \"3,4\" could be a decimal point or could separate cells"),
        ("1,2;\n3,4;\n", "the comma in \"3,4\" could be a decimal point or could separate cells"),
        ("v\nn/a\n2\n", "line 2, cell 1 is \"n/a\", which is not a number"),
        ("v\n(1.5)\n2\n", "line 2, cell 1 is \"(1.5)\", which is not a number"),
        ("v\n１２\n2\n", "line 2, cell 1 is \"１２\", which is not a number"),
        ("x,y\n1 kg,$2\n2,3\n", "line 2, cell 1 is \"1 kg\", which is not a number"),
        ("x,y,z\nNA,2\n4,5,6\n", "line 2, cell 1 is \"NA\", which is not a number"),
        ("v\n1.5\n\"\"\n3\n", "line 3, cell 1 is empty"),
        ("\"\"\n", "line 1, cell 1 is empty"),
        ("1 1e999\n", "line 1, cell 2 is \"1e999\", which is not a number"),
        ("1,5;2.5\n", "line 1, cell 1 (\"1,5\") has a comma, but line 1, cell 2 (\"2.5\") has a point"),
        (
            "7;1,234\n",
            "the comma in line 1, cell 2 (\"1,234\") could be a decimal point or could group thousands",
        ),
    ] {
        assert_eq!(outcome(read_matrix, form), report, "{form:?}");
    }
}

#[test]
fn a_written_matrix_reads_back_exactly() {
    let folder = tempfile::tempdir().unwrap();
    let numbers = [f64::NAN, f64::NEG_INFINITY, 0.1 + 0.2, -0.0, 5e-324, f64::MAX];
    let [flat, square] = [1, 2].map(|dimensions| descriptors::array(descriptors::float(), dimensions));
    for (name, extents) in [("a.csv", [3, 2]), ("b.txt", [2, 3]), ("c.csv", [6, 1])] {
        let matrix = Array::from_slice(flat, &numbers)
            .unwrap()
            .reshape(square, Shape::new(&extents).unwrap())
            .unwrap();
        let path = folder.path().join(name).display().to_string();
        write_matrix(&path, &matrix).unwrap();
        assert_eq!(read_matrix(&path).unwrap().as_value().to_string(), matrix.as_value().to_string());
    }
}
