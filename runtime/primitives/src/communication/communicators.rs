//! Communicators: what they are, and how they are made.

use spmd_abi::Primitive;
use spmd_comm::{Group, Request, Result};
use spmd_value::{Handle, Value};

use super::Comm;
use crate::bind::ResultType;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    comm_self = Rank::comm_self,
    comm_rank,
    comm_size,
    is_inter,
    remote_size,
    comm_group,
    remote_group,
    comm_compare,
    comm_name,
    set_name,
    comm_free,
    dup,
    idup,
    comm_split,
    split_shared,
    comm_create,
    create_group,
    intercomm_create,
    merge
];

fn comm_rank(comm: &Comm) -> Result<usize> {
    Ok(comm.check()?.rank())
}

fn comm_size(comm: &Comm) -> Result<usize> {
    Ok(comm.check()?.size())
}

fn is_inter(comm: &Comm) -> Result<bool> {
    Ok(comm.check()?.is_inter())
}

fn remote_size(comm: &Comm) -> Result<usize> {
    Ok(comm.check()?.peers().size())
}

fn comm_group(comm: &Comm) -> Result<Handle<Group>> {
    Ok(Handle::new(comm.check()?.group().clone()))
}

fn remote_group(comm: &Comm) -> Result<Handle<Group>> {
    Ok(Handle::new(comm.check()?.peers().clone()))
}

fn comm_compare(comm: &Comm, other: &Comm) -> Result<&'static str> {
    Ok(comm.check()?.compare(other.check()?).name())
}

fn comm_name(rank: &Rank, comm: &Comm) -> Result<String> {
    rank.communicate(|caller| caller.name(comm))
}

fn set_name(rank: &Rank, comm: &Comm, name: &str) -> Result<()> {
    rank.communicate(|caller| caller.set_name(comm, name))
}

fn comm_free(rank: &Rank, comm: &Comm) -> Result<()> {
    comm.free().map(|()| rank.communicate(|caller| caller.forget(comm)))
}

fn dup(rank: &Rank, ResultType(ty): ResultType, comm: &Comm) -> Result<Value> {
    rank.communicate(|caller| caller.dup(comm).and_then(|dup| caller.run(comm, dup, ty)))
}

fn idup(rank: &Rank, comm: &Comm) -> Result<Handle<Request>> {
    rank.communicate(|caller| caller.dup(comm).and_then(|dup| caller.start(comm, dup))).map(Handle::new)
}

fn comm_split(rank: &Rank, comm: &Comm, color: Option<i64>, key: i64) -> Result<Option<Comm>> {
    Ok(rank.communicate(|caller| caller.split(comm, color, key))?.map(Handle::new))
}

fn split_shared(rank: &Rank, comm: &Comm, key: i64) -> Result<Comm> {
    rank.communicate(|caller| caller.split_shared(comm, key)).map(Handle::new)
}

fn comm_create(rank: &Rank, comm: &Comm, group: &Handle<Group>) -> Result<Option<Comm>> {
    Ok(rank.communicate(|caller| caller.create(comm, group))?.map(Handle::new))
}

fn create_group(rank: &Rank, comm: &Comm, group: &Handle<Group>, tag: i64) -> Result<Option<Comm>> {
    Ok(rank.communicate(|caller| caller.create_group(comm, group, tag))?.map(Handle::new))
}

fn intercomm_create(
    rank: &Rank,
    comm: &Comm,
    local_leader: i64,
    peer: &Comm,
    remote_leader: i64,
    tag: i64,
) -> Result<Comm> {
    rank.communicate(|caller| caller.intercomm_create(comm, local_leader, peer, remote_leader, tag))
        .map(Handle::new)
}

fn merge(rank: &Rank, comm: &Comm, high: bool) -> Result<Comm> {
    rank.communicate(|caller| caller.merge(comm, high)).map(Handle::new)
}
