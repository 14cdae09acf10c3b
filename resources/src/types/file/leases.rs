//! Tells other processes that a supervisor keeps the leases of a file.
//!
//! A plan may have Vault issue nothing, so it cannot render such a file. It has to know whether the
//! next `up` would.

use std::fs::{File, TryLockError};

use blocking::unblock;
use stepclock::Cx;

use crate::resource::Site;

const NAME: &str = "leases.lock";

/// Gives a file whose lock lasts until it is dropped. There is none if the state is in memory.
pub(super) async fn hold(cx: &Cx, site: &Site) -> Option<File> {
    let path = site.own_folder(cx).await.ok()?.join(NAME);
    let locked = unblock(move || {
        File::create(path)
            .ok()
            .filter(|file| file.lock_shared().is_ok())
    });
    cx.io(locked).await.ok()?
}

pub(super) async fn are_held(cx: &Cx, site: &Site) -> stepclock::Result<bool> {
    let Ok(folder) = site.own_folder(cx).await else {
        return cx.check_interrupt().map(|()| false);
    };
    let path = folder.join(NAME);
    let is_locked = move || {
        File::open(path).is_ok_and(|file| matches!(file.try_lock(), Err(TryLockError::WouldBlock)))
    };
    cx.io(unblock(is_locked)).await
}
