//! Tests of the `spmd` command from the outside, with a module for each topic.

mod command_line;
mod editors;
mod formatting;
mod harness;
mod library;
mod loading;
mod optimiser;
mod programs;
mod reports;
mod showcase;
mod syntax;
