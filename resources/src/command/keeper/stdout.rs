//! Collects a command's standard output, up to the limit of an [`Outcome`].

use std::sync::{Arc, Mutex};

use super::Outcome;
use crate::command::Stream;
use crate::sync::lock;

/// Standard output so far. Its clones share it, and the default keeps nothing.
#[derive(Clone, Default)]
pub(crate) struct Stdout(Arc<Mutex<Option<Vec<u8>>>>);

impl Stdout {
    pub(crate) fn kept() -> Self {
        Self(Arc::new(Mutex::new(Some(Vec::new()))))
    }

    /// A piece of standard error is passed over.
    pub(crate) fn push(&self, stream: Stream, piece: &[u8]) {
        if stream != Stream::Stdout {
            return;
        }
        let mut stdout = lock(&self.0);
        stdout.take_if(|kept| kept.len() + piece.len() > Outcome::MAX_STDOUT_BYTES);
        if let Some(kept) = stdout.as_mut() {
            kept.extend_from_slice(piece);
        }
    }

    /// None if it was too long. Nothing is kept from now on.
    pub(crate) fn take(&self) -> Option<Vec<u8>> {
        lock(&self.0).take()
    }
}
