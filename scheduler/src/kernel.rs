//! What a runner, its scopes and their yield points share.
//!
//! A step is one poll of a tree of futures, and two things travel through that tree:
//!
//! - Down go the [`Surroundings`] of the innermost scope: whether it is interrupted, and its
//!   deadline.
//! - Up come the [`Wants`] of whatever is pending: when to wake it, and whether it is shielded.
//!
//! Both travel in the [`Frame`](frame::Frame), which each scope saves and restores around its
//! body. That works while a pending yield point is polled whenever its scope is. A combinator with
//! wakers of its own, such as `FuturesUnordered`, polls only what was woken, so a yield point
//! inside one is entered in its scope's roster in the [`Table`](table::Table), and is woken from
//! there. A [`Link`] chooses between the two.

mod bell;
mod frame;
mod holds;
mod link;
mod names;
mod observers;
mod presence;
mod register;
mod shared;
mod site;
mod table;
mod timers;
mod trap;
mod tree;
mod wants;

pub(crate) use bell::Bell;
pub(crate) use frame::{Descent, Phase, Surroundings, WakerId};
pub(crate) use holds::Hold;
pub(crate) use link::Link;
pub(crate) use names::Names;
pub(crate) use shared::Shared;
pub(crate) use site::Site;
pub(crate) use table::{RosterId, Table};
pub(crate) use timers::{Timer, Timers};
pub(crate) use trap::{Passage, Trap};
pub(crate) use tree::{Branch, NodeId, Row};
pub(crate) use wants::{Traits, Wants};
