//! Calls of C: finding a function, and running it on the worker's stack with a guard against its crashes.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::path::Path;

use parking_lot::Mutex;
use spmd_abi::{Context, ErrorCode, Passing, Primitive, Signature};
use spmd_os::crash::Rescue;
use spmd_os::library::{self, Missing};
use spmd_value::{Array, Error, Result, Shape, ValueMut, quote_text};

use crate::bind::{ResultType, drop_inouts, serve};
use crate::{Fault, Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![link, terminated_text];

/// The checker has allowed only the types that the trampoline can pass.
pub const CALL: Primitive =
    Primitive { name: "call_foreign", call, accepts: |signature| signature.parameters.len() >= 2 };

fn link(rank: &Rank, name: &str, folder: &str, symbol: &str) -> Result<u64> {
    /// Spares all ranks but the first the search.
    static FOUND: Mutex<BTreeMap<[String; 3], usize>> = Mutex::new(BTreeMap::new());
    let (key, mut found) = ([name, folder, symbol].map(String::from), FOUND.lock());
    // SAFETY: a program answers for the C that it declares.
    let search = || rank.on_worker_stack(|| unsafe { library::find(name, Path::new(folder), symbol) });
    let (quoted, address) = (quote_text(name), found.get(&key).copied().map_or_else(search, Ok));
    let address = address.map_err(|missing| match missing {
        Missing::Library(cause) => {
            Error::new(ErrorCode::Io, format!("cannot load the library {quoted}: {cause}"))
                .with_help(library::ADVICE_ON_LIBRARY)
        }
        Missing::Symbol => {
            Error::new(ErrorCode::Io, format!("the library {quoted} has no function `{symbol}`"))
                .with_help(library::ADVICE_ON_SYMBOL)
        }
    })?;
    found.insert(key, address);
    Ok(address as u64)
}

fn terminated_text(ResultType(ty): ResultType, text: &str) -> Result<Array> {
    if text.contains('\0') {
        let message = format!("the string {} holds a NUL, where C would take it to end", quote_text(text));
        return Err(Error::new(ErrorCode::InvalidArgument, message)
            .with_help("declare the parameter as `u8[]`, and pass its `.bytes()`"));
    }
    let mut bytes = Array::zeroed(ty, Shape::new(&[text.len() + 1])?)?;
    bytes.as_mut_bytes()?[..text.len()].copy_from_slice(text.as_bytes());
    Ok(bytes)
}

/// See [`Support::CallForeign`](spmd_abi::Support).
unsafe extern "C" fn call(context: *mut Context, frame: *mut u8, signature: &'static Signature) {
    // SAFETY: compiled code passes its context and a frame for this signature, which starts with the trampoline. A rank's
    // stack keeps room for native code, and nothing here needs dropping. The program answers for what C does.
    unsafe {
        let crashed = move |cause| {
            drop_inouts(frame, signature);
            match Rank::serve(context, |_| Err::<Infallible, _>(crash(cause))) {}
        };
        let rescue = Rescue(&crashed);
        serve(context, frame, signature, |invocation| {
            for slot in signature.parameters[2..].iter().filter(|slot| slot.passing == Passing::Inout) {
                ValueMut::from_raw(slot.ty, frame.add(slot.offset))
                    .into_array()
                    .map_or(Ok(()), Array::unshare)?;
            }
            let trampoline = frame.cast::<unsafe extern "C" fn(*mut u8)>().read();
            rescue.guard(|| invocation.rank.fiber().on_worker_stack(|| trampoline(frame)));
            Ok(())
        })
    }
}

fn crash(cause: &str) -> Fault {
    Fault::new(ErrorCode::Foreign, format!("the C that this calls has crashed: {cause}"))
        .with_help("compare the `extern` with C's own declaration, where an `int` is an `i32`, and check each length and pointer")
}
