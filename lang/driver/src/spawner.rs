//! Compiles the programs that a run spawns, each once for each number of ranks.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use spmd_abi::{CompiledProgram, ErrorCode, Site};
use spmd_check::ModuleKind;
use spmd_ir::{Options, Sites};
use spmd_project::Sources;
use spmd_report::{SpawnedProgram, SpawnedPrograms};
use spmd_run::{Compiler, Denial};
use spmd_syntax::{Diagnostic, FileId};

use crate::executable::generate;

/// The sites of the first program stay below this one, however many entries a prompt adds to it.
const LAST_OF_FIRST: Site = Site(1 << 30);

pub struct Spawner {
    pub programs: SpawnedPrograms,
    /// Those of the first program, to which the others' are added.
    sources: Sources,
    options: Options,
    /// The file of each site of the first program.
    files: Mutex<Vec<FileId>>,
    /// By path and number of ranks: the code, and its position in `programs`.
    cache: Mutex<HashMap<(PathBuf, usize), (CompiledProgram, usize)>>,
}

impl Spawner {
    /// Spawned programs are compiled as the first was.
    pub fn new(sources: &Sources, options: Options) -> Spawner {
        let (programs, files, cache) = Default::default();
        Spawner { programs, sources: sources.clone(), options, files, cache }
    }

    /// Is shown the sites of the first program, before it runs with any new ones.
    pub fn learn(&self, sites: &Sites) {
        let files = &mut *self.files.lock();
        files.extend(sites.locations().skip(files.len()).map(|location| location.span.file));
    }

    /// The folder of the file that a site is in.
    fn folder(&self, site: Site) -> PathBuf {
        let first =
            site.0.checked_sub(1).and_then(|position| self.files.lock().get(position as usize).copied());
        let spawned = || self.programs.iter().find_map(|each| Some(each.sites.chain(site).next()?.span.file));
        first.or_else(spawned).map(|file| self.sources[file].folder()).unwrap_or_default()
    }

    fn is_current(&self, program: &SpawnedProgram) -> bool {
        program.files.iter().map(|&file| &self.sources[file]).all(|source| {
            source.path.iter().all(|path| spmd_project::read(path).is_ok_and(|now| now.text == source.text))
        })
    }

    fn load(&self, path: &Path, ranks: usize) -> Result<(CompiledProgram, usize), Denial> {
        let refuse =
            |errors| Denial::Uncompiled(self.programs.uncompiled.push((path.display().to_string(), errors)));
        let analysis = spmd_project::analyse_beside(path, &self.sources);
        let errors = Vec::from_iter(analysis.diagnostics.into_iter().filter(Diagnostic::is_error));
        let program = match (analysis.checked, &errors[..]) {
            (Some(checked), []) => checked.program,
            (None, [unreadable, ..]) => {
                let help = match path.exists() {
                    true => unreadable.help.as_deref().unwrap_or_default(),
                    false => "the path counts from the folder of the file that calls `spawn`",
                };
                return Err(Denial::new(ErrorCode::Io, &unreadable.message, help));
            }
            _ => return Err(refuse(errors)),
        };
        let taken = self.programs.iter().last().map_or(LAST_OF_FIRST, |last| last.sites.last());
        let generated = generate(&program, program.main, Options { ranks, taken, ..self.options }, |_| ());
        let (code, sites, code_map) = generated.map_err(|refusal| refuse(vec![*refusal]))?;
        let files = analysis
            .modules
            .iter()
            .filter(|module| module.kind == ModuleKind::User)
            .map(|module| module.file);
        let spawned = SpawnedProgram { files: files.collect(), program, sites, code_map };
        Ok((code, self.programs.compiled.push(spawned)))
    }
}

impl Compiler for Spawner {
    fn compile(&self, site: Site, path: &str, ranks: usize) -> Result<(CompiledProgram, u64), Denial> {
        let (path, cache) = (self.folder(site).join(path), &mut *self.cache.lock());
        // A link's imports are beside it, and not beside its target.
        let canonical =
            || Some(Path::new(".").join(path.parent()?).canonicalize().ok()?.join(path.file_name()?));
        let key = (canonical().unwrap_or_else(|| path.clone()), ranks);
        let cached =
            cache.get(&key).filter(|&&(_, position)| self.is_current(&self.programs.compiled[position]));
        let (code, position) = cached.copied().map_or_else(|| self.load(&path, ranks), Ok)?;
        cache.insert(key, (code, position));
        let texts = Vec::from_iter(
            self.programs.compiled[position].files.iter().map(|&file| &self.sources[file].text),
        );
        Ok((code, BuildHasherDefault::<DefaultHasher>::new().hash_one(texts)))
    }
}
