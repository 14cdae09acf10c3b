//! The real binary and the examples, end to end.

mod buckets;
mod changes;
mod diagnostics;
mod examples;
mod exports;
mod fleet;
mod keeper;
mod local;
mod manual;
mod quorums;
mod restrictions;
mod scripted;
mod senders;
mod signal;
mod stacks;
mod targets;
mod terminal;
mod usage;
