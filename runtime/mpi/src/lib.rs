//! Joins the processes of an MPI job, each with some of the ranks, on a library that is loaded at run time.
//!
//! The library launches, carries every message between processes, runs the bulk collectives, and shares and exposes the memory of
//! windows. Matching, types, the order of float reductions and the end of the job stay ours, so that they mean what they do on threads.
//!
//! | Module | Job |
//! |---|---|
//! | `loading` | Which library to load, and the three ABIs behind one table of functions |
//! | `library` | The calls that the rest makes of it |
//! | `wire` | Frames and their bodies |
//! | `progress` | Who polls, all that is done when a frame arrives, stalls, and standard output |
//! | `schedules` | Collectives between processes, as futures that blocking and non-blocking calls share |
//! | `windows` | Remote accesses and locks |
//! | `job` | What the rest of the runtime sees |

mod job;
mod library;
mod loading;
mod placement;
mod progress;
mod schedules;
mod windows;
mod wire;

pub use job::Job;
pub use library::Fatal;
pub use loading::{Abi, Launcher, Refusal};
pub use progress::OutputWriter;
