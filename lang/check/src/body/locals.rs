//! Variables: which are in scope, and which closures capture them.

use std::rc::Rc;

use cranelift_entity::PrimaryMap;
use indexmap::IndexSet;
use rustc_hash::FxHashMap;
use spmd_syntax::{Span, ast, error};

use super::BodyChecker;
use crate::Variable;
use crate::index::{LocalKind, Symbol};
use crate::tree::{Expr, ExprKind, Local, LocalId};
use crate::types::Type;

#[derive(Default)]
pub(super) struct Locals<'a> {
    pub all: PrimaryMap<LocalId, (Local, Details)>,
    visible: FxHashMap<String, LocalId>,
    /// The locals of the open scopes, in order, each with the one that it shadows.
    stack: Vec<(LocalId, Option<LocalId>)>,
    /// What each open closure captures, outermost first.
    closures: Vec<IndexSet<LocalId>>,
    /// The locals that the open statements have mentioned.
    pub mentioned: Vec<LocalId>,
    pub in_default: bool,
    /// Names that cannot be used yet, each with the reason: a comprehension's in its ranges, a closure's in itself.
    pub not_yet: Vec<(String, &'static str)>,
    /// At the prompt: the variables of earlier entries, and the locals that stand for those mentioned so far.
    pub earlier: Option<&'a FxHashMap<String, Variable>>,
    pub inputs: Vec<(LocalId, Variable)>,
}

pub(super) struct Details {
    pub form: DeclaredAs,
    pub used: bool,
    pub visible: Span,
    /// The pattern that it is one name of, with the type of all that it takes apart.
    pub within: Option<Rc<(ast::Pattern, Type)>>,
    /// The `/` of integers but for which its first value would be an integer.
    pub quotient: Option<Span>,
    /// How many closures were open where it was declared.
    depth: usize,
}

/// How a variable is declared.
#[derive(Clone, Copy)]
pub(super) struct DeclaredAs {
    pub kind: LocalKind,
    pub mutable: bool,
    /// Whether its type is written.
    pub annotated: bool,
    /// Its `let` or `var` statement, after which it is visible.
    pub statement: Option<Span>,
}

#[derive(Clone, Copy)]
pub(super) struct ScopeMark(usize);

impl DeclaredAs {
    pub fn written(kind: LocalKind, mutable: bool) -> DeclaredAs {
        DeclaredAs { kind, mutable, annotated: true, statement: None }
    }

    pub fn inferred(kind: LocalKind) -> DeclaredAs {
        DeclaredAs { kind, mutable: false, annotated: false, statement: None }
    }
}

impl Locals<'_> {
    pub fn get(&self, id: LocalId) -> &(Local, Details) {
        &self.all[id]
    }

    pub fn ty(&self, id: LocalId) -> Type {
        self.get(id).0.ty.clone()
    }

    pub fn read(&self, id: LocalId, span: Span) -> Expr {
        Expr::new(ExprKind::Local(id), self.ty(id), span)
    }

    pub fn has(&self, name: &str) -> bool {
        self.visible.contains_key(name) || self.earlier.is_some_and(|earlier| earlier.contains_key(name))
    }

    pub fn type_of(&self, name: &str) -> Option<Type> {
        let earlier = || Some(self.earlier?.get(name)?.ty.clone());
        self.visible.get(name).map(|&id| self.ty(id)).or_else(earlier)
    }

    pub fn is_quotient(&self, name: &str) -> bool {
        self.visible.get(name).is_some_and(|&id| self.get(id).1.quotient.is_some())
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.visible.keys().chain(self.earlier.into_iter().flat_map(FxHashMap::keys)).map(String::as_str)
    }

    /// The variables of the open scopes that are not shadowed, in order.
    pub fn declared(&self) -> Vec<LocalId> {
        let ids = self.stack.iter().map(|(id, _)| *id);
        ids.filter(|id| self.visible.get(&self.get(*id).0.name) == Some(id)).collect()
    }

    pub fn mark(&self) -> ScopeMark {
        ScopeMark(self.stack.len())
    }

    /// Ends the scope that began at `mark` and covers `span`.
    pub fn leave(&mut self, mark: ScopeMark, span: Span) {
        for (id, shadowed) in self.stack.drain(mark.0..).rev() {
            let (local, details) = &mut self.all[id];
            details.visible =
                Span { start: details.form.statement.map_or(span.start, |statement| statement.end), ..span };
            match shadowed {
                Some(shadowed) => self.visible.insert(local.name.clone(), shadowed),
                None => self.visible.remove(&local.name),
            };
        }
    }

    pub fn enter_closure(&mut self) {
        self.closures.push(IndexSet::new());
    }

    /// Gives what the closure captures.
    pub fn leave_closure(&mut self) -> Vec<LocalId> {
        self.closures.pop().into_iter().flatten().collect()
    }

    pub fn is_captured_here(&self, id: LocalId) -> bool {
        self.get(id).1.depth < self.closures.len()
    }

    /// A local that no name refers to.
    pub fn temporary(&mut self, ty: Type, span: Span) -> LocalId {
        let local = Local { name: "temporary".into(), span, ty, mutable: false };
        self.add(local, DeclaredAs::inferred(LocalKind::Temporary))
    }

    /// Finds a variable, and notes that it is used here.
    pub fn mention(&mut self, name: &str) -> Option<LocalId> {
        let id = self.visible.get(name).copied().or_else(|| self.import(name))?;
        let details = &mut self.all[id].1;
        details.used = true;
        for closure in self.closures[details.depth..].iter_mut().rev() {
            if !closure.insert(id) {
                break;
            }
        }
        self.mentioned.push(id);
        Some(id)
    }

    /// Makes a local for a variable of an earlier entry. It is in no scope, so that none ends it.
    fn import(&mut self, name: &str) -> Option<LocalId> {
        let variable = self.earlier?.get(name)?;
        let Variable { span, mutable, .. } = *variable;
        let local = Local { name: name.into(), span, ty: variable.ty.clone(), mutable };
        let id = self.add(local, DeclaredAs::written(LocalKind::Variable, mutable));
        self.all[id].1.depth = 0;
        self.visible.insert(name.into(), id);
        self.inputs.push((id, variable.clone()));
        Some(id)
    }

    fn add(&mut self, local: Local, form: DeclaredAs) -> LocalId {
        let details = Details {
            form,
            used: false,
            visible: local.span,
            within: None,
            quotient: None,
            depth: self.closures.len(),
        };
        self.all.push((local, details))
    }
}

impl BodyChecker<'_> {
    pub(super) fn declare(&mut self, name: &str, span: Span, ty: Type, mut form: DeclaredAs) -> LocalId {
        // A variable is no literal: how it is used later does not change what it holds.
        self.types.settle(&ty);
        if self.synthetic {
            form.kind = LocalKind::Temporary;
        }
        self.refer(span, Symbol::Local(span));
        let id = self.locals.add(Local { name: name.into(), span, ty, mutable: form.mutable }, form);
        if name != "_" {
            let shadowed = self.locals.visible.insert(name.into(), id);
            self.locals.stack.push((id, shadowed));
        }
        id
    }

    /// Reports `name` if one of the locals from `first` on has it already.
    pub(super) fn refuse_repeated(&mut self, name: &str, span: Span, first: LocalId) {
        if let Some(&other) = self.locals.visible.get(name).filter(|&&other| other >= first) {
            let diagnostic = error!("name", "`{name}` is declared twice")
                .label(span, "declared again here")
                .label(self.locals.get(other).0.span, "first declared here")
                .help("give one of them another name, or write `_`");
            self.report(diagnostic);
        }
    }
}
