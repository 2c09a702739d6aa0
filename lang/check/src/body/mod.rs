//! Checks one function, constant, test or top level, and builds its typed tree in a single pass.
//!
//! Expressions are inferred from the inside out. A *hint* is the type that the surroundings would like; it guides
//! closures and the items of literals, and is never the cause of an error. [`BodyChecker::coerce`] is what insists on a
//! type. What is still unknown when a node is built is filled in by `finish`.

mod arguments;
mod builtin;
mod call;
mod closure;
mod collection;
mod control;
mod conversion;
mod coverage;
mod expression;
mod finish;
mod habits;
mod indexing;
mod locals;
mod matching;
mod math;
mod member;
mod mismatch;
mod name;
mod operator;
mod parts;
mod pattern;
mod place;
mod quotient;
mod requirement;
mod statement;
mod variant;

use rustc_hash::FxHashMap;
use spmd_syntax::{Diagnostic, Span, ast};

use self::locals::Locals;
use self::mismatch::Reason;
use self::requirement::Requirement;
use self::statement::Goal;
use crate::checker::CheckOutput;
use crate::index::{DotBase, LocalKind};
use crate::items::{Annotations, FnSignature, Items, ScopeId, too_large};
use crate::tree::{self, ConstantId, Expr, ExprKind, FunctionId, LocalId, Parameter, PassingMode};
use crate::types::Type;
use crate::unify::{Unifier, UnknownKind};
use crate::{SourceModule, Variable};

pub(crate) struct BodyChecker<'a> {
    items: &'a Items,
    output: &'a mut CheckOutput,
    scope: ScopeId,
    function: FunctionId,
    types: Unifier<'a>,
    locals: Locals<'a>,
    flow: JumpTargets,
    /// The types of the number literals of the statements that are open, which settle as each one ends.
    literals: Vec<Type>,
    /// The types that an expression without a value has stood for. They are `()` if nothing else fixes them.
    valueless: Vec<Type>,
    /// What can only be judged once the types are known.
    requirements: Vec<Requirement>,
    /// Whether the current statement has an error, which excuses the types that it leaves unknown.
    failed: bool,
    /// Whether the parser has lost some of the text, which might have fixed any type.
    incomplete: bool,
    /// Whether the syntax being checked was made up by the checker, and so is kept out of the index.
    synthetic: bool,
    /// Once one type is too large, many others are that hold it.
    reported_size: bool,
    seen_types: Vec<(Span, Type)>,
    seen_receivers: Vec<(Span, DotBase)>,
}

/// Where `return`, `break` and `continue` lead from here.
struct JumpTargets {
    /// What `return` gives, or else the kind of place that it cannot leave.
    result: Result<Type, &'static str>,
    /// For each enclosing loop, whether a `break` leaves it.
    loops: Vec<bool>,
}

impl<'a> BodyChecker<'a> {
    pub fn new(
        items: &'a Items,
        output: &'a mut CheckOutput,
        scope: ScopeId,
        function: FunctionId,
    ) -> BodyChecker<'a> {
        BodyChecker {
            items,
            output,
            scope,
            function,
            types: Unifier::new(items.generics(function)),
            locals: Locals::default(),
            flow: JumpTargets { result: Ok(Type::Unit), loops: Vec::new() },
            literals: Vec::new(),
            valueless: Vec::new(),
            requirements: Vec::new(),
            failed: false,
            incomplete: false,
            synthetic: false,
            reported_size: false,
            seen_types: Vec::new(),
            seen_receivers: Vec::new(),
        }
    }

    /// Checks a named function.
    pub fn function(mut self) {
        let signature = self.items.signature(self.function);
        let syntax = signature.syntax();
        let scope = self.locals.mark();
        let parameters = self.parameters(signature);
        self.flow.result = Ok(signature.result.clone());
        let reason = Reason::Result(syntax.result.as_ref().map(|result| result.span));
        let code = |this: &mut Self, block: &ast::Block| {
            tree::Body::Code(this.as_statement(|body| body.function_block(block, &signature.result, reason)))
        };
        let body = match &syntax.body {
            ast::Body::Block(block) => code(&mut self, block),
            ast::Body::Deferred(deferred) => {
                let (block, reports) = deferred.parse();
                reports.into_iter().for_each(|report| self.report(report));
                code(&mut self, &block)
            }
            ast::Body::Native => tree::Body::Native,
            ast::Body::Extern(_) => {
                signature.attributes.address.map_or(tree::Body::Unchecked, tree::Body::Extern)
            }
            ast::Body::Intrinsic => {
                signature.attributes.intrinsic.map_or(tree::Body::Unchecked, tree::Body::Intrinsic)
            }
        };
        self.locals.leave(scope, syntax.span);
        self.finish(parameters, signature.result.clone(), body);
    }

    /// Checks the value of a constant, unless that has been begun already.
    pub fn constant(items: &Items, output: &mut CheckOutput, id: ConstantId) {
        let function = output.program.constants[id].value;
        if !output.claim(function) {
            return;
        }
        let (origin, syntax) = items.constant(id);
        let mut body = BodyChecker::new(items, output, origin.scope, function);
        body.flow.result = Err("the value of a constant");
        let value = body.as_statement(|body| body.initial_value(&syntax.value, syntax.ty.as_ref()));
        let quotient = body.quotient(&value);
        body.output.quotients.extend(quotient.map(|division| (id, division)));
        body.finish(Vec::new(), value.ty.clone(), tree::Body::Code(value));
        output.constants.push(id);
    }

    pub fn test(mut self, block: &ast::Block) {
        let body = self.block(block, Goal::Effect);
        self.finish(Vec::new(), Type::Unit, tree::Body::Code(body));
    }

    /// Checks the statements of the main file.
    pub fn top_level(mut self, module: &SourceModule) {
        let statements: Vec<_> = module.ast.statements().collect();
        let scope = self.locals.mark();
        let body = self.statements(&statements, Goal::Effect, extent(module, &statements));
        self.locals.leave(scope, Span { file: module.file, start: 0, end: u32::MAX });
        self.finish(Vec::new(), Type::Unit, tree::Body::Code(body));
    }

    /// Checks an entry at the prompt. Gives the variables that it mentions, those that it declares, and its type.
    pub fn entry(
        mut self,
        module: &SourceModule,
        earlier: &'a FxHashMap<String, Variable>,
    ) -> (Vec<Variable>, Vec<LocalId>, Type) {
        self.locals.earlier = Some(earlier);
        self.flow.result = Err("an entry at the prompt");
        let statements: Vec<_> = module.ast.statements().collect();
        let span = extent(module, &statements);
        let mut body = self.as_statement(|body| body.statements(&statements, Goal::Value(None), span));
        let outputs = self.locals.declared();
        let value = if body.ty == Type::Never { Type::Unit } else { body.ty.clone() };
        let mut result = value.clone();
        if !outputs.is_empty() {
            let types = outputs.iter().map(|&local| self.locals.ty(local));
            result = Type::Tuple(std::iter::once(value.clone()).chain(types).collect());
        }
        if let (ExprKind::Block(all), false) = (&mut body.kind, outputs.is_empty() || body.ty == Type::Never)
        {
            let last =
                all.pop_if(|_| value != Type::Unit).unwrap_or(Expr::new(ExprKind::Unit, Type::Unit, span));
            let reads = outputs.iter().map(|&local| self.locals.read(local, span));
            let fields = std::iter::once(last).chain(reads).enumerate().collect();
            all.push(Expr::new(ExprKind::Construct(fields), result.clone(), span));
            body.ty = result.clone();
        }
        let (locals, inputs): (Vec<LocalId>, Vec<Variable>) =
            std::mem::take(&mut self.locals.inputs).into_iter().unzip();
        let mode =
            |variable: &Variable| if variable.mutable { PassingMode::Inout } else { PassingMode::Value };
        let parameters = locals.into_iter().zip(&inputs).map(|(local, input)| Parameter {
            local,
            mode: mode(input),
            default: None,
        });
        let result = self.finish(parameters.collect(), result, tree::Body::Code(body));
        let value = match (&result, outputs.is_empty()) {
            (Type::Tuple(parts), false) => parts[0].clone(),
            _ => result,
        };
        (inputs, outputs, value)
    }

    fn parameters(&mut self, signature: &FnSignature) -> Vec<Parameter> {
        self.flow.result = Err("a parameter's default");
        let mut parameters = Vec::new();
        for (syntax, ty) in signature.syntax().parameters.iter().zip(&signature.parameters) {
            self.locals.in_default = true;
            let reason = Reason::Annotation(syntax.ty.as_ref().map_or(syntax.span, |ty| ty.span));
            let default =
                syntax.default.as_ref().map(|value| self.as_statement(|body| body.check(value, ty, reason)));
            self.locals.in_default = false;
            let mode = syntax.mode;
            let kind =
                if mode == PassingMode::Lazy { LocalKind::LazyParameter } else { LocalKind::Parameter };
            let ty = if syntax.rest && *ty != Type::Str { arguments::extents_type() } else { ty.clone() };
            let form = locals::DeclaredAs::written(kind, mode == PassingMode::Inout);
            // To an editor, the name is that of a field.
            self.synthetic = signature.is_constructor();
            let local = self.declare(&syntax.name.text, syntax.name.span, ty, form);
            self.synthetic = false;
            parameters.push(Parameter { local, mode, default });
        }
        parameters
    }

    /// The block of a function or closure. Without a result, its last expression counts as a statement.
    fn function_block(&mut self, block: &ast::Block, result: &Type, reason: Reason) -> Expr {
        if self.types.head(result) == Type::Unit {
            return self.block(block, Goal::Effect);
        }
        let body = self.block(block, Goal::Value(Some(result)));
        self.coerce(body, result, reason)
    }

    fn in_library(&self) -> bool {
        self.items.scope(self.scope).in_library
    }

    fn indexes(&self, span: Span) -> bool {
        !self.synthetic && self.output.findings.indexes(span.file)
    }

    fn annotations(&mut self) -> Annotations<'_> {
        let owner = self.items.try_signature(self.function).and_then(FnSignature::owner);
        let findings = &mut self.output.findings;
        Annotations { items: self.items, findings, scope: self.scope, generics: self.types.generics(), owner }
    }

    fn annotation(&mut self, syntax: &ast::Type) -> Type {
        self.annotations().resolve(syntax)
    }

    fn unknown(&mut self) -> Type {
        self.types.fresh(UnknownKind::Any)
    }

    fn literal(&mut self, kind: UnknownKind) -> Type {
        let ty = self.types.fresh(kind);
        self.literals.push(ty.clone());
        ty
    }

    /// A type as reports write it, without quotes.
    fn text(&self, ty: &Type) -> String {
        self.items.type_text(&self.types.presume(ty), self.types.generics())
    }

    fn report(&mut self, diagnostic: Diagnostic) {
        self.failed = true;
        self.output.findings.report(diagnostic);
    }

    /// Whether the type is past the limit on its size, which is then reported.
    fn is_too_large(&mut self, ty: &Type, span: Span) -> bool {
        let is_too_large = self.types.is_too_large(ty);
        if is_too_large && !std::mem::replace(&mut self.reported_size, true) {
            self.report(too_large(span));
        }
        is_too_large
    }

    /// Reports an error, and gives what stands for the expression at `span`.
    fn fail(&mut self, span: Span, diagnostic: Diagnostic) -> Expr {
        self.report(diagnostic);
        Expr::error(span)
    }
}

impl Expr {
    pub(crate) fn new(kind: ExprKind, ty: Type, span: Span) -> Expr {
        Expr { kind, ty, span }
    }

    fn error(span: Span) -> Expr {
        Expr::new(ExprKind::Error, Type::Error, span)
    }

    /// Puts this expression inside another of the same span.
    fn inside(self, kind: fn(Box<Expr>) -> ExprKind, ty: Type) -> Expr {
        let span = self.span;
        Expr::new(kind(Box::new(self)), ty, span)
    }

    /// Lets an expression that gives no value have a type.
    fn standing_for(self, ty: Type) -> Expr {
        self.inside(|only| ExprKind::Block(vec![*only]), ty)
    }

    /// What gives this expression its value, looking through blocks.
    fn tail(&self) -> &Expr {
        match &self.kind {
            ExprKind::Block(all) => all.last().map_or(self, Expr::tail),
            _ => self,
        }
    }
}

fn extent(module: &SourceModule, statements: &[&ast::Stmt]) -> Span {
    Span { file: module.file, start: 0, end: statements.last().map_or(0, |last| last.span.end) }
}
