//! What reports need of the programs that a run has spawned, and the report on one that does not compile.

use spmd_check::tree::Program;
use spmd_ir::Sites;
use spmd_jit::CodeMap;
use spmd_run::{Fault, Snapshot};
use spmd_syntax::{Diagnostic, FileId};

use super::Ranks;
use super::source_map::SourceMap;
use super::words::count;

#[derive(Default)]
pub struct SpawnedPrograms {
    pub compiled: boxcar::Vec<SpawnedProgram>,
    /// For each that has errors: its file's name, and those. [`Fault::Uncompiled`] has its position.
    pub uncompiled: boxcar::Vec<(String, Vec<Diagnostic>)>,
}

pub struct SpawnedProgram {
    pub program: Program,
    /// The user's.
    pub files: Vec<FileId>,
    pub sites: Sites,
    pub code_map: CodeMap,
}

impl SpawnedPrograms {
    pub fn iter(&self) -> impl Iterator<Item = &SpawnedProgram> {
        self.compiled.iter().map(|(_, program)| program)
    }
}

/// The program's first error, if that is why the run ended.
pub(crate) fn uncompiled(map: SourceMap, snapshot: &Snapshot) -> Option<Diagnostic> {
    let (rank, position, (name, errors)) =
        snapshot.failures().find_map(|(rank, position, fault)| match fault {
            Fault::Uncompiled(number) => Some((rank, position, &map.spawned.uncompiled[*number])),
            _ => None,
        })?;
    let mut report = errors.first()?.clone();
    let line =
        map.span(position.site).map(|span| map.line(span, report.labels.first().map(|label| label.span)));
    let place = line.map(|line| format!(" on {line}")).unwrap_or_default();
    report.notes.push(format!("{} spawns this program{place}", Ranks::from_iter([rank])));
    if errors.len() > 1 {
        report.notes.push(format!("`spmd check` finds {} in {name}", count(errors.len() - 1, "more error")));
    }
    Some(report)
}
