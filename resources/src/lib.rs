//! Wait conditions, probes and commands, as stepclock tasks.

pub mod wait;
