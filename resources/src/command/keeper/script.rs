//! The file that holds a job's script while it runs.

use std::fs;
use std::io::{self, Write};
use std::os::unix::fs::fchown;
use std::path::{Path, PathBuf};

use super::folder::{Folder, create_private};
use crate::command::account::Account;

/// It is removed when this is dropped, since it may hold secrets.
pub(super) struct ScriptFile(PathBuf);

impl ScriptFile {
    pub(super) fn write(folder: &Folder, text: &str, user: Option<&str>) -> io::Result<Self> {
        let other = user.map(Account::find).transpose()?;
        let other = other.and_then(|account| account.id_if_other());
        let path = match other {
            None => std::path::absolute(folder.0.join("script"))?,
            // Nobody else can enter the run's folder, and `TMPDIR` may be as private.
            Some(_) => {
                let name = getrandom::u64().map_err(|error| io::Error::other(error.to_string()))?;
                format!("/tmp/stepclock-script-{name:016x}").into()
            }
        };
        let mut file = create_private(&path)?;
        let script = Self(path);
        file.write_all(text.as_bytes())?;
        if other.is_some() {
            fchown(&file, other, None).map_err(|error| {
                io::Error::other(format!("only root can run it as another user: {error}"))
            })?;
        }
        Ok(script)
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for ScriptFile {
    fn drop(&mut self) {
        // The script may have removed itself.
        let _ = fs::remove_file(&self.0);
    }
}
