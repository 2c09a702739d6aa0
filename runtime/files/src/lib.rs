//! The file formats that spmd programs read and write. Every failure names its file, and every write
//! replaces its file whole or not at all.

#![forbid(unsafe_code)]

mod failure;
mod replace;
mod text;

pub use text::{read_text, write_text};
