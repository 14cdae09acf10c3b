//! Following a stack from file to file.

use std::collections::HashMap;
use std::mem::swap;
use std::sync::Arc;

use stepclock_resources::resource::{Types, Value};

use super::bundle::{folder_of, join};
use super::environment::{Environment, NO_VALUE};
use super::evaluate::Inputs;
use super::node::Node;
use super::position::{Files, Span};
use super::reader::{Reader, Unreadable};
use super::registry::TypeName;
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

/// What any template of a stack uses. Each costs something, which other stacks are spared.
#[derive(Clone, Copy, Default)]
pub(super) struct Features {
    pub(super) imports: bool,
    /// An attribute such as `resource.NAME`.
    pub(super) inner_resources: bool,
    /// A group whose members get their type from a parameter.
    pub(super) computed_types: bool,
}

/// The path of a template, and the [entries of the registry](super::registry::Registry::entries_inside)
/// that it is read with.
type TemplateKey = (String, Vec<(usize, usize)>);

pub(super) struct Loader {
    types: Types,
    pub(super) reader: Reader,
    pub(super) files: Files,
    pub(super) report: Report,
    pub(super) environment: Arc<Environment>,
    pub(super) features: Features,
    /// The names from the top down to the resource that is being read.
    pub(super) trail: Vec<String>,
    aliased: usize,
    contents: HashMap<String, Value>,
    /// The names that have been resolved, but for paths.
    meanings: HashMap<String, Meaning>,
    /// Each template that has been read, or `None` if that failed.
    templates: HashMap<TemplateKey, Option<Arc<Template>>>,
    /// The templates being read, outermost first.
    open: Vec<String>,
}

impl Loader {
    pub(super) fn new(reader: Reader, types: &Types) -> Self {
        Self {
            types: types.clone(),
            reader,
            files: Files::default(),
            report: Report::default(),
            environment: Arc::default(),
            features: Features::default(),
            trail: Vec::new(),
            aliased: 0,
            contents: HashMap::new(),
            meanings: HashMap::new(),
            templates: HashMap::new(),
            open: Vec::new(),
        }
    }

    /// Reads and checks everything, and gives the main template.
    pub(super) fn load(&mut self) -> Option<Arc<Template>> {
        let mut environment = Environment::default();
        for path in self.reader.read.environments.clone() {
            // Without its registry, a template would draw errors that are not its own.
            let root = self.document(&path, None)?;
            environment.add(&root, &folder_of(&path), &mut self.report);
        }
        self.environment = environment.into();
        let main = self.template(&self.reader.read.entry.clone(), None)?;
        if self.features.computed_types {
            // No file is read later, when a parameter turns out to name one of these.
            for target in self.environment.clone().registry.templates() {
                self.meaning(target.clone());
            }
        }
        let declared = || self.templates.values().flatten().map(|one| &one.parameters);
        for (name, layers) in &self.environment.defaults {
            let entry = &layers.last;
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

    /// Reads a template again, now that its parameters have values.
    pub(super) fn specialize(
        &mut self,
        template: &Template,
        root: &Node,
        inputs: Inputs,
        report: &mut Report,
    ) -> Arc<Template> {
        swap(&mut self.report, report);
        self.trail.clone_from(&template.trail);
        let specialized = Arc::new(sections::read_again(self, template, root, inputs));
        check::template(&specialized, &mut self.report);
        swap(&mut self.report, report);
        specialized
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
        let key = (
            path.to_owned(),
            self.environment.registry.entries_inside(&self.trail),
        );
        let known = self.templates.get(&key).cloned();
        let height = known
            .iter()
            .flatten()
            .map(|template| template.height)
            .sum::<usize>();
        if self.open.len() + height > limits::NESTING {
            self.report.error(wanted, limits::too_deep());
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
        self.templates.insert(key, template.clone());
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
        if !is_path
            && !self.environment.registry.has_own_types()
            && !matches!(meaning, Meaning::Kind(Kind::Template(_)))
        {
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
            let Some(next) = self.environment.registry.mapping(&self.trail, name, ours) else {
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
        self.report.refuse_url(&current.name, current.span)?;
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
            let advice = match nearest(name, known.chain(self.environment.registry.mapped_names()))
            {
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
