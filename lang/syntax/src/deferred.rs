//! Parses the bodies of the library's functions only when they are needed, since a program uses few of them.

use std::sync::Arc;

use crate::ast::{Block, Body, Function, ItemKind, Module, TopLevel};
use crate::lexer::{self, Lexed, Token, TokenKind as K};
use crate::reports::Reports;
use crate::{Diagnostic, Dialect, FileId, parser};

/// The tokens of a function's body, from its `{` to its `}`.
#[derive(Clone, Debug, PartialEq)]
pub struct DeferredBlock {
    file: FileId,
    text: &'static str,
    tokens: Arc<[Token]>,
}

/// As [`parse`](crate::parse) for a file of the library, but each function's body is a [`Body::Deferred`].
pub fn parse_declarations(file: FileId, text: &'static str) -> (Module, Vec<Diagnostic>) {
    let mut reports = Reports::default();
    let mut lexed = lexer::lex(file, text, &mut reports);
    let mut bodies = cut_bodies(&mut lexed.tokens).into_iter().peekable();
    let (mut module, _) = parser::parse(file, text, Dialect::Library, &lexed, &mut reports);
    for function in functions(&mut module) {
        if let Body::Block(block) = &function.body
            && let Some(tokens) = bodies.next_if(|tokens| tokens[0].start == block.span.start)
        {
            function.body = Body::Deferred(DeferredBlock { file, text, tokens });
        }
    }
    (module, reports.finish())
}

impl DeferredBlock {
    pub fn parse(&self) -> (Block, Vec<Diagnostic>) {
        let last = self.tokens[self.tokens.len() - 1];
        let tokens =
            self.tokens.iter().copied().chain([Token { kind: K::End, start: last.end, ..last }]).collect();
        let lexed = Lexed { tokens, comments: Vec::new(), malformed: false, left_open: false };
        let mut reports = Reports::default();
        let block = parser::parse_block(self.file, self.text, &lexed, &mut reports);
        (block, reports.finish())
    }
}

/// Empties the braces that follow each `fn name` on its line, and gives what they were.
fn cut_bodies(tokens: &mut Vec<Token>) -> Vec<Arc<[Token]>> {
    let (mut kept, mut bodies) = (Vec::with_capacity(tokens.len()), Vec::new());
    let (mut rest, mut is_in_signature) = (&tokens[..], false);
    while let [token, after @ ..] = rest {
        kept.push(*token);
        match token.kind {
            K::Fn if after[0].kind == K::Name => is_in_signature = true,
            K::Newline => is_in_signature = false,
            K::OpenCurly if is_in_signature => {
                let length = bracketed_length(rest);
                bodies.push(rest[..length].into());
                (rest, is_in_signature) = (&rest[length - 1..], false);
                continue;
            }
            _ => {}
        }
        rest = after;
    }
    *tokens = kept;
    bodies
}

/// How many tokens lead up to and include the partner of the first, which opens a bracket.
fn bracketed_length(tokens: &[Token]) -> usize {
    let mut depth = 0;
    let is_partner = |token: &Token| {
        depth += i32::from(token.kind.opens()) - i32::from(token.kind.closes());
        depth == 0
    };
    tokens.iter().position(is_partner).expect("the lexer balances brackets") + 1
}

fn functions(module: &mut Module) -> impl Iterator<Item = &mut Function> {
    module.entries.iter_mut().flat_map(|entry| match entry {
        TopLevel::Item(item) => match &mut item.kind {
            ItemKind::Function(function) => std::slice::from_mut(function),
            ItemKind::Impl(block) => &mut block.methods,
            _ => &mut [],
        },
        TopLevel::Statement(_) => &mut [],
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deferred_bodies_make_the_tree_that_parsing_at_once_does() {
        let text = "native fn _a(f: fn(int))\nstruct S { x: int }\nfn b<T>(\n  x: T,\n) -> T { fn(y) { \"{y}\" }\nx }\n\
                    impl S {\n  ## Doc.\n  get fn c(self) -> int { if true { 1 } else { 2 } }\n  fn d(self) {}\n}\n";
        let (mut module, reports) = parse_declarations(FileId(0), text);
        let mut count = 0;
        for function in functions(&mut module) {
            if let Body::Deferred(deferred) = &function.body {
                (function.body, count) = (Body::Block(deferred.parse().0), count + 1);
            }
        }
        assert_eq!((count, reports.len()), (3, 0));
        assert_eq!(module, crate::parse(FileId(0), text, Dialect::Library).module);
    }
}
