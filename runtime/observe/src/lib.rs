//! Watches a run on threads, through the events of [`spmd_comm::observer`].
//!
//! [`Detector`] finds races on windows, [`Search`] goes through the schedules that matter, and [`Recorder`] keeps
//! the times for statistics and for a [`trace`]. Their results are plain data, in which a line is a site.

#![forbid(unsafe_code)]

mod clock;
mod order;
mod race;
mod search;
mod timeline;
pub mod trace;

pub use race::{Detector, Race, RacingAccess};
pub use search::{Explorer, Interleaving, Search};
pub use spmd_comm::observer::AccessKind;
pub use timeline::{MOST_EVENTS, Recorder, Recording, Totals};
