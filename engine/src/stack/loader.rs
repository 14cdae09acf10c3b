//! Following a stack from file to file.

use std::collections::HashMap;
use std::sync::Arc;

use stepclock_resources::resource::{Types, Value};

use super::bundle::{folder_of, join};
use super::environment::{Environment, NO_VALUE, TypeName};
use super::node::Node;
use super::position::{Files, Span};
use super::reader::{Reader, Unreadable};
use super::report::Report;
use super::template::{Kind, Leaf, Template};
use super::wording::{listed, nearest, quoted};
use super::{check, group, limits, sections, yaml};

/// What the name of a type stands for. The kind of a group also depends on its properties.
#[derive(Clone)]
pub(super) enum Meaning {
    Kind(Kind),
    Group,
}

pub(super) struct Loader<'a> {
    types: &'a Types,
    pub(super) reader: Reader,
    pub(super) files: Files,
    pub(super) report: Report,
    pub(super) environment: Environment,
    aliased: usize,
    contents: HashMap<String, Value>,
    /// The names that have been resolved, but for paths.
    meanings: HashMap<String, Meaning>,
    /// Each template that has been read, or `None` if that failed.
    templates: HashMap<String, Option<Arc<Template>>>,
    /// The templates being read, outermost first.
    open: Vec<String>,
}

impl<'a> Loader<'a> {
    pub(super) fn new(reader: Reader, types: &'a Types) -> Self {
        Self {
            types,
            reader,
            files: Files::default(),
            report: Report::default(),
            environment: Environment::default(),
            aliased: 0,
            contents: HashMap::new(),
            meanings: HashMap::new(),
            templates: HashMap::new(),
            open: Vec::new(),
        }
    }

    /// Reads and checks everything, and gives the main template.
    pub(super) fn load(&mut self) -> Option<Arc<Template>> {
        for path in self.reader.read.environments.clone() {
            // Without its registry, a template would draw errors that are not its own.
            let root = self.document(&path, None)?;
            self.environment
                .add(&root, &folder_of(&path), &mut self.report);
        }
        let main = self.template(&self.reader.read.entry.clone(), None)?;
        let declared = || self.templates.values().flatten().map(|one| &one.parameters);
        for (name, entry) in &self.environment.defaults {
            if !declared().any(|parameters| parameters.contains_key(name)) {
                let message = if entry.value.is_null() {
                    NO_VALUE.to_owned()
                } else {
                    format!("no template has a parameter {}", quoted(name))
                };
                self.report.warn(entry.span, message);
            }
        }
        Some(main)
    }

    /// Every template that has been read, in order of path.
    pub(super) fn templates(&self) -> Vec<Arc<Template>> {
        let mut templates = Vec::from_iter(self.templates.values().flatten().cloned());
        templates.sort_by(|a, b| a.path.cmp(&b.path));
        templates
    }

    /// What `get_file` gives. All its uses share one copy.
    pub(super) fn content(&mut self, path: String, wanted: Span) -> Option<Value> {
        if let Some(content) = self.contents.get(&path) {
            return Some(content.clone());
        }
        let text = self.text(&path, Some(wanted))?;
        let content = Value::from(&*text);
        let file = self.files.add(self.reader.shown(&path), text.clone());
        self.report.note_content(text, file);
        self.contents.insert(path, content.clone());
        Some(content)
    }

    /// `wanted` is where the file is named, if that is in another file.
    fn text(&mut self, path: &str, wanted: Option<Span>) -> Option<Arc<str>> {
        let shown = self.reader.shown(path);
        match self.reader.text(path) {
            Ok(text) => return Some(text),
            Err(Unreadable::Refused(reason)) => {
                self.report
                    .error(wanted, format!("cannot read {shown}: {reason}"));
            }
            Err(Unreadable::Encoding { before, encoding }) => {
                let message = format!(
                    "{shown} is not {encoding} text; use UTF-8, or UTF-16 with a byte order mark"
                );
                let end = before.len();
                let fault = self.files.add(shown, before.into()).moved_to(end..end);
                self.report.error(wanted.unwrap_or(fault), message);
            }
        }
        None
    }

    pub(super) fn refuse_url(&mut self, path: &str, span: Span) -> Option<()> {
        if path.contains("://") {
            self.report.error(
                span,
                "a URL is not supported; save the file, and give its path",
            );
            return None;
        }
        Some(())
    }

    fn document(&mut self, path: &str, wanted: Option<Span>) -> Option<Node> {
        let text = self.text(path, wanted)?;
        let file = self.files.add(self.reader.shown(path), text.clone());
        let root = yaml::parse(&text, file, &mut self.aliased, &mut self.report);
        // Any value in an environment file may be a secret: a misspelled name does not tell.
        let is_environment = self.reader.read.environments.iter().any(|it| it == path);
        let may_hide = || ["hidden", "NoEcho"].iter().any(|key| text.contains(key));
        if is_environment || (root.is_none() && may_hide()) {
            self.files.hide_file(file);
        }
        root
    }

    fn template(&mut self, path: &str, wanted: Option<Span>) -> Option<Arc<Template>> {
        if let Some(first) = self.open.iter().position(|open| open == path) {
            let circle = self.open[first..].iter().map(String::as_str).chain([path]);
            let message = format!("a template includes itself: {}", listed(circle, " -> "));
            self.report.error(wanted, message);
            return None;
        }
        let known = self.templates.get(path).cloned();
        let height = known
            .iter()
            .flatten()
            .map(|template| template.height)
            .sum::<usize>();
        if self.open.len() + height > limits::NESTING {
            let limit = limits::NESTING;
            self.report.error(
                wanted,
                format!("templates are nested more than {limit} deep"),
            );
            return None;
        }
        if let Some(known) = known {
            return known;
        }
        self.open.push(path.to_owned());
        let root = self.document(path, wanted);
        let template = root.map(|root| Arc::new(sections::read(self, path, &root)));
        self.open.pop();
        if let Some(template) = &template {
            check::template(template, &mut self.report);
        }
        self.templates.insert(path.to_owned(), template.clone());
        template
    }

    pub(super) fn meaning(&mut self, written: TypeName) -> Meaning {
        if let Some(known) = self.meanings.get(&written.name) {
            return known.clone();
        }
        let (name, is_path) = (written.name.clone(), written.is_path());
        let Some(meaning) = self.resolve(written) else {
            return Meaning::Kind(Kind::Invalid);
        };
        // How deep a template stands must be checked wherever it is used.
        if !is_path && !matches!(meaning, Meaning::Kind(Kind::Template(_))) {
            self.meanings.insert(name, meaning.clone());
        }
        meaning
    }

    fn resolve(&mut self, mut current: TypeName) -> Option<Meaning> {
        let used = current.span;
        let mut trail = vec![current.name.clone()];
        while !current.is_path() {
            let name = &current.name;
            let ours = name == group::TYPE || self.types.schema(name).is_some();
            let Some(next) = self.environment.mapping(name, ours) else {
                return self.built_in(&current);
            };
            let circles = trail.contains(&next.name) || trail.len() > limits::NESTING;
            trail.push(next.name.clone());
            if circles {
                let message = format!(
                    "the registry never arrives at a type: {}",
                    listed(trail, " -> ")
                );
                self.report.error(next.span, message);
                return None;
            }
            current = next;
        }
        self.refuse_url(&current.name, current.span)?;
        let path = join(&current.folder, &current.name);
        let wanted = if self.open.contains(&path) {
            used
        } else {
            current.span
        };
        self.template(&path, Some(wanted))
            .map(Kind::Template)
            .map(Meaning::Kind)
    }

    fn built_in(&mut self, TypeName { name, span, .. }: &TypeName) -> Option<Meaning> {
        if name == group::TYPE {
            return Some(Meaning::Group);
        }
        if let Some(schema) = self.types.schema(name).cloned() {
            let name = name.clone();
            return Some(Meaning::Kind(Kind::Leaf(Leaf { name, schema }.into())));
        }
        if !self.report.is_full() {
            let known = self.types.names().chain([group::TYPE]);
            let advice = match nearest(name, known.chain(self.environment.mapped_names())) {
                Some(nearest) => format!("did you mean {}?", quoted(nearest)),
                None => "use a program that has it as a plugin, or map it to OS::Heat::None or a \
                         template, in the resource_registry of an environment file"
                    .to_owned(),
            };
            self.report
                .error(*span, format!("unknown type {}; {advice}", quoted(name)));
        }
        None
    }
}
