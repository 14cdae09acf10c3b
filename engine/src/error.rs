//! Why the engine could not do what it was asked.

mod store;

use stepclock::Interrupt;
use stepclock_resources::wait::ListenError;

pub use self::store::StoreError;
use crate::stack::Problems;
use crate::state::Holder;

/// Why the engine could not do what it was asked. A failed resource is not an `Error`: it is
/// reported in the [`Summary`](crate::Summary).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The stack does not fit its parameters. Nothing was stored.
    #[error(transparent)]
    Invalid(#[from] Problems),
    /// Another process is running the stack.
    #[error("stack {stack:?} is held by {holder}; wait for it to end, or stop it")]
    #[non_exhaustive]
    Held {
        /// The stack's name.
        stack: String,
        /// Who has it.
        holder: Holder,
    },
    /// The state could not be read or written.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// The listener could not be set up.
    #[error("{0}{hint}", hint = listen_hint(.0))]
    Listen(ListenError),
    /// The request does not fit the stack as it is. The message says why.
    #[error("{0}")]
    Refused(String),
    /// The task was interrupted before a run began, or its grace ran out.
    #[error("{0}")]
    Interrupted(#[from] Interrupt),
}

impl Error {
    pub(crate) fn overtaken() -> Self {
        Self::Refused("a later request has taken the place of this one".into())
    }
}

fn listen_hint(error: &ListenError) -> &'static str {
    match error {
        ListenError::Bind { .. } => {
            "; free that address, or choose another with --listen, which changes the handles' URLs"
        }
        _ => "",
    }
}
