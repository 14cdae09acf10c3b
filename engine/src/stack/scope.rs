//! A template or a group, ready to be evaluated.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex};

use stepclock_resources::resource::{Map, Value};

use super::binding::{Binding, Missing};
use super::declaration::Declaration;
use super::evaluate::{Facts, Inputs, Instance};
use super::exports::{Export, Exports};
use super::expression_digest::Digests;
use super::group::{self, Members, Removals};
use super::immutables::Immutables;
use super::imports::{ImportTable, Imports};
use super::layout::Layout;
use super::position::Span;
use super::problem::{Problem, Problems};
use super::report::Report;
use super::template::{Kind, Output, Template};
use super::update_policy::UpdatePolicy;
use super::{Stack, attribute, limits, rules};
use crate::sync::lock;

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
    pub(super) binding: Arc<Binding>,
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
    /// The numbers that it leaves out.
    pub(super) removed: BTreeSet<usize>,
    pub(super) removals: Removals,
    pub(super) policy: UpdatePolicy,
}

impl Tree {
    pub(super) fn new(stack: Stack, binding: Binding) -> Arc<Self> {
        Arc::new(Self {
            stack,
            binding: binding.into(),
            scope_sizes: Mutex::default(),
        })
    }

    /// The scope of a template, or `None` if it is not known yet which resources it has.
    pub(super) fn instantiate(
        self: &Arc<Self>,
        template: &Arc<Template>,
        path: String,
        arguments: Vec<Value>,
        facade: Option<Value>,
        report: &mut Report,
    ) -> Option<Scope> {
        let inputs = Inputs {
            path,
            parameters: arguments,
            binding: Some(self.binding.clone()),
            facade,
        };
        let instance = Instance::new(self.specialize(template, &inputs, report)?, inputs, report);
        // Binding checks those of the main template.
        if !instance.inputs.path.is_empty() {
            rules::check(&instance, report);
        }
        let layout = Layout::new(&instance, report)?;
        Some(self.scope(Body::Template(instance, layout)))
    }

    /// The template itself, unless it is generic. `None` if it needs a value that is not known yet.
    fn specialize(
        &self,
        template: &Arc<Template>,
        inputs: &Inputs,
        report: &mut Report,
    ) -> Option<Arc<Template>> {
        let Some(((root, _), loader)) = template.generic.as_ref().zip(self.stack.0.loader.as_ref())
        else {
            return Some(template.clone());
        };
        let specialized = lock(loader).specialize(template, root, inputs.clone(), report);
        let Some((_, unknown)) = specialized.generic else {
            return Some(specialized).filter(|_| !report.has_errors());
        };
        let has_all_values = self.binding.missing == Missing::Refused
            && inputs.parameters.iter().all(Value::is_fully_known);
        if has_all_values && !report.has_errors() {
            report.error(unknown, "this must be known before any resource exists");
        }
        None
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
            removed: removed.clone(),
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
        let mut attributes = self.attributes(facts, &mut report);
        if let (Body::Template(instance, _), Some(parent)) = (&*self.body, &self.parent) {
            if matches!(parent.kind(), Kind::Template(it) if it.has_unknown_outputs) {
                let names = instance.template.outputs.keys();
                attributes.insert(
                    attribute::NAMES,
                    names.map(|it| it.as_str().into()).collect(),
                );
            }
            if self.stack().0.features.inner_resources {
                let describe = |it: Declaration| {
                    (
                        it.name().to_owned(),
                        attribute::describe(it.kind(), it.name(), facts),
                    )
                };
                attributes.insert(
                    attribute::INSIDE,
                    Map::from_iter(self.resources().map(describe)).into(),
                );
            }
        }
        let chosen = attributes
            .get(REFERENCE)
            .filter(|_| matches!(*self.body, Body::Template(..)));
        let reference = chosen.cloned().unwrap_or_else(|| self.path().into());
        self.tree.verdict(&report, (reference, attributes))
    }

    /// Those of its own outputs. One whose name cannot be worked out, or is secret, is left out.
    pub(crate) fn exports(&self, facts: &dyn Facts) -> Exports {
        let mut exports = Exports::default();
        let Body::Template(instance, _) = &*self.body else {
            return exports;
        };
        for written in instance.template.outputs.values() {
            let report = &mut Report::default();
            if let Some(name) = &written.export
                && instance.decide(written.condition.as_ref(), report) == Some(true)
                && let name = instance.evaluate(name, facts, report)
                && let Some(name) = name.text().filter(|_| !name.is_secret())
            {
                let value = instance.evaluate(&written.value, facts, report);
                exports.add(name.into_owned(), Export::Value(value));
            }
        }
        exports
    }

    /// What its stack takes from the others of its state.
    pub(crate) fn imports(&self) -> Imports {
        let table = self.tree.binding.imports.as_ref();
        table.map(ImportTable::taken).unwrap_or_default()
    }

    pub(crate) fn immutables(&self) -> Immutables {
        match &*self.body {
            Body::Template(instance, _) => Immutables::of(instance),
            Body::Group(_) => Immutables::default(),
        }
    }

    /// The values of its hidden parameters. At the top, the secret imports and references too.
    pub(crate) fn secrets(&self) -> Vec<Value> {
        let Body::Template(instance, _) = &*self.body else {
            return Vec::new();
        };
        let mut values = instance.inputs.parameters.clone();
        values.retain(|value| value.is_secret() && value.is_fully_known());
        if self.parent.is_none() {
            let references = self
                .tree
                .binding
                .environment
                .dynamic_references
                .values()
                .cloned();
            let imports = self.imports().into_values().map(|import| import.value);
            values.extend(references.chain(imports).filter(Value::has_secret));
        }
        values
    }

    pub(super) fn attributes(&self, facts: &dyn Facts, report: &mut Report) -> Map {
        match &*self.body {
            Body::Template(instance, _) => {
                let outputs = instance.template.outputs.iter();
                outputs
                    .map(|(name, written)| (name, output(instance, written, facts, report)))
                    .collect()
            }
            Body::Group(group) => group::attributes(group, facts),
        }
    }

    pub(super) fn path(&self) -> &str {
        match &*self.body {
            Body::Template(instance, _) => &instance.inputs.path,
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
        let mut scope_sizes = lock(&self.tree.scope_sizes);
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
