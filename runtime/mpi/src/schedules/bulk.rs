//! The collectives that are left to the library: those of large plain arrays that combine nothing, or that are exact in any order.
//!
//! Its calls block and cannot be interrupted. So the processes first compare digests and sizes in steps of our own, and make room. Then
//! they commit themselves in one more, which only a deadlock ends early: either all come out of it and make the call, or none does.

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

use futures_util::lock::MutexGuard;
use itertools::{Itertools, iproduct};
use rustc_hash::FxBuildHasher;
use spmd_abi::{Op, Type};
use spmd_comm::transport::{Outline, Payload, Payloads, Piece, Slab, TeamResult, join};
use spmd_value::{Array, Shape, Value};

use super::TeamCall;
use super::moving::{PieceMatrix, int};
use super::reducing::{carve, outline};
use crate::library::{Blocks, Mpi, MpiComm};
use crate::wire::Region;

/// The bytes in all from which the library is used. It is not beyond what its `int`s can count.
const BULK: Range<usize> = 64 << 10..i32::MAX as usize;
/// How many of the library's communicators are kept. MPICH has about 2,000.
const MOST_KEPT: usize = 256;

/// Some rows of a plain array.
#[derive(Clone)]
struct RowRange<'a> {
    array: &'a Array,
    range: Range<usize>,
}

impl TeamCall<'_> {
    /// Two processes need no algorithm. Other ranks of a process that is in the library would have to wait for their messages.
    #[inline]
    pub(super) fn may_use_library(&self) -> bool {
        self.size > 2
            && self.state.is_blocking
            && self.layout.has_whole_processes
            && self.layout.is_regular()
            && std::ptr::eq(self.layout, &*self.team.layout)
    }

    /// Makes a collective call of the library's, on a communicator of these processes. It is told whether all have one `measure`.
    /// The process stays committed for the rest of the collective.
    pub async fn in_library<T>(
        &self,
        measure: i64,
        call: impl FnOnce(&Mpi, MpiComm, bool) -> T,
    ) -> TeamResult<T> {
        let engine = &self.team.engine;
        let _reservation = if self.layout.has_whole_processes { None } else { Some(self.reserve().await?) };
        self.state.is_committed.store(true, Relaxed);
        let is_full = engine.link().communicators.len() >= MOST_KEPT;
        let [is_full, most, least] = self.most([is_full.into(), measure, -measure]).await?;
        let (link, is_even) = (&mut *engine.link(), most == -least);
        let digest = self.layout.digest();
        let processes = || (0..self.size).map(|number| self.layout.process(number));
        let is_everyone = self.size == engine.processes && self.layout.is_ascending();
        if let Some(comm) =
            is_everyone.then(|| link.mpi.everyone()).or(link.communicators.get(&digest).copied())
        {
            return Ok(call(&link.mpi, comm, is_even));
        }
        let comm = link.mpi.communicator(processes()).map_err(Box::from)?;
        let result = call(&link.mpi, comm, is_even);
        if is_full == 1 {
            // SAFETY: it has just been made, and a window keeps a communicator of its own.
            unsafe { link.mpi.free_communicator(comm) };
        } else {
            link.communicators.insert(digest, comm);
        }
        Ok(result)
    }

    /// Other ranks of these processes may be in collectives that need the library too. So once all are here, they are reserved one
    /// after another in the job's order, which cannot deadlock.
    async fn reserve(&self) -> TeamResult<MutexGuard<'_, ()>> {
        self.barrier().await?;
        let (phase, own) = (self.next_phase(), self.team.engine.process);
        let (earlier, later): (Vec<_>, Vec<_>) = (0..self.size)
            .filter(|&other| other != self.index)
            .partition(|&other| self.layout.process(other) < own);
        if let Some(previous) = earlier.into_iter().max_by_key(|&other| self.layout.process(other)) {
            self.receive(phase, previous).await?;
        }
        let reservation = self.team.engine.reservation.lock().await;
        if let Some(next) = later.into_iter().min_by_key(|&other| self.layout.process(other)) {
            self.send(phase, next, &[]);
        }
        Ok(reservation)
    }

    /// Joins rows for the process `root`, or for all. Like the next few, it gives `None` if the library is not to be used.
    pub(super) async fn gather_in_library(
        &self,
        root: Option<usize>,
        payloads: &Payloads,
    ) -> TeamResult<Option<Payload>> {
        let parts =
            payloads.iter().map(|payload| RowRange::of(payload.value(), None)).collect::<Option<Vec<_>>>();
        let Some(parts) = self.agree_on_bulk(parts).await? else { return Ok(None) };
        let (own, like) = (RowRange::pack(&parts)?, parts[0].array);
        let count = Payload::Value((parts.iter().map(|part| part.range.len()).sum::<usize>() as i64).into());
        let counts = self.gather_items(root, Payloads::from_buf([count]), |process| process).await?;
        let (whole, blocks) = room(like.ty(), like.shape(), counts.iter().map(|count| int(count) as usize))?;
        // SAFETY: the blocks are new, and as long as the processes have said.
        let gather = |mpi: &Mpi, comm, is_even| unsafe {
            mpi.gather(comm, root, own.memory(own.bytes.clone()), &{ blocks }, is_even)
        };
        self.in_library(own.bytes.len() as i64, gather).await?;
        Ok(Some(if counts.is_empty() { Payload::Empty } else { Payload::Value(whole.into()) }))
    }

    /// What the root of a scatter sends in place of its pieces.
    #[inline]
    pub(super) fn outline_bulk(&self, pieces: &[Piece]) -> Option<Vec<Payload>> {
        let parts = pieces
            .first()
            .filter(|piece| self.may_use_library() && piece.slab.is_some())
            .and_then(|_| RowRange::all(pieces))?;
        let shape = |part: &RowRange| {
            Some(outline(part.array.ty(), part.array.shape().with_extent(0, part.range.len()).ok()?))
        };
        BULK.contains(&parts.iter().map(RowRange::length).sum()).then(|| parts.iter().map(shape).collect())?
    }

    /// Only the process `root` has pieces. `outlines` are those of this process's members.
    pub(super) async fn scatter_in_library(
        &self,
        root: usize,
        pieces: &[Piece],
        outlines: &[Payload],
    ) -> TeamResult<Payloads> {
        let outlines = Vec::from_iter(outlines.iter().map(|payload| match payload {
            Payload::Outline(outline) => **outline,
            _ => unreachable!("the root has sent outlines to all"),
        }));
        let (Outline { ty, shape }, counts) =
            (outlines[0], || outlines.iter().map(|outline| outline.shape[0]));
        let own = Region::whole(&room(ty, shape, counts())?.0);
        let parts = RowRange::all(pieces).filter(|parts| !parts.is_empty());
        let packed = parts.as_ref().map(|parts| RowRange::pack(parts)).transpose()?;
        let blocks = parts.iter().zip(&packed).next().map_or_else(Blocks::unused, |(parts, packed)| {
            blocks_of(
                packed,
                (0..self.size)
                    .map(|process| parts[self.layout.slots(process)].iter().map(RowRange::length).sum()),
            )
        });
        // SAFETY: this process's array is new, and as long as the root has said.
        let scatter = |mpi: &Mpi, comm, is_even| unsafe {
            mpi.scatter(comm, root, &{ blocks }, own.memory(own.bytes.clone()), is_even)
        };
        self.in_library(own.bytes.len() as i64, scatter).await?;
        Ok(carve(Payload::Value(own.array.into()), consecutive(counts()).collect_vec().into_iter()))
    }

    pub(super) async fn alltoall_in_library(&self, given: &PieceMatrix) -> TeamResult<Option<Payloads>> {
        let (layout, here) = (self.layout, given.len());
        let cells = || iproduct!(0..layout.members, 0..here).map(|(dest, own)| &given[own][dest]);
        let parts = cells().map(|piece| RowRange::of(&piece.value, piece.slab)).collect::<Option<Vec<_>>>();
        let Some(parts) = self.agree_on_bulk(parts).await? else { return Ok(None) };
        let count =
            |dest: usize, own: usize| Piece::from(Value::from(parts[dest * here + own].range.len() as i64));
        let counts = self
            .transpose(
                (0..here).map(|own| (0..layout.members).map(|dest| count(dest, own)).collect()).collect(),
            )
            .await?;
        let count = |own: usize, source: usize| {
            counts[own][source].value.get::<i64>().expect("a count was sent") as usize
        };
        // What comes from one process has all for this one's first member, then all for its second, and so on.
        let cells_of = |process| iproduct!(0..here, layout.slots(process));
        let totals =
            (0..self.size).map(|process| cells_of(process).map(|(own, source)| count(own, source)).sum());
        let (packed, like) = (RowRange::pack(&parts)?, parts[0].array);
        let (whole, got) = room(like.ty(), like.shape(), totals)?;
        let lengths = Vec::from_iter((0..self.size).map(|process| {
            let slots = layout.slots(process);
            parts[slots.start * here..slots.end * here].iter().map(RowRange::length).sum::<usize>()
        }));
        let measure =
            lengths.iter().all_equal_value().map_or(-1 - self.index as i64, |&length| length as i64);
        let blocks = (blocks_of(&packed, lengths.into_iter()), got);
        let exchange = |mpi: &Mpi, comm, is_even| {
            let (given, got) = { blocks };
            // SAFETY: the blocks that are written are new, and as long as the processes have said.
            unsafe { mpi.alltoall(comm, &given, &got, is_even) }
        };
        self.in_library(measure, exchange).await?;
        if here == 1 {
            return Ok(Some(Payloads::from_buf([Payload::Value(whole.into())])));
        }
        let (mut answers, order) = (vec![Vec::new(); here], || (0..self.size).flat_map(cells_of));
        for ((own, _), rows) in order().zip(consecutive(order().map(|(own, source)| count(own, source)))) {
            answers[own].push(Piece {
                value: whole.clone().into(),
                slab: Some(Slab { axis: 0, start: rows.start, length: rows.len() }),
            });
        }
        Ok(Some(answers.into_iter().map(Payload::Pieces).collect()))
    }

    /// Fills `result` where it is wanted, and says whether it has. All operands have its shape.
    pub(super) async fn reduce_in_library(
        &self,
        root: Option<usize>,
        op: Op,
        operands: &[Array],
        result: &Array,
    ) -> TeamResult<bool> {
        // A sum or a product is checked, or rounded.
        let is_exact = !matches!(op, Op::Sum | Op::Prod) && self.may_use_library();
        let Some(twin) = is_exact.then(|| self.team.engine.link().mpi.op(op, result.element())).flatten()
        else {
            return Ok(false);
        };
        let own = spmd_value::reduce_all(op, operands.iter().cloned().map(Value::from)).map_err(Box::from)?;
        let own = Region::whole(own.as_array().expect("arrays give an array"));
        // SAFETY: all have as many elements, and the result is new.
        self.in_library(0, |mpi, comm, _| unsafe {
            mpi.reduce(comm, root, twin, own.memory(own.bytes.clone()), result.data())
        })
        .await?;
        Ok(true)
    }

    /// Gives the parts back if those of all processes are rows of one shape, and are bulk.
    async fn agree_on_bulk<'a>(
        &self,
        parts: Option<Vec<RowRange<'a>>>,
    ) -> TeamResult<Option<Vec<RowRange<'a>>>> {
        let row = |part: &RowRange| (FxBuildHasher.hash_one(&part.array.shape()[1..]) >> 1) as i64;
        let numbers = parts.as_ref().and_then(|parts| {
            let row = parts.iter().map(row).all_equal_value().ok()?;
            Some([parts.iter().map(RowRange::length).sum::<usize>() as i64, row, -row])
        });
        let [bytes, most, least] = self.most(numbers.unwrap_or([i64::MAX, 0, 0])).await?;
        Ok(parts.filter(|_| most == -least && BULK.contains(&(bytes as usize).saturating_mul(self.size))))
    }
}

impl<'a> RowRange<'a> {
    fn of(value: &'a Value, slab: Option<Slab>) -> Option<RowRange<'a>> {
        let array = value.as_array().filter(|array| Array::is_plain(array.ty()))?;
        let Slab { axis, start, length } = slab.unwrap_or(Slab { axis: 0, start: 0, length: array.len() });
        (axis == 0).then_some(RowRange { array, range: start..start + length })
    }

    fn all(pieces: &'a [Piece]) -> Option<Vec<RowRange<'a>>> {
        pieces.iter().map(|piece| RowRange::of(&piece.value, piece.slab)).collect()
    }

    /// In bytes.
    fn length(&self) -> usize {
        self.range.len() * row_bytes(self.array.element(), self.array.shape())
    }

    /// The bytes of one or more parts, one after another. They are copied only if they do not lie so already.
    fn pack(parts: &[RowRange]) -> spmd_comm::Result<Region> {
        let (array, filled) = (parts[0].array, || parts.iter().filter(|part| !part.range.is_empty()));
        if filled().all(|part| part.array.data() == array.data())
            && filled().tuple_windows().all(|(a, b)| a.range.end == b.range.start)
        {
            let start = filled().next().map_or(0, |first| first.range.start)
                * row_bytes(array.element(), array.shape());
            return Ok(Region {
                array: array.clone(),
                bytes: start..start + parts.iter().map(RowRange::length).sum::<usize>(),
            });
        }
        let slabs = parts.iter().map(|part| {
            (part.array, Some(Slab { axis: 0, start: part.range.start, length: part.range.len() }))
        });
        Ok(Region::whole(&join(slabs, 0)?))
    }
}

/// A new array with rows like those of `shape`, and a block for each count of them. It has to be filled before it is read.
fn room(
    ty: &'static Type,
    shape: Shape,
    counts: impl Iterator<Item = usize> + Clone,
) -> spmd_comm::Result<(Array, Blocks)> {
    // SAFETY: the elements are plain, and the library fills them.
    let array = unsafe { Array::uninitialised(ty, shape.with_extent(0, counts.clone().sum())?)? };
    let row = row_bytes(array.element(), shape);
    let blocks = Blocks::new(array.data(), counts.map(|count| count * row));
    Ok((array, blocks))
}

fn blocks_of(region: &Region, lengths: impl Iterator<Item = usize>) -> Blocks {
    Blocks::new(region.memory(region.bytes.clone()).cast(), lengths)
}

fn row_bytes(element: &Type, shape: Shape) -> usize {
    shape[1..].iter().product::<usize>() * element.size
}

/// Ranges of these lengths, one after another.
fn consecutive(lengths: impl Iterator<Item = usize>) -> impl Iterator<Item = Range<usize>> {
    lengths.scan(0, |end, length| Some(std::mem::replace(end, *end + length)..*end))
}
