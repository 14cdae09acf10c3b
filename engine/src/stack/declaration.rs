//! One resource of a scope.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use stepclock_resources::resource::{Map, Value};

use super::bundle;
use super::evaluate::Facts;
use super::expression::Expression;
use super::group::{MEMBER_PROPERTIES, Members};
use super::limits::{self, ITEM_WEIGHT};
use super::problem::Problems;
use super::properties::Given;
use super::registry::Restrictions;
use super::report::Report;
use super::scope::{Body, Group, Scope};
use super::template::{Definition, Kind, MovedFrom, Template};
use super::update_policy::UpdatePolicy;
use super::vocabulary::FACADE;

/// A resource that a stack asks for.
#[derive(Clone)]
pub(crate) struct Declaration {
    pub(super) scope: Scope,
    /// Its place in its template, or its number in its group.
    index: usize,
    name: Box<str>,
}

impl Declaration {
    pub(super) fn new(scope: &Scope, index: usize) -> Self {
        let name = match &*scope.body {
            Body::Template(instance, _) => name_at(&instance.template, index).into(),
            Body::Group(_) => index.to_string().into(),
        };
        let scope = scope.clone();
        Self { scope, index, name }
    }

    /// Its name in its scope, which holds no `/`.
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// Its place in its file, or its number in its group.
    pub(crate) fn position(&self) -> usize {
        self.index
    }

    /// The type that the registry led to, or the path of a template.
    pub(crate) fn type_name(&self) -> &str {
        self.kind().name()
    }

    /// Whether it is a template or a group, which is [expanded](Self::expand) and never acts.
    pub(crate) fn is_nested(&self) -> bool {
        !matches!(self.kind(), Kind::Leaf(_))
    }

    /// The names of the resources in its scope that it refers to, or names in `depends_on`.
    pub(crate) fn dependencies(&self) -> impl ExactSizeIterator<Item = &str> {
        let indexes = match &*self.scope.body {
            Body::Template(_, layout) => layout.dependencies[self.index].as_deref(),
            Body::Group(_) => None,
        };
        let template = self.origin().0;
        indexes
            .unwrap_or_default()
            .iter()
            .map(|&index| name_at(template, index))
    }

    /// Whether its `deletion_policy` is `retain`. A member has the policy of its group.
    pub(crate) fn retain(&self) -> bool {
        self.definition().retain
    }

    /// What its `protect` says, if it has one and that is known. A member has none of its own.
    pub(crate) fn protect(&self) -> Option<bool> {
        let Body::Template(instance, _) = &*self.scope.body else {
            return None;
        };
        let written = self.definition().protect.as_deref()?;
        instance.decide(Some(written), &mut Report::default())
    }

    /// What the registry forbids a run to do to it.
    pub(crate) fn restrictions(&self) -> Restrictions {
        let registry = &self.scope.tree.binding.environment.registry;
        if !registry.has_restrictions() {
            return Restrictions::default();
        }
        registry.restrictions(&Vec::from_iter(self.path().split('/')))
    }

    /// The paths that its `moved_from` may mean, the nearest first.
    pub(crate) fn moved_from(&self) -> Vec<String> {
        let Some(written) = self.written_move() else {
            return Vec::new();
        };
        let mut folder = self.scope.path();
        let mut path = written.path.clone();
        if let Body::Group(group) = &*self.scope.body {
            match group.members.placeholder().filter(|it| path.contains(it)) {
                Some(placeholder) => path = path.replace(placeholder, &self.name),
                None if group.indexes.first() == Some(&self.index) => {}
                None => return Vec::new(),
            }
            for _ in 0..group.level {
                folder = folder.rsplit_once('/').map_or("", |(outer, _)| outer);
            }
        }
        let from = |folder| {
            bundle::join(folder, &path)
                .trim_start_matches('/')
                .to_owned()
        };
        let mut meant = vec![from(folder)];
        if !folder.is_empty() && !path.starts_with(['/', '.']) {
            meant.push(from(""));
        }
        meant
    }

    pub(super) fn written_move(&self) -> Option<&MovedFrom> {
        let (_, _, level) = self.origin();
        let written = &self.definition().moved_from;
        written.iter().find(|it| it.level == level)
    }

    pub(super) fn path(&self) -> String {
        match self.scope.path() {
            "" => self.name.to_string(),
            parent => format!("{parent}/{}", self.name),
        }
    }

    /// The folder of the file that declares it, from the folder of the main template.
    pub(crate) fn folder(&self) -> &Path {
        Path::new(&self.origin().0.folder)
    }

    /// Its properties, as a map. Unless it is nested, they have been coerced by its type's schema.
    /// Whatever depends on an unknown fact is unknown.
    ///
    /// # Errors
    ///
    /// If a function or the schema refuses a value.
    pub(crate) fn properties(&self, facts: &dyn Facts) -> Result<Value, Problems> {
        let mut report = Report::default();
        let properties = self.coerced(facts, &mut report);
        self.scope.tree.verdict(&report, properties)
    }

    /// The resources inside a template or a group. It gives `None` while a count or a condition
    /// depends on an unknown fact, and for a resource that is not nested.
    ///
    /// # Errors
    ///
    /// If a property is refused, or the stack would have too many resources.
    pub(crate) fn expand(&self, facts: &dyn Facts) -> Result<Option<Scope>, Problems> {
        let mut report = Report::default();
        let inner = self.inner(facts, &mut report);
        self.scope.tree.verdict(&report, inner)
    }

    pub(super) fn coerced(&self, facts: &dyn Facts, report: &mut Report) -> Value {
        let given = self.given(facts, report);
        match self.kind() {
            Kind::Leaf(leaf) => given.coerce(&leaf.name, &leaf.schema, report).into(),
            _ => given.value,
        }
    }

    pub(super) fn inner(&self, facts: &dyn Facts, report: &mut Report) -> Option<Scope> {
        let tree = &self.scope.tree;
        let path = self.path();
        let mut scope = match self.kind() {
            Kind::Template(template) => {
                let declared = template.parameters.len() + template.resources.len();
                report.charge(declared * ITEM_WEIGHT, self.definition().span);
                let arguments = self.given(facts, report).arguments(template, report);
                // A template can be its own member if a parameter names it.
                if self.depth() >= limits::NESTING {
                    report.stop(Some(self.definition().span), limits::too_deep());
                    return None;
                }
                let facade = template.uses_facade.then(|| self.facade(facts, report));
                tree.instantiate(template, path, arguments, facade, report)?
            }
            Kind::Group(member) => {
                let members = Members::new(&self.given(facts, report), report);
                let (template, resource, level) = self.origin();
                tree.scope(Body::Group(Group {
                    path,
                    template: template.clone(),
                    resource,
                    level: level + 1,
                    member: member.clone(),
                    indexes: (0..members.count?).collect(),
                    removed: BTreeSet::new(),
                    removals: members.removals.clone()?,
                    policy: self.update_policy(facts, report)?,
                    members: members.into(),
                }))
            }
            Kind::Leaf(_) | Kind::Invalid => return None,
        };
        scope.parent = Some(self.clone().into());
        scope.enrol(Some(self.definition().span), report)
    }

    /// How many nested templates are around it.
    fn depth(&self) -> usize {
        let outer = std::iter::successors(self.scope.parent.as_deref(), |it| {
            it.scope.parent.as_deref()
        });
        outer
            .filter(|it| matches!(it.kind(), Kind::Template(_)))
            .count()
    }

    /// What the template that is its type can read of it.
    fn facade(&self, facts: &dyn Facts, report: &mut Report) -> Value {
        let [metadata, update_policy] = match &*self.scope.body {
            Body::Template(instance, _) => [
                &self.definition().metadata,
                &self.definition().update_policy,
            ]
            .map(|written| {
                written
                    .as_ref()
                    .map(|it| instance.evaluate(it, facts, report))
            }),
            Body::Group(group) => [group.members.metadata.clone(), None],
        };
        let or_empty = |part: Option<Value>| {
            part.filter(|it| !it.is_null())
                .unwrap_or_else(|| Map::new().into())
        };
        let deletion_policy = if self.retain() { "Retain" } else { "Delete" };
        let parts = [
            or_empty(metadata),
            deletion_policy.into(),
            or_empty(update_policy),
        ];
        Map::from_iter(FACADE.into_iter().zip(parts)).into()
    }

    fn update_policy(&self, facts: &dyn Facts, report: &mut Report) -> Option<UpdatePolicy> {
        match (&*self.scope.body, &self.definition().update_policy) {
            (Body::Template(instance, _), Some(written)) => {
                let value = instance.evaluate(written, facts, report);
                UpdatePolicy::read(&Given { value, written }, report)
            }
            _ => Some(UpdatePolicy::default()),
        }
    }

    /// Its properties as they are written, or else the function that makes them.
    pub(super) fn written(&self) -> &Expression {
        let (_, _, level) = self.origin();
        let outermost = &self.definition().properties;
        (0..level).fold(outermost, |outer, _| outer.locate(&MEMBER_PROPERTIES))
    }

    fn given(&self, facts: &dyn Facts, report: &mut Report) -> Given<'_> {
        let written = self.written();
        match &*self.scope.body {
            Body::Template(instance, _) => Given {
                value: instance.evaluate(written, facts, report),
                written,
            },
            Body::Group(group) => {
                group
                    .members
                    .given(self.index, self.is_nested(), written, report)
            }
        }
    }

    /// The template and the resource in which it is written, and how many groups down.
    fn origin(&self) -> (&Arc<Template>, usize, usize) {
        match &*self.scope.body {
            Body::Template(instance, _) => (&instance.template, self.index, 0),
            Body::Group(group) => (&group.template, group.resource, group.level),
        }
    }

    pub(super) fn definition(&self) -> &Definition {
        let (template, resource, _) = self.origin();
        &template.resources[resource]
    }

    pub(super) fn kind(&self) -> &Kind {
        match &*self.scope.body {
            Body::Template(..) => &self.definition().kind,
            Body::Group(group) => &group.member,
        }
    }
}

fn name_at(template: &Template, index: usize) -> &str {
    template
        .resources
        .get_index(index)
        .map_or("", |(name, _)| name)
}

impl fmt::Debug for Declaration {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}: {}", self.name, self.type_name())
    }
}
