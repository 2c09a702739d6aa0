//! Verifies what the typed tree promises about a program without errors.

use crate::tree::*;
use crate::types::Type;

struct Verifier<'a> {
    program: &'a Program,
    function: &'a Function,
    /// Of the innermost closure or function.
    result: Type,
}

pub(super) fn verify(program: &Program) {
    for function in program.functions.values() {
        let mut verifier = Verifier { program, function, result: function.result.clone() };
        function.locals.values().for_each(|local| assert_complete(&local.ty));
        for parameter in &function.parameters {
            parameter
                .default
                .iter()
                .for_each(|default| verifier.expect(default, &verifier.local(parameter.local)));
            parameter.default.iter().for_each(|default| verifier.expression(default));
        }
        if let Body::Code(body) = &function.body {
            verifier.expect(body, &function.result);
            verifier.expression(body);
        }
    }
}

fn assert_complete(ty: &Type) {
    assert!(!ty.contains(&|part| matches!(part, Type::Unknown(_) | Type::Error | Type::Never)), "{ty:?}");
}

fn element(ty: &Type) -> &Type {
    if let Type::Array(element, _) = ty { element } else { ty }
}

fn has_parts(ty: &Type) -> bool {
    matches!(element(ty), Type::Tuple(_) | Type::Named(..))
}

impl Verifier<'_> {
    fn expect(&self, expr: &Expr, ty: &Type) {
        assert!(
            expr.ty == *ty || expr.ty == Type::Never,
            "in `{}`, wanted {ty:?} of {expr:#?}",
            self.function.name
        );
    }

    fn local(&self, id: LocalId) -> Type {
        self.function.locals[id].ty.clone()
    }

    /// Gives the types of the parameters and the result.
    fn instance(&self, instance: &Instance) -> (Vec<Type>, Type) {
        let function = &self.program.functions[instance.function];
        assert!(!matches!(function.body, Body::Unchecked), "`{}` is reached", function.name);
        instance.types.iter().for_each(assert_complete);
        let parameters =
            function.parameters.iter().map(|each| function.locals[each.local].ty.substitute(&instance.types));
        (parameters.collect(), function.result.substitute(&instance.types))
    }

    fn fields(&self, ty: &Type) -> Vec<Type> {
        match ty {
            Type::Tuple(parts) => parts.to_vec(),
            Type::Complex => vec![Type::FLOAT; 2],
            Type::Named(id, arguments) => {
                let fields = self.program.definitions[*id].fields.iter().flatten();
                fields.map(|field| field.ty.substitute(arguments)).collect()
            }
            _ => panic!("{ty:?} has no fields"),
        }
    }

    fn pattern(&self, pattern: &Pattern, ty: &Type) {
        match pattern {
            Pattern::Bind(local) => assert_eq!(self.local(*local), *ty),
            Pattern::Ignore | Pattern::Integer(_) => {}
            Pattern::Bool(_) => assert_eq!(*ty, Type::Bool),
            Pattern::Text(_) => assert_eq!(*ty, Type::Str),
            Pattern::Variant(_, position, parts) => {
                self.pattern(&Pattern::Tuple(parts.clone()), &self.fields(ty)[*position])
            }
            Pattern::Tuple(parts) => {
                parts.iter().zip(self.fields(ty)).for_each(|(part, ty)| self.pattern(part, &ty))
            }
            Pattern::Array(items, _) => items.iter().for_each(|item| self.pattern(item, element(ty))),
        }
    }

    fn place(&self, place: &Place) {
        assert_complete(&place.ty);
        if let Root::Local(local) = place.root {
            assert!(self.function.locals[local].mutable);
        }
        for step in &place.steps {
            if let Projection::Key { key, position, set } = step {
                self.expect(key, &self.instance(position).0[1]);
                self.expect(key, &self.instance(set).0[1]);
            }
        }
    }

    fn condition(&self, condition: &Condition) {
        match condition {
            Condition::Bool(test) => self.expect(test, &Type::Bool),
            Condition::Let(pattern, Expr { ty: Type::Optional(payload), .. }) => {
                self.pattern(pattern, payload)
            }
            Condition::Let(pattern, value) => {
                assert!(pattern.is_refutable(), "{value:?} is not optional");
                self.pattern(pattern, &value.ty)
            }
        }
    }

    fn expression(&mut self, expr: &Expr) {
        if expr.ty != Type::Never {
            assert_complete(&expr.ty);
        }
        let outer = self.result.clone();
        if let (ExprKind::Closure(closure), Type::Function(parameters, result)) = (&expr.kind, &expr.ty) {
            assert!(closure.parameters.iter().map(|&local| self.local(local)).eq(parameters.iter().cloned()));
            self.expect(&closure.body, result);
            self.result = Type::clone(result);
        }
        expr.for_each_child(&mut |child| self.expression(child));
        self.result = outer;
        self.node(expr);
    }

    fn node(&self, expr: &Expr) {
        let ty = &expr.ty;
        match &expr.kind {
            ExprKind::Error => panic!("an error is left in `{}`", self.function.name),
            ExprKind::Integer(_) => {
                assert!(matches!(ty, Type::Number(_) | Type::Complex | Type::Parameter(_)))
            }
            ExprKind::Local(local) => self.expect(expr, &self.local(*local)),
            ExprKind::Constant(id) => assert!(self.program.initialisation.contains(id)),
            ExprKind::Function(instance) => {
                let (parameters, result) = self.instance(instance);
                self.expect(expr, &Type::Function(parameters.into(), result.into()));
            }
            ExprKind::Construct(values) => {
                let fields = self.fields(ty);
                assert_eq!(values.len(), fields.len());
                values.iter().for_each(|(position, value)| self.expect(value, &fields[*position]));
            }
            ExprKind::Variant(position, values) => {
                let fields = self.fields(&self.fields(ty)[*position]);
                assert_eq!(values.len(), fields.len());
                values.iter().zip(&fields).for_each(|(value, ty)| self.expect(value, ty));
            }
            ExprKind::Match(subject, arms) => {
                for Arm { pattern, guard, body } in arms {
                    self.pattern(pattern, &subject.ty);
                    guard.iter().for_each(|guard| self.expect(guard, &Type::Bool));
                    self.expect(body, ty);
                }
            }
            ExprKind::Field(base, position) => self.expect(expr, &self.fields(&base.ty)[*position]),
            ExprKind::Array(items) => items.iter().for_each(|item| self.expect(item, element(ty))),
            ExprKind::Comprehension(comprehension) => self.expect(&comprehension.element, element(ty)),
            ExprKind::Wrap(payload) => self.expect(expr, &Type::optional(payload.ty.clone())),
            ExprKind::Unwrap(optional) => self.expect(optional, &Type::optional(ty.clone())),
            ExprKind::Coalesce(optional, fallback) => {
                assert!(optional.ty == *ty || optional.ty == Type::optional(ty.clone()));
                self.expect(fallback, ty);
            }
            ExprKind::Convert(inner) => {
                assert!(inner.ty != *ty && (element(ty) == ty) == (*element(&inner.ty) == inner.ty))
            }
            ExprKind::Unary(_, operand) => self.expect(operand, ty),
            ExprKind::Binary(BinaryOp::ShiftLeft | BinaryOp::ShiftRight, left, _) => self.expect(left, ty),
            ExprKind::Binary(_, left, right) if has_parts(ty) => {
                assert!([element(&left.ty), element(&right.ty)].contains(&element(ty)))
            }
            ExprKind::Binary(_, left, right) => {
                assert_eq!([element(&left.ty), element(&right.ty)], [element(ty); 2])
            }
            ExprKind::Compare(_, left, right) => assert_eq!(left.ty, right.ty),
            ExprKind::Math(_, operands) => {
                assert!(operands.iter().all(|each| element(&each.ty) == element(&operands[0].ty)))
            }
            ExprKind::Call(instance, arguments) => {
                let (parameters, result) = self.instance(instance);
                self.expect(expr, &result);
                for argument in arguments {
                    match &argument.value {
                        ArgumentValue::Value(value) => self.expect(value, &parameters[argument.parameter]),
                        ArgumentValue::Place(place) => {
                            assert_eq!(place.ty, parameters[argument.parameter]);
                            self.place(place);
                        }
                    }
                }
            }
            ExprKind::CallValue(callee, arguments) => {
                arguments
                    .iter()
                    .chain([expr])
                    .zip(callee.ty.parts())
                    .for_each(|(value, ty)| self.expect(value, ty));
            }
            ExprKind::Block(all) if *ty != Type::Unit => self.expect(&all[all.len() - 1], ty),
            ExprKind::If(condition, then, otherwise) => {
                self.condition(condition);
                otherwise.iter().chain([then]).for_each(|branch| self.expect(branch, ty));
            }
            ExprKind::While(condition, _) => self.condition(condition),
            ExprKind::With(with) => [&with.open, &with.close]
                .iter()
                .for_each(|each| self.expect(&with.epoch, &self.instance(each).0[0])),
            ExprKind::Let(pattern, value) => self.pattern(pattern, &value.ty),
            ExprKind::Assign(Assignee::Place(place), value) => {
                assert!([&place.ty, element(&place.ty), &Type::Never].contains(&&value.ty));
                self.place(place);
            }
            ExprKind::Update(place, op, value) => {
                let is_shift = matches!(op, BinaryOp::ShiftLeft | BinaryOp::ShiftRight);
                assert!(is_shift || has_parts(&place.ty) || element(&place.ty) == element(&value.ty));
                self.place(place);
            }
            ExprKind::Return(Some(value)) => self.expect(value, &self.result),
            _ => {}
        }
    }
}
