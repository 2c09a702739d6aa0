//! Warns of mistakes in communication that show in the typed tree. It speaks only where it is certain.

mod collectives;
mod lanes;
mod requests;

use crate::findings::Findings;
use crate::items::Items;
use crate::tree::{Argument, ArgumentValue, Body, Expr, ExprKind, FunctionId, Program};

/// Looks at `functions`, which have no errors and come after those that they call.
pub(crate) fn warn(items: &Items, program: &Program, functions: &[FunctionId], findings: &mut Findings) {
    let bodies = functions.iter().filter_map(|&id| {
        let function = &program.functions[id];
        match &function.body {
            Body::Code(body) if findings.warns(function.span.file) => Some((id, body)),
            _ => None,
        }
    });
    let bodies: Vec<_> = bodies.collect();
    for &(id, body) in &bodies {
        requests::warn(items, &program.functions[id], body, findings);
    }
    collectives::warn(items, program, &bodies, findings);
}

/// The value of a call's first parameter, which for a method is its receiver.
fn first_argument(arguments: &[Argument]) -> Option<&Expr> {
    let ArgumentValue::Value(value) = &arguments.iter().find(|argument| argument.parameter == 0)?.value
    else {
        return None;
    };
    match &value.kind {
        ExprKind::Convert(handle) => Some(handle),
        _ => Some(value),
    }
}
