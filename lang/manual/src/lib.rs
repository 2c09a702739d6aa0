//! Looks names up in what the standard library says of itself: its doc comments, and the notes beside them.

#![forbid(unsafe_code)]

mod library;
mod notes;
mod pages;
mod render;

use std::collections::BTreeSet;

use itertools::Itertools;
use spmd_check::index::{Description, SymbolKind};
use spmd_check::spelling;
use spmd_syntax::{Diagnostic, error, wording};

use self::library::{Article, Section};
use self::notes::{Book, Note};
pub use self::render::{highlight, render};

/// How many near names an unknown one is offered.
const MOST_SUGGESTIONS: usize = 5;

/// The thread that makes one needs a stack of [`spmd_syntax::STACK_SIZE`].
pub struct Manual {
    sections: Vec<Section>,
    notes: Vec<Note>,
}

/// One answer.
pub struct Topic {
    pub title: String,
    pub declaration: Option<String>,
    /// Markdown: paragraphs, lists and fenced programs.
    pub text: String,
}

impl Default for Manual {
    fn default() -> Manual {
        Manual { sections: library::sections(), notes: notes::all() }
    }
}

impl Manual {
    /// All that a name can mean. Case counts only where it tells two names apart.
    pub fn find(&self, name: &str) -> Result<Vec<Topic>, Box<Diagnostic>> {
        let name = name.trim().trim_matches('`');
        let name = name.strip_suffix("()").filter(|rest| !rest.is_empty()).unwrap_or(name);
        let name =
            name.strip_prefix('.').filter(|rest| rest.starts_with(char::is_alphabetic)).unwrap_or(name);
        // MPI 4's large-count twins end in `_c`, and mpi4py writes `MPI.SUM`.
        let in_mpi = format!("MPI_{}", name.strip_prefix("MPI.").unwrap_or(name));
        let is_family = |each: &str| each.strip_suffix('*').is_some_and(|start| starts_with(name, start));
        let attempts: [&dyn Fn(&str) -> bool; 5] = [
            &|each| each == name,
            &|each| each.eq_ignore_ascii_case(name),
            &|each| {
                starts_with(name, "MPI_")
                    && name.strip_suffix("_c").is_some_and(|n| each.eq_ignore_ascii_case(n))
            },
            &|each| each.eq_ignore_ascii_case(&in_mpi),
            &is_family,
        ];
        let found =
            attempts.into_iter().map(|matches| self.matching(matches)).find(|topics| !topics.is_empty());
        found.ok_or_else(|| self.unknown(name).into())
    }

    /// The items and modules of the library that a name stands for, which may be MPI's.
    pub fn declarations(&self, name: &str) -> Result<Vec<String>, Box<Diagnostic>> {
        let found = Vec::from_iter(self.find(name)?.into_iter().filter_map(|topic| topic.declaration));
        if found.is_empty() {
            let report = error!("name", "`{name}` stands for no function, type or module of the library");
            return Err(report.help(format!("`spmd doc {name}` explains it")).into());
        }
        Ok(found)
    }

    /// For something that the checker has found, which may be the user's own.
    pub fn topic(&self, found: Description) -> Topic {
        let same = |item: &&Article| item.description.span == found.span && found.in_library;
        match self.items().find(same) {
            Some(item) => self.item(item),
            None => Topic {
                title: found.name,
                declaration: Some(found.declaration),
                text: found.doc.unwrap_or_default(),
            },
        }
    }

    /// Every name but MPI's, by subject.
    pub fn contents(&self) -> Vec<Topic> {
        let list = |title: &str, names: Vec<&str>| Topic {
            title: title.into(),
            declaration: None,
            text: names.join(", "),
        };
        let book = |book| self.book(book).flat_map(|note| &note.names).copied().collect();
        let sections = self.sections.iter().map(|section| list(&section.title, section.names()));
        sections
            .chain([list("The language", book(Book::Language)), list("Error codes", book(Book::Errors))])
            .collect()
    }

    /// What [`Manual::find`] knows, sorted. A member is there once, without its type.
    pub fn names(&self) -> Vec<String> {
        let items = self.items().flat_map(|item| item.description.mpi.iter().chain([&item.description.name]));
        let notes =
            self.notes.iter().flat_map(|note| &note.names).filter(|name| !name.ends_with("_*")).copied();
        let modules = self.sections.iter().filter_map(|section| section.module.as_deref());
        let names: BTreeSet<&str> = items.map(String::as_str).chain(notes).chain(modules).collect();
        names.into_iter().map(String::from).collect()
    }

    fn items(&self) -> impl Iterator<Item = &Article> {
        self.sections.iter().flat_map(|section| &section.items)
    }

    fn book(&self, book: Book) -> impl Iterator<Item = &Note> {
        self.notes.iter().filter(move |note| note.book == book)
    }

    fn matching(&self, matches: &dyn Fn(&str) -> bool) -> Vec<Topic> {
        let note = |note: &Note| Some(self.note(note, note.names.iter().find(|name| matches(name))?));
        let notes = self.notes.iter().filter_map(note);
        let modules = self.sections.iter().filter(|section| {
            let module = section.module.as_deref();
            module.is_some_and(|module| matches(module) || matches(&module["std.".len()..]))
        });
        let mut items: Vec<_> =
            self.items().filter(|item| item.spellings().any(|each| matches(&each))).collect();
        // What `world` has is the likeliest to be meant, and an inter-communicator's the least.
        items.sort_by_key(|item| item.owners.first().is_some_and(|owner| owner == "InterComm"));
        notes.chain(modules.map(module)).chain(items.into_iter().map(|item| self.item(item))).collect()
    }

    fn item(&self, item: &Article) -> Topic {
        let Description { name, kind, declaration, doc, .. } = &item.description;
        let members = (*kind == SymbolKind::Type).then(|| self.members(name)).flatten();
        let parts: Vec<_> = doc.iter().cloned().chain(item.remarks()).chain(members).collect();
        Topic { title: item.title(), declaration: Some(declaration.clone()), text: parts.join("\n\n") }
    }

    fn note(&self, note: &Note, name: &str) -> Topic {
        let (title, members) = match note.book {
            Book::Errors => (format!("The error code `{name}`"), None),
            Book::Language => (note.names.join(", "), self.members(note.names[0])),
            Book::Mpi => (name.into(), None),
        };
        let parts: Vec<_> = std::iter::once(note.text.into()).chain(members).collect();
        Topic { title, declaration: None, text: parts.join("\n\n") }
    }

    fn members(&self, owner: &str) -> Option<String> {
        let members = self.items().filter(|item| item.owners.iter().any(|each| each == owner));
        let names: BTreeSet<_> = members.map(|item| item.description.name.as_str()).collect();
        (!names.is_empty()).then(|| format!("Members: {}", names.iter().join(", ")))
    }

    fn unknown(&self, name: &str) -> Diagnostic {
        let shown: String = name.chars().take(100).collect();
        let report = error!("name", "there is nothing called `{shown}`");
        let wanted = shown.rsplit('.').next().unwrap_or_default().to_lowercase();
        let names = self.names();
        let is_comparable = |each: &&str| starts_with(each, "mpi_") == wanted.starts_with("mpi");
        let near = spelling::similar(&wanted, names.iter().map(String::as_str).filter(is_comparable));
        if near.is_empty() {
            return report.help("`spmd doc` alone lists every name");
        }
        let near = near.iter().take(MOST_SUGGESTIONS).map(|each| format!("`{each}`"));
        report.help(format!("did you mean {}?", wording::series(near, "or")))
    }
}

fn module(section: &Section) -> Topic {
    let lines = section.items.iter().map(|item| format!("- `{}`\n", item.description.declaration));
    let (title, name) = (section.title.clone(), section.module.as_deref().unwrap_or_default());
    let text = format!("{}\n\n{}", section.summary, lines.collect::<String>());
    Topic { title, declaration: Some(format!("import {name}")), text }
}

fn starts_with(name: &str, start: &str) -> bool {
    !start.is_empty() && name.get(..start.len()).is_some_and(|head| head.eq_ignore_ascii_case(start))
}
