//! The reports on a run that ended with messages never received, or with requests never waited for.

use spmd_abi::{ErrorCode, Operation};
use spmd_run::Census;
use spmd_run::report::{Sent, Wait};
use spmd_syntax::Diagnostic;

use super::builder::ReportBuilder;
use super::rank_class::RankClass;
use super::source_map::{SourceMap, comm_key};
use super::words::{self, count};
use super::{Ranks, peers};

pub(crate) fn messages(map: SourceMap, census: &Census) -> Option<Diagnostic> {
    let messages = census.messages.iter().map(|sent| (sent.source.world.index(), sent));
    let classes = RankClass::by(messages, |&sent| (map.span(sent.site), comm_key(&sent.comm), sent.ty));
    let first = *classes.first()?.first();
    let dests: Ranks = census.messages.iter().map(|sent| sent.dest.index()).collect();
    let total = count(census.messages.iter().map(|sent| sent.count).sum::<usize>(), "message");
    let headline = match first.operation {
        None => format!("{dests} finished without receiving {total}"),
        Some(operation) => format!("{dests} finished without answering a call of `{operation}`"),
    };
    let mut report = ReportBuilder::new(ErrorCode::UnreceivedMessage.name(), headline);
    report.classes(&classes, 0, |class| {
        let (sent, span) = (class.first(), map.span(class.first().site));
        let dests =
            peers::describe(class.members.iter().map(|(rank, sent)| (*rank, sent.dest.index())), None);
        let what = match sent.operation {
            Some(operation) => format!("called `{operation}` here, for {dests}"),
            None => {
                let total = count(class.items().map(|sent| sent.count).sum::<usize>(), "message");
                let tags = words::tags(class.items().map(|sent| sent.tag));
                format!("sent {total} to {dests} here (`{}`, {tags})", sent.ty.name)
            }
        };
        let on = map.on(&sent.comm, sent.operation.unwrap_or(Operation::Send).owner(), span);
        (span, format!("{} {what}{on}", class.ranks))
    });
    Some(report.finish(remedy(first)))
}

pub(crate) fn requests(map: SourceMap, census: &Census) -> Option<Diagnostic> {
    let requests = census.requests.iter().map(|request| (request.rank.index(), request));
    let classes = RankClass::by(requests, |request| (map.span(request.site), request.ready));
    let first = *classes.first()?.first();
    let ranks: Ranks = census.requests.iter().map(|request| request.rank.index()).collect();
    let headline =
        format!("{ranks} finished without waiting for {}", count(census.requests.len(), "request"));
    let mut report = ReportBuilder::new(ErrorCode::UnfinishedRequest.name(), headline);
    report.classes(&classes, 0, |class| {
        let request = class.first();
        let what = match (&request.wait, request.ready) {
            (Wait::Collective(call), true) => format!("{} here", map.operation(call)),
            (Wait::Collective(call), false) => {
                format!("{} here, which some other ranks never called", map.operation(call))
            }
            (_, true) => "a receive here, and its message has arrived".into(),
            (_, false) => "a receive here, and no message came for it".into(),
        };
        (map.span(request.site), format!("{} began {what}", class.ranks))
    });
    Some(report.finish(match (&first.wait, first.ready) {
        (_, true) => "call `.wait()` on each request, even after `.test()` gave `true`; `wait_all` takes an array of them",
        (Wait::Collective(_), false) => "every rank of the communicator has to begin it, and then call `.wait()` on the request",
        (_, false) => "send it a message and call `.wait()`, or withdraw the receive with `.cancel()`",
    }))
}

fn remedy(sent: &Sent) -> String {
    match sent.operation {
        Some(Operation::Post) => {
            "each rank in the group given to `post` has to open a `start` block for it".into()
        }
        Some(operation) => format!("every rank that takes part has to call `{operation}`, equally often"),
        None if sent.source.world == sent.dest => {
            "a message that a rank sends to itself has to be received too; or leave that rank out, \
             as in `for dest in 1..size`"
                .into()
        }
        None => "each send needs one receive: compare how often the two sides run, and check the destination"
            .into(),
    }
}
