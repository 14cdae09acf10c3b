//! The file on the disk, and how it is replaced in one step. Everything here blocks.

use std::fs::{self, File, Metadata, OpenOptions, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, chown, fchown};
use std::path::{Path, PathBuf};

use nix::unistd::{Group, User};

use super::props::Props;
use crate::resource::Site;
use crate::text::{cannot, printable};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

#[derive(Clone)]
pub(super) struct Destination {
    directory: PathBuf,
    path: PathBuf,
    /// It is the same each time, so that what a crash leaves is found again. It is hidden and has
    /// an ending of its own, so that no `*.conf` takes it in.
    staged_name: String,
    /// Whether the staged file has the destination's extension all the same. A checker may go by it.
    is_checked: bool,
    mode: Option<u32>,
    owner: String,
    backup: bool,
    /// Whether a new file and a backup are for their owner alone, unless there is a mode.
    pub(super) is_private: bool,
}

/// Permissions and owners. In what is wanted, none means "as it is".
#[derive(Clone, Copy, Default)]
pub(super) struct Access {
    pub(super) mode: Option<u32>,
    pub(super) user: Option<u32>,
    pub(super) group: Option<u32>,
}

impl Access {
    pub(super) fn of(file: &Metadata) -> Self {
        Self {
            mode: Some(file.mode() & 0o7777),
            user: Some(file.uid()),
            group: Some(file.gid()),
        }
    }

    fn or(self, other: Self) -> Self {
        Self {
            mode: self.mode.or(other.mode),
            user: self.user.or(other.user),
            group: self.group.or(other.group),
        }
    }

    /// The parts in which `file` differs.
    pub(super) fn lacking_in(self, file: &Metadata) -> Self {
        let has = Self::of(file);
        Self {
            mode: self.mode.filter(|_| self.mode != has.mode),
            user: self.user.filter(|_| self.user != has.user),
            group: self.group.filter(|_| self.group != has.group),
        }
    }

    fn has_owner(self) -> bool {
        self.user.or(self.group).is_some()
    }
}

impl Destination {
    pub(super) fn new(site: &Site, props: &Props) -> Self {
        let path = site.stack_folder().join(&props.path);
        Self {
            directory: site.stack_folder().to_owned(),
            path: std::path::absolute(&path).unwrap_or(path),
            staged_name: format!(".stepclock-{}.staged", site.id()),
            is_checked: props.check.is_some(),
            mode: props.mode(),
            owner: props.owner.clone(),
            backup: props.backup,
            is_private: false,
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The file that the path leads to, whether or not it is there.
    pub(super) fn target(&self) -> PathBuf {
        resolve(&self.path)
    }

    /// The file that [`Staged::creates`] named.
    pub(super) fn locate(&self, created: &Path) -> PathBuf {
        let directory = fs::canonicalize(&self.directory);
        directory.as_ref().unwrap_or(&self.directory).join(created)
    }

    /// What is there now.
    pub(super) fn find(&self) -> io::Result<Option<Metadata>> {
        match fs::metadata(&self.path) {
            Ok(found) if found.is_file() => Ok(Some(found)),
            // To rename over a device such as /dev/null would destroy it.
            Ok(_) => Err(io::Error::other("it is not a regular file")),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            Err(error) => Err(error),
        }
        .map_err(cannot("write", &self.path))
    }

    pub(super) fn holds(&self, found: &Metadata, text: &[u8]) -> io::Result<bool> {
        let read = || fs::read(&self.path).map_err(cannot("read", &self.path));
        Ok(found.len() == text.len() as u64 && read()? == text)
    }

    pub(super) fn wanted_access(&self) -> io::Result<Access> {
        let (user, group) = self.owner.split_once(':').unwrap_or((&self.owner, ""));
        Ok(Access {
            mode: self.mode,
            user: id("user", user, |name| {
                Ok(User::from_name(name)?.map(|user| user.uid.as_raw()))
            })?,
            group: id("group", group, |name| {
                Ok(Group::from_name(name)?.map(|group| group.gid.as_raw()))
            })?,
        })
    }

    /// Writes `text` beside the file. If the file holds it already, it only gets its mode and owner.
    pub(super) fn stage(&self, text: &[u8]) -> io::Result<Option<Staged>> {
        let wanted = self.wanted_access()?;
        let old = self.find()?;
        self.remove_staged();
        if let Some(old) = &old
            && self.holds(old, text)?
        {
            return self.adjust(wanted, old).map(|()| None);
        }
        let folder = self.target().with_file_name("");
        fs::create_dir_all(&folder).map_err(cannot("make", &folder))?;
        let target = self.target();
        let private_mode = (self.is_private && self.mode.is_none()).then_some(0o600);
        let of_new = Access {
            mode: private_mode,
            ..Access::default()
        };
        let access = wanted.or(old.as_ref().map_or(of_new, Access::of));
        let path = self.staged_path(&target, self.is_checked);
        let mut options = OpenOptions::new();
        // With no mode to give it, it gets what the umask allows.
        let mode = access.mode.map_or(0o666, |_| 0o600);
        let opened = options.write(true).create_new(true).mode(mode).open(&path);
        let mut file = opened.map_err(cannot("write", &self.path))?;
        let reopened = File::open(&path);
        let staged = Staged {
            file: reopened.or_else(|_| file.try_clone())?,
            path,
            creates: old.is_none().then(|| self.relative(&target)),
            backup: self.backup && old.is_some(),
            backup_mode: private_mode,
            target,
        };
        let written = file.write_all(text);
        written.map_err(cannot("write", &self.path))?;
        staged.grant(access)?;
        Ok(Some(staged))
    }

    /// Leaves the file that we `created` to its owner alone, unless there is a mode.
    pub(super) fn make_private(&self, created: &Path) -> io::Result<()> {
        let private = Access {
            mode: Some(0o600),
            ..Access::default()
        };
        match self.find()? {
            Some(found) if self.mode.is_none() && self.locate(created) == self.target() => {
                self.adjust(private, &found)
            }
            _ => Ok(()),
        }
    }

    /// Removes a staged file that a crash left, and the file that is `ours`.
    pub(super) fn remove(&self, ours: Option<PathBuf>) -> io::Result<()> {
        self.remove_staged();
        let is_file = |path: &PathBuf| path.symlink_metadata().is_ok_and(|it| it.is_file());
        match ours.filter(is_file) {
            Some(path) => remove(&path).map_err(cannot("remove", &path)),
            None => Ok(()),
        }
    }

    fn staged_path(&self, target: &Path, with_extension: bool) -> PathBuf {
        let mut path = target.with_file_name(&self.staged_name);
        if let Some(extension) = self.path.extension().filter(|_| with_extension) {
            path.add_extension(extension);
        }
        path
    }

    fn remove_staged(&self) {
        let target = self.target();
        for with_extension in [false, true] {
            // A folder that is read-only refuses even when there is nothing to remove.
            let _ = remove(&self.staged_path(&target, with_extension));
        }
    }

    fn adjust(&self, wanted: Access, found: &Metadata) -> io::Result<()> {
        let lacking = wanted.lacking_in(found);
        if lacking.has_owner() {
            let owned = chown(&self.path, lacking.user, lacking.group);
            owned.map_err(cannot("set the owner of", &self.path))?;
        }
        // A new owner clears the set-id bits.
        let mode = wanted.or(Access::of(found)).mode;
        match mode.filter(|_| lacking.has_owner() || lacking.mode.is_some()) {
            Some(mode) => fs::set_permissions(&self.path, Permissions::from_mode(mode))
                .map_err(cannot("set the mode of", &self.path)),
            None => Ok(()),
        }
    }

    fn relative(&self, target: &Path) -> PathBuf {
        let directory = fs::canonicalize(&self.directory).ok();
        let inside = directory.and_then(|directory| target.strip_prefix(directory).ok());
        inside.unwrap_or(target).to_owned()
    }
}

/// The new version, beside the old. Dropping it removes it.
pub(super) struct Staged {
    /// It is open only for reading: a script that is open for writing cannot be run.
    file: File,
    path: PathBuf,
    target: PathBuf,
    creates: Option<PathBuf>,
    backup: bool,
    /// By default a backup has the mode of the old version.
    backup_mode: Option<u32>,
}

impl Staged {
    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// The file that it will become, if there is none now.
    pub(super) fn creates(&self) -> Option<&Path> {
        self.creates.as_deref()
    }

    fn grant(&self, access: Access) -> io::Result<()> {
        let lacking = access.lacking_in(&self.file.metadata()?);
        if lacking.has_owner() {
            let owned = fchown(&self.file, lacking.user, lacking.group);
            owned.map_err(cannot("set the owner of", &self.target))?;
        }
        let mode = access.mode.map(Permissions::from_mode);
        let set = mode.map_or(Ok(()), |mode| self.file.set_permissions(mode));
        set.map_err(cannot("set the mode of", &self.target))
    }

    pub(super) fn sync(self) -> io::Result<Self> {
        let synced = self.file.sync_all();
        synced.map_err(cannot("write", &self.target))?;
        Ok(self)
    }

    /// A file that has another name, or is a mount point, is written in place. That is not atomic,
    /// but a rename would leave the other name with the old text, or fail.
    pub(super) fn install(self) -> io::Result<()> {
        if self.backup {
            let backup = self.target.with_added_extension("bak");
            let copied =
                remove(&backup).and_then(|()| copy(&self.target, &backup, self.backup_mode));
            copied.map_err(cannot("write", &backup))?;
        }
        if self.target.metadata().is_ok_and(|old| old.nlink() > 1) {
            return self.write_in_place("the hard-linked file");
        }
        match fs::rename(&self.path, &self.target) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => {
                return self.write_in_place("the mount point");
            }
            renamed => renamed.map_err(cannot("replace", &self.target))?,
        }
        // The file is in place, and some file systems cannot sync a folder.
        let _ = File::open(self.target.with_file_name("")).and_then(|folder| folder.sync_all());
        Ok(())
    }

    fn write_in_place(&self, what: &str) -> io::Result<()> {
        copy(&self.path, &self.target, None).map_err(cannot(&format!("write {what}"), &self.target))
    }
}

/// Gives `to` the text and the owners of `from`, and its mode unless another is given, durably.
fn copy(from: &Path, to: &Path, mode: Option<u32>) -> io::Result<()> {
    let mut source = File::open(from)?;
    let access = Access {
        mode,
        ..Access::default()
    }
    .or(Access::of(&source.metadata()?));
    let mut options = OpenOptions::new();
    let mut file = options.write(true).create(true).mode(0o600).open(to)?;
    let lacking = access.lacking_in(&file.metadata()?);
    if lacking.has_owner() {
        fchown(&file, lacking.user, lacking.group)?;
    }
    if let Some(mode) = access
        .mode
        .filter(|_| lacking.has_owner() || lacking.mode.is_some())
    {
        file.set_permissions(Permissions::from_mode(mode))?;
    }
    let length = io::copy(&mut source, &mut file)?;
    file.set_len(length)?;
    file.sync_all()
}

impl Drop for Staged {
    fn drop(&mut self) {
        // What stays is removed by the next write, or with the resource.
        let _ = remove(&self.path);
    }
}

fn resolve(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        match fs::read_link(&path) {
            Ok(target) => path = path.with_file_name("").join(target),
            Err(_) => break,
        }
    }
    match (fs::canonicalize(path.with_file_name("")), path.file_name()) {
        (Ok(folder), Some(name)) => folder.join(name),
        _ => path,
    }
}

fn remove(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        removed => removed,
    }
}

/// Finds a user or a group by its name, or else takes the name for a number.
fn id(
    kind: &str,
    name: &str,
    look_up: fn(&str) -> nix::Result<Option<u32>>,
) -> io::Result<Option<u32>> {
    if name.is_empty() {
        return Ok(None);
    }
    let found = look_up(name).ok().flatten().or(name.parse().ok());
    let unknown = || io::Error::other(format!("there is no {kind} \"{}\"", printable(name)));
    found.map(Some).ok_or_else(unknown)
}
