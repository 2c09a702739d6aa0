//! The likely fix for a deadlock in which no message was a near miss.

use spmd_abi::Operation;
use spmd_run::WorldRank;
use spmd_run::report::Wait;

use crate::source_map::SourceMap;
use crate::words::distinct;

const BALANCE: &str = "each receive needs one send, so compare how often the two sides run";

/// `rank` waits for one that has `finished`.
pub(crate) fn for_abandoned(map: SourceMap, rank: WorldRank, wait: &Wait, finished: WorldRank) -> String {
    let opening = |block| {
        format!(
            "rank {finished} has to open `with win.{block}(group) {{ … }}`, with rank {rank} in the group"
        )
    };
    match wait {
        Wait::Collective(call) => format!(
            "every rank of the {} has to call {}, equally often: look for an `if`, a `return` or a shorter \
             loop that lets rank {finished} skip it",
            call.signature.operation.owner(),
            map.operation(call)
        ),
        Wait::Send { .. } => {
            format!("rank {finished} never receives this message: add the receive, or check the destination")
        }
        Wait::Partner { operation: Operation::Start, .. } => opening("post"),
        Wait::Partner { operation: Operation::Post, .. } => opening("start"),
        Wait::Partner { operation, .. } => {
            format!("rank {finished} has to call `{operation}` too, with the same `tag`")
        }
        _ => format!("rank {finished} never sends this message: {BALANCE}"),
    }
}

/// If some of the waits are at ports.
pub(crate) fn for_ports<'a>(waits: impl Iterator<Item = &'a Wait>) -> Option<String> {
    let operations = waits
        .filter_map(|wait| if let Wait::Port { operation, .. } = wait { Some(*operation) } else { None });
    let remedy = match distinct(operations)[..] {
        [] => return None,
        [Operation::Accept] => {
            "each `accept` needs one `connect` by another group: look at what that group does before it, and how often"
        }
        [_] => {
            "each `connect` needs one `accept` by another group: look at what that group does before it, and how often"
        }
        _ => "`accept` and `connect` have to name the same port: open it on one rank, and send or publish it",
    };
    Some(remedy.into())
}

/// Some of the waits are receives from any rank, and the others are held up by those.
pub(crate) fn for_listeners<'a>(map: SourceMap, waits: impl Iterator<Item = &'a Wait>) -> String {
    for_collective_among(map, waits).unwrap_or_else(|| format!("no rank is left to send: {BALANCE}"))
}

/// Each of the waits is for the rank of the next.
pub(crate) fn for_cycle(map: SourceMap, waits: &[&Wait]) -> String {
    let any = |test: fn(&Wait) -> bool| waits.iter().any(|wait| test(wait));
    let all = |test: fn(&Wait) -> bool| waits.iter().all(|wait| test(wait));
    let remedy = match waits {
        [Wait::Receive { .. }] => {
            "a rank cannot receive from itself before it has sent: send first, or leave its own rank out, as in `for source in 1..size`"
        }
        [Wait::Send { .. }] => {
            "a rank cannot receive while it waits in its own send: use `sendrecv`, or `isend` and wait later"
        }
        _ if any(|wait| matches!(wait, Wait::Send { unbuffered: true, .. })) => {
            "with `--unbuffered` a send waits for its receive, as it may in MPI: use `sendrecv` or `isend`, \
             or let one side receive first"
        }
        _ if all(|wait| matches!(wait, Wait::Lock { .. })) => {
            "take locks in the same order on every rank, such as lowest target first"
        }
        _ if any(|wait| matches!(wait, Wait::Lock { .. })) => {
            "leave the lock's `with` block before waiting for another rank"
        }
        _ if all(|wait| matches!(wait, Wait::Receive { .. })) => {
            "one rank has to send first, or all can use `sendrecv`"
        }
        _ if all(|wait| matches!(wait, Wait::Send { .. })) => {
            "a synchronous send waits for its receive: one rank has to receive first, or all can use `sendrecv`"
        }
        _ if all(|wait| matches!(wait, Wait::Partner { operation: Operation::Start, .. })) => {
            "`start` waits for the other side's `post`: open `post` first, and put `start` inside it"
        }
        _ if all(|wait| matches!(wait, Wait::Partner { operation: Operation::Post, .. })) => {
            "`post` ends only after the other side's `start` block: put `start` inside `post`, not after it"
        }
        _ if any(|wait| matches!(wait, Wait::Partner { operation: Operation::IntercommCreate, .. })) => {
            "the two leaders have to name each other as `remote_leader`, with the same `peer` and `tag`"
        }
        _ if all(|wait| matches!(wait, Wait::Collective(_))) => {
            "these collectives do not match, and each holds up the other: call them in the same order on every rank"
        }
        _ => match for_collective_among(map, waits.iter().copied()) {
            Some(remedy) => return remedy,
            None => "one of these ranks has to do first what another is waiting for",
        },
    };
    remedy.into()
}

/// For a collective and a message that hold each other up.
fn for_collective_among<'a>(map: SourceMap, mut waits: impl Iterator<Item = &'a Wait>) -> Option<String> {
    let call = waits.find_map(|wait| if let Wait::Collective(call) = wait { Some(call) } else { None })?;
    let operation = map.operation(call);
    Some(match call.signature.operation {
        // A program gives `print_ordered` no root.
        called if called.is_rooted() && called != Operation::PrintOrdered => {
            format!(
                "a send or a receive never matches {operation}: the root and all other ranks call {operation} alike"
            )
        }
        _ => format!(
            "a rank in {operation} neither sends nor receives until all have arrived: \
             put a send and its receive both before it, or both after it"
        ),
    })
}
