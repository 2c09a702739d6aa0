//! Allocates the registers of translated functions, and encodes them: on every core, if there is enough to do.

use std::thread;

use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::{Context, ir};
use cranelift_module::{FuncId, ModuleReloc};
use parking_lot::Mutex;
use spmd_abi::Site;

use crate::{Error, x86};

/// A thread is started for each this many instructions, which take Cranelift some milliseconds.
const INSTRUCTIONS_PER_THREAD: usize = 4000;

#[expect(clippy::large_enum_variant, reason = "there is one for each function")]
pub enum Translated {
    Clif(ir::Function),
    Leaf(x86::Listing),
}

pub struct MachineCode {
    pub id: FuncId,
    pub bytes: Vec<u8>,
    pub alignment: u64,
    pub relocations: Vec<ModuleReloc>,
    pub frame_size: usize,
    /// The offset of each return address whose call has a site.
    pub calls: Vec<(usize, Site)>,
    /// The offsets from which the instructions have another site, in order.
    pub lines: Vec<(usize, Site)>,
}

impl Translated {
    fn instructions(&self) -> usize {
        match self {
            Translated::Clif(function) => function.dfg.num_insts(),
            Translated::Leaf(listing) => listing.instructions(),
        }
    }
}

/// The results come in no particular order.
pub fn all(isa: &dyn TargetIsa, mut functions: Vec<(FuncId, Translated)>) -> Result<Vec<MachineCode>, Error> {
    // The largest is taken first, so that no thread is left alone with it at the end.
    functions.sort_by_key(|(_, function)| function.instructions());
    let instructions: usize = functions.iter().map(|(_, function)| function.instructions()).sum();
    let threads = match (instructions / INSTRUCTIONS_PER_THREAD).min(functions.len()) {
        ..2 => 1,
        useful => useful.min(thread::available_parallelism().map_or(1, usize::from)),
    };
    let (waiting, done) = (Mutex::new(functions), Mutex::new(Vec::new()));
    let work = || {
        let mut context = Context::new();
        let next = || waiting.lock().pop();
        while let Some((id, function)) = next() {
            let code = match function {
                Translated::Leaf(leaf) => x86::assemble(id, leaf),
                Translated::Clif(function) => {
                    context.func = function;
                    one(isa, id, &mut context)
                }
            };
            done.lock().push(code);
            context.clear();
        }
    };
    thread::scope(|scope| {
        // If a thread cannot be started, the others do its share.
        (1..threads).for_each(|_| drop(thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    done.into_inner().into_iter().collect()
}

fn one(isa: &dyn TargetIsa, id: FuncId, context: &mut Context) -> Result<MachineCode, Error> {
    context.compile(isa, &mut ControlPlane::default()).map_err(|error| Error::from(error.inner))?;
    let code = &context.compiled_code().expect("it has just been compiled").buffer;
    let places = code.get_srclocs_sorted();
    let calls = code.call_sites().filter_map(|call| {
        let place = places.get(places.partition_point(|place| place.end < call.ret_addr))?;
        (place.start < call.ret_addr && !place.loc.is_default())
            .then(|| (call.ret_addr as usize, Site(place.loc.bits())))
    });
    // Cranelift puts a copy of a pure instruction just before its use, and gives it no place. So a gap belongs to what follows.
    let located = places.iter().filter(|place| !place.loc.is_default());
    let starts = std::iter::once(0).chain(located.clone().map(|place| place.end as usize));
    Ok(MachineCode {
        id,
        bytes: code.data().to_vec(),
        alignment: code.alignment.into(),
        relocations: code
            .relocs()
            .iter()
            .map(|each| ModuleReloc::from_mach_reloc(each, &context.func, id))
            .collect(),
        frame_size: code.frame_layout().map_or(0, |layout| layout.frame_to_fp_offset as usize),
        calls: calls.collect(),
        lines: starts.zip(located).map(|(start, place)| (start, Site(place.loc.bits()))).collect(),
    })
}
