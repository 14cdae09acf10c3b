//! The `resource_registry` of the environment files: what types stand for, and what single resources
//! may not do.

use globset::{Glob, GlobMatcher};
use indexmap::IndexMap;

use super::bundle::join;
use super::node::{Entry, Node};
use super::position::Span;
use super::report::Report;
use super::wording::nearest;

const SETTINGS: [&str; 2] = ["restricted_actions", "hooks"];

/// The name under which the members of a group are looked up, since they all have one type.
pub(super) const ANY_MEMBER: &str = "*";

/// The name of a type or the path of a template, as it is written.
#[derive(Clone, Debug)]
pub(super) struct TypeName {
    pub(super) name: String,
    pub(super) span: Span,
    /// The folder that a path starts from.
    pub(super) folder: String,
}

impl TypeName {
    pub(super) fn is_path(&self) -> bool {
        let endings = [".yaml", ".yml", ".json", ".template", ".hot"];
        self.name.contains('/') || endings.iter().any(|ending| self.name.ends_with(ending))
    }

    fn read(node: &Node, folder: &str, report: &mut Report) -> Option<Self> {
        Some(Self {
            name: node.text("what a type maps to", report)?,
            span: node.span,
            folder: folder.to_owned(),
        })
    }
}

/// The `restricted_actions` of a resource.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Restrictions {
    pub(crate) update: bool,
    pub(crate) replace: bool,
}

/// A setting under `resources`, with a pattern for each step of the paths that it is for.
#[derive(Debug)]
struct ForResources<T> {
    patterns: Vec<GlobMatcher>,
    setting: T,
}

impl<T> ForResources<T> {
    /// Whether the patterns and the names agree, as far as both go.
    fn agrees_with(&self, names: &[impl AsRef<str>]) -> bool {
        let mut pairs = self.patterns.iter().zip(names);
        pairs.all(|(pattern, name)| pattern.is_match(name.as_ref()))
    }
}

/// A later entry overrides an earlier one. A `trail` is the names from the top down to a resource.
#[derive(Debug, Default)]
pub(super) struct Registry {
    types: IndexMap<String, TypeName>,
    own_types: Vec<ForResources<(String, TypeName)>>,
    restrictions: Vec<ForResources<Restrictions>>,
}

impl Registry {
    pub(super) fn add(&mut self, entries: &[Entry<Node>], folder: &str, report: &mut Report) {
        let mut folder = folder.to_owned();
        if let Some(base) = entries.iter().find(|entry| *entry.key == *"base_url")
            && let Some(path) = base.value.text("base_url", report)
            && report.refuse_url(&path, base.value.span).is_some()
        {
            folder = join(&folder, &path);
        }
        for Entry { key, span, value } in entries {
            if **key == *"base_url" {
                continue;
            }
            if **key == *"resources" {
                for resource in value.entries(key, report) {
                    self.add_resource(resource, Vec::new(), &folder, report);
                }
            } else if key.strip_suffix('*').unwrap_or(key).contains('*') {
                report.error(*span, "a pattern may have * only at its end");
            } else if value.is_null() {
                self.types.shift_remove(&**key);
            } else if let Some(target) = TypeName::read(value, &folder, report) {
                self.types.insert(key.to_string(), target);
            }
        }
    }

    fn add_resource(
        &mut self,
        resource: &Entry<Node>,
        mut patterns: Vec<GlobMatcher>,
        folder: &str,
        report: &mut Report,
    ) {
        match Glob::new(&resource.key) {
            Ok(glob) => patterns.push(glob.compile_matcher()),
            Err(error) => {
                return report.error(
                    resource.span,
                    format!("this pattern is not valid: {}", error.kind()),
                );
            }
        }
        for entry in resource.value.entries("a resource in the registry", report) {
            let patterns = patterns.clone();
            if entry.value.as_map().is_some() {
                self.add_resource(entry, patterns, folder, report);
            } else if *entry.key == *"hooks" {
                let message = "hooks are not supported; to pause a run, make the resource depend on a wait condition";
                report.error(entry.span, message);
            } else if *entry.key == *"restricted_actions" {
                let setting = read_restrictions(&entry.value, report);
                self.restrictions.push(ForResources { patterns, setting });
            } else if nearest(&entry.key, SETTINGS).is_some() {
                // As the name of a type it would be accepted, and guard nothing.
                report.unknown(entry.span, ("setting", &entry.key, ""), SETTINGS);
            } else if let Some(target) = TypeName::read(&entry.value, folder, report) {
                let setting = (entry.key.to_string(), target);
                self.own_types.push(ForResources { patterns, setting });
            }
        }
    }

    /// What `name` maps to for the resource at `trail`: by an entry for that resource, by one for the
    /// type, or else by the longest pattern. No pattern captures a type that is `ours`.
    pub(super) fn mapping(&self, trail: &[String], name: &str, ours: bool) -> Option<TypeName> {
        let own = self.own_types.iter().rfind(|it| {
            it.setting.0 == name && it.patterns.len() == trail.len() && it.agrees_with(trail)
        });
        let exact = own
            .map(|it| &it.setting.1)
            .or(self.types.get(name))
            .cloned();
        if exact.is_some() || ours {
            return exact.filter(|target| target.name != name);
        }
        let matches = self.types.iter().filter_map(|(pattern, target)| {
            Some((name.strip_prefix(pattern.strip_suffix('*')?)?, target))
        });
        let (rest, target) = matches.min_by_key(|(rest, _)| rest.len())?;
        let mut target = target.clone();
        if let Some(prefix) = target.name.strip_suffix('*') {
            target.name = format!("{prefix}{rest}");
        }
        (target.name != name).then_some(target)
    }

    /// Whether a type may mean different things for different resources.
    pub(super) fn has_own_types(&self) -> bool {
        !self.own_types.is_empty()
    }

    /// The entries for types inside the resource at `trail`, each with the number of its patterns
    /// that are left. A template means the same wherever these are the same.
    pub(super) fn entries_inside(&self, trail: &[String]) -> Vec<(usize, usize)> {
        let inside = self
            .own_types
            .iter()
            .enumerate()
            .filter(|(_, it)| it.patterns.len() > trail.len() && it.agrees_with(trail));
        inside
            .map(|(place, it)| (place, it.patterns.len() - trail.len()))
            .collect()
    }

    /// Reports each entry that would give only some members of the group at `trail` another type.
    pub(super) fn check_group(&self, trail: &[String], report: &mut Report) {
        for (place, _) in self.entries_inside(trail) {
            let entry = &self.own_types[place];
            let member = &entry.patterns[trail.len()];
            if member
                .glob()
                .glob()
                .contains(|it: char| it.is_ascii_digit())
            {
                let message = format!(
                    "the members of a group have one type, so name them all with \"{ANY_MEMBER}\""
                );
                report.error(entry.setting.1.span, message);
            }
        }
    }

    pub(super) fn has_restrictions(&self) -> bool {
        !self.restrictions.is_empty()
    }

    /// To change anything inside a nested stack is to update that.
    pub(super) fn restrictions(&self, trail: &[&str]) -> Restrictions {
        let mut found = Restrictions::default();
        for entry in &self.restrictions {
            if entry.patterns.len() <= trail.len() && entry.agrees_with(trail) {
                let is_own = entry.patterns.len() == trail.len();
                found.update |= entry.setting.update;
                found.replace |= if is_own {
                    entry.setting.replace
                } else {
                    entry.setting.update
                };
            }
        }
        found
    }

    /// The names that have entries of their own.
    pub(super) fn mapped_names(&self) -> impl Iterator<Item = &str> {
        let names = self.types.keys().map(String::as_str);
        names.filter(|name| !name.ends_with('*'))
    }

    /// The templates that types map to.
    pub(super) fn templates(&self) -> impl Iterator<Item = &TypeName> {
        let own = self.own_types.iter().map(|it| &it.setting.1);
        self.types
            .values()
            .chain(own)
            .filter(|it| it.is_path() && !it.name.ends_with('*'))
    }
}

fn read_restrictions(node: &Node, report: &mut Report) -> Restrictions {
    let mut restrictions = Restrictions::default();
    for action in node.one_or_many() {
        match action.text("a restricted action", report).as_deref() {
            Some("update") => restrictions.update = true,
            Some("replace") => restrictions.replace = true,
            Some(other) => {
                report.unknown(action.span, ("action", other, ""), ["update", "replace"])
            }
            None => {}
        }
    }
    restrictions
}
