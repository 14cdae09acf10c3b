//! Finding the bugs that only an unlucky moment shows.
//!
//! | To                                                   | Use                      |
//! |------------------------------------------------------|--------------------------|
//! | cancel, time out and crash a task at every yield point | [`interrupt_everywhere`] |
//! | lose the answer to each call, or fail it             | the same, with [more faults](Fault) |
//! | run members, sides and calls in many orders          | [`any_order`]            |
//! | pin what happened when, as text                      | [`Timeline`]             |
//!
//! The two functions take a `setup` that makes a fresh world, a `task` that acts on it, and an
//! `invariant` that asserts what must hold of that world afterwards. Each run is on a clock of its
//! own, which is fake unless you [choose another](Everywhere::clock).

mod any_order;
mod case;
mod everywhere;
mod finding;
mod rig;
mod settings;
mod timeline;
mod trial;

pub use any_order::{AnyOrder, any_order};
pub use everywhere::{Everywhere, interrupt_everywhere};
pub use finding::Finding;
pub use timeline::Timeline;
pub use trial::{Fault, Trial};
