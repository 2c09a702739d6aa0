//! Draws pictures of data.

use spmd_abi::Primitive;
use spmd_files::LeftToWrite;
use spmd_files::plot::{self, Axes, Captions};
use spmd_value::Array;

use super::files::deliver;
use crate::{Fallible, Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![heatmap, lines, scatter_plot, histogram];

/// The title, and the labels of x and y.
type Texts<'a> = (&'a str, &'a str, &'a str);

fn heatmap(rank: &Rank, path: &str, matrix: &Array, texts: Texts) -> Fallible<()> {
    let (cells, shape) = (matrix.as_slice().expect("the cells are floats"), matrix.shape());
    write(rank, path, || plot::heatmap(path, cells, shape[0], shape[1], captions(texts)))
}

fn lines(
    rank: &Rank,
    path: &str,
    (x, ys, labels): (&[f64], Vec<&[f64]>, Vec<&str>),
    texts: Texts,
    logs: (bool, bool),
    markers: bool,
) -> Fallible<()> {
    write(rank, path, || plot::lines(path, x, &ys, &labels, axes(texts, logs), markers))
}

fn scatter_plot(
    rank: &Rank,
    path: &str,
    x: &[f64],
    y: &[f64],
    texts: Texts,
    logs: (bool, bool),
) -> Fallible<()> {
    write(rank, path, || plot::scatter(path, x, y, axes(texts, logs)))
}

fn histogram(
    rank: &Rank,
    path: &str,
    values: &[f64],
    bins: i64,
    texts: Texts,
    logs: (bool, bool),
) -> Fallible<()> {
    write(rank, path, || plot::histogram(path, values, bins, axes(texts, logs)))
}

fn captions((title, x_label, y_label): Texts) -> Captions {
    Captions { title, x_label, y_label }
}

fn axes(texts: Texts, (log_x, log_y): (bool, bool)) -> Axes {
    Axes { captions: captions(texts), log_x, log_y, x_ticks: &[] }
}

/// Drawing is mostly computing, and needs more stack than a rank has.
fn write(rank: &Rank, path: &str, draw: impl FnOnce() -> LeftToWrite) -> Fallible<()> {
    let show = |_: &_| {
        if let Some(show_picture) = &rank.process.show_picture {
            rank.process.output.flush();
            show_picture(path);
        }
    };
    deliver(rank, rank.for_free(|| rank.on_worker_stack(|| draw().inspect(show))))
}
