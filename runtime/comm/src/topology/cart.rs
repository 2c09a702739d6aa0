//! Cartesian grids, whose ranks are in row-major order.

use spmd_abi::{ErrorCode, Operation};

use super::dims::{dims_create, fixed_product};
use crate::error::{check_rank, fail};
use crate::report::CallSignature;
use crate::{Caller, Communicator, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Cart {
    pub dims: Vec<usize>,
    pub periods: Vec<bool>,
    /// In a communicator, its own rank's. The slots run dimension by dimension, minus side and then plus side.
    pub(super) neighbors: Vec<Option<usize>>,
}

impl Cart {
    /// A grid of at most `ranks` ranks. If any extent is 0, it is filled in so that the grid has them all.
    pub fn new(ranks: usize, dims: &[i64], periods: Option<&[bool]>) -> Result<Cart> {
        let periods = periods.map_or_else(|| vec![false; dims.len()], <[bool]>::to_vec);
        check_length("periods", periods.len(), dims.len())?;
        if fixed_product(dims)? > ranks {
            let message = format!("a grid of {dims:?} needs more ranks than the {ranks} that there are");
            return fail(
                ErrorCode::InvalidArgument,
                message,
                "run with a larger `-n`, or give 0 for an extent to be filled in",
            );
        }
        let count = if dims.contains(&0) { ranks } else { fixed_product(dims)? };
        Ok(Cart { dims: dims_create(count as i64, dims)?, periods, neighbors: Vec::new() })
    }

    pub fn size(&self) -> usize {
        self.dims.iter().product()
    }

    pub fn coords(&self, rank: i64) -> Result<Vec<usize>> {
        let rank = check_rank(rank, self.size(), "rank", "the grid")?;
        Ok((0..self.dims.len()).map(|dim| self.coordinate(rank, dim)).collect())
    }

    /// Wraps the periodic dimensions.
    pub fn rank_at(&self, coords: &[i64]) -> Result<Option<usize>> {
        check_length("coords", coords.len(), self.dims.len())?;
        let step = |rank, (dim, &at): (usize, &i64)| Some(rank * self.dims[dim] + self.wrap(dim, at.into())?);
        Ok(coords.iter().enumerate().try_fold(0, step))
    }

    /// The source and the destination.
    pub fn shift(&self, rank: usize, dim: i64, displacement: i64) -> Result<(Option<usize>, Option<usize>)> {
        if !(0..self.dims.len() as i64).contains(&dim) {
            let message = format!("a {}-D grid has no dimension {dim}", self.dims.len());
            return fail(ErrorCode::InvalidArgument, message, "dimensions count from 0");
        }
        let step = i128::from(displacement);
        Ok((self.neighbor(rank, dim as usize, -step), self.neighbor(rank, dim as usize, step)))
    }

    /// As one rank of it sees it.
    pub(super) fn around(self, rank: usize) -> Cart {
        let sides = |dim| [-1, 1].map(|step| self.neighbor(rank, dim, step));
        Cart { neighbors: (0..self.dims.len()).flat_map(sides).collect(), ..self }
    }

    pub(super) fn coordinate(&self, rank: usize, dim: usize) -> usize {
        rank / self.stride(dim) % self.dims[dim]
    }

    pub(super) fn stride(&self, dim: usize) -> usize {
        self.dims[dim + 1..].iter().product()
    }

    fn neighbor(&self, rank: usize, dim: usize, step: i128) -> Option<usize> {
        let (own, stride) = (self.coordinate(rank, dim), self.stride(dim));
        Some(rank - own * stride + self.wrap(dim, own as i128 + step)? * stride)
    }

    fn wrap(&self, dim: usize, coordinate: i128) -> Option<usize> {
        let extent = self.dims[dim] as i128;
        if (0..extent).contains(&coordinate) {
            return Some(coordinate as usize);
        }
        self.periods[dim].then(|| coordinate.rem_euclid(extent) as usize)
    }
}

impl Caller<'_> {
    /// Ranks beyond the grid get none.
    pub fn cart_create(&mut self, comm: &Communicator, cart: Cart) -> Result<Option<Communicator>> {
        let signature = CallSignature::of(Operation::CartCreate).with("dims or periods", &cart);
        Ok(self.first_ranks(comm, signature, cart.size())?.map(|made| made.with_cart(cart)))
    }

    /// The grid through this rank along the dimensions that are kept.
    pub fn cart_sub(&mut self, comm: &Communicator, keep: &[bool]) -> Result<Communicator> {
        let cart = comm.cart()?;
        check_length("keep", keep.len(), cart.dims.len())?;
        let dropped = (0..keep.len()).filter(|&dim| !keep[dim]);
        let color: usize = dropped.map(|dim| cart.coordinate(comm.rank, dim) * cart.stride(dim)).sum();
        let (dims, periods) =
            (0..keep.len()).filter(|&dim| keep[dim]).map(|dim| (cart.dims[dim], cart.periods[dim])).unzip();
        let made =
            self.split_all(comm, CallSignature::of(Operation::CartSub).with("keep", keep), color as i64, 0)?;
        Ok(made.with_cart(Cart { dims, periods, neighbors: Vec::new() }))
    }

    /// A communicator of the first `count` ranks, on which all members agree.
    pub(super) fn first_ranks(
        &mut self,
        comm: &Communicator,
        signature: CallSignature,
        count: usize,
    ) -> Result<Option<Communicator>> {
        if count == comm.size() {
            return self.copy(comm, signature).map(Some);
        }
        self.partition(comm, signature, (comm.rank < count).then_some(0), 0, false)
    }
}

fn check_length(name: &str, length: usize, dimensions: usize) -> Result<()> {
    if length == dimensions {
        return Ok(());
    }
    fail(
        ErrorCode::Shape,
        format!("`{name}` has length {length}, but the grid is {dimensions}-D"),
        "give one for each dimension",
    )
}
