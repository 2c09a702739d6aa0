//! The open documents, and what the front end makes of each.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lsp_types::{TextDocumentPositionParams, Uri};
use spmd_check::index::{Symbol, SymbolIndex};
use spmd_check::{CheckOptions, Checked, ModuleKind, SourceModule};
use spmd_project::{Analysis, Overlay, Sources};
use spmd_syntax::{Diagnostic, FileId, Span};

use crate::client::Client;
use crate::lines::LineIndex;
use crate::{library, uri};

/// Why a request has no answer, in words for the user.
pub type Rejection = String;

#[derive(Default)]
pub struct Workspace {
    pub client: Client,
    documents: BTreeMap<PathBuf, Document>,
    overlay: Overlay,
    pub library: library::Copies,
}

pub struct Document {
    pub uri: Uri,
    pub version: i32,
    text: String,
    view: Option<Rc<CheckedFile>>,
}

/// One file checked as a main file.
pub struct CheckedFile {
    pub sources: Sources,
    pub modules: Vec<SourceModule>,
    pub diagnostics: Vec<Diagnostic>,
    checked: Checked,
}

/// A place in a main file.
pub struct Cursor {
    pub view: Rc<CheckedFile>,
    pub offset: u32,
}

impl Workspace {
    pub fn new(client: Client) -> Workspace {
        Workspace { client, ..Workspace::default() }
    }

    /// Also for a change to a document that is open.
    pub fn open(&mut self, uri: Uri, version: i32, text: String) {
        let path = uri::to_path(&uri);
        self.overlay.insert(&path, text.clone());
        self.forget_importers();
        self.documents.insert(path, Document { uri, version, text, view: None });
    }

    pub fn close(&mut self, uri: &Uri) {
        let path = uri::to_path(uri);
        self.overlay.remove(&path);
        self.documents.remove(&path);
        self.forget_importers();
    }

    pub fn forget_results(&mut self) {
        self.documents.values_mut().for_each(|document| document.view = None);
    }

    pub fn open_paths(&self) -> Vec<PathBuf> {
        self.documents.keys().cloned().collect()
    }

    pub fn document(&self, path: &Path) -> Option<&Document> {
        self.documents.get(path)
    }

    /// The editor's own spelling, if the file is open.
    pub fn uri(&self, path: &Path) -> Option<Uri> {
        self.documents.get(path).map(|document| document.uri.clone()).or_else(|| uri::from_path(path))
    }

    /// A file that is not open is read from the disk. `None` if it cannot be.
    pub fn view(&mut self, path: &Path) -> Option<Rc<CheckedFile>> {
        if let Some(view) = self.documents.get(path).and_then(|document| document.view.clone()) {
            return Some(view);
        }
        let view = Rc::new(self.check(path, &self.overlay)?);
        self.documents.get_mut(path).into_iter().for_each(|document| document.view = Some(Rc::clone(&view)));
        Some(view)
    }

    /// As `view`, if these files had these texts.
    pub fn view_with(&self, path: &Path, texts: &BTreeMap<PathBuf, String>) -> Option<CheckedFile> {
        let mut overlay = self.overlay.clone();
        texts.iter().for_each(|(path, text)| overlay.insert(path, text.clone()));
        self.check(path, &overlay)
    }

    pub fn cursor(&mut self, at: &TextDocumentPositionParams) -> Option<Cursor> {
        let view = self.view(&uri::to_path(&at.text_document.uri))?;
        let offset = self.lines(&view, view.main().file).offset(at.position);
        Some(Cursor { view, offset })
    }

    pub fn lines<'v>(&self, view: &'v CheckedFile, file: FileId) -> LineIndex<'v> {
        let source = &view.sources[file];
        let document = source.path.as_ref().and_then(|path| self.documents.get(path));
        let is_marked = document.is_some_and(|document| document.text.starts_with('\u{feff}'));
        LineIndex::new(&source.text, self.client.encoding(), is_marked)
    }

    fn check(&self, path: &Path, overlay: &Overlay) -> Option<CheckedFile> {
        let options = CheckOptions { warnings: true, index: true, ..CheckOptions::default() };
        let Analysis { sources, modules, diagnostics, checked } =
            match (library::file_at(path), self.documents.get(path)) {
                (Some(file), Some(document)) => {
                    spmd_project::analyse_library(file, path, document.text.clone(), options)
                }
                _ => spmd_project::analyse(path, overlay, options),
            };
        Some(CheckedFile { sources, modules, diagnostics, checked: checked? })
    }

    /// Forgets the results that depend on another of the user's files, or on one being missing.
    fn forget_importers(&mut self) {
        for document in self.documents.values_mut() {
            document.view.take_if(|view| view.main().ast.imports().any(|import| !import.standard));
        }
    }
}

impl CheckedFile {
    pub fn index(&self) -> SymbolIndex<'_> {
        self.checked.index()
    }

    pub fn main(&self) -> &SourceModule {
        &self.modules[self.modules.len() - 1]
    }

    pub fn text(&self) -> &str {
        &self.sources[self.main().file].text
    }

    /// `None` within the embedded library.
    pub fn path(&self, file: FileId) -> Option<&Path> {
        self.sources[file].path.as_deref()
    }

    /// The main file and the user's modules that it imports.
    pub fn own_files(&self) -> impl Iterator<Item = (FileId, &Path)> {
        let is_own =
            |module: &&SourceModule| module.kind == ModuleKind::User || module.file == self.main().file;
        let own = self.modules.iter().filter(is_own);
        own.filter_map(|module| Some((module.file, self.path(module.file)?)))
    }
}

impl Cursor {
    pub fn file(&self) -> FileId {
        self.view.main().file
    }

    pub fn symbol(&self) -> Option<(Span, Symbol)> {
        self.view.index().symbol_at(self.file(), self.offset)
    }

    /// The text up to here.
    pub fn before(&self) -> &str {
        &self.view.text()[..self.offset as usize]
    }
}
