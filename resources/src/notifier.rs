//! Hears from Linux that files have changed. Many watches share one inotify instance, since a user
//! gets few.

mod route;

use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::{Arc, Mutex, Weak};

use async_io::Async;
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;
use stepclock::{Cx, Semaphore};

pub(crate) use self::route::Spot;
use self::route::trace;
use crate::sync::lock;

/// How many times a route may change while its watches are being set.
const MAX_TRACES: usize = 8;

/// Stands for every name in a folder. No entry can have it.
const ANY_NAME: &str = "/";

/// Is given the name of the entry that an event is about, which is empty for the watched thing itself.
pub(crate) type Callback = Arc<dyn Fn(&OsStr, ReadFlags) + Send + Sync>;

/// The notifier, while anything uses it.
#[derive(Default)]
pub(crate) struct Shared(Mutex<Weak<Notifier>>);

pub(crate) struct Notifier {
    events: Async<OwnedFd>,
    /// The task that holds it reads the events of all.
    reader: Semaphore,
    table: Mutex<Table>,
}

#[derive(Default)]
struct Table {
    /// By watch, then by the name of an entry, and then by the callback's number.
    watches: HashMap<i32, HashMap<OsString, BTreeMap<u64, Callback>>>,
    last_number: u64,
}

impl Shared {
    pub(crate) fn open(&self) -> io::Result<Arc<Notifier>> {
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
    /// Delivers events, unless another task does. It ends with `Ok` if they cannot be read.
    pub(crate) async fn listen(&self, cx: &Cx) -> stepclock::Result<()> {
        let _turn = self.reader.acquire(cx).await?;
        // Nothing is under way here, so a fake clock need not wait for it.
        while cx.wait(self.events.readable()).await?.is_ok() {
            self.drain();
        }
        Ok(())
    }

    /// Delivers the events that are queued. It does not wait.
    pub(crate) fn drain(&self) {
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.events, &mut buffer);
        let table = lock(&self.table);
        while let Ok(event) = events.next() {
            let flags = event.events();
            let name = OsStr::from_bytes(event.file_name().unwrap_or_default().to_bytes());
            let mut concerned = Vec::new();
            if flags.contains(ReadFlags::QUEUE_OVERFLOW) {
                concerned.extend(table.watches.values().flat_map(HashMap::values));
            } else if let Some(names) = table.watches.get(&event.wd()) {
                concerned.extend(names.get(name));
                concerned.extend(names.get(OsStr::new(ANY_NAME)));
            }
            for callback in concerned.into_iter().flat_map(BTreeMap::values) {
                callback(name, flags);
            }
        }
    }
}

/// Some watches. Dropping it removes those that nobody else needs. Its methods block.
pub(crate) struct Watches {
    notifier: Arc<Notifier>,
    /// Where each callback is in the table.
    keys: Vec<(i32, OsString, u64)>,
}

impl Watches {
    pub(crate) fn new(notifier: &Arc<Notifier>) -> Self {
        Self {
            notifier: notifier.clone(),
            keys: Vec::new(),
        }
    }

    /// An empty set on the same notifier.
    pub(crate) fn another(&self) -> Self {
        Self::new(&self.notifier)
    }

    /// Watches all that can make an absolute path lead to other contents.
    pub(crate) fn add_route(&mut self, path: &Path, callback: &Callback) -> Result<(), Errno> {
        for _ in 0..MAX_TRACES {
            let mut route = self.another();
            let spots = trace(path);
            let added = spots.iter().try_for_each(|spot| route.add(spot, callback));
            if trace(path) == spots {
                self.keys.append(&mut route.keys);
                return added;
            }
        }
        Err(Errno::AGAIN)
    }

    pub(crate) fn add(&mut self, spot: &Spot, callback: &Callback) -> Result<(), Errno> {
        let itself = WatchFlags::MOVE_SELF | WatchFlags::DELETE_SELF;
        let written = WatchFlags::CLOSE_WRITE | WatchFlags::ATTRIB;
        let named = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let (path, name, flags) = match spot {
            Spot::Folder(path) => (path, OsString::new(), itself),
            Spot::Entry(path, name) => (path, name.clone(), named | written),
            Spot::File(path) => (path, OsString::new(), itself | written | WatchFlags::MODIFY),
            #[cfg(feature = "local")]
            Spot::Entries(path) => (path, ANY_NAME.into(), named | written | WatchFlags::MODIFY),
        };
        // Under the lock, since a watch on the same thing may be on its way out.
        let mut table = lock(&self.notifier.table);
        let flags = flags | WatchFlags::MASK_ADD | WatchFlags::DONT_FOLLOW;
        let watch = match inotify::add_watch(&self.notifier.events, path, flags) {
            // A folder may let us through, and not let us look.
            Err(Errno::ACCESS) if matches!(spot, Spot::Folder(_)) => return Ok(()),
            added => added?,
        };
        table.last_number += 1;
        let number = table.last_number;
        let callbacks = table.watches.entry(watch).or_default().entry(name.clone());
        callbacks.or_default().insert(number, callback.clone());
        self.keys.push((watch, name, number));
        Ok(())
    }
}

impl Drop for Watches {
    fn drop(&mut self) {
        let mut table = lock(&self.notifier.table);
        for (watch, name, number) in &self.keys {
            let Some(names) = table.watches.get_mut(watch) else {
                continue;
            };
            if let Some(callbacks) = names.get_mut(name) {
                callbacks.remove(number);
                if callbacks.is_empty() {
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
