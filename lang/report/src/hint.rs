//! Guesses, from the source around a failed check, at a more exact fix than its values alone suggest.

use spmd_abi::{CHECK_VALUES, Check};
use spmd_syntax::Span;

use super::code::{indexed, last_call, words};
use super::scene::Scene;

/// How many `let`s a value is followed back through.
const MOST_STEPS: usize = 3;

/// `rank` is the lowest that failed at `span`.
pub(crate) fn hint(
    scene: Scene,
    span: Span,
    rank: usize,
    check: Check,
    values: [i64; CHECK_VALUES],
) -> Option<String> {
    let text = &scene.sources[span.file].text;
    let (before, code) = text[..span.end as usize].split_at(span.start as usize);
    let [index, extent, ..] = values;
    match check {
        Check::NoValue => {
            // A name has the value that it was bound to, and a request that of the call that began it.
            let passes_on = |code: &&str| words(code).eq([code.trim()]) || last_call(code) == Some("wait");
            let source = derivation(before, code.trim_end_matches('!')).find(|code| !passes_on(code))?;
            why_none(last_call(source)?).map(str::to_owned)
        }
        Check::Index { .. } if indexed(code) == "args" => {
            Some("`args` has the words after the file's name, from index 0: `spmd run FILE ARGS…`".into())
        }
        Check::Index { segment, .. } if extent == 0 && (segment || code.contains(".at(")) => {
            Some("each rank's part of a window has the shape of the array that this rank made it with".into())
        }
        Check::Index { .. } | Check::Slice { .. } if derivation(before, code).any(multiplies_one_element) => {
            Some(
                "`*` multiplies each element, and does not repeat an array: `n` zeros are `fill(0, n)`"
                    .into(),
            )
        }
        Check::Index { .. } if rank > 0 && index >= extent => {
            let over_block = |code| matches!(last_call(code), Some("block" | "tile"));
            let subscript = code.split_once('[').map_or(code, |(_, subscript)| subscript);
            let help = "a `block` counts through the whole, but each rank's own part starts at index 0: \
                        subtract the block's `.start`";
            derivation(before, subscript).any(over_block).then(|| help.into())
        }
        _ => None,
    }
}

/// The code, then the line that bound the name that it starts with, and so on.
fn derivation<'a>(before: &'a str, code: &'a str) -> impl Iterator<Item = &'a str> {
    let mut lines = before.lines().rev();
    let step = move |code: &&'a str| {
        let name = words(code).next()?;
        lines.find_map(|line| {
            let line = line.split(['#', '{']).next()?;
            let (pattern, value) = line.split_once(" = ").or_else(|| line.split_once(" in "))?;
            let binds = words(pattern).any(|word| matches!(word, "let" | "var" | "for"));
            (binds && words(pattern).any(|word| word == name)).then_some(value)
        })
    };
    std::iter::successors(Some(code), step).take(1 + MOST_STEPS)
}

/// Whether the code starts as `[0] * n` does.
fn multiplies_one_element(code: &str) -> bool {
    let literal = code.trim_start().strip_prefix('[').and_then(|rest| rest.split_once(']'));
    literal.is_some_and(|(item, rest)| !item.contains([',', ' ']) && rest.trim_start().starts_with('*'))
}

fn why_none(call: &str) -> Option<&'static str> {
    Some(match call {
        "gather" | "igather" | "gatherv" | "igatherv" | "gather_tiles" => {
            "only the root gets the result of a gather: use it inside `if let all = … { … }`, \
             or give it to every rank with `allgather` or `allgatherv`"
        }
        "reduce" | "ireduce" => {
            "only the root gets the result of `reduce`: use it inside `if let total = … { … }`, \
             or give it to every rank with `allreduce`"
        }
        "exscan" | "iexscan" => {
            "`exscan` gives `none` on rank 0, which has no ranks before it: write `… ?? 0`"
        }
        "cart_create" | "graph_create" => {
            "ranks beyond the grid or graph get `none`: run with as many ranks as it has places, \
             or use it inside `if let comm = … { … }`"
        }
        "split_if" | "create" | "create_group" => {
            "ranks that are not members get `none`: use the communicator inside `if let comm = … { … }`"
        }
        "shift" | "rank_at" => {
            "there is no rank beyond an open edge of the grid: `send` and `sendrecv_into` take `none` as it is, \
             and `periods` makes the grid wrap around"
        }
        "parse_int" | "parse_float" => "the text is not a number: test with `if let x = … { … }`",
        "input" => "`input` gives `none` at the end of the input: read with `while let line = input() { … }`",
        "pop" => "`pop` gives `none` when the array is empty: take items with `while let x = a.pop() { … }`",
        "iprobe" => "`iprobe` gives `none` until a message has arrived; `probe` waits for one",
        _ => return None,
    })
}
