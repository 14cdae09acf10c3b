//! Running a command as another user.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::unistd::{Uid, User};

pub(super) struct Account(User);

impl Account {
    /// Looks a user up by name, or else by number. It may block on a directory service.
    pub(super) fn find(name: &str) -> io::Result<Self> {
        let user = match (User::from_name(name), name.parse()) {
            (Ok(None), Ok(number)) => User::from_uid(Uid::from_raw(number)),
            (found, _) => found,
        };
        match user {
            Ok(Some(user)) => Ok(Self(user)),
            Ok(None) => Err(invalid(format!("there is no user \"{name}\""))),
            Err(error) => Err(io::Error::other(format!(
                "cannot look up user \"{name}\": {error}"
            ))),
        }
    }

    /// The user's id, unless this process runs as that user already.
    pub(super) fn id_if_other(&self) -> Option<u32> {
        (self.0.uid != Uid::effective()).then_some(self.0.uid.as_raw())
    }

    pub(super) fn set_variables(&self, command: &mut Command) {
        command
            .env("HOME", &self.0.dir)
            .env("USER", &self.0.name)
            .env("LOGNAME", &self.0.name);
    }

    /// Calls `start` with a command that takes on this user's identity.
    pub(super) fn start<T: Send>(
        &self,
        command: &mut Command,
        start: impl FnOnce(&mut Command) -> io::Result<T> + Send,
    ) -> io::Result<T> {
        if self.id_if_other().is_none() {
            return start(command);
        }
        command.uid(self.0.uid.as_raw()).gid(self.0.gid.as_raw());
        // The changed credentials end with this thread.
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, || {
                self.join_groups().map_err(|error| {
                    let name = &self.0.name;
                    invalid(format!(
                        "cannot become user \"{name}\" (that needs root): {error}"
                    ))
                })?;
                start(command)
            })?;
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Gives the calling thread the user's groups, in such a way that a child keeps them.
    ///
    /// The standard library has no safe way to set a child's groups, and clears them when it sets
    /// the user, if it may. So the thread takes the groups and gives up the right to change them.
    /// The child can still set its group id, because that is the thread's real one.
    #[cfg(target_os = "linux")]
    fn join_groups(&self) -> io::Result<()> {
        use rustix::thread::{self, CapabilitySet, Gid};

        let name = std::ffi::CString::new(self.0.name.as_str())?;
        let groups = nix::unistd::getgrouplist(&name, self.0.gid)?;
        let groups: Vec<_> = groups
            .iter()
            .map(|group| Gid::from_raw(group.as_raw()))
            .collect();
        thread::set_thread_groups(&groups)?;
        thread::set_thread_res_gid(Gid::from_raw(self.0.gid.as_raw()), None, None)?;
        let mut capabilities = thread::capabilities(None)?;
        capabilities.effective.remove(CapabilitySet::SETGID);
        Ok(thread::set_capabilities(None, capabilities)?)
    }

    #[cfg(not(target_os = "linux"))]
    fn join_groups(&self) -> io::Result<()> {
        Ok(())
    }
}

fn invalid(reason: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason)
}
