//! What the listener writes to.

use std::fmt;
use std::net::SocketAddr;
use std::sync::Arc;

use super::{BoxFuture, HandleFull, Signal, Token};

/// Where a [`Listener`](super::Listener) puts signals: every handle that it serves, by token.
///
/// The listener keeps no list of tokens. It asks at each request, so handles may come and go
/// while it runs, and may live in a database. Each call is made under
/// [`Cx::io`](stepclock::Cx::io); one that takes 30 seconds is dropped, and the sender gets 503.
///
/// ```
/// use std::sync::Mutex;
/// use stepclock_resources::wait::{Inbox, InboxError, Signal, Token};
///
/// struct Table {
///     token: Token,
///     rows: Mutex<Vec<Signal>>,
/// }
///
/// impl Inbox for Table {
///     async fn check(&self, token: &Token) -> Result<(), InboxError> {
///         if *token == self.token { Ok(()) } else { Err(InboxError::UnknownToken) }
///     }
///
///     async fn deliver(&self, token: &Token, signal: Signal) -> Result<(), InboxError> {
///         self.check(token).await?;
///         self.rows.lock().unwrap().push(signal);
///         Ok(())
///     }
/// }
///
/// let table = Table { token: Token::random()?, rows: Mutex::default() };
/// futures_lite::future::block_on(table.deliver(&table.token, Signal::success()))?;
/// assert_eq!(table.rows.lock().unwrap().len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Inbox: Send + Sync {
    /// Whether this token opens a handle. Called first, so that the body of a request with an
    /// unknown token is never read.
    fn check(&self, token: &Token) -> impl Future<Output = Result<(), InboxError>> + Send;

    /// Stores a signal. On `Ok` the sender gets status 200, so a durable inbox must commit before
    /// it returns.
    ///
    /// The handle may have gone since [`check`](Self::check).
    fn deliver(
        &self,
        token: &Token,
        signal: Signal,
    ) -> impl Future<Output = Result<(), InboxError>> + Send;

    /// Hears of a request that is being turned away, so that the waiter can show it.
    ///
    /// The default does nothing. Anyone who can reach the port can cause a call.
    fn refused(&self, refusal: &Refusal) -> impl Future<Output = ()> + Send {
        let _ = refusal;
        async {}
    }

    /// Erases the type, for fields and collections.
    fn boxed<'a>(self) -> BoxInbox<'a>
    where
        Self: Sized + 'a,
    {
        BoxInbox(Box::new(self))
    }
}

/// Why an [`Inbox`] did not take a signal. The sender is told the message.
#[derive(Clone, Debug, Eq, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum InboxError {
    /// No handle has this token: 403.
    #[error("unknown token")]
    UnknownToken,
    /// The handle has been deleted: 410.
    #[error("the handle has been deleted")]
    Deleted,
    /// The handle is at one of its limits: 429.
    #[error(transparent)]
    Full(#[from] HandleFull),
    /// The store is away, and the sender should try again: 503.
    #[error("signals cannot be stored just now; try again")]
    Unavailable,
}

/// A request that the listener turned away. It prints as one line, which never holds a token.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub(super) reason: String,
    pub(super) peer: SocketAddr,
    pub(super) token: Option<Token>,
}

impl Refusal {
    /// What was wrong, as the sender was told.
    pub fn reason(&self) -> &str {
        &self.reason
    }

    /// Where the request came from.
    pub fn peer(&self) -> SocketAddr {
        self.peer
    }

    /// The token in the request's URL, if it had the shape of one. It may open no handle.
    pub fn token(&self) -> Option<&Token> {
        self.token.as_ref()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{} (from {})",
            self.reason,
            self.peer.ip().to_canonical()
        )
    }
}

macro_rules! forward_inbox {
    ($($pointer:ty),*) => {$(
        impl<I: Inbox> Inbox for $pointer {
            async fn check(&self, token: &Token) -> Result<(), InboxError> {
                I::check(self, token).await
            }

            async fn deliver(&self, token: &Token, signal: Signal) -> Result<(), InboxError> {
                I::deliver(self, token, signal).await
            }

            async fn refused(&self, refusal: &Refusal) {
                I::refused(self, refusal).await;
            }
        }
    )*};
}

forward_inbox!(&I, Box<I>, Arc<I>);

/// An [`Inbox`] of any type. Made by [`Inbox::boxed`].
pub struct BoxInbox<'a>(Box<dyn ErasedInbox + 'a>);

type Stored<'a> = BoxFuture<'a, Result<(), InboxError>>;

trait ErasedInbox: Send + Sync {
    fn check<'a>(&'a self, token: &'a Token) -> Stored<'a>;
    fn deliver<'a>(&'a self, token: &'a Token, signal: Signal) -> Stored<'a>;
    fn refused<'a>(&'a self, refusal: &'a Refusal) -> BoxFuture<'a, ()>;
}

impl<I: Inbox> ErasedInbox for I {
    fn check<'a>(&'a self, token: &'a Token) -> Stored<'a> {
        Box::pin(Inbox::check(self, token))
    }

    fn deliver<'a>(&'a self, token: &'a Token, signal: Signal) -> Stored<'a> {
        Box::pin(Inbox::deliver(self, token, signal))
    }

    fn refused<'a>(&'a self, refusal: &'a Refusal) -> BoxFuture<'a, ()> {
        Box::pin(Inbox::refused(self, refusal))
    }
}

impl Inbox for BoxInbox<'_> {
    async fn check(&self, token: &Token) -> Result<(), InboxError> {
        ErasedInbox::check(&*self.0, token).await
    }

    async fn deliver(&self, token: &Token, signal: Signal) -> Result<(), InboxError> {
        ErasedInbox::deliver(&*self.0, token, signal).await
    }

    async fn refused(&self, refusal: &Refusal) {
        ErasedInbox::refused(&*self.0, refusal).await;
    }
}

impl fmt::Debug for BoxInbox<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxInbox").finish_non_exhaustive()
    }
}
