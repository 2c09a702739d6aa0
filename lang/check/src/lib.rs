//! Resolves names and infers types: syntax trees in, a typed tree and diagnostics out.

#![forbid(unsafe_code)]

pub mod tree;
pub mod types;

use std::sync::Arc;

use spmd_syntax::{Diagnostic, FileId, ast};

use crate::tree::{FunctionId, Known, Program};
use crate::types::DefinitionId;

/// One parsed source text.
#[derive(Clone, Debug)]
pub struct Module {
    /// What reports call it: `grid` or `std.linalg`.
    pub name: String,
    pub file: FileId,
    pub kind: ModuleKind,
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

/// The default is what a run needs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Check the library's bodies even where the program does not reach them.
    pub all_bodies: bool,
    /// Report warnings as well as errors.
    pub warnings: bool,
    /// Record what an editor asks about: references, types and scopes.
    pub index: bool,
}

pub struct Checked {
    pub program: Program,
    /// In the order of the text.
    pub diagnostics: Vec<Diagnostic>,
}

/// Checks a program. Every module comes after those that it imports, and the last is the main file.
pub fn check(_modules: &[Module], _options: Options) -> Checked {
    let id = DefinitionId(0);
    let program = Program {
        definitions: Vec::new(),
        functions: Vec::new(),
        constants: Vec::new(),
        initialisation: Vec::new(),
        main: FunctionId(0),
        tests: Vec::new(),
        known: Known { range: id, map: id, segment: id, remote: id, view: id },
    };
    Checked { program, diagnostics: vec![Diagnostic::error("type", "this build has no checker")] }
}
