//! What the checker notes about the files that someone is working on.

use std::collections::BTreeMap;

use spmd_syntax::Span;

use super::{CallRecord, ScopeId, Symbol};
use crate::tree::FunctionId;
use crate::types::{DefinitionId, Type};

#[derive(Clone, Default)]
pub(crate) struct IndexRecords {
    /// Every name that means something, declarations included.
    pub references: Vec<(Span, Symbol)>,
    /// The type of each expression, in terms of its function's type parameters.
    pub types: Vec<(Span, Type, FunctionId)>,
    /// What stands before the dot, by the span of the name after it.
    pub receivers: Vec<(Span, DotBase)>,
    pub calls: Vec<CallRecord>,
    pub locals: BTreeMap<Span, LocalRecord>,
    /// The declarations, inside which the variables of the top level are not seen.
    pub items: Vec<Span>,
}

#[derive(Clone)]
pub(crate) enum DotBase {
    Value(Type, FunctionId),
    Module(ScopeId),
    Enum(DefinitionId),
}

#[derive(Clone)]
pub(crate) struct LocalRecord {
    pub name: String,
    pub kind: LocalKind,
    pub declaration: String,
    /// Its type, where that is not written.
    pub inferred: Option<String>,
    pub visible: Span,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum LocalKind {
    /// Declared by `let` or `var`.
    Variable,
    /// Declared by `if let` or `while let`.
    Payload,
    /// Declared by an arm of a `match`.
    Matched,
    /// Declared by `for`.
    Item,
    Parameter,
    LazyParameter,
    ClosureParameter,
    TypeParameter,
    /// Made by the checker.
    Temporary,
}
