//! `:save`: the entries that have succeeded, as a program.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use spmd_check::CheckOptions;
use spmd_project::Overlay;
use spmd_syntax::ast::{ItemKind, TopLevel};
use spmd_syntax::{Diagnostic, FileId, SourceKind};

use crate::commands::{CommandOutput, unquoted, usage, wrote};
use crate::{EntryFailure, Prompt, display};

#[derive(Default)]
pub struct Script {
    /// Each is a declaration or a statement, with the comments before it.
    pieces: Vec<String>,
    /// The piece that declares each name, since a file has only one.
    declared: HashMap<String, usize>,
    /// What each file was last given, so that one which has been edited since is not written over.
    saved: HashMap<PathBuf, String>,
}

impl Script {
    pub fn clear(&mut self) {
        self.pieces.clear();
        self.declared.clear();
    }

    /// A program may not drop a value, so that of the entry is printed if it can be.
    pub fn add(&mut self, entry: &str, value: Option<&'static spmd_abi::Type>) {
        let module = spmd_syntax::parse(FileId(0), entry, SourceKind::User).module;
        let (last, mut done) = (module.statements().last().map(|statement| statement.span), 0);
        for part in &module.entries {
            let (span, declares) = match part {
                TopLevel::Item(item) => (item.span, declared_name(&item.kind)),
                TopLevel::Statement(statement) => (statement.span, None),
            };
            let Range { start, end } = span.range();
            let (comments, code) =
                (entry[done..start].trim_start_matches([';', ' ', '\t', '\r', '\n']), &entry[start..end]);
            let text = match value.filter(|_| last == Some(span)) {
                None => format!("{comments}{code}\n"),
                Some(ty) if display::is_data(ty, &mut Vec::new()) => format!("{comments}print({code})\n"),
                Some(_) => format!("{comments}let _ = {code}\n"),
            };
            let end_of_script = self.pieces.len();
            let place =
                declares.map_or(end_of_script, |name| *self.declared.entry(name).or_insert(end_of_script));
            match self.pieces.get_mut(place) {
                Some(earlier) => *earlier = text,
                None => self.pieces.push(text),
            }
            done = end;
        }
    }
}

pub fn save(prompt: &mut Prompt, path: &str) -> CommandOutput {
    let (path, script) = (Path::new(unquoted(path)), &mut prompt.script);
    if path.exists()
        && script.saved.get(path).is_none_or(|saved| fs::read(path).is_ok_and(|now| now != saved.as_bytes()))
    {
        let message = format!("`{}` exists, and holds something that was not saved here", path.display());
        return Err(usage(message, "choose another name, or remove the file first".into()));
    }
    let text = script.pieces.concat();
    spmd_files::replace_file(path, &text)
        .map_err(|error| Box::new(Diagnostic::error("io", error.message)))?;
    script.saved.insert(path.into(), text);
    let analysis = spmd_project::analyse(path, &Overlay::default(), CheckOptions::default());
    if let Some(report) = analysis.diagnostics.iter().find(|report| report.is_error()) {
        let message = format!(
            "`{}` is written, but does not compile as one program: {}",
            path.display(),
            report.message
        );
        let warning = Diagnostic::warning(report.code, message).help("`spmd check` shows where");
        return Err(EntryFailure::Reports(vec![warning]));
    }
    wrote(prompt, &path.to_string_lossy())
}

fn declared_name(item: &ItemKind) -> Option<String> {
    Some(match item {
        ItemKind::Import(import) => import.name.to_string(),
        ItemKind::Constant(constant) => constant.name.to_string(),
        ItemKind::Function(function) => function.name.to_string(),
        ItemKind::Struct(definition) => definition.name.to_string(),
        ItemKind::Enum(definition) => definition.name.to_string(),
        ItemKind::Handle(_) | ItemKind::Impl(_) | ItemKind::Test(_) => return None,
    })
}
