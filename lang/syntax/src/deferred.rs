//! Parses the bodies of the library's functions only when they are needed, since a program uses few of them.

use std::iter::zip;

use crate::ast::{Block, Body, Function, ItemKind, Module, TopLevel};
use crate::lexer::{self, Extent};
use crate::reports::Reports;
use crate::{Diagnostic, FileId, SourceKind, Span, parser};

/// A function's body, from its `{` to its `}`.
#[derive(Clone, Debug, PartialEq)]
pub struct DeferredBlock {
    text: &'static str,
    span: Span,
}

/// As [`parse`](crate::parse) for files of the library, but each function's body is a [`Body::Deferred`]. The texts have
/// to be formatted, since the ends of the bodies are found by their indentation.
pub fn parse_declarations(files: &[(FileId, &'static str)]) -> (Vec<Module>, Vec<Diagnostic>) {
    let mut reports: Vec<_> = files.iter().map(|_| Reports::default()).collect();
    let lexed: Vec<_> = zip(files, &mut reports)
        .map(|(&(file, text), reports)| lexer::lex(file, text, Extent::Declarations, reports))
        .collect();
    let parse = parser::for_modules(SourceKind::Library);
    let modules = zip(files, zip(&lexed, &mut reports))
        .map(move |(&(file, text), (lexed, reports))| {
            let (mut module, _) = parse(file, text, lexed, reports);
            for function in functions(&mut module) {
                if let Body::Block(Block { span, .. }) = function.body {
                    function.body = Body::Deferred(DeferredBlock { text, span });
                }
            }
            module
        })
        .collect();
    (modules, reports.into_iter().flat_map(Reports::finish).collect())
}

impl DeferredBlock {
    pub fn parse(&self) -> (Block, Vec<Diagnostic>) {
        let (Span { file, start, end }, mut reports) = (self.span, Reports::default());
        let lexed = lexer::lex(file, &self.text[..end as usize], Extent::From(start as usize), &mut reports);
        let block = parser::parse_block(file, self.text, &lexed, &mut reports);
        (block, reports.finish())
    }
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
        let text = r#"
native fn _a(f: fn(int))
struct S { x: int }
fn b<T>(
    x: T,
) -> T {
    let f = fn(y) {
        "{y}}}"
    }
    x
}
impl S {
    ## Doc.
    get fn c(self) -> int { if true { 1 } else { 2 } }
    fn d(self) {} # {not code}
}
"#;
        let (mut modules, reports) = parse_declarations(&[(FileId(0), text)]);
        let mut module = modules.remove(0);
        let mut count = 0;
        for function in functions(&mut module) {
            if let Body::Deferred(deferred) = &function.body {
                (function.body, count) = (Body::Block(deferred.parse().0), count + 1);
            }
        }
        assert_eq!((count, reports.len()), (3, 0));
        assert_eq!(module, crate::parse(FileId(0), text, SourceKind::Library).module);
    }
}
