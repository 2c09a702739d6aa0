//! Counts values in bins of one width, and lays the counts out as bars.

use spmd_abi::ErrorCode;
use spmd_value::Error;

use super::axis::Scale;
use super::chart::{Axes, Chart, colour};
use super::scene::{Mark, PlotArea};

/// The bins span the values that have a place on the x axis, and are equally wide on it.
pub fn histogram(path: &str, values: &[f64], bins: i64, axes: Axes) -> crate::LeftToWrite {
    const MOST_BINS: i64 = 10_000;
    if !(1..=MOST_BINS).contains(&bins) {
        let message = format!("a histogram has 1 to {MOST_BINS} bins, and not {bins}");
        return Err(Error::new(ErrorCode::InvalidArgument, message));
    }
    let across = Scale::new(values.iter().copied(), 0.0, axes.log_x);
    let counts = count(values, across, bins as usize);
    let most = counts.iter().copied().max().unwrap_or(0).max(1) as f64;
    let ends = if axes.log_y { [0.6, 1.5 * most] } else { [0.0, 1.04 * most] };
    let up = Scale::new(ends.into_iter(), 0.0, axes.log_y);

    let mut chart = Chart::new(axes, across, up, 1.0, &[]);
    let (frame, width) = (chart.frame, chart.frame.width / bins as f32);
    let gap = if width >= 5.0 { 1.0 } else { 0.0 };
    for (bin, &count) in counts.iter().enumerate().filter(|(_, count)| **count > 0) {
        let [left, right] = [bin, bin + 1].map(|edge| (frame.left + edge as f32 * width).round());
        let (_, top) = frame.at(0.0, up.fraction(count as f64) as f32);
        // However few its values, a bar is seen.
        let top = top.min(frame.bottom() - 1.0);
        let bar = PlotArea {
            left: left + gap,
            top,
            width: (right - left - gap).max(1.0),
            height: frame.bottom() - top,
        };
        chart.scene.marks.push(Mark::Bar { frame: bar, colour: colour(0) });
    }
    chart.write(path)
}

/// A bin holds its lower edge, and the last its upper edge too.
pub fn count(values: &[f64], scale: Scale, bins: usize) -> Vec<usize> {
    // A value on an edge may have been rounded to just below it.
    const NUDGE: f64 = 1e-9;
    let mut counts = vec![0; bins];
    for fraction in values.iter().map(|&value| scale.fraction(value)).filter(|fraction| fraction.is_finite())
    {
        counts[((fraction * bins as f64 + NUDGE) as usize).min(bins - 1)] += 1;
    }
    counts
}
