//! Leaves as written most of the loops that run only once, in a program that has very many.
//!
//! A short body that walks along an array once takes little longer than it took to fill that array. Guards, a second
//! copy and vectors more than double the time to compile such a loop, which hundreds of them do not win back.

use std::cmp::Reverse;

use rustc_hash::{FxHashMap, FxHashSet};
use spmd_abi::Site;

use super::version::is_bounded;
use crate::passes::callees;
use crate::program::{Callee, For, Function, FunctionId, LoopRole, Statement};
use crate::{Obstacle, Verdict, visit};

/// So many such loops are optimised like any other, those with the longest bodies first.
const OPTIMISED: usize = 64;

const SHORT_BODY: usize = 48;

/// The functions are a whole program's, with callees before their callers and the entry last.
pub fn run(functions: &mut [(FunctionId, Function)], verdicts: &mut Vec<(Site, Verdict)>) {
    let mut calls: FxHashMap<FunctionId, usize> = FxHashMap::default();
    for callee in functions.iter().flat_map(|(_, function)| callees(function)) {
        *calls.entry(callee).or_default() += 1;
    }
    let mut runs_once = FxHashSet::from_iter(functions.last().map(|&(entry, _)| entry));
    let mut loops: Vec<&mut For> = Vec::new();
    for (id, function) in functions.iter_mut().rev() {
        if runs_once.contains(id) {
            outside_loops(&mut function.body, &mut |statement| match statement {
                Statement::Call(call) => {
                    if let Callee::Function(callee) = call.callee
                        && calls[&callee] == 1
                    {
                        runs_once.insert(callee);
                    }
                }
                Statement::For(counted) if is_quick(counted) => loops.push(counted),
                _ => {}
            });
        }
    }
    loops.sort_by_cached_key(|counted| Reverse(visit::size(&counted.body)));
    for counted in loops.into_iter().skip(OPTIMISED) {
        if let LoopRole::Source(site) = std::mem::replace(&mut counted.role, LoopRole::Once) {
            verdicts.push((site, Verdict::Scalar(Obstacle::Once)));
        }
    }
}

/// Visits the statements that lie in no loop, but for branches and blocks themselves.
fn outside_loops<'a>(body: &'a mut [Statement], visit: &mut impl FnMut(&'a mut Statement)) {
    for statement in body {
        match statement {
            Statement::If(..) | Statement::Block(..) => {
                statement.bodies_mut().for_each(|inner| outside_loops(inner, visit))
            }
            _ => visit(statement),
        }
    }
}

fn is_quick(counted: &For) -> bool {
    let is_slow = |statement: &Statement| match statement {
        Statement::Let(_, value) => value.is_call(),
        _ => statement.is_loop(),
    };
    visit::is_within(&counted.body, SHORT_BODY) && !visit::any(&counted.body, &is_slow) && is_bounded(counted)
}
