//! What communication has a [`Policy`](spmd_sched::Policy) choose.

use spmd_sched::Choice;

/// Which sender's message a receive or a probe of any source finds.
pub const SENDER: Choice = Choice(0);
/// Which finished request, by its index, `wait_any` or `test_any` gives.
pub const REQUEST: Choice = Choice(1);
