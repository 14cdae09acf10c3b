//! The stack's listener, which is bound only once there is a handle.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use stepclock::{Cx, Watch};
use stepclock_resources::resource::host::Entry;
use stepclock_resources::sync::lock;
use stepclock_resources::wait::{Inbox, InboxError, Listener, Refusal, Signal, Token};

use super::{Setback, Tenure};
use crate::Error;
use crate::listen::Listen;
use crate::mailroom::NO_LISTENER;
use crate::store::{Endpoint, Lease, Seat, Store};

pub(super) struct Reception {
    pub(super) seat: Option<Arc<Seat>>,
    options: Mutex<Option<Listen>>,
    /// Where the listener is, or was last.
    endpoint: Mutex<Option<Endpoint>>,
    listener: Watch<Listener>,
    binding: async_lock::Mutex<()>,
}

impl Reception {
    pub(super) fn new(options: Option<Listen>, mut last: Option<Endpoint>, lease: &Lease) -> Self {
        let post = lease.seat.as_ref().and_then(|seat| seat.post.as_ref());
        if let Some(post) = post {
            // Any worker answers for any stack, so URLs that have been given out can stand.
            let standing = last.filter(|last| last.bound.is_none());
            last = standing.or(Some(Endpoint {
                options: Listen::default(),
                bound: None,
                prefix: post.prefix.clone(),
            }));
        }
        Self {
            seat: lease.seat.clone(),
            options: Mutex::new(options.filter(|_| post.is_none())),
            endpoint: Mutex::new(last),
            listener: Watch::empty(),
            binding: async_lock::Mutex::new(()),
        }
    }

    /// Takes the options of a later wish, which count until the listener is bound.
    pub(super) fn choose(&self, later: Option<&Listen>) {
        if let Some((options, later)) = lock(&self.options).as_mut().zip(later) {
            options.clone_from(later);
        }
    }

    pub(super) fn endpoint(&self) -> Option<Endpoint> {
        lock(&self.endpoint).clone()
    }

    /// Binds the listener if there is to be one, and gives the start of the handles' URLs.
    pub(super) async fn open(&self, cx: &Cx, store: &Store, token: &str) -> Result<String, Error> {
        let _alone = cx.wait(self.binding.lock()).await?;
        let options = lock(&self.options).clone();
        if let (Some(options), None) = (options, self.listener.latest()) {
            // The port that the system chose is kept, so that the URLs are.
            let last = self.endpoint();
            let last = last.filter(|last| last.options.address == options.address);
            let mut exact = options.clone();
            exact.address = (last.and_then(|last| Some(last.bound?.to_string()))).or(exact.address);
            let listener = store.offload(cx, move || exact.bind()).await?;
            let listener = listener.map_err(Error::Listen)?;
            let sample = token.parse().map(|token| listener.url(&token));
            let sample = sample.map_err(|error| Error::Refused(format!("{error}")))?;
            *lock(&self.endpoint) = Some(Endpoint {
                options,
                bound: Some(listener.local_addr()),
                prefix: sample.trim_end_matches(token).to_owned(),
            });
            self.listener.set(listener);
        }
        Ok(self.endpoint().map_or(NO_LISTENER.into(), |at| at.prefix))
    }
}

impl Tenure {
    /// Serves from when the listener is bound, until it is interrupted.
    pub(super) async fn receive(&self, cx: &Cx) -> Result<Infallible, Setback> {
        let listener = self.reception.listener.reader().changed(cx).await?;
        Ok(Box::pin(listener.serve(cx, self)).await?)
    }
}

impl Inbox for Tenure {
    async fn check(&self, token: &Token) -> Result<(), InboxError> {
        self.mailroom.admit(token).map(drop)
    }

    async fn deliver(&self, token: &Token, signal: Signal) -> Result<(), InboxError> {
        self.mailroom.admit(token)?;
        let seat = self.reception.seat.as_ref();
        if seat.is_some_and(|seat| seat.session.trouble().is_some()) {
            return Err(InboxError::Unavailable);
        }
        let (token, entry) = (token.reveal().to_owned(), Entry::Signal(signal));
        match self.journal.append(token, entry).await {
            Some(true) => Ok(()),
            Some(false) => Err(InboxError::Deleted),
            None => Err(InboxError::Unavailable),
        }
    }

    async fn refused(&self, refusal: &Refusal) {
        if let Some(Ok(mailbox)) = refusal.token().map(|token| self.mailroom.admit(token)) {
            mailbox.add_refusal(refusal.to_string());
        }
    }
}
