//! How much one handle may hold.

use stepclock_resources::resource::host::Entry;
use stepclock_resources::wait::{HandleFull, MemoryHandle};

/// Repeats count too, since every entry is stored.
const MAX_ENTRIES: usize = MemoryHandle::MAX_SIGNALS;
const MAX_BYTES: usize = 128 << 20;

/// How many more entries and bytes a handle takes, if any.
pub(crate) fn room_after(entries: usize, bytes: usize) -> Result<(usize, usize), HandleFull> {
    match (entries, bytes) {
        (MAX_ENTRIES.., _) => Err(HandleFull::Signals(MAX_ENTRIES)),
        (_, MAX_BYTES..) => Err(HandleFull::Bytes(MAX_BYTES)),
        _ => Ok((MAX_ENTRIES - entries, MAX_BYTES - bytes)),
    }
}

pub(crate) fn stored_size(entry: &Entry) -> usize {
    serde_json::to_vec(entry).map_or(0, |text| text.len())
}
