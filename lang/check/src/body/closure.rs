//! Functions as values: closures, named functions, and the closures that stand for what is not a value itself.

use std::sync::Arc;

use spmd_syntax::{Span, ast, error};

use super::BodyChecker;
use super::builtin::builtin_arity;
use super::locals::DeclaredAs;
use super::mismatch::Reason;
use crate::index::{LocalKind, Symbol};
use crate::items::{FnSignature, Namespace};
use crate::tree::{Closure, Expr, ExprKind, FunctionId, Instance};
use crate::types::Type;

impl BodyChecker<'_> {
    pub(super) fn closure(&mut self, syntax: &ast::Closure, hint: Option<&Type>, span: Span) -> Expr {
        let written = syntax.parameters.iter().map(|parameter| parameter.ty.as_ref());
        let types: Vec<_> = written.map(|ty| self.written_or_unknown(ty)).collect();
        let result = self.written_or_unknown(syntax.result.as_ref());
        let ty = Type::Function(types.as_slice().into(), Arc::new(result.clone()));
        match self.within_optionals(hint) {
            Some(hint @ Type::Function(..)) if hint.parts().count() == ty.parts().count() => {
                ty.parts().zip(hint.parts()).for_each(|(own, hinted)| _ = self.types.unify(own, hinted));
            }
            // The report about the closure as a whole is enough.
            Some(Type::Function(..) | Type::Error) => self.types.poison(&ty),
            _ => {}
        }

        let (scope, first) = (self.locals.mark(), self.locals.all.next_key());
        self.locals.enter_closure();
        let parameters = syntax.parameters.iter().zip(types).map(|(parameter, ty)| {
            let ast::Name { text, span } = &parameter.name;
            self.refuse_repeated(text, *span, first);
            let form = DeclaredAs::inferred(LocalKind::ClosureParameter);
            self.declare(text, *span, ty, DeclaredAs { annotated: parameter.ty.is_some(), ..form })
        });
        let parameters = parameters.collect();
        let reason = Reason::Result(syntax.result.as_ref().map(|result| result.span));
        let body =
            self.with_flow(Ok(result.clone()), |body| body.function_block(&syntax.body, &result, reason));
        let captures = self.locals.leave_closure();
        self.locals.leave(scope, span);
        let closure = Closure { parameters, captures, body, fingerprint: syntax.fingerprint };
        Expr::new(ExprKind::Closure(Box::new(closure)), ty, span)
    }

    /// The named function that `syntax` refers to.
    pub(super) fn function_value(&mut self, id: FunctionId, hint: Option<&Type>, syntax: &ast::Expr) -> Expr {
        let signature = self.items.signature(id);
        let (name, declared, span) = (signature.name(), &signature.syntax().parameters, syntax.span);
        if let Some(parameter) =
            declared.iter().find(|each| matches!(each.mode, ast::PassingMode::Inout | ast::PassingMode::Lazy))
        {
            let mode = if parameter.mode == ast::PassingMode::Inout { "inout" } else { "lazy" };
            let diagnostic = error!("type", "`{name}` cannot be used as a value")
                .label(span, format!("its parameter `{}` is `{mode}`", parameter.name.text))
                .help(format!("call it inside a closure: `fn(x) {{ … {name}(…) }}`"));
            return self.fail(span, diagnostic);
        }
        let required = declared.iter().filter(|parameter| parameter.default.is_none()).count();
        let leaves_defaults =
            self.hinted_arity(hint).is_some_and(|arity| (required..declared.len()).contains(&arity));
        if leaves_defaults || needs_wrapping(signature) {
            return self.wrapped(syntax, required, hint);
        }
        let types = self.types.instantiate(&signature.generics);
        let parameters = signature.parameters.iter().map(|parameter| parameter.substitute(&types)).collect();
        let ty = Type::Function(parameters, Arc::new(signature.result.substitute(&types)));
        if let Some(hint) = self.within_optionals(hint).filter(|hint| matches!(hint, Type::Function(..))) {
            self.types.unify(&ty, &hint);
        }
        self.require_bounds(name, &signature.generics, &types, &[], span);
        Expr::new(ExprKind::Function(Instance { function: id, types }), ty, span)
    }

    /// `fn(a, b) { callee(a, b) }`, with as many parameters as the hint has, or else `arity`.
    pub(super) fn wrapped(&mut self, callee: &ast::Expr, arity: usize, hint: Option<&Type>) -> Expr {
        let span = callee.span;
        // The space keeps these apart from any name in a program.
        let names: Vec<_> = (0..self.hinted_arity(hint).unwrap_or(arity))
            .map(|position| format!("argument {position}"))
            .collect();
        let expr = |kind| ast::Expr { kind, span };
        let argument = |name: &String| ast::Argument {
            name: None,
            inout: false,
            value: expr(ast::ExprKind::Name(name.clone())),
            span,
        };
        let call =
            expr(ast::ExprKind::Call(Box::new(callee.clone()), names.iter().map(argument).collect(), span));
        let parameter = |text| {
            let name = ast::Name { text, span };
            ast::Parameter { mode: ast::PassingMode::Value, name, rest: false, ty: None, default: None, span }
        };
        let body = ast::Block { statements: vec![ast::Stmt { kind: ast::StmtKind::Expr(call), span }], span };
        let fingerprint = match &callee.unparenthesised().kind {
            ast::ExprKind::Name(name) | ast::ExprKind::Member(_, ast::Name { text: name, .. }) => {
                spmd_abi::Type::named_fingerprint(name)
            }
            _ => 0,
        };
        let parameters = names.into_iter().map(parameter).collect();
        let syntax = ast::Closure { parameters, result: None, body, fingerprint };
        let outer = std::mem::replace(&mut self.synthetic, true);
        let closure = self.closure(&syntax, hint, span);
        self.synthetic = outer;
        closure
    }

    /// Whether an argument is, or becomes, a closure with parameters whose types are not written.
    pub(super) fn needs_hint(&self, syntax: &ast::Expr) -> bool {
        match &syntax.unparenthesised().kind {
            ast::ExprKind::Closure(closure) => {
                closure.parameters.iter().any(|parameter| parameter.ty.is_none())
            }
            ast::ExprKind::Name(name) if !self.locals.has(name) => {
                match self.items.lookup(self.scope, Namespace::Values, name) {
                    Some(Symbol::Function(id)) => needs_wrapping(self.items.signature(id)),
                    Some(_) => false,
                    None => builtin_arity(name).is_some(),
                }
            }
            _ => false,
        }
    }

    fn hinted_arity(&self, hint: Option<&Type>) -> Option<usize> {
        match self.within_optionals(hint)? {
            Type::Function(parameters, _) => Some(parameters.len()),
            _ => None,
        }
    }

    fn written_or_unknown(&mut self, syntax: Option<&ast::Type>) -> Type {
        match syntax {
            Some(syntax) => self.annotation(syntax),
            None => self.unknown(),
        }
    }
}

/// Whether a function has no type of its own to be a value of.
fn needs_wrapping(signature: &FnSignature) -> bool {
    let syntax = signature.syntax();
    let is_special = |parameter: &ast::Parameter| parameter.rest || parameter.mode == ast::PassingMode::Owned;
    !syntax.getter
        && (matches!(syntax.body, ast::Body::Intrinsic)
            || signature.result == Type::Never
            || syntax.parameters.iter().any(is_special))
}
