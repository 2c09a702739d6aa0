//! The primitives and hooks that work on one rank's own values.

mod arrays;
mod assertion;
mod complex;
mod data;
mod files;
pub mod hooks;
mod numbers;
mod numerics;
mod plots;
mod ranges;
mod settings;
mod text;

use spmd_abi::Primitive;

pub const PRIMITIVES: &[&[Primitive]] = &[
    arrays::PRIMITIVES,
    assertion::PRIMITIVES,
    complex::PRIMITIVES,
    data::PRIMITIVES,
    files::PRIMITIVES,
    numbers::PRIMITIVES,
    numerics::PRIMITIVES,
    plots::PRIMITIVES,
    ranges::PRIMITIVES,
    settings::PRIMITIVES,
    text::PRIMITIVES,
];
