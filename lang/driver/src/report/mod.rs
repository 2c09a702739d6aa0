//! Words the outcome of a run.

use spmd_runtime::Outcome;
use spmd_syntax::Diagnostic;

use crate::{Compiler, Sources};

/// The reports on a run: none for success, `abort` or a closed pipe.
pub fn explain(outcome: &Outcome, compiler: &Compiler, _sources: &Sources) -> Vec<Diagnostic> {
    match outcome {
        Outcome::Success | Outcome::Abort(_) | Outcome::ClosedPipe => Vec::new(),
        Outcome::Fault(snapshot) => {
            let reports = snapshot.failures().take(1).map(|(_, position, fault)| {
                let report = Diagnostic::error("run", format!("{fault:?}"));
                let calls = compiler.calls(position.site, &position.calls);
                calls.iter().fold(report, |report, call| report.label(call.span, "here"))
            });
            reports.collect()
        }
        _ => vec![Diagnostic::error("run", format!("{outcome:?}"))],
    }
}
