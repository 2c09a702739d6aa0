//! Ports and their names, and the inter-communicator of two groups that meet at one.

use spmd_abi::Operation;

use super::{CONTEXT, PortQuery, Query, Reply};
use crate::report::{CallSignature, Wait};
use crate::{Caller, Communicator, Result};

impl Caller<'_> {
    pub fn open_port(&mut self) -> Result<String> {
        Ok(self.consult(Operation::OpenPort, PortQuery::Open)?.port.unwrap_or_default())
    }

    pub fn close_port(&mut self, port: &str) -> Result<()> {
        self.consult(Operation::ClosePort, PortQuery::Close(port.into())).map(drop)
    }

    pub fn publish_name(&mut self, name: &str, port: &str) -> Result<()> {
        self.consult(Operation::PublishName, PortQuery::Publish { name: name.into(), port: port.into() })
            .map(drop)
    }

    pub fn unpublish_name(&mut self, name: &str) -> Result<()> {
        self.consult(Operation::UnpublishName, PortQuery::Unpublish(name.into())).map(drop)
    }

    pub fn lookup_name(&mut self, name: &str) -> Result<Option<String>> {
        let port = self.consult(Operation::LookupName, PortQuery::Lookup(name.into()))?.port;
        self.note_poll();
        self.give_turn()?;
        Ok(port)
    }

    /// `operation` is `accept` or `connect`, and only the root has a `port`.
    pub fn meet(
        &mut self,
        comm: &Communicator,
        port: Option<&str>,
        root: i64,
        operation: Operation,
    ) -> Result<Communicator> {
        let root = comm.check()?.check_root(Some(root))?;
        self.bridge(
            comm,
            CallSignature { root: Some(root), ..CallSignature::of(operation) },
            root,
            |caller| {
                let port = port.unwrap_or_default();
                let query = PortQuery::Meet { port: port.into(), accepts: operation == Operation::Accept };
                let other =
                    caller.ask(Query::Port(query), Wait::Port { operation, port: port.into() })?.leader;
                let leaders = Communicator::new(CONTEXT, [caller.state.rank, other].into_iter().collect(), 0);
                caller.introduce(comm, &leaders, 1, 0)
            },
        )
    }

    fn consult(&mut self, operation: Operation, query: PortQuery) -> Result<Reply> {
        self.begin(operation)?;
        self.ask(Query::Port(query), Wait::Turn)
    }
}
