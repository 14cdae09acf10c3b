//! Running a command as another user.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::unistd::{Gid, Group, Uid, User};

pub(super) struct Account {
    /// As it was given.
    name: String,
    uid: Uid,
    /// None for a number that names no user.
    user: Option<User>,
    gid: Gid,
    /// Whether the group was given. It is then the only one, as in Docker.
    has_own_group: bool,
}

impl Account {
    /// Looks up `USER` or `USER:GROUP`, each by name or else by number. With a group, the numbers
    /// need not name anyone. It may block on a directory service.
    pub(super) fn find(name: &str) -> io::Result<Self> {
        let (user_name, group_name) = match name.split_once(':') {
            Some((user, group)) => (user, Some(group)),
            None => (name, None),
        };
        let number = user_name.parse().ok().map(Uid::from_raw);
        let user = match (User::from_name(user_name), number) {
            (Ok(None), Some(number)) => User::from_uid(number),
            (found, _) => found,
        };
        let user = user.map_err(|error| {
            io::Error::other(format!("cannot look up user \"{user_name}\": {error}"))
        })?;
        let group = group_name.map(find_group).transpose()?;
        let ids = match &user {
            Some(user) => Some((user.uid, group.unwrap_or(user.gid))),
            None => number.zip(group),
        };
        let (uid, gid) = ids.ok_or_else(|| invalid(format!("there is no user \"{user_name}\"")))?;
        Ok(Self {
            name: name.to_owned(),
            uid,
            user,
            gid,
            has_own_group: group.is_some(),
        })
    }

    /// The user's id, unless this process runs as that user already.
    pub(super) fn id_if_other(&self) -> Option<u32> {
        (self.uid != Uid::effective()).then_some(self.uid.as_raw())
    }

    pub(super) fn set_variables(&self, command: &mut Command) {
        match &self.user {
            Some(user) => command
                .env("HOME", &user.dir)
                .env("USER", &user.name)
                .env("LOGNAME", &user.name),
            None => command
                .env("HOME", "/")
                .env_remove("USER")
                .env_remove("LOGNAME"),
        };
    }

    /// Calls `start` with a command that takes on this user's identity.
    pub(super) fn start<T: Send>(
        &self,
        command: &mut Command,
        start: impl FnOnce(&mut Command) -> io::Result<T> + Send,
    ) -> io::Result<T> {
        if self.is_current() {
            return start(command);
        }
        command.uid(self.uid.as_raw()).gid(self.gid.as_raw());
        // The changed credentials end with this thread.
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, || {
                self.join_groups().map_err(|error| self.refusal(&error))?;
                start(command)
            })?;
            thread
                .join()
                .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    /// Gives the calling thread this identity, for a program that it is about to become. The C library
    /// would change every thread, and aborts if they differ.
    #[cfg(target_os = "linux")]
    pub(super) fn assume(&self, _: &mut Command) -> io::Result<()> {
        use rustix::thread::{self, Gid, Uid};

        if self.is_current() {
            return Ok(());
        }
        let gid = Gid::from_raw(self.gid.as_raw());
        let uid = Uid::from_raw(self.uid.as_raw());
        let assume = || {
            self.join_groups()?;
            thread::set_thread_res_gid(gid, gid, gid)?;
            Ok(thread::set_thread_res_uid(uid, uid, uid)?)
        };
        assume().map_err(|error| self.refusal(&error))
    }

    #[cfg(not(target_os = "linux"))]
    pub(super) fn assume(&self, command: &mut Command) -> io::Result<()> {
        command.uid(self.uid.as_raw()).gid(self.gid.as_raw());
        Ok(())
    }

    fn is_current(&self) -> bool {
        self.id_if_other().is_none() && (!self.has_own_group || self.gid == Gid::effective())
    }

    fn refusal(&self, error: &io::Error) -> io::Error {
        invalid(format!(
            "cannot become user \"{}\" (that needs root): {error}",
            self.name
        ))
    }

    /// Gives the calling thread the user's groups, in such a way that a child keeps them.
    ///
    /// The standard library has no safe way to set a child's groups, and clears them when it sets
    /// the user, if it may. So the thread takes the groups and gives up the right to change them.
    /// The child can still set its group id, because that is the thread's real one.
    #[cfg(target_os = "linux")]
    fn join_groups(&self) -> io::Result<()> {
        use rustix::thread::{self, CapabilitySet, Gid};

        let mut groups = vec![self.gid];
        if let Some(user) = self.user.as_ref().filter(|_| !self.has_own_group) {
            let name = std::ffi::CString::new(user.name.as_str())?;
            groups = nix::unistd::getgrouplist(&name, self.gid)?;
        }
        let groups: Vec<_> = groups
            .iter()
            .map(|group| Gid::from_raw(group.as_raw()))
            .collect();
        thread::set_thread_groups(&groups)?;
        thread::set_thread_res_gid(Gid::from_raw(self.gid.as_raw()), None, None)?;
        let mut capabilities = thread::capabilities(None)?;
        capabilities.effective.remove(CapabilitySet::SETGID);
        Ok(thread::set_capabilities(None, capabilities)?)
    }

    #[cfg(not(target_os = "linux"))]
    fn join_groups(&self) -> io::Result<()> {
        Ok(())
    }
}

fn find_group(name: &str) -> io::Result<Gid> {
    match (Group::from_name(name), name.parse()) {
        (Ok(Some(group)), _) => Ok(group.gid),
        (_, Ok(number)) => Ok(Gid::from_raw(number)),
        (Ok(None), _) => Err(invalid(format!("there is no group \"{name}\""))),
        (Err(error), _) => Err(io::Error::other(format!(
            "cannot look up group \"{name}\": {error}"
        ))),
    }
}

fn invalid(reason: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, reason)
}
