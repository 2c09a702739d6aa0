//! Recognises a [`Launcher`] by its environment, and loads the library that goes with it.

mod abi;
mod functions;
mod launcher;
mod load;
mod search;

pub use self::abi::{Abi, Constants, LONGEST_TEXT, MpiHandle};
pub use self::functions::{Code, Functions};
pub(crate) use self::launcher::LIBRARY;
pub use self::launcher::{Launcher, Refusal};
pub use self::load::{Loaded, load};
