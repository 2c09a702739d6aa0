//! Writes types and declarations as a programmer would.

use itertools::Itertools;
use spmd_abi::type_name;
use spmd_syntax::ast;

use crate::bounds::TypeParameter;
use crate::items::{FnSignature, Items, is_hidden};
use crate::types::{DefinitionId, Type};

impl Type {
    /// The type as a program writes it, with `_` for what is not known.
    pub fn text<'a>(&self, name_of: &impl Fn(DefinitionId) -> &'a str, parameters: &[&str]) -> String {
        let text = |part: &Type| part.text(name_of, parameters);
        let list = |parts: &[Type]| parts.iter().map(text).join(", ");
        match self {
            Type::Unit => "()".into(),
            Type::Never => "never".into(),
            Type::Bool => "bool".into(),
            Type::Number(number) => number.name().into(),
            Type::Complex => "complex".into(),
            Type::Str => "str".into(),
            Type::Array(element, dimensions) => match **dimensions {
                Type::Unknown(_) | Type::Error => type_name::array(&text(element), ""),
                _ => type_name::array(&text(element), &text(dimensions)),
            },
            Type::Dimensions(count) => ",".repeat(usize::from(*count) - 1),
            Type::Tuple(parts) => type_name::tuple(parts.iter().map(text)),
            Type::Optional(payload) => type_name::optional(&text(payload)),
            Type::Function(parameters, result) if **result == Type::Unit => {
                format!("fn({})", list(parameters))
            }
            Type::Function(parameters, result) => format!("fn({}) -> {}", list(parameters), text(result)),
            Type::Named(id, arguments) if arguments.is_empty() => name_of(*id).into(),
            Type::Named(id, arguments) => format!("{}<{}>", name_of(*id), list(arguments)),
            Type::Parameter(position) => parameters[*position as usize].into(),
            Type::Unknown(_) | Type::Error => "_".into(),
        }
    }
}

impl Items {
    pub fn type_text(&self, ty: &Type, generics: &[TypeParameter]) -> String {
        let parameters: Vec<_> = generics.iter().map(|generic| generic.name.as_str()).collect();
        ty.text(&|id| self.shown_name(id), &parameters)
    }

    /// `fn send<T: Data>(self, value: T, tag: int = 0)`, or `len: int` for a getter.
    pub fn signature_text(&self, signature: &FnSignature) -> String {
        let syntax = signature.syntax();
        let name = &syntax.name.text;
        if syntax.getter {
            return format!("{name}: {}", self.type_text(&signature.result, &signature.generics));
        }
        let own = &signature.generics[signature.generics.len() - syntax.generics.len()..];
        let parameters = self.parameter_texts(signature).join(", ");
        let result = match &signature.result {
            Type::Unit => String::new(),
            result => format!(" -> {}", self.type_text(result, &signature.generics)),
        };
        let origin = match &syntax.body {
            ast::Body::Extern(library) => format!("extern {:?} ", library.text),
            _ => String::new(),
        };
        format!("{origin}fn {name}{}({parameters}){result}", generics_text(own))
    }

    /// Each parameter as it is declared.
    pub fn parameter_texts(&self, signature: &FnSignature) -> Vec<String> {
        let declared = signature.syntax().parameters.iter().zip(&signature.parameters);
        declared
            .map(|(parameter, ty)| {
                let name = &parameter.name.text;
                let mode = match parameter.mode {
                    ast::PassingMode::Inout => "inout ",
                    ast::PassingMode::Lazy => "lazy ",
                    ast::PassingMode::Value | ast::PassingMode::Owned => "",
                };
                let ty = match ty {
                    _ if parameter.is_self() => return format!("{mode}self"),
                    Type::Str if parameter.rest => return format!("{name}..."),
                    _ if parameter.rest => "...int".into(),
                    _ => self.type_text(ty, &signature.generics),
                };
                let default = parameter.default.as_ref().map(|value| format!(" = {}", brief(value)));
                format!("{mode}{name}: {ty}{}", default.unwrap_or_default())
            })
            .collect()
    }

    /// `dt: float = 0.1`.
    pub fn field_text(&self, id: DefinitionId, position: usize) -> String {
        let definition = self.definition(id);
        if let Some(constructor) = definition.constructor {
            return self.parameter_texts(self.signature(constructor)).swap_remove(position);
        }
        let field = &definition.fields.as_deref().unwrap_or_default()[position];
        format!("{}: {}", field.name, self.type_text(&field.ty, &definition.generics))
    }

    /// `struct Pair<T> { first: T, second: T }`, without what is hidden.
    pub fn definition_text(&self, id: DefinitionId) -> String {
        let definition = self.definition(id);
        let head = format!("{}{}", definition.name, generics_text(&definition.generics));
        let text = |ty| self.type_text(ty, &definition.generics);
        if let ast::ItemKind::Enum(syntax) = definition.origin.item() {
            return format!("enum {head} {{ {} }}", syntax.variants.iter().format(", "));
        }
        let fields = self.visible_fields(id, false);
        let fields = Vec::from_iter(fields.map(|(position, _)| self.field_text(id, position)));
        match (&definition.fields, &definition.parent) {
            (None, Some(parent)) if !self.is_hidden_type(parent) => {
                format!("handle {head}: {}", text(parent))
            }
            (None, _) => format!("handle {head}"),
            (Some(_), _) if fields.is_empty() => format!("struct {head}"),
            (Some(_), _) => format!("struct {head} {{ {} }}", fields.join(", ")),
        }
    }
}

/// `T: A + B`.
pub(crate) fn generic_text(generic: &TypeParameter) -> String {
    let bounds: Vec<_> = generic.bounds.iter().map(|bound| bound.name()).collect();
    if bounds.is_empty() { generic.name.clone() } else { format!("{}: {}", generic.name, bounds.join(" + ")) }
}

/// A short expression as it was written, and `…` for any other.
pub(crate) fn brief(expr: &ast::Expr) -> String {
    match &expr.kind {
        ast::ExprKind::Bool(value) => value.to_string(),
        ast::ExprKind::Integer(value) => value.to_string(),
        ast::ExprKind::Float(value) => format!("{value:?}"),
        ast::ExprKind::None => "none".into(),
        ast::ExprKind::Text(parts) if parts.is_empty() => "\"\"".into(),
        ast::ExprKind::Array(items) if items.is_empty() => "[]".into(),
        ast::ExprKind::Name(name) if !is_hidden(name) => name.clone(),
        ast::ExprKind::Member(base, name) if !is_hidden(&name.text) => {
            format!("{}.{}", brief(base), name.text)
        }
        _ => "…".into(),
    }
}

fn generics_text(generics: &[TypeParameter]) -> String {
    let texts: Vec<_> = generics.iter().map(generic_text).collect();
    if texts.is_empty() { String::new() } else { format!("<{}>", texts.join(", ")) }
}
