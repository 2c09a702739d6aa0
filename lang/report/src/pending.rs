//! Lists the messages and requests that are in flight between two entries at a prompt.

use spmd_abi::Site;
use spmd_run::Census;
use spmd_run::report::{CommLabel, Sent, Unfinished, Wait};

use super::peers;
use super::rank_class::RankClass;
use super::source_map::{SourceMap, comm_key};
use super::words::{self, count};

/// One sentence for each line that began some, in the order of those lines.
pub fn pending(map: SourceMap, census: &Census) -> Vec<String> {
    let messages = census.messages.iter().map(|sent| (sent.source.world.index(), sent));
    let messages = RankClass::by(messages, |&sent| (map.span(sent.site), comm_key(&sent.comm), sent.ty));
    let requests = census.requests.iter().map(|request| (request.rank.index(), request));
    let requests = RankClass::by(requests, |request| {
        (map.span(request.site), request.ready, matches!(request.wait, Wait::Receive { source: Some(_), .. }))
    });
    let mut lines: Vec<(Site, String)> =
        messages.iter().map(|class| (class.first().site, message(map, class))).collect();
    lines.extend(requests.iter().map(|class| (class.first().site, request(map, class))));
    lines.sort_by_key(|(site, _)| map.span(*site));
    let locate = |(site, sentence): (Site, String)| match map.span(site) {
        Some(span) => format!("{}:{}: {sentence}", map.sources[span.file].name, map.sources.line(span)),
        None => sentence,
    };
    lines.into_iter().map(locate).collect()
}

fn message(map: SourceMap, class: &RankClass<&Sent>) -> String {
    let sent = class.first();
    let total = count(class.items().map(|sent| sent.count).sum::<usize>(), "message");
    let dests = peers::describe(class.members.iter().map(|(rank, sent)| (*rank, sent.dest.index())), None);
    let kind = match sent.operation {
        Some(operation) => format!("for `{operation}`"),
        None => format!("`{}`, {}", sent.ty.name, words::tags(class.items().map(|sent| sent.tag))),
    };
    let on = on(map, &sent.comm, sent.site);
    format!("{} sent {total} to {dests}{on} ({kind}), not yet received", class.ranks)
}

fn request(map: SourceMap, class: &RankClass<&Unfinished>) -> String {
    let Unfinished { wait, ready, site, .. } = class.first();
    let what = match wait {
        Wait::Collective(call) => {
            format!("{}{}", words::operation(&call.signature), on(map, &call.comm, *site))
        }
        Wait::Receive { comm, source, .. } => {
            let pairs = class.members.iter().filter_map(|(rank, request)| match request.wait {
                Wait::Receive { source, .. } => Some((*rank, source?.world.index())),
                _ => None,
            });
            let sources = if source.is_some() { peers::describe(pairs, None) } else { "any rank".into() };
            format!("{} from {sources}{}", count(class.members.len(), "receive"), on(map, comm, *site))
        }
        _ => count(class.members.len(), "request"),
    };
    format!("{} began {what}, {}", class.ranks, if *ready { "ready for `wait`" } else { "not yet complete" })
}

fn on(map: SourceMap, comm: &CommLabel, site: Site) -> String {
    map.on(comm, "communicator", map.span(site))
}
