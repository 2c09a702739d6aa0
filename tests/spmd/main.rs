//! Tests of the `spmd` command from the outside, with a module for each topic.

mod cluster;
mod command_line;
mod documents;
mod editors;
mod files;
mod foreign;
mod formatting;
mod harness;
mod library;
mod limits;
mod loading;
mod lookup;
mod optimiser;
mod pipes;
mod programs;
mod prompt;
mod reports;
mod showcase;
mod spawning;
mod stopping;
mod syntax;
mod terminal;
mod testing;
mod timing;
mod verify;
