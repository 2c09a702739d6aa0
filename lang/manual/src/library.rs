//! Lists what the standard library declares for users, file by file, as the checker describes it.

use std::collections::HashMap;

use itertools::Itertools;
use spmd_check::index::{Description, Symbol, SymbolIndex, SymbolKind};
use spmd_check::types::Type;
use spmd_check::{CheckOptions, ModuleKind, Session, SourceModule};
use spmd_project::Incremental;
use spmd_stdlib::STANDARD;
use spmd_syntax::Span;

/// One file.
pub struct Section {
    pub title: String,
    /// `std.linalg`, or `None` in the prelude.
    pub module: Option<String>,
    /// The comment that the file starts with.
    pub summary: String,
    pub items: Vec<Article>,
}

pub struct Article {
    pub description: Description,
    /// The types that have this member, without their parameters and the plainest first; or its module.
    pub owners: Vec<String>,
}

pub fn sections() -> Vec<Section> {
    let mut loader = Incremental::default();
    let mut session = Session::new(loader.modules(), CheckOptions { index: true, ..CheckOptions::default() });
    let imports = STANDARD.iter().map(|module| format!("import std.{}\n", module.name)).collect();
    let (entry, _) = loader.entry(String::new(), None, imports);
    session.enter(loader.modules(), &entry);
    let index = session.index();
    let heirs = heirs(index, loader.modules());
    let section = |module: &SourceModule| {
        let is_standard = module.kind == ModuleKind::Standard;
        let item = |(_, description): (Symbol, Description)| {
            let owners = match (description.span.and_then(|span| heirs.get(&span)), &description.owner) {
                (Some(heirs), _) => heirs.clone(),
                (None, Some(owner)) if owner.ends_with(']') => vec!["array".into()],
                (None, Some(owner)) => Vec::from_iter(owner.split('<').next().map(String::from)),
                (None, None) => Vec::from_iter(module.name.strip_prefix("std.").map(String::from)),
            };
            Article { description, owners }
        };
        let summary =
            loader.sources()[module.file].text.lines().next().unwrap_or_default().trim_start_matches("# ");
        // In the prelude, what follows the subject is for those who work on the file.
        let subject = summary.split([':', '.', ',']).next().unwrap_or_default();
        Section {
            title: if is_standard { module.name.clone() } else { subject.into() },
            module: is_standard.then(|| module.name.clone()),
            summary: summary.into(),
            items: index.declarations(module.file).into_iter().map(item).collect(),
        }
    };
    loader.modules().iter().map(section).filter(|section| !section.items.is_empty()).collect()
}

impl Section {
    /// In order, and each once.
    pub fn names(&self) -> Vec<&str> {
        self.items.iter().map(|item| item.description.name.as_str()).unique().collect()
    }
}

impl Article {
    /// `sqrt`, `Comm.bcast` or `linalg.solve`. A type's name is in words, so that it differs from its constructor's.
    pub fn title(&self) -> String {
        let name = &self.description.name;
        match self.owners.first() {
            Some(owner) => format!("{owner}.{name}"),
            None if self.description.kind == SymbolKind::Type => format!("The type {name}"),
            None => name.clone(),
        }
    }

    /// Every way to ask for it.
    pub fn spellings(&self) -> impl Iterator<Item = String> {
        let Description { name, mpi, owner, .. } = &self.description;
        let aliases = self.owners.iter().flat_map(move |each| match each.as_str() {
            "Comm" => vec!["world".into(), "comm".into()],
            "Window" | "DynamicWindow" => vec!["win".into()],
            module if owner.is_none() => vec![format!("std.{module}")],
            _ => Vec::new(),
        });
        let qualified =
            self.owners.iter().cloned().chain(aliases).map(move |owner| format!("{owner}.{name}"));
        qualified.chain([name.clone()]).chain(mpi.iter().cloned())
    }

    /// What the declaration and the doc comment leave unsaid, as one paragraph.
    pub fn remarks(&self) -> Option<String> {
        let Description { mpi, owner, is_collective, .. } = &self.description;
        let quoted = |names: &[String]| format!("`{}`", names.join("`, `"));
        let mut sentences = Vec::new();
        match (owner, &self.owners[..]) {
            (Some(_), [_, others @ ..]) if !others.is_empty() => {
                sentences.push(format!("Also on {}.", quoted(others)))
            }
            (Some(owner), [plain]) if owner.contains(['<', '[']) && owner != plain => {
                sentences.push(format!("On `{owner}`."));
            }
            (None, [module]) => sentences.push(format!("It needs `import std.{module}`.")),
            _ => {}
        }
        sentences.extend(is_collective.then(|| "Collective.".into()));
        sentences.extend((!mpi.is_empty()).then(|| format!("In MPI: {}.", quoted(mpi))));
        (!sentences.is_empty()).then(|| sentences.join(" "))
    }
}

/// For each member of a handle, by its span, the handles that declare or inherit it.
fn heirs(index: SymbolIndex, modules: &[SourceModule]) -> HashMap<Span, Vec<String>> {
    let mut heirs = HashMap::<Span, Vec<String>>::new();
    let mut declared: Vec<_> = modules.iter().flat_map(|module| index.declarations(module.file)).collect();
    declared.retain(|(_, each)| each.declaration.starts_with("handle") && !each.declaration.contains('<'));
    declared.sort_by_key(|(_, handle)| handle.name != "Comm");
    for (symbol, handle) in declared {
        let Symbol::Definition(id) = symbol else { continue };
        for span in index.members(&Type::Named(id, [].into())).into_iter().filter_map(|member| member.span) {
            heirs.entry(span).or_default().push(handle.name.clone());
        }
    }
    heirs
}
