//! Reads what the library tells the compiler: its functions' attributes, and where each lang item is.

use spmd_syntax::{Diagnostic, ast, error};
use strum::{EnumString, VariantArray, VariantNames};

use super::declare::Declarer;
use super::{Items, Namespace, ScopeId};
use crate::findings::Findings;
use crate::index::Symbol;
use crate::library::{Attributes, Intrinsic, LangItem, Math};
use crate::types::Type;

#[derive(Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case")]
pub(super) enum AttributeName {
    Collective,
    Elementwise,
    Inline,
    Mpi,
    NoneIf,
    Op,
    Pure,
}

impl Declarer<'_> {
    pub fn attributes(&mut self, function: &ast::Function) -> Attributes {
        let name = function.name.text.as_str();
        let mut attributes = Attributes::default();
        if let ast::Body::Intrinsic = function.body {
            attributes.intrinsic = name.trim_start_matches('_').parse().ok();
        }
        for attribute in &function.attributes {
            if read(attribute, function, &mut attributes).is_none() {
                let ast::Name { text, span } = &attribute.name;
                let diagnostic =
                    error!("name", "the compiler knows no `@{text}` for `{name}`").at(attribute.span);
                let names = AttributeName::VARIANTS.iter().copied();
                self.report(self.output.findings.suggest(diagnostic, (text, *span), names));
            }
        }
        if matches!(function.body, ast::Body::Intrinsic)
            && attributes.intrinsic.is_none()
            && self.in_library()
        {
            let message = format!("the compiler has no intrinsic `{name}`");
            self.report(Diagnostic::error("name", message).at(function.name.span));
        }
        attributes
    }
}

/// Gives `None` if there is no such attribute, or it does not fit the function.
fn read(attribute: &ast::Attribute, function: &ast::Function, into: &mut Attributes) -> Option<()> {
    let name = function.name.text.as_str();
    match attribute.name.text.parse().ok()? {
        AttributeName::Collective => into.is_collective = true,
        AttributeName::Elementwise => {
            let math = Math::named(name).filter(|math| math.operands() == function.parameters.len());
            into.intrinsic = Some(Intrinsic::Elementwise(math?));
        }
        AttributeName::Inline => into.is_inlined = true,
        AttributeName::Mpi => {}
        AttributeName::NoneIf => into.none_if = Some(attribute.arguments.first()?.text.parse().ok()?),
        AttributeName::Op => into.op = Some(name.parse().ok()?),
        AttributeName::Pure if matches!(function.body, ast::Body::Native) => into.is_pure = true,
        AttributeName::Pure => return None,
    }
    Some(())
}

impl Items {
    /// The prelude has been declared.
    pub fn find_lang_items(&mut self, findings: &mut Findings) {
        for &item in LangItem::VARIANTS {
            let path = item.into();
            self.lang.0[item as usize] = self.resolve_path(path);
            if self.lang.0[item as usize].is_none() {
                findings.report(error!("name", "the prelude has no `{path}`"));
            }
        }
    }

    fn resolve_path(&self, path: &str) -> Option<Symbol> {
        let lookup = |namespace, name| self.lookup(ScopeId::PRELUDE, namespace, name);
        let Some((owner, method)) = path.split_once('.') else {
            return lookup(Namespace::Types, path).or(lookup(Namespace::Values, path));
        };
        let receiver = match lookup(Namespace::Types, owner) {
            Some(Symbol::Definition(id)) => {
                Type::Named(id, vec![Type::Error; self.definition(id).generics.len()].into())
            }
            _ if owner == "[]" => Type::array(Type::Error, 1),
            _ => return None,
        };
        self.candidates(&receiver, method, &[], true).first().copied().map(Symbol::Function)
    }
}
