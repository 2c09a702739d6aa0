//! Ends the checking of a body: fills in its types, reports those left unknown, and notes what it refers to.

use spmd_abi::Number;
use spmd_syntax::{Diagnostic, Span, error};

use super::BodyChecker;
use super::locals::Details;
use crate::dependencies::Mention;
use crate::index::{DotBase, LocalKind, LocalRecord};
use crate::library::LangItem;
use crate::tree::{
    self, ArgumentValue, Assignee, BinaryOp, Expr, ExprKind, Instance, Math, Parameter, Place, Projection,
};
use crate::types::Type;

/// The last walk over a body's tree.
struct Finisher<'f, 'a> {
    body: &'f mut BodyChecker<'a>,
    uses: Vec<Mention>,
    in_default: bool,
}

impl BodyChecker<'_> {
    /// Stores the function in the program, and gives its result type.
    pub(super) fn finish(
        mut self,
        mut parameters: Vec<Parameter>,
        result: Type,
        mut code: tree::Body,
    ) -> Type {
        for ty in std::mem::take(&mut self.valueless) {
            if self.types.is_open(&ty) {
                self.types.unify(&ty, &Type::Unit);
            }
        }
        self.review_requirements();
        let mut finisher = Finisher { body: &mut self, uses: Vec::new(), in_default: true };
        finisher.locals();
        for default in parameters.iter_mut().flat_map(|parameter| &mut parameter.default) {
            finisher.expression(default);
        }
        finisher.in_default = false;
        if let tree::Body::Code(code) = &mut code {
            finisher.expression(code);
        }
        let uses = finisher.uses;
        self.record();
        self.output.findings.incomplete |= self.incomplete;
        // A later entry at the prompt may yet use a variable.
        if !self.incomplete && self.locals.earlier.is_none() && !self.output.findings.options.allow_unused {
            self.warn_of_unused();
        }

        let result = self.final_type(&result);
        let locals = self.locals.all.into_iter().map(|(_, (local, _))| local).collect();
        let function = &mut self.output.program.functions[self.function];
        (function.parameters, function.result, function.locals, function.body) =
            (parameters, result.clone(), locals, code);
        self.output.uses.push((self.function, uses));
        result
    }

    /// Reports an integer literal that its type does not hold.
    pub(super) fn refuse_outside(&mut self, value: i128, number: Number, span: Span) {
        let (name, range) = (number.name(), number.range());
        if range.contains(&value) {
            return;
        }
        let label = format!("`{name}` goes from {} to {}", range.start(), range.end());
        let mut diagnostic = error!("type", "{value} does not fit in `{name}`").label(span, label);
        if number == Number::Int && value > 0 {
            diagnostic = diagnostic.help(format!(
                "a `u64` holds it: write `u64(…)` round it; the `int` with these 64 bits is `{}`",
                value as i64
            ));
        }
        self.report(diagnostic);
    }

    /// The type with `Error` for all that is unknown. An entry's result is a tuple that has no limit on its size.
    fn final_type(&mut self, ty: &Type) -> Type {
        if let Type::Tuple(_) = ty {
            return ty.map_parts(|part| self.final_type(part));
        }
        self.types.poison(ty);
        self.types.resolve(ty)
    }

    fn warn_of_unused(&mut self) {
        let is_unused = |details: &Details| details.form.kind == LocalKind::Variable && !details.used;
        for (local, _) in self.locals.all.values().filter(|(_, details)| is_unused(details)) {
            if self.output.findings.warns(local.span.file)
                && !local.name.starts_with('_')
                && local.ty != Type::Error
            {
                let warning = Diagnostic::warning("unused", format!("`{}` is never used", local.name))
                    .at(local.span)
                    .help("remove it, or write `_` in its place")
                    .fix(local.span, "_");
                self.output.findings.report(warning);
            }
        }
    }

    fn record(&mut self) {
        for (span, ty) in std::mem::take(&mut self.seen_types) {
            let record = (span, self.final_type(&ty), self.function);
            self.output.findings.records.types.push(record);
        }
        for (span, mut receiver) in std::mem::take(&mut self.seen_receivers) {
            if let DotBase::Value(ty, _) = &mut receiver {
                *ty = self.final_type(ty);
            }
            self.output.findings.records.receivers.push((span, receiver));
        }
        for (local, details) in self.locals.all.values() {
            let keyword = match details.form.kind {
                _ if !self.indexes(local.span) => continue,
                LocalKind::Temporary => continue,
                LocalKind::Variable if local.mutable => "var ",
                LocalKind::Variable | LocalKind::Payload => "let ",
                LocalKind::Parameter if local.mutable => "inout ",
                LocalKind::LazyParameter => "lazy ",
                _ => "",
            };
            let text = self.text(&local.ty);
            let declaration = format!("{keyword}{}: {text}", local.name);
            let inferred = (!details.form.annotated && local.ty != Type::Error).then_some(text);
            let record = LocalRecord {
                name: local.name.clone(),
                kind: details.form.kind,
                declaration,
                inferred,
                visible: details.visible,
            };
            self.output.findings.records.locals.insert(local.span, record);
        }
    }
}

impl Finisher<'_, '_> {
    /// Variables go first, since one of them is the best place to write a type that is missing.
    fn locals(&mut self) {
        for temporaries in [false, true] {
            for id in self.body.locals.all.keys() {
                let (local, details) = self.body.locals.get(id);
                let (mut ty, span) = (local.ty.clone(), local.span);
                let is_temporary = details.form.kind == LocalKind::Temporary;
                if is_temporary == temporaries {
                    let stand_in = self.body.locals.read(id, span);
                    self.fill(&mut ty, span, |body| {
                        if is_temporary {
                            body.undetermined(&stand_in, &stand_in.ty, "")
                        } else {
                            body.undetermined_local(id, &stand_in.ty)
                        }
                    });
                    if ty.contains(&|part| *part == Type::Error) {
                        self.body.excuse_pattern(id);
                    }
                    self.body.locals.all[id].0.ty = ty;
                }
            }
        }
    }

    fn expression(&mut self, expr: &mut Expr) {
        expr.for_each_child_mut(&mut |child| self.expression(child));
        let span = expr.span;
        match &mut expr.kind {
            ExprKind::Construct(_) if matches!(expr.ty, Type::Tuple(_)) => {
                expr.ty = self.body.final_type(&expr.ty)
            }
            ExprKind::Block(all)
                if expr.ty != Type::Unit && all.last().is_some_and(|last| last.ty != Type::Never) =>
            {
                expr.ty = self.body.final_type(&expr.ty);
            }
            _ => self.value_type(&mut expr.ty, span),
        }
        self.reach_math(expr);
        match &mut expr.kind {
            ExprKind::Integer(value) => self.integer(*value, &expr.ty, span),
            ExprKind::Float(value)
                if expr.ty == Type::Number(Number::F32) && (*value as f32).is_infinite() =>
            {
                let diagnostic = error!("type", "this number is too large for `f32`");
                self.body.report(diagnostic.label(span, "the largest is about 3.4e38"));
            }
            ExprKind::Constant(id) => {
                let function = self.body.output.program.constants[*id].value;
                self.uses.push(Mention {
                    instance: Instance { function, types: Vec::new() },
                    span,
                    default_in_default: false,
                });
            }
            ExprKind::Function(instance) => self.instance(instance, span, false),
            ExprKind::Call(instance, arguments) => {
                let uses_defaults =
                    arguments.len() < self.body.items.signature(instance.function).parameters.len();
                self.instance(instance, span, uses_defaults);
                for argument in arguments {
                    if let ArgumentValue::Place(place) = &mut argument.value {
                        self.place(place);
                    }
                }
            }
            ExprKind::With(with) => {
                self.instance(&mut with.open, span, false);
                self.instance(&mut with.close, span, false);
            }
            ExprKind::Assign(target, _) => self.target(target),
            ExprKind::Update(place, ..) => self.place(place),
            ExprKind::Convert(inner) => {
                let is_fractional =
                    matches!(expr.ty, Type::Number(Number::Float | Number::F32) | Type::Complex);
                let is_literal = matches!((&inner.kind, &inner.ty), (ExprKind::Integer(_), &Type::INT));
                if inner.ty == expr.ty || (is_fractional && is_literal) {
                    expr.kind = std::mem::replace(&mut inner.kind, ExprKind::Error);
                }
            }
            _ => {}
        }
    }

    fn integer(&mut self, value: i128, ty: &Type, span: Span) {
        let number = match *ty {
            Type::Number(number) if !number.is_float() => number,
            // Lowering checks any other against the type that the parameter stands for.
            Type::Parameter(_) if value < 0 => Number::Int,
            _ => return,
        };
        self.body.refuse_outside(value, number, span);
    }

    fn target(&mut self, target: &mut Assignee) {
        match target {
            Assignee::Place(place) => self.place(place),
            Assignee::Tuple(parts) => parts.iter_mut().for_each(|part| self.target(part)),
            Assignee::Ignore => {}
        }
    }

    fn place(&mut self, place: &mut Place) {
        self.value_type(&mut place.ty, place.span);
        for step in &mut place.steps {
            if let Projection::Key { position, set, .. } = step {
                self.instance(position, place.span, false);
                self.instance(set, place.span, false);
            }
        }
    }

    fn instance(&mut self, instance: &mut Instance, span: Span, uses_defaults: bool) {
        let signature = self.body.items.signature(instance.function);
        for (ty, generic) in instance.types.iter_mut().zip(&signature.generics) {
            self.fill(ty, span, |_| {
                error!("type", "cannot tell the `{}` of `{}`", generic.name, signature.name())
                    .label(span, "neither the arguments nor the result fix it")
            });
        }
        self.body.output.reach(instance.function);
        let lang = &self.body.items.lang;
        if lang.function(LangItem::Assert) == Some(instance.function) {
            lang.function(LangItem::ComparisonFailed).into_iter().for_each(|id| self.body.output.reach(id));
        }
        self.uses.push(Mention {
            instance: instance.clone(),
            span,
            default_in_default: self.in_default && uses_defaults,
        });
    }

    /// Sees to it that the library's code is checked for each elementary function that lowering will find here.
    fn reach_math(&mut self, expr: &Expr) {
        use LangItem::*;
        let (items, ty): (&[LangItem], _) = match &expr.kind {
            ExprKind::Math(Math::Exp, _) => (&[Exp, Sin, Cos], &expr.ty),
            ExprKind::Math(Math::Log, _) => (&[Log], &expr.ty),
            ExprKind::Math(Math::Sin, _) => (&[Sin], &expr.ty),
            ExprKind::Math(Math::Tanh, _) => (&[Tanh], &expr.ty),
            ExprKind::Math(Math::Cos, _) => (&[Cos], &expr.ty),
            ExprKind::Binary(BinaryOp::Power, ..) => (&[Power], &expr.ty),
            ExprKind::Update(_, BinaryOp::Power, value) => (&[Power], &value.ty),
            _ => return,
        };
        let (wide, narrow) = match if let Type::Array(element, _) = ty { element } else { ty } {
            Type::Number(Number::F32) if let Some(own) = items[0].for_f32() => (&[][..], Some(own)),
            Type::Number(number) if number.is_float() => (&items[..1], None),
            Type::Number(_) if !matches!(expr.kind, ExprKind::Update(..)) => return,
            _ => (items, items[0].for_f32()),
        };
        for id in wide.iter().copied().chain(narrow).filter_map(|item| self.body.items.lang.function(item)) {
            self.body.output.reach(id);
        }
    }

    fn value_type(&mut self, ty: &mut Type, span: Span) {
        let stand_in = Expr::new(ExprKind::Error, ty.clone(), span);
        self.fill(ty, span, |body| body.undetermined(&stand_in, &stand_in.ty, "nothing here fixes it"));
    }

    fn fill(&mut self, ty: &mut Type, span: Span, report: impl FnOnce(&BodyChecker) -> Diagnostic) {
        let body = &mut *self.body;
        let resolved = if body.is_too_large(ty, span) { Type::Error } else { body.types.resolve(ty) };
        if !resolved.contains(&|part| matches!(part, Type::Unknown(_))) {
            *ty = resolved;
            return;
        }
        if !body.incomplete {
            body.report(report(body));
        }
        *ty = body.final_type(&resolved);
    }
}
