//! Windows whose members are in several processes.
//!
//! The library's atomics are not atomic with the processor's, so a window uses only one kind.
//!
//! | Its processes are | Reads and writes | Atomics | Locks |
//! |---|---|---|---|
//! | On one node | The processor's, in memory that the library shares | The processor's | The processor's |
//! | On several | The library's, except within a process | The library's, or served if the elements are no numbers | The library's |
//! | On several, and the library has no windows there | Served | Served | Served |
//!
//! A dynamic window has its locks in the same way, beside empty parts. Its regions are in their owners' private memory, so every access
//! from another process is served. That way the owner's process can refuse one to a region that has been detached.

mod allocate;
mod exposure;
mod lock;
#[cfg(all(test, unix))]
mod model;
mod part;
mod queued;
mod remote;
mod served;

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::fence;

use rustc_hash::FxHashMap;
use spmd_abi::{Op, Type, View};
use spmd_comm::transport::{Lock, PartId, Payload, QueuedLock, WindowMemory};
use spmd_comm::{Cells, ContextId, Regions, Result, WorldRank};
use spmd_sched::Fiber;
use spmd_value::{Shape, Value, ValueRef};

pub use self::exposure::Exposures;
use self::lock::Words;
use self::part::Part;
use self::queued::Queued;
use self::remote::LibraryOrigin;
pub use self::served::ServedAccess;
use self::served::ServedKind;
use crate::library::MpiWindow;
use crate::progress::Engine;
use crate::schedules::TeamLayout;

/// What the members in one process share.
struct SpanningWindow {
    engine: Arc<Engine>,
    context: ContextId,
    layout: Arc<TeamLayout>,
    shapes: Arc<Vec<Shape>>,
    element: &'static Type,
    /// By member: where its part begins in its process's block, and the part if this process can reach it.
    offsets: Vec<usize>,
    parts: Arc<[Option<Part>]>,
    /// By member, for those in this process if the window is dynamic.
    regions: Arc<FxHashMap<usize, Regions>>,
    /// Whether every process can load and store all of it.
    is_shared: bool,
    library: Option<MpiWindow>,
    /// Whether the library has atomics for the elements.
    has_atomics: bool,
}

struct MemberMemory {
    window: Arc<SpanningWindow>,
    rank: WorldRank,
}

/// A member in the act of using a window.
#[derive(Clone, Copy)]
struct Origin<'a> {
    window: &'a SpanningWindow,
    rank: WorldRank,
    fiber: &'a Fiber<'a>,
}

impl WindowMemory for MemberMemory {
    #[inline]
    fn cells(&self, target: usize) -> Option<&Cells> {
        self.window.parts[target].as_ref().map(|part| &part.cells)
    }

    fn regions(&self, member: usize) -> Option<&Regions> {
        self.window.regions.get(&member)
    }

    fn region_shape(&self, fiber: &Fiber, member: usize, id: i64) -> Result<Shape> {
        if let Some(regions) = self.regions(member) {
            return Ok(regions.get(id)?.shape());
        }
        let extents = self.origin(fiber).ask(PartId { member, region: Some(id) }, ServedKind::Shape, &[])?;
        Ok(Shape::from_ints(Payload::Value(extents).ints())?)
    }

    fn is_direct(&self) -> bool {
        self.window.engine.is_on_one_node && self.window.is_shared
    }

    fn read(&self, fiber: &Fiber, target: PartId, part: &View, ty: &'static Type) -> Result<Value> {
        match (self.reach(target)?, self.origin(fiber)) {
            (Some(cells), _) => cells.read(part, ty),
            (None, origin) if let Some(remote) = origin.remote_for(target) => {
                remote.read(target.member, part, ty)
            }
            (None, origin) => origin.ask(target, ServedKind::Read(*part, ty), &[]),
        }
    }

    fn write(&self, fiber: &Fiber, target: PartId, part: &View, value: ValueRef) -> Result<()> {
        let fills_all = value.as_array().is_none() && part.extents.iter().any(|&extent| extent != 1);
        match (self.reach(target)?, self.origin(fiber)) {
            (Some(cells), _) => cells.write(part, value),
            (None, origin) if let (Some(remote), false) = (origin.remote_for(target), fills_all) => {
                remote.write(target.member, part, value)
            }
            (None, origin) => {
                origin.tell(target, ServedKind::Write(*part), &[Payload::Value(value.to_owned())])
            }
        }
        Ok(())
    }

    fn update(
        &self,
        fiber: &Fiber,
        target: PartId,
        part: &View,
        op: Op,
        value: ValueRef,
        fetch: bool,
    ) -> Result<Option<Value>> {
        let origin = self.origin(fiber).publish();
        if let Some(remote) = origin.remote_for(target).filter(|_| self.window.has_atomics) {
            return remote.update(target.member, part, op, value, fetch);
        }
        if let Some(cells) = self.reach(target)? {
            return cells.update(part, op, value, fetch);
        }
        let (kind, operand) =
            (ServedKind::Update { part: *part, op, fetch }, [Payload::Value(value.to_owned())]);
        if fetch {
            return origin.ask(target, kind, &operand).map(Some);
        }
        origin.tell(target, kind, &operand);
        Ok(None)
    }

    fn compare_and_swap(
        &self,
        fiber: &Fiber,
        target: PartId,
        position: usize,
        expected: ValueRef,
        new: ValueRef,
    ) -> Result<Value> {
        match (self.reach(target)?, self.origin(fiber).publish()) {
            (_, origin) if let Some(remote) = origin.remote_for(target) => {
                Ok(remote.compare_and_swap(target.member, position, expected, new))
            }
            (Some(cells), _) => Ok(cells.compare_and_swap(position, expected, new)),
            (None, origin) => {
                let operands = [expected, new].map(|operand| Payload::Value(operand.to_owned()));
                origin.ask(target, ServedKind::CompareAndSwap(position), &operands)
            }
        }
    }

    fn flush(&self, fiber: &Fiber, target: Option<usize>) -> Result<()> {
        let (origin, window) = (self.origin(fiber).publish(), &*self.window);
        fence(SeqCst);
        if window.is_shared {
            return Ok(());
        }
        let mut link = window.engine.link();
        let unflushed = link.windows.unflushed(window.context, self.rank);
        let mut all = match target {
            Some(target) => Vec::from_iter(unflushed.remove_entry(&target)),
            None => Vec::from_iter(std::mem::take(unflushed)),
        };
        all.sort_unstable_by_key(|&(target, _)| target);
        if let Some(library) = window.library {
            let targets = all.iter().filter(|(_, accesses)| !accesses.in_library.is_empty());
            targets.for_each(|&(target, _)| link.mpi.flush(library, window.layout.home(target)));
            link.mpi.sync(library);
        }
        drop(link);
        all.iter().flat_map(|(_, accesses)| &accesses.in_library).try_for_each(|access| access.check())?;
        origin.flush_served(&Vec::from_iter(
            all.iter().filter(|(_, accesses)| accesses.has_served).map(|&(target, _)| target),
        ))
    }

    fn sync(&self) {
        self.window.library.into_iter().for_each(|library| self.window.engine.link().mpi.sync(library));
    }

    fn try_lock(&self, fiber: &Fiber, lock: Lock) -> bool {
        lock::try_lock(&self.origin(fiber), lock)
    }

    fn queue<'a>(&'a self, fiber: &'a Fiber, lock: Lock, holds_exclusive: bool) -> Box<dyn QueuedLock + 'a> {
        Box::new(Queued::new(self.origin(fiber), lock, holds_exclusive))
    }

    fn unlock(&self, fiber: &Fiber, lock: Lock) {
        lock::unlock(&self.origin(fiber), lock);
    }
}

impl MemberMemory {
    #[inline]
    fn origin<'a>(&'a self, fiber: &'a Fiber) -> Origin<'a> {
        Origin { window: &self.window, rank: self.rank, fiber }
    }
}

impl<'a> Origin<'a> {
    #[inline]
    fn remote(self) -> Option<LibraryOrigin<'a>> {
        self.window.library.map(|library| LibraryOrigin(self, library))
    }

    /// The library's window has no regions.
    #[inline]
    fn remote_for(self, target: PartId) -> Option<LibraryOrigin<'a>> {
        self.remote().filter(|_| target.region.is_none())
    }

    /// Goes before an access that may let another rank go on. It carries no clock, and only within one node does the time of day order
    /// printed lines by itself, so those of this process have to be written first.
    #[inline]
    fn publish(self) -> Origin<'a> {
        if !self.window.engine.is_on_one_node {
            self.window.engine.until(Some(self.fiber), |link| link.has_written().then_some(()));
        }
        self
    }
}

impl Words for Origin<'_> {
    #[inline]
    fn fetch_add(&self, member: usize, word: usize, delta: u64) -> u64 {
        match (self.remote(), &self.window.parts[member]) {
            (None, Some(part)) => part.add(word, delta),
            (Some(remote), _) => remote.fetch_add(member, word, delta),
            (None, None) => self
                .ask(PartId { member, region: None }, ServedKind::Add(word, delta), &[])
                .ok()
                .and_then(|old| old.get::<i64>())
                .unwrap_or(0) as u64,
        }
    }

    #[inline]
    fn add(&self, member: usize, word: usize, delta: u64) {
        match (self.window.library, &self.window.parts[member]) {
            (None, None) => self.tell(PartId { member, region: None }, ServedKind::Add(word, delta), &[]),
            _ => _ = self.fetch_add(member, word, delta),
        }
    }
}
