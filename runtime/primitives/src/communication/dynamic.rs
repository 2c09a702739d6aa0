//! Spawning, ports and names.

use spmd_abi::{Operation, Primitive};
use spmd_comm::{Communicator, Result};

use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    spawn,
    comm_parent = Rank::comm_parent,
    open_port = caller!(open_port()),
    close_port = caller!(close_port(port)),
    publish_name = caller!(publish_name(name, port)),
    unpublish_name = caller!(unpublish_name(name)),
    lookup_name = caller!(lookup_name(name)),
    accept = caller!(meet(comm, port, root; Operation::Accept)),
    connect = caller!(meet(comm, port, root; Operation::Connect))
];

fn spawn(
    rank: &Rank,
    comm: &Communicator,
    path: &str,
    count: i64,
    args: Vec<&str>,
    root: i64,
) -> Result<Communicator> {
    rank.communicate(|caller| {
        caller.spawn(comm, (path, count, args.into_iter().map(String::from).collect()), root)
    })
}
