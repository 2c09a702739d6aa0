//! Writes a scene as SVG.

use std::io::{self, Write};

use base64::prelude::{BASE64_STANDARD, Engine};

use super::scene::{FONT_SIZE, INK, Mark, PlotArea, Scene, TextStyle};
use crate::xml;

pub fn write(Scene { width, height, marks }: &Scene, out: &mut dyn Write) -> io::Result<()> {
    writeln!(
        out,
        r##"<svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"
  width="{width}" height="{height}" viewBox="0 0 {width} {height}" fill="#{INK:x}"
  font-family="DejaVu Sans, sans-serif" font-size="{FONT_SIZE}" stroke-linecap="round" stroke-linejoin="round">
<rect width="{width}" height="{height}" fill="white"/>"##
    )?;
    for mark in marks {
        match mark {
            Mark::Line { points, colour, width } => {
                write!(
                    out,
                    r##"<polyline fill="none" stroke="#{colour:x}" stroke-width="{width}" points=""##
                )?;
                points.iter().try_for_each(|(x, y)| write!(out, "{x:.1},{y:.1} "))?;
                writeln!(out, r#""/>"#)?;
            }
            Mark::Dots { points, colour, radius } => {
                writeln!(out, r##"<g fill="#{colour:x}">"##)?;
                for (x, y) in points {
                    writeln!(out, r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}"/>"#)?;
                }
                writeln!(out, "</g>")?;
            }
            Mark::Bar { frame: PlotArea { left, top, width, height }, colour } => writeln!(
                out,
                r##"<rect x="{left:.1}" y="{top:.1}" width="{width:.1}" height="{height:.1}" fill="#{colour:x}"/>"##
            )?,
            Mark::Text { start: (x, y), text, style } => {
                let attributes = match style {
                    TextStyle::Plain => String::new(),
                    TextStyle::Title => format!(r#" font-size="{}""#, FONT_SIZE * style.scale()),
                    TextStyle::Upright => format!(r#" transform="rotate(-90 {x} {y})""#),
                };
                writeln!(out, r#"<text x="{x}" y="{y}"{attributes}>{}</text>"#, xml::escaped(text))?;
            }
            Mark::Image { frame: PlotArea { left, top, width, height }, pixels } => {
                let png = BASE64_STANDARD.encode(pixels.encode_png()?);
                writeln!(
                    out,
                    r#"<image x="{left}" y="{top}" width="{width}" height="{height}" preserveAspectRatio="none"
  image-rendering="optimizeSpeed" style="image-rendering: pixelated" xlink:href="data:image/png;base64,{png}"/>"#
                )?;
            }
        }
    }
    writeln!(out, "</svg>")
}
