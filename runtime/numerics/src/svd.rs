//! The thin singular value decomposition.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::svd::{self, ComputeSvdVectors::Thin, SvdParams};
use faer::{Auto, Mat, Par};

use crate::matrix::{DIVIDE_FROM, Matrix, MatrixFlaw, normaliser, store};

/// Finds `a = u diag(s) vt`, with `s` descending.
pub fn svd(a: Matrix, u: &mut [f64], s: &mut [f64], vt: &mut [f64]) -> Result<(), MatrixFlaw> {
    let scale = normaliser(a.cells)?;
    let svd = Svd::of(&a.scaled(|_| scale))?;
    store(svd.u.as_ref(), u);
    for (index, (value, row)) in s.iter_mut().zip(vt.chunks_exact_mut(a.columns)).enumerate() {
        *value = svd.s[index] / scale;
        row.copy_from_slice(svd.v.col_as_slice(index));
    }
    Ok(())
}

pub struct Svd {
    pub u: Mat<f64>,
    pub s: Diag<f64>,
    pub v: Mat<f64>,
}

impl Svd {
    pub fn of(a: &Mat<f64>) -> Result<Svd, MatrixFlaw> {
        let (m, n) = a.shape();
        let tuning = SvdParams { recursion_threshold: DIVIDE_FROM, ..Auto::<f64>::auto() }.into();
        let k = m.min(n);
        let (mut u, mut s, mut v) = (Mat::zeros(m, k), Diag::zeros(k), Mat::zeros(n, k));
        let mut scratch = MemBuffer::new(svd::svd_scratch::<f64>(m, n, Thin, Thin, Par::Seq, tuning));
        let stack = MemStack::new(&mut scratch);
        svd::svd(a.as_ref(), s.as_mut(), Some(u.as_mut()), Some(v.as_mut()), Par::Seq, stack, tuning)
            .map_err(|_| MatrixFlaw::NoConvergence)?;
        Ok(Svd { u, s, v })
    }
}
