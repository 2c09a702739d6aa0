//! Point to point, and requests.

use spmd_abi::Primitive;
use spmd_comm::{Communicator, Request, RequestList, Result, SendMode, Status};
use spmd_value::{Array, Destination, Movable, ValueRef, Written};

use super::in_general;
use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![
    send,
    bsend = caller!(send(comm, value, dest, tag; SendMode::Buffered)),
    ssend = caller!(send(comm, value, dest, tag; SendMode::Synchronous)),
    isend,
    issend = caller!(isend(comm, value, dest, tag; SendMode::Synchronous)),
    recv,
    recv_status,
    irecv,
    sendrecv,
    probe,
    iprobe,
    wait,
    take_ready,
    test = caller!(test(request)),
    test_all,
    finish_any,
    find_some,
    cancel = caller!(cancel(request)),
    status,
    check_send = Communicator::check_send,
    check_receive = Communicator::check_receive
];

/// The library's `Status`.
type StatusFields = (usize, i64, usize);

/// `like` is an optional of the requests' result.
#[inline(always)]
fn list<'a>(requests: &'a Array, like: ValueRef) -> RequestList<'a> {
    // SAFETY: the library declares both so.
    unsafe { RequestList::new(requests, like.ty().payload().ty) }
}

/// Gives the value back if the common path has not sent it.
#[inline(always)]
fn send_quickly<'v>(
    rank: &Rank,
    comm: &Communicator,
    value: Movable<'v>,
    dest: Option<i64>,
    tag: i64,
) -> Option<Movable<'v>> {
    let mut unsent = Some(value);
    rank.quickly(
        #[inline(always)]
        |quick| {
            unsent = quick.send(comm, unsent.take()?, dest, tag);
            Some(())
        },
    );
    unsent
}

#[inline(always)]
fn send(rank: &Rank, comm: &Communicator, value: Movable, dest: Option<i64>, tag: i64) -> Result<()> {
    let Some(value) = send_quickly(rank, comm, value, dest, tag) else { return Ok(()) };
    in_general(move || {
        let value = value.into_value();
        rank.communicate(|caller| caller.send(comm, value, dest, tag, SendMode::Standard))
    })
}

#[inline(always)]
fn isend(
    rank: &Rank,
    out: Destination,
    comm: &Communicator,
    value: Movable,
    dest: Option<i64>,
    tag: i64,
) -> Result<Written> {
    let Some(value) = send_quickly(rank, comm, value, dest, tag) else {
        let request = rank.quickly(
            #[inline(always)]
            |quick| Some(quick.sent()),
        );
        return Ok(out.fill(request.expect("the common path has just been taken"))?);
    };
    in_general(move || {
        let value = value.into_value();
        Ok(out.fill(rank.communicate(|caller| caller.isend(comm, value, dest, tag, SendMode::Standard))?)?)
    })
}

#[inline(always)]
fn receive(
    rank: &Rank,
    out: Destination,
    comm: &Communicator,
    source: i64,
    tag: i64,
) -> Result<(Written, Status)> {
    match rank.quickly(
        #[inline(always)]
        |quick| quick.recv(comm, source, tag, out),
    ) {
        Some(received) => Ok(received),
        None => receive_in_general(rank, out, comm, source, tag),
    }
}

#[inline(never)]
fn receive_in_general(
    rank: &Rank,
    out: Destination,
    comm: &Communicator,
    source: i64,
    tag: i64,
) -> Result<(Written, Status)> {
    let (value, status) = rank.communicate(|caller| caller.recv(comm, source, tag, out.ty()))?;
    Ok((out.fill(value)?, status))
}

#[inline(always)]
fn recv(rank: &Rank, out: Destination, comm: &Communicator, source: i64, tag: i64) -> Result<Written> {
    Ok(receive(rank, out, comm, source, tag)?.0)
}

#[inline(always)]
fn recv_status(
    rank: &Rank,
    pair: Destination,
    comm: &Communicator,
    source: i64,
    tag: i64,
) -> Result<Written> {
    let (_, status) = receive(rank, pair.field(0), comm, source, tag)?;
    Ok(pair.field(1).fill(fields(status))?)
}

/// `like` is an optional of the type to receive.
#[inline(always)]
fn irecv(
    rank: &Rank,
    out: Destination,
    comm: &Communicator,
    source: i64,
    tag: i64,
    like: ValueRef,
) -> Result<Written> {
    let ty = like.ty().payload().ty;
    match rank.quickly(
        #[inline(always)]
        |quick| Some(out.fill(quick.irecv(comm, source, tag, ty)?)),
    ) {
        Some(written) => Ok(written?),
        None => {
            in_general(move || Ok(out.fill(rank.communicate(|caller| caller.irecv(comm, source, tag, ty))?)?))
        }
    }
}

#[inline(always)]
fn sendrecv(
    rank: &Rank,
    optional: Destination,
    comm: &Communicator,
    value: Movable,
    dest: Option<i64>,
    source: Option<i64>,
    tag: i64,
) -> Result<Written> {
    match (send_quickly(rank, comm, value, dest, tag), source) {
        (None, Some(source)) => recv(rank, optional.some(), comm, source, tag),
        (None, None) => Ok(optional.nothing()),
        (Some(value), _) => in_general(move || {
            let (value, ty) = (value.into_value(), optional.ty().payload().ty);
            Ok(optional
                .fill(rank.communicate(|caller| caller.sendrecv(comm, value, (dest, source), tag, ty))?)?)
        }),
    }
}

#[inline(always)]
fn probe(rank: &Rank, comm: &Communicator, source: i64, tag: i64) -> Result<StatusFields> {
    match rank.quickly(
        #[inline(always)]
        |quick| quick.probe(comm, source, tag),
    ) {
        Some(status) => Ok(fields(status)),
        None => in_general(move || rank.communicate(|caller| caller.probe(comm, source, tag)).map(fields)),
    }
}

fn iprobe(rank: &Rank, comm: &Communicator, source: i64, tag: i64) -> Result<Option<StatusFields>> {
    Ok(rank.communicate(|caller| caller.iprobe(comm, source, tag))?.map(fields))
}

#[inline(always)]
fn wait(rank: &Rank, out: Destination, request: &Request) -> Result<Written> {
    match rank.quickly(
        #[inline(always)]
        |quick| quick.wait_for(request, out),
    ) {
        Some(written) => Ok(written),
        None => {
            in_general(move || Ok(out.fill(rank.communicate(|caller| caller.wait_for(request, out.ty()))?)?))
        }
    }
}

/// The common path of `wait_all`. It finishes the requests from `first` on for as long as that needs no wait, and gives the next.
///
/// `results` is empty at the first call. From then on it has a place for each request, which holds zero bits until that is finished.
fn take_ready(rank: &Rank, requests: &Array, first: i64, results: &mut Array) -> Result<usize> {
    if results.len() != requests.len() {
        *results = Array::zeroed(results.ty(), requests.shape())?;
    }
    results.unshare()?;
    // SAFETY: the library declares both arrays with one `T`, and has stored results only before `first`.
    let next = rank.quickly(
        #[inline(always)]
        |quick| unsafe {
            Some(quick.finish_in_order(
                &RequestList::new(requests, results.element()),
                first as usize,
                results,
            ))
        },
    );
    Ok(next.unwrap_or(first as usize))
}

fn test_all(rank: &Rank, requests: &Array, like: ValueRef) -> Result<bool> {
    rank.communicate(|caller| caller.test_all(&list(requests, like)))
}

#[inline(always)]
fn finish_any(
    rank: &Rank,
    out: Destination,
    requests: &Array,
    like: ValueRef,
    block: bool,
) -> Result<Written> {
    let list = list(requests, like);
    match rank.quickly(
        #[inline(always)]
        |quick| quick.finish_any(&list, out),
    ) {
        Some(written) => Ok(written),
        None => {
            in_general(move || Ok(out.fill(rank.communicate(|caller| caller.finish_any(&list, block))?)?))
        }
    }
}

fn find_some(rank: &Rank, requests: &Array, like: ValueRef, block: bool) -> Result<Vec<usize>> {
    rank.communicate(|caller| caller.find_some(&list(requests, like), block))
}

fn status(request: &Request) -> Result<StatusFields> {
    request.status().map(fields)
}

#[inline(always)]
fn fields(status: Status) -> StatusFields {
    (status.source, status.tag.into(), status.count)
}
