//! Runs spmd's ranks as fibers on worker threads.
