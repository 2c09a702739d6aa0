//! The transport for ranks that are the processes of an MPI job, on a library that is loaded at run time.
//!
//! A [`Launcher`] is recognised by its environment, and [`Job::join`] loads the library that goes with it. MPI
//! launches, moves bytes, and shares and exposes memory. Matching, the order of reductions, locks and the end of
//! the job are done here, in frames, so that they mean what they do on threads. Frames travel on one MPI
//! communicator, or within a node through rings in memory that MPI shares.
//!
//! | Module | Job |
//! |---|---|
//! | `library` | The three ABIs behind one set of calls |
//! | `link` | Frames between processes, and all that is done when one arrives |
//! | `hub` | Shares the link between the rank and the thread that keeps time, and waits |
//! | `collective` | The algorithms, as futures that blocking and non-blocking calls share |
//! | `window` | Remote memory and its locks |

mod collective;
mod hub;
mod job;
mod launcher;
mod library;
mod link;
mod port;
mod window;

pub use job::Job;
pub use launcher::{Launcher, Refusal};
pub use library::{Abi, Fatal};
pub use link::Printer;
