//! How each variable differs between the lanes of a group, and where lanes part ways.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Analysed;
use super::recurrence::Recurrences;
use super::slice::Serial;
use crate::interval::Interval;
use crate::program::{BlockId, For, Function, Statement};
use crate::value::{Address, Binary, Class, Operand, Rvalue, Var};
use crate::vector::Lane;
use crate::visit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Uniformity {
    /// The same in all lanes that are active.
    Uniform,
    /// An integer that grows by the same stride from lane to lane. `None` if the stride is not a constant.
    Linear(Option<i64>),
    Varying,
}

#[derive(Default)]
pub struct Shapes {
    shapes: FxHashMap<Var, Uniformity>,
    lives: FxHashMap<Var, Occurrences>,
    /// Variables that are assigned while some lanes wait, and that those lanes go on to read.
    pub blended: FxHashSet<Var>,
    /// Blocks that some lanes may leave while others go on.
    pub divergent: FxHashSet<BlockId>,
    /// Blocks that all active lanes may leave together, with a jump.
    pub jumped: FxHashSet<BlockId>,
    pub has_masks: bool,
    /// The number of each statement, in the order of the text, counts up in this.
    now: usize,
    has_changed: bool,
    /// The open constructs at which lanes may wait, or the blocks that may turn out to be such.
    scopes: Vec<(Option<BlockId>, usize)>,
}

/// Where a variable of the body is mentioned.
#[derive(Clone, Copy)]
struct Occurrences {
    first: usize,
    /// For one that goes round an inner loop, that loop's end.
    last: usize,
    /// The end of the list of statements in which it is first assigned.
    list_end: usize,
    assignments: u32,
    /// The end of the innermost loop in which it is first assigned.
    loop_end: Option<usize>,
}

impl Shapes {
    pub fn of(body: &[Statement], counted: &For, serial: &Serial, recurrences: &Recurrences) -> Shapes {
        let mut shapes = Shapes::default();
        shapes.number(body, &mut Vec::new());
        let outputs = serial.inputs.iter().copied().chain(serial.probe);
        let has_break = |statement: &Statement| {
            visit::any(std::slice::from_ref(statement), &|each| matches!(each, Statement::Break(_)))
        };
        let unskipped = body.iter().take_while(|statement| !has_break(statement));
        let certain: FxHashSet<Var> = unskipped
            .filter_map(|statement| if let Statement::Let(var, _) = statement { Some(*var) } else { None })
            .collect();
        for var in outputs.chain(recurrences.delays.iter().filter_map(|delay| delay.source.var())) {
            if let Some(mentions) = shapes.lives.get_mut(&var) {
                // A lane that has not assigned it does not read it either, unless it is assigned again and again.
                match mentions.assignments == 1 && mentions.loop_end.is_none() {
                    true if certain.contains(&var) => {}
                    true => mentions.list_end = 0,
                    false => mentions.last = usize::MAX,
                }
            }
        }
        for reduction in &recurrences.reductions {
            let whole =
                Occurrences { first: 0, last: usize::MAX, list_end: 0, assignments: 2, loop_end: Some(0) };
            shapes.lives.insert(reduction.var, whole);
            shapes.shapes.insert(reduction.var, Uniformity::Varying);
        }
        shapes.shapes.insert(counted.variable, Uniformity::Linear(counted.step.int()));
        loop {
            (shapes.now, shapes.has_changed) = (0, false);
            shapes.jumped.clear();
            shapes.infer(body);
            if !shapes.has_changed {
                return shapes;
            }
        }
    }

    pub fn of_operand(&self, operand: Operand) -> Uniformity {
        operand.var().and_then(|var| self.shapes.get(&var).copied()).unwrap_or(Uniformity::Uniform)
    }

    pub fn of_value(&self, value: &Rvalue) -> Uniformity {
        use Uniformity::{Linear, Uniform, Varying};
        let stride = |shape| if let Linear(stride) = shape { stride } else { Some(0) };
        match *value {
            Rvalue::Binary(Binary::Splice, ..) => Varying,
            _ if value.all_operands(|operand| self.of_operand(operand) == Uniform) => Uniform,
            _ if !value.all_operands(|operand| self.of_operand(operand) != Varying) => Varying,
            Rvalue::Copy(a) => self.of_operand(a),
            Rvalue::Binary(op, a, b) if !op.is_test() => {
                let (left, right) = (self.of_operand(a), self.of_operand(b));
                let both = stride(left).zip(stride(right));
                match (op.family().map_or(op, |(exact, ..)| exact), left, right) {
                    (Binary::Add, ..) => Linear(both.map(|(x, y)| x.wrapping_add(y))),
                    (Binary::Subtract, ..) => Linear(both.map(|(x, y)| x.wrapping_sub(y))),
                    (Binary::Multiply, Linear(stride), Uniform) => {
                        Linear(stride.zip(b.int()).map(|(x, y)| x.wrapping_mul(y)))
                    }
                    (Binary::Multiply, Uniform, Linear(stride)) => {
                        Linear(stride.zip(a.int()).map(|(x, y)| x.wrapping_mul(y)))
                    }
                    (Binary::ShiftLeft, Linear(stride), _) if let Operand::Int(count @ 0..64) = b => {
                        Linear(stride.map(|x| x << count))
                    }
                    _ => Varying,
                }
            }
            _ => Varying,
        }
    }

    /// The shape of the position in an array.
    pub fn of_address(&self, address: &Address) -> Uniformity {
        self.of_value(&Rvalue::Binary(Binary::WrappingAdd, address.base, address.index))
    }

    /// Whether the body assigns it.
    pub fn is_assigned(&self, var: Var) -> bool {
        self.lives.contains_key(&var)
    }

    /// Whether it has one value in an iteration of the innermost loop around it.
    pub fn is_fixed(&self, var: Var) -> bool {
        self.lives.get(&var).is_some_and(|mentions| mentions.assignments == 1)
    }

    /// Whether it is first assigned in an inner loop, and read after that loop.
    pub fn outlives_loop(&self, var: Var) -> bool {
        self.lives[&var].loop_end.is_some_and(|end| self.lives[&var].last > end)
    }

    /// The variables whose values have to pass through joins of the vector code's control flow, in order.
    pub fn joined(&self) -> Vec<Var> {
        let is_joined = |(var, mentions): (&Var, &Occurrences)| {
            (mentions.assignments > 1 || mentions.last > mentions.list_end || self.blended.contains(var))
                .then_some(*var)
        };
        let mut vars: Vec<Var> = self.lives.iter().filter_map(is_joined).collect();
        vars.sort_unstable();
        vars
    }

    /// `loops` has the first and last number of each loop around the body.
    fn number(&mut self, body: &[Statement], loops: &mut Vec<(usize, usize)>) {
        let list_end = self.now + visit::size(body);
        for statement in body {
            self.now += 1;
            let (now, end) =
                (self.now, self.now + statement.bodies().map(|inner| visit::size(inner)).sum::<usize>());
            statement.variables(|var, usage| {
                if usage == visit::Use::Define {
                    let fresh = Occurrences {
                        first: now,
                        last: now,
                        list_end,
                        assignments: 0,
                        loop_end: loops.last().map(|&(_, end)| end),
                    };
                    self.lives.entry(var).or_insert(fresh).assignments += 1;
                }
                if let Some(mentions) = self.lives.get_mut(&var) {
                    let outermost = loops.iter().find(|&&(start, _)| start > mentions.first);
                    mentions.last = outermost.map_or(now, |&(_, end)| end).max(mentions.last);
                }
            });
            loops.extend(statement.is_loop().then_some((now, end)));
            statement.bodies().for_each(|inner| self.number(inner, loops));
            if statement.is_loop() {
                loops.pop();
            }
        }
    }

    fn infer(&mut self, body: &[Statement]) {
        for statement in body {
            self.now += 1;
            match statement {
                Statement::Let(var, value) => self.assign(*var, self.of_value(value)),
                Statement::If(condition, then, otherwise)
                    if self.of_operand(*condition) != Uniformity::Uniform =>
                {
                    self.has_masks = true;
                    [then, otherwise].into_iter().for_each(|arm| self.within(None, arm));
                }
                Statement::Block(block, inner) => self.within(Some(*block), inner),
                Statement::Break(target) => {
                    let inside = self.scopes.iter().rev().take_while(|(block, _)| *block != Some(*target));
                    if inside.clone().any(|&(block, _)| self.holds_lanes(block)) {
                        self.has_changed |= self.divergent.insert(*target);
                    } else {
                        self.jumped.insert(*target);
                    }
                }
                _ => statement.bodies().for_each(|inner| self.infer(inner)),
            }
        }
    }

    fn within(&mut self, block: Option<BlockId>, body: &[Statement]) {
        self.scopes.push((block, self.now + visit::size(body)));
        self.infer(body);
        self.scopes.pop();
    }

    fn holds_lanes(&self, scope: Option<BlockId>) -> bool {
        scope.is_none_or(|block| self.divergent.contains(&block))
    }

    fn assign(&mut self, var: Var, mut shape: Uniformity) {
        let resumes = self.scopes.iter().rev().find(|&&(block, _)| self.holds_lanes(block));
        if resumes.is_some_and(|&(_, end)| self.lives[&var].last > end) {
            self.blended.insert(var);
            shape = Uniformity::Varying;
        }
        let old = self.shapes.get(&var).copied();
        if !self.is_fixed(var) && (shape == Uniformity::Linear(None) || old.is_some_and(|old| old != shape)) {
            shape = Uniformity::Varying;
        }
        self.shapes.insert(var, shape);
        self.has_changed |= old.is_some_and(|old| old != shape);
    }
}

/// The size in bytes of the narrowest lanes that could hold the loop's varying values.
pub fn least_lane_size(analysed: &Analysed<'_>, function: &Function) -> u32 {
    let Analysed { shapes, ranges, recurrences, .. } = analysed;
    let of_variable = |var: Var| match function.class(var) {
        Class::Int
            if !ranges.is_read(var)
                || recurrences.reduction_of(var).is_some_and(|reduction| reduction.is_sum()) =>
        {
            1
        }
        Class::Int => {
            [1, 2, 4].into_iter().find(|&size| signs(ranges.of(var.into()), size) != [false; 2]).unwrap_or(8)
        }
        Class::F32 => 4,
        _ => 8,
    };
    let mut size = 1;
    visit::walk(&analysed.parallel, &mut |statement| {
        if let Statement::Let(var, _) = *statement
            && shapes.of_operand(var.into()) == Uniformity::Varying
        {
            size = size.max(of_variable(var));
        }
        if let Some((address, _)) = statement.access()
            && shapes.of_address(address) != Uniformity::Uniform
        {
            size = size.max(address.cell.size());
        }
    });
    size
}

/// Whether a lane of this size holds every integer of a range: read without a sign, and read with one.
pub fn signs(range: Interval, size: u32) -> [bool; 2] {
    [false, true].map(|is_signed| match size {
        8 => is_signed,
        _ => Interval::of_cell(Lane::of(Class::Int, size).cell(is_signed)).contains(range),
    })
}
