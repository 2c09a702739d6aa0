//! Matches the arguments of a call with the parameters of what is called, and checks them.

use itertools::Itertools;
use spmd_abi::MAX_DIMENSIONS;
use spmd_syntax::{Diagnostic, Span, ast, error, wording};

use super::BodyChecker;
use super::mismatch::Reason;
use crate::index::{CallRecord, Symbol};
use crate::tree::{Argument, ArgumentValue, Expr, ExprKind, Place, TextPart};
use crate::types::Type;

/// A call as written.
#[derive(Clone, Copy)]
pub(super) struct CallSyntax<'s> {
    pub arguments: &'s [ast::Argument],
    pub brackets: Span,
    pub span: Span,
}

/// A function, a struct or a conversion, as its callers see it.
pub(super) struct Callable<'c> {
    pub name: &'c str,
    pub symbol: Option<Symbol>,
    /// `self` is among them.
    pub parameters: Vec<Formal<'c>>,
    /// 1 if the receiver gives the first parameter, and else 0.
    pub given: usize,
}

pub(super) struct Formal<'c> {
    pub name: &'c str,
    /// What an argument that names it refers to.
    pub symbol: Option<Symbol>,
    pub ty: Type,
    pub mode: ast::PassingMode,
    pub has_default: bool,
    pub rest: bool,
}

/// The arguments for one parameter: one, unless it takes the rest.
struct ArgumentGroup<'s> {
    parameter: usize,
    arguments: &'s [ast::Argument],
}

/// What `...D` arrives as.
pub(super) fn extents_type() -> Type {
    Type::Tuple(vec![Type::INT; MAX_DIMENSIONS].into())
}

impl<'c> Formal<'c> {
    pub fn plain(name: &'c str, ty: Type) -> Formal<'c> {
        Formal { name, symbol: None, ty, mode: ast::PassingMode::Value, has_default: false, rest: false }
    }
}

impl BodyChecker<'_> {
    /// Checks the arguments, and gives them in the order written, after the receiver if there is one.
    pub(super) fn arguments(
        &mut self,
        callee: &Callable,
        receiver: Option<ArgumentValue>,
        site: CallSyntax,
    ) -> Option<Vec<Argument>> {
        let groups = self.groups(callee, site)?;
        // A closure's parameters get their types from the other arguments, wherever those stand.
        let is_late =
            |group: &ArgumentGroup| matches!(group.arguments, [only] if self.needs_hint(&only.value));
        let order = groups.iter().enumerate().sorted_by_key(|(_, group)| is_late(group));
        let checked =
            order.map(|(position, group)| (position, group.parameter, self.group(callee, group, site)));
        let written =
            checked.sorted_by_key(|each| each.0).map(|(_, parameter, value)| Argument { parameter, value });
        let all: Vec<_> =
            receiver.map(|value| Argument { parameter: 0, value }).into_iter().chain(written).collect();
        let places: Vec<&Place> = all.iter().filter_map(Argument::place).collect();
        self.refuse_overlap(&places);
        for argument in &all {
            if !places.is_empty()
                && let (ArgumentValue::Value(value), ast::PassingMode::Lazy) =
                    (&argument.value, callee.parameters[argument.parameter].mode)
            {
                self.refuse_changes(value, &places);
            }
        }
        Some(all)
    }

    /// As `arguments`, for a callee that takes only values: each with the position of its parameter.
    pub(super) fn value_arguments(
        &mut self,
        callee: &Callable,
        site: CallSyntax,
    ) -> Option<Vec<(usize, Expr)>> {
        let all = self.arguments(callee, None, site)?.into_iter();
        all.map(|argument| match argument.value {
            ArgumentValue::Value(value) => Some((argument.parameter, value)),
            ArgumentValue::Place(_) => None,
        })
        .collect()
    }

    /// For a callee with typing rules of its own: the position of each argument's parameter, and its value.
    pub(super) fn untyped_arguments(
        &mut self,
        callee: &Callable,
        site: CallSyntax,
    ) -> Option<(Vec<usize>, Vec<Expr>)> {
        let positions = self.groups(callee, site)?.iter().map(|group| group.parameter).collect();
        let values = site.arguments.iter().map(|argument| {
            self.refuse_ampersand(argument, callee.name);
            self.value(&argument.value, None)
        });
        Some((positions, values.collect()))
    }

    /// Looks for errors inside the arguments of a call that cannot be made.
    pub(super) fn skip_arguments(&mut self, site: CallSyntax) -> Expr {
        for argument in site.arguments {
            self.infer(&argument.value, Some(&Type::Error));
        }
        self.failed = true;
        Expr::error(site.span)
    }

    pub(super) fn refuse_ampersand(&mut self, argument: &ast::Argument, callee: &str) {
        if argument.inout {
            let name = argument.name.as_ref().map(|name| format!("{} = ", name.text));
            let diagnostic = error!("mutability", "`{callee}` does not change this argument")
                .label(argument.span, "`&` is for `inout` parameters");
            let sign = Span { end: argument.value.span.start, ..argument.span };
            self.report(diagnostic.help("leave out the `&`").fix(sign, name.unwrap_or_default()));
        }
    }

    fn groups<'s>(&mut self, callee: &Callable, site: CallSyntax<'s>) -> Option<Vec<ArgumentGroup<'s>>> {
        if let Some(symbol) = callee.symbol
            && self.indexes(site.span)
        {
            let record = |each: &ast::Argument| (each.span, each.name.as_ref().map(|name| name.text.clone()));
            let arguments = site.arguments.iter().map(record);
            let call = CallRecord { callee: symbol, brackets: site.brackets, arguments: arguments.collect() };
            self.output.findings.records.calls.push(call);
        }
        // The parser has reported an argument by position after one by name, as while a second name is being typed.
        if !site.arguments.is_sorted_by_key(|argument| argument.name.is_some()) {
            self.skip_arguments(site);
            return None;
        }
        self.try_groups(callee, site)
            .map_err(|mut diagnostic| {
                diagnostic
                    .notes
                    .extend(self.declaration(callee).map(|text| format!("it is declared as `{text}`")));
                // While the parser is missing some of the call, what it has says little.
                if !site.arguments.iter().any(|argument| matches!(argument.value.kind, ast::ExprKind::Error))
                {
                    self.report(*diagnostic);
                }
                self.skip_arguments(site);
            })
            .ok()
    }

    fn try_groups<'s>(
        &mut self,
        callee: &Callable,
        site: CallSyntax<'s>,
    ) -> Result<Vec<ArgumentGroup<'s>>, Box<Diagnostic>> {
        let Callable { name, parameters, given, .. } = callee;
        let mut positional =
            &site.arguments[..site.arguments.iter().take_while(|each| each.name.is_none()).count()];
        let named = &site.arguments[positional.len()..];
        let mut groups = Vec::new();
        for (parameter, slot) in parameters.iter().enumerate().skip(*given) {
            if !slot.rest && positional.is_empty() {
                continue;
            }
            let (arguments, rest) = positional.split_at(if slot.rest { positional.len() } else { 1 });
            groups.push(ArgumentGroup { parameter, arguments });
            positional = rest;
        }
        if let (Some(first), Some(last)) = (positional.first(), positional.last()) {
            let most = if parameters.iter().any(|slot| slot.has_default) { "at most " } else { "" };
            let takes = wording::count_or_no(parameters.len() - given, "argument");
            let message = format!("`{name}` takes {most}{takes}, but this call has {}", site.arguments.len());
            return Err(Diagnostic::error("type", message)
                .label(first.span.to(last.span), "too many")
                .into());
        }
        for (argument, name) in named.iter().filter_map(|argument| Some((argument, argument.name.as_ref()?)))
        {
            let parameter = self.named_parameter(callee, name)?;
            if let Some(ArgumentGroup { arguments: [earlier, ..], .. }) =
                groups.iter().find(|group| group.parameter == parameter)
            {
                let diagnostic = error!("type", "`{}` is given twice", parameters[parameter].name);
                let diagnostic = diagnostic.label(argument.span, "again here");
                return Err(diagnostic.label(earlier.span, "first here").into());
            }
            groups.push(ArgumentGroup { parameter, arguments: std::slice::from_ref(argument) });
        }
        let mut is_given = vec![false; parameters.len()];
        groups.iter().for_each(|group| is_given[group.parameter] = true);
        let all = parameters.iter().zip(is_given).skip(*given);
        let missing = all.filter(|(slot, is_given)| !is_given && !slot.has_default);
        match wording::names(missing.map(|(slot, _)| slot.name)) {
            missing if missing.is_empty() => Ok(groups),
            missing => Err(error!("type", "this call of `{name}` lacks {missing}").at(site.span).into()),
        }
    }

    fn named_parameter(&mut self, callee: &Callable, name: &ast::Name) -> Result<usize, Box<Diagnostic>> {
        let nameable =
            || callee.parameters.iter().enumerate().skip(callee.given).filter(|(_, slot)| !slot.rest);
        if let Some((position, slot)) = nameable().find(|(_, slot)| slot.name == name.text) {
            slot.symbol.inspect(|&symbol| self.refer(name.span, symbol));
            return Ok(position);
        }
        let what = if matches!(callee.symbol, Some(Symbol::Definition(_))) { "field" } else { "parameter" };
        let diagnostic = error!("name", "`{}` has no {what} `{}`", callee.name, name.text).at(name.span);
        let names = nameable().map(|(_, slot)| slot.name);
        Err(self.output.findings.suggest(diagnostic, (&name.text, name.span), names).into())
    }

    fn declaration(&self, callee: &Callable) -> Option<String> {
        match callee.symbol? {
            Symbol::Function(id) => Some(self.items.signature_text(self.items.signature(id))),
            Symbol::Definition(id) => Some(self.items.definition_text(id)),
            _ => None,
        }
    }

    fn group(&mut self, callee: &Callable, group: &ArgumentGroup, site: CallSyntax) -> ArgumentValue {
        let slot = &callee.parameters[group.parameter];
        let reason = Reason::Argument {
            callee: callee.name,
            parameter: slot.name,
            is_lazy: slot.mode == ast::PassingMode::Lazy,
        };
        if slot.mode != ast::PassingMode::Inout {
            group.arguments.iter().for_each(|argument| self.refuse_ampersand(argument, callee.name));
        }
        let check = |body: &mut Self| match group.arguments {
            [only] if !slot.rest => body.check(&only.value, &slot.ty, reason),
            all if slot.ty == Type::Str => body.joined(all, site.brackets),
            all => body.extents(all, &slot.ty, callee.name, site.brackets),
        };
        match (slot.mode, group.arguments) {
            (ast::PassingMode::Inout, [only]) => self.inout_argument(only, slot, callee.name),
            (ast::PassingMode::Lazy, _) => {
                ArgumentValue::Value(self.with_flow(Err("a `lazy` argument"), check))
            }
            _ => ArgumentValue::Value(check(self)),
        }
    }

    fn inout_argument(&mut self, argument: &ast::Argument, slot: &Formal, callee: &str) -> ArgumentValue {
        let value = self.value(&argument.value, None);
        let span = value.span;
        let reason = Reason::Argument { callee, parameter: slot.name, is_lazy: false };
        let value = self.coerce_exactly(value, &slot.ty, reason);
        let Some(place) = self.place(value, &format!("`{callee}` changes")) else {
            return ArgumentValue::Value(Expr::error(span));
        };
        if !argument.inout {
            let diagnostic = error!("mutability", "`{callee}` changes this argument, so it needs a `&`")
                .label(span, format!("`{}` is an `inout` parameter", slot.name))
                .help("put `&` in front of it")
                .fix(Span { end: span.start, ..span }, "&");
            self.report(diagnostic);
        }
        ArgumentValue::Place(place)
    }

    /// The arguments of `...str`.
    fn joined(&mut self, arguments: &[ast::Argument], span: Span) -> Expr {
        let mut parts = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let separator = (position > 0).then(|| TextPart::Literal(" ".into()));
            let shown = match self.shown(&argument.value) {
                Expr { kind: ExprKind::Text(inner), .. } => inner,
                value => vec![TextPart::Value(value, None)],
            };
            for part in separator.into_iter().chain(shown) {
                match (parts.last_mut(), part) {
                    (Some(TextPart::Literal(text)), TextPart::Literal(more)) => text.push_str(&more),
                    (_, part) => parts.push(part),
                }
            }
        }
        Expr::new(ExprKind::Text(parts), Type::Str, span)
    }

    /// The arguments of `...D`.
    fn extents(&mut self, arguments: &[ast::Argument], dimensions: &Type, callee: &str, span: Span) -> Expr {
        let reason = Reason::Argument { callee, parameter: "extent", is_lazy: false };
        let mut extents: Vec<_> =
            arguments.iter().map(|argument| self.check(&argument.value, &Type::INT, reason)).collect();
        let count = extents.len();
        if !(1..=MAX_DIMENSIONS).contains(&count)
            || !self.types.unify(dimensions, &Type::Dimensions(count as u8))
        {
            let diagnostic =
                error!("type", "`{callee}` takes one extent for each dimension, from one to four");
            let label = format!("this call has {}", wording::count_or_no(count, "extent"));
            return self.fail(span, diagnostic.label(span, label));
        }
        extents.resize(MAX_DIMENSIONS, Expr::new(ExprKind::Integer(1), Type::INT, span));
        Expr::new(ExprKind::Construct(extents.into_iter().enumerate().collect()), extents_type(), span)
    }
}
