//! Makes and frees the memory of a window.
//!
//! MPI's calls for that are collective and cannot be interrupted. So each follows an allgather that only a deadlock
//! ends early: either all members come out of it and make the call, or none does.

use std::ptr;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use spmd_abi::ErrorCode;
use spmd_comm::report::Wait;
use spmd_comm::transport::{Payload, Waiter, WindowMembers};
use spmd_comm::{Result, WorldRank};
use spmd_value::{Array, Error, Shape, descriptors};

use super::MpiMemory;
use crate::collective::MpiTeam;
use crate::progress::{ProgressEngine, WaitKind};
use crate::target::{Backing, CACHE_LINE, Exposure, Part, Unflushed};

pub fn allocate(
    engine: &Arc<ProgressEngine>,
    waiter: &mut Waiter,
    layout: WindowMembers,
    initial: &Array,
) -> Result<MpiMemory> {
    let WindowMembers { context, members, index, .. } = layout;
    let team = MpiTeam::new(Arc::clone(engine), context, members.clone(), index);
    let offers =
        allgather(&team, waiter, [engine.node.0 as usize, initial.count(), spmd_os::room::shared_memory()])?;
    let neighbors: Vec<usize> =
        (0..offers.len()).filter(|&member| offers[member][0] == offers[index][0]).collect();
    let element = initial.element();
    let header = Part::header(members.size());
    let bytes = |member: usize| header + (offers[member][1] * element.size).next_multiple_of(CACHE_LINE);
    let (backing, bases) = if neighbors.len() == 1 {
        let memory = Array::zeroed(descriptors::ints(), Shape::new(&[bytes(index) / 8])?)?;
        let bases = vec![memory.data()];
        (Backing::Private { _memory: memory }, bases)
    } else {
        let room = neighbors.iter().map(|&member| offers[member][2]).min().unwrap_or_default();
        check_room(neighbors.iter().map(|&member| bytes(member)).sum(), room)?;
        let ranks: Vec<_> = neighbors.iter().map(|&member| members.member(member)).collect();
        let (window, bases) = engine.link().mpi.share(&ranks, bytes(index)).map_err(refused)?;
        (Backing::Shared(window), bases)
    };
    let own_base = bases[neighbors.partition_point(|&member| member < index)];
    let part = |(&member, base): (&usize, _)| {
        // SAFETY: each base is of that member's bytes, which are whole cache lines, and the exposure keeps them.
        (member, unsafe { Part::new(base, (member, members.size()), offers[member][1], element) })
    };
    let near: FxHashMap<_, _> = neighbors.iter().zip(bases).map(part).collect();
    let part = near[&index];
    part.clear();
    part.cells.write(&initial.shape().view(), initial.as_value());
    engine
        .link()
        .windows
        .insert(context, Exposure { part, remote: None, pending: Unflushed::default(), backing });
    if near.len() < members.size() {
        allgather(&team, waiter, [])?;
        let (ranks, memory): (Vec<WorldRank>, _) =
            (members.iter().collect(), ptr::slice_from_raw_parts_mut(own_base, bytes(index)));
        // SAFETY: the exposure frees this window before its backing.
        let remote = unsafe { engine.link().mpi.expose(&ranks, memory) }.ok();
        if allgather(&team, waiter, [remote.is_some().into()])?.iter().all(|&[has_one]| has_one == 1) {
            let link = &mut *engine.link();
            link.windows.entry(context).and_modify(|exposure| exposure.remote = remote);
            link.exposed.insert(context);
        }
    }
    Ok(MpiMemory {
        engine: Arc::clone(engine),
        team,
        context,
        members: members.clone(),
        index,
        near,
        width: element.size,
    })
}

pub fn free(memory: &MpiMemory, waiter: &mut Waiter) {
    if allgather(&memory.team, waiter, []).is_ok() {
        let link = &mut *memory.engine.link();
        link.exposed.remove(&memory.context);
        link.windows.remove(&memory.context).into_iter().for_each(|exposure| exposure.free(&link.mpi));
    }
}

/// Gives every member's numbers.
fn allgather<const N: usize>(
    team: &MpiTeam,
    waiter: &mut Waiter,
    numbers: [usize; N],
) -> Result<Vec<[usize; N]>> {
    let own =
        Payload::Value(Array::from_slice(descriptors::ints(), &numbers.map(|number| number as i64))?.into());
    let all = team.run_internal(WaitKind::Committed, waiter.progress, async |call| call.allgather(own).await);
    let read = |offer: Payload| {
        let offer = offer.into_value();
        std::array::from_fn(|position| offer.get::<&[i64]>().unwrap_or_default()[position] as usize)
    };
    Ok(all.map_err(|_| spmd_comm::Error::Stopped(Wait::Turn))?.into_iter().map(read).collect())
}

fn check_room(needed: usize, room: usize) -> spmd_value::Result<()> {
    if needed <= room {
        return Ok(());
    }
    let (needed, room) = (needed.div_ceil(1 << 20), room >> 20);
    let message =
        format!("this window needs {needed} MiB of a node's shared memory, but only {room} MiB are free");
    Err(Error::new(ErrorCode::OutOfMemory, message).with_help("make `/dev/shm` larger, or use more nodes"))
}

fn refused(error: Error) -> Error {
    Error::new(ErrorCode::OutOfMemory, format!("the MPI library cannot make this window: {}", error.message))
        .with_help(
            "a library has room for only so many windows at once: `free` those that are no longer needed",
        )
}
