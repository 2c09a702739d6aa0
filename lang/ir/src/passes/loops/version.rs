//! Makes an innermost loop's checks once, before it starts.
//!
//! ```text
//! done: {
//!     checked: {
//!         unless the loop runs at all, break done
//!         unless each check holds on the first and on the last iteration, break checked
//!         the loop without those checks; break done
//!     }
//!     the loop as it was
//! }
//! ```
//! A loop that is going to fail thus runs as written, and reports the very index at which it fails.

use rustc_hash::{FxHashMap, FxHashSet};
use spmd_abi::MAX_DIMENSIONS;

use super::induction::Inductions;
use crate::build::{Builder, Emit};
use crate::passes::effects::{Effects, UseCounts};
use crate::program::{Argument, BlockId, Call, Callee, For, Function, Statement};
use crate::value::{Address, Binary, Operand, Rvalue, Var};
use crate::visit;

/// The checks of a larger body cost little beside its work, and a second copy of it is slow to compile.
const MAX_BODY: usize = 600;

/// A loop of at most this many iterations is over before anybody would notice that it does not poll.
const SHORT_LOOP: i64 = 1024;

struct Guard<'a> {
    function: &'a mut Function,
    uses: &'a UseCounts,
    effects: Effects,
    inductions: Inductions,
    statements: Vec<Statement>,
    checked: BlockId,
    counts_up: bool,
    /// The values of varying integers on the first and the last iteration.
    ends: FxHashMap<Operand, [Operand; 2]>,
    /// Whether a check stays in the loop, before the statement at hand. The simplifier may have dropped the
    /// statement's own check on the strength of that one, so nothing that can fault moves above it unguarded.
    check_remains: bool,
    /// The accesses to windows that are announced once for all iterations. `None` if the loop may end early or
    /// communicate, and so each has to be announced when it is made.
    announcements: Option<Vec<Call>>,
}

pub fn rewrite(b: &mut Builder<'_>, uses: &UseCounts, counted: For) {
    let (function, out) = b.cursor();
    let mut original = [Statement::For(Box::new(counted.clone()))];
    if visit::size(&counted.body) > MAX_BODY {
        return out.extend(original);
    }
    let (done, checked) = (function.label(), function.label());
    let mut guard = Guard {
        function,
        uses,
        effects: Effects::of(&original),
        inductions: Inductions::new(counted.variable),
        statements: Vec::new(),
        checked,
        counts_up: matches!(counted.step, Operand::Int(1..)),
        ends: FxHashMap::default(),
        check_remains: false,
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
    visit::walk_mut(&mut fast.body, &mut |statement| {
        if let Statement::Let(_, Rvalue::Load(address))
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
        let local = uses.local_to(&original);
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
        Statement::Let(_, Rvalue::Load(address)) | Statement::Store(address, _) => {
            address.index == counted.variable.into()
        }
        _ => false,
    };
    matches!((counted.start, counted.end), (Operand::Int(start), Operand::Int(end)) if end.abs_diff(start) <= SHORT_LOOP as u64)
        || counted.body.iter().take_while(|statement| !visit::leaves(statement)).any(walks)
}

impl Emit for Guard<'_> {
    fn cursor(&mut self) -> (&mut Function, &mut Vec<Statement>) {
        (self.function, &mut self.statements)
    }
}

impl Guard<'_> {
    fn require(&mut self, condition: Rvalue) {
        let holds = self.compute(condition);
        self.break_unless(holds, self.checked);
    }

    /// Skips a loop that does not run, and finds its last iteration.
    fn enter(&mut self, counted: &For, done: BlockId) {
        let For { start, end, step, .. } = *counted;
        let (runs, last) = if step == Operand::Int(1) {
            (self.binary(Binary::Less, start, end), None)
        } else {
            let iterations = self.compute(Rvalue::TripCount(start, end, step));
            let steps = self.binary(Binary::WrappingSubtract, iterations, 1);
            let distance = self.binary(Binary::WrappingMultiply, steps, step);
            (
                self.binary(Binary::NotEqual, iterations, 0),
                Some(self.binary(Binary::WrappingAdd, start, distance)),
            )
        };
        self.break_unless(runs, done);
        let last = last.unwrap_or_else(|| self.binary(Binary::Subtract, end, 1));
        self.ends.insert(counted.variable.into(), [start, last]);
    }

    /// Takes what it can from the statements that every iteration begins with.
    ///
    /// It stops at the first jump: what follows one is often safe only because of it, as in `i > 0 and a[i - 1] > 0`.
    fn absorb(&mut self, body: &mut Vec<Statement>) {
        let mut statements = std::mem::take(body).into_iter();
        for mut statement in statements.by_ref() {
            match &mut statement {
                Statement::Let(var, value) if self.uses.is_fixed(*var) => {
                    if self.effects.is_invariant(value) && self.make_safe(value) {
                        self.effects.changed.remove(var);
                        self.statements.push(statement);
                        continue;
                    }
                    self.inductions.learn(&self.effects, *var, value);
                }
                Statement::Check(condition, _) => {
                    if self.absorb_check(*condition) {
                        continue;
                    }
                    self.check_remains = true;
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
            self.check_remains |= statement.bodies().any(|inner| visit::any(inner, &fails));
            let is_last = visit::leaves(&statement);
            body.push(statement);
            if is_last {
                break;
            }
        }
        body.extend(statements);
    }

    /// Whether a value can be computed before the loop, if need be after a requirement of its own.
    fn make_safe(&mut self, value: &Rvalue) -> bool {
        match *value {
            _ if value.is_speculable() || !self.check_remains => true,
            Rvalue::Load(Address { array, base, index, stride, offset, .. }) => {
                let count = (0..MAX_DIMENSIONS as u8).fold(1.into(), |count, axis| {
                    let extent = self.compute(Rvalue::Extent(array, axis));
                    self.binary(Binary::WrappingMultiply, extent, count)
                });
                let position = self.binary(Binary::WrappingAdd, base, index);
                let position =
                    self.binary(Binary::WrappingAdd, position, i64::from(offset.div_euclid(stride as i32)));
                self.require(Rvalue::Binary(Binary::Below, position, count));
                true
            }
            _ => false,
        }
    }

    fn absorb_check(&mut self, condition: Rvalue) -> bool {
        match condition {
            _ if self.effects.is_invariant(&condition) => self.require(condition),
            // The commonest case: the test of the first index is then the same for every array, and often proved.
            Rvalue::Binary(Binary::Below, index, extent)
                if self.counts_up
                    && self.inductions.rises(&self.effects, index)
                    && self.effects.keeps(extent) =>
            {
                let [first, last] = self.ends_of(index);
                self.require(Rvalue::Binary(Binary::LessOrEqual, 0.into(), first));
                self.require(Rvalue::Binary(Binary::Below, last, extent));
            }
            Rvalue::Binary(op, a, b) if self.inductions.is_convex(&self.effects, op, a, b) => {
                for (a, b) in self.ends_of(a).into_iter().zip(self.ends_of(b)) {
                    self.require(Rvalue::Binary(op, a, b));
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
            || self.check_remains
            || !self.effects.keeps(segment)
            || !self.inductions.is_even(&self.effects, element)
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
            let iterations = self.compute(Rvalue::TripCount(counted.start, counted.end, counted.step));
            call.arguments[3] = Argument::Borrowed(iterations);
            self.statements.push(Statement::Call(Box::new(call)));
        }
    }

    fn ends_of(&mut self, operand: Operand) -> [Operand; 2] {
        if let Some(&ends) = self.ends.get(&operand) {
            return ends;
        }
        let Some((op, a, b)) = self.inductions.definition(operand) else { return [operand; 2] };
        let (a, b) = (self.ends_of(a), self.ends_of(b));
        let ends = [0, 1].map(|end| match op.family() {
            // Only arithmetic that does not wrap is monotonic.
            Some((exact, _, fits)) => {
                self.require(Rvalue::Binary(fits, a[end], b[end]));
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
        visit::retain(body, &mut |statement| match *statement {
            Statement::Unshare(array, _) if self.effects.keeps_unshared(array) => {
                arrays.insert(array);
                false
            }
            _ => true,
        });
        arrays.into_iter().for_each(|array| self.require(Rvalue::IsUnshared(array.into())));
    }

    /// Puts all that is invariant into the base, so that the index is the loop's variable where it can be.
    fn split(&mut self, address: &mut Address) {
        if self.effects.keeps(address.index) {
            std::mem::swap(&mut address.base, &mut address.index);
        }
        while self.effects.keeps(address.base)
            && let Some((op, a, b)) = self.inductions.definition(address.index)
        {
            let (op, varying, invariant) = match op.family() {
                Some((Binary::Add, wrapping, _)) if self.effects.keeps(a) => (wrapping, b, a),
                Some((Binary::Add | Binary::Subtract, wrapping, _)) if self.effects.keeps(b) => {
                    (wrapping, a, b)
                }
                _ => return,
            };
            (address.base, address.index) = (self.binary(op, address.base, invariant), varying);
        }
    }
}
