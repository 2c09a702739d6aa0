//! The thin QR factorisation by Householder reflections, and least squares.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_on_the_left_in_place_with_conj as apply_block,
    apply_block_householder_sequence_transpose_on_the_left_in_place_with_conj as apply_transpose,
};
use faer::linalg::qr::no_pivoting::factor::{qr_in_place, qr_in_place_scratch, recommended_block_size};
use faer::linalg::triangular_inverse::invert_upper_triangular;
use faer::linalg::triangular_solve::solve_upper_triangular_in_place;
use faer::{Conj, Mat, Par};

use crate::matrix::{Matrix, MatrixFlaw, normaliser, store};
use crate::svd::Svd;

/// Finds `a = q r`, where `q` has orthonormal columns and `r` is upper triangular.
pub fn qr(a: Matrix, q: &mut [f64], r: &mut [f64]) -> Result<(), MatrixFlaw> {
    let (scale, k) = (normaliser(a.cells)?, a.rows.min(a.columns));
    let Qr { factors, blocks, mut scratch, .. } = Qr::of(a.scaled(|_| scale));
    store(factors.get(..k, ..), r);
    for (index, row) in r.chunks_exact_mut(a.columns).enumerate() {
        row[..index].fill(0.0);
        row[index..].iter_mut().for_each(|cell| *cell /= scale);
    }
    // Taken last first, a block of reflections changes only what lies below and right of its start.
    let mut basis = Mat::identity(a.rows, k);
    for start in (0..k).step_by(blocks.nrows()).rev() {
        let end = k.min(start + blocks.nrows());
        let (vectors, block) = (factors.get(start.., start..end), blocks.get(..end - start, start..end));
        let (rest, stack) = (basis.get_mut(start.., start..), MemStack::new(&mut scratch));
        apply_block(vectors, block, Conj::No, rest, Par::Seq, stack);
    }
    store(basis.as_ref(), q);
    Ok(())
}

/// Finds the shortest `x` that minimises the norm of `a x - b`. As in NumPy, singular values count as zero below
/// `max(rows, columns)` rounding errors of the largest.
pub fn least_squares(a: Matrix, b: &[f64], x: &mut [f64]) -> Result<(), MatrixFlaw> {
    let (scale, cutoff) = (normaliser(a.cells)?, a.rows.max(a.columns) as f64 * f64::EPSILON);
    let mut qr = Qr::of(a.scaled(|_| scale));
    if qr.rank == a.columns && qr.condition_bound() * cutoff < 1.0 {
        let mut rotated = Mat::from_fn(b.len(), 1, |row, _| b[row]);
        let (factors, stack) = (qr.factors.as_ref(), MemStack::new(&mut qr.scratch));
        apply_transpose(factors, qr.blocks.as_ref(), Conj::No, rotated.as_mut(), Par::Seq, stack);
        solve_upper_triangular_in_place(factors.get(..x.len(), ..), rotated.get_mut(..x.len(), ..), Par::Seq);
        x.iter_mut().zip(rotated.col_as_slice(0)).for_each(|(cell, found)| *cell = found * scale);
        return Ok(());
    }
    drop(qr);
    let Svd { u, s, v } = Svd::of(&a.scaled(|_| scale))?;
    x.fill(0.0);
    for k in (0..s.dim()).take_while(|&k| s[k] > cutoff * s[0]) {
        let weight = u.col_as_slice(k).iter().zip(b).map(|(u, b)| u * b).sum::<f64>() / s[k] * scale;
        x.iter_mut().zip(v.col_as_slice(k)).for_each(|(cell, v)| *cell += weight * v);
    }
    Ok(())
}

struct Qr {
    /// R on and above the diagonal, and the vectors of the reflections below it.
    factors: Mat<f64>,
    /// The triangular factor of each block of reflections, side by side.
    blocks: Mat<f64>,
    rank: usize,
    /// Enough to apply a block to a matrix as wide as this one.
    scratch: MemBuffer,
}

impl Qr {
    fn of(mut factors: Mat<f64>) -> Qr {
        let ((m, n), tuning) = (factors.shape(), Default::default());
        let mut blocks = Mat::zeros(recommended_block_size::<f64>(m, n), m.min(n));
        let mut scratch = MemBuffer::new(qr_in_place_scratch::<f64>(m, n, blocks.nrows(), Par::Seq, tuning));
        let info =
            qr_in_place(factors.as_mut(), blocks.as_mut(), Par::Seq, MemStack::new(&mut scratch), tuning);
        Qr { factors, blocks, rank: info.rank, scratch }
    }

    /// At least the ratio of the extreme singular values, for a matrix whose rank is its width.
    fn condition_bound(&self) -> f64 {
        let n = self.rank;
        let mut inverse = Mat::zeros(n, n);
        invert_upper_triangular(inverse.as_mut(), self.factors.get(..n, ..), Par::Seq);
        let norm =
            |upper: &Mat<f64>| (0..n).map(|j| upper.get(..j + 1, j).squared_norm_l2()).sum::<f64>().sqrt();
        norm(&self.factors) * norm(&inverse)
    }
}
