//! Resolves names and infers types: syntax trees in, a typed tree and diagnostics out.

#![forbid(unsafe_code)]

pub mod tree;
pub mod types;
