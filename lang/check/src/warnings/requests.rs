//! Finds requests that are begun and never waited for.

use rustc_hash::FxHashSet;
use spmd_syntax::{Diagnostic, Span};

use super::first_argument;
use crate::findings::Findings;
use crate::items::Items;
use crate::library::LangItem;
use crate::tree::{ArgumentValue, Expr, ExprKind, Function, LocalId, Pattern, Place, Root};
use crate::types::Type;

struct RequestSearch<'a> {
    items: &'a Items,
    /// Each call that begins a request, with the variable that it goes into, if any.
    begun: Vec<(Span, Option<LocalId>)>,
    /// The variables that something is done with that might finish a request in them.
    handled: FxHashSet<LocalId>,
}

pub(super) fn warn(items: &Items, function: &Function, body: &Expr, findings: &mut Findings) {
    let mut search = RequestSearch { items, begun: Vec::new(), handled: FxHashSet::default() };
    search.handled.extend(function.parameters.iter().map(|parameter| parameter.local));
    search.expression(body);
    for (span, holder) in search.begun {
        let warning = Diagnostic::warning("unfinished-request", "this request is never waited for");
        findings.report(match holder {
            None => warning
                .label(span, "it is begun and dropped")
                .help("keep it in a variable, and call its `.wait()`"),
            Some(local) if search.handled.contains(&local) => continue,
            Some(local) => {
                let local = &function.locals[local];
                let help = match local.ty {
                    Type::Array(..) => format!("call `wait_all({})`", local.name),
                    _ => format!("call `{}.wait()`, also after a `test` that is true", local.name),
                };
                warning.label(span, "it is begun here").label(local.span, "and only kept here").help(help)
            }
        });
    }
}

impl RequestSearch<'_> {
    fn expression(&mut self, expr: &Expr) {
        match &expr.kind {
            ExprKind::Local(local) => _ = self.handled.insert(*local),
            ExprKind::Let(Pattern::Bind(local), value) => self.store(value, Some(*local)),
            ExprKind::Let(Pattern::Ignore, value) => self.store(value, None),
            ExprKind::Block(all) => {
                let statements = all.len().saturating_sub(usize::from(expr.ty != Type::Unit));
                all[..statements].iter().for_each(|statement| self.store(statement, None));
            }
            ExprKind::Call(instance, arguments) => {
                let values: Vec<_> = arguments.iter().map(|argument| &argument.value).collect();
                match (self.items.lang.of_function(instance.function), &values[..]) {
                    (Some(LangItem::RequestTest), _)
                        if matches!(
                            first_argument(arguments),
                            Some(Expr { kind: ExprKind::Local(_), .. })
                        ) =>
                    {
                        return;
                    }
                    (
                        Some(LangItem::ArrayPush),
                        [
                            ArgumentValue::Place(Place { root: Root::Local(local), .. }),
                            ArgumentValue::Value(item),
                        ],
                    ) => {
                        self.store(item, Some(*local));
                    }
                    _ => self.handled.extend(values.iter().filter_map(|value| match value {
                        ArgumentValue::Place(Place { root: Root::Local(local), .. }) => Some(*local),
                        _ => None,
                    })),
                }
            }
            _ => {}
        }
        expr.for_each_child(&mut |child| self.expression(child));
    }

    fn store(&mut self, value: &Expr, holder: Option<LocalId>) {
        match &value.kind {
            ExprKind::Array(items) => items.iter().for_each(|item| self.store(item, holder)),
            ExprKind::Comprehension(comprehension) => self.store(&comprehension.element, holder),
            ExprKind::Call(instance, _) => {
                // A function that only passes a request on has a type parameter for its result, or is the user's.
                let signature = self.items.signature(instance.function);
                if let Some([result]) = self.items.lang.arguments(&signature.result, LangItem::Request)
                    && self.items.in_library(&signature.origin)
                    && (*result != Type::Unit || signature.attributes.is_collective)
                {
                    self.begun.push((value.span, holder));
                }
            }
            _ => {}
        }
    }
}
