//! The reports on a run that ended with messages never received, or with requests never waited for.

use spmd_abi::ErrorCode;
use spmd_run::Census;
use spmd_run::report::{Sent, Wait};
use spmd_syntax::Diagnostic;

use super::crowd::Crowd;
use super::draft::Draft;
use super::scene::{Scene, origin, owner};
use super::words::{self, count};
use super::{Ranks, peers};

pub(crate) fn messages(scene: Scene, census: &Census) -> Option<Diagnostic> {
    let messages = census.messages.iter().map(|sent| (sent.source.world.index(), sent));
    let crowds = Crowd::gather(messages, |&sent| (scene.span(sent.site), origin(&sent.comm), sent.ty));
    let first = *crowds.first()?.first();
    let dests: Ranks = census.messages.iter().map(|sent| sent.dest.index()).collect();
    let total = count(census.messages.iter().map(|sent| sent.count).sum::<usize>(), "message");
    let headline = match first.operation {
        None => format!("{dests} finished without receiving {total}"),
        Some(operation) => format!("{dests} finished without answering a call of `{operation}`"),
    };
    let mut draft = Draft::new(ErrorCode::UnreceivedMessage.name(), headline);
    draft.crowds(&crowds, 0, |crowd| {
        let (sent, span) = (crowd.first(), scene.span(crowd.first().site));
        let dests =
            peers::describe(crowd.members.iter().map(|(rank, sent)| (*rank, sent.dest.index())), None);
        let what = match sent.operation {
            Some(operation) => format!("called `{operation}` here, for {dests}"),
            None => {
                let total = count(crowd.items().map(|sent| sent.count).sum::<usize>(), "message");
                let tags = words::tags(crowd.items().map(|sent| sent.tag));
                format!("sent {total} to {dests} here (`{}`, {tags})", sent.ty.name)
            }
        };
        (
            span,
            format!(
                "{} {what}{}",
                crowd.ranks,
                scene.on(&sent.comm, owner(sent.operation.unwrap_or("")), span)
            ),
        )
    });
    Some(draft.finish(remedy(first)))
}

pub(crate) fn requests(scene: Scene, census: &Census) -> Option<Diagnostic> {
    let requests = census.requests.iter().map(|request| (request.rank.index(), request));
    let crowds = Crowd::gather(requests, |request| (scene.span(request.site), request.ready));
    let first = *crowds.first()?.first();
    let ranks: Ranks = census.requests.iter().map(|request| request.rank.index()).collect();
    let headline =
        format!("{ranks} finished without waiting for {}", count(census.requests.len(), "request"));
    let mut draft = Draft::new(ErrorCode::UnfinishedRequest.name(), headline);
    draft.crowds(&crowds, 0, |crowd| {
        let request = crowd.first();
        let what = match (&request.wait, request.ready) {
            (Wait::Collective(call), true) => format!("{} here", scene.operation(call)),
            (Wait::Collective(call), false) => {
                format!("{} here, which some other ranks never called", scene.operation(call))
            }
            (_, true) => "a receive here, and its message has arrived".into(),
            (_, false) => "a receive here, and no message came for it".into(),
        };
        (scene.span(request.site), format!("{} began {what}", crowd.ranks))
    });
    Some(draft.finish(match (&first.wait, first.ready) {
        (_, true) => "call `.wait()` on each request, even after `.test()` gave `true`; `wait_all` takes an array of them",
        (Wait::Collective(_), false) => "every rank of the communicator has to begin it, and then call `.wait()` on the request",
        (_, false) => "send it a message and call `.wait()`, or withdraw the receive with `.cancel()`",
    }))
}

fn remedy(sent: &Sent) -> String {
    match sent.operation {
        Some("post") => "each rank in the group given to `post` has to open a `start` block for it".into(),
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
