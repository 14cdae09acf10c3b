//! The one model that HOT and CloudFormation files are both read into.

use std::sync::{Arc, OnceLock};

use indexmap::IndexMap;
use stepclock_resources::resource::{Map, Schema};

use super::expression::Expression;
use super::group;
use super::node::Node;
use super::parameter::Parameter;
use super::position::Span;
use super::rules::Rule;

/// A template is first read with no values for its parameters. If those decide its resources, a name or
/// a type, it is *generic*: that reading has gaps, and each use of the template reads it again.
#[derive(Debug, Default)]
pub(super) struct Template {
    /// Its path from the folder of the main template.
    pub(super) path: String,
    pub(super) folder: String,
    /// The names from the top down to the resource for which it was read.
    pub(super) trail: Vec<String>,
    pub(super) parameters: Arc<IndexMap<String, Parameter>>,
    pub(super) ignores_unknown_properties: bool,
    pub(super) mappings: Map,
    pub(super) conditions: IndexMap<String, Expression>,
    /// The conditions, each after those that it uses.
    pub(super) condition_order: Vec<usize>,
    pub(super) rules: Vec<Rule>,
    pub(super) resources: IndexMap<String, Definition>,
    pub(super) outputs: IndexMap<String, Output>,
    /// Whether a loop makes outputs whose names are not known yet.
    pub(super) has_unknown_outputs: bool,
    pub(super) uses_facade: bool,
    /// If it is generic: its file, and the first place that needs a value.
    pub(super) generic: Option<(Node, Span)>,
    /// The levels of templates that it has inside it.
    pub(super) height: usize,
    /// Of all that it says, once that has been asked for.
    pub(super) digest: OnceLock<String>,
}

/// A resource as it is written.
#[derive(Debug)]
pub(super) struct Definition {
    pub(super) span: Span,
    pub(super) kind: Kind,
    pub(super) properties: Expression,
    pub(super) metadata: Option<Box<Expression>>,
    pub(super) condition: Option<Box<Expression>>,
    pub(super) depends_on: Vec<(usize, Span)>,
    pub(super) retain: bool,
    pub(super) protect: Option<Box<Expression>>,
    /// Only a group has one, and a template that reads it.
    pub(super) update_policy: Option<Box<Expression>>,
    pub(super) moved_from: Vec<MovedFrom>,
}

/// A `moved_from`, as it is written.
#[derive(Debug)]
pub(super) struct MovedFrom {
    /// 0 on the resource itself, 1 in the `resource_def` of a group, and so on.
    pub(super) level: usize,
    pub(super) path: String,
    pub(super) span: Span,
}

impl Definition {
    /// All that may refer to another resource.
    pub(super) fn expressions(&self) -> impl Iterator<Item = &Expression> {
        [&self.properties]
            .into_iter()
            .chain(self.metadata.as_deref())
            .chain(self.update_policy.as_deref())
    }
}

#[derive(Debug)]
pub(super) struct Output {
    pub(super) value: Expression,
    pub(super) condition: Option<Expression>,
    /// The name under which other stacks can import it.
    pub(super) export: Option<Expression>,
}

/// What a resource's type stands for, once the registry has had its say.
#[derive(Clone, Debug)]
pub(super) enum Kind {
    Leaf(Arc<Leaf>),
    Template(Arc<Template>),
    /// A group, with the kind of its members.
    Group(Arc<Kind>),
    /// A type that has been reported as wrong, or is not known in a generic template.
    Invalid,
}

#[derive(Debug)]
pub(super) struct Leaf {
    pub(super) name: String,
    pub(super) schema: Schema,
}

impl Kind {
    pub(super) fn name(&self) -> &str {
        match self {
            Self::Leaf(leaf) => &leaf.name,
            Self::Template(template) => &template.path,
            Self::Group(_) => group::TYPE,
            Self::Invalid => "",
        }
    }

    /// Whether it takes any property and has every attribute.
    pub(super) fn is_open(&self) -> bool {
        match self {
            Self::Leaf(leaf) => leaf.schema.takes_anything(),
            Self::Template(_) => false,
            Self::Group(member) => member.is_open(),
            Self::Invalid => true,
        }
    }

    pub(super) fn attributes(&self) -> Vec<&str> {
        match self {
            Self::Leaf(leaf) => leaf
                .schema
                .attributes()
                .iter()
                .map(|one| one.name())
                .collect(),
            Self::Template(template) => template.outputs.keys().map(String::as_str).collect(),
            Self::Group(member) => {
                let mut names = member.attributes();
                names.retain(|name| !group::ATTRIBUTES.contains(name));
                names.extend(group::ATTRIBUTES);
                names
            }
            Self::Invalid => Vec::new(),
        }
    }

    /// Whether it names this attribute itself, unlike a type that has them all.
    pub(super) fn declares(&self, name: &str) -> bool {
        match self {
            Self::Leaf(leaf) => leaf.schema.find_attribute(name).is_some(),
            Self::Template(template) => template.outputs.contains_key(name),
            Self::Group(member) => group::ATTRIBUTES.contains(&name) || member.declares(name),
            Self::Invalid => false,
        }
    }

    pub(super) fn uses_facade(&self) -> bool {
        matches!(self, Self::Template(template) if template.uses_facade)
    }

    pub(super) fn height(&self) -> usize {
        match self {
            Self::Template(template) => template.height + 1,
            Self::Group(member) => member.height(),
            Self::Leaf(_) | Self::Invalid => 0,
        }
    }
}
