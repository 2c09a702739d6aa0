//! Turns the IR into machine code: with Cranelift, and for loops with wide vectors with a small back end of our own.
//!
//! Compiled code keeps the rank's [`Context`](spmd_abi::Context) in Cranelift's pinned register. It never traps:
//! every check branches to a cold call of the runtime.

mod clif;
mod code_map;
mod generate;
mod machine;
mod math;
mod statics;
mod translate;
mod x86;

use std::fmt;

use cranelift_codegen::entity::PrimaryMap;
use cranelift_codegen::ir::{self, UserFuncName};
use cranelift_codegen::isa::CallConv;
use cranelift_codegen::settings::{self, Configurable};
use cranelift_jit::{ArenaMemoryProvider, JITBuilder, JITModule};
use cranelift_module::{FuncId, Module, ModuleError};
use rustc_hash::FxHashMap;
use spmd_abi::{self as abi, Hooks, Primitive, Support};
use spmd_ir::Target;
use spmd_ir::program::{FunctionId, PrimitiveId, PrimitiveInstance, Program};

use crate::clif::thunks::{self, Thunks};
pub use crate::code_map::CodeMap;
use crate::generate::Translated;
use crate::statics::StaticObjects;
use crate::translate::Linked;

/// Address space for code. One arena keeps every call within the reach of a 32-bit offset.
pub const ARENA_BYTES: usize = 256 << 20;

/// Covers the frames of the thunks, which do not test the stack limit.
const THUNK_FRAMES: usize = 1024;

/// Compiles programs one after another. Their code is never freed, since a function value may outlive its program.
pub struct Jit {
    module: JITModule,
    hooks: Hooks,
    thunks: Thunks,
    largest_frame: usize,
    symbols: Symbols,
}

/// What the ids of the latest program stand for.
#[derive(Default)]
struct Symbols {
    /// With whether each is a leaf.
    functions: FxHashMap<FunctionId, (FuncId, bool)>,
    statics: StaticObjects,
    primitives: PrimaryMap<PrimitiveId, (PrimitiveInstance, Primitive)>,
    trampolines: FxHashMap<PrimitiveId, FuncId>,
}

#[derive(Debug)]
pub enum Error {
    /// The code does not fit in what is left of [`ARENA_BYTES`]. The `Jit` is of no more use.
    Full,
    /// The machine is not supported, or the library and the runtime disagree.
    Internal(String),
}

/// The widest vectors that this machine has.
pub fn host_target() -> Target {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::is_x86_feature_detected as has;
        if has!("avx2") && has!("fma") && has!("bmi2") {
            let is_wide = has!("avx512f") && has!("avx512dq") && has!("avx512bw") && has!("avx512vl");
            return if is_wide { Target::Avx512 } else { Target::Avx2 };
        }
    }
    Target::Portable
}

impl Jit {
    pub fn new(hooks: Hooks) -> Result<Jit, Error> {
        let mut flags = settings::builder();
        for (name, value) in [
            ("opt_level", "speed"),
            ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
            ("preserve_frame_pointers", "true"),
            ("enable_pinned_reg", "true"),
            ("enable_multi_ret_implicit_sret", "true"),
            ("unwind_info", "false"),
            // The IR has already merged the loads that can be merged.
            ("enable_alias_analysis", "false"),
        ] {
            flags.set(name, value).map_err(Error::from)?;
        }
        let mut isa = cranelift_native::builder().map_err(Error::from)?;
        // Reports look return addresses up, which Apple's processors would sign. The others lack the setting.
        let _ = isa.set("sign_return_address", "false");
        let isa = isa.finish(settings::Flags::new(flags));
        let mut builder =
            JITBuilder::with_isa(isa.map_err(Error::from)?, cranelift_module::default_libcall_names());
        builder
            .memory_provider(Box::new(ArenaMemoryProvider::new_with_size(ARENA_BYTES).map_err(Error::from)?));
        let mut module = JITModule::new(builder);
        let thunks = Thunks::define(&mut module, &hooks)?;
        Ok(Jit { module, hooks, thunks, largest_frame: 0, symbols: Symbols::default() })
    }

    /// `primitive` finds the runtime's function of a name. The program is added to `code_map`.
    pub fn compile(
        &mut self,
        program: Program,
        primitive: impl Fn(&str) -> Option<Primitive>,
        code_map: &mut CodeMap,
    ) -> Result<abi::CompiledProgram, Error> {
        if !program.extends_previous {
            self.symbols = Symbols::default();
        }
        let Symbols { functions, statics, primitives, trampolines } = &mut self.symbols;
        for (id, wanted) in program.primitives {
            let found = primitive(&wanted.name).filter(|found| (found.accepts)(wanted.signature));
            let mismatch = || {
                Error::Internal(format!(
                    "the runtime has no primitive `{}` for {:?}",
                    wanted.name, wanted.signature
                ))
            };
            let found = found.ok_or_else(mismatch)?;
            if wanted.name == Support::CallForeign.name() {
                trampolines.insert(id, clif::foreign::trampoline(&mut self.module, wanted.signature)?);
            }
            primitives.push((wanted, found));
        }
        for (id, function) in &program.functions {
            let declared = self.module.declare_anonymous_function(&clif::signature(function));
            functions.insert(*id, (declared.map_err(Error::from)?, function.is_leaf));
        }
        program.statics.iter().for_each(|(_, object)| statics.push(object));
        let linked = Linked {
            hooks: &self.hooks,
            math: &program.math,
            functions,
            statics,
            primitives,
            trampolines,
            profiles: program.profiles,
        };
        let (mut translated, mut made) = (Vec::new(), Vec::new());
        for (id, function) in &program.functions {
            let code = match function.is_leaf {
                true => Translated::Leaf(x86::translate(function, &linked, program.target)),
                false => Translated::Clif(clif::translate(function, &linked, &self.thunks, &mut self.module)),
            };
            translated.push((functions[id].0, code));
        }
        for code in generate::all(self.module.isa(), translated)? {
            self.module
                .define_function_bytes(code.id, code.alignment, &code.bytes, &code.relocations)
                .map_err(Error::defining)?;
            self.largest_frame = self.largest_frame.max(code.frame_size);
            made.push(code);
        }
        let entry = thunks::entry(&mut self.module, functions[&program.entry].0)?;
        self.module.finalize_definitions().map_err(Error::from)?;
        let address = |id| self.module.get_finalized_function(id);
        program.functions.iter().for_each(|(id, _)| statics.link(*id, address(functions[id].0)));
        let names: FxHashMap<_, _> =
            program.functions.iter().map(|(id, function)| (functions[id].0, &function.name)).collect();
        made.into_iter().for_each(|code| code_map.add(address(code.id) as usize, names[&code.id], code));
        // SAFETY: `thunks::entry` made this function with the C calling convention and one pointer parameter.
        let entry = unsafe {
            std::mem::transmute::<*const u8, unsafe extern "C" fn(*mut abi::Context)>(address(entry))
        };
        // SAFETY: likewise, with two.
        let callback = unsafe {
            std::mem::transmute::<*const u8, unsafe extern "C" fn(*mut abi::Context, *const abi::Object)>(
                address(self.thunks.callback),
            )
        };
        let (constants, frame) = (program.constant_objects.leak(), self.largest_frame + THUNK_FRAMES);
        // SAFETY: the code was translated for this ABI, and the module's memory is never freed.
        Ok(unsafe { abi::CompiledProgram::new(entry, callback, program.globals_size, constants, frame) })
    }
}

impl Error {
    fn from(cause: impl fmt::Debug) -> Error {
        Error::Internal(format!("{cause:?}"))
    }

    fn defining(cause: ModuleError) -> Error {
        if matches!(cause, ModuleError::Allocation { .. }) { Error::Full } else { Error::from(cause) }
    }
}

/// Between compiled functions. `Tail` returns more values in registers than C's convention does, but its callee
/// pops the arguments, and x86-64 can pop less than 64 KiB.
fn convention(parameters: usize) -> CallConv {
    if parameters * size_of::<u128>() < 1 << 16 { CallConv::Tail } else { CallConv::SystemV }
}

fn signature(convention: CallConv, parameters: &[ir::Type], results: &[ir::Type]) -> ir::Signature {
    let list = |types: &[ir::Type]| types.iter().copied().map(ir::AbiParam::new).collect();
    ir::Signature { params: list(parameters), returns: list(results), call_conv: convention }
}

fn empty_function(signature: ir::Signature) -> ir::Function {
    ir::Function::with_name_signature(UserFuncName::default(), signature)
}
