//! Cuts a long function into pieces that it calls one after another.
//!
//! Cranelift takes more than linear time and memory for one function, and can use only one core for it. References
//! have been counted by now, so a piece takes and gives plain scalars. Its call has no site, and shows in no report.

use spmd_abi::{Passing, Site};

use super::effects::{Effects, UseCounts};
use super::outline::extract;
use crate::assigned::Assigned;
use crate::program::{Argument, Call, Callee, Function, FunctionId, Statement};
use crate::value::{Operand, Var};
use crate::{verify, visit};

/// The statements in a piece. Beside so many, a call that is in no loop costs nothing.
const PIECE: usize = 1500;

/// Statements that share more variables than this with the rest stay where they are.
const MAX_SHARED: usize = 1000;

/// The pieces get their numbers from `ids`, and come before their callers.
pub fn run(functions: &mut Vec<(FunctionId, Function)>, mut ids: impl Iterator<Item = FunctionId>) {
    for (id, mut function) in std::mem::take(functions) {
        if !function.is_leaf && !visit::is_within(&function.body, 2 * PIECE) {
            split(&mut function, &mut |piece| {
                verify::after("split", &piece);
                let id = ids.next().expect("there are fewer pieces than statements");
                functions.push((id, piece));
                id
            });
            verify::after("split", &function);
        }
        functions.push((id, function));
    }
}

fn split(function: &mut Function, define: &mut impl FnMut(Function) -> FunctionId) {
    let (uses, mut assigned) = (UseCounts::of(function), Assigned::new(function));
    let mut rest = std::mem::take(&mut function.body).into_iter().peekable();
    let returns = |statement: &Statement| {
        visit::any(std::slice::from_ref(statement), &|inner| matches!(inner, Statement::Return(_)))
    };
    while rest.peek().is_some() {
        let (mut run, mut size) = (Vec::new(), 0);
        while size < PIECE
            && let Some(statement) = rest.next_if(|statement| !returns(statement))
        {
            size += visit::size(std::slice::from_ref(&statement));
            run.push(statement);
        }
        if size < PIECE {
            run.extend(rest.next());
        }
        let inputs = assigned.among(&run);
        if !assigned.pass(&run, &mut |_, _| {}) {
            return function.body.append(&mut run);
        }
        let local = uses.local_to(&run);
        let mut outputs: Vec<Var> = Effects::of(&run).changed.into_keys().collect();
        outputs.retain(|&var| assigned.contains(var) && !local.contains(&var));
        outputs.sort_unstable();
        if size < PIECE || inputs.len() + outputs.len() > MAX_SHARED {
            function.body.append(&mut run);
            continue;
        }
        run.push(Statement::Return(outputs.iter().copied().map(Operand::Var).collect()));
        let parameters = inputs.iter().map(|&var| (var, Passing::Borrowed));
        let callee = Callee::Function(define(extract(function, run, parameters, &outputs)));
        let arguments = inputs.into_iter().map(|var| Argument::Borrowed(var.into())).collect();
        let call = Call { callee, arguments, results: outputs, site: Site::INHERITED };
        function.body.push(Statement::Call(Box::new(call)));
    }
}
