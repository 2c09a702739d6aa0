//! The open ports of a run, who waits at them, and the names that have been published.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use spmd_abi::ErrorCode;

use super::{Answer, Denial, Reply};
use crate::WorldRank;

#[derive(Serialize, Deserialize)]
pub enum PortQuery {
    Open,
    Close(String),
    Publish {
        name: String,
        port: String,
    },
    Unpublish(String),
    Lookup(String),
    /// It is answered when the other side has come too.
    Meet {
        port: String,
        accepts: bool,
    },
}

#[derive(Clone, Default)]
pub struct Directory {
    /// The leaders that wait at each, in order. They all accept, or they all connect.
    ports: FxHashMap<String, VecDeque<(WorldRank, bool)>>,
    names: FxHashMap<String, String>,
    opened: u64,
}

impl Directory {
    /// Gives the answers that are now due.
    pub fn serve(&mut self, asker: WorldRank, query: PortQuery) -> Vec<(WorldRank, Answer)> {
        let mut answers = Vec::new();
        let own = self.answer(asker, query, &mut answers).transpose();
        answers.extend(own.map(|answer| (asker, answer)));
        answers
    }

    fn answer(
        &mut self,
        asker: WorldRank,
        query: PortQuery,
        others: &mut Vec<(WorldRank, Answer)>,
    ) -> Result<Option<Reply>, Denial> {
        let mut reply = Reply::default();
        match query {
            PortQuery::Open => {
                self.opened += 1;
                self.ports
                    .insert(reply.port.insert(format!("port-{}", self.opened)).clone(), VecDeque::new());
            }
            PortQuery::Close(port) => {
                let message = format!("rank {asker} closed the port {port:?} while this call waited at it");
                let denial = invalid(message, "close a port after its last `accept`");
                others.extend(self.queue(&port)?.iter().map(|&(waiter, _)| (waiter, Err(denial.clone()))));
                self.ports.remove(&port);
            }
            PortQuery::Publish { name, .. } if self.names.contains_key(&name) => {
                let help = "only one rank publishes a name, and `unpublish_name` frees it for another port";
                return Err(invalid(format!("the name {name:?} is already published"), help));
            }
            PortQuery::Publish { name, port } => {
                self.queue(&port)?;
                self.names.insert(name, port);
            }
            PortQuery::Unpublish(name) => {
                let help = "only one rank unpublishes a name, and `lookup_name` says whether it is there";
                self.names
                    .remove(&name)
                    .ok_or_else(|| invalid(format!("the name {name:?} is not published"), help))?;
            }
            PortQuery::Lookup(name) => reply.port = self.names.get(&name).cloned(),
            PortQuery::Meet { port, accepts } => {
                let queue = self.queue(&port)?;
                let Some((leader, _)) = queue.pop_front_if(|(_, also)| *also != accepts) else {
                    queue.push_back((asker, accepts));
                    return Ok(None);
                };
                others.push((leader, Ok(Reply { leader: asker, port: None })));
                reply.leader = leader;
            }
        }
        Ok(Some(reply))
    }

    fn queue(&mut self, port: &str) -> Result<&mut VecDeque<(WorldRank, bool)>, Denial> {
        let help = match self.names.contains_key(port) {
            true => "that is a published name, and `lookup_name` gives its port",
            false => "a port is what `open_port()` gives, until `close_port`; it joins only ranks of one run",
        };
        self.ports.get_mut(port).ok_or_else(|| invalid(format!("there is no open port {port:?}"), help))
    }

    /// Goes back to an `earlier` state, in which nobody waits any more. No port's name is used again.
    pub(crate) fn restore(&mut self, earlier: Directory) {
        *self = Directory { opened: self.opened, ..earlier };
        self.ports.values_mut().for_each(VecDeque::clear);
    }
}

fn invalid(message: String, help: &str) -> Denial {
    Denial::new(ErrorCode::InvalidArgument, message, help)
}
