//! Makes and frees the memory of a window. A process has one block, with the parts of its members one after another.

use std::ptr;
use std::sync::Arc;

use spmd_abi::ErrorCode;
use spmd_comm::Regions;
use spmd_comm::transport::{Payload, Payloads, TeamResult, WindowMemory};
use spmd_value::{Array, Error, Shape, descriptors};

use super::exposure::{Backing, Exposure};
use super::part::Part;
use super::{MemberMemory, SpanningWindow};
use crate::schedules::TeamCall;

impl TeamCall<'_> {
    /// Gives each member of this process its memory, in which its part starts as its payload.
    pub async fn allocate(
        &self,
        shapes: &Arc<Vec<Shape>>,
        is_dynamic: bool,
        initials: Payloads,
    ) -> TeamResult<Payloads> {
        let (engine, context, layout) = (&self.team.engine, self.team.context, self.layout);
        let element = initials[0].value().as_array().expect("a window is made of arrays").element();
        let (mut offsets, mut lengths) = (vec![0; layout.members], vec![0; self.size]);
        for (process, length) in lengths.iter_mut().enumerate() {
            for member in layout.members_of(process) {
                offsets[member] = *length;
                *length += Part::length(shapes[member].count(), element);
            }
        }
        let (node, room) =
            (i64::from(engine.node.0), spmd_os::room::shared_memory().min(i64::MAX as usize) as i64);
        let [last, first, lack] = self.most([node, -node, -room]).await?;
        let (backing, bases) = match last == -first {
            true => self.share(&lengths, -lack as usize).await?,
            false => self.expose(lengths[self.index]).await?,
        };
        let part = |member: usize| {
            let base = bases[layout.home(member)]?;
            // SAFETY: the block of the member's process has its part there, and the exposure keeps the block.
            Some(unsafe { Part::new((base + offsets[member]) as *mut u8, shapes[member].count(), element) })
        };
        let parts = Arc::from_iter((0..layout.members).map(part));
        for (member, initial) in layout.members_of(self.index).zip(&initials) {
            let own = parts[member].expect("this process has its members' parts");
            own.clear();
            own.cells.write(&shapes[member].view(), initial.value().as_ref());
        }
        let owners = layout.members_of(self.index).filter(|_| is_dynamic);
        let regions = Arc::new(owners.map(|owner| (owner, Regions::new(owner))).collect());
        let (library, is_shared) = (backing.exposed(), last == -first && !is_dynamic);
        let has_atomics = library.is_some() && engine.link().mpi.datatype(element).is_some();
        engine.link().windows.add(context, Exposure::new(Arc::clone(&parts), Arc::clone(&regions), backing));
        self.barrier().await?;
        let (engine, layout, shapes) =
            (Arc::clone(engine), Arc::clone(&self.team.layout), Arc::clone(shapes));
        let window = Arc::new(SpanningWindow {
            engine,
            context,
            layout,
            shapes,
            element,
            offsets,
            parts,
            regions,
            is_shared,
            library,
            has_atomics,
        });
        let memory = |member| {
            let memory: Arc<dyn WindowMemory> =
                Arc::new(MemberMemory { window: Arc::clone(&window), rank: self.team.rank_of(member) });
            Payload::Built(Arc::new(memory))
        };
        Ok(self.layout.members_of(self.index).map(memory).collect())
    }

    /// No member uses the window any more.
    pub async fn free(&self) -> TeamResult<()> {
        let (engine, context) = (&self.team.engine, self.team.context);
        let window = engine.link().windows.withdraw(context);
        if let Some(window) = window {
            self.in_library(0, |mpi, _, _| mpi.free(window)).await?;
        }
        engine.link().windows.forget(context);
        Ok(())
    }

    /// For processes of one node, with blocks of these lengths. It also gives the address of each block.
    async fn share(&self, lengths: &[usize], room: usize) -> TeamResult<(Backing, Vec<Option<usize>>)> {
        check_room(lengths.iter().sum(), room).map_err(Box::from)?;
        let shared = self.in_library(0, |mpi, comm, _| {
            let (window, bases) = mpi.share(comm, self.size, lengths[self.index]).map_err(refused)?;
            Ok::<_, Error>((
                Backing::Shared(window),
                bases.into_iter().map(|base| Some(base as usize)).collect(),
            ))
        });
        Ok(shared.await?.map_err(Box::from)?)
    }

    /// For processes of several nodes. Only this one's block has an address.
    async fn expose(&self, length: usize) -> TeamResult<(Backing, Vec<Option<usize>>)> {
        let memory = Shape::new(&[length / 8])
            .and_then(|shape| Array::zeroed(descriptors::ints(), shape))
            .map_err(Box::from)?;
        let window = self
            .in_library(0, |mpi, comm, _| {
                // SAFETY: the exposure frees the window before its memory.
                unsafe { mpi.expose(comm, ptr::slice_from_raw_parts_mut(memory.data(), length)) }.ok()
            })
            .await?;
        let [has_failed] = self.most([window.is_none().into()]).await?;
        let bases =
            (0..self.size).map(|process| (process == self.index).then(|| memory.data() as usize)).collect();
        Ok((Backing::Private { _memory: memory, exposed: window.filter(|_| has_failed == 0) }, bases))
    }
}

fn check_room(needed: usize, room: usize) -> spmd_value::Result<()> {
    if needed <= room {
        return Ok(());
    }
    let (needed, room) = (needed.div_ceil(1 << 20), room >> 20);
    let message =
        format!("this window needs {needed} MiB of a node's shared memory, but only {room} MiB are free");
    Err(Error::new(ErrorCode::OutOfMemory, message).with_help("make `/dev/shm` larger, or use more nodes"))
}

fn refused(error: Error) -> Error {
    Error::new(ErrorCode::OutOfMemory, format!("the MPI library cannot make this window: {}", error.message))
        .with_help(
            "a library has room for only so many windows at once: `free` those that are no longer needed",
        )
}
