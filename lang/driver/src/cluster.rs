//! Has the processes of an MPI job make sure that all of them can run, and that it is one program that they will run.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::{env, fs};

use itertools::Itertools;
use spmd_project::Sources;
use spmd_report::Ranks;
use spmd_run::cluster::{Job, Refusal};
use spmd_syntax::{Diagnostic, error};

/// What all processes have agreed on. Of all that they have to say, one process's `reports` have it.
pub struct Agreement {
    pub can_run: bool,
    pub reports: Vec<Diagnostic>,
}

/// What may differ, and how to put it right.
const ASPECTS: [(&str, &str); 3] = [
    ("builds of spmd", "install the same `spmd` on every node"),
    (
        "programs",
        "every process has to read the same file and modules: keep them where all nodes see one copy",
    ),
    ("options", "give every process the same options; a program tells its ranks apart by `rank`"),
];

/// All processes call it. `reports` are this one's on the program, and `options` those that have to be the same.
pub fn agree(job: &Job, sources: &Sources, options: impl Hash, mut reports: Vec<Diagnostic>) -> Agreement {
    let length = env::current_exe().and_then(fs::metadata).map_or(0, |binary| binary.len());
    let texts: Vec<_> = sources.iter().map(|source| &source.text).collect();
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    let build = (env!("CARGO_PKG_VERSION"), length);
    let digests = [hasher.hash_one(build), hasher.hash_one(texts), hasher.hash_one(options)];
    let own = (reports.iter().any(Diagnostic::is_error), digests);
    // Processes that say the same are one entry, so a job that can run gathers next to nothing.
    let merge = |all: &mut Vec<(_, usize)>, later: Vec<_>| {
        let runs = std::mem::take(all).into_iter().chain(later);
        all.extend(runs.coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1 + b.1)) } else { Err((a, b)) }));
    };
    let mut difference = None;
    let decision = job.gather(vec![(own, 1)], merge).map(|runs| {
        if let [((false, _), _)] = runs[..] {
            return (true, 0, None);
        }
        let all = Vec::from_iter(runs.into_iter().flat_map(|(each, count)| std::iter::repeat_n(each, count)));
        let refusing = || (0..all.len()).filter(|&rank| all[rank].0);
        let Some(first) = refusing().next() else {
            difference = find_difference(&all.iter().map(|(_, digests)| *digests).collect::<Vec<_>>());
            return (false, 0, None);
        };
        let only = || {
            format!(
                "this is what the launcher's rank {first} found; {} no error",
                others(&all).subject("finds", "find")
            )
        };
        (false, first, (refusing().count() < all.len()).then(only))
    });
    let (can_run, speaker, note) = job.broadcast(decision);
    if job.process() != speaker {
        reports.clear();
    }
    if let Some(last) = reports.iter_mut().rfind(|report| report.is_error()) {
        last.notes.extend(note);
    }
    Agreement { can_run, reports: difference.map_or(reports, |report| vec![report]) }
}

/// The report on a process that cannot join its job.
pub fn explain(Refusal { message, notes, help }: Refusal) -> Diagnostic {
    Diagnostic { notes, ..Diagnostic::error("launch", message).help(help) }
}

fn others<T>(all: &[(bool, T)]) -> Ranks {
    (0..all.len()).filter(|&rank| !all[rank].0).collect()
}

fn find_difference(all: &[[u64; ASPECTS.len()]]) -> Option<Diagnostic> {
    ASPECTS.iter().enumerate().find_map(|(aspect, (what, help))| {
        let odd: Ranks = (0..all.len()).filter(|&rank| all[rank][aspect] != all[0][aspect]).collect();
        let report = error!("launch", "the launcher's ranks were given different {what}");
        (!odd.is_empty())
            .then(|| report.note(format!("{} from rank 0", odd.subject("differs", "differ"))).help(*help))
    })
}
