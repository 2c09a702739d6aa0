//! Runs the back end: from a checked program to machine code.

use spmd_abi::{self as abi, Site};
use spmd_check::tree;
use spmd_ir::Location;
use spmd_jit::{ARENA_BYTES, Error, Jit};
use spmd_syntax::Diagnostic;

use crate::analysis::on_large_stack;

/// Compiles programs, and remembers what the sites and return addresses in their code stand for.
pub struct Compiler {
    pub(crate) ir: spmd_ir::IrSession,
    /// Those of the last whole program.
    sites: Option<spmd_ir::Sites>,
    jit: Jit,
    /// Whether the memory for code has run out.
    is_full: bool,
    reads_args: bool,
}

/// The usual options, on this machine.
pub fn compile_options(ranks: usize) -> spmd_ir::Options {
    spmd_ir::Options::new(spmd_jit::host_target(), ranks)
}

impl Compiler {
    pub fn new() -> Result<Compiler, Box<Diagnostic>> {
        Ok(Compiler {
            ir: spmd_ir::IrSession::new(compile_options(1)),
            sites: None,
            jit: Jit::new(spmd_primitives::hooks()).map_err(refusal)?,
            is_full: false,
            reads_args: false,
        })
    }

    /// `inspect` is shown the finished IR.
    pub fn compile(
        &mut self,
        program: &tree::Program,
        entry: tree::FunctionId,
        options: spmd_ir::Options,
        inspect: impl FnOnce(&spmd_ir::program::Program) + Send,
    ) -> Result<abi::Program, Box<Diagnostic>> {
        on_large_stack(|| {
            let (ir, sites) = spmd_ir::compile(program, entry, options)?;
            self.sites = Some(sites);
            inspect(&ir);
            self.translate(ir)
        })?
    }

    /// Makes it ready for an unrelated program. Code is never freed, so this saves taking a second arena.
    pub fn restart(&mut self) -> Result<(), Box<Diagnostic>> {
        if self.is_full {
            *self = Compiler::new()?;
        }
        Ok(())
    }

    /// The thread needs a stack of [`spmd_syntax::STACK_SIZE`].
    pub(crate) fn compile_step(
        &mut self,
        program: &tree::Program,
        step: spmd_ir::PromptEntry,
        ranks: usize,
    ) -> Result<abi::Program, Box<Diagnostic>> {
        let ir = self.ir.compile(program, step)?;
        self.translate(ir).map_err(|report| match self.is_full {
            true => report.help(format!("`:ranks {ranks}` starts again with nothing")).into(),
            false => report,
        })
    }

    /// Whether the last program looks at its arguments.
    pub fn reads_args(&self) -> bool {
        self.reads_args
    }

    /// Each return address in the compiled code, with its site.
    pub fn call_sites(&self) -> impl Iterator<Item = (usize, Site)> {
        self.jit.call_sites().iter()
    }

    /// A rank's chain of calls in the user's source, innermost first.
    pub fn calls(&self, site: Site, return_addresses: &[usize]) -> Vec<&Location> {
        let sites = self.jit.call_sites().chain(site, return_addresses);
        sites
            .into_iter()
            .flat_map(|site| self.sites.as_ref().unwrap_or(self.ir.sites()).chain(site))
            .collect()
    }

    fn translate(&mut self, ir: spmd_ir::program::Program) -> Result<abi::Program, Box<Diagnostic>> {
        self.reads_args = ir.reads_args;
        let code =
            if self.is_full { Err(Error::Full) } else { self.jit.compile(ir, spmd_primitives::primitive) };
        self.is_full = matches!(code, Err(Error::Full));
        code.map_err(refusal)
    }
}

fn refusal(error: Error) -> Box<Diagnostic> {
    Box::new(match error {
        Error::Full => Diagnostic::error(
            "out-of-memory",
            format!("the {} MiB for machine code are used up", ARENA_BYTES >> 20),
        ),
        Error::Internal(cause) => {
            Diagnostic::error("internal", "machine code could not be made for this program").note(cause)
        }
    })
}
