//! What line charts, scatter plots and histograms share: two axes, a grid, captions and a legend.

use colorous::Color;

use super::axis::{Scale, Side, TICK_ROOM, Ticks};
use super::captions::{Captions, MARGIN};
use super::scene::{Mark, PlotArea, Point, Scene, fitted, text_width};

/// What a program says about a chart, apart from its data.
#[derive(Clone, Copy, Default)]
pub struct Axes<'a> {
    pub captions: Captions<'a>,
    pub log_x: bool,
    pub log_y: bool,
    /// Where the x axis has its ticks, if not at round numbers.
    pub x_ticks: &'a [f64],
}

/// A picture that has all but its data and its axes, which go over the data.
pub struct Chart {
    pub scene: Scene,
    pub frame: PlotArea,
    scales: (Scale, Scale),
    ticks: (Ticks, Ticks),
}

pub const LINE_WIDTH: f32 = 2.0;

impl Chart {
    /// The ticks of the y axis are at least `least_step` apart. Without labels there is no legend.
    pub fn new(
        Axes { captions, x_ticks, .. }: Axes,
        across: Scale,
        up: Scale,
        least_step: f64,
        labels: &[&str],
    ) -> Chart {
        let x_ticks = if x_ticks.is_empty() {
            across.ticks_across(WIDTH, 0.0)
        } else {
            across.ticks_at(x_ticks, WIDTH)
        };
        let y_ticks = up.ticks(HEIGHT / 45.0, least_step);
        let overhang = (x_ticks.widest() / 2.0).ceil();
        let left = captions.left() + (y_ticks.widest() + TICK_ROOM).max(overhang);
        let frame = PlotArea { left, top: captions.top(), width: WIDTH, height: HEIGHT };
        let legend = legend(labels);
        let legend_width = legend
            .iter()
            .map(|label| MARGIN + SAMPLE + TICK_ROOM + text_width(label))
            .fold(overhang, f32::max);
        let mut scene = Scene::new(frame.right() + legend_width + MARGIN, frame.bottom() + captions.bottom());

        captions.draw(&mut scene, frame);
        x_ticks.0.iter().for_each(|&(at, _)| scene.rule(&[frame.at(at, 0.0), frame.at(at, 1.0)], GRID));
        y_ticks.0.iter().for_each(|&(at, _)| scene.rule(&[frame.at(0.0, at), frame.at(1.0, at)], GRID));
        for (index, label) in legend.iter().enumerate() {
            let (left, y) = (frame.right() + MARGIN, frame.top + (index as f32 + 0.5) * LEGEND_ROW);
            if index < MOST_LABELS {
                let points = vec![(left, y), (left + SAMPLE, y)];
                scene.marks.push(Mark::Line { points, colour: colour(index), width: LINE_WIDTH });
            }
            scene.text((left + SAMPLE + TICK_ROOM, y), 0.0, label);
        }
        Chart { scene, frame, scales: (across, up), ticks: (x_ticks, y_ticks) }
    }

    /// It is not finite where a number has no place on its axis.
    pub fn place(&self, x: f64, y: f64) -> Point {
        self.frame.at(self.scales.0.fraction(x) as f32, self.scales.1.fraction(y) as f32)
    }

    /// Draws one dot for each pixel that has points, so that a picture's size has a bound.
    pub fn dots(&mut self, x: &[f64], y: &[f64], colour: Color, radius: f32) {
        let width = self.scene.width as usize;
        let mut is_taken = vec![false; width * self.scene.height as usize];
        let points = x.iter().zip(y).map(|(&x, &y)| self.place(x, y)).filter(|&(x, y)| {
            (x + y).is_finite() && !std::mem::replace(&mut is_taken[y as usize * width + x as usize], true)
        });
        let points = points.collect();
        self.scene.marks.push(Mark::Dots { points, colour, radius });
    }

    pub fn write(mut self, path: &str) -> crate::LeftToWrite {
        self.scene.outline(self.frame);
        self.ticks.0.draw(&mut self.scene, self.frame, Side::Bottom);
        self.ticks.1.draw(&mut self.scene, self.frame, Side::Left);
        super::write(path, &self.scene)
    }
}

/// Ten colours, and then paler forms of them.
pub fn colour(index: usize) -> Color {
    let Color { r, g, b } = colorous::CATEGORY10[index % 10];
    let [r, g, b] =
        [r, g, b].map(|channel| if index % 20 < 10 { channel } else { channel.midpoint(u8::MAX) });
    Color { r, g, b }
}

const WIDTH: f32 = 640.0;
const HEIGHT: f32 = 420.0;
/// The length of a curve's sample in the legend.
const SAMPLE: f32 = 22.0;
const LEGEND_ROW: f32 = 20.0;
const MOST_LABELS: usize = 20;
const WIDEST_LABEL: f32 = 480.0;
pub const GRID: Color = Color { r: 230, g: 230, b: 230 };

/// The labels that fit, each on one short line.
fn legend(labels: &[&str]) -> Vec<String> {
    let rest = (labels.len() > MOST_LABELS).then(|| format!("and {} more", labels.len() - MOST_LABELS));
    labels.iter().take(MOST_LABELS).map(|label| fitted(label, WIDEST_LABEL)).chain(rest).collect()
}
