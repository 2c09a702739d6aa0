//! The file formats that spmd programs read and write. Every failure names its file, and every write of a
//! format replaces its file whole or not at all. Any call may block.

#![forbid(unsafe_code)]

mod bytes;
mod failure;
mod folder;
mod line_block;
mod matrix_market;
pub mod npy;
pub mod plot;
mod replace;
pub mod shared;
mod source;
mod table;
mod text;
mod vtk;
mod xml;

pub use bytes::{append_text, read_bytes, write_bytes};
pub use failure::{shown, writing};
pub use folder::{exists, list_dir, make_dir, remove_file};
pub use line_block::read_line_block;
pub use matrix_market::{Triplets, read_mtx};
pub use replace::{LeftToWrite, StandardStream, check_writable, discard_drafts, replace_file};
pub use table::{
    Table, TableLayout, column_numbers, column_texts, read_matrix, read_numbers, read_table, write_matrix,
};
pub use text::{Decoder, Lines, read_text};
pub use vtk::save_vtk;

/// In lower case, and empty if there is none.
fn extension(path: &str) -> String {
    std::path::Path::new(path).extension().unwrap_or_default().to_string_lossy().to_lowercase()
}
