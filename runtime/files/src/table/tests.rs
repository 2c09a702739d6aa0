//! Each form of a table gives the right numbers, or a report that says where it is wrong.

use super::*;

type Read = fn(&str, TableLayout) -> Result<Array>;

fn attempt(read: Read, contents: impl AsRef<[u8]>, layout: TableLayout) -> Result<Array> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    read(file.path().to_str().unwrap(), layout)
}

fn outcome(read: Read, contents: impl AsRef<[u8]>) -> String {
    match attempt(read, contents, TableLayout::default()) {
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
        "1.5 -2 # calm, dry\n30\t0.25 #wet; \"very\n",
        "% run 12\n1.5,-2,  # calm\n#7,8\n#OLD\n30,0.25\n",
        "##########\n#STEPS 100\n#X Y\n1.5 -2\n#PART 2 3\n30 0.25\n#END\n",
        "x\t\ty\n1.5\t\t-2\n30.000000\t0.25\n",
        "1.5  -2\n30\t  0.25\n",
        "1.5,\t-2\n30,\t0.25\n",
        "\"x\" \"y\"\n\"1\" 1.5 -2\n\"b c\" 30 0.25\n",
        "\"x\",\"y\"\n\"1\",1.5,-2\n\"2\",30,0.25\n",
        "\"in\n2023\",\"in\n2024\"\n1.5,-2\n30,0.25\n",
        "Results, final\n1.5,-2\n30,0.25\n",
        "Results,\n,\nSample #,NA\n-,nA\n1.5,-2\n30,0.25\n",
        "Rate,2.5,Hz\nx,y\n1.5,-2\n30,0.25\n",
        "*******\nResults\n*******\ntime (s)  mass (g)\n--------  --------\n1.5 -2\n30 0.25\n",
        "15.01.2024\nOperator:\tAda\tLab B\n1.5\t-2\n30\t0.25\n",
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
        ("1;2\n3,4\n", "line 2 has 1 cell, but line 1 has 2"),
        ("1.000,5;2.000,5\n3;4\n", "line 1, cell 1 is \"1.000,5\", which is not a number"),
        ("1 2\ntotal 3\n", "line 2, cell 1 is \"total\", which is not a number"),
        ("1,2\n#DIV/0!,4\n", "line 2, cell 1 is \"#DIV/0!\", which is not a number"),
        ("#N/A\n1\n", "line 1, cell 1 is \"#N/A\", which is not a number"),
        ("1,2\n3,4\t\n", "line 2 (\"3,4\") could be one number or several"),
        ("1,2;\n3,4;\n", "line 1 (\"1,2\") could be one number or several"),
        ("v\nn/a\n2\n", "line 2, cell 1 is \"n/a\", which is not a number"),
        ("v\n(1.5)\n2\n", "line 2, cell 1 is \"(1.5)\", which is not a number"),
        ("v\n１２\n2\n", "line 2, cell 1 is \"１２\", which is not a number"),
        ("x,y\n1 kg,$2\n2,3\n", "line 2, cell 1 is \"1 kg\", which is not a number"),
        ("x,y,z\nNA,2\n4,5,6\n", "line 3 has 3 cells, but line 2 has 2"),
        ("x,y,z\n1,2,\n3,4,\n", "the header in line 1 has 3 cells, but line 2 has 2"),
        ("Title,,\nx,y,z\n1,2,\n", "the header in line 2 has 3 cells, but line 3 has 2"),
        ("x, y\n\n1,5,2,5\n", "the header in line 1 has 2 cells, but line 3 has 4"),
        ("x,y\n1,5,2,5\n", "the header in line 1 has 2 cells, but line 2 has 4"),
        ("x\ty\tz\n1\t\t3\n4\t\t6\n", "the header in line 1 has 3 cells, but line 2 has 2"),
        ("1\t\t3\n4\t5\t\n", "line 1, cell 2 is empty"),
        ("1\t2\t3\n4\t\t6\n", "line 2, cell 2 is empty"),
        ("1 200\t7\n", "line 1, cell 1 is \"1 200\", which is not a number"),
        (",0,1\n5,2,3\n", "line 1, cell 1 is empty"),
        ("\"x\n1\n2\n", "line 1 opens a quote that is never closed"),
        ("Preis\n1,5\n2,25\n", "line 2 (\"1,5\") could be one number or several"),
        ("n\n950\n1,200\n", "line 3 (\"1,200\") could be one number or several"),
        ("n\n1 200\n3 400\n", "line 2 (\"1 200\") could be one number or several"),
        ("1,50\n2,05\n", "line 2 (\"2,05\") could be one number or several"),
        (
            "1;700\n2;8.000\n",
            "the point in line 2, cell 2 (\"8.000\") could be a decimal point or could group thousands",
        ),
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
fn headings_of_every_width_are_passed_over() {
    for (form, numbers) in [
        ("Run 7\nmass\n(kg)\n1\n2\n", "[[1.0], [2.0]]"),
        ("Results (2024)\nmass\n1\n2\n", "[[1.0], [2.0]]"),
        ("Results\nmass (kg)\n1\n2\n", "[[1.0], [2.0]]"),
        ("Date: 2024-01-15\n1,5\n", "[[1.0, 5.0]]"),
        ("error\n1\n2\n", "[[1.0], [2.0]]"),
        ("My results\nstep error\n1 2\n", "[[1.0, 2.0]]"),
        ("D1,E2\n1,2\n", "[[1.0, 2.0]]"),
        ("O16,O18\n1,2\n", "[[1.0, 2.0]]"),
        ("<18,18-65\n1,2\n", "[[1.0, 2.0]]"),
        ("Results\n\nmass\n1\n2\n", "[[1.0], [2.0]]"),
        ("Results, final\nMass in kg\n1\n2\n", "[[1.0], [2.0]]"),
        ("#####\n#MASS\n1\n2\n", "[[1.0], [2.0]]"),
        ("\"in\n2023\n\"\n1\n2\n", "[[1.0], [2.0]]"),
        ("sep=;\n1,5\n2\n", "[[1.5], [2.0]]"),
        ("Title\n\n1,5\n", "[[1.0, 5.0]]"),
        ("Title\n1,5\n2.5,3\n", "[[1.0, 5.0], [2.5, 3.0]]"),
        ("x y\n1,5 2\n3 4\n", "[[1.5, 2.0], [3.0, 4.0]]"),
        (",0,1\n0,7,8\n", "[[0.0, 7.0, 8.0]]"),
        ("\"\",\"x\"\n\"1\",7\n", "[[1.0, 7.0]]"),
        ("NA,-nan(ind)\n1,2\n", "[[nan, nan], [1.0, 2.0]]"),
    ] {
        assert_eq!(outcome(read_matrix, form), numbers, "{form:?}");
    }
}

#[test]
fn no_line_that_could_be_data_is_skipped() {
    for (form, line) in [
        ("name,v\nada,1\nbo,2\n3\n", 2),
        ("name v\nada 1\nbo 2\n3\n", 2),
        ("ada,1,2\n3,4\n", 1),
        ("ada 1 2\n3 4\n", 1),
        ("x 2 # first\n3 4\n", 1),
        ("about 1.5\n2\n", 1),
        ("v\nabout 1\n2\n", 2),
        ("v\ntrace\n2\n", 2),
        ("Mass (g)\ntoo low\n2\n", 2),
        ("n/a\n2\n", 1),
        ("a,b\nerror,error\n1,2\n", 2),
        ("v\ntrace\nlow (est.)\n2\n", 2),
        ("5kg\n2\n", 1),
        ("a,b\n<LOD,trace\n1,2\n", 2),
        ("a,b\nErr:502,Err:502\n1,2\n", 2),
        ("a,b,c\nlow,2\n1,2,3\n", 2),
        ("$5,$6\n1,2\n", 1),
        ("1.5kg,2.5kg\n1,2\n", 1),
        ("?,?\n1,2\n", 1),
        ("***** *****\n1 2\n", 1),
        ("x y\n**********\n1 2\n", 2),
        ("-11.25-12.50\n1 2\n", 1),
        ("100.00200.00\n1 2\n", 1),
        ("1.0-120 2.0-120\n1 2\n", 1),
        ("1.#INF -1.#IND\n1 2\n", 1),
        ("１．５\n2\n", 1),
        ("#NB;4\n1;2\n", 1),
        ("1;2\n#SAKNAS;#SAKNAS\n", 2),
        ("1,2\n#####,4\n", 2),
        ("1;2;3\n#NB;4;n/a\n", 2),
        ("1\n#####\n2\n", 2),
        ("1 2\n3 #N/A\n", 2),
        ("1\t2\n3\t#####\n", 2),
    ] {
        for read in [read_matrix, read_numbers] {
            let report = outcome(read, form);
            assert!(report.starts_with(&format!("line {line}, cell ")), "{form:?}: {report}");
        }
    }
}

#[test]
fn the_argument_that_an_error_names_settles_it() {
    let skip = |lines| TableLayout { skip: Some(lines), separator: None };
    let separator = |text| TableLayout { skip: None, separator: Some(text) };
    for (form, advice, layout, numbers) in [
        ("year,2020\n1,2\n", "`skip = 1`", skip(1), "[[1.0, 2.0]]"),
        ("v\rpending\r\r7\r", "`skip = 3`", skip(3), "[[7.0]]"),
        ("2\n1 2\n3 4\n", "`skip = 1`", skip(1), "[[1.0, 2.0], [3.0, 4.0]]"),
        ("x,y\n1,2,3\n", "`skip = 1`", skip(1), "[[1.0, 2.0, 3.0]]"),
        ("\"Title\n7\n", "`skip = 1`", skip(1), "[[7.0]]"),
        ("Preis\n1,5\n", "`separator = \";\"`", separator(";"), "[[1.5]]"),
        ("Edges\n1,5\n", "`separator = \",\"`", separator(","), "[[1.0, 5.0]]"),
        ("1;8.125\n", "`separator = \";\"`", separator(";"), "[[1.0, 8.125]]"),
        ("1\t\t3\n4\t5\t\n", "`separator = \" \"`", separator(" "), "[[1.0, 3.0], [4.0, 5.0]]"),
        ("1,5 2,5\n", "`separator`", separator(" "), "[[1.5, 2.5]]"),
        ("x|y\n1|2\n|\n", "`separator`", separator("|"), "[[1.0, 2.0]]"),
    ] {
        let help = attempt(read_matrix, form, TableLayout::default()).unwrap_err().help;
        assert!(help.contains(advice), "{form:?}: {help}");
        assert_eq!(attempt(read_matrix, form, layout).unwrap().as_value().to_string(), numbers);
    }
    for layout in [skip(-1), separator(""), separator(",,"), separator("."), separator("é")] {
        assert_eq!(attempt(read_matrix, "1\n", layout).unwrap_err().code, ErrorCode::InvalidArgument);
    }
}

#[test]
fn any_mixture_of_pieces_is_read_or_refused_without_a_panic() {
    const PIECES: [&str; 20] = [
        "1", "0", "2.5", "é", "NA", ",", ";", "\t", " ", "\"", "\n", "\n", "\r", "#", "#NB", "%", "*", "-",
        "\u{feff}", "\u{a0}",
    ];
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let form: String = (0..rng.usize(..12)).map(|_| PIECES[rng.usize(..PIECES.len())]).collect();
        match attempt(read_matrix, &form, TableLayout::default()) {
            Ok(matrix) => {
                assert_eq!(outcome(read_numbers, &form).split(',').count(), matrix.count(), "{form:?}")
            }
            Err(error) => assert_eq!(error.code, ErrorCode::Io, "{form:?}"),
        }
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
        assert_eq!(
            read_matrix(&path, TableLayout::default()).unwrap().as_value().to_string(),
            matrix.as_value().to_string()
        );
    }
}

/// Each column after its name, with `|` after each cell.
fn columns_of(contents: impl AsRef<[u8]>) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, contents).unwrap();
    match read_table(file.path().to_str().unwrap(), TableLayout::default()) {
        Ok(table) => {
            let columns =
                table.names.iter().zip(&table.columns).map(|(name, cells)| format!("{name}: {cells}"));
            columns.collect::<Vec<_>>().join(" ").replace('\0', "|")
        }
        Err(error) => error.message.split_once(": ").unwrap().1.into(),
    }
}

#[test]
fn tables_with_text_are_read_as_people_save_them() {
    for form in [
        "town,size\n\"Bern, CH\",2\nOslo,\n",
        "\u{feff}town;size;\r\n\r\n;;\r\nBern, CH; 2;\r\nOslo",
        "sep=|\ntown|size\nBern, CH|2\n Oslo |\n",
        "#saved; today\n% by \"me\ntown\tsize\nBern, CH\t2\n# closed, for now\n#END\nOslo\t\n",
        "Towns of Europe,\n,\ntown,size\n\"Bern, CH\" ,2\nOslo,\n",
        "Towns, all\ntown;size\nBern, CH;2\nOslo;\n",
        "town   size\n\"Bern, CH\"  2\nOslo\n",
    ] {
        assert_eq!(columns_of(form), "town: Bern, CH|Oslo| size: 2||", "{form:?}");
    }
    for (form, columns) in [
        ("#,note\n#1,\" a\n# b \"\n#N/A,x;y\n", "#: #1|#N/A| note:  a\n# b |x;y|"),
        ("\"x\" \"y\"\n\"r\" 1 2\n", ": r| x: 1| y: 2|"),
        ("full name\nAda King Lovelace\n\"\"\nEuler\n#7\n", "full name: Ada King Lovelace||Euler|#7|"),
        ("a,b\n", "a:  b: "),
    ] {
        assert_eq!(columns_of(form), columns);
    }
}

#[test]
fn doubtful_tables_with_text_are_refused() {
    for (form, report) in [
        (&b"a,b\n1,2\n3,4,5\n"[..], "line 3 has 3 cells, but the header in line 1 names 2"),
        (b"price\n3,5\n", "line 2 has 2 cells, but the header in line 1 names 1"),
        (b"Staff\nfirst;last\nAda;King\n", "line 2 has 2 cells, but the header in line 1 names 1"),
        (b"full name\nAda King\n", "line 1 could name one column or 2"),
        (b"# x,y\n1,2\n3,4\n", "line 2 has only numbers, below a comment that could be the header"),
        (b"a,b\nZ\xfcrich,1\n", "line 2 is not UTF-8 text"),
        (b"a,b\n\"x,1\n", "line 2 opens a quote that is never closed"),
        (b"# nothing\n", "it holds no header"),
    ] {
        assert_eq!(columns_of(form), report);
    }
}

#[test]
fn cutting_a_line_agrees_with_the_parser() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let cells: Vec<String> = (0..9)
            .map(|_| (0..random.usize(..20)).map(|_| random.choice(['a', 'é', ' ', ',']).unwrap()).collect())
            .collect();
        let written =
            cells.iter().map(|cell| if cell.contains(',') { format!("\"{cell}\"") } else { cell.clone() });
        let row = written.collect::<Vec<_>>().join(",");
        // A space before a quote is left to the parser.
        let [cut, parsed] =
            ["", " "].map(|space| columns_of(format!("0,1,2,3,4,5,6,7,8,z\n{row},{space}\"x\"")));
        assert!(cut == parsed && cut.ends_with("z: x|"), "{row}: {cut}");
    }
}

#[test]
fn a_long_table_keeps_every_cell() {
    const TOWNS: [&str; 3] = ["Oslo", "B", "New York"];
    // The later rows are longer than the first ones promise, and their numbers have more digits than a float holds.
    let count = |row: u64| if row < 17_000 { row } else { row.pow(4) };
    let rows: String =
        (0..20_000).map(|row| format!("{},{}\n", count(row), TOWNS[row as usize % 3])).collect();
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("count,town\n{rows}")).unwrap();
    let table = read_table(file.path().to_str().unwrap(), TableLayout::default()).unwrap();
    let counts = column_numbers("", &table.columns[0], 0, table.lines.as_slice().unwrap(), false).unwrap();
    assert!(counts.as_slice::<f64>().unwrap().iter().copied().eq((0..20_000).map(|row| count(row) as f64)));
    let towns = column_texts(&table.columns[1], table.lines.len()).unwrap();
    assert!(towns.iter().map(|town| town.get::<&str>().unwrap()).eq(TOWNS.into_iter().cycle().take(20_000)));
}
