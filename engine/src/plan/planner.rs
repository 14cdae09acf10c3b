//! Walks a stack as a run would, with a visitor that only records.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use stepclock::Cx;
use stepclock_resources::resource::{Types, Value};

use super::recorder::Recorder;
use super::{Change, Plan, PlannedStep};
use crate::call::{Queries, Sites};
use crate::error::Error;
use crate::journal::StoredStack;
use crate::signals::{Mailboxes, NO_LISTENER};
use crate::stack::Scope;
use crate::state::delete_order::{Stage, delete_order};
use crate::state::path::is_within;
use crate::state::{Command, Followup, Instance, Instances, Listen};
use crate::store::{Cursor, Store};
use crate::sync::lock;
use crate::walk::{LEFT_OVER, LiveSet, Removed, Renames, ScopeValues, Visitor, Walker};

/// What an `up` of `scope` would do. `directory` is the folder of the stack file.
pub(crate) async fn plan(
    cx: &Cx,
    store: &Store,
    types: &Types,
    stack: &str,
    scope: &Scope,
    directory: PathBuf,
    listen: Option<&Listen>,
) -> Result<Plan, Error> {
    let mut stored = StoredStack::load(cx, store, stack).await?;
    let incoming = cx
        .io(store.backend().incoming(stack, Cursor::ENTRIES))
        .await??;
    let mailboxes = Mailboxes::new(&stored.handles, &url_prefix(&stored, listen), 0);
    mailboxes.deliver(incoming.entries);
    let queries = Queries::new(
        Sites::new(store, stack, directory.clone()),
        Arc::new(mailboxes),
    );
    let secrets = stored.secrets();
    for (_, command) in &incoming.commands {
        apply_command(&mut stored.instances, command);
    }

    let sites = queries.sites();
    let last = sites.last_directory(stored.progress.as_ref());
    for row in sites.pinned(&stored.instances, &last, &directory) {
        stored.instances.set(&row.id.clone(), Some(Arc::new(row)));
    }
    let mut moves = BTreeMap::new();
    if Renames::are_possible(types, &stored.instances) {
        let renames = Renames::find(cx, types, &queries, scope, stored.instances).await?;
        if let Some(refusal) = renames.refusal {
            return Err(Error::Refused(refusal));
        }
        stored.instances = renames.instances;
        moves = renames.moves;
    }

    let live_set = Mutex::default();
    let recorder = Recorder::new(stored.instances, secrets, &live_set);
    let walker = Walker {
        types,
        queries: &queries,
        live_set: &live_set,
        visitor: &recorder,
    };
    loop {
        let values = ScopeValues::default();
        if walker.walk(cx, scope, &values).await.is_err() {
            return Err(recorder.take_error(cx));
        }
        // A run walks again after a signal is withdrawn, and so does its plan.
        let Some(mut steps) = recorder.take_steps() else {
            continue;
        };
        for step in &mut steps {
            match moves.get(&step.resource) {
                Some(from) if step.change == Change::Keep => {
                    step.decide(Change::Move, format!("it was {}", from.path));
                }
                Some(from) => step.reason += &format!("; it was {}", from.path),
                None => {}
            }
        }
        steps.extend(deletes(&lock(&live_set), &recorder.instances()));
        let outputs = scope.outputs(&values).into_iter();
        let outputs = outputs.map(|(name, value)| (name, value.unwrap_or(Value::UNKNOWN)));
        return Ok(Plan {
            steps,
            outputs: outputs.collect(),
        });
    }
}

/// The start of the handles' URLs. With other options for the listener, it is not known yet.
fn url_prefix(stored: &StoredStack, listen: Option<&Listen>) -> String {
    let endpoint = stored.progress.as_ref().and_then(|it| it.endpoint.as_ref());
    let endpoint = endpoint.filter(|last| listen.is_none_or(|listen| last.options == *listen));
    endpoint.map_or(NO_LISTENER, |last| &last.prefix).to_owned()
}

/// A run first applies each `resolve` that is still stored.
fn apply_command(instances: &mut Instances, command: &Command) {
    if let Some(row) = instances.get(&command.instance)
        && command.resolves(row)
    {
        let resolved = Instance::clone(row).resolved(command.resolution);
        instances.set(&command.instance, resolved.map(Arc::new));
    }
}

fn deletes(live_set: &LiveSet, instances: &Instances) -> Vec<PlannedStep> {
    let unwanted = live_set.unwanted(instances, Removed::Delete);
    let graph = delete_order(&unwanted, instances);
    let mut steps = Vec::new();
    for stage in graph.order() {
        let Stage::Delete(id) = stage else { continue };
        let Some(row) = instances.get(id) else {
            continue;
        };
        let mut step = PlannedStep::new(id.path.clone(), &row.type_name);
        step.after = graph.dependencies(stage).map(Stage::to_string).collect();
        step.after
            .retain(|path| *path == id.path || !is_within(&id.path, path));
        if row.placement.retain {
            step.decide(Change::Delete, "retained: only its record is dropped");
        } else if row.is_being_deleted() && row.followup() == Some(Followup::Resolve) {
            step.decide(Change::Blocked, row.reason());
        } else if live_set.is_removed(&id.path) {
            step.decide(Change::Delete, "no longer in the stack");
        } else {
            step.decide(Change::Delete, LEFT_OVER);
        }
        steps.push(step);
    }
    steps
}
