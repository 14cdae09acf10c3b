//! What one rendering of a file leaves for the next.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use super::inputs::{Key, Reading};
use crate::sync::lock;

/// A file is rendered once when it is made, and then by its supervision. Clones are the same memory.
#[derive(Clone, Default)]
pub(crate) struct Memory(Arc<Mutex<Remembered>>);

#[derive(Default)]
pub(super) struct Remembered {
    /// The time that `timestamp` last gave, and the digest of the output that had it.
    pub(super) timestamp: Option<(SystemTime, [u8; 32])>,
    /// The folder of a group that it leads, and its session.
    pub(super) session: Option<(String, String)>,
    /// The latest of each de-duplicated input that the file has been given.
    pub(super) given: HashMap<Key, Reading>,
}

impl Memory {
    pub(super) fn lock(&self) -> MutexGuard<'_, Remembered> {
        lock(&self.0)
    }
}
