//! Clears the failure signals that a new request leaves behind.
//!
//! A failure is cleared only by an `up` or a `resolve --retry`, after a run that ended as failed,
//! and only if it came before that request. The process that makes the request does it, just before
//! it stores the request. So no recovery, takeover or restart can.

use stepclock::Cx;
use stepclock_resources::resource::host::Entry;

use crate::error::Error;
use crate::journal::StoredStack;
use crate::signals::Mailboxes;
use crate::store::{Cursor, Store};

pub(super) async fn clear_failures(cx: &Cx, store: &Store, stack: &str) -> Result<(), Error> {
    let backend = store.backend();
    let progress = cx.io(backend.progress(stack)).await??;
    if !progress.is_some_and(|progress| progress.last_run_failed()) {
        return Ok(());
    }
    let stored = StoredStack::load(cx, store, stack).await?;
    let mailboxes = Mailboxes::new(&stored.handles, "", 0);
    mailboxes.deliver(
        cx.io(backend.incoming(stack, Cursor::ENTRIES))
            .await??
            .entries,
    );

    let mut entries = Vec::new();
    for mailbox in mailboxes.all() {
        if mailbox.received().counts().failures() > 0 {
            entries.push((mailbox.token().to_owned(), Entry::ClearFailures));
        }
    }
    if !entries.is_empty() {
        store.announce(cx, backend.append(&entries)).await?;
    }
    Ok(())
}
