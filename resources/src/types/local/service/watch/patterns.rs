//! Which files a service's `watch` names.

use std::ffi::OsStr;
use std::fs;
use std::path::{Component, Path, PathBuf};
use std::sync::LazyLock;

use globset::{Glob, GlobBuilder, GlobMatcher, GlobSet};

use crate::text::printable;

/// The names that never count: those of tools' own folders, and of editors' temporary files.
static IGNORED: LazyLock<GlobSet> = LazyLock::new(|| {
    let tools = [".git", ".stepclock", "__pycache__", ".DS_Store"];
    let vim = ["*~", ".*.sw?", "*.swp", "4913"];
    let emacs = [".#*", "#*#"];
    let others = [
        "*___jb_tmp___",
        "*___jb_old___",
        "*.kate-swp",
        ".goutputstream-*",
        "*.crswap",
        "*.tmp",
    ];
    let names = tools.iter().chain(&vim).chain(&emacs).chain(&others);
    GlobSet::new(names.filter_map(|name| Glob::new(name).ok())).unwrap_or_default()
});

pub(super) struct Patterns {
    /// The folder of the stack file.
    pub(super) directory: PathBuf,
    pub(super) included: Vec<Pattern>,
    excluded: Vec<Pattern>,
    /// With no link in its path.
    state_folder: Option<PathBuf>,
}

/// A path, and perhaps a glob for what is under it. A folder that matches counts with all inside it.
pub(super) struct Pattern {
    /// As it was written.
    pub(super) root: PathBuf,
    glob: Option<GlobMatcher>,
    /// How many levels the glob has, unless one of them is `**`.
    depth: Option<usize>,
}

pub(super) fn check(texts: &[&str]) -> Result<(), String> {
    for text in texts {
        Pattern::parse(text.strip_prefix('!').unwrap_or(text))?;
    }
    if !texts.is_empty() && texts.iter().all(|text| text.starts_with('!')) {
        return Err("it only leaves paths out; add one to watch, such as \".\"".into());
    }
    Ok(())
}

impl Patterns {
    /// It blocks.
    pub(super) fn new(
        texts: &[String],
        directory: &Path,
        state_folder: Option<&Path>,
    ) -> Result<Self, String> {
        let mut patterns = Self {
            directory: std::path::absolute(directory.join("."))
                .map_err(|error| error.to_string())?,
            included: Vec::new(),
            excluded: Vec::new(),
            state_folder: state_folder.and_then(|folder| fs::canonicalize(folder).ok()),
        };
        for text in texts {
            let (list, text) = match text.strip_prefix('!') {
                Some(text) => (&mut patterns.excluded, text),
                None => (&mut patterns.included, text.as_str()),
            };
            // A path such as `app/[id]` is no glob if it exists.
            if directory.join(text).exists() {
                list.push(Pattern::literal(text));
            } else {
                list.push(Pattern::parse(text)?);
            }
        }
        Ok(patterns)
    }

    /// Whether this entry of a folder never counts. `path` is the entry's, as a pattern would write it.
    pub(super) fn leaves_out(&self, name: &OsStr, path: &Path) -> bool {
        let covers = |pattern: &Pattern| {
            path.strip_prefix(&pattern.root)
                .is_ok_and(|rest| pattern.matches(rest))
        };
        IGNORED.is_match(name) || self.excluded.iter().any(covers)
    }

    pub(super) fn is_state_folder(&self, real_path: &Path) -> bool {
        self.state_folder.as_deref() == Some(real_path)
    }
}

impl Pattern {
    fn literal(path: &str) -> Self {
        let parts = Path::new(path).components();
        Self {
            root: parts.filter(|part| *part != Component::CurDir).collect(),
            glob: None,
            depth: None,
        }
    }

    fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Err("a path is empty; for the stack file's folder, write \".\"".into());
        }
        let Some(first_wildcard) = text.find(['*', '?', '[', '{']) else {
            return Ok(Self::literal(text));
        };
        let (root, rest) = text.split_at(text[..first_wildcard].rfind('/').map_or(0, |at| at + 1));
        let rest = rest.trim_end_matches('/');
        let shown = printable(text);
        if rest
            .split('/')
            .any(|part| part != "**" && part.contains("**"))
        {
            return Err(format!(
                "\"{shown}\" is no glob: ** must be a whole level, as in src/**/*.py"
            ));
        }
        let glob = GlobBuilder::new(rest)
            .literal_separator(true)
            .build()
            .map_err(|error| {
                format!(
                    "\"{shown}\" is no glob: {}; write \\[ or \\{{ for the character itself",
                    error.kind()
                )
            })?;
        Ok(Self {
            glob: Some(glob.compile_matcher()),
            depth: (!rest.contains("**")).then(|| rest.split('/').count()),
            ..Self::literal(root)
        })
    }

    /// `path` begins in the root.
    pub(super) fn matches(&self, path: &Path) -> bool {
        self.glob.as_ref().is_none_or(|glob| glob.is_match(path))
    }

    /// Whether anything inside this folder under the root may match.
    pub(super) fn may_match_inside(&self, folder: &Path) -> bool {
        self.depth
            .is_none_or(|depth| folder.components().count() < depth)
    }

    pub(super) fn is_literal(&self) -> bool {
        self.glob.is_none()
    }
}
