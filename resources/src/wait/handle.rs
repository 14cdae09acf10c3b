//! What a wait condition reads from.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use stepclock::Cx;

use super::{BoxFuture, Counts, Signals};

/// Somewhere that signals collect: a table, a queue, or a [`MemoryHandle`](super::MemoryHandle).
///
/// [`counts`](Self::counts) and [`signals`](Self::signals) are called under [`Cx::io`], so a fake
/// clock does not jump during a real query. Either may be dropped before it ends.
///
/// ```
/// use stepclock::{FakeClock, TaskRunner};
/// use stepclock_resources::wait::{Counts, Handle, HandleError, Signal, Signals, WaitCondition};
///
/// struct Table(Vec<Signal>);
///
/// impl Handle for Table {
///     async fn counts(&self) -> Result<Counts, HandleError> {
///         Ok(self.signals().await?.counts())
///     }
///
///     async fn signals(&self) -> Result<Signals, HandleError> {
///         Ok(self.0.iter().cloned().collect())
///     }
/// }
///
/// let condition = WaitCondition::new(Table(vec![Signal::success().id("db")]));
/// let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| condition.wait(cx).await);
/// assert!(runner.run().unwrap().has_succeeded("db"));
/// ```
pub trait Handle: Send + Sync {
    /// The totals. Asked at every poll, so it should be cheap.
    fn counts(&self) -> impl Future<Output = Result<Counts, HandleError>> + Send;

    /// Every signal. Called when the counts could decide the wait, and at the deadline.
    fn signals(&self) -> impl Future<Output = Result<Signals, HandleError>> + Send;

    /// Ends when the counts may differ from `since`. Ending early is harmless.
    ///
    /// The default is one [`tick`](Cx::tick). A handle that can push overrides it, and awaits the
    /// push under [`Cx::wait`] or [`Cx::io`] so that an interrupt can end it.
    fn changed(
        &self,
        cx: &Cx,
        since: Counts,
    ) -> impl Future<Output = stepclock::Result<()>> + Send {
        let _ = since;
        cx.tick()
    }

    /// Erases the type, for fields and collections.
    fn boxed<'a>(self) -> BoxHandle<'a>
    where
        Self: Sized + 'a,
    {
        BoxHandle(Box::new(self))
    }
}

macro_rules! forward_handle {
    ($($pointer:ty),*) => {$(
        impl<H: Handle> Handle for $pointer {
            fn counts(&self) -> impl Future<Output = Result<Counts, HandleError>> + Send {
                H::counts(self)
            }

            fn signals(&self) -> impl Future<Output = Result<Signals, HandleError>> + Send {
                H::signals(self)
            }

            fn changed(
                &self,
                cx: &Cx,
                since: Counts,
            ) -> impl Future<Output = stepclock::Result<()>> + Send {
                H::changed(self, cx, since)
            }
        }
    )*};
}

forward_handle!(&H, Box<H>, Arc<H>);

/// A [`Handle`] of any type. Made by [`Handle::boxed`].
pub struct BoxHandle<'a>(Box<dyn ErasedHandle + 'a>);

trait ErasedHandle: Send + Sync {
    fn counts(&self) -> BoxFuture<'_, Result<Counts, HandleError>>;
    fn signals(&self) -> BoxFuture<'_, Result<Signals, HandleError>>;
    fn changed<'a>(&'a self, cx: &'a Cx, since: Counts) -> BoxFuture<'a, stepclock::Result<()>>;
}

impl<H: Handle> ErasedHandle for H {
    fn counts(&self) -> BoxFuture<'_, Result<Counts, HandleError>> {
        Box::pin(Handle::counts(self))
    }

    fn signals(&self) -> BoxFuture<'_, Result<Signals, HandleError>> {
        Box::pin(Handle::signals(self))
    }

    fn changed<'a>(&'a self, cx: &'a Cx, since: Counts) -> BoxFuture<'a, stepclock::Result<()>> {
        Box::pin(Handle::changed(self, cx, since))
    }
}

impl Handle for BoxHandle<'_> {
    async fn counts(&self) -> Result<Counts, HandleError> {
        ErasedHandle::counts(&*self.0).await
    }

    async fn signals(&self) -> Result<Signals, HandleError> {
        ErasedHandle::signals(&*self.0).await
    }

    async fn changed(&self, cx: &Cx, since: Counts) -> stepclock::Result<()> {
        ErasedHandle::changed(&*self.0, cx, since).await
    }
}

impl fmt::Debug for BoxHandle<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BoxHandle").finish_non_exhaustive()
    }
}

/// A handle could not be read. It prints as the error that it wraps.
#[derive(Clone, Debug)]
pub struct HandleError {
    error: Arc<dyn Error + Send + Sync>,
    transient: bool,
}

impl HandleError {
    /// An error that may go away, such as a lost connection. The wait notes it and goes on.
    pub fn transient(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self {
            error: error.into().into(),
            transient: true,
        }
    }

    /// An error that will not go away. The wait fails with it.
    pub fn permanent(error: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self {
            transient: false,
            ..Self::transient(error)
        }
    }

    /// Whether asking again may help.
    pub fn is_transient(&self) -> bool {
        self.transient
    }

    /// The wrapped error, to downcast.
    pub fn get_ref(&self) -> &(dyn Error + Send + Sync + 'static) {
        &*self.error
    }
}

impl fmt::Display for HandleError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl Error for HandleError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source()
    }
}
