//! Calls: arguments in their order, defaults, `inout` places, and lazy parameters.

use rustc_hash::FxHashMap;
use spmd_abi::{Number, PrimitiveEffects, Site, Support};
use spmd_check::library::LangItem;
use spmd_check::tree::{self, ArgumentValue, Body, ConstantId, Expr, ExprKind, Instance, PassingMode};
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::emit::{Passed, operands};
use super::function::owns_argument;
use super::{Binding, Leaves, Lowered, Lowerer, ReturnTarget};
use crate::build::Emit;
use crate::program::{Argument, Callee, Statement};
use crate::value::{Class, Operand};

impl<'p> Lowerer<'_, 'p> {
    pub(super) fn call(
        &mut self,
        instance: &Instance,
        arguments: &'p [tree::Argument],
        span: Span,
    ) -> Lowered {
        let instance = self.concrete_instance(instance)?;
        let function = self.unit.function(instance.function);
        let mut given = Vec::new();
        for argument in arguments {
            let parameter = &function.parameters[argument.parameter];
            let binding = match &argument.value {
                ArgumentValue::Place(place) => Binding::Place(self.place(place)?),
                ArgumentValue::Value(value) if parameter.mode == PassingMode::Lazy => {
                    self.deferred(value, self.current, &self.parameter_type(&instance, argument.parameter))?
                }
                ArgumentValue::Value(value) => Binding::Fixed(self.expression(value)?),
            };
            given.push((parameter.local, binding));
        }
        let site = self.site(span);
        let callee = self.push_frame(instance, site);
        self.frames[callee].bindings.extend(given);
        let result = self.within(callee, |this| {
            this.fill_defaults()?;
            match &function.body {
                Body::Code(body) if function.parameters.iter().any(|p| p.mode == PassingMode::Lazy) => {
                    this.expand(body)
                }
                _ => this.pass_arguments(),
            }
        });
        self.frames.pop();
        result
    }

    pub(super) fn call_value(&mut self, callee: &'p Expr, arguments: &'p [Expr], span: Span) -> Lowered {
        let function = self.scalar(callee)?;
        let Type::Function(parameters, result) = self.concrete(&callee.ty) else {
            unreachable!("only functions are called")
        };
        let mut leaves = Vec::new();
        for (argument, ty) in arguments.iter().zip(parameters.iter()) {
            for leaf in self.expression(argument)? {
                let is_owned = owns_argument(ty, &result) && self.function.class(leaf) == Class::Object;
                leaves.push(if is_owned { Argument::Owned(leaf) } else { Argument::Borrowed(leaf) });
            }
        }
        let site = self.site(span);
        self.emit_call(Callee::Value(function), leaves, &result, site)
    }

    /// Calls a function that has no lazy parameter, with all its arguments at hand.
    pub(super) fn invoke(&mut self, instance: Instance, passed: Vec<Passed>, site: Site) -> Lowered {
        if let Some(value) = self.noted_lookup(&instance, &passed, site) {
            return value;
        }
        let function = self.unit.function(instance.function);
        let result = function.result.substitute(&instance.types);
        self.unit.reads_args |= self.unit.tree.lang.function(LangItem::Args) == Some(instance.function);
        match function.body {
            Body::Native => {
                let effects =
                    if function.attributes.is_pure { PrimitiveEffects::Pure } else { PrimitiveEffects::Any };
                self.primitive(function.name.trim_start_matches('_'), effects, &passed, &result, site)
            }
            Body::Intrinsic(intrinsic) => self.intrinsic(intrinsic, &passed, &result, site),
            Body::Extern(address) => self.call_foreign(address, passed, &result, site),
            Body::Code(_) | Body::Link { .. } | Body::Unchecked => {
                let callee = Callee::Function(self.unit.instance(instance));
                self.emit_call(callee, passed.iter().flat_map(Passed::arguments).collect(), &result, site)
            }
        }
    }

    fn call_foreign(
        &mut self,
        address: ConstantId,
        arguments: Vec<Passed>,
        result: &Type,
        site: Site,
    ) -> Lowered {
        let (word, bytes) = (Type::Number(Number::U64), Type::array(Type::Number(Number::U8), 1));
        let address = self.constant(address, &word)?;
        let mut passed =
            vec![Passed::Borrowed(word.clone(), vec![0.into()]), Passed::Borrowed(word, address)];
        for argument in arguments {
            passed.push(match argument {
                Passed::Borrowed(Type::Str, _) => Passed::Borrowed(
                    bytes.clone(),
                    self.support(Support::TerminatedText, &[argument], &bytes, site)?,
                ),
                other => other,
            });
        }
        self.support(Support::CallForeign, &passed, result, site)
    }

    pub(super) fn invoke_item(
        &mut self,
        item: LangItem,
        types: &[Type],
        passed: Vec<Passed>,
        site: Site,
    ) -> Lowered {
        let function = self.unit.tree.lang.function(item).expect("the prelude has been checked");
        self.invoke(Instance { function, types: types.to_vec() }, passed, site)
    }

    /// The arguments of an expression that calls this item with just `N` values, in the order of their parameters.
    pub(super) fn arguments_to<const N: usize>(
        &self,
        item: LangItem,
        expr: &'p Expr,
    ) -> Option<[&'p Expr; N]> {
        let ExprKind::Call(instance, arguments) = &expr.kind else { return None };
        if self.unit.tree.lang.function(item) != Some(instance.function) {
            return None;
        }
        let value = |(position, argument): (usize, &'p tree::Argument)| match &argument.value {
            ArgumentValue::Value(value) if argument.parameter == position => Some(value),
            _ => None,
        };
        arguments.iter().enumerate().map(value).collect::<Option<Vec<_>>>()?.try_into().ok()
    }

    pub(super) fn parameter_type(&self, instance: &Instance, position: usize) -> Type {
        let function = self.unit.function(instance.function);
        function.locals[function.parameters[position].local].ty.substitute(&instance.types)
    }

    fn deferred(&mut self, argument: &'p Expr, frame: usize, ty: &Type) -> Lowered<Binding<'p>> {
        let zeros: Leaves = self.layout(ty)?.leaves.iter().map(|leaf| leaf.cell.zero()).collect();
        let evaluated = self.copies(&[Operand::Int(0)])[0];
        Ok(Binding::Lazy { argument, frame, evaluated, cache: self.copies(&zeros) })
    }

    fn fill_defaults(&mut self) -> Lowered<()> {
        for parameter in &self.frame().function.parameters {
            let Some(default) = &parameter.default else { continue };
            if !self.frame().bindings.contains_key(&parameter.local) {
                let binding = match parameter.mode {
                    PassingMode::Lazy => {
                        self.deferred(default, self.current, &self.local_type(parameter.local))?
                    }
                    _ => Binding::Fixed(self.expression(default)?),
                };
                self.bind(parameter.local, binding);
            }
        }
        Ok(())
    }

    /// Calls the current frame's function with the frame's bindings.
    pub(super) fn pass_arguments(&mut self) -> Lowered {
        let (mut passed, mut opened) = (Vec::new(), Vec::new());
        for parameter in &self.frame().function.parameters {
            let ty = self.local_type(parameter.local);
            passed.push(match self.frame().bindings[&parameter.local].clone() {
                Binding::Place(place) => Passed::Inout(ty, self.open(&place, &mut opened)?),
                _ if parameter.mode == PassingMode::Owned => Passed::Owned(ty, self.local(parameter.local)?),
                _ => Passed::Borrowed(ty, self.local(parameter.local)?),
            });
        }
        let result = self.invoke(self.frame().instance.clone(), passed, self.frame().call)?;
        // The callee may have freed a window. Reading the place again makes its checks again.
        for parameter in &self.frame().function.parameters {
            if let Binding::Place(place) = &self.frame().bindings[&parameter.local]
                && place.is_in_window()
            {
                self.read_place(&place.clone())?;
            }
        }
        self.close(opened)?;
        Ok(result)
    }

    /// Lowers the current frame's body in place, where its lazy arguments can see their own variables.
    fn expand(&mut self, body: &'p Expr) -> Lowered {
        let mut places = Vec::new();
        for parameter in &self.frame().function.parameters {
            if let Binding::Place(place) = self.frame().bindings[&parameter.local].clone() {
                let layout = self.layout(&place.ty)?;
                let vars = self.variables(&layout);
                self.bind(parameter.local, Binding::Mutable(vars.clone()));
                places.push((place, vars));
            }
        }
        let result = self.concrete(&self.frame().function.result);
        let layout = self.layout(&result)?;
        let (label, results) = (self.function.label(), self.variables(&layout));
        self.frames[self.current].exit =
            Some(ReturnTarget { label, results: results.clone(), epochs: self.epochs.len() });
        let (mut statements, value) =
            self.nested(|this| this.expression(body).map(|v| this.assign(&results, &v)));
        if self.unit.refusal.is_some() {
            return Err(self.jump(Statement::Unreachable));
        }
        let exits = |statement: &Statement| matches!(statement, Statement::Break(to) if *to == label);
        let returns = value.is_ok() || crate::visit::any(&statements, &exits);
        let (mut lent, mut callers) = (Vec::new(), FxHashMap::default());
        for (place, vars) in &places {
            // A place that a lazy argument may look at is copied, and not emptied.
            if place.is_in_window() || place.is_named_in(&statements, |_| true) {
                let value = self.read_place(place)?;
                self.assign(vars, &value);
                lent.push(None);
            } else {
                let mut opened = Vec::new();
                callers.extend(vars.iter().copied().zip(self.open(place, &mut opened)?));
                lent.push(Some(opened));
            }
        }
        // The body works on the caller's own variables, so a loop around it sees only writes.
        if !callers.is_empty() {
            crate::visit::rename(&mut statements, |var| callers.get(&var).copied().unwrap_or(var));
        }
        self.emit(Statement::Block(label, statements));
        if !returns {
            return Err(self.jump(Statement::Unreachable));
        }
        for ((place, vars), lent) in places.iter().zip(lent) {
            match lent {
                Some(opened) => self.close(opened)?,
                None => self.write_place(place, &place.ty, &operands(vars))?,
            }
        }
        Ok(operands(&results))
    }
}
