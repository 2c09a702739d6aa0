//! Lays out rows of bars over an axis of time, with arrows between them.

use std::collections::BTreeSet;

use colorous::Color;

use super::axis::{Scale, Side, TICK_ROOM};
use super::captions::{Captions, MARGIN};
use super::chart::GRID;
use super::scene::{Mark, PlotArea, Point, Scene, text_width};

const WIDTH: f32 = 1000.0;
const HEIGHT: f32 = 560.0;
const TALLEST_ROW: f32 = 64.0;
/// Of more rows and arrows than these, an even sample is drawn.
const MOST_ROWS: usize = 256;
const MOST_LINKS: usize = 600;
const LINE_OF_TEXT: f32 = 16.0;

/// Times are in seconds.
pub struct Timeline<'a> {
    pub title: &'a str,
    pub duration: f64,
    pub rows: usize,
    pub row: &'a dyn Fn(usize) -> TimelineRow,
    pub links: Vec<TimelineArrow>,
    /// Each has its name in the legend, and its red, green and blue.
    pub bar_paints: &'a [(&'a str, u32)],
    pub link_paints: &'a [(&'a str, u32)],
}

pub struct TimelineRow {
    pub name: String,
    /// The first is the background of the others, which are in order.
    pub bars: Vec<Bar>,
    /// A word after the last, or nothing.
    pub ending: &'static str,
}

pub struct Bar {
    pub from: f64,
    pub to: f64,
    pub paint: usize,
    pub name: String,
}

/// An arrow. Each end has a row and a time.
pub struct TimelineArrow {
    pub from: (usize, f64),
    pub to: (usize, f64),
    pub paint: usize,
    pub is_faint: bool,
}

struct Canvas<'a> {
    scene: Scene,
    frame: PlotArea,
    timeline: &'a Timeline<'a>,
    /// The paints of bars that have been used.
    used: BTreeSet<usize>,
}

pub fn timeline(path: &str, timeline: &Timeline) -> crate::LeftToWrite {
    let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
    let (unit, unit_name) =
        units.into_iter().find(|&(unit, _)| timeline.duration >= unit).unwrap_or((1e-9, "ns"));
    let (every_row, every_link) =
        (timeline.rows.div_ceil(MOST_ROWS), timeline.links.len().div_ceil(MOST_LINKS).max(1));
    let samples = [(every_row, "rank"), (every_link, "arrow")].into_iter().filter(|&(every, _)| every > 1);
    let samples = String::from_iter(samples.map(|(every, noun)| format!("; 1 {noun} in {every} is drawn")));
    let captions =
        Captions { title: timeline.title, x_label: &format!("time in {unit_name}{samples}"), y_label: "" };
    let left = MARGIN + text_width(&(timeline.row)(timeline.rows - 1).name).ceil() + TICK_ROOM;
    let frame = PlotArea {
        left,
        top: captions.top(),
        width: WIDTH,
        height: HEIGHT.min(TALLEST_ROW * timeline.rows as f32),
    };
    let scene = Scene::new(frame.right() + 3.5 * MARGIN, frame.bottom() + captions.bottom() + 1.5 * MARGIN);
    let mut canvas = Canvas { scene, frame, timeline, used: BTreeSet::new() };

    captions.draw(&mut canvas.scene, frame);
    let ticks = Scale::spanning([0.0, canvas.duration() / unit].into_iter(), 0.0).ticks_across(WIDTH, 0.0);
    ticks.0.iter().for_each(|&(at, _)| canvas.scene.rule(&[frame.at(at, 0.0), frame.at(at, 1.0)], GRID));
    ticks.draw(&mut canvas.scene, frame, Side::Bottom);
    let every_name = ((LINE_OF_TEXT / canvas.row_height() / every_row as f32).ceil() as usize)
        .next_power_of_two()
        * every_row;
    (0..timeline.rows).step_by(every_row).for_each(|row| canvas.row(row, every_row, row % every_name == 0));
    for &TimelineArrow { from, to, paint, is_faint } in timeline.links.iter().step_by(every_link) {
        let width = if is_faint {
            0.35
        } else if timeline.links.len() > 200 {
            0.7
        } else {
            1.6
        };
        canvas.arrow(canvas.place(from), canvas.place(to), colour(timeline.link_paints[paint].1), width);
    }
    canvas.legend();
    super::write(path, &canvas.scene)
}

impl Canvas<'_> {
    fn duration(&self) -> f64 {
        self.timeline.duration.max(1e-9)
    }

    fn row_height(&self) -> f32 {
        self.frame.height / self.timeline.rows as f32
    }

    fn place(&self, (row, time): (usize, f64)) -> Point {
        let across = (time / self.duration()).min(1.0) as f32;
        (self.frame.left + across * self.frame.width, self.frame.top + (row as f32 + 0.5) * self.row_height())
    }

    /// It stands for so many rows.
    fn row(&mut self, row: usize, rows: usize, is_named: bool) {
        let TimelineRow { name, bars, ending } = (self.timeline.row)(row);
        let room = self.row_height() * rows as f32;
        let (height, (start, middle)) = (room * if room > 30.0 { 0.56 } else { 0.8 }, self.place((row, 0.0)));
        if is_named {
            self.scene.text((start - TICK_ROOM, middle), 1.0, &name);
        }
        // Of the bars within one pixel only the first is drawn, so a picture's size has a bound.
        let (mut drawn_to, mut end, mut names) = (0.0, start, Vec::new());
        for (index, Bar { from, to, paint, name }) in bars.into_iter().enumerate() {
            let (left, right) = (self.place((row, from)).0, self.place((row, to)).0);
            end = end.max(right);
            if right < drawn_to && right - left < 1.0 {
                continue;
            }
            drawn_to = if index == 0 { 0.0 } else { right + 1.0 };
            // A hairline keeps one long call apart from the next.
            let width =
                if index > 0 && right - left > 6.0 { right - left - 1.0 } else { (right - left).max(1.0) };
            let frame = PlotArea { left, top: middle - height / 2.0, width, height };
            self.scene.marks.push(Mark::Bar { frame, colour: colour(self.timeline.bar_paints[paint].1) });
            self.used.insert(paint);
            if height >= LINE_OF_TEXT && !name.is_empty() && width > text_width(&name) + 12.0 {
                names.push((left + 8.0, name));
            }
        }
        // Arrows end in the middle of a bar, so in a tall one its name stands above that.
        let line = middle - (height - LINE_OF_TEXT) / 2.0;
        names.iter().for_each(|(left, name)| self.scene.text((*left, line), 0.0, name));
        if is_named && !ending.is_empty() {
            self.scene.text((end + 6.0, middle), 0.0, ending);
        }
    }

    fn arrow(&mut self, from: Point, to: Point, colour: Color, width: f32) {
        let (angle, head) = ((to.1 - from.1).atan2(to.0 - from.0), (self.row_height() / 3.0).clamp(3.0, 9.0));
        let barb = |side: f32| (to.0 - head * (angle + side).cos(), to.1 - head * (angle + side).sin());
        self.scene.marks.push(Mark::Line {
            points: vec![from, to, barb(-0.4), to, barb(0.4)],
            colour,
            width,
        });
    }

    fn legend(&mut self) {
        const SAMPLE: f32 = 24.0;
        let Timeline { bar_paints, link_paints, links, .. } = self.timeline;
        let bars = std::mem::take(&mut self.used).into_iter().map(|paint| (true, bar_paints[paint]));
        let links = BTreeSet::from_iter(links.iter().map(|link| link.paint))
            .into_iter()
            .map(|paint| (false, link_paints[paint]));
        let (mut left, middle) = (self.frame.left, self.scene.height as f32 - MARGIN);
        for (is_bar, (name, paint)) in bars.chain(links) {
            let (frame, colour) =
                (PlotArea { left, top: middle - 7.0, width: SAMPLE, height: 14.0 }, colour(paint));
            match is_bar {
                true => self.scene.marks.push(Mark::Bar { frame, colour }),
                false => self.arrow((left, middle), (left + SAMPLE, middle), colour, 1.6),
            }
            self.scene.text((left + SAMPLE + 6.0, middle), 0.0, name);
            left += SAMPLE + text_width(name) + 24.0;
        }
    }
}

fn colour(paint: u32) -> Color {
    let [_, r, g, b] = paint.to_be_bytes();
    Color { r, g, b }
}
