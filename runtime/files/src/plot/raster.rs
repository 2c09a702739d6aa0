//! Paints a scene into pixels.

use colorous::Color;
use tiny_skia::{
    FillRule, LineCap, LineJoin, Paint, PathBuilder, Pixmap, PixmapPaint, Rect, Stroke, Transform,
};

use super::scene::{FONT, INK, Mark, Point, Scene, TextStyle, font_scale, glyphs};

pub fn render(scene: &Scene) -> Pixmap {
    let mut canvas = Pixmap::new(scene.width, scene.height).expect("a scene is small and not empty");
    canvas.fill(tiny_skia::Color::WHITE);
    for mark in &scene.marks {
        match mark {
            Mark::Line { points, colour, width } => line(&mut canvas, points, *colour, *width),
            Mark::Dots { points, colour, radius } => {
                for disc in points.iter().filter_map(|&(x, y)| PathBuilder::from_circle(x, y, *radius)) {
                    canvas.fill_path(&disc, &paint(*colour), FillRule::Winding, Transform::identity(), None);
                }
            }
            Mark::Bar { frame, colour } => {
                if let Some(bar) = Rect::from_xywh(frame.left, frame.top, frame.width, frame.height) {
                    let outline = PathBuilder::from_rect(bar);
                    canvas.fill_path(
                        &outline,
                        &paint(*colour),
                        FillRule::Winding,
                        Transform::identity(),
                        None,
                    );
                }
            }
            Mark::Text { start, text: words, style } => text(&mut canvas, *start, words, *style),
            Mark::Image { frame, pixels } => {
                let (across, down) =
                    (frame.width / pixels.width() as f32, frame.height / pixels.height() as f32);
                let stretch = Transform::from_row(across, 0.0, 0.0, down, frame.left, frame.top);
                canvas.draw_pixmap(0, 0, pixels.as_ref(), &PixmapPaint::default(), stretch, None);
            }
        }
    }
    canvas
}

fn line(canvas: &mut Pixmap, points: &[Point], colour: Color, width: f32) {
    /// Filling an outline takes time quadratic in its crossings, so a long line goes in pieces.
    const PIECE: usize = 64;
    let stroke = Stroke { width, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() };
    for start in (0..points.len() - 1).step_by(PIECE) {
        let mut path = PathBuilder::new();
        path.move_to(points[start].0, points[start].1);
        points[start + 1..].iter().take(PIECE).for_each(|&(x, y)| path.line_to(x, y));
        if let Some(path) = path.finish() {
            canvas.stroke_path(&path, &paint(colour), &stroke, Transform::identity(), None);
        }
    }
}

fn text(canvas: &mut Pixmap, (x, y): Point, text: &str, style: TextStyle) {
    let turn = if style == TextStyle::Upright { -90.0 } else { 0.0 };
    let mut pen = Transform::from_translate(x, y).pre_rotate(turn).pre_scale(style.scale(), style.scale());
    for (glyph, advance) in glyphs(text) {
        let mut outline = GlyphOutline(PathBuilder::new());
        FONT.outline_glyph(glyph, &mut outline);
        if let Some(path) = outline.0.finish() {
            let placed = pen.pre_scale(font_scale(), -font_scale());
            canvas.fill_path(&path, &paint(INK), FillRule::Winding, placed, None);
        }
        pen = pen.pre_translate(advance, 0.0);
    }
}

fn paint(Color { r, g, b }: Color) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color_rgba8(r, g, b, u8::MAX);
    paint
}

struct GlyphOutline(PathBuilder);

impl ttf_parser::OutlineBuilder for GlyphOutline {
    fn move_to(&mut self, x: f32, y: f32) {
        self.0.move_to(x, y);
    }

    fn line_to(&mut self, x: f32, y: f32) {
        self.0.line_to(x, y);
    }

    fn quad_to(&mut self, x1: f32, y1: f32, x: f32, y: f32) {
        self.0.quad_to(x1, y1, x, y);
    }

    fn curve_to(&mut self, x1: f32, y1: f32, x2: f32, y2: f32, x: f32, y: f32) {
        self.0.cubic_to(x1, y1, x2, y2, x, y);
    }

    fn close(&mut self) {
        self.0.close();
    }
}
