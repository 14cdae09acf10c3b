//! What the engine lends an action.

use std::fmt;
use std::fs::DirBuilder;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use stepclock::Cx;

use super::host::{Assignment, Entry, Host, Record, restored};
use super::{Health, LogFile, Mailbox, PendingChange, ResourceError};
use crate::sync::lock;
use crate::text::{cannot, masked, printable};

/// The context of one action: the resource's identity, its folders and log, and the means to store
/// its progress.
pub struct Site {
    assignment: Assignment,
    checkpoint: Mutex<Option<Json>>,
    host: Arc<dyn Host>,
}

/// What came before an action.
#[derive(Clone, Copy, Debug, Eq, PartialEq)]
#[non_exhaustive]
pub enum Attempt {
    /// Nothing, or a success.
    First,
    /// An attempt that failed or was given up. This one has a new key.
    Retry,
    /// The engine died during this attempt. Its key and its start time are unchanged.
    AfterCrash,
    /// This attempt was interrupted. Its key is unchanged, and its start time is new.
    AfterInterrupt,
}

impl Site {
    /// A site that `host` serves. The engine makes these, and so does a
    /// [`TestSite`](super::testing::TestSite).
    pub fn new(mut assignment: Assignment, host: Arc<dyn Host>) -> Self {
        Self {
            checkpoint: Mutex::new(assignment.last_checkpoint.take()),
            assignment,
            host,
        }
    }

    /// The resource's path in its stack, such as `workers/1/volume`.
    pub fn name(&self) -> &str {
        &self.assignment.name
    }

    /// 32 random hex digits that this resource keeps until it is deleted. Its replacement gets
    /// others. Label what you make with them, and a delete can always find it.
    ///
    /// It is empty in [`fingerprint`](super::Resource::fingerprint), as is the key.
    pub fn id(&self) -> &str {
        &self.assignment.id
    }

    /// An idempotency key of 32 hex digits, stored before the action began. It is the same after
    /// a crash or an interrupt, and new for each other action and each retry.
    pub fn key(&self) -> &str {
        &self.assignment.key
    }

    /// What came before this action.
    pub fn attempt(&self) -> Attempt {
        self.assignment.attempt
    }

    /// When the action began. A deadline that counts from here survives a crash.
    pub fn began(&self) -> SystemTime {
        self.assignment.began
    }

    /// The folder of the stack file, which paths in properties are relative to.
    pub fn stack_folder(&self) -> &Path {
        &self.assignment.stack_folder
    }

    /// A private folder of this resource's own, made if need be. It is removed when the resource is
    /// deleted.
    ///
    /// # Errors
    ///
    /// If it cannot be made, or the stack's state is only in memory.
    pub async fn own_folder(&self, cx: &Cx) -> Result<&Path, ResourceError> {
        let folder = self.assignment.own_folder.as_deref();
        let folder = folder.ok_or_else(|| {
            ResourceError::new("this type needs a state folder, and the state is only in memory")
        })?;
        let mut builder = DirBuilder::new();
        builder.recursive(true);
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let path = folder.to_owned();
        let made = cx.io(blocking::unblock(move || builder.create(path)));
        made.await?.map_err(cannot("make", folder))?;
        Ok(folder)
    }

    /// The file that `stepclock logs` shows, unless the state is only in memory.
    pub fn log_file(&self) -> Option<&LogFile> {
        self.assignment.log_file.as_ref()
    }

    /// Adds a line to the [log](Self::log_file), if there is one. It works after an interrupt too.
    ///
    /// # Errors
    ///
    /// If the file cannot be written.
    pub async fn log(&self, cx: &Cx, line: impl Into<String>) -> Result<(), ResourceError> {
        let Some(file) = self.log_file() else {
            self.host.log(&line.into());
            return Ok(());
        };
        let copy = file.clone();
        let line = line.into();
        let written = blocking::unblock(move || copy.append_line(&line));
        let written = cx.shield(cx.io(written)).await?;
        Ok(written.map_err(cannot("write", file.path()))?)
    }

    /// Stores how far the action has got, and ends once that is durable. It works after an
    /// interrupt too. The checkpoint is kept until a create or an update succeeds.
    ///
    /// # Errors
    ///
    /// If it cannot be stored, or this is no create, update or delete. The action should then do
    /// no more.
    pub fn checkpoint<'a, T: Serialize + ?Sized>(
        &'a self,
        cx: &'a Cx,
        progress: &T,
    ) -> impl Future<Output = Result<(), ResourceError>> + Send + use<'a, T> {
        let progress = serde_json::to_value(progress);
        async move {
            let progress = progress.map_err(ResourceError::new)?;
            self.store(cx, Record::Checkpoint(progress.clone())).await?;
            *lock(&self.checkpoint) = Some(progress);
            Ok(())
        }
    }

    /// The last [checkpoint](Self::checkpoint), of this action or of one that did not succeed.
    ///
    /// # Errors
    ///
    /// If it is not a `T`.
    pub fn last_checkpoint<T: DeserializeOwned>(&self) -> Result<Option<T>, ResourceError> {
        let kept = lock(&self.checkpoint);
        let progress = kept.as_ref().map(T::deserialize).transpose();
        progress.map_err(|error| ResourceError::new(format!("cannot read the checkpoint: {error}")))
    }

    /// The [`State`](super::Resource::State) that was stored when this call began, if a create has
    /// ever succeeded. So [`recover`](super::Resource::recover) can use it to tell an update from a
    /// create. Only an action and its recovery are given it.
    ///
    /// # Errors
    ///
    /// If it is not a `T`.
    pub fn previous_state<T: DeserializeOwned>(&self) -> Result<Option<T>, ResourceError> {
        self.assignment
            .previous_state
            .clone()
            .map(restored)
            .transpose()
    }

    /// Stores a new [`State`](super::Resource::State), and with it new attributes, before the action
    /// ends. If the action then fails, this is the state that the next update or delete gets.
    ///
    /// # Errors
    ///
    /// If it cannot be stored.
    pub fn publish<'a, T: Serialize + ?Sized>(
        &'a self,
        cx: &'a Cx,
        state: &T,
    ) -> impl Future<Output = Result<(), ResourceError>> + Send + use<'a, T> {
        let state = serde_json::to_value(state).map_err(ResourceError::new);
        async move { self.store(cx, Record::State(state?)).await }
    }

    /// Stores how a [supervised](super::Resource::supervise) resource is doing, for `status` and
    /// for its dependents. A repeat costs nothing.
    ///
    /// # Errors
    ///
    /// If it cannot be stored.
    pub async fn report(&self, cx: &Cx, health: Health) -> Result<(), ResourceError> {
        self.store(cx, Record::Health(health)).await
    }

    /// Begins a change that others have to follow, such as the write of a file. The hooks of other
    /// changes wait a moment for this change, so that all the hooks run together.
    pub fn begin_change(&self) -> PendingChange<'_> {
        PendingChange {
            site: self,
            _hold: self.host.begin_change(),
        }
    }

    /// The mailbox of the handle that a [`Kind::Handle`](super::Kind::Handle) property names.
    ///
    /// # Errors
    ///
    /// If that is no handle of this stack.
    pub fn mailbox(&self, reference: &str) -> Result<Mailbox, ResourceError> {
        self.host.mailbox(reference).ok_or_else(|| {
            ResourceError::new(format!(
                "\"{}\" is not a wait condition handle of this stack",
                printable(&masked(reference))
            ))
        })
    }

    /// This resource's mailbox, which is open from before its create until after its delete.
    ///
    /// # Errors
    ///
    /// If its type is not a [handle](super::Schema::handle), or it has not begun to be created.
    pub fn own_mailbox(&self) -> Result<Mailbox, ResourceError> {
        self.mailbox(self.name())
    }

    /// Takes back the signals with this id, if there are any, so that its conditions wait again.
    ///
    /// # Errors
    ///
    /// If that cannot be stored.
    pub async fn withdraw(&self, cx: &Cx, from: &Mailbox, id: &str) -> Result<(), ResourceError> {
        if !from.has_heard_from(id) {
            return Ok(());
        }
        let entry = Entry::Withdrawal(id.to_owned());
        self.store(cx, Record::Entry(from.clone(), entry)).await
    }

    /// Fills `bytes` from the operating system, or from the seed of an engine that has one.
    ///
    /// # Errors
    ///
    /// If the operating system has no randomness to give.
    pub fn fill_random(&self, bytes: &mut [u8]) -> Result<(), ResourceError> {
        self.host.fill_random(bytes)
    }

    #[cfg(feature = "local")]
    pub(crate) fn is_secret(&self, property: &str) -> bool {
        let secret = &self.assignment.secret_properties;
        secret.iter().any(|name| name == property)
    }

    #[cfg(feature = "local")]
    pub(crate) fn former_paths(&self) -> &[String] {
        &self.assignment.former_paths
    }

    /// As [`own_folder`](Self::own_folder), but it may not exist.
    #[cfg(feature = "local")]
    pub(crate) fn own_path(&self) -> Option<&Path> {
        self.assignment.own_folder.as_deref()
    }

    #[cfg(feature = "local")]
    pub(crate) fn state_folder(&self) -> Option<&Path> {
        self.assignment.state_folder.as_deref()
    }

    #[cfg(feature = "local")]
    pub(crate) fn will_be_supervised(&self) -> bool {
        self.assignment.will_be_supervised
    }

    /// Masks these texts in logs and messages from now on, and returns once that is stored. Use it
    /// for secrets that the type reads by itself. Each call replaces the resource's earlier list.
    ///
    /// # Errors
    ///
    /// If the state cannot be written, or the call is neither an action nor a supervision.
    pub async fn mask(&self, cx: &Cx, secrets: Vec<String>) -> Result<(), ResourceError> {
        self.store(cx, Record::Secrets(secrets)).await
    }

    pub(super) async fn store(&self, cx: &Cx, record: Record) -> Result<(), ResourceError> {
        cx.shield(self.host.store(cx, record)).await
    }
}

impl fmt::Debug for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Site")
            .field("name", &self.name())
            .field("attempt", &self.attempt())
            .finish_non_exhaustive()
    }
}
