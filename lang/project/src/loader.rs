//! Finds, reads and parses a main file and everything that it imports.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use spmd_check::{ModuleKind, SourceModule};
use spmd_stdlib::{PRELUDE, STANDARD};
use spmd_syntax::ast::Import;
use spmd_syntax::{Diagnostic, FileId, SourceKind, Span, error};

use crate::sources::Sources;
use crate::text::{self, FileText};

/// Texts that an editor has not saved, which count in place of their files.
#[derive(Clone, Debug, Default)]
pub struct Overlay {
    texts: HashMap<PathBuf, String>,
}

impl Overlay {
    pub fn insert(&mut self, path: &Path, text: String) {
        self.texts.insert(identity(path), text);
    }

    pub fn remove(&mut self, path: &Path) {
        self.texts.remove(&identity(path));
    }
}

#[derive(Default)]
pub struct ParsedModules {
    pub sources: Sources,
    /// Each comes after those that it imports, and the last is the main file. There are none if that is unreadable.
    pub modules: Vec<SourceModule>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Loads one entry after another, with what each imports. A module is read again once its file has changed.
pub struct Incremental {
    loader: Loader<'static>,
    /// The user's modules in later files than this one came with the latest entry.
    latest: FileId,
}

impl Default for Incremental {
    /// With the prelude loaded.
    fn default() -> Incremental {
        let mut loader = Loader::default();
        loader.prelude();
        Incremental { loader, latest: FileId(0) }
    }
}

impl Incremental {
    /// The entry's module, and what is wrong with its syntax or its imports.
    pub fn entry(
        &mut self,
        name: String,
        path: Option<PathBuf>,
        text: String,
    ) -> (SourceModule, Vec<Diagnostic>) {
        let file = self.loader.loaded.sources.add(name.clone(), path, text);
        let parsed = spmd_syntax::parse(file, &self.loader.loaded.sources[file].text, SourceKind::User);
        self.loader.loaded.diagnostics.extend(parsed.diagnostics);
        self.latest = file;
        if parsed.module.imports().any(|import| !import.standard) && self.has_stale_module() {
            self.forget_after(FileId(0));
        }
        let imports = parsed.module.imports().map(|each| self.loader.import(each, file)).collect();
        let folder = self.loader.loaded.sources[file].folder();
        let module = SourceModule {
            name,
            file,
            kind: ModuleKind::User,
            folder,
            ast: Arc::new(parsed.module),
            imports,
        };
        (module, std::mem::take(&mut self.loader.loaded.diagnostics))
    }

    /// Forgets the user's modules that came with the latest entry.
    pub fn undo(&mut self) {
        self.forget_after(self.latest);
    }

    /// The prelude and all that has been imported, each after its own imports.
    pub fn modules(&self) -> &[SourceModule] {
        &self.loader.loaded.modules
    }

    pub fn sources(&self) -> &Sources {
        &self.loader.loaded.sources
    }

    fn has_stale_module(&self) -> bool {
        self.loader.seen.iter().any(|(origin, &file)| match origin {
            ModuleKey::File(path) => {
                !text::read(path).is_ok_and(|now| now.text == self.loader.loaded.sources[file].text)
            }
            ModuleKey::Standard(_) => false,
        })
    }

    fn forget_after(&mut self, last: FileId) {
        self.loader.seen.retain(|origin, file| matches!(origin, ModuleKey::Standard(_)) || *file <= last);
        self.loader.loaded.modules.retain(|module| module.kind != ModuleKind::User || module.file <= last);
    }
}

/// The files are added to `sources`.
pub fn load(main: &Path, overlay: &Overlay, sources: Sources) -> ParsedModules {
    let loaded = ParsedModules { sources, ..ParsedModules::default() };
    let mut loader = Loader { overlay: Some(overlay), loaded, ..Loader::default() };
    match loader.text(main) {
        Ok(text) => {
            loader.prelude();
            let name = main.file_stem().unwrap_or_default().to_string_lossy().into_owned();
            loader.user_module(name, main, text);
        }
        Err(report) => loader.loaded.diagnostics.push(*report),
    }
    loader.loaded
}

/// The library, with `text` in the place of one of its files, which is the main file.
pub fn load_library(embedded: &spmd_stdlib::LibraryFile, path: &Path, text: String) -> ParsedModules {
    let mut loader = Loader::default();
    loader.prelude();
    let file = loader.loaded.sources.add(embedded.path.into(), Some(path.into()), FileText::new(text).text);
    loader.module(format!("std.{}", embedded.name), ModuleKey::Standard(embedded.name), file);
    let mut loaded = loader.loaded;
    if let Some(position) = PRELUDE.iter().position(|each| each.path == embedded.path) {
        loaded.modules.remove(position);
        loaded.modules.last_mut().into_iter().for_each(|main| main.kind = ModuleKind::Prelude);
    }
    loaded
}

#[derive(Default)]
struct Loader<'a> {
    overlay: Option<&'a Overlay>,
    loaded: ParsedModules,
    seen: HashMap<ModuleKey, FileId>,
    /// The modules whose imports are being loaded, from the main file on, with their names.
    chain: Vec<(FileId, String)>,
}

#[derive(PartialEq, Eq, Hash)]
enum ModuleKey {
    File(PathBuf),
    Standard(&'static str),
}

impl Loader<'_> {
    fn text(&self, path: &Path) -> Result<String, Box<Diagnostic>> {
        let unsaved = self.overlay.and_then(|overlay| overlay.texts.get(&identity(path)));
        Ok(unsaved.cloned().map(FileText::new).map_or_else(|| text::read(path), Ok)?.text)
    }

    /// The prelude's files are always the first sources, so one parse serves the whole process.
    fn prelude(&mut self) {
        static PARSED: OnceLock<(Vec<SourceModule>, Vec<Diagnostic>)> = OnceLock::new();
        let sources = &self.loaded.sources;
        if sources.iter().next().is_none() {
            PRELUDE.iter().for_each(|file| _ = sources.add(file.path.into(), None, file.text));
        }
        let files: Vec<_> = (0..).map(FileId).zip(PRELUDE.iter().map(|file| file.text)).collect();
        let (modules, diagnostics) = PARSED.get_or_init(|| {
            let (modules, diagnostics) = spmd_syntax::parse_declarations(&files);
            let modules = PRELUDE.iter().zip(files).zip(modules).map(|((embedded, (file, _)), module)| {
                let (name, ast) = (embedded.name.to_string(), Arc::new(module));
                SourceModule {
                    name,
                    file,
                    kind: ModuleKind::Prelude,
                    ast,
                    imports: Vec::new(),
                    folder: Default::default(),
                }
            });
            (modules.collect(), diagnostics)
        });
        self.loaded.modules.extend_from_slice(modules);
        self.loaded.diagnostics.extend_from_slice(diagnostics);
    }

    fn user_module(&mut self, name: String, path: &Path, text: String) -> FileId {
        let file = self.loaded.sources.add(path.display().to_string(), Some(path.into()), text);
        self.module(name, ModuleKey::File(identity(path)), file)
    }

    fn module(&mut self, name: String, origin: ModuleKey, file: FileId) -> FileId {
        let (kind, dialect) = match origin {
            ModuleKey::File(_) => (ModuleKind::User, SourceKind::User),
            ModuleKey::Standard(_) => (ModuleKind::Standard, SourceKind::Library),
        };
        self.seen.insert(origin, file);
        let parsed = spmd_syntax::parse(file, &self.loaded.sources[file].text, dialect);
        self.loaded.diagnostics.extend(parsed.diagnostics);
        self.chain.push((file, name.clone()));
        let imports = parsed.module.imports().map(|import| self.import(import, file)).collect();
        self.chain.pop();
        let folder = self.loaded.sources[file].folder();
        self.loaded.modules.push(SourceModule {
            name,
            file,
            kind,
            folder,
            ast: Arc::new(parsed.module),
            imports,
        });
        file
    }

    fn import(&mut self, import: &Import, from: FileId) -> Option<FileId> {
        if import.name.is_missing() {
            return None;
        }
        let found = if import.standard { self.standard(import) } else { self.beside(import, from) };
        let found = found.and_then(|file| self.refuse_cycle(file, import.name.span));
        found.map_err(|report| self.loaded.diagnostics.push(*report)).ok()
    }

    fn standard(&mut self, Import { name, .. }: &Import) -> Result<FileId, Box<Diagnostic>> {
        let Some(embedded) = STANDARD.iter().find(|file| file.name == name.text) else {
            let report = error!("name", "there is no module `std.{}`", name.text);
            return Err(report.label(name.span, "not a standard module").help(standard_modules()).into());
        };
        let origin = ModuleKey::Standard(embedded.name);
        if let Some(&file) = self.seen.get(&origin) {
            return Ok(file);
        }
        let file = self.loaded.sources.add(embedded.path.into(), None, embedded.text);
        Ok(self.module(format!("std.{}", embedded.name), origin, file))
    }

    fn beside(&mut self, Import { name, .. }: &Import, from: FileId) -> Result<FileId, Box<Diagnostic>> {
        let importer = self.loaded.sources[from].path.as_deref().unwrap_or(Path::new(""));
        let path = importer.with_file_name(format!("{}.spmd", name.text));
        if let Some(&file) = self.seen.get(&ModuleKey::File(identity(&path))) {
            return Ok(file);
        }
        match self.text(&path) {
            Ok(text) => Ok(self.user_module(name.text.clone(), &path, text)),
            Err(report) if path.exists() => Err(report.label(name.span, "imported here").into()),
            Err(_) => Err(missing_module(&name.text, name.span, &path).into()),
        }
    }

    fn refuse_cycle(&self, file: FileId, span: Span) -> Result<FileId, Box<Diagnostic>> {
        let Some(start) = self.chain.iter().position(|(open, _)| *open == file) else { return Ok(file) };
        let cycle = &self.chain[start..];
        let names: Vec<_> = cycle.iter().chain(&cycle[..1]).map(|(_, name)| name.as_str()).collect();
        let report = match cycle {
            [(_, name)] => error!("name", "`{name}` imports itself")
                .label(span, "this names the file that it is in")
                .help("remove the import, or rename this file"),
            _ => error!("name", "imports form a cycle: {}", names.join(" → "))
                .label(span, "this import closes it")
                .help("move what they share into a module that imports none of them"),
        };
        Err(report.into())
    }
}

fn missing_module(name: &str, span: Span, path: &Path) -> Diagnostic {
    let report = error!("name", "there is no module `{name}`")
        .label(span, format!("`{}` does not exist", path.display()));
    match name {
        _ if STANDARD.iter().any(|file| file.name == name) => {
            report.help(format!("the standard module is `std.{name}`")).fix(span, format!("std.{name}"))
        }
        "mpi" | "MPI" | "mpi4py" => report.help("communication needs no import: start from `world`"),
        "math" | "numpy" | "random" | "sys" | "time" => {
            report.help("arrays, math, `random()`, `args` and `wtime()` need no import")
        }
        _ => report.help(format!("a module is a file beside this one; {}", standard_modules())),
    }
}

fn standard_modules() -> String {
    let names: Vec<_> = STANDARD.iter().map(|file| format!("`std.{}`", file.name)).collect();
    format!("the standard modules are {}", names.join(", "))
}

/// One name for a file, however it was reached, even if it has never been saved.
fn identity(path: &Path) -> PathBuf {
    dunce::canonicalize(path).or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.into())
}
