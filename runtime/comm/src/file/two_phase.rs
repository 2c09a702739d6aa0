//! Collective reads and writes, by the two-phase method: the members' small pieces travel as messages, and a few
//! *aggregators* access the file in large ones.
//!
//! The file's stripes are dealt out to the aggregators in turn. In one round each handles one stripe, so the memory in use
//! does not grow with the file. A sparse exchange tells an aggregator what each member selects in its stripe.

use std::ops::Range;
use std::sync::Arc;

use spmd_abi::{Op, Operation, Type};
use spmd_files::shared::{STRIPE, Selection};
use spmd_value::{Array, RawArray, Shape, descriptors};

use super::File;
use crate::collective::ints;
use crate::point_to_point::Expectation;
use crate::report::CallSignature;
use crate::transport::{Payload, Plan};
use crate::{Caller, MessageLane, Result};

const MOST_AGGREGATORS: usize = 32;
/// A member whose runs are this long on average gains nothing by merging, and accesses the file itself.
const LONG_RUN: u64 = 256 << 10;
/// So do all, if they select less than one byte in so many, since most rounds would then be empty.
const SPARSEST: u64 = 64;

/// The same on every member, apart from `is_merged`.
struct Rounds {
    signature: CallSignature,
    stripes: Range<u64>,
    members: usize,
    /// Whether this member's own selection goes through the aggregators.
    is_merged: bool,
}

/// A selection within one stripe, with the member that handles it or wants it.
type Share = (usize, Selection);

pub(super) fn bytes_type() -> &'static Type {
    descriptors::list(descriptors::byte())
}

impl Caller<'_> {
    /// When it returns, all members' values are in the file.
    pub(super) fn write_together(
        &mut self,
        file: &File,
        operation: Operation,
        selection: Selection,
        values: Array,
    ) -> Result<()> {
        let (storage, rounds) = (self.storage(file)?, self.plan_rounds(file, operation, &selection)?);
        for shares in rounds.shares(&selection) {
            for (aggregator, part) in &shares {
                let bytes = Array::from_slice(bytes_type(), &values.stored_bytes(selection.place_of(part)))?;
                self.post(&file.comm, *aggregator, MessageLane::File, 0, bytes.into());
            }
            let others = self.exchange_shares(file, rounds.signature, &shares)?;
            let arrived = self.receive_bytes(file, others)?;
            if !arrived.is_empty() {
                let storage = Arc::clone(&storage);
                self.blocking(move || {
                    let parts = arrived.iter().map(|(part, bytes)| (part.clone(), bytes_of(bytes)));
                    storage.write_merged(&Vec::from_iter(parts))
                })?;
            }
        }
        if !rounds.is_merged && !selection.is_empty() {
            self.blocking(move || storage.write(&selection, &values))?;
        }
        self.agree(&file.comm, rounds.signature)
    }

    /// Fills `values` from a selection that is readable.
    pub(super) fn read_together(
        &mut self,
        file: &File,
        operation: Operation,
        selection: Selection,
        mut values: RawArray,
    ) -> Result<RawArray> {
        let (storage, rounds) = (self.storage(file)?, self.plan_rounds(file, operation, &selection)?);
        for shares in rounds.shares(&selection) {
            let (members, parts): (Vec<_>, Vec<_>) =
                self.exchange_shares(file, rounds.signature, &shares)?.into_iter().unzip();
            if !members.is_empty() {
                let storage = Arc::clone(&storage);
                let answers = self.blocking(move || -> spmd_value::Result<_> {
                    let room = |part: &Selection| {
                        RawArray::zeroed(bytes_type(), Shape::new(&[part.len() as usize])?)
                    };
                    let mut answers = parts.iter().map(room).collect::<spmd_value::Result<Vec<_>>>()?;
                    let places = answers.iter_mut().map(RawArray::bytes);
                    storage.read_merged(&mut Vec::from_iter(parts.into_iter().zip(places)))?;
                    Ok(answers)
                })?;
                for (member, bytes) in members.into_iter().zip(answers) {
                    self.post(&file.comm, member, MessageLane::File, 0, bytes.finish().into());
                }
            }
            for (part, bytes) in self.receive_bytes(file, shares)? {
                values.bytes()[selection.place_of(&part)].copy_from_slice(bytes_of(&bytes));
            }
        }
        if rounds.is_merged || selection.is_empty() {
            return Ok(values);
        }
        Ok(self.blocking(move || storage.read(&selection, values.bytes()).map(|()| values))?)
    }

    fn plan_rounds(&mut self, file: &File, operation: Operation, selection: &Selection) -> Result<Rounds> {
        let signature = CallSignature::of(operation);
        let direct = Rounds { signature, stripes: 0..0, members: file.comm.size(), is_merged: false };
        let own = selection.extent().filter(|_| selection.len() / selection.run_count() < LONG_RUN);
        let bounds = own.as_ref().map_or([i64::MAX, 0], |own| [own.start as i64, -(own.end as i64)]);
        let [start, negated_end] = self.reduce_ints(file, signature, Op::Min, bounds)?;
        let (start, end) = (start as u64, negated_end.unsigned_abs());
        if start >= end {
            return Ok(direct);
        }
        let stripes = start / STRIPE..end.div_ceil(STRIPE);
        if stripes.end - stripes.start > direct.aggregators() {
            let selected = if own.is_some() { selection.len() as i64 } else { 0 };
            let [selected] = self.reduce_ints(file, signature, Op::Sum, [selected])?;
            if (selected as u64) < (end - start) / SPARSEST {
                return Ok(direct);
            }
        }
        Ok(Rounds { stripes, is_merged: own.is_some(), ..direct })
    }

    /// Gives the shares that others have for this member as their aggregator, in rank order.
    fn exchange_shares(
        &mut self,
        file: &File,
        signature: CallSignature,
        own: &[Share],
    ) -> Result<Vec<Share>> {
        let encode = |(aggregator, part): &Share| Ok((*aggregator, ints(&part.to_ints())?));
        let given = Payload::Addressed(own.iter().map(encode).collect::<Result<_>>()?);
        let arrived = self.run_plan(&file.comm, signature, &Plan::SparseExchange, given)?.into_addressed();
        let decode = |(member, part): (usize, spmd_value::Value)| {
            (member, Selection::from_ints(part.get().expect("a selection travels as ints")))
        };
        Ok(arrived.into_iter().map(decode).collect())
    }

    /// The bytes of each share, from its member. All receives are posted first, so that the transfers overlap.
    fn receive_bytes(&mut self, file: &File, shares: Vec<Share>) -> Result<Vec<(Selection, Array)>> {
        let post = |(member, part)| {
            (
                part,
                self.start_receive(Expectation::exactly(
                    &file.comm,
                    MessageLane::File,
                    member,
                    0,
                    Some(bytes_type()),
                )),
            )
        };
        let requests = Vec::from_iter(shares.into_iter().map(post));
        let finish = |(part, request)| {
            Ok((part, self.wait_for(&request, bytes_type())?.into_array().expect("the lane carries bytes")))
        };
        requests.into_iter().map(finish).collect()
    }
}

impl Rounds {
    fn aggregators(&self) -> u64 {
        self.members.min(MOST_AGGREGATORS) as u64
    }

    /// For each round, this member's shares. The aggregators are spread evenly over the members, and so over the nodes.
    fn shares(&self, selection: &Selection) -> impl Iterator<Item = Vec<Share>> {
        let count = self.aggregators();
        let share = move |(stripe, part)| ((stripe % count * self.members as u64 / count) as usize, part);
        self.stripes.clone().step_by(count as usize).map(move |first| {
            let offsets = if self.is_merged { first * STRIPE..(first + count) * STRIPE } else { 0..0 };
            selection.within(offsets).stripes().map(share).collect()
        })
    }
}

fn bytes_of(array: &Array) -> &[u8] {
    array.as_bytes().expect("it is an array of bytes")
}
