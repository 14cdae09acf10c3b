//! The calls of a resource type that only look at the world.

use std::path::Path;
use std::sync::Arc;

use stepclock::Cx;
use stepclock_resources::resource::host::{BoxFuture, Driver, Host, Record};
use stepclock_resources::resource::{Mailbox, Map, ResourceError, Site, Value};

use super::{NoteTracker, Sites};
use crate::signals::Mailboxes;
use crate::state::Instance;

/// Asks for fingerprints and drift. The type can read the mailboxes, and can store nothing.
pub(crate) struct Queries {
    sites: Sites,
    host: Arc<ReadOnlyHost>,
    notes: NoteTracker,
}

struct ReadOnlyHost(Arc<Mailboxes>);

impl Queries {
    pub(crate) fn new(sites: Sites, mailboxes: Arc<Mailboxes>) -> Self {
        Self {
            sites,
            host: Arc::new(ReadOnlyHost(mailboxes)),
            notes: NoteTracker::new(),
        }
    }

    pub(crate) fn sites(&self) -> &Sites {
        &self.sites
    }

    pub(crate) fn notes(&self) -> &NoteTracker {
        &self.notes
    }

    pub(super) fn mailboxes(&self) -> &Mailboxes {
        &self.host.0
    }

    /// `folder` is that of the file which declares the resource.
    pub(crate) async fn fingerprint(
        &self,
        cx: &Cx,
        driver: &Driver,
        path: &str,
        folder: &Path,
        props: &Map,
    ) -> Result<Option<String>, ResourceError> {
        let site = Site::new(self.sites.assignment(cx, path, folder), self.host.clone());
        driver.fingerprint(cx, &site, props).await
    }

    /// As [`fingerprint`](Self::fingerprint), for the digest of what an action would read.
    pub(crate) async fn input_digest(
        &self,
        cx: &Cx,
        driver: &Driver,
        path: &str,
        folder: &Path,
        props: &Map,
    ) -> Result<Option<String>, ResourceError> {
        let site = Site::new(self.sites.assignment(cx, path, folder), self.host.clone());
        driver.input_digest(cx, &site, props).await
    }

    /// For a call about an instance as it is stored.
    pub(crate) fn site(&self, cx: &Cx, row: &Instance) -> Site {
        let mut assignment = self.sites.assignment_for(cx, row, &row.placement.folder);
        if let Some(folder) = self.sites.made_in(row) {
            assignment.stack_folder = folder;
        }
        Site::new(assignment, self.host.clone())
    }

    /// How the world differs from `props`, if it does.
    pub(crate) async fn drift(
        &self,
        cx: &Cx,
        driver: &Driver,
        row: &Instance,
        folder: &Path,
        props: &Map,
    ) -> Result<Option<String>, ResourceError> {
        let site = Site::new(
            self.sites.assignment_for(cx, row, folder),
            self.host.clone(),
        );
        let call = driver.drift(cx, &site, props, row.state.as_ref().map(Value::reveal));
        self.notes.track(cx, &row.id.path, call).await
    }
}

impl Host for ReadOnlyHost {
    fn store<'a>(&'a self, _: &'a Cx, record: Record) -> BoxFuture<'a, ()> {
        let stored = match record {
            // A query logs nothing, and its type masks what it answers.
            Record::Secrets(_) => Ok(()),
            _ => Err(ResourceError::new("a fingerprint may store nothing")),
        };
        Box::pin(async { stored })
    }

    fn mailbox(&self, reference: &str) -> Option<Mailbox> {
        self.0.find(reference)
    }

    fn fill_random(&self, _: &mut [u8]) -> Result<(), ResourceError> {
        Err(ResourceError::new("a fingerprint may not be random"))
    }
}
