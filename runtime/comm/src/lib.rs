//! Communicators, messages, collectives and windows for spmd.
