//! What a name means, and what to say when it means nothing.

use spmd_syntax::{Diagnostic, KEYWORDS, Span, ast, error};

use super::BodyChecker;
use super::arguments::CallSyntax;
use super::builtin::builtin_arity;
use super::locals::DeclaredAs;
use crate::dependencies::used_before_set;
use crate::display::brief;
use crate::index::{DotBase, LocalKind, Symbol};
use crate::items::{BUILTIN_TYPES, Namespace, Scope, ScopeId};
use crate::tree::{self, ConstantId, Expr, ExprKind};
use crate::types::Type;
use crate::{foreign, spelling};

impl BodyChecker<'_> {
    pub(super) fn name(&mut self, name: &str, hint: Option<&Type>, syntax: &ast::Expr) -> Expr {
        let span = syntax.span;
        if let Some(id) = self.locals.mention(name) {
            let (local, details) = self.locals.get(id);
            let (declared, is_lazy) = (local.span, details.form.kind == LocalKind::LazyParameter);
            self.refer(span, Symbol::Local(declared));
            if is_lazy && self.locals.in_default {
                let diagnostic = error!("name", "a default cannot read the `lazy` parameter `{name}`");
                return self.fail(span, diagnostic.at(span));
            }
            return self.locals.read(id, span);
        }
        if let Some(symbol) = self.items.lookup(self.scope, Namespace::Values, name) {
            self.refer(span, symbol);
            return self.item(symbol, hint, syntax);
        }
        match builtin_arity(name) {
            Some(arity) => self.wrapped(syntax, arity, hint),
            None => {
                let diagnostic = self.unknown_name(name, span, None);
                self.fail(span, diagnostic)
            }
        }
    }

    /// The item that `syntax` refers to, as a value.
    pub(super) fn item(&mut self, symbol: Symbol, hint: Option<&Type>, syntax: &ast::Expr) -> Expr {
        let span = syntax.span;
        let name = brief(syntax);
        let (what, help) = match symbol {
            Symbol::Function(id) if self.items.signature(id).syntax().getter => {
                return self.call_function(id, None, CallSyntax { arguments: &[], brackets: span, span });
            }
            Symbol::Function(id) => return self.function_value(id, hint, syntax),
            Symbol::Constant(id) => return self.read_constant(id, span),
            Symbol::Definition(id) if self.items.definition(id).is_enum => {
                ("a type", self.variant_example(id))
            }
            Symbol::Definition(_) if matches!(self.within_optionals(hint), Some(Type::Function(..))) => {
                return self.wrapped(syntax, 0, hint);
            }
            Symbol::Definition(id) => (
                "a type",
                self.items.definition(id).fields.as_ref().map(|_| format!("build one with `{name}(…)`")),
            ),
            Symbol::Module(Some(_)) => ("a module", Some(format!("name one of its items: `{name}.item`"))),
            Symbol::Module(None) | Symbol::Field(..) | Symbol::Local(_) => return Expr::error(span),
        };
        let diagnostic = error!("name", "`{name}` is {what}, not a value").at(span);
        self.fail(span, Diagnostic { help, ..diagnostic })
    }

    /// `None` if `base` is not a module. Otherwise its item, unless that has been reported.
    pub(super) fn module_item(&mut self, base: &ast::Expr, name: &ast::Name) -> Option<Option<Symbol>> {
        let ast::ExprKind::Name(module) = &base.kind else { return None };
        if self.locals.has(module) {
            return None;
        }
        match self.items.lookup(self.scope, Namespace::Values, module) {
            Some(symbol @ Symbol::Module(scope)) => {
                self.refer(base.span, symbol);
                if let Some(scope) = scope
                    && self.indexes(name.span)
                {
                    self.seen_receivers.push((name.span, DotBase::Module(scope)));
                }
                Some(scope.and_then(|scope| self.annotations().export(scope, Namespace::Values, name)))
            }
            None if module == "MPI" => {
                let span = base.span.to(name.span);
                let diagnostic = error!("name", "`MPI.{}` is not defined", name.text).at(span);
                let may_suggest = self.output.findings.may_suggest();
                match if may_suggest {
                    foreign::value_name(self.items, &format!("MPI_{}", name.text))
                } else {
                    None
                } {
                    Some(advice) => self.report(advice.apply(diagnostic, span)),
                    None => self.report(diagnostic),
                }
                Some(None)
            }
            _ => None,
        }
    }

    /// Reports a call of a name that means nothing. The first argument may have a member of that name: `len(a)`.
    pub(super) fn unknown_function(&mut self, name: &str, span: Span, site: CallSyntax) -> Expr {
        // What is wrong inside a call that was written for C, such as `MPI_INT`, goes with the call.
        if name.starts_with("MPI_") {
            self.incomplete = true;
            let diagnostic = self.unknown_name(name, span, None);
            return self.fail(site.span, diagnostic);
        }
        let mut as_member = None;
        if let Some((first, rest)) = site.arguments.split_first() {
            let receiver = self.infer(&first.value, Some(&Type::Error));
            let receiver = self.types.presume(&receiver.ty);
            let candidates = self.items.candidates(&receiver, name, self.types.generics(), self.in_library());
            as_member = candidates.first().map(|&id| {
                let brackets = match (self.items.signature(id).syntax().getter, rest) {
                    (true, _) => "",
                    (false, []) => "()",
                    (false, _) => "(…)",
                };
                format!("{}.{name}{brackets}", brief(&first.value))
            });
            self.skip_arguments(CallSyntax { arguments: rest, ..site });
        }
        let mut diagnostic = self.unknown_name(name, span, as_member.as_deref());
        if let Some(written) = as_member.filter(|written| !written.contains('…')) {
            diagnostic = diagnostic.fix(site.span, written);
        }
        self.fail(site.span, diagnostic)
    }

    /// Reports `name = …` where there is no such variable, and declares one so that its uses are not reported too.
    pub(super) fn undeclared_target(&mut self, name: &str, span: Span) {
        let mut diagnostic = self.unknown_name(name, span, None);
        let is_misspelt = diagnostic.fix.as_ref().is_some_and(|fix| self.locals.has(&fix.replacement));
        if !is_misspelt && diagnostic.labels.len() == 1 {
            diagnostic =
                diagnostic.help(format!("declare it: `let {name} = …`, or `var {name} = …` if it changes"));
            diagnostic.fix = None;
        }
        self.report(diagnostic);
        self.declare(name, span, Type::Error, DeclaredAs::written(LocalKind::Temporary, true));
    }

    fn read_constant(&mut self, id: ConstantId, span: Span) -> Expr {
        let value = self.output.program.constants[id].value;
        // The user's constants have been checked in order, so one that is still unchecked comes later.
        if self.output.function(value).in_library {
            BodyChecker::constant(self.items, self.output, id);
        }
        let function = self.output.function(value);
        if matches!(function.body, tree::Body::Unchecked) {
            return self.fail(span, used_before_set(function, self.output.function(self.function), span));
        }
        Expr::new(ExprKind::Constant(id), function.result.clone(), span)
    }

    fn unknown_name(&mut self, name: &str, span: Span, as_member: Option<&str>) -> Diagnostic {
        let diagnostic = self.explain_unknown(name, span, as_member);
        // A variable whose name was misspelt is not also unused.
        diagnostic.fix.as_ref().inspect(|fix| _ = self.locals.mention(&fix.replacement));
        diagnostic
    }

    fn explain_unknown(&self, name: &str, span: Span, as_member: Option<&str>) -> Diagnostic {
        let diagnostic = error!("name", "`{name}` is not defined").at(span);
        if let Some(&variable) = self.items.scope(self.scope).variables.get(name) {
            let function = self.output.function(self.function);
            if self.function != self.output.program.main && self.locals.earlier.is_none() {
                return error!(
                    "name",
                    "`{name}` is a variable of the top level, which `{}` cannot see", function.name
                )
                .at(span)
                .label(variable, "declared here")
                .help(match self.items.try_signature(self.function) {
                    Some(_) => "pass it as an argument, or declare it with `const`",
                    None => "declare it with `const`",
                });
            }
            if variable.file == span.file && variable.start > span.start {
                return diagnostic
                    .label(variable, "it is only declared here")
                    .help("move the declaration before its first use");
            }
        }
        if let Some(&(_, help)) = self.locals.not_yet.iter().rfind(|(later, _)| later == name) {
            return diagnostic.help(help);
        }
        let help = match (name, as_member) {
            (_, Some(written)) => format!("write `{written}`"),
            ("_", _) => "`_` drops a value, and holds none".into(),
            ("self", _) => "only a method has `self`, as its first parameter".into(),
            _ if self.output.findings.may_suggest() => return self.guess(diagnostic, name, span),
            _ => return diagnostic,
        };
        diagnostic.help(help)
    }

    fn guess(&self, diagnostic: Diagnostic, name: &str, span: Span) -> Diagnostic {
        // The few latest are the likely ones, and looking at all for every error would be quadratic.
        let recent = self.locals.all.values().rev().take(50);
        let mut recent = recent.filter(|(_, details)| details.form.kind != LocalKind::Temporary);
        if let Some((ended, _)) = recent.find(|(local, _)| local.name == name) {
            return diagnostic
                .label(ended.span, "this one ends with its block")
                .help("declare it with `var` before the block");
        }
        if let Some(written) = self.qualified_variant(name) {
            return diagnostic
                .help(format!("a variant is written with its type: `{written}`"))
                .fix(span, written);
        }
        let mut modules = self.items.scopes().filter(|&(id, _)| id != self.scope && id != ScopeId::PRELUDE);
        let exports =
            |scope: &Scope| scope.names(Namespace::Values).get(name).is_some_and(|each| each.public);
        if let Some((_, module)) = modules.find(|(_, scope)| exports(scope)) {
            let qualified = format!("{}.{name}", module.name.strip_prefix("std.").unwrap_or(&module.name));
            return diagnostic
                .help(format!("the module `{}` has one: write `{qualified}`", module.name))
                .fix(span, qualified);
        }
        let items = self.items.visible(self.scope, Namespace::Values).map(|(name, _)| name);
        let candidates: Vec<_> =
            self.locals.names().chain(items).chain(BUILTIN_TYPES.map(|(name, _)| name)).collect();
        if let Some((twin, help)) = spelling::twin(name, &[&candidates, KEYWORDS].concat()) {
            return diagnostic.help(help).fix(span, twin);
        }
        if let Some(advice) =
            foreign::value_name(self.items, name).or_else(|| foreign::bare_method(self.items, name))
        {
            return advice.apply(diagnostic, span);
        }
        let diagnostic = self.output.findings.suggest(diagnostic, (name, span), candidates);
        if diagnostic.help.is_none() && spelling::is_mathematical(name) {
            return diagnostic.help("the library has nothing of this name; `spmd doc` lists what it has");
        }
        diagnostic
    }
}
