//! Wait conditions: tasks that wait for signals from the outside.
//!
//! A [`Handle`] collects [`Signal`]s. A [`WaitCondition`] watches one until enough have succeeded,
//! one has failed, or time is up.
//!
//! | To | Use | Feature |
//! |---|---|---|
//! | send signals from the same process | [`MemoryHandle`] | |
//! | read them from your own table or queue | [`Handle`] | |
//! | drive a wait from an engine built like Heat | [`CreateAdapter`] | |
//! | take them over HTTP | `Listener`, with `MemoryInbox` or your own `Inbox` | `listener` |
//! | take them over HTTPS | `TlsIdentity` | `listener`, `tls` |
//! | wait for signals, probes and a command together | `Barrier` | `listener`, `probe` |

mod adapter;
#[cfg(all(feature = "listener", feature = "probe"))]
mod barrier;
#[cfg(feature = "listener")]
mod body;
mod condition;
mod counts;
mod error;
mod excerpt;
mod fields;
#[cfg(feature = "listener")]
mod files;
mod goal;
mod handle;
#[cfg(feature = "listener")]
mod inbox;
mod last_look;
#[cfg(feature = "listener")]
mod listener;
mod memory_handle;
#[cfg(feature = "listener")]
mod memory_inbox;
mod signal;
mod signals;
#[cfg(feature = "listener")]
mod token;

pub use self::adapter::CreateAdapter;
#[cfg(all(feature = "listener", feature = "probe"))]
pub use self::barrier::{Barrier, BarrierError, BarrierEvent};
pub use self::condition::WaitCondition;
pub use self::counts::Counts;
pub use self::error::{Shortfall, WaitError};
pub use self::handle::{BoxHandle, Handle, HandleError};
#[cfg(all(feature = "listener", feature = "tls"))]
pub use self::listener::TlsIdentity;
pub use self::memory_handle::{HandleFull, MemoryHandle};
pub use self::signal::{Signal, SignalStatus};
pub use self::signals::{Received, Signals};
#[cfg(feature = "listener")]
pub use self::{
    body::BodyError,
    inbox::{BoxInbox, Inbox, InboxError, Refusal},
    listener::{ListenError, Listener},
    memory_inbox::MemoryInbox,
    token::{InvalidToken, Token},
};

type BoxFuture<'a, T> = std::pin::Pin<Box<dyn Future<Output = T> + Send + 'a>>;
