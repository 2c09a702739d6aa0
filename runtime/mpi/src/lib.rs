//! The transport for ranks that are the processes of an MPI job, on a library that is loaded at run time.
//!
//! A [`Launcher`] is recognised by its environment, and [`Job::join`] loads the library that goes with it. MPI
//! launches, moves bytes, and shares and exposes memory. Matching, the order of reductions, locks and the end of
//! the job are done here, in frames, so that they mean what they do on threads. Frames travel on one MPI
//! communicator, or within a node through rings in memory that MPI shares.
//!
//! Each module uses only those above it.
//!
//! | Module | Job |
//! |---|---|
//! | `launcher`, `library` | Which library to load, and the three ABIs behind one set of calls |
//! | `target` | This process's part of a window, and its lock |
//! | `link` | Frames between processes, and all that is done when one arrives |
//! | `nonblocking` | The collectives that are under way |
//! | `progress` | Shares the link between the rank and the monitor thread, and waits |
//! | `collective` | The algorithms, as futures that blocking and non-blocking calls share |
//! | `window` | An origin's accesses and locks |
//! | `transport`, `job` | What the rest of the runtime sees |

mod collective;
mod job;
mod launcher;
mod library;
mod link;
mod nonblocking;
mod progress;
mod target;
mod transport;
mod window;

pub use job::Job;
pub use launcher::{Launcher, Refusal};
pub use library::{Abi, Fatal};
pub use link::OutputWriter;
