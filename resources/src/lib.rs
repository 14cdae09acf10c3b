//! Wait conditions, probes and commands, as stepclock tasks.

pub mod text;
pub mod wait;
