//! A diagnostic as one line of JSON.

use serde_json::{Value, json};
use spmd_project::Sources;
use spmd_syntax::{Diagnostic, Label};

pub fn render(sources: &Sources, report: &Diagnostic) -> String {
    let labels: Vec<_> = report.labels.iter().map(|label| self::label(sources, label)).collect();
    let object = json!({
        "severity": if report.is_error() { "error" } else { "warning" },
        "code": report.code,
        "message": report.message,
        "labels": labels,
        "notes": report.notes,
        "help": report.help,
    });
    object.to_string()
}

fn label(sources: &Sources, label: &Label) -> Value {
    let source = &sources[label.span.file];
    let position = source.position(label.span.start);
    json!({
        "file": source.name,
        "line": position.line,
        "column": position.column,
        "ranks": label.ranks,
        "message": label.message,
    })
}
