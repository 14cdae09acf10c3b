//! Where and as whom a resource's commands run.

use std::collections::BTreeMap;
use std::fmt;
use std::path::PathBuf;

/// The variables, the folder and the user of a resource's commands.
#[derive(Clone, Default, Eq, PartialEq)]
#[non_exhaustive]
pub struct Surroundings {
    /// Variables, on top of the caller's environment. Secrets are among them, unmasked.
    pub env: BTreeMap<String, String>,
    /// The folder to run in.
    pub cwd: PathBuf,
    /// `USER` or `USER:GROUP`. An empty one is the caller.
    pub user: String,
}

impl Surroundings {
    /// Gives them to a command. Needs the `command` feature.
    #[cfg(feature = "command")]
    pub fn apply(&self, mut command: crate::command::Command) -> crate::command::Command {
        for (name, value) in &self.env {
            command = command.env(name, value);
        }
        command.cwd(&self.cwd).user(&self.user)
    }
}

/// Leaves out the values of the variables.
impl fmt::Debug for Surroundings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Surroundings")
            .field("env", &self.env.keys())
            .field("cwd", &self.cwd)
            .field("user", &self.user)
            .finish()
    }
}
