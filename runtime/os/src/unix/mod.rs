//! Linux, and any other Unix.

mod cgroup;
pub mod cores;
pub mod crash;
pub mod file;
pub mod host;
pub mod library;
pub mod pages;
pub mod probe;
pub mod process;
pub mod range_lock;
pub mod reservation;
pub mod room;
mod signals;
pub mod streams;
