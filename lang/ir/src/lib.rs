//! Lowers checked spmd programs to a structured IR and optimises it.
