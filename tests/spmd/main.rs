//! Tests of the `spmd` command from the outside, with a module for each topic.

#[cfg(unix)]
mod cluster;
mod command_line;
mod documents;
mod editors;
mod exercises;
mod files;
mod foreign;
mod formatting;
mod harness;
mod library;
#[cfg(unix)]
mod limits;
mod loading;
mod lookup;
mod optimiser;
mod pipes;
mod profile;
mod programs;
mod prompt;
mod reports;
mod showcase;
mod simulation;
mod spawning;
mod stopping;
mod syntax;
#[cfg(unix)]
mod terminal;
mod testing;
mod timing;
mod type_names;
mod verify;
#[cfg(windows)]
mod windows;
