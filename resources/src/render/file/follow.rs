//! Reads a file again whenever Linux reports a change, once its writer has finished.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use blocking::unblock;
use rustix::fs::inotify::ReadFlags;
use stepclock::{Cx, Instant, Watch};

use super::look;
use crate::notifier::{Callback, Notifier, Shared, Watches};
use crate::render::Feed;

/// How long a writer is given to finish, before the file is read as it stands.
const PATIENCE: Duration = Duration::from_millis(500);

/// Holds whether the last event left a writer half-way.
type Changed = Watch<bool>;

/// Keeps `feed` up to date. It ends with `Ok` if the system will not report the changes.
pub(super) async fn follow(
    cx: &Cx,
    shared: &Shared,
    path: &Path,
    feed: &Feed,
) -> stepclock::Result<()> {
    let Ok(notifier) = shared.open() else {
        return Ok(());
    };
    cx.race(keep_reading(cx, &notifier, path, feed), notifier.listen(cx))
        .await
}

async fn keep_reading(
    cx: &Cx,
    notifier: &Arc<Notifier>,
    path: &Path,
    feed: &Feed,
) -> stepclock::Result<()> {
    let changed = Changed::empty();
    let mut changes = changed.reader();
    let sender = changed.clone();
    let callback: Callback = Arc::new(move |_, flags| notify(&sender, flags));
    let mut _watches = None;
    let mut deadline = cx.now() + PATIENCE;
    loop {
        let mut route = Watches::new(notifier);
        let owned = path.to_owned();
        let callback = callback.clone();
        let watch = move || route.add_route(&owned, &callback).map(|()| route);
        match cx.io(unblock(watch)).await? {
            Ok(route) => _watches = Some(route),
            Err(_) => return Ok(()),
        }
        let answer = look(cx, path).await?;
        notifier.drain();
        // What was read while the file changed may be torn.
        if !changes.has_changed() || cx.now() >= deadline {
            feed.answer(answer);
            changes.changed(cx).await?;
            deadline = cx.now() + PATIENCE;
        }
        until_written(cx, &changed, deadline).await?;
        changed.set(false);
        if let Some(latest) = changed.latest() {
            changes.acknowledge(&latest);
        }
    }
}

/// A file that has just been made, emptied or moved aside is usually about to be written.
fn notify(changed: &Changed, flags: ReadFlags) {
    let begun = ReadFlags::CREATE | ReadFlags::MODIFY | ReadFlags::DELETE | ReadFlags::MOVED_FROM;
    let ended = ReadFlags::CLOSE_WRITE | ReadFlags::MOVED_TO | ReadFlags::ISDIR;
    changed.update(|is_half_way| {
        *is_half_way = !flags.intersects(ended) && (*is_half_way || flags.intersects(begun));
    });
}

/// Waits until no writer is half-way, or until the deadline.
async fn until_written(cx: &Cx, changed: &Changed, deadline: Instant) -> stepclock::Result<()> {
    let written = async {
        let mut changes = changed.reader();
        loop {
            let is_half_way = changes.changed(cx).await?;
            if !*is_half_way {
                return Ok(());
            }
            changes.acknowledge(&is_half_way);
        }
    };
    cx.race(written, cx.sleep_until(deadline)).await
}

#[cfg(test)]
mod tests {
    use stepclock::{FakeClock, TaskRunner};

    use super::*;

    /// When the file is read, in milliseconds, if these events come 100 ms apart.
    fn read_at(events: &[ReadFlags]) -> u128 {
        let changed = Changed::empty();
        TaskRunner::with_clock(FakeClock::new(), async |cx| {
            let writer = async {
                for &flags in events {
                    notify(&changed, flags);
                    cx.sleep(Duration::from_millis(100)).await?;
                }
                cx.sleep(Duration::MAX).await
            };
            cx.race(writer, until_written(cx, &changed, cx.now() + PATIENCE))
                .await?;
            stepclock::ok(cx.now().since_origin().as_millis())
        })
        .run()
        .unwrap()
    }

    #[test]
    fn a_file_is_read_when_its_writer_has_finished_or_has_had_half_a_second() {
        use ReadFlags as F;
        assert_eq!(read_at(&[F::MOVED_TO]), 0);
        assert_eq!(read_at(&[F::ATTRIB]), 0);
        assert_eq!(read_at(&[F::CREATE | F::ISDIR]), 0);
        assert_eq!(read_at(&[F::MODIFY, F::ATTRIB, F::CLOSE_WRITE]), 200);
        assert_eq!(read_at(&[F::MOVED_FROM, F::CREATE, F::CLOSE_WRITE]), 200);
        assert_eq!(read_at(&[F::DELETE]), 500);
        assert_eq!(read_at(&[F::MODIFY; 20]), 500);
    }
}
