//! Calls of functions, methods, structs and function values.

use std::sync::Arc;

use spmd_syntax::{Diagnostic, Span, ast, error, wording};

use super::BodyChecker;
use super::arguments::{CallSyntax, Callable, Formal};
use super::mismatch::Reason;
use super::requirement::Need;
use crate::bounds::TypeParameter;
use crate::index::Symbol;
use crate::items::Namespace;
use crate::library::{Intrinsic, LangItem};
use crate::tree::{Argument, ArgumentValue, Expr, ExprKind, FunctionId, Instance};
use crate::types::{DefinitionId, Type};

impl BodyChecker<'_> {
    pub(super) fn call(
        &mut self,
        callee: &ast::Expr,
        arguments: &[ast::Argument],
        brackets: Span,
        span: Span,
    ) -> Expr {
        let site = CallSyntax { arguments, brackets, span };
        match &callee.kind {
            ast::ExprKind::Name(name) if !self.locals.has(name) => {
                match self.items.lookup(self.scope, Namespace::Values, name) {
                    Some(symbol) => {
                        self.refer(callee.span, symbol);
                        self.call_item(symbol, callee, site)
                    }
                    None => self.call_builtin(name, callee.span, site),
                }
            }
            ast::ExprKind::Member(base, name) => match self.module_item(base, name) {
                Some(Some(symbol)) => self.call_item(symbol, callee, site),
                Some(None) => self.skip_arguments(site),
                None => self.method(base, name, site),
            },
            _ => {
                let callee = self.value(callee, None);
                self.call_value(callee, site)
            }
        }
    }

    /// A getter is called with a site that has no arguments.
    pub(super) fn call_function(&mut self, id: FunctionId, receiver: Option<Expr>, site: CallSyntax) -> Expr {
        let signature = self.items.signature(id);
        let syntax = signature.syntax();
        let name = syntax.name.text.as_str();
        let types = self.types.instantiate(&signature.generics);
        let slots = syntax.parameters.iter().zip(&signature.parameters).map(|(parameter, ty)| Formal {
            name: &parameter.name.text,
            symbol: Some(Symbol::Local(parameter.name.span)),
            ty: ty.substitute(&types),
            mode: parameter.mode,
            has_default: parameter.default.is_some(),
            rest: parameter.rest,
        });
        let given = usize::from(receiver.is_some());
        let symbol = (!syntax.getter).then_some(Symbol::Function(id));
        let callee = Callable { name, symbol, parameters: slots.collect(), given };
        if let Some(diagnostic) = self.buffer_given(id, site).or_else(|| self.called_as_in_python(id, site)) {
            self.report(diagnostic);
            return self.skip_arguments(site);
        }
        self.warn_of_placeholders(id, site);
        if let Some(Intrinsic::Elementwise(math)) = signature.attributes.intrinsic {
            return self.math(math, &callee, site);
        }
        let receiver = receiver.map(|receiver| {
            // With `Self`, the parameter's type says nothing of the `impl`'s own type parameters.
            signature.owner().inspect(|owner| _ = self.converts(&receiver.ty, &owner.substitute(&types)));
            self.receiver(receiver, &callee)
        });
        let Some(arguments) = self.arguments(&callee, receiver, site) else { return Expr::error(site.span) };
        let declared = |argument: &Argument| &signature.parameters[argument.parameter];
        let sources: Vec<_> =
            arguments.iter().map(|argument| (declared(argument), argument_span(argument))).collect();
        self.require_bounds(name, &signature.generics, &types, &sources, site.span);
        let result = signature.result.substitute(&types);
        Expr::new(ExprKind::Call(Instance { function: id, types }, arguments), result, site.span)
    }

    pub(super) fn call_value(&mut self, callee: Expr, site: CallSyntax) -> Expr {
        if self.types.is_open(&callee.ty) {
            let parameters = site.arguments.iter().map(|_| self.unknown()).collect();
            let ty = Type::Function(parameters, Arc::new(self.unknown()));
            self.types.unify(&callee.ty, &ty);
        }
        let name = match callee.kind {
            ExprKind::Local(local) => self.locals.get(local).0.name.clone(),
            _ => "the function".into(),
        };
        let (parameters, result) = match self.types.head(&callee.ty) {
            Type::Function(parameters, result) if parameters.len() == site.arguments.len() => {
                (parameters, result)
            }
            Type::Error => return self.skip_arguments(site),
            other => {
                self.report(self.not_callable(&callee, &other, &name, site));
                return self.skip_arguments(site);
            }
        };
        let arguments = site.arguments.iter().zip(parameters.iter()).map(|(argument, ty)| {
            if let Some(name) = &argument.name {
                let diagnostic = error!("name", "a function value takes its arguments by position");
                self.report(diagnostic.label(name.span, "its type has no names for them"));
            }
            self.refuse_ampersand(argument, &name);
            let reason = Reason::Argument { callee: &name, parameter: "argument", is_lazy: false };
            self.check(&argument.value, ty, reason)
        });
        let arguments = arguments.collect();
        Expr::new(ExprKind::CallValue(Box::new(callee), arguments), Type::clone(&result), site.span)
    }

    /// Checks the type arguments of `name`. Each is blamed on the first of the `sources` whose declared type mentions it.
    pub(super) fn require_bounds(
        &mut self,
        name: &str,
        generics: &[TypeParameter],
        types: &[Type],
        sources: &[(&Type, Span)],
        span: Span,
    ) {
        for (position, (generic, ty)) in
            generics.iter().zip(types).enumerate().filter(|(_, (generic, _))| !generic.bounds.is_empty())
        {
            let parameter = Type::Parameter(position as u32);
            let source = sources.iter().find(|(declared, _)| declared.contains(&|part| *part == parameter));
            let span = source.map_or(span, |(_, span)| *span);
            if !generic.bounds.iter().all(|&bound| self.require(ty, Need::Bound(bound, name.into()), span)) {
                break;
            }
        }
    }

    fn call_item(&mut self, symbol: Symbol, callee: &ast::Expr, site: CallSyntax) -> Expr {
        match symbol {
            // In a function that shares a struct's name, that name builds the struct.
            Symbol::Function(id)
                if id == self.function
                    && self.in_library()
                    && let name = self.items.signature(id).name()
                    && let Some(Symbol::Definition(ty)) =
                        self.items.lookup(self.scope, Namespace::Types, name) =>
            {
                self.construct(ty, site)
            }
            Symbol::Function(id) if !self.items.signature(id).syntax().getter => {
                self.call_function(id, None, site)
            }
            Symbol::Definition(id) => self.construct(id, site),
            _ => {
                let value = self.item(symbol, None, callee);
                self.call_value(value, site)
            }
        }
    }

    fn construct(&mut self, id: DefinitionId, site: CallSyntax) -> Expr {
        let definition = self.items.definition(id);
        let name = definition.name.as_str();
        if definition.is_enum {
            let diagnostic = error!("type", "an enum is built from one of its variants").at(site.span);
            self.report(Diagnostic { help: self.variant_example(id), ..diagnostic });
            return self.skip_arguments(site);
        }
        let visible = self.items.visible_fields(id, self.in_library()).count();
        let Some(fields) = definition.fields.as_ref().filter(|fields| fields.len() == visible) else {
            let help = if self.items.lang.definition(LangItem::Range) == Some(id) {
                "a range is written `a..b`".into()
            } else {
                format!("`spmd doc {name}` says what gives one")
            };
            self.report(error!("type", "a `{name}` cannot be built from its parts").at(site.span).help(help));
            return self.skip_arguments(site);
        };
        let defaults = definition.constructor.map(|id| &self.items.signature(id).syntax().parameters);
        let types = self.types.instantiate(&definition.generics);
        let slots = fields.iter().enumerate().map(|(position, field)| Formal {
            symbol: Some(Symbol::Field(id, position)),
            has_default: defaults.is_some_and(|all| all[position].default.is_some()),
            ..Formal::plain(&field.name, field.ty.substitute(&types))
        });
        let callee =
            Callable { name, symbol: Some(Symbol::Definition(id)), parameters: slots.collect(), given: 0 };
        if let Some(values) = self.value_arguments(&callee, site) {
            let sources: Vec<_> =
                values.iter().map(|(position, value)| (&fields[*position].ty, value.span)).collect();
            self.require_bounds(name, &definition.generics, &types, &sources, site.span);
            let ty = Type::Named(id, types.as_slice().into());
            let Some(function) = definition.constructor.filter(|_| values.len() < fields.len()) else {
                return Expr::new(ExprKind::Construct(values), ty, site.span);
            };
            let arguments = values
                .into_iter()
                .map(|(parameter, value)| Argument { parameter, value: ArgumentValue::Value(value) });
            return Expr::new(
                ExprKind::Call(Instance { function, types }, arguments.collect()),
                ty,
                site.span,
            );
        }
        Expr::new(ExprKind::Error, Type::Named(id, types.into()), site.span)
    }

    fn receiver(&mut self, receiver: Expr, callee: &Callable) -> ArgumentValue {
        let (slot, span) = (&callee.parameters[0], receiver.span);
        if slot.mode != ast::PassingMode::Inout {
            return ArgumentValue::Value(self.coerce(receiver, &slot.ty, Reason::Plain));
        }
        let receiver = self.coerce_exactly(receiver, &slot.ty, Reason::Plain);
        self.place(receiver, &format!("`{}` changes", callee.name))
            .map_or(ArgumentValue::Value(Expr::error(span)), ArgumentValue::Place)
    }

    fn not_callable(&self, callee: &Expr, ty: &Type, name: &str, site: CallSyntax) -> Diagnostic {
        let text = self.text(ty);
        if let Type::Function(parameters, _) = ty {
            let takes = wording::count_or_no(parameters.len(), "argument");
            return error!("type", "this function takes {takes}, but the call has {}", site.arguments.len())
                .at(site.brackets)
                .label(callee.span, format!("this is `{text}`"));
        }
        let diagnostic = error!("type", "a value of type `{text}` cannot be called")
            .label(callee.span, "this is not a function");
        match (&callee.kind, self.items.lookup(self.scope, Namespace::Values, name)) {
            (ExprKind::Call(getter, _), _)
                if self.items.signature(getter.function).syntax().getter && site.arguments.is_empty() =>
            {
                error!("type", "`{}` is used without brackets", self.items.signature(getter.function).name())
                    .label(site.brackets, format!("it is already `{text}`"))
                    .help("leave them out")
                    .fix(site.brackets, "")
            }
            (ExprKind::Local(local), Some(Symbol::Function(id)))
                if !self.items.signature(id).syntax().getter =>
            {
                let label = format!("this variable hides the function `{name}`");
                diagnostic.label(self.locals.get(*local).0.span, label).help("give the variable another name")
            }
            _ if site.arguments.is_empty() => {
                diagnostic.help("leave out the brackets").fix(site.brackets, "")
            }
            _ if matches!(ty, Type::Array(..)) => {
                diagnostic.help("an array is indexed with square brackets: `a[i]`")
            }
            _ => diagnostic,
        }
    }
}

fn argument_span(argument: &Argument) -> Span {
    match &argument.value {
        ArgumentValue::Value(value) => value.span,
        ArgumentValue::Place(place) => place.span,
    }
}
