//! Two small aids for state that tasks share.

use std::sync::{Mutex, MutexGuard, PoisonError};

use stepclock::{Cx, WatchReader};

/// Locks `mutex`, even if a task panicked while it held it.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Waits until a watch has been set again, and acknowledges that.
pub(crate) async fn next_change(cx: &Cx, reader: &mut WatchReader<()>) -> stepclock::Result<()> {
    let reading = reader.changed(cx).await?;
    reader.acknowledge(&reading);
    Ok(())
}
