//! The first line of a Matrix Market file, such as `%%MatrixMarket matrix coordinate real general`.

use spmd_value::quote_text;

#[derive(Clone, Copy)]
pub struct Banner {
    /// Whether each entry has its row and column. Otherwise all are there, column by column.
    pub has_coordinates: bool,
    /// A pattern has none.
    pub has_values: bool,
    pub symmetry: Symmetry,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Symmetry {
    General,
    Symmetric,
    Skew,
}

impl Banner {
    /// The error is what is wrong with the line.
    pub fn parse(line: &str) -> Result<Banner, String> {
        let words: Vec<String> = line.split_whitespace().take(6).map(str::to_ascii_lowercase).collect();
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let ["%%matrixmarket" | "%matrixmarket", "matrix", format, field, symmetry] = words[..] else {
            return Err("is not a banner such as `%%MatrixMarket matrix coordinate real general`".into());
        };
        let unknown = |word, known| Err(format!("says {}, and not {known}", quote_text(word)));
        let has_coordinates = match format {
            "coordinate" => true,
            "array" => false,
            _ => return unknown(format, "`coordinate` or `array`"),
        };
        let has_values = match field {
            "real" | "double" | "integer" | "unsigned-integer" => true,
            "pattern" if has_coordinates => false,
            _ if has_coordinates => return unknown(field, "`real`, `integer` or `pattern`"),
            _ => return unknown(field, "`real` or `integer`"),
        };
        let symmetry = match symmetry {
            "general" => Symmetry::General,
            "symmetric" | "hermitian" => Symmetry::Symmetric,
            "skew-symmetric" => Symmetry::Skew,
            _ => return unknown(symmetry, "`general`, `symmetric` or `skew-symmetric`"),
        };
        Ok(Banner { has_coordinates, has_values, symmetry })
    }

    /// The first row that a dense file has of a column.
    pub fn first_row(self, column: i64) -> i64 {
        match self.symmetry {
            Symmetry::General => 0,
            Symmetry::Symmetric => column,
            Symmetry::Skew => column + 1,
        }
    }

    /// How many entries a dense file has.
    pub fn dense_count(self, rows: i64, columns: i64) -> i128 {
        let (rows, columns) = (i128::from(rows), i128::from(columns));
        match self.symmetry {
            Symmetry::General => rows * columns,
            Symmetry::Symmetric => rows * (rows + 1) / 2,
            Symmetry::Skew => rows * (rows - 1) / 2,
        }
    }
}
