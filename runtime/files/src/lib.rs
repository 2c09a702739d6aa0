//! The file formats that spmd programs read and write. Every failure names its file, and every write
//! replaces its file whole or not at all.

#![forbid(unsafe_code)]

mod failure;
mod matrix_market;
pub mod npy;
pub mod plot;
mod replace;
mod source;
mod table;
mod text;
mod vtk;
mod xml;

pub use failure::writing;
pub use matrix_market::{Entries, read_mtx};
pub use replace::{StandardStream, Written, check_writable, discard_drafts, replace_file};
pub use table::{
    Table, TableLayout, column_numbers, column_texts, read_matrix, read_numbers, read_table, write_matrix,
};
pub use text::{Decoder, Lines, read_text, write_text};
pub use vtk::save_vtk;

/// In lower case, and empty if there is none.
fn extension(path: &str) -> String {
    std::path::Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
