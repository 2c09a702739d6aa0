//! Runs the back end: from a checked program to machine code.

use spmd_abi::{self as abi, Site};
use spmd_check::tree;
use spmd_ir::{Entry, Location};
use spmd_jit::Jit;
use spmd_syntax::Diagnostic;

use crate::analysis::on_large_stack;

/// Compiles programs, and remembers what the sites and return addresses in their code stand for.
pub struct Compiler {
    ir: spmd_ir::Compiler,
    jit: Jit,
}

impl Compiler {
    pub fn new() -> Result<Compiler, Box<Diagnostic>> {
        Ok(Compiler {
            ir: spmd_ir::Compiler::default(),
            jit: Jit::new(spmd_runtime::hooks()).map_err(internal)?,
        })
    }

    /// `inspect` is shown the finished IR.
    pub fn compile(
        &mut self,
        program: &tree::Program,
        entry: Entry,
        options: spmd_ir::Options,
        inspect: impl FnOnce(&spmd_ir::program::Program) + Send,
    ) -> Result<abi::Program, Box<Diagnostic>> {
        on_large_stack(|| {
            let ir = self.ir.compile(program, entry, options)?;
            inspect(&ir);
            self.jit.compile(ir, spmd_runtime::primitive).map_err(internal)
        })?
    }

    /// A rank's chain of calls in the user's source, innermost first.
    pub fn calls(&self, site: Site, return_addresses: &[usize]) -> Vec<&Location> {
        let sites = self.jit.call_sites().chain(site, return_addresses);
        sites.into_iter().flat_map(|site| self.ir.sites.chain(site)).collect()
    }
}

fn internal(error: spmd_jit::Error) -> Box<Diagnostic> {
    Diagnostic::error("internal", "machine code could not be made for this program")
        .note(error.to_string())
        .into()
}
