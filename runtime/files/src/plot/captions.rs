//! The title of a picture, and the labels of its axes.

use super::scene::{Mark, PlotArea, Scene, TextStyle, fitted, text_width};

/// The blank border of a picture.
pub const MARGIN: f32 = 20.0;

/// One that is empty is left out.
#[derive(Clone, Copy, Default)]
pub struct Captions<'a> {
    pub title: &'a str,
    pub x_label: &'a str,
    pub y_label: &'a str,
}

impl Captions<'_> {
    /// The room above the frame.
    pub fn top(self) -> f32 {
        MARGIN + room(self.title)
    }

    /// The room to the left of the ticks' labels.
    pub fn left(self) -> f32 {
        MARGIN + room(self.y_label)
    }

    /// The room below the frame.
    pub fn bottom(self) -> f32 {
        2.0 * MARGIN + room(self.x_label)
    }

    /// Each is centred on the frame, as far as the picture's edges allow.
    pub fn draw(self, scene: &mut Scene, frame: PlotArea) {
        let (middle_x, middle_y) = frame.at(0.5, 0.5);
        let (width, height) = (scene.width as f32, scene.height as f32);
        for (text, style, baseline) in [
            (self.title, TextStyle::Title, frame.top - 14.0),
            (self.x_label, TextStyle::Plain, frame.bottom() + 44.0),
            (self.y_label, TextStyle::Upright, MARGIN + 8.0),
        ] {
            let (middle, extent) =
                if style == TextStyle::Upright { (middle_y, height) } else { (middle_x, width) };
            let text = fitted(
                text,
                if style == TextStyle::Upright { frame.height } else { (width - MARGIN) / style.scale() },
            );
            let length = text_width(&text) * style.scale();
            let low = (middle - length / 2.0).min(extent - length - MARGIN / 2.0).max(MARGIN / 2.0).round();
            let start = if style == TextStyle::Upright {
                (baseline, (low + length).round())
            } else {
                (low, baseline)
            };
            if !text.is_empty() {
                scene.marks.push(Mark::Text { start, text, style });
            }
        }
    }
}

fn room(caption: &str) -> f32 {
    if caption.is_empty() { 0.0 } else { 22.0 }
}
