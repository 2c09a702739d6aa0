//! What a picture shows, in pixels from its top left corner.

use std::sync::LazyLock;

use colorous::Color;
use tiny_skia::Pixmap;
use ttf_parser::{Face, GlyphId};

pub const FONT_SIZE: f32 = 13.0;
pub const INK: Color = Color { r: 40, g: 40, b: 40 };

/// It is part of the binary, so that a plot needs no fonts on the machine.
pub static FONT: LazyLock<Face<'static>> =
    LazyLock::new(|| Face::parse(dejavu::sans::regular(), 0).expect("the built-in font is valid"));

pub type Point = (f32, f32);

/// Later marks cover earlier ones, on white.
pub struct Scene {
    pub width: u32,
    pub height: u32,
    pub marks: Vec<Mark>,
}

pub enum Mark {
    /// Joined points, with round ends.
    Line {
        points: Vec<Point>,
        colour: Color,
        width: f32,
    },
    /// Discs, each around its point.
    Dots {
        points: Vec<Point>,
        colour: Color,
        radius: f32,
    },
    Bar {
        frame: PlotArea,
        colour: Color,
    },
    /// `start` is where the baseline begins.
    Text {
        start: Point,
        text: String,
        style: TextStyle,
    },
    /// Stretched over the frame without smoothing.
    Image {
        frame: PlotArea,
        pixels: Pixmap,
    },
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TextStyle {
    Plain,
    Title,
    /// Turned to read upwards.
    Upright,
}

#[derive(Clone, Copy)]
pub struct PlotArea {
    pub left: f32,
    pub top: f32,
    pub width: f32,
    pub height: f32,
}

impl Scene {
    pub fn new(width: f32, height: f32) -> Scene {
        Scene { width: width.ceil() as u32, height: height.ceil() as u32, marks: Vec::new() }
    }

    /// A line one pixel wide, moved to the middle of its pixels so that it stays sharp.
    pub fn rule(&mut self, points: &[Point], colour: Color) {
        let points = points.iter().map(|(x, y)| (x.floor() + 0.5, y.floor() + 0.5)).collect();
        self.marks.push(Mark::Line { points, colour, width: 1.0 });
    }

    pub fn outline(&mut self, frame: PlotArea) {
        let (left, top, right, bottom) = (frame.left, frame.top, frame.right(), frame.bottom());
        self.rule(&[(left, top), (right, top), (right, bottom), (left, bottom), (left, top)], INK);
    }

    /// `(x, y)` is at half the text's height, and `anchor` of the way along it.
    pub fn text(&mut self, (x, y): Point, anchor: f32, text: &str) {
        let start = ((x - anchor * text_width(text)).round(), (y + 0.36 * FONT_SIZE).round());
        self.marks.push(Mark::Text { start, text: text.into(), style: TextStyle::Plain });
    }
}

impl TextStyle {
    /// Of its letters, against [`FONT_SIZE`].
    pub fn scale(self) -> f32 {
        if self == TextStyle::Title { 1.25 } else { 1.0 }
    }
}

impl PlotArea {
    pub fn right(self) -> f32 {
        self.left + self.width
    }

    pub fn bottom(self) -> f32 {
        self.top + self.height
    }

    /// The point at these fractions of the way rightwards and upwards.
    pub fn at(self, right: f32, up: f32) -> Point {
        (self.left + right * self.width, self.bottom() - up * self.height)
    }
}

/// A user's text on one line, cut short if it is wider than `room`.
pub fn fitted(text: &str, room: f32) -> String {
    /// Some glyphs have no width.
    const LONGEST: usize = 500;
    let line = crate::xml::printable(&text[..text.floor_char_boundary(LONGEST)]);
    if text.len() <= LONGEST && text_width(&line) <= room {
        return line;
    }
    let mut left = room - text_width("…");
    let kept = line.chars().zip(glyphs(&line)).take_while(|(_, (_, advance))| {
        left -= advance;
        left >= 0.0
    });
    kept.map(|(character, _)| character).chain(['…']).collect()
}

/// Each glyph, and the pixels that it advances by.
pub fn glyphs(text: &str) -> impl Iterator<Item = (GlyphId, f32)> {
    text.chars().map(|character| {
        let glyph = FONT.glyph_index(character).unwrap_or_default();
        (glyph, f32::from(FONT.glyph_hor_advance(glyph).unwrap_or(0)) * font_scale())
    })
}

/// Pixels for each of the font's units.
pub fn font_scale() -> f32 {
    FONT_SIZE / f32::from(FONT.units_per_em())
}

pub fn text_width(text: &str) -> f32 {
    glyphs(text).map(|(_, advance)| advance).sum()
}
