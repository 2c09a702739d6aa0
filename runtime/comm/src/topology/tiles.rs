//! Cuts an array into one tile for each rank of a grid, and puts tiles together again.

use std::ops::Range;
use std::sync::Arc;

use spmd_abi::{ErrorCode, Operation, Type, View};
use spmd_value::{Array, Shape, descriptors};

use super::Cart;
use crate::collective::{Parts, block};
use crate::error::fail;
use crate::report::CallSignature;
use crate::transport::Assembly;
use crate::{Collective, Communicator, Result};

impl Cart {
    /// A rank's block of each extent. Axes beyond the grid's stay whole.
    pub fn tile(&self, rank: usize, extents: &[usize]) -> Result<Vec<Range<usize>>> {
        self.check_axes(extents.len())?;
        let range = |(axis, &extent): (usize, &usize)| match self.dims.get(axis) {
            Some(&parts) => block(extent, parts, self.coordinate(rank, axis)),
            None => 0..extent,
        };
        Ok(extents.iter().enumerate().map(range).collect())
    }

    pub fn check_axes(&self, axes: usize) -> Result<()> {
        if axes >= self.dims.len() {
            return Ok(());
        }
        let message = format!("a {axes}-D array cannot be spread over a {}-D grid", self.dims.len());
        fail(ErrorCode::Shape, message, "the array needs an axis for each dimension of the grid")
    }

    /// The shape of the whole, and the indexes of each rank's tile in it. Tiles may have any extents, as long as they line up.
    pub fn arrange(&self, tiles: &[Shape]) -> Result<(Shape, Vec<Vec<Range<usize>>>)> {
        self.check_axes(tiles[0].len())?;
        // Along each axis, where the tiles on that edge of the grid begin, and then where the last one ends.
        let edges = |axis: usize| -> Vec<usize> {
            let (parts, stride) = self.dims.get(axis).map_or((1, 0), |&parts| (parts, self.stride(axis)));
            let ends = (0..parts).scan(0usize, |end, part| {
                *end = end.saturating_add(tiles[part * stride][axis]);
                Some(*end)
            });
            [0].into_iter().chain(ends).collect()
        };
        let edges: Vec<_> = (0..tiles[0].len()).map(edges).collect();
        let whole = Shape::new(&edges.iter().map(|edges| edges[edges.len() - 1]).collect::<Vec<_>>())?;
        let place = |(rank, tile): (usize, &Shape)| {
            let range = |(axis, edges): (usize, &Vec<usize>)| {
                let part = if axis < self.dims.len() { self.coordinate(rank, axis) } else { 0 };
                edges[part]..edges[part + 1]
            };
            let ranges: Vec<_> = edges.iter().enumerate().map(range).collect();
            let expected: Vec<_> = ranges.iter().map(Range::len).collect();
            if **tile != *expected {
                let message = format!(
                    "rank {rank} has a tile of shape {tile}, where its row and column of the grid need {expected:?}"
                );
                return fail(ErrorCode::Shape, message, "the tiles have to line up; leave out any halo");
            }
            Ok(ranges)
        };
        Ok((whole, tiles.iter().enumerate().map(place).collect::<Result<_>>()?))
    }

    pub(crate) fn assemble(&self, tiles: &[Array]) -> Result<Array> {
        let (shape, places) = self.arrange(&Vec::from_iter(tiles.iter().map(Array::shape)))?;
        let mut whole = Array::zeroed(tiles[0].ty(), shape)?;
        for (tile, ranges) in tiles.iter().zip(places) {
            whole.assign(&view(shape, &ranges), tile)?;
        }
        Ok(whole)
    }
}

impl Communicator {
    /// Only the root has the whole, which is a `ty`.
    pub fn scatter_tiles(&self, whole: Option<&Array>, ty: &'static Type, root: i64) -> Result<Collective> {
        let cart = self.cart()?;
        let cut = |whole: &Array| {
            let tile = |rank| Ok(whole.slice(&view(whole.shape(), &cart.tile(rank, &whole.shape())?), ty)?);
            let tiles = (0..self.size()).map(tile).collect::<Result<Vec<_>>>()?;
            Parts::items(Array::collect(descriptors::list(ty), tiles)?, self.size(), Operation::ScatterTiles)
        };
        self.deal(CallSignature::typed(Operation::ScatterTiles, ty), whole.map(cut).transpose()?, Some(root))
    }

    pub fn gather_tiles(&self, tile: Array, root: i64) -> Result<Collective> {
        let cart = self.cart()?;
        cart.check_axes(tile.shape().len())?;
        self.collect(
            CallSignature::of(Operation::GatherTiles),
            tile.into(),
            Assembly::Tiles(Arc::clone(cart)),
            Some(root),
        )
    }
}

fn view(shape: Shape, ranges: &[Range<usize>]) -> View {
    let mut view = shape.view();
    for (axis, range) in ranges.iter().enumerate() {
        view.offset += range.start as i64 * view.strides[axis];
        view.extents[axis] = range.len() as i64;
    }
    view
}
