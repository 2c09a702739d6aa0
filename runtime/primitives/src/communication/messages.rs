//! Point to point, and requests.

use spmd_abi::Primitive;
use spmd_comm::{Communicator, Request, Result, SendMode};
use spmd_value::{Value, ValueRef};

use crate::bind::ResultType;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    send = caller!(send(comm, value, dest, tag; SendMode::Standard)),
    bsend = caller!(send(comm, value, dest, tag; SendMode::Buffered)),
    ssend = caller!(send(comm, value, dest, tag; SendMode::Synchronous)),
    isend = caller!(isend(comm, value, dest, tag; SendMode::Standard)),
    issend = caller!(isend(comm, value, dest, tag; SendMode::Synchronous)),
    recv,
    recv_status,
    irecv,
    sendrecv,
    probe,
    iprobe,
    wait,
    test = caller!(test(request)),
    test_all,
    find_ready,
    cancel = caller!(cancel(request)),
    status
];

/// The library's `Status`.
type StatusFields = (usize, i64, usize);

/// The library's `Request<T>[]`, whose items start with their handles.
type RequestArray<'a> = Vec<(&'a Request, ValueRef<'a>)>;

fn recv(
    rank: &Rank,
    ResultType(ty): ResultType,
    comm: &Communicator,
    source: i64,
    tag: i64,
) -> Result<Value> {
    Ok(rank.communicate(|caller| caller.recv(comm, source, tag, ty))?.0)
}

fn recv_status(
    rank: &Rank,
    ResultType(pair): ResultType,
    comm: &Communicator,
    source: i64,
    tag: i64,
) -> Result<(Value, StatusFields)> {
    let (value, status) = rank.communicate(|caller| caller.recv(comm, source, tag, pair.fields()[0].ty))?;
    Ok((value, fields(status)))
}

/// `like` is an optional of the type to receive.
fn irecv(rank: &Rank, comm: &Communicator, source: i64, tag: i64, like: ValueRef) -> Result<Request> {
    rank.communicate(|caller| caller.irecv(comm, source, tag, like.field(0).ty()))
}

fn sendrecv(
    rank: &Rank,
    ResultType(optional): ResultType,
    comm: &Communicator,
    value: Value,
    dest: Option<i64>,
    source: Option<i64>,
    tag: i64,
) -> Result<Option<Value>> {
    rank.communicate(|caller| caller.sendrecv(comm, value, (dest, source), tag, optional.fields()[0].ty))
}

fn probe(rank: &Rank, comm: &Communicator, source: i64, tag: i64) -> Result<StatusFields> {
    rank.communicate(|caller| caller.probe(comm, source, tag)).map(fields)
}

fn iprobe(rank: &Rank, comm: &Communicator, source: i64, tag: i64) -> Result<Option<StatusFields>> {
    Ok(rank.communicate(|caller| caller.iprobe(comm, source, tag))?.map(fields))
}

fn wait(rank: &Rank, ResultType(ty): ResultType, request: &Request) -> Result<Value> {
    rank.communicate(|caller| caller.wait_for(request, ty))
}

fn test_all(rank: &Rank, requests: RequestArray) -> Result<bool> {
    rank.communicate(|caller| caller.test_all(&handles(requests)))
}

fn find_ready(rank: &Rank, requests: RequestArray, block: bool, many: bool) -> Result<Vec<usize>> {
    rank.communicate(|caller| caller.find_ready(&handles(requests), block, many))
}

fn status(request: &Request) -> Result<StatusFields> {
    request.status().map(fields)
}

fn fields(status: spmd_comm::Status) -> StatusFields {
    (status.source, status.tag.into(), status.count)
}

fn handles(requests: RequestArray<'_>) -> Vec<&Request> {
    requests.into_iter().map(|(request, _)| request).collect()
}
