//! Real servers, ports and processes on this machine, for the tests and the benchmarks.
//!
//! Everything here panics where it cannot do its job, so that no test passes without having run.

pub mod consul;
#[cfg(target_os = "linux")]
pub mod gate;
#[cfg(feature = "tls")]
pub mod http;
#[cfg(feature = "tls")]
pub mod identity;
pub mod load;
pub mod port;
pub mod postgres;
#[cfg(target_os = "linux")]
pub mod process;
pub mod sandbox;
pub mod stalled_output;
pub mod vault;
pub mod worker;
