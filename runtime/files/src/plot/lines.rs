//! Lays out curves over a shared x axis, with a legend.

use colorous::Color;
use itertools::Itertools;
use spmd_abi::ErrorCode;
use spmd_value::{Error, Result, reserve};

use super::axis::{Scale, Side, TICK_ROOM};
use super::scene::{Frame, Mark, Point, Scene, text_width};

/// Draws each of `ys` against `x`. A point that is not finite leaves a gap. Without labels there is no legend.
pub fn lines(path: &str, x: &[f64], ys: &[&[f64]], labels: &[&str]) -> crate::Written {
    check(x, ys, labels)?;
    let across = Scale::spanning(x.iter().copied(), 0.02);
    let up = Scale::spanning(ys.iter().copied().flatten().copied(), 0.04);
    let (x_ticks, y_ticks) = (across.ticks_across(WIDTH, 0.0), up.ticks(HEIGHT / 45.0, 0.0));
    let overhang = (x_ticks.widest() / 2.0).ceil();
    let frame = Frame {
        left: MARGIN + (y_ticks.widest() + TICK_ROOM).max(overhang),
        top: MARGIN,
        width: WIDTH,
        height: HEIGHT,
    };
    let legend = legend(labels);
    let legend_width =
        legend.iter().map(|label| MARGIN + SAMPLE + TICK_ROOM + text_width(label)).fold(overhang, f32::max);
    let mut scene = Scene::new(frame.right() + legend_width + MARGIN, frame.bottom() + 2.0 * MARGIN);

    let place = |right: f32, above: f32| (frame.left + right * WIDTH, frame.bottom() - above * HEIGHT);
    x_ticks.0.iter().for_each(|&(at, _)| scene.rule(&[place(at, 0.0), place(at, 1.0)], GRID));
    y_ticks.0.iter().for_each(|&(at, _)| scene.rule(&[place(0.0, at), place(1.0, at)], GRID));
    for (index, y) in ys.iter().enumerate() {
        let mut points = Vec::new();
        reserve(&mut points, x.len())?;
        points
            .extend(x.iter().zip(*y).map(|(&x, &y)| place(across.fraction(x) as f32, up.fraction(y) as f32)));
        for run in points.split(|(x, y)| !(x + y).is_finite()).filter(|run| !run.is_empty()) {
            let (points, width) = if let [dot] = *run { (vec![dot, dot], 5.0) } else { (thinned(run), 2.0) };
            scene.marks.push(Mark::Line { points, colour: colour(index), width });
        }
    }
    scene.outline(frame);
    x_ticks.draw(&mut scene, frame, Side::Bottom);
    y_ticks.draw(&mut scene, frame, Side::Left);

    for (index, label) in legend.iter().enumerate() {
        let (left, y) = (frame.right() + MARGIN, frame.top + (index as f32 + 0.5) * LEGEND_ROW);
        if index < MOST_LABELS {
            scene.marks.push(Mark::Line {
                points: vec![(left, y), (left + SAMPLE, y)],
                colour: colour(index),
                width: 2.0,
            });
        }
        scene.text((left + SAMPLE + TICK_ROOM, y), 0.0, label);
    }
    super::write(path, &scene)
}

const WIDTH: f32 = 640.0;
const HEIGHT: f32 = 420.0;
const MARGIN: f32 = 20.0;
/// The length of a curve's sample in the legend.
const SAMPLE: f32 = 22.0;
const LEGEND_ROW: f32 = 20.0;
const MOST_LABELS: usize = 20;
const LONGEST_LABEL: usize = 60;
const GRID: Color = Color { r: 230, g: 230, b: 230 };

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

/// Ten colours, and then paler forms of them.
fn colour(index: usize) -> Color {
    let Color { r, g, b } = colorous::CATEGORY10[index % 10];
    let [r, g, b] =
        [r, g, b].map(|channel| if index % 20 < 10 { channel } else { channel.midpoint(u8::MAX) });
    Color { r, g, b }
}

/// The labels that fit, each on one short line.
fn legend(labels: &[&str]) -> Vec<String> {
    let tidy = |label: &&str| {
        let printable =
            |c: char| if c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}') { ' ' } else { c };
        let ellipsis = label.chars().nth(LONGEST_LABEL).map(|_| '…');
        label.chars().take(LONGEST_LABEL).map(printable).chain(ellipsis).collect()
    };
    let rest = (labels.len() > MOST_LABELS).then(|| format!("and {} more", labels.len() - MOST_LABELS));
    labels.iter().take(MOST_LABELS).map(tidy).chain(rest).collect()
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
