//! Says what a symbol is: its declaration, its owner and its documentation.

use spmd_syntax::{Span, ast};

use super::{LocalKind, Symbol, SymbolIndex};
use crate::tree::{Body, ConstantId, FunctionId};
use crate::types::DefinitionId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Default)]
pub enum SymbolKind {
    Function,
    Method,
    /// A field, or a getter of a type.
    Field,
    Variant,
    /// A constant, or a getter such as `rank`.
    Constant,
    Type,
    Module,
    #[default]
    Variable,
    TypeParameter,
}

/// What there is to say about a symbol.
#[derive(Clone, Debug, Default)]
pub struct Description {
    pub name: String,
    pub kind: SymbolKind,
    /// Its name in its declaration; for a module, the start of its file. `None` for what is built in.
    pub span: Option<Span>,
    /// Its declaration without a body, on one line.
    pub declaration: String,
    /// The type that it is a member of.
    pub owner: Option<String>,
    /// What a call of it takes, without `self`: each name, and how the declaration writes that parameter.
    pub parameters: Vec<(String, String)>,
    pub doc: Option<String>,
    /// The MPI functions that it stands for.
    pub mpi: Vec<String>,
    /// Whether the library says that every member has to call it.
    pub is_collective: bool,
    pub in_library: bool,
}

impl SymbolIndex<'_> {
    pub fn describe(&self, symbol: Symbol) -> Option<Description> {
        Some(match symbol {
            Symbol::Function(id) => self.function(id),
            Symbol::Constant(id) => self.constant(id),
            Symbol::Definition(id) => self.definition(id),
            Symbol::Field(id, position) => self.field(id, position)?,
            Symbol::Module(module) => {
                let scope = self.items.scope(module?);
                let name = scope.name.strip_prefix("std.").unwrap_or(&scope.name);
                let span = Some(Span { file: scope.file, start: 0, end: 0 });
                let description =
                    Description::new(name, SymbolKind::Module, span, format!("import {}", scope.name));
                Description { in_library: scope.in_library, ..description }
            }
            Symbol::Local(span) => match self.records.locals.get(&span) {
                Some(local) => {
                    let is_type = local.kind == LocalKind::TypeParameter;
                    let kind = if is_type { SymbolKind::TypeParameter } else { SymbolKind::Variable };
                    let in_library = self.items.scope(self.scope(span.file)?).in_library;
                    Description {
                        in_library,
                        ..Description::new(&local.name, kind, Some(span), local.declaration.clone())
                    }
                }
                None => self.library_parameter(span)?,
            },
        })
    }

    pub(super) fn function(&self, id: FunctionId) -> Description {
        let signature = self.items.signature(id);
        let syntax = signature.syntax();
        let kind = match (syntax.getter, signature.owner()) {
            (false, None) => SymbolKind::Function,
            (false, Some(_)) => SymbolKind::Method,
            (true, None) => SymbolKind::Constant,
            (true, Some(_)) => SymbolKind::Field,
        };
        let parameters = syntax.parameters.iter().zip(self.items.parameter_texts(signature));
        let declaration = self.items.signature_text(signature);
        Description {
            owner: signature.owner().map(|owner| self.items.type_text(owner, &signature.generics)),
            parameters: parameters
                .filter(|(each, _)| !each.is_self())
                .map(|(each, text)| (each.name.text.clone(), text))
                .collect(),
            doc: syntax.doc.clone(),
            mpi: signature.mpi().map(String::from).collect(),
            is_collective: signature.attributes.is_collective,
            in_library: self.items.in_library(&signature.origin),
            ..Description::new(&syntax.name.text, kind, Some(syntax.name.span), declaration)
        }
    }

    fn constant(&self, id: ConstantId) -> Description {
        let (_, syntax) = self.items.constant(id);
        let value = &self.program.functions[self.program.constants[id].value];
        let declaration = match value.body {
            Body::Unchecked => format!("const {}", value.name),
            _ => format!("const {}: {}", value.name, self.type_text(&value.result)),
        };
        let description = Description::new(&value.name, SymbolKind::Constant, Some(value.span), declaration);
        Description { doc: syntax.doc.clone(), in_library: value.in_library, ..description }
    }

    fn definition(&self, id: DefinitionId) -> Description {
        let definition = self.items.definition(id);
        let fields =
            self.items.visible_fields(id, false).filter_map(|(position, _)| self.field(id, position));
        let declaration = self.items.definition_text(id);
        Description {
            parameters: fields.map(|field| (field.name, field.declaration)).collect(),
            doc: match definition.origin.item() {
                ast::ItemKind::Struct(ast::Struct { doc, .. })
                | ast::ItemKind::Enum(ast::Enum { doc, .. })
                | ast::ItemKind::Handle(ast::HandleDeclaration { doc, .. }) => doc.clone(),
                _ => None,
            },
            in_library: self.items.in_library(&definition.origin),
            ..Description::new(&definition.name, SymbolKind::Type, Some(definition.span), declaration)
        }
    }

    fn field(&self, id: DefinitionId, position: usize) -> Option<Description> {
        let definition = self.items.definition(id);
        let syntax = match definition.origin.item() {
            ast::ItemKind::Struct(syntax) => syntax,
            ast::ItemKind::Enum(syntax) => {
                let variant @ ast::Variant { name, doc, fields, .. } = syntax.variants.get(position)?;
                let declaration = format!("{}.{variant}", definition.name);
                return Some(Description {
                    owner: Some(definition.name.clone()),
                    doc: doc.clone(),
                    parameters: fields.iter().map(|ty| (String::new(), ty.to_string())).collect(),
                    in_library: self.items.in_library(&definition.origin),
                    ..Description::new(&name.text, SymbolKind::Variant, Some(name.span), declaration)
                });
            }
            _ => return None,
        };
        let field = definition.fields.as_ref()?.get(position)?;
        let declaration = self.items.field_text(id, position);
        Some(Description {
            owner: Some(definition.name.clone()),
            doc: syntax.fields[position].doc.clone(),
            in_library: self.items.in_library(&definition.origin),
            ..Description::new(&field.name, SymbolKind::Field, Some(field.span), declaration)
        })
    }

    /// A parameter that an argument names, in a file that has no records of its own.
    fn library_parameter(&self, span: Span) -> Option<Description> {
        let mut signatures = self.program.functions.keys().filter_map(|id| self.items.try_signature(id));
        signatures.find_map(|signature| {
            let parameters = &signature.syntax().parameters;
            let position = parameters.iter().position(|parameter| parameter.name.span == span)?;
            let text = self.items.parameter_texts(signature).swap_remove(position);
            Some(Description::new(&parameters[position].name.text, SymbolKind::Variable, Some(span), text))
        })
    }
}

impl Description {
    pub fn new(name: &str, kind: SymbolKind, span: Option<Span>, declaration: String) -> Description {
        Description { name: name.into(), kind, span, declaration, in_library: true, ..Default::default() }
    }
}
