//! Formats blocks and statements.

use pretty::DocAllocator;

use super::layout::{INDENT, ItemSeparator, PrettyDoc, TreePrinter};
use crate::ast::*;

impl<'a> TreePrinter<'a> {
    pub fn block(&mut self, block: &'a Block) -> PrettyDoc<'a> {
        self.open_block(block).group()
    }

    pub fn statement(&mut self, statement: &'a Stmt) -> PrettyDoc<'a> {
        match &statement.kind {
            StmtKind::Let { mutable, pattern, ty, value } => {
                self.binding(if *mutable { "var" } else { "let" }, pattern, ty.as_deref(), value)
            }
            StmtKind::Assign { target, operator, value } => {
                let sign = format!(" {}=", operator.map_or("", BinaryOp::symbol));
                self.expression(target) + sign + self.value(value)
            }
            StmtKind::While(condition, body) => {
                self.text("while ") + self.condition(condition) + " " + self.block(body)
            }
            StmtKind::For(generators, body) => {
                let mut head = self.text("for ") + self.generator(&generators[0]);
                for generator in &generators[1..] {
                    let line = self.break_before(generator.pattern.span.start, self.arena.line());
                    head += (self.text(",") + line + self.generator(generator)).nest(2 * INDENT);
                }
                head.group() + " " + self.block(body)
            }
            StmtKind::Expr(value) => self.expression(value),
        }
    }

    /// `let pattern: type = value`.
    pub fn binding(
        &mut self,
        keyword: &str,
        name: &dyn std::fmt::Display,
        ty: Option<&Type>,
        value: &'a Expr,
    ) -> PrettyDoc<'a> {
        let annotation = ty.map(|ty| format!(": {ty}")).unwrap_or_default();
        self.text(format!("{keyword} {name}{annotation} =")) + self.value(value)
    }

    pub fn generator(&mut self, Generator { pattern, items }: &'a Generator) -> PrettyDoc<'a> {
        self.text(format!("{pattern} in ")) + self.expression(items)
    }

    pub fn conditional(&mut self, conditional: &'a If, is_one_line: bool) -> PrettyDoc<'a> {
        // The blocks of an `if` that was written on one line share a group, so that they break all together.
        let block = if is_one_line { Self::open_block } else { Self::block };
        let mut chain = self.arena.nil();
        let mut previous: Option<&Block> = None;
        for (condition, body) in &conditional.branches {
            let start = match condition {
                Condition::Bool(test) => test.span.start,
                Condition::Let(pattern, ..) => pattern.span.start,
            };
            chain += previous.map(|previous| self.otherwise(previous, start));
            chain += self.text("if ") + self.condition(condition) + " " + block(self, body);
            previous = Some(body);
        }
        if let (Some(previous), Some(body)) = (previous, &conditional.otherwise) {
            chain += self.otherwise(previous, body.span.start) + block(self, body);
        }
        chain.group()
    }

    pub fn matching(&mut self, Match { subject, arms, braces }: &'a Match) -> PrettyDoc<'a> {
        let head = self.text("match ") + self.expression(subject) + " ";
        let (separator, broken) = (ItemSeparator::Line(", "), !self.is_one_line(*braces));
        head + self
            .sequence(arms, braces.end, separator, broken, |arm| arm.pattern.span.start, Self::arm)
            .braces()
            .group()
    }

    fn arm(&mut self, Arm { pattern, guard, body, has_braces }: &'a Arm) -> PrettyDoc<'a> {
        let head = self.text(pattern.to_string())
            + guard.as_ref().map(|guard| self.text(" if ") + self.expression(guard));
        head + " => " + if *has_braces { self.block(body) } else { self.statement(&body.statements[0]) }
    }

    /// `else`, which keeps a line of its own only after a block that is on one line.
    fn otherwise(&mut self, previous: &Block, next: u32) -> PrettyDoc<'a> {
        let arena = self.arena;
        let after = self.source[previous.span.end as usize..].trim_start_matches([' ', '\t', '\r']);
        let space = if after.starts_with('\n') {
            arena.column(move |column| {
                let after_lone_brace =
                    move |indent| if column == indent + 1 { arena.space() } else { arena.hardline() };
                // A new line takes its indentation from what follows it, which is the `else`.
                arena.nesting(move |indent| after_lone_brace(indent).into_doc()).into_doc()
            })
        } else {
            arena.space()
        };
        self.break_before(next, space) + "else "
    }

    fn condition(&mut self, condition: &'a Condition) -> PrettyDoc<'a> {
        match condition {
            // Continued lines go deeper than the block's, so that the two can be told apart.
            Condition::Bool(test) if super::expressions::is_infix(test) => self.infix(test, 2 * INDENT),
            Condition::Bool(test) => self.expression(test),
            Condition::Let(pattern, ty, value) => self.binding("let", pattern, ty.as_deref(), value),
        }
    }

    /// What follows a `=`.
    fn value(&mut self, value: &'a Expr) -> PrettyDoc<'a> {
        let indent = if self.has_comments_before(value.span.start) { INDENT } else { 0 };
        (self.break_before(value.span.start, self.arena.space()) + self.expression(value)).nest(indent)
    }

    /// A block that is not yet a group.
    fn open_block(&mut self, block: &'a Block) -> PrettyDoc<'a> {
        let (end, broken) = (block.span.end, !self.is_one_line(block.span));
        let start = |statement: &Stmt| statement.span.start;
        self.sequence(&block.statements, end, ItemSeparator::Line("; "), broken, start, Self::statement)
            .braces()
    }
}
