//! Visits the expressions directly inside an expression of the typed tree.

use crate::tree::{
    ArgumentValue, Assignee, Condition, Expr, ExprKind, Index, Place, Projection, Root, TextPart,
};

/// One walk, for shared or for unique references.
macro_rules! walk {
    ($children:ident, $helpers:ident $(, $mut:tt)?) => {
        impl Expr {
            /// Visits each expression directly inside this one, in the order of evaluation.
            pub fn $children<'e>(&'e $($mut)? self, visit: &mut dyn FnMut(&'e $($mut)? Expr)) {
                $helpers::expression(self, visit);
            }
        }

        mod $helpers {
            use super::*;

            type Visit<'a, 'e> = &'a mut dyn FnMut(&'e $($mut)? Expr);

            pub(super) fn expression<'e>(expr: &'e $($mut)? Expr, visit: Visit<'_, 'e>) {
                match &$($mut)? expr.kind {
                    ExprKind::Unit
                    | ExprKind::Bool(_)
                    | ExprKind::Integer(_)
                    | ExprKind::Float(_)
                    | ExprKind::None
                    | ExprKind::Local(_)
                    | ExprKind::Constant(_)
                    | ExprKind::Function(_)
                    | ExprKind::Break
                    | ExprKind::Continue
                    | ExprKind::Return(None)
                    | ExprKind::Error => {}
                    ExprKind::Field(only, _)
                    | ExprKind::Wrap(only)
                    | ExprKind::Unwrap(only)
                    | ExprKind::IsNone(only)
                    | ExprKind::Convert(only)
                    | ExprKind::Unary(_, only)
                    | ExprKind::Let(_, only)
                    | ExprKind::Return(Some(only)) => visit(only),
                    ExprKind::Coalesce(left, right)
                    | ExprKind::Binary(_, left, right)
                    | ExprKind::Compare(_, left, right)
                    | ExprKind::And(left, right)
                    | ExprKind::Or(left, right) => {
                        visit(left);
                        visit(right);
                    }
                    ExprKind::Array(all)
                    | ExprKind::Math(_, all)
                    | ExprKind::Variant(_, all)
                    | ExprKind::Block(all) => each(all, visit),
                    ExprKind::Text(parts) => {
                        for part in parts {
                            let TextPart::Value(value, spec) = part else { continue };
                            visit(value);
                            if let Some(spec) = spec {
                                each(&$($mut)? spec.width, visit);
                                each(&$($mut)? spec.precision, visit);
                            }
                        }
                    }
                    ExprKind::Closure(closure) => visit(&$($mut)? closure.body),
                    ExprKind::Construct(fields) => {
                        for (_, value) in fields {
                            visit(value);
                        }
                    }
                    ExprKind::Comprehension(comprehension) => {
                        for generator in &$($mut)? comprehension.generators {
                            visit(&$($mut)? generator.items);
                        }
                        each(&$($mut)? comprehension.filter, visit);
                        visit(&$($mut)? comprehension.element);
                    }
                    ExprKind::Index(base, all) => {
                        visit(base);
                        indexes(all, visit);
                    }
                    ExprKind::Call(_, arguments) => {
                        for argument in arguments {
                            match &$($mut)? argument.value {
                                ArgumentValue::Value(value) => visit(value),
                                ArgumentValue::Place(inner) => place(inner, visit),
                            }
                        }
                    }
                    ExprKind::CallValue(callee, arguments) => {
                        visit(callee);
                        each(arguments, visit);
                    }
                    ExprKind::If(test, then, otherwise) => {
                        condition(test, visit);
                        visit(then);
                        if let Some(otherwise) = otherwise {
                            visit(otherwise);
                        }
                    }
                    ExprKind::Match(subject, arms) => {
                        visit(subject);
                        for arm in arms {
                            each(&$($mut)? arm.guard, visit);
                            visit(&$($mut)? arm.body);
                        }
                    }
                    ExprKind::While(test, body) => {
                        condition(test, visit);
                        visit(body);
                    }
                    ExprKind::For(generators, body) => {
                        for generator in generators {
                            visit(&$($mut)? generator.items);
                        }
                        visit(body);
                    }
                    ExprKind::With(with) => {
                        visit(&$($mut)? with.epoch);
                        visit(&$($mut)? with.body);
                    }
                    ExprKind::Assign(left, value) => {
                        target(left, visit);
                        visit(value);
                    }
                    ExprKind::Update(left, _, value) => {
                        place(left, visit);
                        visit(value);
                    }
                }
            }

            fn each<'e>(all: impl IntoIterator<Item = &'e $($mut)? Expr>, visit: Visit<'_, 'e>) {
                all.into_iter().for_each(visit);
            }

            fn condition<'e>(condition: &'e $($mut)? Condition, visit: Visit<'_, 'e>) {
                let (Condition::Bool(value) | Condition::Let(_, value)) = condition;
                visit(value);
            }

            fn indexes<'e>(all: &'e $($mut)? [Index], visit: Visit<'_, 'e>) {
                for index in all {
                    match index {
                        Index::At(value) | Index::Range(value) => visit(value),
                        Index::Open(start, end) => {
                            each(start, visit);
                            each(end, visit);
                        }
                    }
                }
            }

            fn target<'e>(left: &'e $($mut)? Assignee, visit: Visit<'_, 'e>) {
                match left {
                    Assignee::Place(inner) => place(inner, visit),
                    Assignee::Tuple(parts) => {
                        for part in parts {
                            target(part, visit);
                        }
                    }
                    Assignee::Ignore => {}
                }
            }

            fn place<'e>(place: &'e $($mut)? Place, visit: Visit<'_, 'e>) {
                if let Root::Segment(segment) = &$($mut)? place.root {
                    visit(segment);
                }
                for step in &$($mut)? place.steps {
                    match step {
                        Projection::Field(_) => {}
                        Projection::Index(all) => indexes(all, visit),
                        Projection::Key { key, .. } => visit(key),
                    }
                }
            }
        }
    };
}

walk!(for_each_child, shared);
walk!(for_each_child_mut, unique, mut);
