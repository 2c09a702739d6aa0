//! Factorisations of a symmetric matrix, of which only the lower triangle is read.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::evd::{
    ComputeEigenvectors, SelfAdjointEvdParams, self_adjoint_evd, self_adjoint_evd_scratch,
};
use faer::{Auto, Mat, Par};

use crate::matrix::{DIVIDE_FROM, Matrix, MatrixFlaw, largest, normaliser, store};

/// Finds the lower triangular `l` whose product with its transpose is `a`.
pub fn cholesky(a: Matrix, l: &mut [f64]) -> Result<(), MatrixFlaw> {
    let (n, tuning) = (a.rows, Default::default());
    lower_normaliser(a)?;
    let mut factor = a.scaled(|_| 1.0);
    let mut scratch = MemBuffer::new(cholesky_in_place_scratch::<f64>(n, Par::Seq, tuning));
    cholesky_in_place(factor.as_mut(), Default::default(), Par::Seq, MemStack::new(&mut scratch), tuning)
        .map_err(|_| MatrixFlaw::NotPositiveDefinite)?;
    (0..n).for_each(|column| factor.col_as_slice_mut(column)[..column].fill(0.0));
    store(factor.as_ref(), l);
    Ok(())
}

/// Finds the eigenvalues in ascending order, and their unit eigenvectors as columns.
pub fn eigh(a: Matrix, values: &mut [f64], vectors: &mut [f64]) -> Result<(), MatrixFlaw> {
    let (n, scale) = (a.rows, lower_normaliser(a)?);
    let tuning = SelfAdjointEvdParams { recursion_threshold: DIVIDE_FROM, ..Auto::<f64>::auto() }.into();
    let (scaled, mut diagonal, mut basis) = (a.scaled(|_| scale), Diag::zeros(n), Mat::zeros(n, n));
    let mut scratch =
        MemBuffer::new(self_adjoint_evd_scratch::<f64>(n, ComputeEigenvectors::Yes, Par::Seq, tuning));
    let stack = MemStack::new(&mut scratch);
    self_adjoint_evd(scaled.as_ref(), diagonal.as_mut(), Some(basis.as_mut()), Par::Seq, stack, tuning)
        .map_err(|_| MatrixFlaw::NoConvergence)?;
    values.iter_mut().enumerate().for_each(|(index, value)| *value = diagonal[index] / scale);
    store(basis.as_ref(), vectors);
    Ok(())
}

fn lower_normaliser(a: Matrix) -> Result<f64, MatrixFlaw> {
    let of_rows: Vec<f64> = (0..a.rows).map(|row| largest(&a.row(row)[..=row])).collect();
    normaliser(&of_rows)
}
