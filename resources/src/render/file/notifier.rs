//! Hearing from Linux that a file has changed. All files share one inotify instance, since a user
//! gets few.

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use async_io::Async;
use blocking::unblock;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use stepclock::{Cx, Instant, Semaphore, Watch};

use super::look;
use super::route::{Spot, trace};
use crate::render::{Feed, lock};

/// How long a writer is given to finish, before the file is read as it stands.
const PATIENCE: Duration = Duration::from_millis(500);

/// How many times a route may change while its watches are being set.
const MAX_TRACES: usize = 8;

/// The notifier, while any file uses it.
#[derive(Default)]
pub(super) struct Shared(Mutex<Weak<Notifier>>);

struct Notifier {
    events: Async<OwnedFd>,
    /// The file that holds it reads the events of all.
    reader: Semaphore,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// By watch, and then by the name of an entry. The empty name is the watched thing itself.
    watches: HashMap<i32, HashMap<OsString, BTreeMap<u64, Changed>>>,
    routes_ever: u64,
}

/// Holds whether the last event left a writer half-way.
type Changed = Watch<bool>;

impl Shared {
    /// Keeps `feed` up to date. It ends with `Ok` if the system will not report the changes.
    pub(super) async fn follow(&self, cx: &Cx, path: &Path, feed: &Feed) -> stepclock::Result<()> {
        match self.open() {
            Ok(notifier) => {
                cx.race(notifier.follow(cx, path, feed), notifier.listen(cx))
                    .await
            }
            Err(_) => Ok(()),
        }
    }

    fn open(&self) -> io::Result<Arc<Notifier>> {
        let mut shared = lock(&self.0);
        if let Some(notifier) = shared.upgrade() {
            return Ok(notifier);
        }
        let notifier = Arc::new(Notifier {
            events: Async::new(inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?)?,
            reader: Semaphore::new(1),
            table: Mutex::default(),
        });
        *shared = Arc::downgrade(&notifier);
        Ok(notifier)
    }
}

impl Notifier {
    async fn follow(self: &Arc<Self>, cx: &Cx, path: &Path, feed: &Feed) -> stepclock::Result<()> {
        let changed = Changed::empty();
        let mut changes = changed.reader();
        let (mut _route, mut deadline) = (None, cx.now() + PATIENCE);
        loop {
            let (notifier, owned, sender) = (self.clone(), path.to_owned(), changed.clone());
            match cx
                .io(unblock(move || Route::watch(&notifier, &owned, &sender)))
                .await?
            {
                Some(route) => _route = Some(route),
                None => return Ok(()),
            }
            let answer = look(cx, path).await?;
            self.drain();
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

    async fn listen(&self, cx: &Cx) -> stepclock::Result<()> {
        let _turn = self.reader.acquire(cx).await?;
        // Nothing is under way here, so a fake clock need not wait for it.
        while cx.wait(self.events.readable()).await?.is_ok() {
            self.drain();
        }
        Ok(())
    }

    /// Sets the watches for the events that are queued. It does not wait.
    fn drain(&self) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.events, &mut buffer);
        let table = lock(&self.table);
        while let Ok(event) = events.next() {
            let flags = event.events();
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                let all = table.watches.values().flat_map(HashMap::values);
                all.flat_map(BTreeMap::values)
                    .for_each(|changed| notify(changed, flags));
            }
            let name = OsStr::from_bytes(event.file_name().unwrap_or_default().to_bytes());
            let watches = table
                .watches
                .get(&event.wd())
                .and_then(|names| names.get(name));
            let watches = watches.into_iter().flat_map(BTreeMap::values);
            watches.for_each(|changed| notify(changed, flags));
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

/// The watches on the way to one file. Dropping it removes those that no other file needs.
struct Route {
    notifier: Arc<Notifier>,
    number: u64,
    watches: Vec<(i32, OsString)>,
}

impl Route {
    /// It blocks. It gives none if the system refuses a watch that is needed.
    fn watch(notifier: &Arc<Notifier>, path: &Path, changed: &Changed) -> Option<Self> {
        for _ in 0..MAX_TRACES {
            let number = {
                let mut table = lock(&notifier.table);
                table.routes_ever += 1;
                table.routes_ever
            };
            let mut route = Self {
                notifier: notifier.clone(),
                number,
                watches: Vec::new(),
            };
            let spots = trace(path);
            let added = spots.iter().try_for_each(|spot| route.add(spot, changed));
            if trace(path) == spots {
                return added.ok().map(|()| route);
            }
        }
        None
    }

    fn add(&mut self, spot: &Spot, changed: &Changed) -> Result<(), Errno> {
        let itself = WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF;
        let written = WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let named = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let (path, name, flags) = match spot {
            Spot::Folder(path) => (path, OsString::new(), itself),
            Spot::Entry(path, name) => (path, name.clone(), named | written),
            Spot::File(path) => (path, OsString::new(), itself | written | WatchFlags::MODIFY),
        };
        // Under the lock, since a watch on the same thing may be on its way out.
        let mut table = lock(&self.notifier.table);
        let flags = flags | WatchFlags::MASK_ADD | WatchFlags::DONT_FOLLOW;
        let watch = match inotify::add_watch(&self.notifier.events, path, flags) {
            // A folder may let us through, and not let us look.
            Err(Errno::ACCESS) if matches!(spot, Spot::Folder(_)) => return Ok(()),
            added => added?,
        };
        let watches = table.watches.entry(watch).or_default().entry(name.clone());
        watches.or_default().insert(self.number, changed.clone());
        self.watches.push((watch, name));
        Ok(())
    }
}

impl Drop for Route {
    fn drop(&mut self) {
        let mut table = lock(&self.notifier.table);
        for (watch, name) in &self.watches {
            let Some(names) = table.watches.get_mut(watch) else {
                continue;
            };
            if let Some(watches) = names.get_mut(name) {
                watches.remove(&self.number);
                if watches.is_empty() {
                    names.remove(name);
                }
            }
            if names.is_empty() {
                table.watches.remove(watch);
                // The system has removed it already if the thing is gone.
                let _ = inotify::remove_watch(&self.notifier.events, *watch);
            }
        }
    }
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
