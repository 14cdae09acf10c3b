//! The one traversal of a stack. A plan and a run are two [`Visitor`]s of it.
//!
//! The [`Walker`] visits each resource after those that it depends on, evaluates its properties from
//! their values, and expands nested stacks. Each [`Resource`] then yields its [`Step`]s.

mod batches;
mod decide;
mod deletes;
mod effect;
mod moves;
mod place;
mod removals;
mod resource;
mod rolling;
mod selection;
mod survey;
mod undo;
mod values;

use std::pin::Pin;
use std::sync::{Mutex, MutexGuard};

use stepclock::{Cx, Report, TaskId};
use stepclock_resources::resource::{Map, Schema, Types, Value};

pub(crate) use self::decide::{Decision, Target, same_secrecy};
pub(crate) use self::deletes::{LEFT_OVER, LiveSet, Removed};
pub(crate) use self::effect::{Effect, is_restart};
pub(crate) use self::moves::{MoveSearch, Moves};
pub(crate) use self::place::Place;
pub(crate) use self::removals::RemovedMembers;
pub(crate) use self::resource::{Doubt, Inspection, RENEWED_HANDLE, Resource, Step};
pub(crate) use self::rolling::BatchStart;
use self::selection::{Reach, Visit};
pub(crate) use self::undo::Leaving;
pub(crate) use self::values::{ResourceValues, ScopeValues};
use crate::call::{Queries, StepError, first_error, step_group};
use crate::stack::{Declaration, Immutables, Problems, Scope, UpdatePolicy};
use crate::state::Instances;
use crate::state::path::child;
use crate::sync::lock;

/// What a request asks of a walk, beside its stack.
#[derive(Clone, Copy)]
pub(crate) struct WalkOptions<'a> {
    /// With none, the whole stack.
    pub(crate) targets: &'a [String],
    pub(crate) replace: &'a [String],
    /// The number of the request. An instance that it has replaced once is not replaced again.
    pub(crate) request: u64,
    /// A rollback uses the old half of a replacement again, and lifts no protection.
    pub(crate) is_rollback: bool,
}

/// One resource or nested stack, as the walk reaches it.
pub(crate) struct Node<'a> {
    pub(crate) declaration: &'a Declaration,
    pub(crate) place: Place,
}

/// Why a resource has no step.
pub(crate) enum Invalid {
    NoSuchType,
    Properties(Problems),
    /// Another resource has its file. This says which.
    SharedFile(String),
}

/// How the walk over the inside of a nested stack went.
pub(crate) enum Expansion {
    Walked {
        reference: Value,
        attributes: Map,
    },
    /// Its count or a condition is not known.
    Unknown,
    Invalid(Problems),
    Unfinished(StepError),
}

pub(crate) trait Visitor: Sync {
    /// Whether each visit waits for the one before it, as well as for its dependencies.
    const IS_SEQUENTIAL: bool;
    /// Is held for as long as one visit lasts.
    type Permit<'a>: Send
    where
        Self: 'a;
    /// What it keeps while the inside of a nested stack is walked.
    type Entered: Send;

    fn instances(&self) -> MutexGuard<'_, Instances>;

    /// Is called before any resource of the scope is visited.
    fn enter_scope(&self, scope: &Scope);

    /// Waits until a visit may begin. A nested stack has no schema.
    fn admit(
        &self,
        cx: &Cx,
        schema: Option<&Schema>,
    ) -> impl Future<Output = Result<Self::Permit<'_>, StepError>> + Send;

    fn visit(
        &self,
        cx: &Cx,
        resource: Resource<'_>,
    ) -> impl Future<Output = Result<ResourceValues, StepError>> + Send;

    fn visit_invalid(
        &self,
        cx: &Cx,
        node: &Node<'_>,
        why: Invalid,
    ) -> impl Future<Output = StepError> + Send;

    fn enter_nested(
        &self,
        cx: &Cx,
        node: &Node<'_>,
    ) -> impl Future<Output = Result<Self::Entered, StepError>> + Send;

    fn leave_nested(
        &self,
        cx: &Cx,
        node: &Node<'_>,
        entered: Self::Entered,
        expansion: Expansion,
    ) -> impl Future<Output = Result<ResourceValues, StepError>> + Send;

    /// Is told the immutable parameters of a nested template, before any of its resources is visited.
    fn enter_template(
        &self,
        _: &Cx,
        _: &Node<'_>,
        _: &mut Self::Entered,
        _: Immutables,
    ) -> impl Future<Output = Result<(), StepError>> + Send {
        async { Ok(()) }
    }

    /// Is told a group's `update_policy`, and which members its `removal_policies` name, before any
    /// member is visited.
    fn enter_group(
        &self,
        _: &Cx,
        _: &Node<'_>,
        _: &mut Self::Entered,
        _: UpdatePolicy,
        _: RemovedMembers,
    ) -> impl Future<Output = Result<(), StepError>> + Send {
        async { Ok(()) }
    }

    /// How to find the members of a group that change. With none, it takes no group in batches.
    fn inspection_for_batches(&self) -> Option<Inspection> {
        None
    }

    /// Whether a rolling update can have a spare member at this path.
    fn may_create(&self, _: &str) -> bool {
        true
    }

    fn begin_batch(
        &self,
        _: &Cx,
        _: &BatchStart<'_>,
    ) -> impl Future<Output = Result<(), StepError>> + Send {
        async { Ok(()) }
    }

    /// Is called once a batch has succeeded, with the paths of the members that it has changed or
    /// removed.
    fn end_batch(
        &self,
        _: &Cx,
        _: &[String],
    ) -> impl Future<Output = Result<(), StepError>> + Send {
        async { Ok(()) }
    }

    /// Is called once a handle at the top of the stack has its values.
    fn after_handle(
        &self,
        _: &Cx,
        _: &Scope,
        _: &ScopeValues,
    ) -> impl Future<Output = Result<(), StepError>> + Send {
        async { Ok(()) }
    }

    /// The result of one scope's visits.
    fn leave_scope(&self, report: &Report<(), StepError>) -> Result<(), StepError> {
        first_error(report)
    }
}

/// Walks a stack once, and notes in a [`LiveSet`] what the stack has.
pub(crate) struct Walker<'a, V> {
    pub(crate) types: &'a Types,
    pub(crate) queries: &'a Queries,
    pub(crate) live_set: &'a Mutex<LiveSet>,
    pub(crate) options: WalkOptions<'a>,
    pub(crate) visitor: &'a V,
}

impl<V: Visitor> Walker<'_, V> {
    /// Puts the values of the resources at the top into `values`, even if it does not finish.
    pub(crate) async fn walk(
        &self,
        cx: &Cx,
        scope: &Scope,
        values: &ScopeValues,
    ) -> Result<(), StepError> {
        *lock(self.live_set) = LiveSet::limited_to(self.options.targets);
        let top = Place::top(self.options.targets.is_empty());
        self.walk_scope(cx, scope, &top, values).await
    }

    fn walk_scope<'a>(
        &'a self,
        cx: &'a Cx,
        scope: &'a Scope,
        place: &'a Place,
        values: &'a ScopeValues,
    ) -> Pin<Box<dyn Future<Output = Result<(), StepError>> + Send + 'a>> {
        let visits = self.enter_scope(scope, place);
        self.visit_all(cx, scope, place, values, visits)
    }

    /// Notes what the scope has, and gives the visits that the request covers.
    fn enter_scope(&self, scope: &Scope, place: &Place) -> Vec<Visit> {
        self.visitor.enter_scope(scope);
        let resources = values::order(scope, &place.path, self.types, &self.visitor.instances());
        let paths = resources
            .iter()
            .map(|(one, _)| child(&place.path, one.name()));
        lock(self.live_set).list(&place.path, paths);
        selection::select(resources, place, self.options.targets)
    }

    fn visit_all<'a>(
        &'a self,
        cx: &'a Cx,
        scope: &'a Scope,
        place: &'a Place,
        values: &'a ScopeValues,
        visits: Vec<Visit>,
    ) -> Pin<Box<dyn Future<Output = Result<(), StepError>> + Send + 'a>> {
        let mut group = step_group();
        let mut ids = Vec::<TaskId>::new();
        for Visit {
            declaration,
            awaits,
            reach,
        } in visits
        {
            let path = child(&place.path, declaration.name());
            let member = group.add(path, async move {
                let schema = self
                    .types
                    .schema(declaration.type_name())
                    .filter(|_| !declaration.is_nested());
                let _permit = self.visitor.admit(cx, schema).await?;
                // Boxed once it starts, so that a member which waits for its turn stays small.
                Box::pin(self.visit(cx, &declaration, reach, place, values)).await?;
                if place.path.is_empty() && schema.is_some_and(Schema::is_handle) {
                    Box::pin(self.visitor.after_handle(cx, scope, values)).await?;
                }
                Ok(())
            });
            let member = if V::IS_SEQUENTIAL {
                member.after(ids.last().copied())
            } else {
                member.after(awaits.iter().map(|&earlier| ids[earlier]))
            };
            ids.push(member.id());
        }
        Box::pin(async move { self.visitor.leave_scope(&group.run(cx).await) })
    }

    async fn visit(
        &self,
        cx: &Cx,
        declaration: &Declaration,
        reach: Reach,
        parent: &Place,
        siblings: &ScopeValues,
    ) -> Result<(), StepError> {
        let mut place = parent.child(declaration, siblings, reach);
        let stored = self
            .visitor
            .instances()
            .latest(&place.path)
            .map(|row| row.placement.protect);
        place.settle_protection(stored == Some(true), self.options.is_rollback);
        let node = Node { declaration, place };
        let values = if declaration.is_nested() {
            Box::pin(self.visit_nested(cx, &node, siblings)).await?
        } else {
            match self.evaluate(&node, siblings) {
                Ok(resource) => self.visitor.visit(cx, resource).await?,
                Err(why) => return Err(Box::pin(self.visitor.visit_invalid(cx, &node, why)).await),
            }
        };
        if let Some(generation) = values.generation {
            lock(self.live_set).settle(&node.place.path, generation);
        }
        siblings.insert(declaration.name(), values);
        Ok(())
    }

    fn evaluate<'a>(
        &'a self,
        node: &'a Node<'_>,
        siblings: &ScopeValues,
    ) -> Result<Resource<'a>, Invalid> {
        let driver = self
            .types
            .driver(node.declaration.type_name())
            .ok_or(Invalid::NoSuchType)?;
        let props = node
            .declaration
            .properties(siblings)
            .map_err(Invalid::Properties)?;
        let props = props.as_map().cloned().unwrap_or_default();
        if let Some(property) = driver.schema().file_property()
            && let Some(path) = props.get(property).and_then(Value::as_str)
        {
            let sites = self.queries.sites();
            let file = sites.real_path(&sites.folder(&node.place.placement.folder).join(path));
            if let Some(other) = lock(self.live_set).claim_file(file, &node.place.path) {
                let reason = format!("{property}: {other:?} writes the same file");
                return Err(Invalid::SharedFile(reason));
            }
        }
        Ok(Resource::new(
            node,
            driver,
            self.queries,
            self.options,
            props,
        ))
    }

    async fn visit_nested(
        &self,
        cx: &Cx,
        node: &Node<'_>,
        siblings: &ScopeValues,
    ) -> Result<ResourceValues, StepError> {
        let mut entered = self.visitor.enter_nested(cx, node).await?;
        let expansion = self.expand(cx, node, &mut entered, siblings).await;
        self.visitor
            .leave_nested(cx, node, entered, expansion)
            .await
    }

    async fn expand(
        &self,
        cx: &Cx,
        node: &Node<'_>,
        entered: &mut V::Entered,
        siblings: &ScopeValues,
    ) -> Expansion {
        let mut scope = match node.declaration.expand(siblings) {
            Ok(Some(scope)) => scope,
            Ok(None) => return Expansion::Unknown,
            Err(problems) => return Expansion::Invalid(problems),
        };
        let children = ScopeValues::default();
        let walked = async {
            let Some((policy, removals)) = scope.policies() else {
                self.visitor
                    .enter_template(cx, node, entered, scope.immutables())
                    .await?;
                return self.walk_scope(cx, &scope, &node.place, &children).await;
            };
            let removed = removals::resolve(
                removals,
                &node.place.path,
                self.types,
                &self.visitor.instances(),
            );
            let numbers = removed.values().copied().collect();
            self.visitor
                .enter_group(cx, node, entered, policy, removed)
                .await?;
            scope = scope.clone().without_members(&numbers);
            let group = rolling::Group {
                scope: &scope,
                place: &node.place,
                policy,
                removed: &numbers,
            };
            rolling::walk_group(self, cx, &group, &children).await
        };
        if let Err(error) = walked.await {
            return Expansion::Unfinished(error);
        }
        siblings.add_exports(children.exports(&scope));
        match scope.as_resource(&children) {
            Ok((reference, attributes)) => Expansion::Walked {
                reference,
                attributes,
            },
            Err(problems) => Expansion::Invalid(problems),
        }
    }
}
