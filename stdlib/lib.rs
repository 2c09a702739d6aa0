//! The source of spmd's standard library.
