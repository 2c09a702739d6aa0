//! Windows: memory that the members of a communicator open to each other.

mod access;
mod cells;
mod dynamic;
mod epoch;
mod locking;
mod quick;
mod regions;
mod segment;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use slotmap::{SlotMap, new_key_type};
use spmd_abi::{ErrorCode, Operation, View};
use spmd_value::{Array, Handle, Shape};

pub use self::access::Remote;
pub use self::cells::{Cells, OwnedCells, blank};
pub use self::epoch::Epoch;
use self::epoch::Epochs;
use self::locking::Locking;
pub use self::regions::{HeldCells, RegionName, Regions};
use self::segment::Revocation;
pub use self::segment::Segment;
use crate::error::{check_rank, fail};
use crate::observer::{Event, WindowPart};
use crate::report::CallSignature;
use crate::transport::{Assembly, PartId, Payload, Plan, WindowMemory};
use crate::{Caller, Communicator, ContextId, Result};

/// What a program holds. The memory stays with the endpoint until `free`, whatever becomes of this.
pub struct Window {
    /// The window's own, so that fences and epochs do not disturb the communicator that it was made on.
    comm: Communicator,
    /// The shape of every member's part, stored once for all.
    shapes: Arc<Vec<Shape>>,
    element_size: usize,
    shared: bool,
    is_dynamic: bool,
    key: WindowKey,
}

new_key_type! {
    struct WindowKey;
}

/// One rank's windows that have not been freed.
#[derive(Default)]
pub(crate) struct Windows(SlotMap<WindowKey, Box<WindowState>>);

struct WindowState {
    window: Handle<Window>,
    memory: Arc<dyn WindowMemory>,
    /// As the memory says.
    is_direct: bool,
    epochs: Epochs,
    locking: Locking,
    /// The segments that the program has been given.
    segments: FxHashMap<PartId, Handle<Segment>>,
}

impl Caller<'_> {
    /// `initial` is an array of plain data. A `shared` window needs members that share memory.
    pub fn win_create(
        &mut self,
        comm: &Communicator,
        initial: &Array,
        shared: bool,
    ) -> Result<Handle<Window>> {
        self.create_window(
            comm,
            initial,
            if shared { Operation::WinAllocateShared } else { Operation::WinCreate },
        )
    }

    fn create_window(
        &mut self,
        comm: &Communicator,
        initial: &Array,
        operation: Operation,
    ) -> Result<Handle<Window>> {
        let (shared, is_dynamic) =
            (operation == Operation::WinAllocateShared, operation == Operation::WinCreateDynamic);
        let signature = CallSignature::typed(operation, initial.ty());
        let context = if comm.index() == 0 { self.new_context().to_ints() } else { [0; _] };
        let mut offer = Vec::from_iter(context.into_iter().chain([self.transport.node()]));
        offer.extend(initial.shape().iter().map(|&extent| extent as i64));
        let plan = Plan::Allgather(Assembly::WindowShapes { shared });
        let (context, shapes): WindowOutline =
            Arc::unwrap_or_clone(self.run_plan(comm, signature, &plan, Payload::from_ints(&offer)?)?.built());
        let own = Communicator::new(context, comm.local.clone(), comm.rank);
        let memory = if own.team(self.transport).spans_processes() {
            let (plan, payload) = (
                Plan::Allocate { shapes: Arc::clone(&shapes), is_dynamic },
                Payload::Value(initial.clone().into()),
            );
            Arc::unwrap_or_clone(self.run_plan(&own, signature, &plan, payload)?.built())
        } else {
            let memory =
                self.transport.allocate(&own, (!is_dynamic).then_some(initial), initial.element().size)?;
            self.agree(&own, signature)?;
            memory
        };
        let key = self.state.windows.0.insert_with_key(|key| {
            let element_size = initial.element().size;
            let window = Handle::new(Window { comm: own, shapes, element_size, shared, is_dynamic, key });
            let (epochs, locking, segments) = Default::default();
            Box::new(WindowState { window, is_direct: memory.is_direct(), memory, epochs, locking, segments })
        });
        Ok(self.state.windows.0[key].window.clone())
    }

    pub fn win_free(&mut self, window: &Window) -> Result<()> {
        if let Some(epoch) = self.state.windows.get(window)?.epochs.innermost() {
            let message = format!("a window cannot be freed inside its `{epoch}` block");
            return fail(ErrorCode::Epoch, message, "call `free` after the block");
        }
        self.agree(&window.comm, CallSignature::of(Operation::WinFree))?;
        self.note(|| Event::Freed(window.comm.context));
        // The segments are revoked before their memory goes.
        self.state.windows.0.remove(window.key);
        if window.comm.team(self.transport).spans_processes() {
            self.run_plan(&window.comm, CallSignature::of(Operation::WinFree), &Plan::Free, Payload::Empty)?;
        }
        Ok(())
    }

    /// This rank's part, or in a shared window another's.
    pub fn segment(&mut self, window: &Window, rank: Option<i64>) -> Result<Handle<Segment>> {
        let open = self.state.windows.get(window)?;
        let target = rank.map_or(Ok(window.comm.rank), |rank| window.check_target(rank))?;
        let (true, Some(&cells)) = (window.shared || rank.is_none(), open.memory.cells(target)) else {
            let help = "make it with `win_allocate_shared`, or reach other ranks through `at`";
            return fail(ErrorCode::InvalidArgument, "this window is not shared", help);
        };
        let part = PartId { member: target, region: None };
        // SAFETY: `WindowState` revokes its segments before it lets go of the memory.
        let make = || unsafe { Segment::new(cells, window.part(part, window.shapes[target])) };
        Ok(open.segments.entry(part).or_insert_with(make).clone())
    }

    /// All of a target's part. It needs no epoch.
    #[inline(always)]
    pub fn whole_part(&mut self, window: &Window, target: i64) -> Result<View> {
        self.state.windows.get(window)?;
        Ok(window.shapes[window.check_target(target)?].view())
    }
}

impl Window {
    fn part(&self, PartId { member, region }: PartId, shape: Shape) -> WindowPart {
        let (window, owner) = (self.comm.context, self.comm.peer(member));
        WindowPart { window, owner, region, shape, element_size: self.element_size }
    }

    #[inline]
    fn check_target(&self, target: i64) -> Result<usize> {
        check_rank(target, self.comm.size(), "target", "the window")
    }
}

impl Windows {
    pub fn forget_unreachable(&mut self) {
        self.0.retain(|_, open| !(open.window.is_unique() && open.segments.values().all(Handle::is_unique)));
    }

    pub fn close_epochs(&mut self) {
        self.0.values_mut().for_each(|open| (open.epochs, open.locking) = Default::default());
    }

    /// Whether compiled code can load from one.
    pub fn has_segments(&self) -> bool {
        self.0.values().any(|open| !open.segments.is_empty())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    fn get(&mut self, window: &Window) -> Result<&mut WindowState> {
        self.0.get_mut(window.key).map(|open| &mut **open).map_or_else(|| freed(window.is_dynamic), Ok)
    }
}

impl Drop for WindowState {
    fn drop(&mut self) {
        self.segments.values().for_each(|segment| Segment::revoke(segment, Revocation::Freed));
    }
}

/// A window's context, and the shapes of its parts.
type WindowOutline = (ContextId, Arc<Vec<Shape>>);

/// Gives a [`WindowOutline`]. Each member has offered a context, of which the first counts, its node, and then its extents.
pub(crate) fn shapes(offers: &[Payload], shared: bool) -> Result<Payload> {
    const NODE: usize = 3;
    if shared && offers.iter().any(|offer| offer.ints()[NODE] != offers[0].ints()[NODE]) {
        let help = "make the window on the result of `split_shared()`";
        return fail(ErrorCode::InvalidArgument, "these ranks do not all share memory", help);
    }
    let shapes = offers.iter().map(|offer| Shape::from_ints(&offer.ints()[NODE + 1..]));
    let outline: WindowOutline =
        (ContextId::from_ints(offers[0].ints()), Arc::new(shapes.collect::<spmd_value::Result<_>>()?));
    Ok(Payload::Built(Arc::new(outline)))
}

#[cold]
fn freed<T>(is_dynamic: bool) -> Result<T> {
    let segment = if is_dynamic { "segment(region)" } else { "local" };
    let help = format!("copy what you need, as in `win.{segment}[..]`, before `free`");
    fail(ErrorCode::UseAfterFree, "this window has been freed", help)
}
