//! The real binary and the examples, end to end.

mod examples;
mod fleet;
mod manual;
mod sandbox;
mod senders;
mod signal;
mod targets;
mod terminal;
mod usage;
