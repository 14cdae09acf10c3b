//! The stored record of one resource, and every change that its status can make.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value as Json;
use stepclock_resources::resource::{Attribute, Data, Map, Schema, Value};

use crate::stack::Immutables;
use crate::state::{Action, Phase, Secrets, Status, Timestamp};

/// A path, and a number that tells a resource from its replacement.
#[derive(Clone, Debug, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
pub(crate) struct InstanceId {
    pub(crate) path: String,
    pub(crate) generation: u32,
}

/// One resource that exists, or may.
///
/// | `applied` | `intent` | It is |
/// |---|---|---|
/// | none | none | a nested stack, or a resource whose properties could not be worked out |
/// | none | some | being created, or left by a create that did not succeed |
/// | some | none | as its last action left it |
/// | some | some | being updated or deleted, or left by such an action that did not succeed |
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Instance {
    #[serde(flatten)]
    pub(crate) id: InstanceId,
    #[serde(rename = "type")]
    pub(crate) type_name: String,
    pub(crate) uid: String,
    status: Status,
    #[serde(default, skip_serializing_if = "is_default")]
    reason: String,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) nested: bool,
    #[serde(flatten)]
    pub(crate) placement: Placement,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) applied: Option<Inputs>,
    #[serde(default, skip_serializing_if = "is_default")]
    #[serde(deserialize_with = "even_null")]
    pub(crate) state: Option<Value>,
    #[serde(default, skip_serializing_if = "is_default")]
    intent: Option<Intent>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) stamp: Option<Stamp>,
    /// The folder in which it was made, if the stack has named another since. A relative one starts
    /// from the folder that holds the state folder.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) made_in: Option<PathBuf>,
    /// Where it was before each of its latest moves, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) former_paths: Vec<FormerPath>,
    /// The number of the request whose `--replace` has made it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) replaced_in: Option<u64>,
    /// Of a group: the number of the member that each entry of its `removal_policies` has named.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) removed_members: BTreeMap<String, usize>,
    /// Of a nested template.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) immutables: Immutables,
    /// The secrets that its type last said it had read. None if it has never read any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) read_secrets: Option<Vec<String>>,
    /// Of a service that a person has stopped: the version of the latest request then. No run for
    /// that request starts it again.
    #[serde(default, skip_serializing_if = "is_default")]
    stopped_in: Option<i64>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct FormerPath {
    pub(crate) path: String,
    /// The number of the request that moved it from there.
    pub(crate) left_in: u64,
}

/// The latest request for which a worker has acted on an instance, or has taken its fingerprint.
///
/// A worker that resumes that request learns from it what was counted and what has failed.
#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Stamp {
    /// Its version.
    pub(crate) request: i64,
    /// Whether this was in the rollback that followed its failure.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_rollback: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) created: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) updated: bool,
}

/// What a declaration says that matters only for deleting, so that a change needs no action.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub(crate) struct Placement {
    /// What it depends on, and what the nested stacks around it do. Sorted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) needs: Vec<InstanceId>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) retain: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) protect: bool,
    /// Whether it is a member that its group has only during a rolling update.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) is_spare: bool,
    /// The folder of the file that declares it, from that of the stack file.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) folder: PathBuf,
}

impl Placement {
    /// Whether it allows the same deletes as the other.
    pub(crate) fn has_policies_of(&self, other: &Self) -> bool {
        self.protect == other.protect && self.retain == other.retain
    }
}

/// All that an action is given.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Inputs {
    pub(crate) props: Map,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) fingerprint: Option<String>,
}

/// An action that has been begun and has not succeeded. The status says which action.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub(crate) struct Intent {
    #[serde(flatten)]
    pub(crate) inputs: Inputs,
    pub(crate) key: String,
    pub(crate) began: Timestamp,
    pub(crate) next: Followup,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) checkpoint: Option<Json>,
}

/// What the next run does about an intent.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Followup {
    /// It asks the type what happened.
    Recover,
    /// It begins a new attempt.
    Retry,
    /// Nothing, until a person has settled it.
    Resolve,
}

/// What a person says of a step that failed, or whose outcome is unknown.
#[derive(Clone, Copy, Debug, Deserialize, Eq, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Resolution {
    /// The next run may try it again.
    Retry,
    /// It took effect. A resource that was being created has null for every attribute.
    Done,
    /// Drop the record of the resource, and delete nothing.
    Forget,
}

impl Instance {
    /// The record of a resource for which nothing has been begun.
    pub(crate) fn new(id: InstanceId, type_name: &str, uid: String) -> Self {
        Self {
            id,
            type_name: type_name.to_owned(),
            uid,
            status: Action::Create.at(Phase::InProgress),
            reason: String::new(),
            nested: false,
            placement: Placement::default(),
            applied: None,
            state: None,
            intent: None,
            stamp: None,
            made_in: None,
            former_paths: Vec::new(),
            replaced_in: None,
            removed_members: BTreeMap::new(),
            immutables: Immutables::default(),
            read_secrets: None,
            stopped_in: None,
        }
    }

    pub(crate) fn status(&self) -> Status {
        self.status
    }

    pub(crate) fn phase(&self) -> Phase {
        self.status.phase
    }

    pub(crate) fn is_complete(&self) -> bool {
        self.status.is_complete()
    }

    pub(crate) fn reason(&self) -> &str {
        &self.reason
    }

    pub(crate) fn intent(&self) -> Option<&Intent> {
        self.intent.as_ref()
    }

    /// The inputs of its latest action, whether or not that succeeded.
    pub(crate) fn latest_inputs(&self) -> Option<&Inputs> {
        let attempted = self.intent.as_ref().map(|intent| &intent.inputs);
        attempted.or(self.applied.as_ref())
    }

    pub(crate) fn has_secret_input(&self) -> bool {
        let inputs = self
            .applied
            .iter()
            .chain(self.intent().map(|it| &it.inputs));
        inputs
            .flat_map(|it| it.props.values())
            .any(Value::has_secret)
            || self.read_secrets.is_some()
    }

    /// Whether no run may delete or replace it. What was never made has nothing to protect.
    pub(crate) fn is_protected(&self) -> bool {
        self.placement.protect && (self.nested || self.applied.is_some())
    }

    /// Whether its create has succeeded.
    pub(crate) fn was_created(&self) -> bool {
        let is_walked = self.is_complete() || self.status.action != Action::Create;
        self.applied.is_some() || (self.nested && is_walked)
    }

    /// The properties that it has, and those that it is getting.
    pub(crate) fn props_mut(&mut self) -> impl Iterator<Item = &mut Map> {
        let intended = self.intent.as_mut().map(|intent| &mut intent.inputs);
        let inputs = self.applied.as_mut().into_iter().chain(intended);
        inputs.map(|inputs| &mut inputs.props)
    }

    /// What applying inputs to it would be.
    pub(crate) fn next_action(&self) -> Action {
        match self.applied {
            Some(_) => Action::Update,
            None => Action::Create,
        }
    }

    pub(crate) fn followup(&self) -> Option<Followup> {
        self.intent.as_ref().map(|intent| intent.next)
    }

    /// Whether it has a delete that has begun and not succeeded.
    pub(crate) fn is_being_deleted(&self) -> bool {
        self.status.action == Action::Delete
    }

    /// Gives it an intent. The checkpoint of an earlier one is kept.
    pub(crate) fn intend(&mut self, action: Action, inputs: Inputs, key: String, began: Timestamp) {
        let checkpoint = self.intent.take().and_then(|earlier| earlier.checkpoint);
        self.intent = Some(Intent {
            inputs,
            key,
            began,
            next: Followup::Recover,
            checkpoint,
        });
        self.status.action = action;
        self.stopped_in = None;
    }

    /// Records that the intended action is about to be called. With no time, it keeps the old one.
    pub(crate) fn begin(&mut self, began: Option<Timestamp>, reason: &str) {
        if let (Some(intent), Some(began)) = (&mut self.intent, began) {
            intent.began = began;
        }
        self.stopped_in = None;
        self.set_unfinished(Phase::InProgress, Followup::Recover, reason);
    }

    pub(crate) fn set_checkpoint(&mut self, checkpoint: Json) {
        if let Some(intent) = &mut self.intent {
            intent.checkpoint = Some(checkpoint);
        }
    }

    /// Changes the properties with which a failed delete is tried again.
    pub(crate) fn set_intended_props(&mut self, props: Map) {
        if let Some(intent) = &mut self.intent {
            intent.inputs.props = props;
        }
    }

    /// Records that the intended action has not succeeded, and what the next run does about it.
    pub(crate) fn set_unfinished(&mut self, phase: Phase, next: Followup, reason: &str) {
        self.set_status(self.status.action.at(phase), reason);
        if let Some(intent) = &mut self.intent {
            intent.next = next;
        }
    }

    /// Records that a person has to resolve the intended action, and tells them how.
    pub(crate) fn await_resolve(&mut self, phase: Phase, why: &str) {
        let reason = format!(
            "{why}; it will not be run again until you settle it: \
             stepclock resolve {} --retry, --done or --forget",
            self.id.path
        );
        self.set_unfinished(phase, Followup::Resolve, &reason);
    }

    /// Records that the action under way succeeded.
    pub(crate) fn complete(&mut self) {
        if let Some(intent) = self.intent.take() {
            self.applied = Some(intent.inputs);
        }
        self.set_status(self.status.action.at(Phase::Complete), "");
    }

    /// Records that it failed with no action, since its inputs could not be worked out.
    pub(crate) fn refuse(&mut self, reason: &str) {
        self.set_status(self.next_action().at(Phase::Failed), reason);
    }

    /// How it is shown when a run may not delete it, for this reason.
    pub(crate) fn with_refused_delete(&self, reason: &str) -> Self {
        let mut shown = self.clone();
        shown.set_status(Action::Delete.at(Phase::Failed), reason);
        shown
    }

    /// Leaves it as a failed update would, for `resolve` or `up` to try again.
    pub(crate) fn give_up(&mut self, key: String, now: Timestamp, reason: &str) {
        if let (None, Some(applied)) = (&self.intent, &self.applied) {
            self.intend(Action::Update, applied.clone(), key, now);
        }
        self.status.action = self.next_action();
        self.set_unfinished(Phase::Failed, Followup::Retry, reason);
    }

    /// Records what its supervision says of it. Being ready completes a failed update.
    pub(crate) fn set_health(&mut self, phase: Phase, reason: &str) {
        if phase == Phase::Complete {
            self.complete();
        }
        self.set_status(Action::Update.at(phase), reason);
    }

    /// Records that it no longer runs.
    pub(crate) fn stop(&mut self, reason: &str) {
        self.set_status(Action::Update.at(Phase::Stopped), reason);
    }

    /// Records that it is to stay stopped until a request after this one.
    pub(crate) fn keep_stopped(&mut self, request: i64) {
        self.stopped_in = Some(request);
    }

    /// Takes back [`keep_stopped`](Self::keep_stopped).
    pub(crate) fn let_start(&mut self) {
        self.stopped_in = None;
    }

    /// Whether a person has stopped it, and no request after this one has come since.
    pub(crate) fn stays_stopped(&self, request: i64) -> bool {
        self.stopped_in.is_some_and(|latest| latest >= request)
    }

    /// Whether a person has stopped it, and nothing has started it since.
    pub(crate) fn was_stopped_by_hand(&self) -> bool {
        self.stopped_in.is_some()
    }

    /// Records that a person has stopped it after a start that did not succeed. It keeps its intent,
    /// for whatever starts it next. Says whether that changes the record.
    pub(crate) fn stop_unfinished(&mut self) -> bool {
        let before = self.status;
        match (self.followup(), self.status.action, self.phase()) {
            (Some(Followup::Recover | Followup::Retry), Action::Update, _) => self.stop(""),
            (Some(next), Action::Create, Phase::InProgress) => {
                self.set_unfinished(Phase::Interrupted, next, "it was stopped");
            }
            _ => {}
        }
        self.status != before
    }

    /// Whether it has been created, and a later action has failed and may be tried again.
    pub(crate) fn has_failed_update(&self) -> bool {
        self.status == Action::Update.at(Phase::Failed) && self.followup() == Some(Followup::Retry)
    }

    /// Gives it the status of its last event. Its record is then removed.
    pub(crate) fn set_deleted(&mut self, reason: &str) {
        self.set_status(Action::Delete.at(Phase::Complete), reason);
    }

    /// Records how the walk over a nested stack's resources is going. One that was complete stays
    /// so until something in it fails.
    pub(crate) fn set_nested_phase(&mut self, phase: Phase, reason: &str) {
        if !self.is_complete() {
            self.set_status(self.status.action.at(phase), reason);
        } else if phase == Phase::Failed {
            self.set_status(Action::Update.at(phase), reason);
        }
    }

    /// How it is shown while one of its hooks fails.
    pub(crate) fn with_failed_hook(&self, reason: &str) -> Self {
        let mut shown = self.clone();
        shown.set_status(Action::Update.at(Phase::Failed), reason);
        shown
    }

    /// How it is shown when a run cannot touch it, for this reason.
    pub(crate) fn with_reason(&self, reason: &str) -> Self {
        let mut shown = self.clone();
        shown.set_status(self.status, reason);
        shown
    }

    /// What is left of it after `resolve`.
    pub(crate) fn resolved(mut self, resolution: Resolution) -> Option<Self> {
        match (resolution, self.status.action) {
            (Resolution::Forget, _) | (Resolution::Done, Action::Delete) => return None,
            (Resolution::Done, _) => {
                self.complete();
                self.reason = "marked as done by `resolve`".into();
            }
            (Resolution::Retry, _) => {
                let reason = "marked for a retry by `resolve`";
                self.set_unfinished(Phase::Failed, Followup::Retry, reason);
            }
        }
        Some(self)
    }

    fn set_status(&mut self, status: Status, reason: &str) {
        self.status = status;
        reason.clone_into(&mut self.reason);
    }

    /// Keeps a state, with the fields marked that the schema says are secret.
    pub(crate) fn set_state(&mut self, schema: &Schema, state: Json) {
        let declared = || schema.attributes().iter().chain(schema.reference_field());
        let has_secrets = |it: &Attribute| it.is_secret() || it.secret_keys_property().is_some();
        let state = Value::from(state);
        self.state = Some(match state.data() {
            Data::Map(fields) if declared().any(has_secrets) => {
                let mark = |(key, value): (&'_ str, &Value)| {
                    let attributes = declared().filter(|it| it.name() == key);
                    (
                        key.to_owned(),
                        attributes.fold(value.clone(), |value, it| self.marked(it, value)),
                    )
                };
                fields.iter().map(mark).collect::<Map>().into()
            }
            _ => state,
        });
    }

    /// The value of an attribute, with the parts marked that are secret.
    fn marked(&self, attribute: &Attribute, value: Value) -> Value {
        let listed = attribute
            .secret_keys_property()
            .and_then(|name| self.latest_inputs()?.props.get(name));
        match (listed, value.as_map()) {
            (Some(listed), Some(entries)) if !attribute.is_secret() => {
                let is_listed = |key| listed.parts().any(|it| it.as_str() == Some(key));
                let entries = entries
                    .iter()
                    .map(|(key, part)| (key, part.clone().secret_if(is_listed(key))));
                entries.collect::<Map>().into()
            }
            _ => value.secret_if(attribute.is_secret()),
        }
    }

    pub(crate) fn reference(&self, schema: &Schema) -> Value {
        match schema.reference_field() {
            Some(field) => self.field(field),
            None => self.id.path.as_str().into(),
        }
    }

    pub(crate) fn attributes(&self, schema: &Schema) -> Map {
        let attributes = schema.attributes().iter();
        attributes.map(|a| (a.name(), self.field(a))).collect()
    }

    fn field(&self, attribute: &Attribute) -> Value {
        let fields = self.state.as_ref().and_then(Value::as_map);
        let value = fields.and_then(|fields| fields.get(attribute.name()));
        let mut props = self.applied.iter().flat_map(|inputs| inputs.props.values());
        let value = value.cloned().unwrap_or_default();
        let inherits = props.any(Value::has_secret) || self.shows_read_secret(&value);
        value.secret_if(inherits && !attribute.is_never_secret())
    }

    fn shows_read_secret(&self, value: &Value) -> bool {
        let Some(secrets) = &self.read_secrets else {
            return false;
        };
        let json = value.reveal().to_string();
        Secrets::read(secrets).mask(&json) != json
    }
}

pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A state of `()` is stored as null, and is a state all the same.
fn even_null<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Value>, D::Error> {
    Value::deserialize(deserializer).map(Some)
}
