//! Tests of the `spmd` command from the outside, with a module for each topic.

mod command_line;
mod harness;
mod loading;
mod syntax;
