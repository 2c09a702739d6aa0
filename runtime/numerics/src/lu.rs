//! Solutions, inverses and determinants, from the LU factorisation with partial pivoting.

use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::lu::partial_pivoting::{factor, inverse};
use faer::linalg::triangular_solve::{solve_unit_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::perm::PermRef;
use faer::{Mat, Par};

use crate::matrix::{Matrix, MatrixFlaw, largest, normaliser, store};

/// Finds the `x` for which `a x = b`.
pub fn solve(a: Matrix, b: &[f64], x: &mut [f64]) -> Result<(), MatrixFlaw> {
    let lu = Lu::of(a)?.regular()?;
    let mut solution = Mat::from_fn(b.len(), 1, |row, _| b[lu.order[row]] * lu.scales[lu.order[row]]);
    solve_unit_lower_triangular_in_place(lu.factors.as_ref(), solution.as_mut(), Par::Seq);
    solve_upper_triangular_in_place(lu.factors.as_ref(), solution.as_mut(), Par::Seq);
    x.copy_from_slice(solution.col_as_slice(0));
    Ok(())
}

pub fn inverse(a: Matrix, cells: &mut [f64]) -> Result<(), MatrixFlaw> {
    let (lu, n) = (Lu::of(a)?.regular()?, a.rows);
    let (mut result, factors) = (Mat::zeros(n, n), lu.factors.as_ref());
    let mut scratch = MemBuffer::new(inverse::inverse_scratch::<usize, f64>(n, Par::Seq));
    let order = PermRef::new_checked(&lu.order, &lu.places, n);
    inverse::inverse(result.as_mut(), factors, factors, order, Par::Seq, MemStack::new(&mut scratch));
    for (column, scale) in lu.scales.iter().enumerate() {
        result.col_as_slice_mut(column).iter_mut().for_each(|cell| *cell *= scale);
    }
    store(result.as_ref(), cells);
    Ok(())
}

/// It overflows or vanishes only if the determinant itself does.
pub fn determinant(a: Matrix) -> f64 {
    let Ok(lu) = Lu::of(a) else { return f64::NAN };
    let (mut fraction, mut exponent) = (if lu.is_odd { -1.0 } else { 1.0 }, 0);
    for k in 0..a.rows {
        if lu.is_small(k) && lu.has_cancelled(k) {
            return 0.0;
        }
        let (product, more) = libm::frexp(fraction * lu.factors[(k, k)]);
        (fraction, exponent) = (product, exponent + more - libm::ilogb(lu.scales[k]));
    }
    libm::scalbn(fraction, exponent)
}

/// The factors of a square matrix whose rows were first scaled, so that pivots can be compared.
struct Lu {
    /// L below the diagonal, and U on and above it.
    factors: Mat<f64>,
    scales: Vec<f64>,
    /// The matrix's row for each row of the factors, and the reverse.
    order: Vec<usize>,
    places: Vec<usize>,
    is_odd: bool,
    /// The greatest magnitude in each column before the elimination.
    magnitudes: Vec<f64>,
}

impl Lu {
    fn of(a: Matrix) -> Result<Lu, MatrixFlaw> {
        let n = a.rows;
        let scales = (0..n).map(|row| normaliser(a.row(row))).collect::<Result<Vec<_>, _>>()?;
        let mut factors = a.scaled(|row| scales[row]);
        let magnitudes = (0..n).map(|column| largest(factors.col_as_slice(column))).collect();
        let (mut order, mut places, tuning) = (vec![0; n], vec![0; n], Default::default());
        let mut scratch = MemBuffer::new(factor::lu_in_place_scratch::<usize, f64>(n, n, Par::Seq, tuning));
        let stack = MemStack::new(&mut scratch);
        let (info, _) =
            factor::lu_in_place(factors.as_mut(), &mut order, &mut places, Par::Seq, stack, tuning);
        Ok(Lu { factors, scales, order, places, is_odd: info.transposition_count % 2 == 1, magnitudes })
    }

    fn regular(self) -> Result<Lu, MatrixFlaw> {
        if (0..self.order.len()).any(|k| self.is_small(k)) { Err(MatrixFlaw::Singular) } else { Ok(self) }
    }

    /// Whether pivot `k` is within the rounding error of its column.
    fn is_small(&self, k: usize) -> bool {
        self.is_noise(k, self.magnitudes[k])
    }

    /// Whether pivot `k` is within the rounding error of what was subtracted from it.
    fn has_cancelled(&self, k: usize) -> bool {
        self.is_noise(k, (0..k).map(|j| (self.factors[(k, j)] * self.factors[(j, k)]).abs()).sum())
    }

    fn is_noise(&self, k: usize, magnitude: f64) -> bool {
        let pivot = self.factors[(k, k)];
        !pivot.is_normal() || pivot.abs() <= magnitude * self.order.len() as f64 * f64::EPSILON
    }
}
