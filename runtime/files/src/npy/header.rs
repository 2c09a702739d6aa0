//! The header of a `.npy` file: a signature, a version, a length, and a Python dict with three fixed keys.

use std::io::{ErrorKind, Read};

use itertools::Itertools;
use spmd_abi::Type;
use spmd_value::{Result, quote_text};

use crate::failure::{reading, unreadable};

pub struct NpyHeader {
    /// NumPy's code for the element type, such as `f8`.
    pub code: String,
    /// Whether the byte order is not this machine's.
    pub swapped: bool,
    pub fortran_order: bool,
    pub extents: Vec<usize>,
    /// Where the elements start.
    pub offset: u64,
}

impl NpyHeader {
    /// Reads from the start of a file.
    pub fn read(path: &str, file: &mut dyn Read) -> Result<NpyHeader> {
        let mut take = |length: usize| {
            let mut bytes = vec![0; length];
            file.read_exact(&mut bytes).map(|()| bytes).map_err(|error| match error.kind() {
                ErrorKind::UnexpectedEof => unreadable(path, "it is too short to be a .npy file"),
                _ => reading(path, error),
            })
        };
        let start = take(SIGNATURE.len() + 2)?;
        let width = match start.strip_prefix(SIGNATURE) {
            Some([1, _]) => 2,
            Some([2 | 3, _]) => 4,
            _ if start.starts_with(super::archive::SIGNATURE) => {
                return Err(unreadable(path, "it is an archive, such as .npz, and not a .npy file")
                    .with_help(
                        "`load` reads a whole array of an archive; to read blocks, save it with `numpy.save`",
                    ));
            }
            _ => {
                return Err(
                    unreadable(path, "it is not a .npy file").with_help("`read_matrix` reads tables of text")
                );
            }
        };
        let length = take(width)?.iter().rev().fold(0, |length, &byte| length << 8 | usize::from(byte));
        let damaged = || unreadable(path, "its .npy header is damaged");
        if length > LONGEST {
            return Err(damaged());
        }
        let dict = String::from_utf8_lossy(&take(length)?).replace('"', "'").replace(char::is_whitespace, "");
        if dict.contains("'descr':[") {
            return Err(unreadable(path, "it holds records, and not numbers"));
        }
        NpyHeader::parse(&dict, (start.len() + width + length) as u64).ok_or_else(damaged)
    }

    /// The header of an array in row-major order, padded as NumPy pads it.
    pub fn encode(element: &Type, extents: &[usize]) -> Vec<u8> {
        let order = if element.size == 1 { '|' } else { NATIVE };
        let shape = extents.iter().join(", ") + if extents.len() == 1 { "," } else { "" };
        let dict = format!(
            "{{'descr': '{order}{}', 'fortran_order': False, 'shape': ({shape}), }}",
            code_of(element)
        );
        let before = SIGNATURE.len() + 4;
        let width = (before + dict.len() + 1).next_multiple_of(64) - before - 1;
        [SIGNATURE, &[1, 0], &(width as u16 + 1).to_le_bytes(), format!("{dict:width$}\n").as_bytes()]
            .concat()
    }

    pub fn holds(&self, element: &Type) -> bool {
        self.code == code_of(element)
    }

    /// The element type as a program writes it, if there is one.
    pub fn element_name(&self) -> Option<&'static str> {
        TYPES.iter().find(|(code, _)| *code == self.code).map(|(_, name)| *name)
    }

    /// The element type as NumPy's users know it.
    pub fn numpy_name(&self) -> String {
        let kinds = [("f", "float"), ("i", "int"), ("u", "uint"), ("c", "complex")];
        let sized = kinds.iter().find_map(|(letter, name)| {
            Some(format!("{name}{}", 8 * u32::from(self.code.strip_prefix(letter)?.parse::<u8>().ok()?)))
        });
        sized.unwrap_or_else(|| if self.code == "b1" { "bool".into() } else { quote_text(&self.code) })
    }

    /// `dict` has no spaces, and only single quotes.
    fn parse(dict: &str, offset: u64) -> Option<NpyHeader> {
        let between = |before: &str, after: &[char]| Some(dict.split_once(before)?.1.split_once(after)?.0);
        let descriptor = between("'descr':'", &['\''])?;
        let extents = between("'shape':(", &[')'])?.split_terminator(',');
        Some(NpyHeader {
            code: descriptor.trim_start_matches(['<', '>', '=', '|']).into(),
            swapped: descriptor.starts_with(['<', '>']) && !descriptor.starts_with(NATIVE),
            fortran_order: match between("'fortran_order':", &[',', '}'])? {
                "True" => true,
                "False" => false,
                _ => return None,
            },
            // Python 2 wrote an `L` after each.
            extents: extents
                .map(|extent| extent.trim_end_matches('L').parse().ok())
                .collect::<Option<_>>()?,
            offset,
        })
    }
}

const SIGNATURE: &[u8] = b"\x93NUMPY";
const NATIVE: char = if cfg!(target_endian = "little") { '<' } else { '>' };
/// Only a record type needs a longer header.
const LONGEST: usize = 1 << 20;

/// NumPy's code for each element type.
const TYPES: [(&str, &str); 12] = [
    ("f8", "float"),
    ("f4", "f32"),
    ("i8", "int"),
    ("i4", "i32"),
    ("i2", "i16"),
    ("i1", "i8"),
    ("u8", "u64"),
    ("u4", "u32"),
    ("u2", "u16"),
    ("u1", "u8"),
    ("c16", "complex"),
    ("b1", "bool"),
];

fn code_of(element: &Type) -> &'static str {
    TYPES.iter().find(|(_, name)| *name == element.name).expect("every scalar type has a code").0
}
