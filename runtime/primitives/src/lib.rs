//! The primitives that compiled spmd programs call, and the start of a run.
