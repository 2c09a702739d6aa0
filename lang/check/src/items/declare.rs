//! Enters a module's items into its scope, so that any of them can be used before its definition.

use std::path::Path;
use std::sync::Arc;

use spmd_syntax::{Diagnostic, Span, ast, error, wording};

use super::{Annotations, Change, ItemSyntax, Items, NameBinding, Namespace, ScopeId};
use crate::SourceModule;
use crate::bounds::{Bound, TypeParameter};
use crate::checker::CheckOutput;
use crate::display::generic_text;
use crate::index::{LocalKind, LocalRecord, Symbol};
use crate::tree::{self, ConstantId, FunctionId};
use crate::types::Type;

/// Parameters, fields and type parameters are searched one by one, which this keeps from becoming quadratic.
const MAX_NAMES: usize = 1000;

/// The items whose bodies have yet to be checked, in the order written.
#[derive(Default)]
pub(crate) struct Declared {
    pub functions: Vec<FunctionId>,
    pub constants: Vec<ConstantId>,
}

pub(super) struct Declarer<'a> {
    pub items: &'a mut Items,
    pub output: &'a mut CheckOutput,
    pub scope: ScopeId,
    pub declared: Declared,
}

impl Items {
    /// Declares the `modules`, which see one another, in one scope.
    pub fn declare(
        &mut self,
        scope: ScopeId,
        modules: &[&SourceModule],
        output: &mut CheckOutput,
    ) -> Declared {
        let mut declarer = Declarer { items: self, output, scope, declared: Declared::default() };
        let mut all = Vec::new();
        for module in modules {
            declarer.items.files.insert(module.file, scope);
            declarer.imports(module);
            let folder: Arc<Path> = module.folder.as_path().into();
            for (entry, syntax) in module.ast.entries.iter().enumerate() {
                match syntax {
                    ast::TopLevel::Item(item) => all.push((
                        ItemSyntax {
                            scope,
                            folder: Arc::clone(&folder),
                            module: Arc::clone(&module.ast),
                            entry,
                        },
                        &**item,
                    )),
                    ast::TopLevel::Statement(ast::Stmt {
                        kind: ast::StmtKind::Let { pattern, .. }, ..
                    }) => {
                        declarer.variables(pattern);
                    }
                    ast::TopLevel::Statement(_) => {}
                }
            }
        }
        declarer.definitions(&all);
        for (origin, item) in all {
            if declarer.output.findings.indexes(item.span.file) {
                declarer.output.findings.records.items.push(item.span);
            }
            match &item.kind {
                ast::ItemKind::Function(function) => declarer.function(origin, function, item.public),
                ast::ItemKind::Impl(block) => declarer.methods(&origin, block),
                ast::ItemKind::Constant(constant) => declarer.constant(origin, constant, item.public),
                _ => {}
            }
        }
        declarer.declared
    }
}

impl Declarer<'_> {
    pub fn in_library(&self) -> bool {
        self.items.scope(self.scope).in_library
    }

    pub fn report(&mut self, diagnostic: Diagnostic) {
        self.output.findings.report(diagnostic);
    }

    pub fn annotations<'a>(
        &'a mut self,
        generics: &'a [TypeParameter],
        owner: Option<&'a Type>,
    ) -> Annotations<'a> {
        Annotations {
            items: self.items,
            findings: &mut self.output.findings,
            scope: self.scope,
            generics,
            owner,
        }
    }

    pub fn bind(&mut self, namespace: Namespace, name: &ast::Name, symbol: Symbol, public: bool) {
        if name.is_missing() {
            return;
        }
        let scope = &mut self.items.scopes[self.scope];
        let before = scope.names(namespace).get(&name.text).copied();
        if let Some(first) = before {
            let replaces_constructor = scope.in_library
                && matches!((first.symbol, symbol), (Symbol::Definition(_), Symbol::Function(_)));
            let from_earlier_entry = scope.interactive && first.span.file != name.span.file;
            if !replaces_constructor && !from_earlier_entry {
                // A struct is in both namespaces, and one report is enough.
                if namespace == Namespace::Values {
                    self.report(declared_twice(name, first.span));
                }
                return;
            }
        }
        scope.names[namespace as usize]
            .insert(name.text.clone(), NameBinding { symbol, public, span: name.span });
        if scope.interactive {
            self.items.changes.push(Change::Name(self.scope, namespace, name.text.clone(), before));
        }
    }

    /// Reports a name that is in the list twice, and a list that is too long.
    pub fn distinct<'n>(&mut self, names: impl Iterator<Item = &'n ast::Name> + Clone, what: &str) {
        for (position, name) in names.clone().enumerate() {
            if position == MAX_NAMES {
                let message = format!("there are more than {MAX_NAMES} {what} here");
                return self.report(Diagnostic::error("type", message).at(name.span).help("use an array"));
            }
            if position > 0
                && !name.is_missing()
                && name.text != "_"
                && let Some(first) = names.clone().take(position).find(|other| other.text == name.text)
            {
                self.report(declared_twice(name, first.span));
            }
        }
    }

    /// The type parameters of the item at `within`.
    pub fn generics(&mut self, syntax: &[ast::Generic], within: Span) -> Vec<TypeParameter> {
        self.distinct(syntax.iter().map(|generic| &generic.name), "type parameters");
        syntax.iter().map(|generic| self.generic(generic, within)).collect()
    }

    fn generic(&mut self, syntax: &ast::Generic, within: Span) -> TypeParameter {
        let bounds = syntax.bounds.iter().filter_map(|name| self.bound(name)).collect();
        let span = syntax.name.span;
        let generic = TypeParameter { name: syntax.name.text.clone(), span, bounds, extends: None };
        let findings = &mut self.output.findings;
        if findings.indexes(span.file) {
            findings.refer(span, Symbol::Local(span));
            let (name, declaration) = (generic.name.clone(), generic_text(&generic));
            let record = LocalRecord {
                name,
                kind: LocalKind::TypeParameter,
                declaration,
                inferred: None,
                visible: within,
            };
            findings.records.locals.insert(span, record);
        }
        generic
    }

    fn bound(&mut self, name: &ast::Name) -> Option<Bound> {
        let bound = name.text.parse().ok().filter(|bound| {
            self.in_library() || !matches!(bound, Bound::Dimensions | Bound::Numbers | Bound::Floats)
        });
        if bound.is_some() || name.is_missing() {
            return bound;
        }
        let candidates = Bound::DOCUMENTED.map(Bound::name);
        let diagnostic = error!("name", "there is no bound `{}`", name.text)
            .at(name.span)
            .note(format!("the bounds are {}", wording::names(candidates)));
        self.report(self.output.findings.suggest(diagnostic, (&name.text, name.span), candidates));
        // A strong one, so that the body is not blamed as well.
        Some(Bound::Number)
    }

    fn imports(&mut self, module: &SourceModule) {
        for (position, import) in module.ast.imports().enumerate() {
            let file = module.imports.get(position).copied().flatten();
            let symbol = Symbol::Module(file.and_then(|file| self.items.files.get(&file).copied()));
            self.output.findings.refer(import.name.span, symbol);
            self.bind(Namespace::Values, &import.name, symbol, false);
        }
    }

    fn variables(&mut self, pattern: &ast::Pattern) {
        match &pattern.kind {
            ast::PatternKind::Name(name) => {
                self.items.scopes[self.scope].variables.entry(name.clone()).or_insert(pattern.span);
            }
            ast::PatternKind::Tuple(parts) | ast::PatternKind::Array(parts) => {
                parts.iter().for_each(|part| self.variables(part));
            }
            _ => {}
        }
    }

    fn constant(&mut self, origin: ItemSyntax, syntax: &ast::Constant, public: bool) {
        let id = self.items.constants.next_key();
        let ast::Name { text, span } = &syntax.name;
        let value = self.output.add_function(text, *span, self.in_library());
        self.output.program.functions[value].fingerprint = syntax.fingerprint;
        self.output.program.constants.push(tree::Constant { name: text.clone(), span: *span, value });
        self.items.constants.push(origin);
        self.output.findings.refer(*span, Symbol::Constant(id));
        self.bind(Namespace::Values, &syntax.name, Symbol::Constant(id), public);
        self.declared.constants.push(id);
    }
}

pub(super) fn declared_twice(name: &ast::Name, other: Span) -> Diagnostic {
    error!("name", "`{}` is declared twice", name.text)
        .label(name.span.max(other), "declared again here")
        .label(name.span.min(other), "first declared here")
        .help("give one of them another name")
}
