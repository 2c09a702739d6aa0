//! Communication between ranks: messages, collectives, groups, communicators, topologies, windows and files.
//!
//! Each rank owns an [`Endpoint`], and every operation is a method of [`Caller`], which joins it to the running
//! fiber and the user's line. Everything here is written once, over the seam in [`transport`]; no two ranks
//! share any state above it. What goes wrong is plain data, in [`report`].

mod census;
pub mod choice;
mod collective;
mod communicator;
pub mod dynamic;
mod endpoint;
mod error;
mod file;
mod group;
mod handles;
mod mailbox;
mod message;
pub mod observer;
mod pacing;
mod point_to_point;
mod quick;
pub mod report;
mod request;
pub mod simulation;
mod suspicion;
#[cfg(test)]
mod tests;
mod topology;
pub mod transport;
mod window;
mod world_rank;

pub use census::Census;
pub use collective::{Collective, Cuts, OpIdentity, Operator, ROOT, ReductionKind, UserOp, block};
pub use communicator::Communicator;
pub use endpoint::{Caller, Endpoint};
pub use error::{Error, Result};
pub use file::File;
pub use group::{Group, Likeness};
pub use message::{Announcement, ContextId, Envelope, Message, MessageLane};
pub use point_to_point::{ANY, SendMode, Status};
pub use quick::{Quick, SmallCall, SmallOp};
pub use request::{Request, RequestList};
pub use topology::{Cart, Edges, Graph, Neighborhood, dims_create};
pub use window::{Cells, Epoch, HeldCells, RegionName, Regions, Remote, Segment, Window, blank};
pub use world_rank::WorldRank;
