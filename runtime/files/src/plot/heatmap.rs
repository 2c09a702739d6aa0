//! Lays out a matrix as colours, with a colour bar.

use std::ops::Range;

use colorous::Color;
use spmd_abi::ErrorCode;
use spmd_value::Error;
use tiny_skia::{ColorU8, Pixmap};

use super::axis::{Scale, Side, TICK_ROOM};
use super::captions::{Captions, MARGIN};
use super::scene::{Mark, PlotArea, Scene};

/// Draws row-major `cells`, with row 0 at the top as a matrix prints.
pub fn heatmap(
    path: &str,
    cells: &[f64],
    rows: usize,
    columns: usize,
    captions: Captions,
) -> crate::LeftToWrite {
    if cells.is_empty() {
        return Err(Error::new(
            ErrorCode::Shape,
            format!("an array of shape [{rows}, {columns}] has nothing to draw"),
        ));
    }
    // Cells are square, unless that would make the picture a sliver.
    let aspect = (columns as f32 / rows as f32).clamp(0.25, 4.0);
    let (width, height) = ((LONG_SIDE * aspect.min(1.0)).round(), (LONG_SIDE / aspect.max(1.0)).round());
    let indexes = |count: usize| Scale::spanning([-0.5, count as f64 - 0.5].into_iter(), 0.0);
    let row_ticks = indexes(rows).ticks(height / 50.0, 1.0).flipped();
    let column_ticks = indexes(columns).ticks_across(width, 1.0);
    let scale = Scale::spanning(cells.iter().copied(), 0.0);
    let bar_ticks = scale.ticks(height / 50.0, 0.0);

    let frame = PlotArea {
        left: captions.left() + row_ticks.widest() + TICK_ROOM,
        top: captions.top(),
        width,
        height,
    };
    let bar = PlotArea { left: frame.right() + MARGIN, width: 18.0, ..frame };
    let mut scene =
        Scene::new(bar.right() + TICK_ROOM + bar_ticks.widest() + MARGIN, frame.bottom() + captions.bottom());
    captions.draw(&mut scene, frame);

    // Where there are more cells than pixels, a pixel shows the mean of its cells.
    let (across, down) = (columns.min(width as usize), rows.min(height as usize));
    let share = |count: usize, parts: usize, part: usize| count * part / parts..count * (part + 1) / parts;
    let mean = |rows: Range<usize>, within: Range<usize>| {
        let covered =
            rows.flat_map(|row| &cells[row * columns..][within.clone()]).filter(|cell| !cell.is_nan());
        let (total, count) = covered.fold((0.0, 0.0), |(total, count), &cell| {
            (total + scale.fraction(cell).clamp(0.0, 1.0), count + 1.0)
        });
        total / count
    };
    let pixels = image(across, down, |x, y| mean(share(rows, down, y), share(columns, across, x)));
    scene.marks.push(Mark::Image { frame, pixels });
    scene.marks.push(Mark::Image { frame: bar, pixels: image(1, 256, |_, y| 1.0 - y as f64 / 255.0) });

    scene.outline(frame);
    scene.outline(bar);
    row_ticks.draw(&mut scene, frame, Side::Left);
    column_ticks.draw(&mut scene, frame, Side::Bottom);
    bar_ticks.draw(&mut scene, bar, Side::Right);
    super::write(path, &scene)
}

const LONG_SIDE: f32 = 640.0;
const MISSING: Color = Color { r: 200, g: 200, b: 200 };

/// `level` is from 0 to 1, or NaN.
fn image(width: usize, height: usize, level: impl Fn(usize, usize) -> f64) -> Pixmap {
    let mut image = Pixmap::new(width as u32, height as u32).expect("the image is small and not empty");
    for (position, pixel) in image.pixels_mut().iter_mut().enumerate() {
        let level = level(position % width, position / width);
        let Color { r, g, b } =
            if level.is_nan() { MISSING } else { colorous::VIRIDIS.eval_continuous(level) };
        *pixel = ColorU8::from_rgba(r, g, b, u8::MAX).premultiply();
    }
    image
}
