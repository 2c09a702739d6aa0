//! Makes the checks of a loop, or of a whole nest, once before it starts.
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
//! A loop that is going to fail thus runs as written, and reports the very index at which it fails. Inner loops come
//! first, and their guards are then checks that the loop around them can take in turn.

use rustc_hash::{FxHashMap, FxHashSet};

use super::induction::Inductions;
use super::promote;
use crate::build::{Builder, Emit};
use crate::passes::effects::{Effects, UseCounts};
use crate::program::{Argument, BlockId, Call, Callee, For, Function, LoopRole, Statement};
use crate::value::{Address, Binary, Class, Operand, Rvalue, Space, Unary, Var};
use crate::visit;

/// The checks of a larger body cost little beside its work, and a second copy of it is slow to compile.
const MAX_BODY: usize = 1500;
pub const MAX_NEST: usize = 300;

/// A loop of at most this many iterations is over before anybody would notice that it does not poll.
const SHORT_LOOP: u64 = 1024;

/// An array that a loop may write is copied beforehand if it has at most this many elements for each iteration.
const ELEMENTS_WORTH_COPYING: i64 = 8;

/// No sum of a few integers that are smaller than this overflows.
const FAR: i64 = 1 << 60;

struct Versioner {
    uses: UseCounts,
    /// The blocks whose guards fail only where the program is going to.
    exact: FxHashSet<BlockId>,
}

struct Guard<'a> {
    function: &'a mut Function,
    versioner: &'a Versioner,
    effects: Effects,
    inductions: Inductions,
    statements: Vec<Statement>,
    checked: BlockId,
    counts_up: bool,
    /// Whether a check may be taken from a branch that depends on data. Its guard can fail in a correct program, so
    /// the fallback should be no more than one loop.
    may_speculate: bool,
    has_speculated: bool,
    /// The definitions of the body's tests.
    tests: FxHashMap<Operand, Rvalue>,
    /// The integers that follow from the loop's variable alone. A test on one is often what makes an index safe.
    positions: FxHashSet<Operand>,
    /// The values of varying integers on the first and the last iteration, under each excuse.
    ends: FxHashMap<(Operand, Option<Operand>), [Operand; 2]>,
    /// Whether a check stays in the loop, before the statement at hand. The simplifier may have dropped the
    /// statement's own check on the strength of that one, so nothing that can fault moves above it unguarded.
    check_remains: bool,
    /// The accesses to windows that are announced once for all iterations. `None` if the loop may end early or
    /// communicate, and so each has to be announced when it is made.
    announcements: Option<Vec<Call>>,
}

/// Which iterations get to a statement.
#[derive(Clone, Copy, Default, PartialEq)]
struct ReachedBy {
    /// An invariant that holds if none does.
    excuse: Option<Operand>,
    depends_on_data: bool,
    depends_on_position: bool,
}

pub fn run(function: &mut Function) {
    let mut versioner = Versioner { uses: UseCounts::of(function), exact: FxHashSet::default() };
    function.edit(|b, body| versioner.body(b, body));
}

impl Versioner {
    fn body(&mut self, b: &mut Builder<'_>, body: &mut Vec<Statement>) {
        b.rewrite(body, |b, mut statement| {
            let original = is_worthwhile(&statement).then(|| statement.clone());
            statement.bodies_mut().for_each(|inner| self.body(b, inner));
            match (statement, original) {
                (Statement::For(counted), Some(original)) => self.version(b, *counted, original),
                (statement, _) => b.emit(statement),
            }
        });
    }

    fn version(&mut self, b: &mut Builder<'_>, mut fast: For, original: Statement) {
        let (done, checked) = (b.function.label(), b.function.label());
        let (is_nest, may_leave) = (has_counted_loop(&fast.body), visit::any_leaves(&fast.body));
        let mut effects = Effects::of(&fast.body);
        effects.changed.insert(fast.variable, visit::Use::Define);
        let mut guard = Guard {
            function: b.function,
            versioner: self,
            announcements: (!effects.calls && !may_leave).then(Vec::new),
            effects,
            inductions: Inductions::new(fast.variable),
            statements: Vec::new(),
            checked,
            counts_up: matches!(fast.step, Operand::Int(1..)),
            may_speculate: !is_nest,
            has_speculated: may_leave,
            tests: FxHashMap::default(),
            positions: FxHashSet::from_iter([fast.variable.into()]),
            ends: FxHashMap::default(),
            check_remains: false,
        };
        guard.enter(&fast, done);
        let preamble = guard.statements.len();
        guard.absorb(&mut fast.body, ReachedBy::default());
        if !is_nest {
            guard.unshare_beforehand(&mut fast);
        }
        guard.split_addresses(&mut fast.body);
        let cells = if may_leave { Vec::new() } else { guard.promotable(&fast) };
        let carried = guard.forward_stores(&mut fast);
        guard.announce(&fast);
        let stores = promote::promote(&mut guard, &mut fast.body, &cells);
        let copies = visit::any(&fast.body, &|statement| matches!(statement, Statement::Unshare(..)));
        if !guard.effects.calls && !copies && !is_nest && is_bounded(&fast) {
            fast.body.retain(|statement| !matches!(statement, Statement::Poll(_)));
        }
        let Guard { mut statements, has_speculated, .. } = guard;
        carried.into_iter().for_each(|var| promote::shorten_recurrence(b, &mut fast.body, var, &self.uses));
        if statements.len() == preamble {
            return b.emit(Statement::For(Box::new(fast)));
        }
        let can_fail = visit::any_leaves(&statements[preamble..]);
        statements.push(Statement::For(Box::new(fast)));
        statements.extend(stores);
        if !can_fail {
            return b.emit(Statement::Block(done, statements));
        }
        if !has_speculated {
            self.exact.insert(checked);
        }
        fall_back(b, statements, [done, checked], original, &self.uses);
    }
}

/// Emits the fast form of a loop, and a copy of the loop as it was for when that breaks to `checked`.
pub fn fall_back(
    b: &mut Builder<'_>,
    mut fast: Vec<Statement>,
    [done, checked]: [BlockId; 2],
    original: Statement,
    uses: &UseCounts,
) {
    fast.push(Statement::Break(done));
    let original = [original];
    let mut fallback = b.duplicate_with(&original, &uses.local_to(&original));
    visit::walk_mut(&mut fallback, &mut |statement| {
        if let Statement::For(counted) = statement {
            counted.role = LoopRole::Fallback;
        }
    });
    fallback.insert(0, Statement::Block(checked, fast));
    b.emit(Statement::Block(done, fallback));
}

/// Breaks to `checked` unless a cell lies in its array, and gives the position of its element.
pub fn require_inside(b: &mut impl Emit, cell: &Address, checked: BlockId) -> Operand {
    let (count, position) = (b.element_count(cell.array), b.position(cell));
    let is_inside = b.binary(Binary::Below, position, count);
    b.break_unless(is_inside, checked);
    position
}

fn is_worthwhile(statement: &Statement) -> bool {
    let Statement::For(counted) = statement else { return false };
    if matches!(counted.role, LoopRole::Once | LoopRole::Fallback | LoopRole::Pieces) {
        return false;
    }
    let is_call = |inner: &Statement| matches!(inner, Statement::Call(_) | Statement::Allocate(_));
    if !has_counted_loop(&counted.body) {
        return visit::is_within(&counted.body, MAX_BODY);
    }
    visit::is_within(&counted.body, MAX_NEST)
        && !visit::any(&counted.body, &is_call)
        && !visit::any_leaves(&counted.body)
}

fn has_counted_loop(body: &[Statement]) -> bool {
    visit::any(body, &|statement| matches!(statement, Statement::For(_)))
}

/// Whether the loop is short, or walks along an array and so ends within the time to read one.
pub(super) fn is_bounded(counted: &For) -> bool {
    let walks = |statement: &Statement| {
        statement.access().is_some_and(|(address, _)| address.index == counted.variable.into())
    };
    matches!((counted.start, counted.end), (Operand::Int(start), Operand::Int(end)) if end.abs_diff(start) <= SHORT_LOOP)
        || counted.body.iter().take_while(|statement| !visit::leaves(statement)).any(walks)
}

impl Emit for Guard<'_> {
    fn cursor(&mut self) -> (&mut Function, &mut Vec<Statement>) {
        (self.function, &mut self.statements)
    }
}

impl Guard<'_> {
    fn require(&mut self, condition: Rvalue, excuse: Option<Operand>) {
        let holds = self.compute(condition);
        let holds = excuse.map_or(holds, |excuse| self.binary(Binary::Or, holds, excuse));
        self.break_unless(holds, self.checked);
    }

    /// Skips a loop that does not run, and finds its last iteration.
    fn enter(&mut self, counted: &For, done: BlockId) {
        let For { start, end, step, .. } = *counted;
        let runs = match step {
            Operand::Int(1..) => self.binary(Binary::Less, start, end),
            Operand::Int(_) => self.binary(Binary::Less, end, start),
            _ => {
                let iterations = self.compute(Rvalue::TripCount(start, end, step));
                self.binary(Binary::NotEqual, iterations, 0)
            }
        };
        self.break_unless(runs, done);
        let last = if let Operand::Int(unit @ (1 | -1)) = step {
            self.binary(Binary::Subtract, end, unit)
        } else {
            let iterations = self.compute(Rvalue::TripCount(start, end, step));
            let steps = self.binary(Binary::WrappingSubtract, iterations, 1);
            let distance = self.binary(Binary::WrappingMultiply, steps, step);
            self.binary(Binary::WrappingAdd, start, distance)
        };
        self.ends.insert((counted.variable.into(), None), [start, last]);
    }

    /// Takes what it can from some statements, and says which iterations get past them.
    fn absorb(&mut self, body: &mut Vec<Statement>, mut reach: ReachedBy) -> ReachedBy {
        body.retain_mut(|statement| !self.absorb_statement(statement, &mut reach));
        reach
    }

    /// Returns whether the statement has left the loop.
    fn absorb_statement(&mut self, statement: &mut Statement, reach: &mut ReachedBy) -> bool {
        if let Some((test, block)) = statement.as_break_unless()
            && self.versioner.exact.contains(&block)
        {
            let condition = self.tests.get(&test).copied().unwrap_or(Rvalue::Copy(test));
            return self.absorb_check(condition, *reach);
        }
        let may_leave = statement.bodies().next().is_some() && visit::leaves(statement);
        match statement {
            Statement::Let(var, value) => return self.absorb_value(*var, *value, *reach),
            Statement::Check(condition, _) => return self.absorb_check(*condition, *reach),
            Statement::Call(call) if matches!(call.callee, Callee::Announcement(_)) => {
                return *reach == ReachedBy::default() && self.absorb_announcement(call);
            }
            Statement::If(condition, then, otherwise) => {
                let [after_then, after_otherwise] =
                    [(&mut *then, true), (&mut *otherwise, false)].map(|(arm, answer)| {
                        if let Some(Statement::Unreachable) = arm.last() {
                            self.check_remains = true;
                            return *reach;
                        }
                        let inside = self.under(*reach, *condition, answer, !arm.is_empty() || may_leave);
                        self.absorb(arm, inside)
                    });
                let jumps = |arm: &[Statement]| arm.last().is_some_and(Statement::is_jump);
                match (jumps(then), jumps(otherwise)) {
                    _ if !may_leave => {}
                    (true, _) if !visit::any_leaves(&then[..then.len() - 1]) => *reach = after_otherwise,
                    (_, true) if !visit::any_leaves(&otherwise[..otherwise.len() - 1]) => *reach = after_then,
                    _ => reach.depends_on_position = true,
                }
            }
            Statement::Block(label, inner) => {
                let is_joined =
                    visit::any(inner, &|each| matches!(each, Statement::Break(to) if to == label));
                let after = self.absorb(inner, *reach);
                if may_leave {
                    *reach = ReachedBy { excuse: reach.excuse, depends_on_data: true, ..after };
                    reach.depends_on_position |= is_joined && after.excuse.is_some();
                }
            }
            Statement::Unreachable => self.check_remains = true,
            Statement::Loop(inner) => {
                self.check_remains = true;
                self.absorb(inner, ReachedBy { depends_on_data: true, ..*reach });
            }
            Statement::For(_) => {
                self.check_remains = true;
                reach.depends_on_data |= may_leave;
            }
            _ => {}
        }
        false
    }

    /// The iterations among these on which a condition has this answer.
    fn under(&mut self, reach: ReachedBy, condition: Operand, answer: bool, is_needed: bool) -> ReachedBy {
        if self.positions.contains(&condition) {
            return ReachedBy { depends_on_position: true, ..reach };
        }
        if !self.effects.keeps(condition) || !is_needed {
            return ReachedBy { depends_on_data: true, ..reach };
        }
        let skips = self.binary(if answer { Binary::Equal } else { Binary::NotEqual }, condition, 0);
        ReachedBy {
            excuse: Some(reach.excuse.map_or(skips, |other| self.binary(Binary::Or, skips, other))),
            ..reach
        }
    }

    fn absorb_value(&mut self, var: Var, value: Rvalue, reach: ReachedBy) -> bool {
        let is_fixed = self.versioner.uses.is_fixed(var);
        if is_fixed && self.effects.is_invariant(&value) && self.make_safe(&value, reach) {
            self.effects.changed.remove(&var);
            self.emit(Statement::Let(var, value));
            return true;
        }
        if is_fixed {
            self.inductions.learn(&self.effects, var, &value);
            if let Rvalue::Binary(..) | Rvalue::Unary(Unary::Fits(_), _) = value {
                self.tests.insert(var.into(), value);
            }
        }
        let follows = !matches!(value, Rvalue::Load(_))
            && !value.all_operands(|operand| !self.positions.contains(&operand));
        if self.function.class(var) == Class::Int && (follows || (!is_fixed && reach.depends_on_position)) {
            self.positions.insert(var.into());
        }
        false
    }

    /// Whether a value can be computed before the loop, if need be after a requirement of its own.
    fn make_safe(&mut self, value: &Rvalue, reach: ReachedBy) -> bool {
        match *value {
            _ if reach != ReachedBy::default() => value.is_speculable() && !value.is_call(),
            _ if value.is_speculable() || !self.check_remains => true,
            Rvalue::Load(address) => {
                require_inside(self, &address, self.checked);
                true
            }
            _ => false,
        }
    }

    fn absorb_check(&mut self, condition: Rvalue, reach: ReachedBy) -> bool {
        let is_allowed = !reach.depends_on_position && (self.may_speculate || !reach.depends_on_data);
        let is_absorbed = is_allowed && self.require_throughout(condition, reach.excuse);
        self.has_speculated |= is_absorbed && reach.depends_on_data;
        self.check_remains |= !is_absorbed;
        is_absorbed
    }

    /// Requires a condition on every iteration, if a few tests can show that.
    fn require_throughout(&mut self, condition: Rvalue, excuse: Option<Operand>) -> bool {
        match condition {
            _ if self.effects.is_invariant(&condition) => self.require(condition, excuse),
            // An inner guard, with its own excuse.
            Rvalue::Binary(Binary::Or, test, inner)
                if self.effects.keeps(inner) && self.tests.contains_key(&test) =>
            {
                let excuse = excuse.map_or(inner, |outer| self.binary(Binary::Or, inner, outer));
                return self.require_throughout(self.tests[&test], Some(excuse));
            }
            // The commonest case: the test of the first index is then the same for every array, and often proved.
            Rvalue::Binary(Binary::Below, index, extent)
                if self.counts_up
                    && self.inductions.rises(&self.effects, index)
                    && self.effects.keeps(extent) =>
            {
                let [first, last] = self.ends_of(index, excuse);
                self.require(Rvalue::Binary(Binary::LessOrEqual, 0.into(), first), excuse);
                self.require(Rvalue::Binary(Binary::Below, last, extent), excuse);
            }
            Rvalue::Binary(op, a, b) if self.inductions.is_convex(&self.effects, op, a, b) => {
                for (a, b) in self.ends_of(a, excuse).into_iter().zip(self.ends_of(b, excuse)) {
                    self.require(Rvalue::Binary(op, a, b), excuse);
                }
            }
            Rvalue::Unary(test @ Unary::Fits(_), a) if self.inductions.is_even(&self.effects, a) => {
                for a in self.ends_of(a, excuse) {
                    self.require(Rvalue::Unary(test, a), excuse);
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
        call.arguments[1..3].copy_from_slice(&self.ends_of(element, None).map(Argument::Borrowed));
        self.announcements.get_or_insert_default().push(call);
        true
    }

    /// It follows the last requirement, since the loop as it was makes its own announcements.
    fn announce(&mut self, counted: &For) {
        for mut call in self.announcements.take().unwrap_or_default() {
            let iterations = self.compute(Rvalue::TripCount(counted.start, counted.end, counted.step));
            call.arguments[3] = Argument::Borrowed(iterations);
            self.emit(Statement::Call(Box::new(call)));
        }
    }

    fn ends_of(&mut self, operand: Operand, excuse: Option<Operand>) -> [Operand; 2] {
        if let Some(&ends) = self.ends.get(&(operand, None)).or(self.ends.get(&(operand, excuse))) {
            return ends;
        }
        let Some((op, a, b)) = self.inductions.definition(operand) else { return [operand; 2] };
        let (a, b) = (self.ends_of(a, excuse), self.ends_of(b, excuse));
        let ends = [0, 1].map(|end| match op.family() {
            // Only arithmetic that does not wrap is monotonic.
            Some((exact, wrapping, fits)) => {
                self.require(Rvalue::Binary(fits, a[end], b[end]), excuse);
                self.binary(if excuse.is_some() { wrapping } else { exact }, a[end], b[end])
            }
            None => self.binary(op, a[end], b[end]),
        });
        self.ends.insert((operand, excuse), ends);
        ends
    }

    /// Replaces the tests before writes that are made only sometimes with one test before the loop.
    fn unshare_beforehand(&mut self, counted: &mut For) {
        let mut arrays = FxHashMap::default();
        visit::retain(&mut counted.body, &mut |statement| match *statement {
            Statement::Unshare(array, site) if self.effects.keeps_unshared(array) => {
                arrays.insert(array, site);
                false
            }
            _ => true,
        });
        for (array, site) in arrays {
            let iterations = self.compute(Rvalue::TripCount(counted.start, counted.end, counted.step));
            let count = self.element_count(array.into());
            let share = self.binary(Binary::FloorDivide, count, ELEMENTS_WORTH_COPYING);
            let is_small = self.binary(Binary::LessOrEqual, share, iterations);
            self.emit(Statement::If(is_small, vec![Statement::Unshare(array, site)], Vec::new()));
            self.require(Rvalue::IsUnshared(array.into()), None);
            self.has_speculated = true;
        }
    }

    /// The cells to keep in variables, with a requirement that each exists unless every iteration reaches it.
    fn promotable(&mut self, counted: &For) -> Vec<Address> {
        let ((cells, walks), body) = (promote::candidates(counted, &self.effects), &counted.body);
        for (cell, walk) in cells.iter().flat_map(|cell| walks.iter().map(move |walk| (cell, walk))) {
            if cell.array == walk.array && (cell.offset - walk.offset) % cell.stride as i32 == 0 {
                let [first, last] = self.ends_of(walk.index, None).map(|index| {
                    // An iteration that does not reach the walk may have any index.
                    for part in [walk.base, index] {
                        let shifted = self.binary(Binary::WrappingAdd, part, FAR);
                        self.require(Rvalue::Binary(Binary::Below, shifted, (2 * FAR).into()), None);
                    }
                    self.position(&Address { index, ..*walk })
                });
                let (own, low, high) = (
                    self.position(cell),
                    self.binary(Binary::Min, first, last),
                    self.binary(Binary::Max, first, last),
                );
                let (is_before, is_after) =
                    (self.binary(Binary::Less, own, low), self.binary(Binary::Less, high, own));
                self.require(Rvalue::Binary(Binary::Or, is_before, is_after), None);
                self.has_speculated = true;
            }
        }
        let is_plain = |statement: &&Statement| {
            matches!(statement, Statement::Let(..) | Statement::Store(..) | Statement::Poll(_))
        };
        for cell in cells.iter().filter(|cell| cell.space == Space::Array) {
            if !body
                .iter()
                .take_while(is_plain)
                .any(|statement| statement.access().is_some_and(|(address, _)| address == cell))
            {
                require_inside(self, cell, self.checked);
                self.require(Rvalue::IsUnshared(cell.array), None);
                self.has_speculated = true;
            }
        }
        cells
    }

    /// Gives the variables that now carry a value from one iteration to the next.
    fn forward_stores(&mut self, counted: &mut For) -> Vec<Var> {
        let mut carried = Vec::new();
        while let Some((load, store, cell)) = promote::forwardable(counted, &self.effects) {
            let first = Address { index: counted.start, ..cell };
            require_inside(self, &first, self.checked);
            let latest = self.declare(Rvalue::Load(first));
            promote::forward(&mut counted.body, load, store, latest);
            carried.push(latest);
        }
        carried
    }

    /// Puts all that is invariant into the base, so that the index is the loop's variable where it can be.
    fn split_addresses(&mut self, body: &mut [Statement]) {
        for statement in body {
            match statement {
                Statement::Let(_, Rvalue::Load(address))
                | Statement::Store(address, _)
                | Statement::Take(_, address) => self.split(address),
                Statement::For(_) => {}
                _ => statement.bodies_mut().for_each(|inner| self.split_addresses(inner)),
            }
        }
    }

    fn split(&mut self, address: &mut Address) {
        if self.effects.keeps(address.index) && !self.effects.keeps(address.base) {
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
