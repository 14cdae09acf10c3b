//! Walks the files that a service watches. Everything here blocks.

use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;
use sha2::{Digest, Sha256};

use super::patterns::Patterns;
use super::subscription::Subscription;
use crate::resource::ResourceError;
use crate::text::hex;

/// The most files and folders that one walk looks at.
const MAX_ENTRIES: usize = 1_000_000;

/// The files as they were at one moment. It keeps the watches that report any later change.
pub(super) struct Scan {
    pub(super) digest: String,
    /// Why the system will not report all changes.
    pub(super) refusal: Option<String>,
    _subscription: Option<Subscription>,
}

struct Walk {
    hasher: Sha256,
    entries: usize,
    subscription: Option<Subscription>,
    refusal: Option<Errno>,
}

/// A folder under the root of one pattern.
#[derive(Clone)]
struct Folder {
    patterns: Arc<Patterns>,
    pattern: usize,
    /// From the root.
    path: PathBuf,
    /// Whether it, or a folder around it, matches.
    is_matched: bool,
}

impl Scan {
    pub(super) fn run(
        patterns: &Arc<Patterns>,
        subscription: Option<Subscription>,
    ) -> Result<Self, ResourceError> {
        let mut walk = Walk {
            hasher: Sha256::new(),
            entries: 0,
            subscription,
            refusal: None,
        };
        for pattern in 0..patterns.included.len() {
            walk.visit_root(patterns, pattern)?;
        }
        Ok(Self {
            digest: hex(&walk.hasher.finalize()),
            refusal: walk.refusal.map(|error| match error {
                Errno::NOSPC => "fs.inotify.max_user_watches is used up".into(),
                error => format!("the system refuses a watch: {error}"),
            }),
            _subscription: walk.subscription,
        })
    }
}

impl Walk {
    fn visit_root(&mut self, patterns: &Arc<Patterns>, number: usize) -> Result<(), ResourceError> {
        let pattern = &patterns.included[number];
        let root = patterns.directory.join(&pattern.root);
        self.subscribe(|it| it.add_root(&root, pattern.root.clone()));
        let (Ok(root), Ok(found)) = (fs::canonicalize(&root), fs::metadata(&root)) else {
            return Ok(());
        };
        if !found.is_dir() {
            self.add_file(&pattern.root, &found);
            return Ok(());
        }
        let mut pending = vec![Folder {
            patterns: patterns.clone(),
            pattern: number,
            path: PathBuf::new(),
            is_matched: pattern.is_literal(),
        }];
        while let Some(folder) = pending.pop() {
            let real_path = root.join(&folder.path);
            if !patterns.is_state_folder(&real_path) {
                pending.extend(self.visit_folder(&real_path, &folder));
            }
            if self.entries > MAX_ENTRIES {
                return Err(ResourceError::new(
                    "watch covers over a million files; leave some out, as with \"!node_modules\"",
                ));
            }
        }
        Ok(())
    }

    /// Gives the folders inside it. A link to a folder is not followed, since it may lead in a circle.
    fn visit_folder(&mut self, real_path: &Path, folder: &Folder) -> Vec<Folder> {
        // Before it is read, so that no change falls between the two.
        self.subscribe(|subscription| {
            let folder = folder.clone();
            subscription.add_folder(real_path, move |name, is_folder| {
                folder.counted(name, is_folder)
            })
        });
        // What cannot be read has no changes that could be seen.
        let mut entries = Vec::from_iter(fs::read_dir(real_path).into_iter().flatten().flatten());
        entries.sort_by_cached_key(fs::DirEntry::file_name);
        self.entries += entries.len();
        let mut folders = Vec::new();
        for entry in entries {
            let name = entry.file_name();
            let Ok(kind) = entry.file_type() else {
                continue;
            };
            let Some(path) = folder.counted(&name, kind.is_dir()) else {
                continue;
            };
            if kind.is_dir() {
                folders.push(folder.child(&name));
                continue;
            }
            let found = if kind.is_symlink() {
                fs::metadata(entry.path())
            } else {
                entry.metadata()
            };
            if let Some(found) = found.ok().filter(Metadata::is_file) {
                self.add_file(&path, &found);
            }
        }
        folders
    }

    fn add_file(&mut self, path: &Path, found: &Metadata) {
        self.hasher.update(path.as_os_str().as_encoded_bytes());
        self.hasher.update([0]);
        self.hasher.update(found.size().to_le_bytes());
        self.hasher.update(found.mtime().to_le_bytes());
        self.hasher.update(found.mtime_nsec().to_le_bytes());
    }

    fn subscribe(&mut self, add: impl FnOnce(&mut Subscription) -> Result<(), Errno>) {
        match self.subscription.as_mut().map(add) {
            // The folder around it reports its return.
            None | Some(Ok(()) | Err(Errno::NOENT | Errno::NOTDIR | Errno::ACCESS)) => {}
            Some(Err(error)) => {
                self.refusal = Some(error);
                self.subscription = None;
            }
        }
    }
}

impl Folder {
    /// The path of an entry as its pattern would write it, if the entry is or may hold a watched file.
    fn counted(&self, name: &OsStr, is_folder: bool) -> Option<PathBuf> {
        let pattern = &self.patterns.included[self.pattern];
        let inner = self.path.join(name);
        let is_wanted = self.is_matched
            || pattern.matches(&inner)
            || (is_folder && pattern.may_match_inside(&inner));
        let path = is_wanted.then(|| pattern.root.join(inner))?;
        (!self.patterns.leaves_out(name, &path)).then_some(path)
    }

    fn child(&self, name: &OsStr) -> Self {
        let path = self.path.join(name);
        Self {
            is_matched: self.is_matched || self.patterns.included[self.pattern].matches(&path),
            patterns: self.patterns.clone(),
            pattern: self.pattern,
            path,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether a new file at `path` changes the digest of these patterns.
    fn counts(texts: &[&str], path: &str) -> bool {
        let scratch = tempfile::tempdir().unwrap();
        for folder in ["src", "state", "app/[id]"] {
            fs::create_dir_all(scratch.path().join(folder)).unwrap();
        }
        let texts = Vec::from_iter(texts.iter().map(|text| text.to_string()));
        let state = scratch.path().join("state");
        let patterns = Arc::new(Patterns::new(&texts, scratch.path(), Some(&state)).unwrap());
        let digest = || Scan::run(&patterns, None).unwrap().digest;
        let before = digest();
        let file = scratch.path().join(path);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(file, "").unwrap();
        digest() != before
    }

    #[test]
    fn a_path_or_a_glob_covers_what_it_names_and_all_inside_that() {
        for (texts, path, expected) in [
            (&["src"][..], "src/a/b.txt", true),
            (&["./src/"], "src/b.txt", true),
            (&["src"], "src2/b.txt", false),
            (&[".env"], ".env", true),
            (&["*.py"], "a.py", true),
            (&["*.py"], "src/a.py", false),
            (&["**/*.py"], "a.py", true),
            (&["src/**/*.{py,sql}"], "src/a/b/c.sql", true),
            (&["src/**/*.py"], "src/a/c.pyc", false),
            (&["*/conf"], "a/conf/deep/x", true),
            (&["app/[id]"], "app/[id]/page", true),
            (&[".", "!src"], "src/a", false),
            (&[".", "!src"], "lib/src/a", true),
            (&[".", "!**/*.log"], "var/a.log", false),
            (&["src", "!src/gen"], "src/gen/a", false),
        ] {
            assert_eq!(counts(texts, path), expected, "{texts:?} {path}");
        }
    }

    #[test]
    fn the_state_and_the_files_of_tools_and_editors_never_count() {
        let tools = [
            "state/state.db",
            ".git/index",
            "a/.stepclock/x",
            "__pycache__/a.pyc",
        ];
        let editors = [
            ".a.py.swp",
            "a.py~",
            "4913",
            ".#a.py",
            "#a.py#",
            "a.py___jb_tmp___",
        ];
        for path in tools.into_iter().chain(editors) {
            assert!(!counts(&["."], path), "{path}");
        }
        assert!(counts(&["."], "a.swift"));
    }
}
