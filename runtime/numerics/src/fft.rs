//! The discrete Fourier transform along one axis of a row-major array.

use std::sync::Arc;

use parking_lot::Mutex;
pub use rustfft::FftDirection as Direction;
use rustfft::num_complex::Complex64;
use rustfft::{Fft, FftPlanner};

/// Transforms in place, along an axis that has `length` indexes, `stride` elements apart. The inverse divides by the
/// length. `cells` is not empty.
pub fn fft(cells: &mut [Complex64], length: usize, stride: usize, direction: Direction) {
    /// Gathering this many neighbouring lines at once uses all of each cache line.
    const STRIP: usize = 8;
    let plan = plan(length, direction);
    let mut scratch = vec![Complex64::ZERO; plan.get_inplace_scratch_len()];
    let mut transform = |lines: &mut [Complex64]| {
        plan.process_with_scratch(lines, &mut scratch);
        if direction == Direction::Inverse {
            let scale = 1.0 / length as f64;
            lines.iter_mut().for_each(|cell| *cell *= scale);
        }
    };
    if stride == 1 {
        return cells.chunks_mut(STRIP * length).for_each(transform);
    }
    let mut gathered = vec![Complex64::ZERO; STRIP.min(stride) * length];
    for plane in cells.chunks_exact_mut(length * stride) {
        for first in (0..stride).step_by(STRIP) {
            let width = STRIP.min(stride - first);
            for (index, row) in plane.chunks_exact(stride).enumerate() {
                for (line, &cell) in row[first..][..width].iter().enumerate() {
                    gathered[line * length + index] = cell;
                }
            }
            transform(&mut gathered[..width * length]);
            for (index, row) in plane.chunks_exact_mut(stride).enumerate() {
                for (line, cell) in row[first..][..width].iter_mut().enumerate() {
                    *cell = gathered[line * length + index];
                }
            }
        }
    }
}

/// Each plan has a planner of its own. One that is kept builds on its earlier plans, so that a result's bits would depend
/// on what other ranks had transformed before, and it never frees them.
fn plan(length: usize, direction: Direction) -> Arc<dyn Fft<f64>> {
    const MOST_KEPT: usize = 8;
    /// The latest to be used is last.
    static PLANS: Mutex<Vec<Arc<dyn Fft<f64>>>> = Mutex::new(Vec::new());

    let mut plans = PLANS.lock();
    let known = plans.iter().position(|plan| (plan.len(), plan.fft_direction()) == (length, direction));
    let plan =
        known.map_or_else(|| FftPlanner::new().plan_fft(length, direction), |index| plans.remove(index));
    if plans.len() == MOST_KEPT {
        plans.remove(0);
    }
    plans.push(Arc::clone(&plan));
    plan
}
