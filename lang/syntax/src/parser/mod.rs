//! The grammar, in chumsky's combinators.
//!
//! A rule fails only on its first token or two, before it has built or reported anything. From there on it is
//! committed: what is missing is reported and stood in for, and what is in the way is skipped. So nothing is parsed
//! twice, chumsky's own errors need carry nothing, and every text gives a tree.

mod combinators;
mod continuation;
mod expressions;
mod hints;
mod items;
mod patterns;
mod precedence;
mod signatures;
mod state;
mod statements;
mod strings;
#[cfg(test)]
mod tests;
mod types;

use chumsky::prelude::*;

use crate::ast::{Block, Module};
use crate::lexer::Lexed;
use crate::reports::Reports;
use crate::{FileId, SourceKind};
use combinators::Rules;
use state::ParserState;

/// A parser for any number of files, since making one costs as much as parsing a short file. It also says whether the
/// text ends where an operator wants its operand.
pub fn for_modules<'a>(
    dialect: SourceKind,
) -> impl Fn(FileId, &'a str, &'a Lexed, &'a mut Reports) -> (Module, bool) {
    let grammar = items::module(&rules());
    move |file, text, lexed, reports| {
        let mut state = ParserState::new(file, text, dialect, lexed, reports);
        let module = grammar.parse_with_state(&lexed.tokens, &mut state);
        (module.into_output().expect("the rule for a module takes any balanced tokens"), state.finish())
    }
}

/// Tokens of the library that are one block.
pub fn parse_block<'a>(file: FileId, text: &'a str, lexed: &'a Lexed, reports: &'a mut Reports) -> Block {
    let mut state = ParserState::new(file, text, SourceKind::Library, lexed, reports);
    let block = statements::block(statements::statement(&rules())).then_ignore(any().repeated());
    block
        .parse_with_state(&lexed.tokens, &mut state)
        .into_output()
        .expect("the rule for a block takes any tokens")
}

fn rules<'a>() -> Rules<'a> {
    let mut within = None;
    let expression = recursive(|expression| {
        let expression = expression.boxed();
        expressions::expression(within.insert(Rules {
            pattern: patterns::pattern(&expression),
            expression,
            ty: types::ty(),
        }))
    });
    Rules { expression: expression.boxed(), ..within.expect("`recursive` calls its argument") }
}
