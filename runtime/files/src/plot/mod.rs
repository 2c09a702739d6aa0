//! Heat maps, charts and timelines. Each is laid out once, as a [`Scene`], and then written as PNG or SVG.

mod axis;
mod captions;
mod chart;
mod heatmap;
mod histogram;
mod lines;
mod raster;
mod scene;
mod svg;
mod timeline;

use spmd_abi::ErrorCode;
use spmd_value::Error;

pub use self::captions::Captions;
pub use self::chart::Axes;
pub use self::heatmap::heatmap;
pub use self::histogram::histogram;
pub use self::lines::{lines, scatter};
use self::scene::Scene;
pub use self::timeline::{Bar, Timeline, TimelineArrow, TimelineRow, timeline};
use crate::failure::shown;
use crate::replace::{LeftToWrite, replace};

fn write(path: &str, scene: &Scene) -> LeftToWrite {
    match crate::extension(path).as_str() {
        "png" => replace(path, |file| file.write_all(&raster::render(scene).encode_png()?)),
        "svg" => replace(path, |file| svg::write(scene, file)),
        _ => Err(Error::new(ErrorCode::InvalidArgument, format!("{} names no picture format", shown(path)))
            .with_help("end the name in `.png` or `.svg`")),
    }
}

#[cfg(test)]
mod tests;
