//! A template or a group, ready to be evaluated.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use stepclock_resources::resource::{Map, Value};

use super::declaration::Declaration;
use super::evaluate::{Facts, Instance};
use super::expression_digest::Digests;
use super::group::{self, Members, Removals};
use super::layout::Layout;
use super::position::Span;
use super::problem::{Problem, Problems};
use super::pseudo::Pseudo;
use super::report::Report;
use super::template::{Kind, Output, Template};
use super::update_policy::UpdatePolicy;
use super::{Stack, limits};

/// The output by which a nested template sets its own reference.
const REFERENCE: &str = "OS::stack_id";

/// Resources that stand side by side: those of a template whose parameters are bound and whose
/// conditions are decided, or the members of a group.
///
/// [`Stack::bind`] gives the outermost one, and [`Declaration::expand`] those inside it.
#[derive(Clone)]
pub(crate) struct Scope {
    pub(super) tree: Arc<Tree>,
    pub(super) body: Arc<Body>,
    /// The resource that it is the inside of.
    pub(super) parent: Option<Arc<Declaration>>,
    pub(super) digests: Arc<Digests>,
}

/// What all the scopes that come from one binding share.
pub(super) struct Tree {
    pub(super) stack: Stack,
    pub(super) pseudo: Arc<Pseudo>,
    scope_sizes: Mutex<ScopeSizes>,
}

/// The size of each scope by its path, so that one which is expanded again counts once.
#[derive(Default)]
struct ScopeSizes {
    sizes: HashMap<String, usize>,
    total: usize,
}

pub(super) enum Body {
    Template(Instance, Layout),
    Group(Group),
}

#[derive(Clone)]
pub(super) struct Group {
    pub(super) path: String,
    /// The template and the resource in which it is written, perhaps inside other groups.
    pub(super) template: Arc<Template>,
    pub(super) resource: usize,
    /// 1, and one more for each such group.
    pub(super) level: usize,
    pub(super) member: Arc<Kind>,
    pub(super) members: Arc<Members>,
    /// The numbers of its members, in order.
    pub(super) indexes: Vec<usize>,
    pub(super) removals: Removals,
    pub(super) policy: UpdatePolicy,
}

impl Tree {
    pub(super) fn new(stack: Stack, pseudo: Pseudo) -> Arc<Self> {
        Arc::new(Self {
            stack,
            pseudo: pseudo.into(),
            scope_sizes: Mutex::default(),
        })
    }

    /// The scope of a template, or `None` if it is not known yet which resources it has.
    pub(super) fn instantiate(
        self: &Arc<Self>,
        template: &Arc<Template>,
        path: String,
        arguments: Vec<Value>,
        report: &mut Report,
    ) -> Option<Scope> {
        let pseudo = Some(self.pseudo.clone());
        let instance = Instance::new(template.clone(), path, arguments, pseudo, report);
        let layout = Layout::new(&instance, report)?;
        Some(self.scope(Body::Template(instance, layout)))
    }

    pub(super) fn scope(self: &Arc<Self>, body: Body) -> Scope {
        Scope {
            tree: self.clone(),
            body: body.into(),
            parent: None,
            digests: Arc::default(),
        }
    }

    pub(super) fn verdict<T>(&self, report: &Report, value: T) -> Result<T, Problems> {
        report.verdict(&self.stack.0.files, value)
    }
}

impl Scope {
    /// Its resources, each after those that it depends on. Those whose condition is false are left
    /// out. The members of a group are named `0`, `1` and so on.
    pub(crate) fn resources(&self) -> impl ExactSizeIterator<Item = Declaration> + use<> {
        let scope = self.clone();
        (0..self.size()).map(move |place| match &*scope.body {
            Body::Template(_, layout) => Declaration::new(&scope, layout.order[place]),
            Body::Group(group) => Declaration::new(&scope, group.indexes[place]),
        })
    }

    /// The policies of a group.
    pub(crate) fn policies(&self) -> Option<(UpdatePolicy, &Removals)> {
        match &*self.body {
            Body::Template(..) => None,
            Body::Group(group) => Some((group.policy, &group.removals)),
        }
    }

    /// A group with as many members, which have none of these numbers.
    pub(crate) fn without_members(self, removed: &BTreeSet<usize>) -> Self {
        let Body::Group(group) = &*self.body else {
            return self;
        };
        let indexes = (0..).filter(|index| !removed.contains(index));
        let group = Group {
            indexes: indexes.take(group.indexes.len()).collect(),
            ..group.clone()
        };
        Self {
            body: Body::Group(group).into(),
            ..self
        }
    }

    /// The member of a group with this number, even if the group is not that large.
    pub(crate) fn member(&self, index: usize) -> Option<Declaration> {
        matches!(*self.body, Body::Group(_)).then(|| Declaration::new(self, index))
    }

    pub(crate) fn stack(&self) -> &Stack {
        &self.tree.stack
    }

    /// Its outputs in order, each evaluated by itself. One whose condition is false is null.
    pub(crate) fn outputs(&self, facts: &dyn Facts) -> Vec<(String, Result<Value, Problem>)> {
        let Body::Template(instance, _) = &*self.body else {
            return Vec::new();
        };
        let evaluate = |(name, written): (&String, &Output)| {
            let mut report = Report::default();
            let value = output(instance, written, facts, &mut report);
            let value = self.tree.verdict(&report, value);
            (
                name.clone(),
                value.map_err(|mut problems| problems.found.swap_remove(0)),
            )
        };
        instance.template.outputs.iter().map(evaluate).collect()
    }

    /// The reference and the attributes that a nested template or a group has as a resource.
    /// `facts` are about the resources inside it.
    ///
    /// # Errors
    ///
    /// If an output cannot be evaluated.
    pub(crate) fn as_resource(&self, facts: &dyn Facts) -> Result<(Value, Map), Problems> {
        let mut report = Report::default();
        let attributes = self.attributes(facts, &mut report);
        let chosen = attributes
            .get(REFERENCE)
            .filter(|_| matches!(*self.body, Body::Template(..)));
        let reference = chosen.cloned().unwrap_or_else(|| self.path().into());
        self.tree.verdict(&report, (reference, attributes))
    }

    /// The values of its hidden parameters.
    pub(crate) fn secrets(&self) -> Vec<Value> {
        let Body::Template(instance, _) = &*self.body else {
            return Vec::new();
        };
        let values = instance.parameters.iter();
        values
            .filter(|value| value.is_secret() && value.is_fully_known())
            .cloned()
            .collect()
    }

    pub(super) fn attributes(&self, facts: &dyn Facts, report: &mut Report) -> Map {
        match &*self.body {
            Body::Template(instance, _) => {
                let outputs = instance.template.outputs.iter();
                outputs
                    .map(|(name, written)| (name, output(instance, written, facts, report)))
                    .collect()
            }
            Body::Group(group) => group::attributes(&group.member, &group.indexes, facts),
        }
    }

    pub(super) fn path(&self) -> &str {
        match &*self.body {
            Body::Template(instance, _) => &instance.path,
            Body::Group(group) => &group.path,
        }
    }

    fn size(&self) -> usize {
        match &*self.body {
            Body::Template(_, layout) => layout.order.len(),
            Body::Group(group) => group.indexes.len(),
        }
    }

    /// Counts its resources among the stack's. Too many are reported at `span`.
    pub(super) fn enrol(self, span: Option<Span>, report: &mut Report) -> Option<Self> {
        let mut scope_sizes = self
            .tree
            .scope_sizes
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let before = scope_sizes.sizes.get(self.path()).copied().unwrap_or(0);
        let total = scope_sizes.total - before + self.size();
        if total > limits::RESOURCES {
            let limit = limits::RESOURCES;
            report.stop(
                span,
                format!("this makes more than {limit} resources in the stack"),
            );
            return None;
        }
        scope_sizes.total = total;
        scope_sizes
            .sizes
            .insert(self.path().to_owned(), self.size());
        drop(scope_sizes);
        Some(self)
    }
}

fn output(instance: &Instance, output: &Output, facts: &dyn Facts, report: &mut Report) -> Value {
    match instance.decide(output.condition.as_ref(), report) {
        Some(true) => instance.evaluate(&output.value, facts, report),
        Some(false) => Value::NULL,
        None => Value::UNKNOWN,
    }
}

impl fmt::Debug for Scope {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_list().entries(self.resources()).finish()
    }
}
