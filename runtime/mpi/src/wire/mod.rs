//! What one process sends another, and how.
//!
//! A frame is one small message of the library's: a header, a packet that says what to do, and its payloads. What does not fit in it
//! follows in bodies, under a tag that the frame names: first the rest of the payloads, if they are long, and then the elements of each
//! large array, which leave straight from the sender's array and arrive straight in the receiver's.

mod frame;
mod intake;
mod outbox;
mod packet;

pub use self::frame::{Region, decode};
pub use self::intake::{Arrival, Inbound, Intake};
pub use self::outbox::Outbox;
pub use self::packet::{CallId, Packet, PhaseId, StepHeader};
