//! Finds the pieces of a program that can be exchanged for others of their kind.

use std::ops::Range;

use spmd_syntax::ast::*;
use spmd_syntax::{FileId, SourceKind, Span, parse};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SyntaxKind {
    Item,
    Statement,
    Expression,
    /// A name as an expression, other than one that is called.
    Name,
    /// A name after a `.`.
    Member,
    /// All that lies between two operands.
    Operator,
    Type,
    Pattern,
}

pub struct SyntaxNode {
    pub kind: SyntaxKind,
    pub range: Range<usize>,
}

pub fn of(text: &str) -> Vec<SyntaxNode> {
    let mut nodes = Nodes(Vec::new());
    for entry in &parse(FileId(0), text, SourceKind::Library).module.entries {
        match entry {
            TopLevel::Item(item) => nodes.item(item),
            TopLevel::Statement(statement) => nodes.statement(statement),
        }
    }
    // Placeholders for what is missing may be empty, or lie out of order.
    nodes.0.retain(|node| text.get(node.range.clone()).is_some_and(|piece| !piece.is_empty()));
    nodes.0
}

struct Nodes(Vec<SyntaxNode>);

impl Nodes {
    fn add(&mut self, kind: SyntaxKind, span: Span) {
        self.0.push(SyntaxNode { kind, range: span.range() });
    }

    fn item(&mut self, item: &Item) {
        self.add(SyntaxKind::Item, item.span);
        match &item.kind {
            ItemKind::Constant(constant) => {
                self.types(&constant.ty);
                self.expression(&constant.value);
            }
            ItemKind::Function(function) => self.function(function),
            ItemKind::Struct(definition) => {
                self.types(definition.fields.iter().map(|field| &field.ty));
                self.expressions(definition.fields.iter().flat_map(|field| &field.default));
            }
            ItemKind::Enum(definition) => {
                self.types(definition.variants.iter().flat_map(|variant| &variant.fields))
            }
            ItemKind::Impl(block) => {
                self.types([&block.target]);
                block.methods.iter().for_each(|method| self.function(method));
            }
            ItemKind::Test(test) => self.block(&test.body),
            ItemKind::Import(_) | ItemKind::Handle(_) => {}
        }
    }

    fn function(&mut self, function: &Function) {
        self.signature(&function.parameters, &function.result);
        if let Body::Block(body) = &function.body {
            self.block(body);
        }
    }

    fn signature(&mut self, parameters: &[Parameter], result: &Option<Type>) {
        self.types(parameters.iter().flat_map(|parameter| &parameter.ty).chain(result));
        self.expressions(parameters.iter().flat_map(|parameter| &parameter.default));
    }

    fn types<'a>(&mut self, types: impl IntoIterator<Item = &'a Type>) {
        types.into_iter().for_each(|ty| self.add(SyntaxKind::Type, ty.span));
    }

    fn block(&mut self, block: &Block) {
        block.statements.iter().for_each(|statement| self.statement(statement));
    }

    fn statement(&mut self, statement: &Stmt) {
        self.add(SyntaxKind::Statement, statement.span);
        match &statement.kind {
            StmtKind::Let { pattern, ty, value, .. } => self.binding(pattern, ty.as_deref(), value),
            StmtKind::Assign { target, value, .. } => self.expressions([target, value]),
            StmtKind::While(condition, body) => self.branch(condition, body),
            StmtKind::For(generators, body) => {
                generators.iter().for_each(|each| self.binding(&each.pattern, None, &each.items));
                self.block(body);
            }
            StmtKind::Expr(expr) => self.expression(expr),
        }
    }

    fn binding(&mut self, pattern: &Pattern, ty: Option<&Type>, value: &Expr) {
        self.add(SyntaxKind::Pattern, pattern.span);
        self.types(ty);
        self.expression(value);
    }

    fn branch(&mut self, condition: &Condition, body: &Block) {
        match condition {
            Condition::Bool(test) => self.expression(test),
            Condition::Let(pattern, ty, value) => self.binding(pattern, ty.as_deref(), value),
        }
        self.block(body);
    }

    fn expressions<'a>(&mut self, all: impl IntoIterator<Item = &'a Expr>) {
        all.into_iter().for_each(|expr| self.expression(expr));
    }

    fn expression(&mut self, expr: &Expr) {
        use ExprKind::*;
        self.add(SyntaxKind::Expression, expr.span);
        match &expr.kind {
            Name(_) => self.add(SyntaxKind::Name, expr.span),
            Text(parts) => self.expressions(parts.iter().filter_map(|part| match part {
                TextPart::Value(value, _) => Some(value),
                TextPart::Literal(_) => Option::None,
            })),
            Tuple(parts) | Array(parts) => self.expressions(parts),
            Parenthesised(inner)
            | Part(inner, ..)
            | Unwrap(inner)
            | Unary(_, inner)
            | Return(Some(inner)) => self.expression(inner),
            Comprehension(each) => {
                each.generators
                    .iter()
                    .for_each(|from| self.binding(&from.pattern, Option::None, &from.items));
                self.expressions(each.filter.iter().chain([&each.element]));
            }
            Closure(closure) => {
                self.signature(&closure.parameters, &closure.result);
                self.block(&closure.body);
            }
            Member(whole, name) => {
                self.expression(whole);
                self.add(SyntaxKind::Member, name.span);
            }
            Call(callee, arguments, _) => {
                match callee.kind {
                    Name(_) => self.add(SyntaxKind::Expression, callee.span),
                    _ => self.expression(callee),
                }
                self.expressions(arguments.iter().map(|argument| &argument.value));
            }
            Index(whole, indexes) => self.expressions(indexes.iter().chain([&**whole])),
            Binary(_, a, b) | Compare(_, a, b) | And(a, b) | Or(a, b) | Coalesce(a, b) => {
                self.add(SyntaxKind::Operator, Span { start: a.span.end, end: b.span.start, ..expr.span });
                self.expressions([&**a, &**b]);
            }
            Range { start, end, .. } => self.expressions(start.as_deref().into_iter().chain(end.as_deref())),
            If(choice) => {
                choice.branches.iter().for_each(|(condition, body)| self.branch(condition, body));
                choice.otherwise.iter().for_each(|body| self.block(body));
            }
            Match(matching) => {
                self.expression(&matching.subject);
                for arm in &matching.arms {
                    self.add(SyntaxKind::Pattern, arm.pattern.span);
                    self.expressions(&arm.guard);
                    self.block(&arm.body);
                }
            }
            With(epoch, body) => {
                self.expression(epoch);
                self.block(body);
            }
            Bool(_) | Integer(_) | Float(_) | None | Break | Continue | Return(Option::None) | Error => {}
        }
    }
}
