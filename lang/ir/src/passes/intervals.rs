//! Live intervals, as a linear-scan allocator has them: the stretch of a function's text in which a variable matters.

use cranelift_entity::SecondaryMap;

use crate::program::{Function, Statement};
use crate::value::Var;

/// Both ends are included. The parameters start at 0, and the statements are numbered from 1.
#[derive(Clone, Copy)]
pub struct LiveInterval {
    pub var: Var,
    pub start: u32,
    pub end: u32,
}

struct Scan<'a> {
    is_atomic: &'a dyn Fn(&Statement) -> bool,
    now: u32,
    intervals: Vec<LiveInterval>,
    positions: SecondaryMap<Var, Option<u32>>,
    /// The open loops, outermost first: where each began, and the intervals that have to last until it ends.
    loops: Vec<(u32, Vec<usize>)>,
}

/// The intervals in the order of their starts. All that lies inside an atomic statement has that statement's number.
pub fn of(function: &Function, is_atomic: &dyn Fn(&Statement) -> bool) -> Vec<LiveInterval> {
    let mut scan =
        Scan { is_atomic, now: 0, intervals: Vec::new(), positions: SecondaryMap::new(), loops: Vec::new() };
    function.parameters.iter().for_each(|&(var, _)| scan.mention(var));
    scan.body(&function.body);
    scan.now += 1;
    function.inouts().for_each(|var| scan.mention(var));
    scan.intervals
}

impl Scan<'_> {
    fn body(&mut self, body: &[Statement]) {
        for statement in body {
            self.now += 1;
            if (self.is_atomic)(statement) {
                crate::visit::walk_variables(std::slice::from_ref(statement), |var, _| self.mention(var));
                continue;
            }
            statement.variables(|var, _| self.mention(var));
            if statement.is_loop() {
                self.loops.push((self.now, Vec::new()));
            }
            statement.bodies().for_each(|inner| self.body(inner));
            if let Some((_, older)) = self.loops.pop_if(|_| statement.is_loop()) {
                self.now += 1;
                older.into_iter().for_each(|position| self.intervals[position].end = self.now);
            }
        }
    }

    fn mention(&mut self, var: Var) {
        let position = *self.positions[var].get_or_insert_with(|| {
            self.intervals.push(LiveInterval { var, start: self.now, end: self.now });
            self.intervals.len() as u32 - 1
        }) as usize;
        let interval = &mut self.intervals[position];
        interval.end = self.now;
        let outermost = self.loops.partition_point(|&(start, _)| start < interval.start);
        if let Some((_, older)) = self.loops.get_mut(outermost) {
            older.push(position);
        }
    }
}
