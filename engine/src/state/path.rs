//! The paths of resources, such as `workers/1`.

use std::iter::successors;

/// The path of the nested stack that holds `path`, which is empty at the top.
pub(crate) fn parent(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(parent, _)| parent)
}

/// The path of the resource `name` in the nested stack at `parent`.
pub(crate) fn child(parent: &str, name: &str) -> String {
    match parent {
        "" => name.to_owned(),
        parent => format!("{parent}/{name}"),
    }
}

/// Whether `path` is `outer`, or is inside it at any depth.
pub(crate) fn is_within(path: &str, outer: &str) -> bool {
    let rest = path.strip_prefix(outer);
    rest.is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// A path, and those of the nested stacks around it.
pub(crate) fn lineage(path: &str) -> impl Iterator<Item = &str> {
    successors(Some(path), |path| Some(parent(path))).take_while(|path| !path.is_empty())
}
