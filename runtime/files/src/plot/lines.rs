//! Lays out points over an x axis: joined into curves, or scattered.

use itertools::Itertools;
use spmd_abi::ErrorCode;
use spmd_value::{Error, Result, reserve};

use super::axis::Scale;
use super::chart::{Axes, Chart, LINE_WIDTH, colour};
use super::scene::{Mark, Point};

/// Draws each of `ys` against `x`. A point that has no place on the axes leaves a gap.
pub fn lines(
    path: &str,
    x: &[f64],
    ys: &[&[f64]],
    labels: &[&str],
    axes: Axes,
    markers: bool,
) -> crate::LeftToWrite {
    check(x, ys, labels)?;
    let mut chart = chart(x, ys, labels, axes);
    for (index, y) in ys.iter().enumerate() {
        let mut points = Vec::new();
        reserve(&mut points, x.len())?;
        points.extend(x.iter().zip(*y).map(|(&x, &y)| chart.place(x, y)));
        for run in points.split(|(x, y)| !(x + y).is_finite()).filter(|run| !run.is_empty()) {
            let (points, width) =
                if let [dot] = *run { (vec![dot, dot], 5.0) } else { (thinned(run), LINE_WIDTH) };
            chart.scene.marks.push(Mark::Line { points, colour: colour(index), width });
        }
        if markers {
            chart.dots(x, y, colour(index), 3.5);
        }
    }
    chart.write(path)
}

/// Draws a dot for each point that has a place on the axes.
pub fn scatter(path: &str, x: &[f64], y: &[f64], axes: Axes) -> crate::LeftToWrite {
    if x.len() != y.len() {
        let message = format!("`x` has length {}, but `y` has length {}", x.len(), y.len());
        return Err(Error::new(ErrorCode::Shape, message).with_help("each point has one x and one y"));
    }
    let mut chart = chart(x, &[y], &[], axes);
    chart.dots(x, y, colour(0), if x.len() > 1000 { 1.2 } else { 3.0 });
    chart.write(path)
}

fn chart(x: &[f64], ys: &[&[f64]], labels: &[&str], axes: Axes) -> Chart {
    let across = Scale::new(x.iter().copied(), 0.02, axes.log_x);
    let up = Scale::new(ys.iter().copied().flatten().copied(), 0.04, axes.log_y);
    Chart::new(axes, across, up, 0.0, labels)
}

fn check(x: &[f64], ys: &[&[f64]], labels: &[&str]) -> Result<()> {
    let message = if let Some(index) = ys.iter().position(|y| y.len() != x.len()) {
        format!("`x` has length {}, but `ys[{index}]` has length {}", x.len(), ys[index].len())
    } else if !labels.is_empty() && labels.len() != ys.len() {
        format!("`ys` has length {}, but `labels` has length {}", ys.len(), labels.len())
    } else {
        return Ok(());
    };
    Err(Error::new(ErrorCode::Shape, message).with_help("each curve has one label, and one value for each x"))
}

/// Of neighbours within one column of pixels, only the first, the extremes and the last can be seen.
fn thinned(points: &[Point]) -> Vec<Point> {
    let columns = points.chunk_by(|a, b| a.0.floor() == b.0.floor());
    let visible = |column: &[Point]| {
        let by_height = |&a: &usize, &b: &usize| column[a].1.total_cmp(&column[b].1);
        let extremes = [(0..column.len()).min_by(by_height), (0..column.len()).max_by(by_height)];
        let kept = extremes.into_iter().flatten().chain([0, column.len() - 1]).sorted().dedup();
        kept.map(|index| column[index]).collect::<Vec<_>>()
    };
    columns.flat_map(visible).collect()
}
