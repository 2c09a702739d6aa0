//! Checks a sequence of entries, each of which sees, and may shadow, what the earlier ones declared.

use itertools::Itertools;
use rustc_hash::FxHashMap;
use spmd_syntax::{Diagnostic, FileId, Span};

use crate::body::BodyChecker;
use crate::checker::Checker;
use crate::index::SymbolIndex;
use crate::items::{Scope, ScopeId};
use crate::tree::{ConstantId, FunctionId, Program, Test};
use crate::types::Type;
use crate::{CheckOptions, ModuleKind, SourceModule};

/// An entry costs the same however many came before it. The program only grows, so its ids stay valid.
pub struct Session {
    checker: Checker,
    scope: ScopeId,
    variables: FxHashMap<String, Variable>,
    next_variable: u64,
    /// The library's constants that only entries since undone were to set.
    unset: Vec<ConstantId>,
    latest: Latest,
}

/// Names the storage of one variable. Declaring the name again makes another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct VariableId(pub u64);

/// A variable of the top level, which lasts between entries.
#[derive(Clone, Debug)]
pub struct Variable {
    pub id: VariableId,
    pub name: String,
    pub span: Span,
    pub ty: Type,
    pub mutable: bool,
}

#[derive(Clone, Debug)]
pub struct CheckedEntry {
    /// The entry's statements. It has a parameter for each of the `inputs`, `inout` for a `var`. Without `outputs`
    /// its result is the entry's value; with them it is a tuple of that value and then of theirs.
    pub function: FunctionId,
    /// The earlier variables that it mentions.
    pub inputs: Vec<Variable>,
    /// The variables that it declares.
    pub outputs: Vec<Variable>,
    /// The earlier variables that it shadows, which no later entry can mention.
    pub shadowed: Vec<Variable>,
    /// The type of its last expression, or `()`.
    pub value: Type,
    /// The constants to set first, in order.
    pub initialisation: Vec<ConstantId>,
    pub tests: Vec<Test>,
    pub diagnostics: Vec<Diagnostic>,
}

/// What it takes to undo the latest entry.
#[derive(Default)]
struct Latest {
    declared: Vec<String>,
    shadowed: Vec<Variable>,
    modules: Vec<FileId>,
    library_constants: Vec<ConstantId>,
}

impl Session {
    /// Starts with the prelude. Anything wrong with that is reported with the first entry.
    pub fn new(prelude: &[SourceModule], options: CheckOptions) -> Session {
        let mut checker = Checker::new(options);
        checker.load(prelude);
        let scope = checker.items.add_scope(Scope { interactive: true, ..Scope::default() });
        let variables = FxHashMap::default();
        Session { checker, scope, variables, next_variable: 0, unset: Vec::new(), latest: Latest::default() }
    }

    /// Checks an entry, which has a file of its own. `imported` has the modules that it needs, each after its own
    /// imports; those whose files the session has seen are skipped. An entry with errors is undone at once.
    pub fn enter(&mut self, imported: &[SourceModule], entry: &SourceModule) -> CheckedEntry {
        let checker = &mut self.checker;
        checker.items.keep_changes();
        let is_new = |module: &&SourceModule| {
            module.kind == ModuleKind::User && !checker.items.files.contains_key(&module.file)
        };
        let modules = imported.iter().filter(is_new).map(|module| module.file).collect();
        checker.load(imported);
        checker.declare(self.scope, &[entry]);

        let mut shadowed: Vec<_> =
            checker.items.latest_names().filter_map(|name| self.variables.remove(name)).collect();
        let function =
            checker.output.add_function("main", Span { file: entry.file, start: 0, end: 0 }, false);
        let body = BodyChecker::new(&checker.items, &mut checker.output, self.scope, function);
        let (inputs, locals, value) = body.entry(entry, &self.variables);
        let tests = checker.tests(self.scope, entry);

        let mut outputs = Vec::new();
        for local in locals {
            let local = &checker.output.function(function).locals[local];
            let (id, name, ty) = (VariableId(self.next_variable), local.name.clone(), local.ty.clone());
            self.next_variable += 1;
            let variable = Variable { id, name, span: local.span, ty, mutable: local.mutable };
            shadowed.extend(self.variables.insert(variable.name.clone(), variable.clone()));
            outputs.push(variable);
        }

        let mut initialisation = std::mem::take(&mut self.unset);
        initialisation.extend(checker.complete());
        let in_library =
            |&id: &ConstantId| checker.output.function(checker.output.program.constants[id].value).in_library;
        self.latest = Latest {
            declared: outputs.iter().map(|variable| variable.name.clone()).collect(),
            shadowed: shadowed.clone(),
            modules,
            library_constants: initialisation.iter().copied().filter(in_library).collect(),
        };
        let diagnostics = checker.output.findings.take_diagnostics();
        if diagnostics.iter().any(Diagnostic::is_error) {
            self.undo();
        }
        CheckedEntry { function, inputs, outputs, shadowed, value, initialisation, tests, diagnostics }
    }

    /// Forgets the latest entry, as when it failed to run. Doing so twice changes nothing more.
    pub fn undo(&mut self) {
        let Latest { declared, shadowed, modules, library_constants } = std::mem::take(&mut self.latest);
        self.checker.items.undo_changes();
        for name in declared {
            self.variables.remove(&name);
        }
        self.variables.extend(shadowed.into_iter().map(|variable| (variable.name.clone(), variable)));
        // Their constants may not have been set, so importing them again declares them afresh.
        for file in modules {
            self.checker.items.files.remove(&file);
        }
        self.unset.extend(library_constants);
    }

    /// The program also holds what undone entries left behind, which nothing refers to. Its `main` is not used.
    pub fn program(&self) -> &Program {
        &self.checker.output.program
    }

    /// In the order in which they were declared.
    pub fn variables(&self) -> Vec<&Variable> {
        self.variables.values().sorted_by_key(|variable| variable.id).collect()
    }

    /// The scope of the entries, for [`SymbolIndex::names`].
    pub fn scope(&self) -> ScopeId {
        self.scope
    }

    pub fn index(&self) -> SymbolIndex<'_> {
        SymbolIndex::new(&self.checker.items, self.program(), &self.checker.output.findings.records)
    }
}
