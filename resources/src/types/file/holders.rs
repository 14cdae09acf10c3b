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

/// A resource, as the holder of a file.
pub(super) struct Holder {
    id: String,
    /// Where it keeps the path of a file that was left to it, unless the state is only in memory.
    will: Option<PathBuf>,
    has_inherited: bool,
}

impl Holder {
    pub(super) async fn of(cx: &Cx, site: &Site) -> Self {
        let folder = cx.shield(site.own_folder(cx)).await.ok();
        Self {
            id: site.id().to_owned(),
            will: folder.map(|folder| folder.join("inherited")),
            has_inherited: false,
        }
    }
}

/// The holders of each file.
#[derive(Clone, Default)]
pub(super) struct Holders(Arc<Mutex<HashMap<PathBuf, Vec<Holder>>>>);

impl Holders {
    pub(super) fn enter(&self, file: PathBuf, holder: Holder) {
        let mut files = lock(&self.0);
        let holders = files.entry(file).or_default();
        if holders.iter().all(|other| other.id != holder.id) {
            holders.push(holder);
        }
    }

    /// Says whether the file had been left to the holder. It blocks.
    pub(super) fn leave(&self, file: &Path, holder: &Holder) -> bool {
        let has_inherited = self.remove(file, holder).is_some_and(|it| it.has_inherited);
        let will = holder.will.as_ref().and_then(|will| fs::read(will).ok());
        has_inherited || will.as_deref() == Some(file.as_os_str().as_bytes())
    }

    /// Leaves the file to its other holders, and says whether it has any. It blocks.
    pub(super) fn bequeath(&self, file: &Path, from: &Holder) -> io::Result<bool> {
        self.remove(file, from);
        let mut wills = Vec::new();
        for heir in lock(&self.0).get_mut(file).into_iter().flatten() {
            heir.has_inherited = true;
            wills.push(heir.will.clone());
        }
        let mut has_heir = wills.contains(&None);
        for will in wills.into_iter().flatten() {
            match fs::write(&will, file.as_os_str().as_bytes()) {
                Ok(()) => has_heir = true,
                // That resource is gone, with its folder.
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(cannot("write", &will)(error)),
            }
        }
        Ok(has_heir)
    }

    fn remove(&self, file: &Path, holder: &Holder) -> Option<Holder> {
        let mut files = lock(&self.0);
        let holders = files.get_mut(file)?;
        let removed = holders.extract_if(.., |it| it.id == holder.id).next();
        if holders.is_empty() {
            files.remove(file);
        }
        removed
    }
}
