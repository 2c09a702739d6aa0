//! Dynamic windows. One is a window with empty parts, whose epochs and locks cover each member's [regions](super::regions).

use spmd_abi::{ErrorCode, Operation, Type, View};
use spmd_value::{Array, Handle, Shape};

use super::regions::{RegionName, Regions};
use super::segment::Revocation;
use super::{Segment, Window, WindowState};
use crate::error::fail;
use crate::observer::{AccessKind, Event, WindowPart};
use crate::transport::PartId;
use crate::{Caller, Communicator, Result};

impl Caller<'_> {
    /// Its regions will be arrays of type `ty`.
    pub fn win_create_dynamic(&mut self, comm: &Communicator, ty: &'static Type) -> Result<Handle<Window>> {
        let (_, dimensions) = ty.as_array().expect("a region is an array");
        let empty = Array::zeroed(ty, Shape::new(&vec![0; dimensions])?)?;
        self.create_window(comm, &empty, Operation::WinCreateDynamic)
    }

    /// `initial` has the window's type.
    pub fn attach(&mut self, window: &Window, initial: Array) -> Result<RegionName> {
        self.begin(Operation::Attach)?;
        let (member, shape) = (window.comm.rank, initial.shape());
        let id = self.state.windows.get(window)?.own_regions().attach(initial)?;
        self.note_whole(&window.part(PartId { member, region: Some(id) }, shape), AccessKind::Attach);
        Ok(RegionName { owner: member as i64, id })
    }

    pub fn detach(&mut self, window: &Window, region: RegionName) -> Result<()> {
        self.begin(Operation::Detach)?;
        let open = self.state.windows.get(window)?;
        let part = window.check_own(region, "only its owner can detach a region: ask that rank to")?;
        let memory = open.own_regions().detach(region.id)?;
        if let Some(segment) = open.segments.remove(&part) {
            Segment::revoke(&segment, Revocation::Detached(region));
        }
        self.note_whole(&window.part(part, memory.shape()), AccessKind::Detach);
        Ok(())
    }

    /// One of this rank's own.
    pub fn region_segment(&mut self, window: &Window, region: RegionName) -> Result<Handle<Segment>> {
        let open = self.state.windows.get(window)?;
        let part = window.check_own(region, "reach another rank's region through `at`, inside an epoch")?;
        let memory = open.own_regions().get(region.id)?;
        // SAFETY: only this rank detaches the region, and it then revokes the segment, as `WindowState` does when it goes.
        let make = || unsafe { Segment::new(*memory.cells(), window.part(part, memory.shape())) };
        Ok(open.segments.entry(part).or_insert_with(make).clone())
    }

    /// All of a region. Only its owner's process knows the shape, so this is an access, and needs an epoch.
    pub fn whole_region(&mut self, window: &Window, region: RegionName) -> Result<View> {
        self.begin(Operation::At)?;
        let open = self.state.windows.get(window)?;
        let owner = window.check_owner(region)?;
        open.epochs.check_access(window, owner)?;
        Ok(open.memory.region_shape(self.fiber, owner, region.id)?.view())
    }

    fn note_whole(&mut self, part: &WindowPart, kind: AccessKind) {
        let elements = &part.shape.view();
        self.note(|| Event::Accessing { part, elements, kind });
    }
}

impl Window {
    fn check_owner(&self, region: RegionName) -> Result<usize> {
        match self.comm.size() {
            size if (0..size as i64).contains(&region.owner) => Ok(region.owner as usize),
            1 => region.never_attached("the window has only rank 0"),
            size => region.never_attached(&format!("the window has ranks 0 to {}", size - 1)),
        }
    }

    fn check_own(&self, region: RegionName, help: &str) -> Result<PartId> {
        let member = self.check_owner(region)?;
        if member != self.comm.rank {
            return fail(ErrorCode::InvalidArgument, format!("{region} belongs to another rank"), help);
        }
        Ok(PartId { member, region: Some(region.id) })
    }
}

impl WindowState {
    fn own_regions(&self) -> &Regions {
        self.memory.regions(self.window.comm.rank).expect("the window is dynamic")
    }
}
