//! Copies between the caller's row-major slices and faer's column-major matrices.
//!
//! faer factorises only such copies. They are always aligned alike, so no result depends on where an array lies in memory.

use faer::{Mat, MatRef};

/// A row-major matrix that is not empty.
#[derive(Clone, Copy)]
pub struct Matrix<'a> {
    pub cells: &'a [f64],
    pub rows: usize,
    pub columns: usize,
}

/// Why a matrix has no factorisation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MatrixFlaw {
    NotFinite,
    Singular,
    NotPositiveDefinite,
    NoConvergence,
}

/// From this size on, singular values and eigenvalues are found by divide and conquer. faer's own 128 is a third slower at 200.
pub const DIVIDE_FROM: usize = 32;

/// Transposing this many rows at once uses all of each cache line.
const BAND: usize = 8;

impl Matrix<'_> {
    /// A column-major copy, in which row `i` is multiplied by `scale(i)`.
    pub(crate) fn scaled(self, scale: impl Fn(usize) -> f64) -> Mat<f64> {
        let mut copy = Mat::zeros(self.rows, self.columns);
        for (first, band) in (0..).step_by(BAND).zip(self.cells.chunks(BAND * self.columns)) {
            let height = band.len() / self.columns;
            let scales: [f64; BAND] = std::array::from_fn(|row| scale(first + row.min(height - 1)));
            for column in 0..self.columns {
                for (row, cell) in copy.col_as_slice_mut(column)[first..][..height].iter_mut().enumerate() {
                    *cell = band[row * self.columns + column] * scales[row];
                }
            }
        }
        copy
    }

    pub(crate) fn row(&self, index: usize) -> &[f64] {
        &self.cells[index * self.columns..][..self.columns]
    }
}

/// Writes a column-major matrix in row-major order.
pub(crate) fn store(source: MatRef<'_, f64>, cells: &mut [f64]) {
    let columns = source.ncols();
    for (first, band) in (0..).step_by(BAND).zip(cells.chunks_mut(BAND * columns)) {
        let height = band.len() / columns;
        for column in 0..columns {
            for (row, &cell) in column_of(source, column)[first..][..height].iter().enumerate() {
                band[row * columns + column] = cell;
            }
        }
    }
}

pub(crate) fn column_of(matrix: MatRef<'_, f64>, index: usize) -> &[f64] {
    matrix.col(index).try_as_col_major().expect("the matrix is column-major").as_slice()
}

/// A power of two that brings the largest of the numbers near 1. Multiplying by it rounds nothing, and keeps their
/// squares and products from overflowing or vanishing.
pub(crate) fn normaliser(numbers: &[f64]) -> Result<f64, MatrixFlaw> {
    let largest = largest(numbers);
    if !largest.is_finite() {
        return Err(MatrixFlaw::NotFinite);
    }
    Ok(if largest == 0.0 { 1.0 } else { libm::scalbn(1.0, -libm::ilogb(largest).clamp(-1022, 1022)) })
}

/// The greatest magnitude, to six digits, or something that is not finite if one of the numbers is not.
pub(crate) fn largest(numbers: &[f64]) -> f64 {
    // The upper halves of floats are ordered as their magnitudes are, and every processor compares those in vectors.
    let upper = numbers.iter().map(|number| (number.to_bits() >> 32) as i32 & i32::MAX).fold(0, i32::max);
    f64::from_bits((upper as u64) << 32)
}
