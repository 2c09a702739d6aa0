//! Reads and writes files, on the worker's stack.

use spmd_abi::Primitive;
use spmd_value::{Result, Text};

use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![read_text, write_text];

fn read_text(rank: &Rank, path: &str) -> Result<Text> {
    rank.on_worker_stack(|| spmd_files::read_text(path))
}

fn write_text(rank: &Rank, path: &str, text: &str) -> Result<()> {
    rank.on_worker_stack(|| spmd_files::write_text(path, text))
}
