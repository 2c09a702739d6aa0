//! What became of a loop, in the words of `spmd check --explain-loops`.

use std::collections::BTreeMap;
use std::fmt;

use spmd_check::tree::{self, Body, Expr, ExprKind};
use spmd_syntax::{Diagnostic, Span};

use crate::Options;

/// Where a loop is compiled several times, the greatest verdict stands for all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// No code is made for it.
    Absent,
    Scalar(Obstacle),
    Unrolled,
    /// Several of its iterations share one run of the loop inside it.
    Jammed,
    /// It lies in a loop that is vectorised.
    InsideVector,
    Vectorised {
        lanes: u32,
        lane_bits: u32,
        vectors: u32,
        has_masks: bool,
        has_serial_part: bool,
    },
}

/// Why the iterations of a loop do not run side by side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Obstacle {
    Uncounted,
    TooLarge,
    Call,
    Allocation,
    Objects,
    Window,
    Carried,
    Collision,
    Irregular,
    CheckAfterStore,
    NoInstruction,
    Short,
    Once,
    Slower,
    InnerLoop,
}

/// The verdict on each loop, comprehension and expression over arrays in the user's files.
pub fn explain_loops(
    tree: &tree::Program,
    options: Options,
) -> Result<BTreeMap<Span, Verdict>, Box<Diagnostic>> {
    fn find(expr: &Expr, verdicts: &mut BTreeMap<Span, Verdict>) {
        match &expr.kind {
            ExprKind::For(generators, _) => {
                verdicts.extend(generators.iter().map(|each| (each.items.span, Verdict::Absent)))
            }
            ExprKind::While(..) => _ = verdicts.insert(expr.span, Verdict::Absent),
            _ => {}
        }
        expr.for_each_child(&mut |child| find(child, verdicts));
    }
    let mut verdicts = BTreeMap::new();
    for function in tree.functions.values().filter(|function| !function.in_library) {
        if let Body::Code(body) = &function.body {
            find(body, &mut verdicts);
        }
    }
    for entry in tree.tests.iter().map(|test| test.function).chain([tree.main]) {
        let (program, sites) = crate::compile(tree, entry, options)?;
        for (site, verdict) in program.loops {
            if let Some(location) = sites.chain(site).next() {
                let best = verdicts.entry(location.span).or_insert(verdict);
                *best = verdict.max(*best);
            }
        }
    }
    Ok(verdicts)
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Verdict::Absent => write!(f, "not compiled, since it never runs or has no effect"),
            Verdict::Scalar(obstacle) => write!(f, "not vectorised: {obstacle}"),
            Verdict::Unrolled => write!(f, "unrolled, since it is short"),
            Verdict::Jammed => write!(
                f,
                "unrolled and jammed: several of its iterations share one run of the loop inside it"
            ),
            Verdict::InsideVector => write!(f, "runs in the lanes of the loop around it"),
            Verdict::Vectorised { lanes, lane_bits, vectors, has_masks, has_serial_part } => {
                write!(f, "vectorised: {} iterations at a time, in {lane_bits}-bit lanes", lanes * vectors)?;
                if has_masks {
                    write!(f, ", with masks for its branches")?;
                }
                if has_serial_part {
                    write!(f, "; what depends on earlier iterations is then done in order")?;
                }
                Ok(())
            }
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Obstacle::Uncounted => "its number of iterations is not known when it starts",
            Obstacle::TooLarge => "its body is too long",
            Obstacle::Call => "it calls a function that is large, communicates, or has no vector form",
            Obstacle::Allocation => "it makes an array, a string or a closure",
            Obstacle::Objects => "each iteration has an array or a string of its own",
            Obstacle::Window => "it reads or writes a window, which other ranks may change",
            Obstacle::Carried => "each iteration needs a value from the one before",
            Obstacle::Collision => "one iteration may write an element that another reads or writes",
            Obstacle::Irregular => "its elements are not evenly spaced in memory",
            Obstacle::CheckAfterStore => "an inner loop writes an array before all checks have been made",
            Obstacle::NoInstruction => "this processor has no vector instruction for one of its operations",
            Obstacle::Short => "it has too few iterations",
            Obstacle::Once => "it is quick and runs only once, and the program has very many such loops",
            Obstacle::Slower => {
                "vectors would be no faster, since its elements lie far apart or most of its work is in order"
            }
            Obstacle::InnerLoop => "a loop inside it gains more",
        })
    }
}
