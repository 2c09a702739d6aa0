//! Communicators: what they are, and how they are made.

use spmd_abi::Primitive;
use spmd_comm::{Communicator, Group, Request, Result};
use spmd_value::Value;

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
    comm_name = caller!(name(comm)),
    set_name = caller!(set_name(comm, name)),
    comm_free,
    dup,
    idup,
    comm_split = caller!(split(comm, color, key)),
    split_shared = caller!(split_shared(comm, key)),
    comm_create = caller!(create(comm, group)),
    create_group = caller!(create_group(comm, group, tag)),
    intercomm_create = caller!(intercomm_create(comm, local_leader, peer, remote_leader, tag)),
    merge = caller!(merge(comm, high))
];

fn comm_rank(comm: &Communicator) -> Result<usize> {
    Ok(comm.check()?.rank())
}

fn comm_size(comm: &Communicator) -> Result<usize> {
    Ok(comm.check()?.size())
}

fn is_inter(comm: &Communicator) -> Result<bool> {
    Ok(comm.check()?.is_inter())
}

fn remote_size(comm: &Communicator) -> Result<usize> {
    Ok(comm.check()?.peers().size())
}

fn comm_group(comm: &Communicator) -> Result<Group> {
    Ok(comm.check()?.group().clone())
}

fn remote_group(comm: &Communicator) -> Result<Group> {
    Ok(comm.check()?.peers().clone())
}

fn comm_compare(comm: &Communicator, other: &Communicator) -> Result<&'static str> {
    Ok(comm.check()?.compare(other.check()?).into())
}

fn comm_free(rank: &Rank, comm: &Communicator) -> Result<()> {
    rank.communicate(|caller| comm.free().map(|()| caller.forget(comm)))
}

fn dup(rank: &Rank, ResultType(ty): ResultType, comm: &Communicator) -> Result<Value> {
    rank.communicate(|caller| caller.dup(comm).and_then(|dup| caller.run(comm, dup, ty)))
}

fn idup(rank: &Rank, comm: &Communicator) -> Result<Request> {
    rank.communicate(|caller| caller.dup(comm).and_then(|dup| caller.start(comm, dup)))
}
