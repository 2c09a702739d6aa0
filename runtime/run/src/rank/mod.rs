//! The runtime's record of one rank, and how a call from compiled code finds and ends it.

mod user_op;

use std::cell::{Cell, OnceCell, UnsafeCell};
use std::mem::ManuallyDrop;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use spmd_abi::{CompiledProgram, Context, Object, Operation, RootFrame, Site, Spares};
use spmd_comm::observer::Event;
use spmd_comm::{Caller, Communicator, Endpoint, Error, Quick, WorldRank};
use spmd_sched::{Fiber, Stopped};
use spmd_value::{Handle, raw};

use self::user_op::Application;
use crate::process::ProcessState;
use crate::spawned::SpawnRecord;
use crate::{Exit, Fault, Position, RankState};

/// Everything that belongs to one rank. Only that rank's fiber uses it.
#[repr(C, align(64))]
pub struct Rank {
    /// Compiled code writes it.
    context: UnsafeCell<Context>,
    /// Valid while a program is running.
    fiber: Cell<*const Fiber<'static>>,
    /// The program, until it ends.
    program: Cell<Option<&'static CompiledProgram>>,
    /// The op that the runtime is applying, or null. The endpoint is in use meanwhile.
    application: Cell<*const Application<'static>>,
    on_worker_stack: Cell<bool>,
    /// See [`with_caller`](Self::with_caller).
    pub(crate) endpoint: UnsafeCell<Endpoint>,
    pub process: Arc<ProcessState>,
    id: WorldRank,
    /// A spawned rank's.
    origin: Option<Arc<SpawnRecord>>,
    parent: OnceCell<Handle<Communicator>>,
    pub(crate) state: Cell<RankState>,
    world: ManuallyDrop<Handle<Communicator>>,
    alone: OnceCell<Handle<Communicator>>,
    pub(crate) globals: Vec<u64>,
    /// The references that the rank's frames owned when it failed.
    abandoned: Cell<Vec<*mut Object>>,
}

// SAFETY: its pointers are to what it owns, or to its fiber, which moves between threads with it.
unsafe impl Send for Rank {}

impl Rank {
    /// Runs the body of a hook or primitive. If it fails or panics, the rank ends and this never returns.
    ///
    /// # Safety
    /// `context` is the one that the running rank's compiled code was started with, and the caller's frames
    /// own nothing that has to be dropped.
    #[inline(always)]
    pub unsafe fn serve<T>(context: *mut Context, body: impl FnOnce(&Rank) -> Result<T, Fault>) -> T {
        // SAFETY: the context is the first field of a `Rank`, which outlives its fiber.
        let rank = unsafe { &*context.cast::<Rank>() };
        // SAFETY: the body's frames are gone, and the caller answers for the rest.
        let end = |fault| unsafe { rank.end(fault) };
        // A fault ends the rank in there, since moving a `Result` of one out would cost every call a stall.
        catch_unwind(AssertUnwindSafe(
            #[inline(always)]
            || body(rank).unwrap_or_else(end),
        ))
        .unwrap_or_else(|panic| {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            end(Fault::Internal(
                text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default().to_owned(),
            ))
        })
    }

    #[inline]
    pub fn id(&self) -> WorldRank {
        self.id
    }

    pub fn args(&self) -> &[String] {
        self.origin.as_ref().map_or(&self.process.args, |origin| &origin.args)
    }

    /// The user's line that the running primitive serves.
    #[inline]
    pub fn site(&self) -> Site {
        self.context().site
    }

    /// Runs a large kernel on the worker's stack, since a rank's own may be small. It must not communicate.
    pub fn on_worker_stack<T>(&self, kernel: impl FnOnce() -> T) -> T {
        if self.on_worker_stack.replace(true) {
            return kernel();
        }
        let result = self.fiber().on_worker_stack(kernel);
        self.on_worker_stack.set(false);
        result
    }

    /// Runs work that may be long, and that gives up when the function that it is handed says no.
    #[inline]
    pub fn stoppable<T>(
        &self,
        work: impl FnOnce(&dyn Fn() -> bool) -> spmd_value::Result<T>,
    ) -> Result<T, Fault> {
        let has_refused = Cell::new(false);
        let result = work(&|| self.fiber().go_on().inspect_err(|_| has_refused.set(true)).is_ok());
        if has_refused.get() { Err(Exit::Stopped(None).into()) } else { Ok(result?) }
    }

    /// Carries out one operation of communication, for the user's line.
    #[inline(always)]
    pub fn communicate<T, E: From<Box<Error>>>(
        &self,
        operation: impl FnOnce(&mut Caller) -> Result<T, E>,
    ) -> Result<T, E> {
        if self.application().is_some() {
            return Err(Error::op_communicates().into());
        }
        // SAFETY: as in `with_caller`.
        let mut caller = unsafe { &mut *self.endpoint.get() }.caller(self.fiber(), self.site());
        let result = operation(&mut caller);
        caller.note(|| Event::Ended);
        result
    }

    /// Tries the common path of an operation. If that gives `None`, it has done nothing.
    #[inline(always)]
    pub fn quickly<T>(&self, operation: impl FnOnce(&mut Quick) -> Option<T>) -> Option<T> {
        if self.application().is_some() {
            return None;
        }
        // SAFETY: as in `with_caller`.
        operation(&mut unsafe { &mut *self.endpoint.get() }.quick(self.fiber(), self.site())?)
    }

    /// Goes on matching messages meanwhile, unless it is inside an op.
    pub fn sleep(&self, time: Duration) -> Result<(), Fault> {
        if self.application().is_none() {
            return Ok(self.communicate(|caller| caller.sleep(time))?);
        }
        if let Some(simulation) = &self.process.simulation {
            simulation.delay(self.id, time.into());
            return Ok(());
        }
        self.fiber().wait_for(time, || None::<()>).map(drop).map_err(|Stopped| Exit::Stopped(None).into())
    }

    /// In seconds.
    pub fn wtime(&self) -> f64 {
        let simulated = self
            .process
            .simulation
            .as_ref()
            .map(|simulation| simulation.wtime(self.id, self.fiber()).seconds());
        simulated.unwrap_or_else(|| self.process.began.elapsed().as_secs_f64())
    }

    /// Does something that takes no time on a simulated cluster.
    pub fn for_free<T>(&self, action: impl FnOnce() -> T) -> T {
        match &self.process.simulation {
            Some(simulation) => simulation.for_free(self.id, self.fiber(), action),
            None => action(),
        }
    }

    /// Has another thread make a call that reads or writes files, and goes on matching messages meanwhile.
    pub fn access_files<T: Send + 'static>(&self, call: impl FnOnce() -> T + Send + 'static) -> T {
        self.note(|| Event::Began(Operation::WholeFile));
        let result = self.fiber().run_blocking(call, || self.progress());
        self.note(|| Event::Ended);
        result
    }

    /// Tells observers of something that is no operation of communication.
    #[inline(always)]
    pub fn note<'e>(&self, event: impl FnOnce() -> Event<'e>) {
        self.with_caller(|caller| caller.note(event));
    }

    /// Matches what has arrived.
    #[inline]
    pub fn progress(&self) {
        self.with_caller(|caller| caller.progress());
    }

    /// As [`progress`](Self::progress), for a rank that is computing.
    #[inline]
    pub fn end_slice(&self) {
        self.with_caller(|caller| caller.end_slice());
    }

    /// See [`Caller::set_in_op`].
    #[inline]
    pub fn set_in_op(&self, entering: bool) {
        self.with_caller(|caller| caller.set_in_op(entering));
    }

    /// Prints a line that came from the rank `author`.
    pub fn print(&self, author: WorldRank, line: &str) -> Result<(), Fault> {
        self.process.output.await_room(Some(self.fiber()));
        self.for_free(|| self.process.output.print(author, line))
    }

    /// Prints what a program has written to standard output as to a file.
    pub fn print_bytes(&self, bytes: &[u8]) -> Result<(), Fault> {
        self.process.output.await_room(Some(self.fiber()));
        self.for_free(|| self.process.output.print_bytes(self.id, bytes))
    }

    #[inline]
    pub fn fiber(&self) -> &Fiber<'_> {
        // SAFETY: only hooks and primitives come here, and they run within `Rank::run`.
        unsafe { &*self.fiber.get() }
    }

    pub(crate) fn new(
        id: WorldRank,
        endpoint: Endpoint,
        process: Arc<ProcessState>,
        origin: Option<Arc<SpawnRecord>>,
    ) -> Rank {
        let world = ManuallyDrop::new(Handle::uncounted(endpoint.world()));
        let context = Context {
            limit: AtomicUsize::new(0),
            site: Site::INHERITED,
            frame: 0,
            outermost_frame: 0,
            globals: ptr::null_mut(),
            rank: id.local() as i64,
            world: world.as_raw(),
            roots: ptr::null(),
            random: random_state(0, id.index()),
            spares: Spares::default(),
        };
        Rank {
            context: UnsafeCell::new(context),
            fiber: Cell::new(ptr::null()),
            program: Cell::new(None),
            application: Cell::new(ptr::null()),
            on_worker_stack: Cell::new(false),
            endpoint: UnsafeCell::new(endpoint),
            process,
            id,
            origin,
            parent: OnceCell::new(),
            state: Cell::default(),
            world,
            alone: OnceCell::new(),
            globals: Vec::new(),
            abandoned: Cell::default(),
        }
    }

    pub fn seed_random(&self, seed: i64) {
        let state = random_state(seed, self.id.index());
        // SAFETY: only this rank's fiber touches the field, and its compiled code is waiting for this call.
        unsafe { (*self.context.get()).random = state }
    }

    pub fn comm_self(&self) -> Handle<Communicator> {
        self.alone.get_or_init(|| Handle::new(Communicator::alone(self.id))).clone()
    }

    /// There is none for the first ranks, or once it has been freed.
    pub fn comm_parent(&self) -> Option<Handle<Communicator>> {
        let origin = self.origin.as_ref()?;
        let parent = self.parent.get_or_init(|| Handle::new(origin.parentage.communicator(self.id)));
        parent.check().is_ok().then(|| parent.clone())
    }

    pub(crate) fn state(&self) -> RankState {
        let state = self.state.take();
        self.state.set(state.clone());
        state
    }

    /// The globals that earlier programs set are kept.
    pub(crate) fn prepare(&mut self, program: &CompiledProgram) {
        self.globals.resize(self.globals.len().max(program.globals_size().div_ceil(8)), 0);
        self.context.get_mut().globals = self.globals.as_mut_ptr().cast();
        self.context.get_mut().roots = ptr::null();
        self.on_worker_stack.set(false);
        self.state.take();
    }

    /// # Safety
    /// The rank has been prepared for this program, which keeps to the ABI, and `fiber` is the running one.
    pub(crate) unsafe fn run(&self, program: &CompiledProgram, fiber: &Fiber) {
        self.fiber.set(ptr::from_ref(fiber).cast());
        // SAFETY: it is taken out again before this returns or the rank ends.
        self.program.set(Some(unsafe { &*ptr::from_ref(program) }));
        self.note(|| Event::Started);
        // SAFETY: the caller's promise. The pointer is to the whole rank, as `serve` needs.
        unsafe { program.entry()(ptr::from_ref(self).cast_mut().cast()) };
        self.program.set(None);
        // SAFETY: the program has ended.
        unsafe { self.release_leftovers(program) };
        self.state.set(RankState::Finished);
        self.note(|| Event::Exited);
        self.process
            .last_end
            .iter()
            .for_each(|last| _ = last.fetch_max((self.wtime() * 1e9).round() as u64, Relaxed));
        _ = self.communicate(|caller| {
            caller.linger();
            Ok::<_, Box<Error>>(())
        });
    }

    /// Releases the program's constants, and what the rank's frames owned if it failed.
    ///
    /// # Safety
    /// The rank has been prepared for this program, and no longer runs it.
    pub(crate) unsafe fn release_leftovers(&self, program: &CompiledProgram) {
        let constants = program.constant_objects().iter().map(|&offset| {
            // SAFETY: the program has said that an object or null lies there.
            unsafe { self.context().globals.add(offset).cast::<*mut Object>().replace(ptr::null_mut()) }
        });
        for object in constants.chain(self.abandoned.take()).filter(|object| !object.is_null()) {
            // SAFETY: each is a reference that nothing else will drop.
            unsafe { raw::release(object) }
        }
    }

    /// As [`site`](Self::site), from a signal handler.
    pub(crate) fn interrupted_site(&self) -> Site {
        // SAFETY: only the rank's fiber writes it, which is not running, and with one instruction.
        unsafe { (&raw const (*self.context.get()).site).read_volatile() }
    }

    /// Any thread may use it.
    pub(crate) fn limit(&self) -> &AtomicUsize {
        // SAFETY: it borrows the atomic alone, and none of the fields that the rank's own code writes.
        unsafe { &(*self.context.get()).limit }
    }

    /// Does nothing inside an op that the runtime applies.
    #[inline(always)]
    fn with_caller(&self, call: impl FnOnce(&mut Caller)) {
        if self.application().is_none() {
            // SAFETY: only this rank's fiber uses the endpoint, and while it does so nothing but an op comes back here.
            call(&mut unsafe { &mut *self.endpoint.get() }.caller(self.fiber(), self.site()));
        }
    }

    #[inline]
    fn context(&self) -> &Context {
        // SAFETY: compiled code is not running while a hook or primitive is.
        unsafe { &*self.context.get() }
    }

    /// # Safety
    /// Nothing relies on the frames of the fiber's stack being dropped.
    #[cold]
    unsafe fn end(&self, fault: Fault) -> ! {
        let (fiber, position) = (self.fiber(), self.position());
        self.application().inspect(|application| application.abandon());
        self.application.set(ptr::null());
        self.program.set(None);
        self.note(|| Event::Exited);
        match &fault {
            Fault::Exit(exit) if matches!(**exit, Exit::Stopped(_)) => {}
            Fault::Exit(exit) if **exit == Exit::ClosedPipe => fiber.halt(),
            _ => fiber.wind_down(),
        }
        // They are released only after the census, which has to see the requests and communicators among them.
        self.abandoned.set(self.roots());
        self.state.set(RankState::Failed(position, Box::new(fault)));
        // SAFETY: the caller's promise.
        unsafe { fiber.exit() }
    }

    fn roots(&self) -> Vec<*mut Object> {
        let (mut roots, mut frame) = (Vec::new(), self.context().roots);
        while !frame.is_null() {
            // SAFETY: the frames of the shadow stack lie on this fiber's stack, each with its slots after it.
            unsafe {
                let RootFrame { parent, length } = frame.read();
                roots.extend_from_slice(std::slice::from_raw_parts(frame.add(1).cast(), length));
                frame = parent;
            }
        }
        roots
    }

    fn position(&self) -> Position {
        let Context { site, frame, outermost_frame, .. } = *self.context();
        let chain = |frame: usize, outermost_frame: usize| {
            let read = move |frame: usize| {
                // SAFETY: each compiled frame starts with its caller's frame pointer and the return address, and
                // the chain climbs this fiber's stack to the outermost frame.
                (1..outermost_frame).contains(&frame).then(|| unsafe { *(frame as *const [usize; 2]) })
            };
            std::iter::successors(read(frame), move |&[caller, _]| read(caller)).map(|[_, address]| address)
        };
        let outer = || self.application().into_iter().flat_map(|op| chain(op.frame, op.outermost_frame));
        let frames = || chain(frame, outermost_frame).chain(outer());
        let omitted = frames().count().saturating_sub(2 * Position::INNERMOST);
        let calls =
            frames().take(Position::INNERMOST).chain(frames().skip(Position::INNERMOST + omitted)).collect();
        let reduction = self.application().map(|op| (op.site, outer().count()));
        let reduction = reduction.filter(|&(_, outside)| omitted == 0 || outside <= Position::INNERMOST);
        Position { site, calls, omitted, reduction }
    }
}

impl Drop for Rank {
    fn drop(&mut self) {
        let Spares { count, arrays } = self.context.get_mut().spares;
        // SAFETY: each is a reference that nothing else will drop.
        arrays[..count].iter().for_each(|&array| unsafe { raw::release(array) });
        // SAFETY: only this rank's programs had copies, and none of them runs again.
        unsafe { ManuallyDrop::take(&mut self.world).free_uncounted() }
    }
}

/// Where a rank's stream of random numbers starts. The first two words determine both inputs, so no two pairs of seed
/// and rank share a state.
fn random_state(seed: i64, rank: usize) -> [u64; 4] {
    const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;
    let mut word = 0;
    [seed as u64, rank as u64, 1, 2].map(|input| {
        word = spmd_value::scramble((word ^ input).wrapping_add(GOLDEN));
        word
    })
}
