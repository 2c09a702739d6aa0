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
mod precedence;
mod signatures;
mod state;
mod statements;
#[cfg(test)]
mod tests;
mod types;

use chumsky::prelude::*;

use crate::ast::Module;
use crate::lexer::Lexed;
use crate::reports::Reports;
use crate::{Dialect, FileId};
use combinators::Rules;
use state::ParserState;

/// Also says whether the text ends where an operator wants its operand.
pub fn parse<'a>(
    file: FileId,
    text: &'a str,
    dialect: Dialect,
    lexed: &'a Lexed,
    reports: &'a mut Reports,
) -> (Module, bool) {
    let mut state = ParserState::new(file, text, dialect, lexed, reports);
    let (ty, pattern) = (types::ty(), statements::pattern());
    let rules = |expression| Rules { expression, ty: ty.clone(), pattern: pattern.clone() };
    let expression = recursive(|expression| expressions::expression(&rules(expression.boxed()))).boxed();
    let module = items::module(&rules(expression)).parse_with_state(&lexed.tokens, &mut state);
    (module.into_output().expect("the rule for a module takes any balanced tokens"), state.finish())
}
