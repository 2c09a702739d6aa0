//! Makes an innermost loop's checks once, before it starts.
//!
//! ```text
//! done: {
//!     checked: {
//!         unless the loop runs at all, break done
//!         unless each check holds on the first and on the last turn, break checked
//!         the loop without those checks; break done
//!     }
//!     the loop as it was
//! }
//! ```
//! A loop that is going to fail thus runs as written, and reports the very index at which it fails.

use rustc_hash::{FxHashMap, FxHashSet};

use super::affine::Motions;
use crate::passes::effects::{Census, Effects};
use crate::program::{Argument, Call, Callee, For, Function, Label, Statement};
use crate::value::{Address, Binary, Operand, Value, Var};
use crate::visit;

/// The checks of a larger body cost little beside its work, and a second copy of it is slow to compile.
const MAX_BODY: usize = 600;

/// A loop of at most this many turns is over before anybody would notice that it does not poll.
const SHORT_LOOP: i64 = 1024;

struct Guard<'a> {
    function: &'a mut Function,
    census: &'a Census,
    effects: Effects,
    motions: Motions,
    statements: Vec<Statement>,
    checked: Label,
    counts_up: bool,
    /// The values of moving integers on the first and the last turn.
    ends: FxHashMap<Operand, [Operand; 2]>,
    /// Whether a test that stays in the loop may be all that makes a later load safe.
    loads_are_guarded: bool,
    /// The accesses to windows that are announced once for all turns. `None` if the loop may end early or
    /// communicate, and so each has to be announced when it is made.
    announcements: Option<Vec<Call>>,
}

pub fn rewrite(function: &mut Function, census: &Census, counted: For, out: &mut Vec<Statement>) {
    let mut original = [Statement::For(Box::new(counted.clone()))];
    if visit::size(&counted.body) > MAX_BODY {
        return out.extend(original);
    }
    let (done, checked) = (function.label(), function.label());
    let mut guard = Guard {
        function,
        census,
        effects: Effects::of(&mut original),
        motions: Motions::new(counted.variable),
        statements: Vec::new(),
        checked,
        counts_up: matches!(counted.step, Operand::Int(1..)),
        ends: FxHashMap::default(),
        loads_are_guarded: false,
        announcements: None,
    };
    let mut fast = counted;
    if !guard.effects.calls && !fast.body.iter().any(visit::leaves) {
        guard.announcements = Some(Vec::new());
    }
    guard.enter(&fast, done);
    let preamble = guard.statements.len();
    guard.absorb(&mut fast.body);
    guard.require_unshared(&mut fast.body);
    guard.announce(&fast);
    let can_fail =
        guard.statements[preamble..].iter().any(|statement| matches!(statement, Statement::If(..)));
    visit::walk(&mut fast.body, &mut |statement| {
        if let Statement::Let(_, Value::Load(address))
        | Statement::Store(address, _)
        | Statement::Take(_, address) = statement
        {
            guard.split(address);
        }
    });
    let copies = visit::any(&fast.body, &|statement| matches!(statement, Statement::Unshare(..)));
    if !guard.effects.calls && !copies && is_bounded(&fast) {
        fast.body.retain(|statement| !matches!(statement, Statement::Poll(_)));
    }
    let (mut statements, fast) = (guard.statements, Statement::For(Box::new(fast)));
    if statements.len() == preamble {
        return out.push(fast);
    }
    statements.push(fast);
    if can_fail {
        statements.push(Statement::Break(done));
        let local = census.local_to(&mut original);
        let mut names: FxHashMap<Var, Var> = FxHashMap::default();
        let mut renamed =
            |var: Var| *names.entry(var).or_insert_with(|| function.variable(function.class(var)));
        visit::rename(&mut original, |var| if local.contains(&var) { renamed(var) } else { var });
        statements = [Statement::Block(checked, statements)].into_iter().chain(original).collect();
    }
    out.push(Statement::Block(done, statements));
}

/// Whether the loop is short, or walks along an array and so ends within the time to read one.
fn is_bounded(counted: &For) -> bool {
    let walks = |statement: &Statement| match statement {
        Statement::Let(_, Value::Load(address)) | Statement::Store(address, _) => {
            address.index == counted.variable.into()
        }
        _ => false,
    };
    matches!((counted.start, counted.end), (Operand::Int(start), Operand::Int(end)) if end.abs_diff(start) <= SHORT_LOOP as u64)
        || counted.body.iter().take_while(|statement| !visit::leaves(statement)).any(walks)
}

impl Guard<'_> {
    fn compute(&mut self, value: Value) -> Operand {
        self.function.compute(&mut self.statements, value)
    }

    fn binary(&mut self, op: Binary, a: Operand, b: Operand) -> Operand {
        self.compute(Value::Binary(op, a, b))
    }

    fn require(&mut self, condition: Value) {
        let holds = self.compute(condition);
        self.statements.push(Statement::break_unless(holds, self.checked));
    }

    /// Skips a loop that does not run, and finds its last turn.
    fn enter(&mut self, counted: &For, done: Label) {
        let For { start, end, step, .. } = *counted;
        let (runs, last) = if step == Operand::Int(1) {
            (self.binary(Binary::Less, start, end), None)
        } else {
            let turns = self.compute(Value::TripCount(start, end, step));
            let steps = self.binary(Binary::WrappingSubtract, turns, 1.into());
            let distance = self.binary(Binary::WrappingMultiply, steps, step);
            (
                self.binary(Binary::NotEqual, turns, 0.into()),
                Some(self.binary(Binary::WrappingAdd, start, distance)),
            )
        };
        self.statements.push(Statement::break_unless(runs, done));
        let last = last.unwrap_or_else(|| self.binary(Binary::Subtract, end, 1.into()));
        self.ends.insert(counted.variable.into(), [start, last]);
    }

    /// Takes what it can from the statements that every turn begins with.
    ///
    /// It stops at the first jump: what follows one is often safe only because of it, as in `i > 0 and a[i - 1] > 0`.
    fn absorb(&mut self, body: &mut Vec<Statement>) {
        let mut statements = std::mem::take(body).into_iter();
        for mut statement in statements.by_ref() {
            match &mut statement {
                Statement::Let(var, value) if self.census.is_fixed(*var) => {
                    if self.effects.is_invariant(value) && (value.is_speculable() || !self.loads_are_guarded)
                    {
                        self.effects.changed.remove(var);
                        self.statements.push(statement);
                        continue;
                    }
                    self.motions.learn(&self.effects, *var, value);
                }
                Statement::Check(condition, _) => {
                    if self.absorb_check(*condition) {
                        continue;
                    }
                    self.loads_are_guarded |= match *condition {
                        Value::Binary(Binary::Below, index, _) => self.effects.leaves_alone(index),
                        Value::Binary(op, ..) => op.family().is_none(),
                        _ => true,
                    };
                }
                Statement::Call(call)
                    if matches!(call.callee, Callee::Announcement(_)) && self.absorb_announcement(call) =>
                {
                    continue;
                }
                Statement::Block(_, inner) => self.absorb(inner),
                _ => {}
            }
            // What both arms of a branch check is known after it.
            let fails = |inner: &Statement| matches!(inner, Statement::Check(..) | Statement::Unreachable);
            self.loads_are_guarded |= statement.bodies().any(|inner| visit::any(inner, &fails));
            let is_last = visit::leaves(&statement);
            body.push(statement);
            if is_last {
                break;
            }
        }
        body.extend(statements);
    }

    fn absorb_check(&mut self, condition: Value) -> bool {
        match condition {
            _ if self.effects.is_invariant(&condition) => self.require(condition),
            // The commonest case: the test of the first index is then the same for every array, and often proved.
            Value::Binary(Binary::Below, index, extent)
                if self.counts_up
                    && self.motions.rises(&self.effects, index)
                    && self.effects.leaves_alone(extent) =>
            {
                let [first, last] = self.ends_of(index);
                self.require(Value::Binary(Binary::LessOrEqual, 0.into(), first));
                self.require(Value::Binary(Binary::Below, last, extent));
            }
            Value::Binary(op, a, b) if self.motions.is_convex(&self.effects, op, a, b) => {
                for (a, b) in self.ends_of(a).into_iter().zip(self.ends_of(b)) {
                    self.require(Value::Binary(op, a, b));
                }
            }
            _ => return false,
        }
        true
    }

    fn absorb_announcement(&mut self, call: &Call) -> bool {
        let [segment, element] = [0, 1].map(|position| call.arguments[position].operand());
        // Beyond a test that stays in the loop, the elements may not exist.
        if self.announcements.is_none()
            || self.loads_are_guarded
            || !self.effects.leaves_alone(segment)
            || !self.motions.is_even(&self.effects, element)
        {
            return false;
        }
        let mut call = call.clone();
        call.arguments[1..3].copy_from_slice(&self.ends_of(element).map(Argument::Borrowed));
        self.announcements.get_or_insert_default().push(call);
        true
    }

    /// It follows the last requirement, since the loop as it was makes its own announcements.
    fn announce(&mut self, counted: &For) {
        for mut call in self.announcements.take().unwrap_or_default() {
            let turns = self.compute(Value::TripCount(counted.start, counted.end, counted.step));
            call.arguments[3] = Argument::Borrowed(turns);
            self.statements.push(Statement::Call(Box::new(call)));
        }
    }

    fn ends_of(&mut self, operand: Operand) -> [Operand; 2] {
        if let Some(&ends) = self.ends.get(&operand) {
            return ends;
        }
        let Some((op, a, b)) = self.motions.definition(operand) else { return [operand; 2] };
        let (a, b) = (self.ends_of(a), self.ends_of(b));
        let ends = [0, 1].map(|end| match op.family() {
            // Only arithmetic that does not wrap is monotonic.
            Some((exact, _, fits)) => {
                self.require(Value::Binary(fits, a[end], b[end]));
                self.binary(exact, a[end], b[end])
            }
            None => self.binary(op, a[end], b[end]),
        });
        self.ends.insert(operand, ends);
        ends
    }

    /// Replaces the tests before writes that are made only sometimes with one test before the loop.
    fn require_unshared(&mut self, body: &mut Vec<Statement>) {
        let mut arrays = FxHashSet::default();
        remove_unshares(body, &self.effects, &mut arrays);
        arrays.into_iter().for_each(|array| self.require(Value::IsUnshared(array.into())));
    }

    /// Puts all that is still into the base, so that the index is the loop's variable where it can be.
    fn split(&mut self, address: &mut Address) {
        if self.effects.leaves_alone(address.index) {
            std::mem::swap(&mut address.base, &mut address.index);
        }
        while self.effects.leaves_alone(address.base)
            && let Some((op, a, b)) = self.motions.definition(address.index)
        {
            let (op, moving, still) = match op.family() {
                Some((Binary::Add, wrapping, _)) if self.effects.leaves_alone(a) => (wrapping, b, a),
                Some((Binary::Add | Binary::Subtract, wrapping, _)) if self.effects.leaves_alone(b) => {
                    (wrapping, a, b)
                }
                _ => return,
            };
            (address.base, address.index) = (self.binary(op, address.base, still), moving);
        }
    }
}

fn remove_unshares(body: &mut Vec<Statement>, effects: &Effects, arrays: &mut FxHashSet<Var>) {
    body.retain_mut(|statement| {
        statement.bodies_mut().for_each(|inner| remove_unshares(inner, effects, arrays));
        match *statement {
            Statement::Unshare(array, _) if effects.keeps_unshared(array) => {
                arrays.insert(array);
                false
            }
            _ => true,
        }
    });
}
