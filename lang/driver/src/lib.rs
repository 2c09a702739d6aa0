//! Loads, checks, compiles and runs spmd programs.
