//! The product of two matrices.

use faer::linalg::matmul::matmul;
use faer::traits::ComplexField;
use faer::{Accum, MatMut, MatRef, Par};

/// A type whose matrices can be multiplied.
pub trait Gemm: Sized {
    /// The matrices are row-major, and m × k, k × n and m × n. With two or more rows and columns in the product, a row's
    /// bits do not depend on the other rows.
    fn gemm(extents: [usize; 3], left: &[Self], right: &[Self], product: &mut [Self]);
}

impl Gemm for f64 {
    fn gemm(extents: [usize; 3], left: &[f64], right: &[f64], product: &mut [f64]) {
        multiply(extents, left, right, product, 1.0);
    }
}

impl Gemm for f32 {
    fn gemm(extents: [usize; 3], left: &[f32], right: &[f32], product: &mut [f32]) {
        multiply(extents, left, right, product, 1.0);
    }
}

fn multiply<T: ComplexField>([m, k, n]: [usize; 3], left: &[T], right: &[T], product: &mut [T], one: T) {
    let (left, right) = (MatRef::from_row_major_slice(left, m, k), MatRef::from_row_major_slice(right, k, n));
    matmul(MatMut::from_row_major_slice_mut(product, m, n), Accum::Replace, left, right, one, Par::Seq);
}
