//! spmd's values at run time.
