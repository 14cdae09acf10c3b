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
//!
//! # States
//!
//! A pending yield point or scope is in exactly one place, which its link records:
//!
//! | Place     | It was last polled            | It is polled again because                   |
//! |-----------|-------------------------------|----------------------------------------------|
//! | frame     | with its scope's own waker    | every poll of the scope reaches it           |
//! | a roster  | with some other waker         | the scope fires its entry, which wakes it    |
//! | outsiders | outside the runner's step     | the runner's own scope fires its entry       |
//!
//! A scope is in one [`Phase`], and only moves forward: running, interrupted, expired. It is never
//! in an earlier phase than its parent, unless a shield lies between them. A shield is running until
//! the scope around it has expired.
//!
//! # Invariants
//!
//! 1. Only the thread inside a step writes the frame, and `&mut TaskRunner` orders one step after
//!    another. Other threads reach the runner only through the [`Notifier`], the table and the causes.
//! 2. Whoever changes the frame for its body restores it afterwards, in a panic too. Between steps
//!    the frame holds what the whole task wants.
//! 3. Wants only add up. A future that is dropped cannot take its wants out of the frame, so it marks
//!    them stale, and its scope polls the body once more to gather them afresh.
//! 4. While an interrupted scope is being polled, the innermost cause is its own. A running scope
//!    never reads the cause. So a yield point reports exactly the cause of the scope that polls it.
//! 5. When a scope's phase changes, each pending yield point in it is polled in that same step.
//! 6. An interrupted scope outlives its step only if something in it is shielded. An expired scope
//!    never does. So no task can hang a timeout.
//! 7. A step is finite. What is ready at once spends budget, and each new yield point that reports
//!    an interrupt spends from an allowance.
//! 8. No lock is held while a waker is woken or dropped, or while a task or an observer runs.
//!
//! These cannot occur: a shield that reports an interrupt before the grace is over; a roster entry
//! that outlives its yield point; a direct poll of the task, past the runner's scope, while that
//! scope is interrupted, has a roster, or is due.

mod frame;
mod holds;
mod link;
mod names;
mod notifier;
mod observers;
mod presence;
mod register;
mod shared;
mod site;
#[cfg_attr(not(feature = "tracing"), path = "kernel/no_spans.rs")]
mod spans;
mod table;
mod timers;
mod trap;
mod tree;
mod wants;

pub(crate) use frame::{Descent, Phase, Surroundings, WakerId};
pub(crate) use holds::Hold;
pub(crate) use link::Link;
pub(crate) use names::Names;
pub(crate) use notifier::Notifier;
pub(crate) use shared::Shared;
pub(crate) use site::Site;
pub(crate) use table::{RosterId, Table};
pub(crate) use timers::{Timer, Timers};
pub(crate) use trap::{Action, ErrorSource, ErrorType, Moment, Passage, Trap};
pub(crate) use tree::{Branch, NodeId, Row};
pub(crate) use wants::{Traits, Wants};
