//! Wait conditions, probes and commands, as stepclock tasks.
//!
//! | To | Use | Cargo feature |
//! |---|---|---|
//! | wait until enough machines have reported | `wait::WaitCondition` | none |
//! | take their reports over HTTP | `wait::Listener` | `listener` |
//! | send a report | `sender::Sender` | `sender` |
//! | wait for a port, URL, socket, file or command | `probe::Probe` | `probe` |
//! | run a process, and stop all that it started | `command::Command` | `command` |
//! | run a process that outlives this one, and find it again | `command::keeper::Keeper` | `command` |
//! | render a template, and follow what it reads from files, Consul and Vault | `render::Sources` | `render` |
//! | give a stack commands, services, files, probes and ports | `types::local` | `local` |
//!
//! The `tls` feature adds HTTPS to the listener, the sender and the probes. It needs a C compiler.

#[cfg(feature = "command")]
pub mod command;
#[cfg(any(feature = "probe", feature = "sender"))]
pub mod http;
mod log_file;
#[cfg(any(feature = "probe", feature = "sender"))]
mod net;
#[cfg(all(feature = "render", target_os = "linux"))]
mod notifier;
#[cfg(feature = "probe")]
pub mod probe;
#[cfg(feature = "render")]
pub mod render;
pub mod resource;
#[cfg(feature = "sender")]
pub mod sender;
mod sync;
pub mod text;
pub mod types;
pub mod wait;

#[cfg(all(doctest, feature = "listener", feature = "probe", feature = "sender"))]
#[doc = include_str!("../../docs/probes-and-commands.md")]
struct ProbesAndCommands;
