//! Which resources write to each file.
//!
//! When a resource is renamed, or its path is spelt anew, two of them have one file for a while. The
//! delete of the old one must leave the file to the new, which then has to remove it. A run
//! deletes last, so by then this process has written the new one, or asked it about drift.

use std::collections::HashMap;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use stepclock::Cx;

use crate::resource::Site;
use crate::sync::lock;
use crate::text::cannot;

/// A resource, as the owner of a file.
pub(super) struct Owner {
    id: String,
    /// Where it keeps the path of a file that was left to it, unless the state is only in memory.
    record: Option<PathBuf>,
    has_inherited: bool,
}

impl Owner {
    pub(super) async fn of(cx: &Cx, site: &Site) -> Self {
        let folder = cx.shield(site.own_folder(cx)).await.ok();
        Self {
            id: site.id().to_owned(),
            record: folder.map(|folder| folder.join("inherited")),
            has_inherited: false,
        }
    }
}

/// The owners of each file.
#[derive(Clone, Default)]
pub(super) struct Owners(Arc<Mutex<HashMap<PathBuf, Vec<Owner>>>>);

impl Owners {
    pub(super) fn enter(&self, file: PathBuf, owner: Owner) {
        let mut files = lock(&self.0);
        let owners = files.entry(file).or_default();
        if owners.iter().all(|other| other.id != owner.id) {
            owners.push(owner);
        }
    }

    /// Says whether the file had been left to the owner. It blocks.
    pub(super) fn leave(&self, file: &Path, owner: &Owner) -> bool {
        let has_inherited = self.remove(file, owner).is_some_and(|it| it.has_inherited);
        let record = owner
            .record
            .as_ref()
            .and_then(|record| fs::read(record).ok());
        has_inherited || record.as_deref() == Some(file.as_os_str().as_bytes())
    }

    /// Leaves the file to its other owners, and says whether it has any. It blocks.
    pub(super) fn pass_on(&self, file: &Path, from: &Owner) -> io::Result<bool> {
        self.remove(file, from);
        let mut records = Vec::new();
        for successor in lock(&self.0).get_mut(file).into_iter().flatten() {
            successor.has_inherited = true;
            records.push(successor.record.clone());
        }
        let mut has_successor = records.contains(&None);
        for record in records.into_iter().flatten() {
            match fs::write(&record, file.as_os_str().as_bytes()) {
                Ok(()) => has_successor = true,
                // That resource is gone, with its folder.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(cannot("write", &record)(error)),
            }
        }
        Ok(has_successor)
    }

    fn remove(&self, file: &Path, owner: &Owner) -> Option<Owner> {
        let mut files = lock(&self.0);
        let owners = files.get_mut(file)?;
        let removed = owners.extract_if(.., |it| it.id == owner.id).next();
        if owners.is_empty() {
            files.remove(file);
        }
        removed
    }
}
