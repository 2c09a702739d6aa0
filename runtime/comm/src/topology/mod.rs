//! Grids and graphs over a communicator's ranks, and the operations between neighbours.

mod cart;
mod dims;
mod graph;
mod neighbors;
mod tiles;
mod whole_graph;

use std::sync::Arc;

pub use self::cart::Cart;
pub use self::dims::dims_create;
pub use self::graph::{Edges, Graph};
pub use self::neighbors::Neighborhood;
pub(crate) use self::neighbors::{list_arrivals, place_for};
use crate::{Communicator, Result};

#[derive(Clone, Default)]
pub(crate) enum Topology {
    #[default]
    None,
    Cart(Arc<Cart>),
    Graph(Arc<Graph>),
}

/// The library's types say which topology a communicator has.
impl Communicator {
    #[inline]
    pub fn cart(&self) -> Result<&Arc<Cart>> {
        let Topology::Cart(cart) = &self.check()?.topology else { panic!("the communicator is not a grid") };
        Ok(cart)
    }

    pub fn is_cart(&self) -> bool {
        matches!(self.topology, Topology::Cart(_))
    }

    pub fn graph(&self) -> Result<&Graph> {
        let Topology::Graph(graph) = &self.check()?.topology else {
            panic!("the communicator is not a graph")
        };
        Ok(graph)
    }

    fn with_cart(mut self, cart: Cart) -> Communicator {
        self.topology = Topology::Cart(Arc::new(cart.around(self.rank)));
        self
    }

    fn with_graph(mut self, graph: Graph) -> Communicator {
        self.topology = Topology::Graph(Arc::new(graph));
        self
    }
}
