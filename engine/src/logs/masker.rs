//! Reads a log a piece at a time, and masks each piece.

use std::sync::{Arc, Mutex};

use stepclock::Cx;
use stepclock_resources::resource::{LogFile, LogPosition};

use super::Logs;
use crate::error::{Error, StoreError};
use crate::journal::StoredStack;
use crate::state::Secrets;
use crate::store::Version;
use crate::sync::lock;

/// The most that is read of one log at once.
const PIECE_BYTES: u64 = 256 << 10;

/// A line that is longer is given in parts.
const MAX_LINE_BYTES: usize = 64 << 10;

/// How far one log has been read.
#[derive(Clone, Default)]
pub(super) struct Tail {
    position: LogPosition,
    /// What has been read and not given, such as a line that has not ended.
    unmasked: Vec<u8>,
}

impl Tail {
    pub(super) fn at(position: LogPosition) -> Self {
        Self {
            position,
            unmasked: Vec::new(),
        }
    }

    /// Reads a piece, and says whether there may be more. It blocks.
    pub(super) fn read(&mut self, file: &LogFile) -> Result<bool, StoreError> {
        let piece = file.read_at_most(&mut self.position, PIECE_BYTES);
        let piece = piece.map_err(|error| StoreError::io(file.path(), &error))?;
        self.unmasked.extend_from_slice(&piece);
        Ok(piece.len() as u64 == PIECE_BYTES)
    }

    /// Takes bytes that have been read in another way.
    pub(super) fn push(&mut self, bytes: &[u8]) {
        self.unmasked.extend_from_slice(bytes);
    }

    /// How much it holds that has not been given.
    pub(super) fn len(&self) -> usize {
        self.unmasked.len()
    }

    /// Gives the whole lines that it holds, or all that it holds if no more is to come.
    pub(super) fn take(&mut self, secrets: &Mutex<Secrets>, is_last: bool) -> String {
        let mut secrets = lock(secrets);
        let last_break = self.unmasked.iter().rposition(|&byte| byte == b'\n');
        let mut length = last_break.map_or(0, |at| at + 1);
        if is_last {
            length = self.unmasked.len();
        } else if self.unmasked.len() - length >= MAX_LINE_BYTES {
            length += secrets.safe_length(&self.unmasked[length..]);
        }
        let text = secrets.mask_log(&String::from_utf8_lossy(&self.unmasked[..length]));
        self.unmasked = self.unmasked.split_off(length);
        text
    }
}

/// Keeps a stack's secrets, and loads them again only when its state has changed.
#[derive(Default)]
pub(super) struct Masker {
    version: Option<Version>,
    secrets: Arc<Mutex<Secrets>>,
}

impl Masker {
    /// Call it after a read, so that every secret in what was read is among them.
    pub(super) async fn secrets(
        &mut self,
        cx: &Cx,
        logs: &Logs,
    ) -> Result<Arc<Mutex<Secrets>>, Error> {
        let version = cx.io(logs.store.backend().version(&logs.stack)).await??;
        if version.is_none() || version != self.version {
            let stored = StoredStack::load(cx, &logs.store, &logs.stack).await?;
            let secrets = logs.store.offload(cx, move || stored.secrets()).await?;
            self.secrets = Arc::new(Mutex::new(secrets));
            self.version = version;
        }
        Ok(self.secrets.clone())
    }
}
