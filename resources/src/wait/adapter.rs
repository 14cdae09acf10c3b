//! A task behind the two calls that a Heat-style engine makes.

use std::fmt;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use stepclock::{Interrupt, TaskRunner};

/// Turns any task into `handle_create` and `check_create_complete`, for an engine that starts each
/// resource and then asks it in a loop whether it is done. Neither call blocks.
///
/// With a [boxed](TaskRunner::boxed) runner its type is `CreateAdapter<T, E>`, for fields and
/// collections.
///
/// ```
/// use stepclock::TaskRunner;
/// use stepclock_resources::wait::{CreateAdapter, MemoryHandle, Signal, WaitCondition};
///
/// let handle = MemoryHandle::new();
/// let condition = WaitCondition::new(handle.clone());
/// let runner = TaskRunner::new(async move |cx| condition.wait(cx).await);
/// let mut resource = CreateAdapter::new(runner);
///
/// resource.handle_create();
/// assert!(!resource.check_create_complete()?);
/// handle.send(Signal::success())?;
/// assert!(resource.check_create_complete()?);
/// assert_eq!(resource.value().unwrap().len(), 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct CreateAdapter<T, E, F: Future + ?Sized = dyn Future<Output = Result<T, E>> + Send> {
    runner: TaskRunner<F>,
    result: Option<Result<T, Arc<E>>>,
}

impl<T, E, F> CreateAdapter<T, E, F>
where
    E: From<Interrupt>,
    F: Future<Output = Result<T, E>> + ?Sized,
{
    /// Wraps a runner, with its clock, name and timeout.
    pub fn new(runner: TaskRunner<F>) -> Self {
        Self {
            runner,
            result: None,
        }
    }

    /// Runs the task to its first yield point. A second call does nothing.
    pub fn handle_create(&mut self) {
        if self.result.is_none() {
            self.runner.start();
        }
    }

    /// Takes one step, and says whether the task has succeeded. After the end it repeats its
    /// answer.
    ///
    /// # Errors
    ///
    /// The task's error, shared so that it can be given again. For `?` with an `anyhow::Error` or a
    /// boxed error, use [`try_complete`](Self::try_complete).
    pub fn check_create_complete(&mut self) -> Result<bool, Arc<E>> {
        if self.result.is_none()
            && let Poll::Ready(result) = self.runner.step()
        {
            self.result = Some(result.map_err(Arc::new));
        }
        match &self.result {
            Some(Err(error)) => Err(Arc::clone(error)),
            result => Ok(result.is_some()),
        }
    }

    /// Like [`check_create_complete`](Self::check_create_complete), but it hands the error out by
    /// value, so that `?` keeps its type and its sources.
    ///
    /// # Errors
    ///
    /// The task's error.
    ///
    /// # Panics
    ///
    /// If either check has already returned the error. Once this method has returned the error,
    /// `check_create_complete` panics too.
    pub fn try_complete(&mut self) -> Result<bool, E> {
        if self.value().is_none()
            && let Poll::Ready(result) = self.runner.step()
        {
            self.result = Some(Ok(result?));
        }
        Ok(self.value().is_some())
    }

    /// Sets the waker that tells the host that a check is due, because of a signal, an answer or a
    /// cancellation. It may be woken on any thread.
    pub fn set_waker(&mut self, waker: Waker) {
        self.runner.set_waker(waker);
    }

    /// How long the host may leave the task unchecked, unless its [waker](Self::set_waker) is
    /// woken. `None` if the task waits only for an outside event, or if a check has given the
    /// result.
    pub fn next_wake(&self) -> Option<Duration> {
        self.runner.next_wake()
    }

    /// What the task gave, once a check has said that it is complete.
    pub fn value(&self) -> Option<&T> {
        self.result.as_ref()?.as_ref().ok()
    }

    /// Asks the task to stop. It cleans up in the checks that follow.
    pub fn cancel(&mut self) {
        self.runner.cancel();
    }

    /// The runner, for its status and its snapshot.
    pub fn runner(&self) -> &TaskRunner<F> {
        &self.runner
    }
}

impl<T, E, F: Future + ?Sized> fmt::Debug for CreateAdapter<T, E, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CreateAdapter")
            .field("runner", &self.runner)
            .finish_non_exhaustive()
    }
}
