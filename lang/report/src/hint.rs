//! Guesses, from the expressions around a failed check, at a more exact fix than its values alone suggest.

use spmd_abi::{CHECK_VALUES, Check};
use spmd_check::library::{LangItem, NoneReason};
use spmd_check::tree::{
    Argument, Assignee, BinaryOp, Expr, ExprKind, Index, Place, Program, Projection, Root,
};
use spmd_syntax::Span;

use super::expressions::{Expressions, callee};

/// `rank` is the lowest that failed at `span`.
pub(crate) fn hint(
    program: &Program,
    span: Span,
    rank: usize,
    check: Check,
    [index, extent, ..]: [i64; CHECK_VALUES],
) -> Option<&'static str> {
    let expressions = Expressions::around(program, span);
    let calls = |expr: &Expr| program.lang.of_function(callee(expr)?);
    let derives = |expr, test: &dyn Fn(&Expr) -> bool| expressions.derivation(expr).any(test);
    if let Check::NoValue = check {
        // A variable has the value that it was bound to, and a request that of the call that began it.
        let passes_on = |expr: &&Expr| {
            matches!(expr.kind, ExprKind::Local(_)) || calls(expr) == Some(LangItem::RequestWait)
        };
        let unwrap = expressions.at(span).find(|expr| matches!(expr.kind, ExprKind::Unwrap(_)))?;
        let source = expressions.derivation(unwrap).skip(1).find(|expr| !passes_on(expr))?;
        return program.functions[callee(source)?].attributes.none_if.map(why_none);
    }
    let (array, subscripts) = indexing(&expressions, span)?;
    let is_remote = array.is_some_and(|array| program.lang.is(&array.ty, LangItem::Remote));
    let is_block =
        |expr: &Expr| matches!(calls(expr), Some(LangItem::Block | LangItem::CommBlock | LangItem::CartTile));
    Some(match (check, subscripts) {
        (Check::Index { .. }, _) if array.and_then(calls) == Some(LangItem::Args) => {
            "`args` has the words after the file's name, from index 0: `spmd run FILE ARGS…`"
        }
        (Check::Index { segment, .. }, _) if extent == 0 && (segment || is_remote) => {
            "each part or region of a window has the shape of the array that its owner made it with"
        }
        (Check::Index { .. } | Check::Slice { .. }, _)
            if array.is_some_and(|array| derives(array, &multiplies_one_element)) =>
        {
            "`*` multiplies each element, and does not repeat an array: `n` zeros are `fill(0, n)`"
        }
        (Check::Index { .. }, [Index::At(first), ..])
            if rank > 0 && index >= extent && derives(first, &is_block) =>
        {
            "a `block` counts through the whole, but each rank's own part starts at index 0: \
             subtract the block's `.start`"
        }
        _ => return None,
    })
}

/// What is indexed at a span, and with what. For a place it is the value that its variable started with, if any.
fn indexing<'a>(expressions: &Expressions<'a>, span: Span) -> Option<(Option<&'a Expr>, &'a [Index])> {
    let in_place = |place: &'a Place| {
        if place.span != span {
            return None;
        }
        let indexes = place
            .steps
            .iter()
            .find_map(|step| if let Projection::Index(all) = step { Some(all) } else { None })?;
        let array = match &place.root {
            Root::Local(local) => expressions.binding(*local),
            Root::Segment(segment) => Some(segment),
        };
        Some((array, &indexes[..]))
    };
    expressions.0.iter().find_map(|expr| match &expr.kind {
        ExprKind::Index(array, indexes) if expr.span == span => Some((Some(&**array), &indexes[..])),
        ExprKind::Assign(Assignee::Place(place), _) | ExprKind::Update(place, ..) => in_place(place),
        ExprKind::Call(_, arguments) => arguments.iter().filter_map(Argument::place).find_map(in_place),
        _ => None,
    })
}

/// Whether an expression is like `[0] * n`.
fn multiplies_one_element(expr: &Expr) -> bool {
    let ExprKind::Binary(BinaryOp::Multiply, left, _) = &expr.kind else { return false };
    matches!(&left.kind, ExprKind::Array(items) if items.len() == 1)
}

fn why_none(reason: NoneReason) -> &'static str {
    match reason {
        NoneReason::NotGatherRoot => {
            "only the root gets the result of a gather: use it inside `if let all = … { … }`, \
             or give it to every rank with `allgather` or `allgatherv`"
        }
        NoneReason::NotReduceRoot => {
            "only the root gets the result of `reduce`: use it inside `if let total = … { … }`, \
             or give it to every rank with `allreduce`"
        }
        NoneReason::FirstRank => {
            "`exscan` gives `none` on rank 0, which has no ranks before it: write `… ?? 0`"
        }
        NoneReason::BeyondTopology => {
            "ranks beyond the grid or graph get `none`: run with as many ranks as it has places, \
             or use it inside `if let comm = … { … }`"
        }
        NoneReason::NotMember => {
            "ranks that are not members get `none`: use the communicator inside `if let comm = … { … }`"
        }
        NoneReason::BeyondEdge => {
            "there is no rank beyond an open edge of the grid: `send` and `sendrecv_into` take `none` as it is, \
             and `periods` makes the grid wrap around"
        }
        NoneReason::NotNumber => "the text is not a number: test with `if let x = … { … }`",
        NoneReason::EndOfInput => {
            "`input` gives `none` at the end of the input: read with `while let line = input() { … }`"
        }
        NoneReason::Empty => {
            "it gives `none` when there are no items: take them with `while let x = a.pop() { … }`"
        }
        NoneReason::NoMessage => "`iprobe` gives `none` until a message has arrived; `probe` waits for one",
    }
}
