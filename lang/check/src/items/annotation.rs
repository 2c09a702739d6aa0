//! Turns a type as written into a [`Type`].

use std::sync::Arc;

use itertools::Itertools;
use spmd_abi::Number;
use spmd_syntax::{Diagnostic, Span, ast, error, wording};

use super::{Items, Namespace, ScopeId};
use crate::bounds::{Bound, TypeParameter};
use crate::findings::Findings;
use crate::foreign;
use crate::index::Symbol;
use crate::types::{DefinitionId, Type};
use crate::unify::{MAX_NESTING, MAX_PARTS, Unifier};

/// The place where a type is written.
pub(crate) struct Annotations<'a> {
    pub items: &'a Items,
    pub findings: &'a mut Findings,
    pub scope: ScopeId,
    pub generics: &'a [TypeParameter],
    /// What `Self` means where it is not a type parameter.
    pub owner: Option<&'a Type>,
}

pub(crate) const BUILTIN_TYPES: [(&str, Type); 13] = [
    ("int", Type::INT),
    ("float", Type::FLOAT),
    ("i8", Type::Number(Number::I8)),
    ("i16", Type::Number(Number::I16)),
    ("i32", Type::Number(Number::I32)),
    ("f32", Type::Number(Number::F32)),
    ("u8", Type::Number(Number::U8)),
    ("u16", Type::Number(Number::U16)),
    ("u32", Type::Number(Number::U32)),
    ("u64", Type::Number(Number::U64)),
    ("complex", Type::Complex),
    ("str", Type::Str),
    ("bool", Type::Bool),
];

pub(crate) fn builtin_type(name: &str) -> Option<Type> {
    BUILTIN_TYPES.into_iter().find(|(each, _)| *each == name).map(|(_, ty)| ty)
}

pub(crate) fn too_large(span: Span) -> Diagnostic {
    error!("type", "this type is too large")
        .label(span, format!("a type has at most {MAX_PARTS} parts, nested at most {MAX_NESTING} deep"))
        .help("keep many values in an array, or give a part of the type a name with a struct")
}

impl Annotations<'_> {
    pub fn resolve(&mut self, syntax: &ast::Type) -> Type {
        let ty = self.convert(syntax);
        if Unifier::new(&[]).is_too_large(&ty) { self.fail(too_large(syntax.span)) } else { ty }
    }

    /// The result of a named function, which in the library may be `never`.
    pub fn result(&mut self, syntax: Option<&ast::Type>) -> Type {
        match syntax {
            None => Type::Unit,
            Some(ast::Type { kind: ast::TypeKind::Named { name, .. }, .. })
                if name.text == "never" && self.items.scope(self.scope).in_library =>
            {
                Type::Never
            }
            Some(syntax) => self.resolve(syntax),
        }
    }

    /// The type of `...str` or `...D`.
    pub fn rest(&mut self, syntax: &ast::Type) -> Type {
        match &syntax.kind {
            ast::TypeKind::Named { name, .. } if name.text == "str" => Type::Str,
            ast::TypeKind::Named { name, .. } => self.dimensions(name),
            _ => self.fail(error!("type", "a rest parameter is `...str` or `...D`").at(syntax.span)),
        }
    }

    /// The public item `name` of a module.
    pub fn export(&mut self, module: ScopeId, namespace: Namespace, name: &ast::Name) -> Option<Symbol> {
        let scope = self.items.scope(module);
        let text = &name.text;
        let diagnostic = match scope.names(namespace).get(text) {
            _ if name.is_missing() => return None,
            Some(binding) if binding.public => {
                self.findings.refer(name.span, binding.symbol);
                return Some(binding.symbol);
            }
            Some(binding) if !scope.in_library && !matches!(binding.symbol, Symbol::Module(_)) => {
                error!("name", "`{text}` is private to the module `{}`", scope.name)
                    .at(name.span)
                    .label(binding.span, "declared here")
                    .help("put `pub` in front of its declaration")
            }
            _ => {
                let what = if namespace == Namespace::Types { "type" } else { "item" };
                let diagnostic = error!("name", "the module `{}` has no {what} `{text}`", scope.name);
                let mut names = Vec::new();
                if self.findings.may_suggest() {
                    names.extend(self.items.exported(module, namespace).map(|(name, _)| name).sorted());
                }
                let diagnostic = diagnostic.at(name.span);
                let mut diagnostic = match foreign::module_item(&scope.name, text) {
                    Some(advice) => advice.apply(diagnostic, name.span),
                    None => self.findings.suggest(diagnostic, (text, name.span), names.iter().copied()),
                };
                if diagnostic.help.is_none() && !names.is_empty() {
                    diagnostic = diagnostic.help(format!("it has {}", wording::names(names)));
                }
                diagnostic
            }
        };
        self.findings.report(diagnostic);
        None
    }

    fn convert(&mut self, syntax: &ast::Type) -> Type {
        match &syntax.kind {
            ast::TypeKind::Named { module, name, arguments } => {
                self.named(module.as_ref(), name, arguments, syntax.span)
            }
            ast::TypeKind::Tuple(parts) if parts.is_empty() => Type::Unit,
            ast::TypeKind::Tuple(parts) => Type::Tuple(self.convert_all(parts)),
            ast::TypeKind::Parenthesised(inner) => self.convert(inner),
            ast::TypeKind::Array(element, ast::Dimensions::Count(count)) => {
                Type::array(self.convert(element), *count)
            }
            ast::TypeKind::Array(element, ast::Dimensions::Variable(name)) => {
                Type::Array(Arc::new(self.convert(element)), Arc::new(self.dimensions(name)))
            }
            ast::TypeKind::Optional(payload) => Type::optional(self.convert(payload)),
            ast::TypeKind::Function(parameters, result) => {
                let parameters = self.convert_all(parameters);
                let result = result.as_ref().map_or(Type::Unit, |result| self.convert(result));
                Type::Function(parameters, Arc::new(result))
            }
            ast::TypeKind::Error => Type::Error,
        }
    }

    fn convert_all(&mut self, all: &[ast::Type]) -> Arc<[Type]> {
        all.iter().map(|each| self.convert(each)).collect()
    }

    fn named(
        &mut self,
        module: Option<&ast::Name>,
        name: &ast::Name,
        arguments: &[ast::Type],
        span: Span,
    ) -> Type {
        let symbol = match module {
            Some(module) => {
                match self.module(module).and_then(|module| self.export(module, Namespace::Types, name)) {
                    None => return Type::Error,
                    found => found,
                }
            }
            None if name.is_missing() => return Type::Error,
            None => match self.parameter(name) {
                Some(parameter) => return self.plain(parameter, name, arguments, span),
                None => self.items.lookup(self.scope, Namespace::Types, &name.text).inspect(|&symbol| {
                    self.findings.refer(name.span, symbol);
                }),
            },
        };
        if let Some(Symbol::Definition(id)) = symbol {
            return self.apply(id, arguments, span);
        }
        let is_self = name.text == "Self" && self.items.scope(self.scope).in_library;
        match if is_self { self.owner.cloned() } else { builtin_type(&name.text) } {
            Some(ty) => self.plain(ty, name, arguments, span),
            None => self.unknown(name),
        }
    }

    fn module(&mut self, name: &ast::Name) -> Option<ScopeId> {
        if let Some(symbol @ Symbol::Module(module)) =
            self.items.lookup(self.scope, Namespace::Values, &name.text)
        {
            self.findings.refer(name.span, symbol);
            return module;
        }
        let diagnostic = error!("name", "there is no module `{}` here", name.text);
        self.fail(diagnostic.at(name.span).help(format!("add `import {}`", name.text)));
        None
    }

    fn parameter(&mut self, name: &ast::Name) -> Option<Type> {
        let position = self.generics.iter().rposition(|generic| generic.name == name.text)?;
        self.findings.refer(name.span, Symbol::Local(self.generics[position].span));
        Some(Type::Parameter(position as u32))
    }

    fn dimensions(&mut self, name: &ast::Name) -> Type {
        match self.parameter(name) {
            Some(ty) if self.items.meets(&ty, Bound::Dimensions, self.generics) => ty,
            _ => self.fail(
                error!("type", "`{}` is not a number of dimensions", name.text)
                    .at(name.span)
                    .help(format!("declare it as `<{}: Dimensions>`", name.text)),
            ),
        }
    }

    /// A type that takes no arguments.
    fn plain(&mut self, ty: Type, name: &ast::Name, arguments: &[ast::Type], span: Span) -> Type {
        if arguments.is_empty() {
            return ty;
        }
        self.fail(error!("type", "`{}` takes no type arguments", name.text).at(span))
    }

    fn apply(&mut self, id: DefinitionId, syntax: &[ast::Type], span: Span) -> Type {
        let definition = self.items.definition(id);
        let (name, generics) = (&definition.name, &definition.generics);
        let arguments = self.convert_all(syntax);
        if arguments.len() != generics.len() {
            let parameters = (0..generics.len() as u32).map(Type::Parameter).collect();
            let form = self.items.type_text(&Type::Named(id, parameters), generics);
            let message = format!("`{name}` takes {}", wording::count_or_no(generics.len(), "type argument"));
            let label = format!("this has {}", wording::count_or_no(arguments.len(), "type argument"));
            return self.fail(
                Diagnostic::error("type", message).label(span, label).help(format!("its form is `{form}`")),
            );
        }
        for ((generic, argument), syntax) in generics.iter().zip(arguments.iter()).zip(syntax) {
            if let Some(&bound) =
                generic.bounds.iter().find(|&&bound| !self.items.meets(argument, bound, self.generics))
            {
                let found = self.items.type_text(argument, self.generics);
                let mut diagnostic =
                    error!("type", "the `{}` of `{name}` has to be {}", generic.name, bound.meaning())
                        .label(syntax.span, format!("this is `{found}`"));
                if let Type::Parameter(_) = argument {
                    diagnostic = diagnostic.help(format!("declare it as `<{found}: {}>`", bound.name()));
                }
                return self.fail(diagnostic);
            }
        }
        Type::Named(id, arguments)
    }

    fn unknown(&mut self, name: &ast::Name) -> Type {
        let mut diagnostic = error!("name", "there is no type `{}`", name.text).at(name.span);
        if let Some(advice) = foreign::type_name(self.items, &name.text) {
            diagnostic = advice.apply(diagnostic, name.span);
        } else if name.text.parse::<Bound>().is_ok() {
            let help = format!("`{0}` is a bound: declare `<T: {0}>`, and write `T` here", name.text);
            diagnostic = diagnostic.help(help);
        }
        let declared = self.items.visible(self.scope, Namespace::Types).map(|(name, _)| name);
        let parameters = self.generics.iter().map(|generic| generic.name.as_str());
        let candidates = declared.chain(parameters).chain(BUILTIN_TYPES.map(|(name, _)| name));
        self.fail(self.findings.suggest(diagnostic, (&name.text, name.span), candidates))
    }

    fn fail(&mut self, diagnostic: Diagnostic) -> Type {
        self.findings.report(diagnostic);
        Type::Error
    }
}
