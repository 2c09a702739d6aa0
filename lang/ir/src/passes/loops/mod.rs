//! The passes that prepare loops for the vectoriser, and make the rest as quick as scalar code can be.

pub mod count;
pub mod hoist;
mod induction;
pub mod jam;
pub mod once;
pub mod periodic;
mod promote;
pub mod rows;
pub mod unroll;
pub mod version;
