//! The stack's HTTP listener, which is bound only once there is a handle.

use std::convert::Infallible;
use std::sync::Mutex;

use stepclock::{Cx, Watch};
use stepclock_resources::resource::host::Entry;
use stepclock_resources::wait::{Inbox, InboxError, Listener, Refusal, Signal, Token};

use super::{Mailboxes, NO_LISTENER};
use crate::error::Error;
use crate::journal::Journal;
use crate::state::{Endpoint, Listen};
use crate::store::Store;
use crate::sync::lock;

/// Knows where a stack takes its signals. It is bound at most once, and keeps the port that it had
/// last time, so that the handles' URLs stay the same.
pub(crate) struct SignalListener {
    /// None if this process does not listen for the stack.
    options: Mutex<Option<Listen>>,
    /// Where the listener is, or was last.
    endpoint: Mutex<Option<Endpoint>>,
    listener: Watch<Listener>,
    binding: async_lock::Mutex<()>,
}

impl SignalListener {
    pub(crate) fn new(options: Option<Listen>, last: Option<Endpoint>) -> Self {
        Self {
            options: Mutex::new(options),
            endpoint: Mutex::new(last),
            listener: Watch::empty(),
            binding: async_lock::Mutex::new(()),
        }
    }

    /// For a stack whose signals the workers take. `prefix` is the start of this worker's URLs.
    pub(crate) fn of_workers(prefix: &str, last: Option<Endpoint>) -> Self {
        // Any worker answers for any stack, so URLs that a worker has given out can stay.
        let endpoint = last
            .filter(|last| last.bound.is_none())
            .unwrap_or(Endpoint {
                options: Listen::default(),
                bound: None,
                prefix: prefix.to_owned(),
            });
        Self::new(None, Some(endpoint))
    }

    /// Takes the options of a later request, which count until the listener is bound.
    pub(crate) fn set_options(&self, later: &Listen) {
        if let Some(options) = &mut *lock(&self.options) {
            options.clone_from(later);
        }
    }

    pub(crate) fn endpoint(&self) -> Option<Endpoint> {
        lock(&self.endpoint).clone()
    }

    /// Binds the listener if there is to be one, and gives the start of the handles' URLs.
    pub(crate) async fn open(&self, cx: &Cx, store: &Store, token: &str) -> Result<String, Error> {
        let _binding = cx.wait(self.binding.lock()).await?;
        let options = lock(&self.options).clone();
        if let (Some(options), None) = (options, self.listener.latest()) {
            let mut exact = options.clone();
            if let Some(last) = self.endpoint()
                && last.options.address == options.address
                && let Some(bound) = last.bound
            {
                exact.address = Some(bound.to_string());
            }
            let listener = store.offload(cx, move || exact.bind()).await?;
            let listener = listener.map_err(Error::Listen)?;
            let sample = token.parse().map(|token| listener.url(&token));
            let sample = sample.map_err(|error| Error::Refused(format!("{error}")))?;
            tracing::debug!(address = %listener.local_addr(), "listening for signals");
            *lock(&self.endpoint) = Some(Endpoint {
                options,
                bound: Some(listener.local_addr()),
                prefix: sample.trim_end_matches(token).to_owned(),
            });
            self.listener.set(listener);
        }
        Ok(self.endpoint().map_or(NO_LISTENER.into(), |at| at.prefix))
    }

    /// Serves from when the listener is bound, until it is interrupted.
    pub(crate) async fn serve(
        &self,
        cx: &Cx,
        mailboxes: &Mailboxes,
        journal: &Journal,
    ) -> stepclock::Result<Infallible> {
        let listener = self.listener.reader().changed(cx).await?;
        let inbox = StackInbox { mailboxes, journal };
        Box::pin(listener.serve(cx, &inbox)).await
    }
}

/// Acknowledges a signal only once it is stored.
struct StackInbox<'a> {
    mailboxes: &'a Mailboxes,
    journal: &'a Journal,
}

impl Inbox for StackInbox<'_> {
    async fn check(&self, token: &Token) -> Result<(), InboxError> {
        self.mailboxes.admit(token).map(drop)
    }

    async fn deliver(&self, token: &Token, signal: Signal) -> Result<(), InboxError> {
        self.mailboxes.admit(token)?;
        let token = token.reveal().to_owned();
        match self
            .journal
            .append_signal(token, Entry::Signal(signal))
            .await
        {
            Some(true) => Ok(()),
            Some(false) => Err(InboxError::Deleted),
            None => Err(InboxError::Unavailable),
        }
    }

    async fn refused(&self, refusal: &Refusal) {
        if let Some(Ok(mailbox)) = refusal.token().map(|token| self.mailboxes.admit(token)) {
            mailbox.add_refusal(refusal.to_string());
        }
    }
}
