//! The signals that an apply took and no wait has used, in a file for each handle.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use sha2::{Digest, Sha256};
use stepclock_resources::wait::{Signal, Signals, Token};

/// Its folder.
pub(super) struct Saved(pub(super) PathBuf);

impl Saved {
    fn path(&self, token: &Token) -> PathBuf {
        let name: String = Sha256::digest(token.reveal())[..16]
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect();
        self.0.join(name + ".json")
    }

    pub(super) fn read(&self, token: &Token) -> io::Result<Signals> {
        let path = self.path(token);
        match fs::read(&path).and_then(|bytes| Ok(serde_json::from_slice::<Vec<Signal>>(&bytes)?)) {
            Ok(signals) => Ok(signals.into_iter().collect()),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Signals::new()),
            Err(error) => Err(io::Error::other(format!(
                "cannot read {}: {error}",
                path.display()
            ))),
        }
    }

    /// With no signals there is no file.
    pub(super) fn write(&self, token: &Token, signals: &[&Signal]) -> io::Result<()> {
        let path = self.path(token);
        if signals.is_empty() {
            return if path.exists() {
                fs::remove_file(path)
            } else {
                Ok(())
            };
        }
        fs::create_dir_all(&self.0)?;
        let staged = tempfile::NamedTempFile::new_in(&self.0)?;
        fs::write(&staged, serde_json::to_vec(signals)?)?;
        staged.as_file().sync_all()?;
        Ok(staged.into_temp_path().persist(path)?)
    }
}
