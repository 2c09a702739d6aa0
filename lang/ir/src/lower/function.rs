//! Whole functions: instances, closures, and the adapters behind function values.

use spmd_abi::{self as abi, Passing, Site, Support};
use spmd_check::tree::{self, Body, Expr, Instance, LocalId, PassingMode};
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::emit::{Passed, operands};
use super::{Binding, Leaves, Lowered, Lowerer, MonoItem, Unit};
use crate::build::Emit;
use crate::fingerprint::named_in;
use crate::program::{Argument, Callee, Closure, EntryPoints, Function, FunctionId, Leaf, Statement, Static};
use crate::value::{Class, Rvalue, Var};

impl<'u, 'p> Lowerer<'u, 'p> {
    pub(super) fn run(unit: &'u mut Unit<'p>, item: MonoItem<'p>) -> Function {
        let mut this = Lowerer {
            unit,
            function: Function::default(),
            body: Vec::new(),
            frames: Vec::new(),
            current: 0,
            loops: Vec::new(),
            epochs: Vec::new(),
            depth: 0,
            last_lookup: None,
            vacancies: Default::default(),
            early_vacancies: Default::default(),
        };
        let value = match item {
            MonoItem::Instance(instance) => this.instance_body(instance),
            MonoItem::Closure(instance, closure, ty, span) => this.closure_body(instance, closure, &ty, span),
            MonoItem::Adapter { direct, captures, ty } => this.adapter_body(direct, &captures, &ty),
            MonoItem::Entry(entry) => this.entry_body(entry),
            MonoItem::Prompt(entry) => this.prompt_body(&entry),
        };
        if let Ok(mut value) = value {
            value.truncate(this.function.results.len());
            this.emit(Statement::Return(value));
        }
        Function { body: this.body, ..this.function }
    }

    pub(super) fn function_value(&mut self, instance: &Instance, ty: &Type) -> Lowered {
        let instance = self.concrete_instance(instance)?;
        if let Some(&value) = self.unit.ids.function_values.get(&instance) {
            return Ok(vec![value]);
        }
        let function = self.unit.function(instance.function);
        let direct = self.unit.instance(instance.clone());
        let code = self.code(direct, Vec::new(), ty);
        let (op, name) = (function.attributes.op, Some(function.name.clone()));
        let ty =
            abi::Type::captures(self.unit.ids.uses.fingerprint(self.unit.tree, vec![instance.function]), &[]);
        let value = self.unit.add_static(Static::Function { ty, code, op, name });
        self.unit.ids.function_values.insert(instance, value);
        Ok(vec![value])
    }

    pub(super) fn closure(&mut self, closure: &'p tree::Closure, ty: &Type, span: Span) -> Lowered {
        let (mut layouts, mut values) = (Vec::new(), Vec::new());
        for &local in &closure.captures {
            layouts.push(self.layout(&self.local_type(local))?);
            values.extend(self.local(local)?);
        }
        let captured: Vec<_> = layouts.iter().map(|layout| layout.descriptor).collect();
        let used = self.unit.ids.uses.fingerprint(self.unit.tree, named_in(self.unit.tree, &closure.body));
        let object = abi::Type::captures((closure.fingerprint, used), &captured);
        let placed = layouts.iter().zip(object.fields());
        let leaves: Vec<Leaf> = placed
            .flat_map(|(layout, field)| layout.leaves.iter().map(|leaf| leaf.shifted(field.offset)))
            .collect();
        let direct =
            self.unit.declare(MonoItem::Closure(self.frame().instance.clone(), closure, ty.clone(), span));
        let code = self.code(direct, leaves.clone(), ty);
        if leaves.is_empty() {
            return Ok(vec![self.unit.add_static(Static::Function {
                ty: object,
                code,
                op: None,
                name: None,
            })]);
        }
        let (result, site) = (self.function.variable(Class::Object), self.site(span));
        let captures = leaves.into_iter().zip(values).collect();
        self.emit(Statement::Closure(Box::new(Closure { result, ty: object, code, captures, site })));
        Ok(vec![result.into()])
    }

    fn code(&mut self, direct: FunctionId, captures: Vec<Leaf>, ty: &Type) -> EntryPoints {
        EntryPoints {
            direct,
            adapter: self.unit.declare(MonoItem::Adapter { direct, captures, ty: ty.clone() }),
        }
    }

    fn instance_body(&mut self, instance: Instance) -> Lowered {
        self.push_frame(instance, Site::INHERITED);
        let function = self.frame().function;
        self.function.name.clone_from(&function.name);
        self.function.is_inlined = function.attributes.is_inlined;
        self.function.site = self.site(function.span);
        self.declare_result(&self.concrete(&function.result))?;
        for parameter in &function.parameters {
            self.declare_local(parameter.local, parameter.mode == PassingMode::Inout)?;
        }
        match &function.body {
            Body::Code(body) => self.expression(body),
            Body::Native | Body::Intrinsic(_) | Body::Extern(_) => self.pass_arguments(),
            Body::Link { library, folder } => {
                let texts = [library, folder, &function.name]
                    .map(|text| Ok(Passed::Borrowed(Type::Str, vec![self.text(text)?])));
                self.support(
                    Support::Link,
                    &texts.into_iter().collect::<Lowered<Vec<_>>>()?,
                    &function.result,
                    self.function.site,
                )
            }
            Body::Unchecked => unreachable!("the checker reaches every function that lowering does"),
        }
    }

    fn closure_body(
        &mut self,
        instance: Instance,
        closure: &'p tree::Closure,
        ty: &Type,
        span: Span,
    ) -> Lowered {
        let frame = self.push_frame(instance, Site::INHERITED);
        self.frames[frame].is_closure = true;
        self.function.name = "closure".into();
        self.function.site = self.site(span);
        self.declare_result(signature(ty).1)?;
        for &local in closure.captures.iter().chain(&closure.parameters) {
            self.declare_local(local, false)?;
        }
        let body: &'p Expr = &closure.body;
        self.expression(body)
    }

    fn adapter_body(&mut self, direct: FunctionId, captures: &[Leaf], ty: &Type) -> Lowered {
        self.function.name = "adapter".into();
        self.function.is_adapter = true;
        let (parameters, result) = signature(ty);
        self.declare_result(result)?;
        let object = self.declare_parameter(ty, Passing::Borrowed)?[0];
        let mut leaves: Leaves =
            captures.iter().map(|&leaf| self.compute(Rvalue::Capture(object.into(), leaf))).collect();
        for parameter in parameters {
            let passing = if owns_argument(parameter, result) { Passing::Owned } else { Passing::Borrowed };
            leaves.extend(operands(&self.declare_parameter(parameter, passing)?));
        }
        let arguments = leaves.into_iter().map(Argument::Borrowed).collect();
        self.emit_call(Callee::Function(direct), arguments, result, Site::INHERITED)
    }

    fn declare_result(&mut self, ty: &Type) -> Lowered<()> {
        self.function.results = self.layout(ty)?.leaves.iter().map(|leaf| leaf.cell.class()).collect();
        Ok(())
    }

    fn declare_parameter(&mut self, ty: &Type, passing: Passing) -> Lowered<Vec<Var>> {
        let layout = self.layout(ty)?;
        self.limit_arguments(self.function.parameters.len() + layout.leaves.len())?;
        let vars = self.variables(&layout);
        self.function.parameters.extend(vars.iter().map(|&var| (var, passing)));
        Ok(vars)
    }

    fn declare_local(&mut self, local: LocalId, is_inout: bool) -> Lowered<()> {
        let passing = if is_inout { Passing::Inout } else { Passing::Borrowed };
        let vars = self.declare_parameter(&self.local_type(local), passing)?;
        self.bind(local, if is_inout { Binding::Mutable(vars) } else { Binding::Fixed(operands(&vars)) });
        Ok(())
    }
}

/// Whether a function value takes over an argument. It does where it may change it and give it back, as in `a = step(a)`.
pub fn owns_argument(parameter: &Type, result: &Type) -> bool {
    parameter == result
}

fn signature(ty: &Type) -> (&[Type], &Type) {
    match ty {
        Type::Function(parameters, result) => (parameters, result),
        _ => unreachable!("a function value has a function type"),
    }
}
