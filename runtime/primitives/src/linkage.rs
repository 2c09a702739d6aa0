//! All that compiled code is linked with: the hooks, and the primitives by name.

use spmd_abi::{CHECK_VALUES, Check, Context, Hooks, Primitive};
use spmd_comm::Segment;
use spmd_comm::observer::Event;
use spmd_sched::Interruption;
use spmd_value::{Handle, ValueRef, descriptors};

use crate::values::hooks::{allocate, allocate_closure, grow, release, retain, unshare};
use crate::{Exit, Fault, Rank, communication, foreign, process, values};

pub fn hooks() -> Hooks {
    Hooks { poll, fail, retain, release, allocate, unshare, grow, allocate_closure }
}

/// `name` is without the leading underscore.
pub fn primitive(name: &str) -> Option<Primitive> {
    all().find(|primitive| primitive.name == name).copied()
}

fn all() -> impl Iterator<Item = &'static Primitive> {
    [
        values::PRIMITIVES,
        communication::PRIMITIVES,
        &[process::PRIMITIVES, foreign::PRIMITIVES, &[foreign::CALL]],
    ]
    .concat()
    .into_iter()
    .flatten()
}

unsafe extern "C" fn poll(context: *mut Context, stack_pointer: usize) {
    let body = |rank: &Rank| {
        let (mut has_paused, mut memory) = (false, Ok(()));
        let outcome = rank.fiber().poll(stack_pointer, || {
            has_paused = true;
            rank.end_slice();
            rank.note(|| Event::Paused);
            // Within the pause, since the look is for the whole process and is none of this rank's compute.
            memory = spmd_value::check_memory();
        });
        if has_paused {
            rank.note(|| Event::Ended);
        }
        memory?;
        outcome.map_err(|interruption| match interruption {
            Interruption::StackOverflow => Fault::StackOverflow,
            Interruption::Stopped => Exit::Stopped(None).into(),
        })
    };
    // SAFETY: compiled code passes its context.
    unsafe { Rank::serve(context, body) }
}

unsafe extern "C" fn fail(context: *mut Context, check: &'static Check, values: &[i64; CHECK_VALUES]) -> ! {
    let body = |_: &Rank| {
        let segment = match check {
            Check::Index { segment: true, .. } => Some(&values[2]),
            Check::Slice { segment: true, .. } => Some(&values[4]),
            _ => None,
        };
        // SAFETY: such a check's last value is the address of a segment, which the caller still holds.
        let segment = segment.map(|address| unsafe {
            ValueRef::from_raw(descriptors::handle(), std::ptr::from_ref(address).cast())
        });
        if let Some(segment) = segment.and_then(ValueRef::get::<&Handle<Segment>>) {
            segment.shape()?;
        }
        Err::<std::convert::Infallible, _>(Fault::Check { check: *check, values: *values })
    };
    // SAFETY: compiled code passes its context.
    match unsafe { Rank::serve(context, body) } {}
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_primitives_share_a_name() {
        let mut names = std::collections::HashSet::new();
        assert_eq!(super::all().map(|primitive| primitive.name).find(|name| !names.insert(*name)), None);
    }
}
