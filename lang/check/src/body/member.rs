//! What follows a dot: fields, parts of tuples, getters and methods.

use itertools::Itertools;
use spmd_syntax::{Diagnostic, Span, ast, error, wording};

use super::BodyChecker;
use super::arguments::CallSyntax;
use super::mismatch::OPTIONAL_HELP;
use crate::foreign;
use crate::index::{DotBase, Symbol};
use crate::items::Namespace;
use crate::library::LangItem;
use crate::tree::{Expr, ExprKind, FunctionId, Instance};
use crate::types::Type;

const COMPLEX_PARTS: [&str; 2] = ["re", "im"];

/// What `receiver.name` is.
enum SelectedMember {
    /// A field, or what a getter gives.
    Value(Expr),
    Method(Expr, FunctionId),
}

impl<'a> BodyChecker<'a> {
    pub(super) fn member(
        &mut self,
        base: &ast::Expr,
        name: &ast::Name,
        hint: Option<&Type>,
        syntax: &ast::Expr,
    ) -> Expr {
        let span = syntax.span;
        if let Some(item) = self.module_item(base, name) {
            return item.map_or(Expr::error(span), |symbol| self.item(symbol, hint, syntax));
        }
        if let Some(id) = self.enum_named(base) {
            return self.variant_value(id, name, hint, syntax);
        }
        let id = match self.select(base, name, None) {
            SelectedMember::Value(value) => return value,
            SelectedMember::Method(_, id) => id,
        };
        let signature = self.items.signature(id);
        let diagnostic = error!("type", "the method `{}` has to be called", name.text).at(name.span);
        let diagnostic = if matches!(self.within_optionals(hint), Some(Type::Function(..))) {
            diagnostic.help(format!("to pass it on, call it in a closure: `fn(x) {{ ….{}(x) }}`", name.text))
        } else if signature.syntax().parameters[1..].iter().all(|parameter| parameter.default.is_some()) {
            diagnostic.help(format!("write `{}()`", name.text)).fix(name.span, format!("{}()", name.text))
        } else {
            diagnostic.note(format!("it is declared as `{}`", self.items.signature_text(signature)))
        };
        self.fail(span, diagnostic)
    }

    pub(super) fn method(&mut self, base: &ast::Expr, name: &ast::Name, site: CallSyntax) -> Expr {
        if let Some(id) = self.enum_named(base) {
            return self.variant_call(id, name, site);
        }
        match self.select(base, name, Some(site)) {
            SelectedMember::Value(value) => self.call_value(value, site),
            SelectedMember::Method(receiver, id) => self.call_function(id, Some(receiver), site),
        }
    }

    /// `base.0`, with the number at `at`.
    pub(super) fn part(&mut self, base: &ast::Expr, position: usize, at: Span, span: Span) -> Expr {
        let base = self.value(base, None);
        let tuple = |_: &Self| Type::Tuple(vec![Type::FLOAT; position.clamp(1, 8) + 1].into());
        let Some(ty) = self.known_type(&base, "to take a part of it", tuple) else {
            return Expr::error(span);
        };
        let help = match &ty {
            Type::Tuple(parts) => match parts.get(position) {
                Some(part) => {
                    return Expr::new(ExprKind::Field(Box::new(base), position), part.clone(), span);
                }
                None => format!("its parts are `.0` to `.{}`", parts.len() - 1),
            },
            Type::Array(..) => format!("an array is indexed with square brackets: `[{position}]`"),
            Type::Optional(_) => OPTIONAL_HELP.into(),
            _ => "only a tuple has numbered parts".into(),
        };
        self.fail(span, error!("name", "`{}` has no part `{position}`", self.text(&ty)).at(at).help(help))
    }

    /// A method of the library, without type parameters of its own, that the compiler calls by itself.
    pub(super) fn lang_method(&mut self, receiver: &Type, item: LangItem) -> Option<Instance> {
        let function = self.items.lang.function(item)?;
        let signature = self.items.signature(function);
        let types = self.types.instantiate(&signature.generics);
        self.types.unify(receiver, &signature.parameters[0].substitute(&types));
        Some(Instance { function, types })
    }

    fn select(&mut self, base: &ast::Expr, name: &ast::Name, call: Option<CallSyntax>) -> SelectedMember {
        let span = base.span.to(name.span);
        let receiver = self.value(base, None);
        if self.indexes(span) {
            self.seen_receivers.push((name.span, DotBase::Value(receiver.ty.clone(), self.function)));
        }
        self.incomplete |= name.is_missing();
        let ty = self.known_type(&receiver, &format!("to find its `{}`", name.text), |body| {
            body.type_with(&name.text)
        });
        let (Some(ty), false) = (ty, name.is_missing()) else {
            return SelectedMember::Value(Expr::error(span));
        };
        if let Some((position, field)) = self.field(&ty, name) {
            return SelectedMember::Value(Expr::new(
                ExprKind::Field(Box::new(receiver), position),
                field,
                span,
            ));
        }
        let candidates = self.items.candidates(&ty, &name.text, self.types.generics(), self.in_library());
        if candidates.len() > 1 {
            // Otherwise `[1, 2]` would fit whichever comes first, even one for floats.
            self.types.settle(&ty);
        }
        let Some(id) = self.items.choose(&candidates, &ty, &mut self.types) else {
            let diagnostic = self.no_member(&ty, name, &candidates, call);
            return SelectedMember::Value(self.fail(span, diagnostic));
        };
        self.refer(name.span, Symbol::Function(id));
        if self.items.signature(id).syntax().getter {
            let site = CallSyntax { arguments: &[], brackets: name.span, span };
            return SelectedMember::Value(self.call_function(id, Some(receiver), site));
        }
        SelectedMember::Method(receiver, id)
    }

    fn field(&mut self, ty: &Type, name: &ast::Name) -> Option<(usize, Type)> {
        match ty {
            Type::Complex => Some((COMPLEX_PARTS.iter().position(|part| *part == name.text)?, Type::FLOAT)),
            Type::Named(id, arguments) => {
                let mut fields = self.items.visible_fields(*id, self.in_library());
                let (position, field) = fields.find(|(_, field)| field.name == name.text)?;
                self.refer(name.span, Symbol::Field(*id, position));
                Some((position, field.ty.substitute(arguments)))
            }
            _ => None,
        }
    }

    /// The names of a type's fields, getters and methods.
    fn member_names(&mut self, ty: &Type) -> Vec<(&'a str, Option<FunctionId>)> {
        let (items, from_library) = (self.items, self.in_library());
        let fields = self.field_names(ty, from_library).into_iter().map(|name| (name, None));
        let methods = items.methods(ty, &mut self.types, from_library);
        fields.chain(methods.into_iter().map(|(name, id)| (name, Some(id)))).collect()
    }

    fn field_names(&self, ty: &Type, from_library: bool) -> Vec<&'a str> {
        match *ty {
            Type::Complex => COMPLEX_PARTS.into(),
            Type::Named(id, _) => {
                self.items.visible_fields(id, from_library).map(|(_, field)| &*field.name).collect()
            }
            _ => Vec::new(),
        }
    }

    fn no_member(
        &mut self,
        ty: &Type,
        name: &ast::Name,
        candidates: &[FunctionId],
        call: Option<CallSyntax>,
    ) -> Diagnostic {
        let ast::Name { text, span } = name;
        let diagnostic = error!("name", "`{}` has no member `{text}`", self.text(ty)).at(*span);
        if !self.output.findings.may_suggest() {
            return diagnostic;
        }
        if let Some(help) = self.elsewhere(ty, text, candidates) {
            return diagnostic.help(help);
        }
        let has_arguments = call.is_some_and(|call| !call.arguments.is_empty());
        if let Some(help) = foreign::member_idiom(self.items, ty, text, has_arguments) {
            return diagnostic.help(help);
        }
        let members = self.member_names(ty);
        if let Some(ours) = foreign::member_name(self.items, text, &members) {
            let function = members.iter().find(|(each, _)| *each == ours).and_then(|(_, id)| *id);
            return match function.filter(|&id| !self.items.signature(id).syntax().getter) {
                Some(method) => self.renamed_method(diagnostic, name, method, call),
                // A name that was given arguments does something else than this one, which takes none.
                None if has_arguments => diagnostic,
                None => diagnostic
                    .help(format!("here that is `.{ours}`, without brackets"))
                    .fix(call.map_or(*span, |call| span.to(call.brackets)), ours),
            };
        }
        let mut diagnostic =
            self.output.findings.suggest(diagnostic, (text, *span), members.iter().map(|(name, _)| *name));
        if diagnostic.help.is_none() && (1..=8).contains(&members.len()) {
            diagnostic =
                diagnostic.help(format!("it has {}", wording::names(members.iter().map(|(name, _)| *name))));
        }
        diagnostic
    }

    /// Offers the `method` that `name` stands for elsewhere, as an edit too if the call can stay as it is.
    fn renamed_method(
        &self,
        diagnostic: Diagnostic,
        name: &ast::Name,
        method: FunctionId,
        call: Option<CallSyntax>,
    ) -> Diagnostic {
        let signature = self.items.signature(method);
        let parameters = &signature.syntax().parameters[1..];
        let arguments = call.map_or(&[][..], |call| call.arguments);
        // mpi4py's capitalised methods fill a buffer.
        let gives_data = signature.result.contains(&|part| matches!(part, Type::Parameter(_)));
        if name.text.starts_with(char::is_uppercase)
            && gives_data
            && let Some(help) = foreign::without_buffer(self.items, method, "x")
        {
            return diagnostic.help(format!("here that is `{}`, and {help}", signature.name()));
        }
        let diagnostic =
            diagnostic.help(format!("here that is `.{}`", foreign::call_text(self.items, method)));
        let required = parameters.iter().filter(|parameter| parameter.default.is_none()).count();
        if !(required..=parameters.len()).contains(&arguments.len()) {
            return diagnostic;
        }
        diagnostic.fix(name.span, format!("{}{}", signature.name(), if call.is_some() { "" } else { "()" }))
    }

    /// A type that has this member, as an example for an annotation.
    fn type_with(&self, member: &str) -> Type {
        let own = self.items.visible(self.scope, Namespace::Types).filter_map(|(_, symbol)| match symbol {
            Symbol::Definition(id) if self.items.definition(id).generics.is_empty() => Some(id),
            _ => None,
        });
        // The user's are declared last.
        let own = own.sorted().rev();
        let usual = [Type::array(Type::FLOAT, 1), Type::Str, Type::array(Type::FLOAT, 2), Type::Complex];
        let has_member = |ty: &Type| {
            let has_field = self.field_names(ty, false).contains(&member);
            let fits = |&id: &FunctionId| {
                let owner = self.items.signature(id).owner();
                !matches!((owner, ty), (Some(Type::Array(_, a)), Type::Array(_, b)) if matches!(**a, Type::Dimensions(_)) && a != b)
            };
            has_field || self.items.candidates(ty, member, self.types.generics(), false).iter().any(fits)
        };
        let mut types = usual.into_iter().chain(own.map(|id| Type::Named(id, [].into())));
        types.find(has_member).unwrap_or(Type::array(Type::FLOAT, 1))
    }

    /// Where a member that the type lacks is to be found instead.
    fn elsewhere(&mut self, ty: &Type, name: &str, candidates: &[FunctionId]) -> Option<String> {
        let inner = |item| self.items.lang.argument(ty, item).cloned();
        let (related, help) = match ty {
            Type::Optional(_) => return Some(OPTIONAL_HELP.into()),
            _ if self.items.lang.is(ty, LangItem::Range) => {
                (Some(Type::array(Type::INT, 1)), "an array has one: call `.to_array()` first")
            }
            _ if inner(LangItem::Request).is_some() => {
                (inner(LangItem::Request), "its value has one: call `.wait()` first")
            }
            _ if inner(LangItem::Remote).is_some() => {
                (inner(LangItem::Remote), "its value has one: call `.get()` first")
            }
            _ => (inner(LangItem::Segment), "an array has one: load the elements first, with `[..]`"),
        };
        if related.is_some_and(|related| {
            self.member_names(&self.types.head(&related)).iter().any(|(each, _)| *each == name)
        }) {
            return Some(help.into());
        }
        if let Some(signature) = candidates.first().map(|&id| self.items.signature(id)) {
            let owner = self.items.type_text(signature.owner()?, &signature.generics);
            return Some(format!("it is a member of `{owner}`"));
        }
        // A `Comm` may have been meant to be one of the handles that extend it.
        if let Some(handle) = self.items.extension_with(ty, name) {
            return Some(format!("a `{handle}` has one; `spmd doc {handle}` says what gives that"));
        }
        match self.items.lookup(self.scope, Namespace::Values, name)? {
            Symbol::Function(id) if !self.items.signature(id).parameters.is_empty() => {
                Some(format!("`{name}` is a function: write `{name}(x)`"))
            }
            _ => None,
        }
    }
}
