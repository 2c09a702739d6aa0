//! What a program's own op adds to the time of a reduction or a scan.
//!
//! On threads one rank may apply it for many. On a cluster it is applied once at each level of the tree, so those who get a result pay
//! for so many applications of the mean length.

use std::sync::Arc;

use parking_lot::Mutex;
use spmd_value::Value;

use super::{Simulation, Time};
use crate::transport::Plan;
use crate::{OpIdentity, Operator, Result, UserOp, WorldRank};

/// The time and the number of the applications in one collective.
#[derive(Default)]
pub struct Applications(Mutex<(Time, u32)>);

#[derive(Clone)]
pub struct OpTimer {
    pub simulation: Arc<Simulation>,
    pub rank: WorldRank,
    pub members: usize,
    pub applications: Arc<Applications>,
}

struct TimedOp {
    op: Arc<dyn UserOp>,
    timer: OpTimer,
}

impl OpTimer {
    /// The same plan with its op timed, if it has one of the program's.
    pub fn watch(&self, plan: &Plan) -> Option<Plan> {
        let timed =
            |op: &Arc<_>| Operator::User(Arc::new(TimedOp { op: Arc::clone(op), timer: self.clone() }));
        match *plan {
            Plan::Reduce { root, op: Operator::User(ref op) } => Some(Plan::Reduce { root, op: timed(op) }),
            Plan::Scan { op: Operator::User(ref op), exclusive } => {
                Some(Plan::Scan { op: timed(op), exclusive })
            }
            _ => None,
        }
    }

    /// The rank has its result.
    pub fn charge(&self) {
        let ((total, count), levels) =
            (*self.applications.0.lock(), self.members.next_power_of_two().ilog2());
        self.simulation.delay(self.rank, Time(total.0 * u128::from(levels) / u128::from(count.max(1))));
    }
}

impl UserOp for TimedOp {
    fn identity(&self) -> OpIdentity {
        self.op.identity()
    }

    fn apply(&self, left: Value, right: Value) -> Result<Value> {
        let OpTimer { simulation, rank, applications, .. } = &self.timer;
        let (result, time) = simulation.measure(*rank, || self.op.apply(left, right));
        let (total, count) = &mut *applications.0.lock();
        (*total, *count) = (*total + time, *count + 1);
        result
    }
}
