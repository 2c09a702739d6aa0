//! Places: what can be assigned to or passed with `&`.
//!
//! A place is first checked as the expression that reads it, and then taken apart.

use spmd_syntax::{Diagnostic, Span, ast, error};

use super::BodyChecker;
use super::mismatch::Reason;
use crate::index::LocalKind;
use crate::items::Namespace;
use crate::library::LangItem;
use crate::tree::{
    Argument, ArgumentValue, Assignee, Expr, ExprKind, Index, Instance, LocalId, Place, Projection, Root,
};
use crate::types::Type;

const ASSIGNS: &str = "this assignment changes";

impl BodyChecker<'_> {
    pub(super) fn assign(&mut self, target: &ast::Expr, value: &ast::Expr, span: Span) -> Expr {
        let (target, ty) = self.target(target);
        let value = self.infer(value, Some(&ty));
        let place = match &target {
            Assignee::Place(place) => Some(&**place),
            _ => None,
        };
        let value = match self.try_coerce(value, &ty) {
            Ok(value) => value,
            Err(value) => match (place.filter(|place| is_slice(place)), self.types.head(&ty)) {
                (Some(_), Type::Array(element, _)) if self.would_convert(&value.ty, &element) => {
                    self.coerce(value, &element, Reason::Plain)
                }
                _ => self.mismatch(&value, &ty, Reason::Assignment(place.and_then(whole_variable))),
            },
        };
        Expr::new(ExprKind::Assign(target, Box::new(value)), Type::Unit, span)
    }

    /// `target += value`.
    pub(super) fn update(
        &mut self,
        target: &ast::Expr,
        operator: ast::BinaryOp,
        value: &ast::Expr,
        span: Span,
    ) -> Expr {
        let failed = Expr::new(ExprKind::Error, Type::Unit, span);
        let current = self.value(target, None);
        let stand_in = Expr::new(ExprKind::Unit, current.ty.clone(), current.span);
        let place = self.place(current, ASSIGNS);
        let value = self.value(value, None);
        let Some(place) = place else { return failed };
        let result = self.arithmetic(operator, [stand_in, value], span);
        if !self.types.unify(&result.ty, &place.ty) {
            let (symbol, own, found) = (operator.symbol(), self.text(&place.ty), self.text(&result.ty));
            let mut diagnostic =
                error!("type", "`{symbol}=` gives `{found}` here, which a place of type `{own}` cannot hold")
                    .at(span);
            diagnostic = match self.quotient(&result) {
                Some(division) if division == span => {
                    diagnostic.help("write `//=` to divide integers and round down")
                }
                _ => self.blame_quotient(diagnostic, &result),
            };
            if let Some(local) = whole_variable(&place) {
                diagnostic = self.point_at_declaration(diagnostic, local, &result.ty);
            }
            self.report(diagnostic);
        }
        match result.kind {
            ExprKind::Binary(kind, _, value) => {
                Expr::new(ExprKind::Update(Box::new(place), kind, value), Type::Unit, span)
            }
            _ => failed,
        }
    }

    /// The place that `expr` reads. `change` says, as a subject and a verb, what would write to it.
    pub(super) fn place(&mut self, mut expr: Expr, change: &str) -> Option<Place> {
        let (ty, span) = (expr.ty.clone(), expr.span);
        let mut steps = Vec::new();
        let root = loop {
            expr = match expr.kind {
                ExprKind::Local(local) => {
                    break self.writable(local, expr.span, change).then_some(Root::Local(local))?;
                }
                ExprKind::Field(base, position) if self.is_writable_field(&base, change) => {
                    steps.push(Projection::Field(position));
                    *base
                }
                ExprKind::Index(base, indexes)
                    if !self.items.lang.is(&self.types.head(&base.ty), LangItem::Remote) =>
                {
                    steps.push(Projection::Index(indexes));
                    if self.items.lang.is(&self.types.head(&base.ty), LangItem::Segment) {
                        break Root::Segment(*base);
                    }
                    *base
                }
                ExprKind::Call(instance, arguments) if self.reads_map(&instance) => {
                    let (map, step) = self.key_step(arguments)?;
                    steps.push(step);
                    map
                }
                ExprKind::Error | ExprKind::Field(..) => return None,
                _ => {
                    self.report(self.not_a_place(&expr.kind, expr.span, change));
                    return None;
                }
            };
        };
        steps.reverse();
        Some(Place { root, steps, ty, span })
    }

    /// Reports two of a call's `&` arguments that may be the same memory.
    pub(super) fn refuse_overlap(&mut self, places: &[&Place]) {
        for (position, second) in places.iter().enumerate() {
            if let Some(first) = places[..position].iter().find(|first| overlap(first, second)) {
                let diagnostic = error!("mutability", "two arguments that this call changes overlap")
                    .label(second.span, "this is changed")
                    .label(first.span, "and so is this")
                    .note("parts of one array count as overlapping, whatever their indexes")
                    .help("pass a copy in a `var` and assign it back afterwards; to swap, write `(a[i], a[j]) = (a[j], a[i])`");
                return self.report(diagnostic);
            }
        }
    }

    /// A `lazy` argument is evaluated while the callee has the `lent` places, whose return would undo a change to them.
    pub(super) fn refuse_changes(&mut self, expr: &Expr, lent: &[&Place]) {
        for changed in changed_by(expr).into_iter().filter(|place| matches!(place.root, Root::Local(_))) {
            if let Some(first) = lent.iter().find(|first| overlap(first, changed)) {
                let diagnostic = error!("mutability", "a `lazy` argument changes what the call is changing")
                    .label(changed.span, "this is changed during the call")
                    .label(first.span, "which has been given this")
                    .help("evaluate the argument first, with `let`");
                self.report(diagnostic);
            }
        }
        expr.for_each_child(&mut |child| self.refuse_changes(child, lent));
    }

    fn target(&mut self, syntax: &ast::Expr) -> (Assignee, Type) {
        match &syntax.unparenthesised().kind {
            ast::ExprKind::Name(name) if name == "_" => {
                let ty = self.unknown();
                (Assignee::Ignore, ty)
            }
            ast::ExprKind::Name(name)
                if !self.locals.has(name)
                    && self.items.lookup(self.scope, Namespace::Values, name).is_none() =>
            {
                self.undeclared_target(name, syntax.span);
                (Assignee::Ignore, Type::Error)
            }
            ast::ExprKind::Tuple(parts) if !parts.is_empty() => {
                let (targets, types): (_, Vec<_>) = parts.iter().map(|part| self.target(part)).unzip();
                (Assignee::Tuple(targets), Type::Tuple(types.into()))
            }
            _ => {
                let current = self.value(syntax, None);
                self.place(current, ASSIGNS).map_or((Assignee::Ignore, Type::Error), |place| {
                    let ty = place.ty.clone();
                    (Assignee::Place(Box::new(place)), ty)
                })
            }
        }
    }

    fn reads_map(&self, instance: &Instance) -> bool {
        self.items.lang.function(LangItem::MapValue) == Some(instance.function)
    }

    /// Gives the map too.
    fn key_step(&mut self, arguments: Vec<Argument>) -> Option<(Expr, Projection)> {
        let values: Vec<_> = arguments.into_iter().map(|argument| argument.value).collect();
        let [ArgumentValue::Value(map), ArgumentValue::Value(key)] = <[_; 2]>::try_from(values).ok()? else {
            return None;
        };
        let ty = self.types.head(&map.ty);
        let (position, set) =
            (self.lang_method(&ty, LangItem::MapPosition)?, self.lang_method(&ty, LangItem::MapSet)?);
        Some((map, Projection::Key { key, position, set }))
    }

    /// The fields of a library type that has hidden ones depend on those, so only the library may write them.
    fn is_writable_field(&mut self, base: &Expr, change: &str) -> bool {
        let ty = self.types.head(&base.ty);
        let Type::Named(id, _) = ty else { return true };
        let all = self.items.definition(id).fields.as_ref().map_or(0, Vec::len);
        let is_open = self.items.visible_fields(id, self.in_library()).count() == all
            || self.items.lang.is(&ty, LangItem::Range);
        if !is_open {
            let message = format!("the fields of `{}` can only be read", self.text(&ty));
            self.report(Diagnostic::error("mutability", message).label(base.span, format!("{change} one")));
        }
        is_open
    }

    fn writable(&mut self, id: LocalId, span: Span, change: &str) -> bool {
        let (local, details) = self.locals.get(id);
        let name = &local.name;
        let copy = format!("work on a copy: `var {name} = {name}`");
        let (why, help) = match details.form.kind {
            _ if self.locals.is_captured_here(id) => (
                "a closure has its own copy, which it can only read",
                "give the new value as the closure's result".into(),
            ),
            LocalKind::Parameter if self.locals.in_default => ("a default can only read it", copy),
            _ if local.mutable => return true,
            LocalKind::Variable => ("it is declared with `let`", "declare it with `var`".into()),
            LocalKind::Parameter if name == "self" => {
                ("the method can only read it", "declare it as `inout self`".into())
            }
            LocalKind::Parameter => (
                "a parameter can only be read",
                format!("declare it as `inout {name}` and pass it with `&`, or {copy}"),
            ),
            LocalKind::Item => (
                "it is a copy of the item",
                "to change an array, go over its indexes: `for i in 0..a.len`; to count by hand, use `while`"
                    .into(),
            ),
            _ => ("it can only be read", copy),
        };
        let mut diagnostic = error!("mutability", "`{name}` cannot be changed: {why}")
            .label(span, format!("{change} it"))
            .label(local.span, "declared here")
            .help(help);
        if let Some(statement) = details.form.statement
            && !local.mutable
            && !self.locals.is_captured_here(id)
        {
            diagnostic =
                diagnostic.fix(Span { end: statement.start + "let".len() as u32, ..statement }, "var");
        }
        self.report(diagnostic);
        false
    }

    fn not_a_place(&self, kind: &ExprKind, span: Span, change: &str) -> Diagnostic {
        let (message, help) = match kind {
            ExprKind::Constant(id) => {
                let name = &self.output.program.constants[*id].name;
                (
                    format!("the constant `{name}` cannot be changed"),
                    format!("work on a copy: `var copy = {name}`"),
                )
            }
            ExprKind::Call(instance, arguments)
                if self.items.signature(instance.function).syntax().getter =>
            {
                let name = self.items.signature(instance.function).name();
                let help = match arguments.is_empty() {
                    true => format!("to have a variable of that name, declare it: `var {name} = …`"),
                    false => "it is worked out each time; keep a copy in a `var` to change that".into(),
                };
                (format!("`{name}` can only be read"), help)
            }
            ExprKind::Index(..) => (
                "remote memory cannot be assigned to".into(),
                "write to it with `.put(value)`, inside an epoch".into(),
            ),
            ExprKind::Block(all)
                if matches!(all.last(), Some(Expr { kind: ExprKind::Comprehension(_), .. })) =>
            {
                (
                    "an array of indexes picks a copy, which is not a place".into(),
                    "change each element in a loop: `for i in indexes { a[i] = … }`".into(),
                )
            }
            ExprKind::Unwrap(_) => (
                "the value inside an optional cannot be changed in place".into(),
                "take it out into a `var`, change that, and assign it back".into(),
            ),
            _ => {
                ("this is a value, not a place that can be changed".into(), "keep it in a `var` first".into())
            }
        };
        Diagnostic::error("mutability", message).label(span, format!("{change} it")).help(help)
    }
}

fn is_slice(place: &Place) -> bool {
    matches!(place.steps.last(), Some(Projection::Index(indexes)) if indexes.iter().any(|index| !matches!(index, Index::At(_))))
}

fn whole_variable(place: &Place) -> Option<LocalId> {
    match place.root {
        Root::Local(local) if place.steps.is_empty() => Some(local),
        _ => None,
    }
}

/// The places that the expression itself writes, leaving its operands aside.
fn changed_by(expr: &Expr) -> Vec<&Place> {
    fn places(target: &Assignee) -> Vec<&Place> {
        match target {
            Assignee::Place(place) => vec![place],
            Assignee::Tuple(parts) => parts.iter().flat_map(places).collect(),
            Assignee::Ignore => Vec::new(),
        }
    }
    match &expr.kind {
        ExprKind::Assign(target, _) => places(target),
        ExprKind::Update(place, ..) => vec![place],
        ExprKind::Call(_, arguments) => arguments.iter().filter_map(Argument::place).collect(),
        _ => Vec::new(),
    }
}

fn overlap(a: &Place, b: &Place) -> bool {
    let variable = |place: &Place| match place.root {
        Root::Local(local) | Root::Segment(Expr { kind: ExprKind::Local(local), .. }) => Some(local),
        Root::Segment(_) => None,
    };
    let field =
        |step: &Projection| if let Projection::Field(position) = step { Some(*position) } else { None };
    let mut fields = a.steps.iter().map_while(field).zip(b.steps.iter().map_while(field));
    variable(a).is_some() && variable(a) == variable(b) && fields.all(|(a, b)| a == b)
}
