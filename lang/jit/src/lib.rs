//! Turns spmd's IR into machine code with Cranelift.
