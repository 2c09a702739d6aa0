//! The source of spmd's standard library, embedded so that the `spmd` command is one file.

#![forbid(unsafe_code)]

#[derive(Clone, Copy, Debug)]
pub struct LibraryFile {
    /// Without its folder or extension: `linalg`.
    pub name: &'static str,
    /// Within the library: `std/linalg.spmd`.
    pub path: &'static str,
    pub text: &'static str,
}

macro_rules! embed {
    ($folder:literal, $name:literal) => {
        LibraryFile {
            name: $name,
            path: concat!($folder, "/", $name, ".spmd"),
            text: include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/", $folder, "/", $name, ".spmd")),
        }
    };
}

/// The files that together form the scope that every program sees, in the order of their names.
pub const PRELUDE: &[LibraryFile] = include!(concat!(env!("OUT_DIR"), "/prelude.rs"));

/// What `import std.NAME` can name, in the order of the names.
pub const STANDARD: &[LibraryFile] = include!(concat!(env!("OUT_DIR"), "/std.rs"));

/// What `spmd doc` says of each error code.
pub const ERROR_NOTES: &str = include_str!("manual/errors.md");

/// What it says of keywords, operators and built-in types.
pub const LANGUAGE_NOTES: &str = include_str!("manual/language.md");

/// What it says of the MPI names that are in no `@mpi(…)`.
pub const MPI_NOTES: &str = include_str!("manual/mpi.md");
