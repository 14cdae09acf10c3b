//! Running contenders interleaved on the same work, and printing how they compare.

mod measure;
mod options;
pub mod sleepers;
mod table;

pub use measure::{Contender, Summary, cpu_time, interleave, mix};
pub use options::Options;
pub use table::{Goal, Table};
