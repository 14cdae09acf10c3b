//! Stores a signal for a handle, with no listener in between.

use stepclock::Cx;
use stepclock_resources::resource::host::Entry;
use stepclock_resources::wait::Signal;

use crate::controller::Setup;
use crate::error::Error;
use crate::journal::StoredStack;

pub(super) async fn signal(
    cx: &Cx,
    setup: &Setup,
    path: &str,
    signal: Signal,
) -> Result<(), Error> {
    let store = &setup.store;
    let handles = StoredStack::load(cx, store, &setup.name)
        .await?
        .handles
        .into_iter();
    let at_path = handles.filter(|handle| {
        handle
            .owner
            .as_ref()
            .is_some_and(|owner| owner.path == path)
    });
    if let Some(newest) = at_path.max_by(|a, b| a.owner.cmp(&b.owner)) {
        let entries = [(newest.token, Entry::Signal(signal))];
        if store.announce(cx, store.backend().append(&entries)).await? == [true] {
            return Ok(());
        }
    }
    Err(Error::Refused(format!(
        "{path:?} is not a wait condition handle of this stack"
    )))
}
