//! The memory that machine code goes into, and the linking of that code to the runtime.

use spmd_ir::program::Program;
use spmd_jit::{ARENA_BYTES, CodeMap, Error, Jit};
use spmd_syntax::{Diagnostic, error};

/// Reserves [`ARENA_BYTES`] of address space when it is first used. Code is never freed, so programs share an arena.
#[derive(Default)]
pub struct CodeArena {
    jit: Option<Jit>,
    is_full: bool,
}

impl CodeArena {
    /// The program is added to `code_map`.
    pub fn load(
        &mut self,
        ir: Program,
        code_map: &mut CodeMap,
    ) -> Result<spmd_abi::CompiledProgram, Box<Diagnostic>> {
        let jit = match &mut self.jit {
            _ if self.is_full => return Err(refusal(Error::Full)),
            Some(jit) => jit,
            none => none.insert(Jit::new(spmd_primitives::hooks()).map_err(refusal)?),
        };
        let code = jit.compile(ir, spmd_primitives::primitive, code_map);
        self.is_full = matches!(code, Err(Error::Full));
        code.map_err(refusal)
    }

    pub fn is_full(&self) -> bool {
        self.is_full
    }

    /// Makes room for programs that call none of the earlier ones.
    pub fn renew_if_full(&mut self) {
        if self.is_full {
            *self = CodeArena::default();
        }
    }
}

fn refusal(error: Error) -> Box<Diagnostic> {
    Box::new(match error {
        Error::Full => error!("out-of-memory", "the {} MiB for machine code are used up", ARENA_BYTES >> 20),
        Error::Internal(cause) => {
            error!("internal", "machine code could not be made for this program").note(cause)
        }
    })
}
