//! The vectoriser. A lane is an iteration of a counted loop, at any depth, and does that iteration's operations in
//! the order written, so every result has the same bits as in scalar code.
//!
//! ```text
//! for i in 0..n {                 for i in (0..n).by(8) {
//!     var x = a[i]                    var x = a[i..i + 8]; var live = all lanes
//!     while x > 1 { x /= 3 }          loop { live &= x > 1; unless any live, break; x = select(live, x / 3, x) }
//!     b[i] = x                        b[i..i + 8] = x
//! }                               }
//! ```
//! Vector code has no failure path. A *group* of iterations makes its checks first and stores afterwards, and if any
//! lane fails, breaks or returns, it *bails out*: the loop as it was takes over from that group.
//!
//! [`recurrence`] and [`slice`] decide what can run side by side, [`prepare`] and [`shape`] analyse that part,
//! [`dependence`] finds what has to hold of its addresses, [`group`] writes it, and [`skeleton`] puts loops round it.

pub mod cost;
mod dependence;
mod group;
mod prepare;
mod recurrence;
mod shape;
mod skeleton;
mod slice;
mod sums;

use rustc_hash::FxHashSet;
use spmd_abi::Site;

use self::dependence::Aliases;
pub use self::prepare::MathLibrary;
use self::recurrence::Recurrences;
use self::shape::Shapes;
use super::effects::{Effects, UseCounts};
use super::simplify::ReadRanges;
use crate::build::{Builder, Emit};
use crate::interval::Interval;
use crate::program::{BlockId, For, Function, LoopRole, Statement};
use crate::value::{Binary, Class, Rvalue, Space, Var};
use crate::visit::{self, Use};
use crate::{Obstacle, Target, Verdict};

const MAX_BODY: usize = 3000;

/// How often something is moved to the serial part before the loop is given up.
const MAX_ATTEMPTS: usize = 8;

/// How much cheaper the vector code has to be, since costs are guesses. A loop that is chosen over one inside it has
/// to gain more, since it more often has few iterations.
const MARGIN: f32 = 1.1;
const OUTER_MARGIN: f32 = 1.4;

/// How many iterations of a search are scalar.
const PEELED: i64 = 8;

/// All the lanes, as the unit of their occupancy.
const FULL: i64 = 64;

struct Vectoriser<'a> {
    target: Target,
    library: &'a MathLibrary,
    uses: UseCounts,
    aliases: Aliases,
    ranges: ReadRanges,
}

/// All that is known of a loop before its vector code is written.
struct Analysed<'a> {
    counted: &'a For,
    target: Target,
    ranges: &'a ReadRanges,
    /// What runs in lanes.
    parallel: Vec<Statement>,
    /// What runs after that, for one lane after another.
    serial: slice::Serial,
    recurrences: Recurrences,
    shapes: Shapes,
    independence: Vec<dependence::Independence>,
    /// How many lanes, of [`FULL`], have to be active in an inner loop for it to match scalar code.
    break_even: Var,
}

/// Why an attempt has failed.
enum Setback {
    Final(Obstacle),
    /// It may succeed if all that touches this variable is left to the serial part.
    Serial(Var, Obstacle),
    /// It may succeed with wider lanes.
    TooNarrow,
}

type Attempt<T> = Result<T, Setback>;

pub fn run(
    function: &mut Function,
    ranges: ReadRanges,
    library: &MathLibrary,
    target: Target,
    verdicts: &mut Vec<(Site, Verdict)>,
) {
    let (uses, aliases) = (UseCounts::of(function), dependence::recycled_arrays(function));
    let mut vectoriser = Vectoriser { target, library, uses, aliases, ranges };
    function.edit(|b, body| vectoriser.body(b, body, verdicts));
}

/// The site of a loop of the program's own.
fn site_of(statement: &Statement) -> Option<Site> {
    match statement {
        Statement::For(counted) if let LoopRole::Source(site) = counted.role => Some(site),
        Statement::Loop(body) if let Some(&Statement::Poll(site)) = body.first() => Some(site),
        _ => None,
    }
}

impl Vectoriser<'_> {
    fn body(&mut self, b: &mut Builder<'_>, body: &mut Vec<Statement>, verdicts: &mut Vec<(Site, Verdict)>) {
        b.rewrite(body, |b, mut statement| match (site_of(&statement), &mut statement) {
            (Some(site), Statement::For(counted)) => self.choose(b, site, counted, verdicts),
            (None, Statement::For(counted)) if counted.role != LoopRole::Pieces => b.emit(statement),
            (site, _) => {
                verdicts.extend(site.map(|site| (site, Verdict::Scalar(Obstacle::Uncounted))));
                statement.bodies_mut().for_each(|inner| self.body(b, inner, verdicts));
                b.emit(statement);
            }
        });
    }

    /// Emits whichever is cheaper: the loop in vectors, or the loop with the best that can be done inside it.
    fn choose(
        &mut self,
        b: &mut Builder<'_>,
        site: Site,
        counted: &For,
        verdicts: &mut Vec<(Site, Verdict)>,
    ) {
        let break_even = b.function.variable(Class::Int);
        let (vector_code, attempt) = b.nested(|b| {
            let rest = self.peel(b, counted);
            self.attempt(b, &rest, break_even)
        });
        let (mut scalar, mut inner_verdicts) = (counted.clone(), Vec::new());
        self.body(b, &mut scalar.body, &mut inner_verdicts);
        let has_inner =
            inner_verdicts.iter().any(|(_, verdict)| matches!(verdict, Verdict::Vectorised { .. }));
        let scalar = [Statement::For(Box::new(scalar))];
        let share =
            cost::of(&vector_code, b.function, self.target) / cost::of(&scalar, b.function, self.target);
        let obstacle = match attempt {
            Ok((verdict, _)) if share * if has_inner { OUTER_MARGIN } else { MARGIN } < 1.0 => {
                b.assign(&[break_even], &[((share * FULL as f32) as i64).into()]);
                verdicts.push((site, verdict));
                verdicts.extend(inner_verdicts.into_iter().map(|(inner, _)| (inner, Verdict::InsideVector)));
                return b.body.extend(vector_code);
            }
            _ if has_inner => Obstacle::InnerLoop,
            Ok((_, obstacle)) | Err(obstacle) => obstacle,
        };
        verdicts.push((site, Verdict::Scalar(obstacle)));
        verdicts.append(&mut inner_verdicts);
        b.body.extend(scalar);
    }

    /// A search often ends at once. Emits the first iterations of a loop that may be left, and gives the others.
    fn peel(&self, b: &mut Builder<'_>, counted: &For) -> For {
        let For { start, end, step, .. } = *counted;
        let blocks = slice::blocks_in(&counted.body);
        let is_search =
            |each: &Statement| !matches!(each, Statement::Unreachable) && slice::is_exit(each, &blocks);
        if !visit::any(&counted.body, &is_search) || visit::any(&counted.body, &Statement::is_loop) {
            return counted.clone();
        }
        let (iterations, distance) = (
            b.compute(Rvalue::TripCount(start, end, step)),
            b.binary(Binary::WrappingMultiply, step, PEELED),
        );
        let (is_short, later) =
            (b.binary(Binary::Below, iterations, PEELED + 1), b.binary(Binary::WrappingAdd, start, distance));
        let (middle, whole) = (b.select(is_short, end, later), [Statement::For(Box::new(counted.clone()))]);
        let mut first = b.duplicate_with(&whole, &self.uses.local_to(&whole));
        if let [Statement::For(first)] = &mut first[..] {
            (first.end, first.role) = (middle, LoopRole::Generated(PEELED as f32));
        }
        b.body.extend(first);
        For { start: middle, ..counted.clone() }
    }

    /// Emits the vector code. The obstacle that comes with it is what to blame if it does not pay.
    fn attempt(
        &mut self,
        b: &mut Builder<'_>,
        counted: &For,
        break_even: Var,
    ) -> Result<(Verdict, Obstacle), Obstacle> {
        if !visit::is_within(&counted.body, MAX_BODY) {
            return Err(Obstacle::TooLarge);
        }
        let whole = [Statement::For(Box::new(counted.clone()))];
        let (mut locals, mut body) = (self.uses.local_to(&whole), prepare::without_fallbacks(&counted.body));
        screen(&body, &slice::blocks_in(&body))?;
        let lifted = sums::lift(b, &mut body, &mut locals);
        lifted.iter().for_each(|lifted| self.ranges.include(lifted.has_terms, Interval::BOOL));
        let effects = Effects::of(&body);
        let recurrences = Recurrences::find(&body, &effects, &locals, b.function, &self.ranges);
        let is_carried = |(var, usage): (&Var, &Use)| {
            (*usage > Use::Write && !locals.contains(var) && !recurrences.covers(*var)).then_some(*var)
        };
        let mut serial: FxHashSet<Var> = effects.changed.iter().filter_map(is_carried).collect();
        let mut blame = if serial.is_empty() { Obstacle::Slower } else { Obstacle::Carried };
        for _ in 0..MAX_ATTEMPTS {
            let mut slices = slice::slice(&body, &effects, &locals, &mut serial).ok_or(blame)?;
            slices.1.probe =
                lifted.as_ref().filter(|sums| sums.count == slices.1.body.len()).map(|sums| sums.has_terms);
            match self.vectorise(b, counted, slices, recurrences.without(&serial), break_even) {
                Ok(verdict) => return Ok((verdict, blame)),
                Err(Setback::Serial(var, obstacle)) if serial.insert(var) => blame = obstacle,
                Err(Setback::Serial(_, obstacle) | Setback::Final(obstacle)) => return Err(obstacle),
                Err(Setback::TooNarrow) => return Err(Obstacle::NoInstruction),
            }
        }
        Err(blame)
    }

    fn vectorise(
        &mut self,
        b: &mut Builder<'_>,
        counted: &For,
        (parallel, mut serial): (Vec<Statement>, slice::Serial),
        recurrences: Recurrences,
        break_even: Var,
    ) -> Attempt<Verdict> {
        let mut parallel =
            prepare::prepare(b, parallel, &mut serial, &recurrences, self.library, &mut self.ranges)?;
        let mut shapes = Shapes::of(&parallel, counted, &serial, &recurrences);
        while prepare::uncount_divergent_loops(b, &mut parallel, &shapes, &mut self.ranges)? {
            shapes = Shapes::of(&parallel, counted, &serial, &recurrences);
        }
        let independence = dependence::conditions(&parallel, counted, &shapes, &self.aliases)?;
        let analysed = Analysed {
            counted,
            target: self.target,
            ranges: &self.ranges,
            parallel,
            serial,
            recurrences,
            shapes,
            independence,
            break_even,
        };
        let mut lane_size = shape::least_lane_size(&analysed, b.function);
        loop {
            match b.nested(|b| skeleton::emit(b, &analysed, lane_size)) {
                (_, Err(Setback::TooNarrow)) if lane_size < 8 => lane_size *= 2,
                (code, result) => return result.inspect(|_| b.body.extend(code)),
            }
        }
    }
}

/// Refuses at once what neither part of a group can do. A path that leaves the loop does not count, since it bails out.
fn screen(body: &[Statement], blocks: &FxHashSet<BlockId>) -> Result<(), Obstacle> {
    if slice::always_exits(body, blocks) {
        return Ok(());
    }
    body.iter().try_for_each(|statement| match statement {
        Statement::Call(_) | Statement::SetGlobal(..) => Err(Obstacle::Call),
        Statement::Allocate(_) | Statement::Closure(_) => Err(Obstacle::Allocation),
        Statement::Take(..) => Err(Obstacle::Objects),
        _ => match statement.access().map(|(address, _)| address.space) {
            Some(Space::Window) => Err(Obstacle::Window),
            Some(Space::Context) => Err(Obstacle::Carried),
            _ => statement.bodies().try_for_each(|inner| screen(inner, blocks)),
        },
    })
}
