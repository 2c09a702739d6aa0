//! The variants of enums, as values and in patterns.

use spmd_syntax::{Diagnostic, Span, ast, error, wording};

use super::BodyChecker;
use super::arguments::CallSyntax;
use super::mismatch::Reason;
use crate::index::{CallRecord, DotBase, Symbol};
use crate::items::{Namespace, ScopeId};
use crate::tree::{Expr, ExprKind};
use crate::types::{DefinitionId, Type};

impl BodyChecker<'_> {
    /// The enum that `Name` or `module.Name` stands for, if it is one.
    pub(super) fn enum_named(&mut self, syntax: &ast::Expr) -> Option<DefinitionId> {
        let item = |name: &str| {
            self.items.lookup(self.scope, Namespace::Values, name).filter(|_| !self.locals.has(name))
        };
        let symbol = match &syntax.kind {
            ast::ExprKind::Name(name) => item(name)?,
            ast::ExprKind::Member(base, name) => {
                let ast::ExprKind::Name(module) = &base.kind else { return None };
                let Symbol::Module(Some(scope)) = item(module)? else { return None };
                self.items
                    .scope(scope)
                    .names(Namespace::Values)
                    .get(&name.text)
                    .filter(|each| each.public)?
                    .symbol
            }
            _ => return None,
        };
        let Symbol::Definition(id) = symbol else { return None };
        if !self.items.definition(id).is_enum {
            return None;
        }
        match &syntax.kind {
            ast::ExprKind::Member(base, name) => _ = self.module_item(base, name),
            _ => self.refer(syntax.span, symbol),
        }
        Some(id)
    }

    /// `Enum.name`, where it is not called.
    pub(super) fn variant_value(
        &mut self,
        id: DefinitionId,
        name: &ast::Name,
        hint: Option<&Type>,
        syntax: &ast::Expr,
    ) -> Expr {
        let span = syntax.span;
        let Some(position) = self.variant(id, name) else { return Expr::error(span) };
        match self.items.variant_fields(id, position).len() {
            0 => self.build(id, position, CallSyntax { arguments: &[], brackets: span, span }),
            count if matches!(self.within_optionals(hint), Some(Type::Function(..))) => {
                self.wrapped(syntax, count, hint)
            }
            _ => self.fail(span, self.wrong_count(id, position, None, name.span, span)),
        }
    }

    /// `Enum.name(…)`.
    pub(super) fn variant_call(&mut self, id: DefinitionId, name: &ast::Name, site: CallSyntax) -> Expr {
        let Some(position) = self.variant(id, name) else { return self.skip_arguments(site) };
        if self.indexes(site.span) {
            let arguments = site.arguments.iter().map(|argument| (argument.span, None)).collect();
            let call = CallRecord { callee: Symbol::Field(id, position), brackets: site.brackets, arguments };
            self.output.findings.records.calls.push(call);
        }
        let count = site.arguments.len();
        if count == 0 || count != self.items.variant_fields(id, position).len() {
            self.report(self.wrong_count(id, position, Some(count), name.span, site.span));
            return self.skip_arguments(site);
        }
        self.build(id, position, site)
    }

    /// The variant that a pattern for a value of type `ty` names, and the types of its fields.
    pub(super) fn variant_pattern(
        &mut self,
        path: &[ast::Name],
        fields: Option<&[ast::Pattern]>,
        ty: &Type,
        span: Span,
    ) -> Option<(DefinitionId, usize, Vec<Type>)> {
        let (name, owner) = path.split_last()?;
        let written =
            |first: &ast::Name| ast::Expr { kind: ast::ExprKind::Name(first.text.clone()), span: first.span };
        let owner = match owner {
            [only] => Some(written(only)),
            [module, second] => Some(ast::Expr {
                kind: ast::ExprKind::Member(Box::new(written(module)), second.clone()),
                span: module.span.to(second.span),
            }),
            _ => None,
        };
        let Some(id) = owner.as_ref().and_then(|owner| self.enum_named(owner)) else {
            self.no_variant(owner.as_ref(), name, span);
            return None;
        };
        let position = self.variant(id, name)?;
        let definition = self.items.definition(id);
        let arguments = self.types.instantiate(&definition.generics);
        self.take_apart(
            span,
            ty,
            &Type::Named(id, arguments.as_slice().into()),
            &format!("a `{}`", definition.name),
        );
        self.require_bounds(&definition.name, &definition.generics, &arguments, &[], span);
        let (declared, count) = (self.items.variant_fields(id, position), fields.map(<[_]>::len));
        if count != Some(declared.len()).filter(|&count| count > 0) {
            self.report(self.wrong_count(id, position, count, name.span, span));
            return None;
        }
        Some((id, position, declared.iter().map(|field| field.substitute(&arguments)).collect()))
    }

    /// A name in an arm fits everything, which is not what is meant by one of the enum's own variants.
    pub(super) fn refuse_bare_variant(&mut self, name: &str, ty: &Type, span: Span) {
        if let Type::Named(id, _) = self.types.head(ty)
            && let Some(position) = self.items.variants(id).iter().position(|variant| variant.name == name)
        {
            let written = self.variant_text(id, position);
            let diagnostic = error!("name", "a variant is written with its type")
                .label(span, "alone, this would be a new variable");
            self.report(diagnostic.help(format!("write `{written}`")).fix(span, written));
        }
    }

    /// How this file writes a variant, without its fields.
    pub(super) fn variant_text(&self, id: DefinitionId, position: usize) -> String {
        let definition = self.items.definition(id);
        let (scope, own) = (
            definition.origin.scope,
            format!("{}.{}", definition.name, self.items.variants(id)[position].name),
        );
        if scope == self.scope || scope == ScopeId::PRELUDE {
            return own;
        }
        format!("{}.{own}", self.items.scope(scope).name.trim_start_matches("std."))
    }

    /// Advice on getting a value of an enum.
    pub(super) fn variant_example(&self, id: DefinitionId) -> Option<String> {
        self.items.variants(id).first()?;
        let brackets = if self.items.variant_fields(id, 0).is_empty() { "" } else { "(…)" };
        Some(format!("name a variant, as in `{}{brackets}`", self.variant_text(id, 0)))
    }

    /// How to write the variant of this name, if one of this file's enums has it.
    pub(super) fn qualified_variant(&self, name: &str) -> Option<String> {
        let found = self.items.visible(self.scope, Namespace::Types).filter_map(|(_, symbol)| {
            let Symbol::Definition(id) = symbol else { return None };
            Some((id, self.items.variants(id).iter().position(|variant| variant.name == name)?))
        });
        found.min().map(|(id, position)| self.variant_text(id, position))
    }

    fn variant(&mut self, id: DefinitionId, name: &ast::Name) -> Option<usize> {
        if self.indexes(name.span) {
            self.seen_receivers.push((name.span, DotBase::Enum(id)));
        }
        let names = || self.items.variants(id).iter().map(|variant| variant.name.as_str());
        if let Some(position) = names().position(|each| each == name.text) {
            self.refer(name.span, Symbol::Field(id, position));
            return Some(position);
        }
        if name.is_missing() {
            (self.incomplete, self.failed) = (true, true);
            return None;
        }
        let diagnostic =
            error!("name", "`{}` has no variant `{}`", self.items.definition(id).name, name.text)
                .at(name.span);
        let mut diagnostic = self.output.findings.suggest(diagnostic, (&name.text, name.span), names());
        if diagnostic.help.is_none() && (1..=8).contains(&names().len()) {
            diagnostic = diagnostic.help(format!("it has {}", wording::names(names())));
        }
        self.report(diagnostic);
        None
    }

    /// The call has an argument for each field.
    fn build(&mut self, id: DefinitionId, position: usize, site: CallSyntax) -> Expr {
        let (definition, declared) = (self.items.definition(id), self.items.variant_fields(id, position));
        let (types, callee) = (self.types.instantiate(&definition.generics), self.variant_text(id, position));
        let mut fields = Vec::new();
        for (argument, ty) in site.arguments.iter().zip(declared) {
            if let Some(name) = &argument.name {
                self.report(
                    error!("name", "a variant takes its fields by position")
                        .label(name.span, "they have no names"),
                );
            }
            self.refuse_ampersand(argument, &callee);
            fields.push(self.check(&argument.value, &ty.substitute(&types), Reason::Plain));
        }
        let sources: Vec<_> = declared.iter().zip(&fields).map(|(ty, field)| (ty, field.span)).collect();
        self.require_bounds(&definition.name, &definition.generics, &types, &sources, site.span);
        Expr::new(ExprKind::Variant(position, fields), Type::Named(id, types.into()), site.span)
    }

    /// Reports a pattern whose path does not start with an enum.
    fn no_variant(&mut self, owner: Option<&ast::Expr>, name: &ast::Name, span: Span) {
        // As an expression, what is misspelt, private or half typed gets the report that it has anywhere.
        if let Some(owner) = owner {
            let symbol = match &owner.kind {
                ast::ExprKind::Name(name) => self.items.lookup(self.scope, Namespace::Values, name),
                _ => None,
            };
            let is_reported = match symbol {
                Some(Symbol::Module(_)) => self.module_item(owner, name) == Some(None),
                Some(_) => false,
                None => self.infer(owner, None).ty == Type::Error,
            };
            if is_reported {
                self.failed = true;
                return;
            }
        }
        let diagnostic = error!("name", "this pattern names no variant").at(span);
        self.report(match self.qualified_variant(&name.text).filter(|_| owner.is_none()) {
            Some(written) => diagnostic
                .help(format!("a variant is written with its type: `{written}`"))
                .fix(name.span, written),
            None => diagnostic.help(
                "a variant is written `Enum.Variant`; to test anything else, name the value and add an `if`",
            ),
        });
    }

    /// `count` is that of the fields in brackets after `name`, if there are brackets.
    fn wrong_count(
        &self,
        id: DefinitionId,
        position: usize,
        count: Option<usize>,
        name: Span,
        span: Span,
    ) -> Diagnostic {
        let (declared, text) = (self.items.variant_fields(id, position), self.variant_text(id, position));
        let diagnostic = error!("type", "`{text}` has {}", wording::count_or_no(declared.len(), "field"));
        if declared.is_empty() {
            let brackets = Span { start: name.end, ..span };
            return diagnostic.at(brackets).help("leave out the brackets").fix(brackets, "");
        }
        let types = self.items.type_text(&Type::Tuple(declared.into()), &self.items.definition(id).generics);
        diagnostic
            .label(span, format!("this has {}", wording::count_or_no(count.unwrap_or(0), "field")))
            .note(format!("it is declared as `{text}{types}`"))
    }
}
