//! `:save`: the entries that have succeeded, as a program.

use std::collections::HashMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use spmd_check::CheckOptions;
use spmd_project::Overlay;
use spmd_syntax::ast::{ItemKind, TopLevel};
use spmd_syntax::{Diagnostic, Dialect, FileId};

use crate::commands::{Reply, usage};
use crate::{EntryFailure, Prompt, display};

#[derive(Default)]
pub struct Script {
    pieces: Vec<Piece>,
    /// What each file was last given, so that one which has been edited since is not written over.
    saved: HashMap<PathBuf, String>,
}

/// A declaration or a statement, with the comments before it.
struct Piece {
    text: String,
    /// A file has only one declaration of each name.
    declares: Option<String>,
}

impl Script {
    pub fn clear(&mut self) {
        self.pieces.clear();
    }

    /// A program may not drop a value, so that of the entry is printed if it can be.
    pub fn add(&mut self, entry: &str, value: Option<&'static spmd_abi::Type>) {
        let module = spmd_syntax::parse(FileId(0), entry, Dialect::User).module;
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
            match self.pieces.iter_mut().find(|earlier| declares.is_some() && earlier.declares == declares) {
                Some(earlier) => earlier.text = text,
                None => self.pieces.push(Piece { text, declares }),
            }
            done = end;
        }
    }
}

pub fn save(prompt: &mut Prompt, path: &str) -> Reply {
    let (path, script) = (Path::new(path.trim_matches(['"', '\''])), &mut prompt.script);
    if path.exists()
        && script.saved.get(path).is_none_or(|saved| fs::read(path).is_ok_and(|now| now != saved.as_bytes()))
    {
        let message = format!("`{}` exists, and holds something that was not saved here", path.display());
        return Err(usage(message, "choose another name, or remove the file first".into()));
    }
    let text = String::from_iter(script.pieces.iter().map(|piece| piece.text.as_str()));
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
    Ok(if prompt.frontend.is_interactive { format!("wrote {}\n", path.display()) } else { String::new() })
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
