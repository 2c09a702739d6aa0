//! The table of operations: all that a rank can be in the middle of, as reports, traces and the race detector know it.

/// What sort of thing an [`Operation`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperationKind {
    Send,
    /// Receives, or waits for a request.
    Receive,
    /// Looks for a message or at a request, and does not wait.
    Poll,
    /// All members of a communicator call it.
    Collective(DataFlow),
    /// All members of a window call it, and each hears from all.
    WindowCollective,
    /// Any other use of a window.
    OneSided,
    /// All members of a file call it, and each hears from all.
    FileCollective,
    /// Any other use of a file.
    FileAccess,
    Idle,
}

/// Whose data a member of a collective gets. MPI promises no more order than this, so the race detector assumes no more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DataFlow {
    /// Every member's, on both sides of an inter-communicator.
    FromAll,
    /// Every member's, or on an inter-communicator those of the other side.
    FromPeers,
    FromRoot,
    /// The root gets that of all its peers, and the others get none.
    ToRoot,
    /// That of the members up to itself.
    Prefix,
    /// Only what its messages to its neighbours bring. Those of a schedule do not count.
    Messages,
}

macro_rules! operations {
    (scheduled { $($variant:ident = $name:literal, $kind:expr;)* } $($others:tt)*) => {
        operations! { $($variant = $name, $kind;)* $($others)* }

        /// The collectives that have a schedule in `spmd-coll`, which the library can follow.
        pub enum Scheduled { $($variant,)* }

        impl Operation {
            pub fn scheduled(self) -> Option<Scheduled> {
                match self { $(Operation::$variant => Some(Scheduled::$variant),)* _ => None }
            }
        }
    };
    ($($variant:ident = $name:literal, $kind:expr;)*) => {
        /// It shows as the name that users see. A non-blocking collective is the same operation as its blocking twin.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, strum::EnumString)]
        #[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
        pub enum Operation { $(#[strum(serialize = $name)] $variant,)* }

        impl Operation {
            #[inline]
            pub fn kind(self) -> OperationKind {
                use {DataFlow::*, OperationKind::*};
                match self { $(Operation::$variant => $kind,)* }
            }
        }
    };
}

operations! {
    scheduled {
        Reduce = "reduce", Collective(ToRoot);
        Allreduce = "allreduce", Collective(FromPeers);
        Scan = "scan", Collective(Prefix);
        Exscan = "exscan", Collective(Prefix);
    }

    Send = "send", Send;
    Ssend = "ssend", Send;
    Isend = "isend", Send;
    Issend = "issend", Send;
    Recv = "recv", Receive;
    Irecv = "irecv", Receive;
    Sendrecv = "sendrecv", Receive;
    Probe = "probe", Receive;
    Wait = "wait", Receive;
    WaitAny = "wait_any", Receive;
    WaitSome = "wait_some", Receive;
    Cancel = "cancel", Receive;
    Iprobe = "iprobe", Poll;
    Test = "test", Poll;
    TestAny = "test_any", Poll;
    TestSome = "test_some", Poll;

    Barrier = "barrier", Collective(FromAll);
    Bcast = "bcast", Collective(FromRoot);
    Scatter = "scatter", Collective(FromRoot);
    Scatterv = "scatterv", Collective(FromRoot);
    ScatterTiles = "scatter_tiles", Collective(FromRoot);
    Gather = "gather", Collective(ToRoot);
    Gatherv = "gatherv", Collective(ToRoot);
    GatherTiles = "gather_tiles", Collective(ToRoot);
    PrintOrdered = "print_ordered", Collective(ToRoot);
    Allgather = "allgather", Collective(FromPeers);
    Allgatherv = "allgatherv", Collective(FromPeers);
    Alltoall = "alltoall", Collective(FromPeers);
    Alltoallv = "alltoallv", Collective(FromPeers);
    ReduceScatter = "reduce_scatter", Collective(FromPeers);
    ReduceScatterBlock = "reduce_scatter_block", Collective(FromPeers);
    ExchangeHalo = "exchange_halo", Collective(Messages);
    NeighborAllgather = "neighbor_allgather", Collective(Messages);
    NeighborAlltoall = "neighbor_alltoall", Collective(Messages);

    Dup = "dup", Collective(FromAll);
    Split = "split", Collective(FromAll);
    SplitShared = "split_shared", Collective(FromAll);
    Create = "create", Collective(FromAll);
    CreateGroup = "create_group", Collective(FromAll);
    IntercommCreate = "intercomm_create", Collective(FromAll);
    Spawn = "spawn", Collective(FromAll);
    Accept = "accept", Collective(FromAll);
    Connect = "connect", Collective(FromAll);
    Merge = "merge", Collective(FromAll);
    CartCreate = "cart_create", Collective(FromAll);
    CartSub = "sub", Collective(FromAll);
    GraphCreate = "graph_create", Collective(FromAll);
    DistGraphCreate = "dist_graph_create", Collective(FromAll);
    DistGraphCreateAdjacent = "dist_graph_create_adjacent", Collective(FromAll);
    WinCreate = "win_create", Collective(FromAll);
    WinAllocateShared = "win_allocate_shared", Collective(FromAll);
    WinCreateDynamic = "win_create_dynamic", Collective(FromAll);
    FileOpen = "file_open", Collective(FromAll);

    OpenPort = "open_port", Send;
    ClosePort = "close_port", Send;
    PublishName = "publish_name", Send;
    UnpublishName = "unpublish_name", Send;
    LookupName = "lookup_name", Poll;

    Fence = "fence", WindowCollective;
    WinFree = "free", WindowCollective;
    Attach = "attach", OneSided;
    Detach = "detach", OneSided;
    At = "at", OneSided;
    Put = "put", OneSided;
    Get = "get", OneSided;
    Accumulate = "accumulate", OneSided;
    GetAccumulate = "get_accumulate", OneSided;
    CompareAndSwap = "compare_and_swap", OneSided;
    Flush = "flush", OneSided;
    Lock = "lock", OneSided;
    LockShared = "lock_shared", OneSided;
    LockAll = "lock_all", OneSided;
    Unlock = "unlock", OneSided;
    Start = "start", OneSided;
    EndOfStart = "end of start", OneSided;
    Post = "post", OneSided;
    EndOfPost = "end of post", OneSided;

    FileClose = "close", FileCollective;
    FileSync = "sync", FileCollective;
    SetLen = "set_len", FileCollective;
    SetView = "set_view", FileCollective;
    SeekShared = "seek_shared", FileCollective;
    ReadAll = "read_all", FileCollective;
    WriteAll = "write_all", FileCollective;
    ReadAtAll = "read_at_all", FileCollective;
    WriteAtAll = "write_at_all", FileCollective;
    ReadOrdered = "read_ordered", FileCollective;
    WriteOrdered = "write_ordered", FileCollective;
    FileLen = "len", FileAccess;
    Read = "read", FileAccess;
    Write = "write", FileAccess;
    ReadAt = "read_at", FileAccess;
    WriteAt = "write_at", FileAccess;
    ReadShared = "read_shared", FileAccess;
    WriteShared = "write_shared", FileAccess;
    PositionShared = "position_shared", FileAccess;
    WholeFile = "file access", FileAccess;

    Sleep = "sleep", Idle;
    Input = "input", Idle;
    Pause = "off the core", Idle;
}

impl Operation {
    #[inline]
    pub fn flow(self) -> DataFlow {
        use OperationKind::*;
        match self.kind() {
            Collective(flow) => flow,
            WindowCollective | FileCollective => DataFlow::FromAll,
            Send | Receive | Poll | OneSided | FileAccess | Idle => DataFlow::Messages,
        }
    }

    #[inline]
    pub fn is_rooted(self) -> bool {
        match self.flow() {
            DataFlow::FromRoot | DataFlow::ToRoot => true,
            DataFlow::FromAll | DataFlow::FromPeers | DataFlow::Prefix | DataFlow::Messages => false,
        }
    }

    /// What it is a method of.
    pub fn owner(self) -> &'static str {
        match self.kind() {
            OperationKind::WindowCollective | OperationKind::OneSided => "window",
            OperationKind::FileCollective | OperationKind::FileAccess => "file",
            _ => "communicator",
        }
    }
}
