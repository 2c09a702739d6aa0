//! Lists the messages and requests that are in flight between two entries at a prompt.

use spmd_abi::Site;
use spmd_run::Census;
use spmd_run::report::{Label, Sent, Unfinished, Wait};

use super::crowd::Crowd;
use super::peers;
use super::scene::{Scene, origin};
use super::words::{self, count};

/// One sentence for each line that began some, in the order of those lines.
pub fn pending(scene: Scene, census: &Census) -> Vec<String> {
    let messages = census.messages.iter().map(|sent| (sent.source.world.index(), sent));
    let messages = Crowd::gather(messages, |&sent| (scene.span(sent.site), origin(&sent.comm), sent.ty));
    let requests = census.requests.iter().map(|request| (request.rank.index(), request));
    let requests = Crowd::gather(requests, |request| {
        (
            scene.span(request.site),
            request.ready,
            matches!(request.wait, Wait::Receive { source: Some(_), .. }),
        )
    });
    let mut lines: Vec<(Site, String)> =
        messages.iter().map(|crowd| (crowd.first().site, message(scene, crowd))).collect();
    lines.extend(requests.iter().map(|crowd| (crowd.first().site, request(scene, crowd))));
    lines.sort_by_key(|(site, _)| scene.span(*site));
    let locate = |(site, sentence): (Site, String)| match scene.span(site) {
        Some(span) => format!("{}:{}: {sentence}", scene.sources[span.file].name, scene.sources.line(span)),
        None => sentence,
    };
    lines.into_iter().map(locate).collect()
}

fn message(scene: Scene, crowd: &Crowd<&Sent>) -> String {
    let sent = crowd.first();
    let total = count(crowd.items().map(|sent| sent.count).sum::<usize>(), "message");
    let dests = peers::describe(crowd.members.iter().map(|(rank, sent)| (*rank, sent.dest.index())), None);
    let kind = match sent.operation {
        Some(operation) => format!("for `{operation}`"),
        None => format!("`{}`, {}", sent.ty.name, words::tags(crowd.items().map(|sent| sent.tag))),
    };
    format!(
        "{} sent {total} to {dests}{} ({kind}), not yet received",
        crowd.ranks,
        on(scene, &sent.comm, sent.site)
    )
}

fn request(scene: Scene, crowd: &Crowd<&Unfinished>) -> String {
    let Unfinished { wait, ready, site, .. } = crowd.first();
    let what = match wait {
        Wait::Collective(call) => {
            format!("{}{}", words::operation(&call.signature), on(scene, &call.comm, *site))
        }
        Wait::Receive { comm, source, .. } => {
            let pairs = crowd.members.iter().filter_map(|(rank, request)| match request.wait {
                Wait::Receive { source, .. } => Some((*rank, source?.world.index())),
                _ => None,
            });
            let sources = if source.is_some() { peers::describe(pairs, None) } else { "any rank".into() };
            format!("{} from {sources}{}", count(crowd.members.len(), "receive"), on(scene, comm, *site))
        }
        _ => count(crowd.members.len(), "request"),
    };
    format!("{} began {what}, {}", crowd.ranks, if *ready { "ready for `wait`" } else { "not yet complete" })
}

fn on(scene: Scene, comm: &Label, site: Site) -> String {
    scene.on(comm, "communicator", scene.span(site))
}
