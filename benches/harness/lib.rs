//! Running contenders interleaved on the same work, and printing how they compare.

#[cfg(feature = "binary")]
mod binary;
mod fleet;
#[cfg(feature = "binary")]
mod gauge;
mod measure;
mod options;
mod python;
pub mod sleepers;
mod table;

#[cfg(feature = "binary")]
pub use binary::{build_provider, build_stepclock};
pub use fleet::send_signals;
#[cfg(feature = "binary")]
pub use gauge::Gauge;
pub use measure::{Contender, Summary, cpu_time, interleave, mix};
pub use options::Options;
pub use python::Python;
pub use table::{Goal, Table};
