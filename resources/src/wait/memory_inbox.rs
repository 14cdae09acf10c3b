//! The inbox for handles that live in memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::{Inbox, InboxError, MemoryHandle, Refusal, Signal, Token};
use crate::sync::lock;

/// An [`Inbox`] of [`MemoryHandle`]s. Its clones share them, and they may come and go at any time.
///
/// A refused request is counted on the handle that it was for. One with a wrong URL is counted
/// too if the inbox has only ever held one handle, since there is no other that it could be for.
///
/// ```
/// use futures_lite::future::block_on;
/// use stepclock_resources::wait::{Inbox, InboxError, MemoryHandle, MemoryInbox, Token};
///
/// let (inbox, token) = (MemoryInbox::new(), Token::random()?);
/// inbox.insert(token.clone(), MemoryHandle::new());
/// assert_eq!(block_on(inbox.check(&token)), Ok(()));
/// inbox.delete(&token);
/// assert_eq!(block_on(inbox.check(&token)), Err(InboxError::Deleted));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct MemoryInbox(Arc<Mutex<Handles>>);

/// A deleted handle leaves `None`, so that its senders are told it is gone.
type Handles = HashMap<Token, Option<MemoryHandle>>;

impl MemoryInbox {
    /// An inbox with no handles.
    pub fn new() -> Self {
        Self::default()
    }

    /// From now on, signals with this token go to this handle.
    pub fn insert(&self, token: Token, handle: MemoryHandle) {
        lock(&self.0).insert(token, Some(handle));
    }

    /// Lets go of a handle, and gives it back. Only its token is kept, to answer 410.
    pub fn delete(&self, token: &Token) -> Option<MemoryHandle> {
        lock(&self.0).get_mut(token)?.take()
    }

    fn find(&self, token: &Token) -> Result<MemoryHandle, InboxError> {
        let handle = lock(&self.0).get(token).cloned();
        handle
            .ok_or(InboxError::UnknownToken)?
            .ok_or(InboxError::Deleted)
    }

    fn addressee(&self, refusal: &Refusal) -> Option<MemoryHandle> {
        let handles = lock(&self.0);
        let only = handles.values().next().filter(|_| handles.len() == 1);
        let named = refusal.token().and_then(|token| handles.get(token));
        named.or(only)?.clone()
    }
}

impl Inbox for MemoryInbox {
    async fn check(&self, token: &Token) -> Result<(), InboxError> {
        self.find(token).map(drop)
    }

    async fn deliver(&self, token: &Token, signal: Signal) -> Result<(), InboxError> {
        Ok(self.find(token)?.send(signal)?)
    }

    async fn refused(&self, refusal: &Refusal) {
        if let Some(handle) = self.addressee(refusal) {
            handle.update(|signals| signals.add_refusals(1, refusal.to_string()));
        }
    }
}
