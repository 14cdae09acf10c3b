//! The latest value of something that changes, and its readers.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use crate::sync::Monitor;
use crate::{Cx, Result};

/// The latest value of something that changes, with a version.
///
/// Clones share the value, and any thread can write it. Nothing queues up: a reader that was busy
/// through any number of changes is woken once, and reads the latest.
///
/// ```
/// use stepclock::{TaskRunner, Watch};
///
/// let replicas = Watch::new(1);
/// let mut reader = replicas.reader();
/// TaskRunner::new(async |cx| {
///     let wanted = reader.changed(cx).await?;
///     assert_eq!(*wanted, 1);
///
///     replicas.set(2); // while the reader works on what it read
///     replicas.set(3);
///     reader.acknowledge(&wanted);
///
///     assert_eq!(*reader.changed(cx).await?, 3);
///     stepclock::ok(())
/// })
/// .run()?;
/// # stepclock::ok(())
/// ```
pub struct Watch<T>(Arc<Monitor<Latest<T>>>);

/// The version is zero exactly while there is no value.
struct Latest<T> {
    value: Option<Arc<T>>,
    version: u64,
}

impl<T> Watch<T> {
    /// A watch that holds `value`, as version 1.
    pub fn new(value: T) -> Self {
        let watch = Self::empty();
        watch.set(value);
        watch
    }

    /// A watch with no value yet. Its readers wait for the first.
    pub fn empty() -> Self {
        Self(Arc::new(Monitor::new(Latest {
            value: None,
            version: 0,
        })))
    }

    /// Replaces the value, and wakes the readers.
    pub fn set(&self, value: T) {
        // The old value is returned so that it is not dropped under the lock.
        self.0.update(|latest| latest.replace(value));
    }

    /// Replaces the value unless the new one is equal to it, and says whether it did.
    pub fn set_if_changed(&self, value: T) -> bool
    where
        T: PartialEq,
    {
        let replaced = self.0.quietly(|latest| match &latest.value {
            Some(old) if **old == value => Err(value),
            _ => Ok(latest.replace(value)),
        });
        if replaced.is_ok() {
            self.0.update(|_| ());
        }
        replaced.is_ok()
    }

    /// Changes the value in place, starting from the default if there is none yet.
    ///
    /// No other write can come between: `change` runs under the watch's lock, and so must not use
    /// the watch. The value is cloned first if a [`Reading`] of it is still held.
    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R
    where
        T: Clone + Default,
    {
        self.0.update(|latest| {
            let value = Arc::make_mut(latest.value.get_or_insert_default());
            latest.version += 1;
            change(value)
        })
    }

    /// The latest value, if there is one yet.
    pub fn latest(&self) -> Option<Reading<T>> {
        self.0.quietly(|latest| self.read(latest))
    }

    /// A reader that has acknowledged nothing, so that any value is a change to it.
    pub fn reader(&self) -> WatchReader<T> {
        WatchReader {
            watch: self.clone(),
            acknowledged: 0,
        }
    }

    /// Gives the latest value once its version is past `version`. No yield point by itself.
    pub(crate) fn newer_than(&self, version: u64) -> impl Future<Output = Reading<T>> {
        self.0.until(move |latest| {
            let is_newer = latest.version > version;
            is_newer.then(|| self.read(latest)).flatten()
        })
    }

    fn read(&self, latest: &Latest<T>) -> Option<Reading<T>> {
        Some(Reading {
            value: latest.value.clone()?,
            version: latest.version,
            watch: self.identity(),
        })
    }

    fn identity(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }
}

impl<T> Latest<T> {
    fn replace(&mut self, value: T) -> Option<Arc<T>> {
        self.version += 1;
        self.value.replace(Arc::new(value))
    }
}

impl<T> Clone for Watch<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T: fmt::Debug> fmt::Debug for Watch<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Watch").field(&self.latest()).finish()
    }
}

/// One version of a [`Watch`]'s value. It dereferences to the value, and holds no lock.
pub struct Reading<T> {
    value: Arc<T>,
    version: u64,
    watch: usize,
}

impl<T> Reading<T> {
    /// How many times the watch had been written.
    pub fn version(&self) -> u64 {
        self.version
    }
}

impl<T> Deref for Reading<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T> Clone for Reading<T> {
    fn clone(&self) -> Self {
        let value = self.value.clone();
        Self { value, ..*self }
    }
}

impl<T: fmt::Debug> fmt::Debug for Reading<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reading")
            .field("version", &self.version)
            .field("value", &self.value)
            .finish()
    }
}

/// Remembers which version of a [`Watch`] one task has dealt with.
///
/// Reading and acknowledging are separate. Work that fails or is interrupted acknowledges nothing,
/// and is offered again; a change made during the work is newer than what it acknowledges.
#[derive(Debug)]
pub struct WatchReader<T> {
    pub(crate) watch: Watch<T>,
    pub(crate) acknowledged: u64,
}

impl<T> WatchReader<T> {
    /// Waits until the latest value is one that has not been acknowledged, and gives it.
    ///
    /// This is a yield point. It gives the same value again, at once, until that is acknowledged.
    ///
    /// # Errors
    ///
    /// If the task is interrupted.
    #[track_caller]
    pub fn changed(&self, cx: &Cx) -> impl Future<Output = Result<Reading<T>>> {
        cx.wait(self.watch.newer_than(self.acknowledged))
    }

    /// Whether the latest value is one that has not been acknowledged.
    pub fn has_changed(&self) -> bool {
        self.watch.0.quietly(|latest| latest.version) > self.acknowledged
    }

    /// Marks `reading`, and every version before it, as dealt with.
    ///
    /// # Panics
    ///
    /// If the reading is of another watch.
    #[track_caller]
    pub fn acknowledge(&mut self, reading: &Reading<T>) {
        let is_ours = reading.watch == self.watch.identity();
        assert!(is_ours, "cannot acknowledge a reading of another watch");
        self.acknowledged = self.acknowledged.max(reading.version);
    }
}
