//! The prompt's front end: parses and checks each entry in the light of those before it.

use std::path::{Path, PathBuf};

use spmd_check::index::{Description, Symbol, SymbolIndex, SymbolKind};
use spmd_check::tree::Program;
use spmd_check::types::Type;
use spmd_check::{CheckOptions, CheckedEntry, Session, Variable};
use spmd_project::completion::{self, Suggestion};
use spmd_project::{Incremental, Sources};
use spmd_syntax::{Diagnostic, FileId};

use super::EntryFailure;

pub struct Entries {
    loader: Incremental,
    session: Session,
    typed: usize,
}

impl Entries {
    pub fn new() -> Entries {
        let loader = Incremental::default();
        let session = Session::new(loader.modules(), CheckOptions { index: true, ..CheckOptions::default() });
        Entries { loader, session, typed: 0 }
    }

    pub fn typed(&mut self, text: &str) -> Result<CheckedEntry, EntryFailure> {
        self.typed += 1;
        self.check(format!("entry {}", self.typed), None, text.into())
    }

    pub fn file(&mut self, path: &Path) -> Result<CheckedEntry, EntryFailure> {
        self.check(path.display().to_string(), Some(path.into()), spmd_project::read(path)?.text)
    }

    /// Checks a text that may be half written, to ask the index about it. It declares nothing.
    fn probe<T>(&mut self, text: &str, ask: impl FnOnce(SymbolIndex, FileId) -> T) -> T {
        let (module, _) = self.loader.entry(String::new(), None, text.into());
        self.session.enter(self.loader.modules(), &module);
        let answer = ask(self.session.index(), module.file);
        self.undo();
        answer
    }

    /// Forgets the entry that has just been checked.
    pub fn undo(&mut self) {
        self.session.undo();
        self.loader.undo();
    }

    pub fn describe(&mut self, name: &str) -> Option<Description> {
        let end = name.len() as u32;
        self.probe(name, |index, file| match index.symbol_at(file, end) {
            Some((_, symbol)) => index.describe(symbol),
            None => {
                let (_, member) = name.rsplit_once('.')?;
                index.members_at(file, end)?.into_iter().find(|each| each.name == member)
            }
        })
    }

    /// What could stand in place of the last word of some code. A function's name ends in `(`.
    pub fn complete(&mut self, code: &str) -> Vec<String> {
        let describe =
            |each: &Variable| Description::new(&each.name, SymbolKind::Variable, None, String::new());
        let variables = self.variables().into_iter().map(describe).collect();
        let found = self.probe(code, |index, file| completion::candidates(index, file, code, variables));
        let word = |found| match found {
            Suggestion::Module(word) | Suggestion::Keyword(word) => word.into(),
            Suggestion::Symbol(symbol) => match symbol.kind {
                // The ops are functions too, but they are passed far more often than called.
                SymbolKind::Function | SymbolKind::Method if symbol.name.contains(char::is_lowercase) => {
                    symbol.name + "("
                }
                _ => symbol.name,
            },
        };
        found.into_iter().map(word).collect()
    }

    pub fn sources(&self) -> &Sources {
        self.loader.sources()
    }

    pub fn program(&self) -> &Program {
        self.session.program()
    }

    pub fn variables(&self) -> Vec<&Variable> {
        self.session.variables()
    }

    pub fn declaration(&self, variable: &Variable) -> String {
        let keyword = if variable.mutable { "var" } else { "let" };
        format!("{keyword} {}: {}", variable.name, self.type_text(&variable.ty))
    }

    /// As it would be written, with a remark if that would now mean another type.
    pub fn type_text(&self, ty: &Type) -> String {
        let text = self.session.index().type_text(ty);
        match self.outdated(ty) {
            Some(remark) => format!("{text}  # {remark}"),
            None => text,
        }
    }

    fn check(
        &mut self,
        name: String,
        path: Option<PathBuf>,
        text: String,
    ) -> Result<CheckedEntry, EntryFailure> {
        let (module, mut reports) = self.loader.entry(name, path, text);
        if reports.is_empty() {
            let mut entry = self.session.enter(self.loader.modules(), &module);
            reports = std::mem::take(&mut entry.diagnostics);
            if !reports.iter().any(Diagnostic::is_error) {
                return Ok(entry);
            }
            // Two structs of one name would make a report say that a `P` is not a `P`.
            let remarks = entry.inputs.iter().filter_map(|variable| {
                Some(format!("`{}` has {}", variable.name, self.outdated(&variable.ty)?))
            });
            if let Some(first) = reports.iter_mut().find(|report| report.code != "syntax") {
                first.notes.extend(remarks);
            }
        }
        self.loader.undo();
        Err(EntryFailure::Reports(reports))
    }

    /// Names a struct in the type whose name has since been given to another.
    fn outdated(&self, ty: &Type) -> Option<String> {
        let (index, scope) = (self.session.index(), self.session.scope());
        let mut remark = None;
        ty.visit(&mut |part| {
            let Type::Named(id, _) = part else { return };
            let definition = &self.program().definitions[*id];
            if matches!(index.lookup(scope, &definition.name), Some(Symbol::Definition(now)) if now != *id) {
                let source = &self.sources()[definition.span.file].name;
                remark = Some(format!("the earlier `{}`, from {source}", definition.name));
            }
        });
        remark
    }
}
