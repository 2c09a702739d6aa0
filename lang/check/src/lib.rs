//! Resolves names and infers types: syntax trees in, a typed tree and diagnostics out.
//!
//! [`check`] takes a whole program, and a [`Session`] takes one entry at a time. Both first declare each module's
//! items (`items`), then check the bodies that matter (`body`), then look at how those refer to one another
//! (`dependencies`). Checking recurses as deep as the syntax tree is, so give it the stack that the parser has.

#![forbid(unsafe_code)]

pub mod index;
pub mod library;
pub mod spelling;
pub mod tree;
pub mod types;

mod body;
mod bounds;
mod checker;
mod dependencies;
mod display;
mod findings;
mod foreign;
mod graph;
mod items;
mod session;
#[cfg(test)]
mod tests;
mod unify;
mod walk;
mod warnings;

use std::path::PathBuf;
use std::sync::Arc;

use spmd_syntax::{Diagnostic, FileId, ast};

use crate::checker::Checker;
use crate::index::{IndexRecords, SymbolIndex};
use crate::items::Items;
pub use crate::session::{CheckedEntry, Session, Variable, VariableId};
use crate::tree::Program;

/// One parsed source text.
#[derive(Clone, Debug)]
pub struct SourceModule {
    /// What reports call it: `grid` or `std.linalg`.
    pub name: String,
    pub file: FileId,
    pub kind: ModuleKind,
    /// Where a path in its text starts from. It is empty for a text that is in no file.
    pub folder: PathBuf,
    pub ast: Arc<ast::Module>,
    /// The module that each of `ast.imports()` names, or `None` where the loader has reported that it is missing
    /// or closes a cycle.
    pub imports: Vec<Option<FileId>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleKind {
    /// One of the files that together form the scope that every module sees.
    Prelude,
    /// `std.NAME`.
    Standard,
    User,
}

/// The default is the least that gives a program to run.
#[derive(Clone, Copy, Debug, Default)]
pub struct CheckOptions {
    /// Check the library's bodies even where the program does not reach them.
    pub all_bodies: bool,
    /// Report warnings as well as errors.
    pub warnings: bool,
    /// Leave the warnings of unused variables out of those.
    pub allow_unused: bool,
    /// Record what an editor asks about: references, types and scopes.
    pub index: bool,
}

impl CheckOptions {
    /// What `spmd run` asks for. An unused variable is normal in a program that is still being written.
    pub const RUN: CheckOptions =
        CheckOptions { all_bodies: false, warnings: true, allow_unused: true, index: false };
}

pub struct Checked {
    pub program: Program,
    /// In the order of the text.
    pub diagnostics: Vec<Diagnostic>,
    items: Items,
    records: IndexRecords,
}

impl Checked {
    /// The index knows about places in the text only if [`CheckOptions::index`] was set.
    pub fn index(&self) -> SymbolIndex<'_> {
        SymbolIndex::new(&self.items, &self.program, &self.records)
    }
}

/// Checks a program. Every module comes after those that it imports, and the last is the main file.
pub fn check(modules: &[SourceModule], options: CheckOptions) -> Checked {
    finish(Checker::new(options), modules)
}

/// The prelude, declared once for many programs. Declaring it is most of the work of checking a short one.
pub struct Prelude(Checker);

impl Prelude {
    pub fn new(modules: &[SourceModule], options: CheckOptions) -> Prelude {
        let mut checker = Checker::new(options);
        checker.load(modules);
        Prelude(checker)
    }

    /// As [`check`], for the modules that follow the prelude.
    pub fn check(&self, modules: &[SourceModule]) -> Checked {
        finish(self.0.clone(), modules)
    }
}

fn finish(mut checker: Checker, modules: &[SourceModule]) -> Checked {
    if let Some(main) = modules.last() {
        checker.output.findings.attend(main.file);
        checker.load(modules);
        checker.main(main);
    }
    checker.output.program.initialisation = checker.complete();
    let diagnostics = checker.output.findings.take_diagnostics();
    let Checker { items, output, .. } = checker;
    Checked { program: output.program, diagnostics, items, records: output.findings.records }
}
