//! Refuses a program that would take too much time, memory or stack to compile.
//!
//! Generic functions, lazy arguments and defaults are written out at each use, so a short program can be huge.

use spmd_syntax::Diagnostic;

use super::{Diverges, Lowered, Lowerer};
use crate::layout::TooLarge;
use crate::program::Statement;

const MAX_FUNCTIONS: usize = 100_000;
const MAX_EXPRESSIONS: usize = 5_000_000;

/// In one function. A value takes one for each of its leaves.
const MAX_VARIABLES: usize = 1_000_000;

/// Any one tree that the parser accepts stays under this, and the compiler's stack holds it.
const MAX_DEPTH: usize = 10 * spmd_syntax::MAX_DEPTH;

/// The leaves that one call passes. Cranelift numbers a block's parameters with 16 bits.
const MAX_ARGUMENTS: usize = 16_384;

const TOO_LARGE: &str = "the program is too large to compile";

impl Lowerer<'_, '_> {
    /// Lowers an expression inside the present one.
    pub(super) fn deeper<T>(&mut self, lower: impl FnOnce(&mut Self) -> Lowered<T>) -> Lowered<T> {
        self.unit.expressions += 1;
        let limits = [
            (self.unit.function_count(), MAX_FUNCTIONS, "functions"),
            (self.unit.expressions, MAX_EXPRESSIONS, "expressions"),
            (self.function.variables.len(), MAX_VARIABLES, "values in one function"),
            (self.depth, MAX_DEPTH, "levels of nesting"),
        ];
        if let Some((_, limit, what)) = limits.into_iter().find(|(count, limit, _)| count > limit) {
            let help = format!(
                "the limit is {limit} {what}, counting a generic function once for each set of types, and a lazy \
                 argument or a default once for each use"
            );
            return Err(self.refuse(TOO_LARGE, help));
        }
        // Branches go on after an arm that ends, and would reach the limit again in each of the others.
        if self.unit.refusal.is_some() {
            return Err(self.jump(Statement::Unreachable));
        }
        self.depth += 1;
        let result = lower(self);
        self.depth -= 1;
        result
    }

    pub(super) fn limit_arguments(&mut self, leaves: usize) -> Lowered<()> {
        if leaves <= MAX_ARGUMENTS {
            return Ok(());
        }
        let help = format!("a function takes or captures at most {MAX_ARGUMENTS} numbers outside its arrays");
        Err(self.refuse(TOO_LARGE, help))
    }

    pub(super) fn refuse_type(&mut self) -> Diverges {
        self.refuse(TooLarge::MESSAGE, TooLarge::help())
    }

    /// Gives up on a program that is past a limit.
    fn refuse(&mut self, message: &str, help: String) -> Diverges {
        if self.unit.refusal.is_none() {
            let mut refusal = Diagnostic::error("type", message).help(help);
            if let Some(frame) = self.frames.iter().rev().find(|frame| !frame.function.in_library) {
                refusal = refusal.label(frame.function.span, "while compiling this");
            }
            self.unit.refusal = Some(refusal);
        }
        self.jump(Statement::Unreachable)
    }
}
