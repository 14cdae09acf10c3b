//! The file that holds a job's script while it runs.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::fchown;
use std::path::{Path, PathBuf};

use super::claim::Claim;
use super::folder::create_private;
use crate::resource::host::OpenFolder;

pub(super) const NAME: &str = "script";

/// It is removed when this is dropped, since it may hold secrets.
pub(super) enum ScriptFile<'a> {
    InFolder(&'a OpenFolder),
    /// Outside the folder, where another user can read it.
    Shared(&'a Path),
}

impl<'a> ScriptFile<'a> {
    /// `user` is the one that runs it, if that is another.
    pub(super) fn write(
        folder: &'a OpenFolder,
        claim: &'a Claim,
        text: &str,
        user: Option<u32>,
    ) -> io::Result<Self> {
        let script = match user {
            None => Self::InFolder(folder),
            Some(_) => Self::Shared(&claim.shared_script),
        };
        let mut file = create_private(&script.path())?;
        file.write_all(text.as_bytes())?;
        if user.is_some() {
            fchown(&file, user, None).map_err(|error| {
                io::Error::other(format!("only root can run it as another user: {error}"))
            })?;
        }
        Ok(script)
    }

    pub(super) fn path(&self) -> PathBuf {
        match self {
            Self::InFolder(folder) => folder.path().join(NAME),
            Self::Shared(path) => path.to_path_buf(),
        }
    }
}

impl Drop for ScriptFile<'_> {
    fn drop(&mut self) {
        // The script may have removed itself.
        let _ = fs::remove_file(self.path());
    }
}
