//! The real binary and the examples, end to end.

mod examples;
mod fleet;
mod gate;
mod keeper;
mod local;
mod manual;
mod quorums;
mod sandbox;
mod senders;
mod signal;
mod stacks;
mod targets;
mod terminal;
mod usage;
