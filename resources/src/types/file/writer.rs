//! The order of a write, and the commands around it.

use std::io;
use std::path::Path;

use blocking::unblock;
use sha2::{Digest, Sha256};
use stepclock::Cx;

use super::State;
use super::destination::Destination;
use super::props::Props;
use crate::command::keeper::Keeper;
use crate::command::{Command, CommandError, shortage};
use crate::render::Rendering;
use crate::resource::{PendingChange, ResourceError, Site};
use crate::text::hex;
use crate::types::local::Strings;
use crate::types::local::program::command_of;

/// Why the old file stays.
pub(super) enum WriteError {
    /// Only other contents can do better.
    Rejected(String),
    /// A later attempt may do better.
    Refused(String),
    /// The task is interrupted, or the state cannot be stored.
    Ended(ResourceError),
}

impl From<ResourceError> for WriteError {
    fn from(error: ResourceError) -> Self {
        Self::Ended(error)
    }
}

impl From<stepclock::Interrupt> for WriteError {
    fn from(interrupt: stepclock::Interrupt) -> Self {
        Self::Ended(interrupt.into())
    }
}

impl From<io::Error> for WriteError {
    fn from(error: io::Error) -> Self {
        Self::Refused(error.to_string())
    }
}

impl WriteError {
    /// A `From` would show this private type in the compiler's hints to every plugin's author.
    pub(super) fn into_error(self) -> ResourceError {
        match self {
            Self::Rejected(reason) | Self::Refused(reason) => ResourceError::new(reason),
            Self::Ended(error) => error,
        }
    }
}

pub(super) struct Writer<'a> {
    cx: &'a Cx,
    site: &'a Site,
    props: &'a Props,
    keeper: Option<&'a Keeper>,
    destination: Destination,
    state: State,
    /// A create that is tried again gets no state, so it keeps its own in the checkpoint.
    is_create: bool,
}

impl<'a> Writer<'a> {
    pub(super) fn new(
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Props,
        keeper: Option<&'a Keeper>,
        state: State,
    ) -> Self {
        Self {
            cx,
            site,
            props,
            keeper,
            destination: Destination::new(site, props),
            state,
            is_create: false,
        }
    }

    pub(super) fn for_create(
        cx: &'a Cx,
        site: &'a Site,
        props: &'a Props,
        keeper: Option<&'a Keeper>,
    ) -> Result<Self, ResourceError> {
        let state = site.last_checkpoint()?.unwrap_or_default();
        Ok(Self {
            is_create: true,
            ..Self::new(cx, site, props, keeper, state)
        })
    }

    pub(super) fn path(&self) -> &Path {
        self.destination.path()
    }

    pub(super) fn into_state(self) -> State {
        self.state
    }

    async fn store_state(&self) -> Result<(), ResourceError> {
        if self.is_create {
            self.site.checkpoint(self.cx, &self.state).await
        } else {
            self.site.publish(self.cx, &self.state).await
        }
    }

    /// Has what a rendering has read from Vault masked, before any file or command can show it.
    pub(super) async fn note_secrets(
        &mut self,
        rendering: &Rendering,
    ) -> Result<(), ResourceError> {
        if !rendering.facts().reads_vault {
            return Ok(());
        }
        self.site
            .mask(self.cx, rendering.secrets().iter().cloned().collect())
            .await?;
        if !std::mem::replace(&mut self.state.has_read_vault, true) {
            if let Some(created) = self.state.created.clone() {
                let destination = self.destination.clone();
                self.cx
                    .io(unblock(move || destination.make_private(&created)))
                    .await??;
            }
            self.store_state().await?;
        }
        Ok(())
    }

    /// Makes `text` the file's contents, unless it is already.
    pub(super) async fn write(
        &mut self,
        change: &PendingChange<'_>,
        text: Vec<u8>,
    ) -> Result<(), WriteError> {
        let (cx, site, props) = (self.cx, self.site, self.props);
        let mut destination = self.destination.clone();
        destination.is_private = self.state.has_read_vault;
        // A thread that was left behind could meet the next write at the same staged file.
        let staged = cx.shield(shortage::unblock(cx, move || destination.stage(&text)));
        let Some(staged) = staged.await?? else {
            return Ok(());
        };
        if let Some(check) = &props.check {
            let check = command(site, self.keeper, "check", check).env("STAGED", staged.path());
            run(cx, site, props, "check", check).await?;
        }
        if let Some(created) = staged
            .creates()
            .filter(|&it| self.state.created.as_deref() != Some(it))
        {
            self.state.created = Some(created.to_owned());
            self.store_state().await?;
        }
        let key = props.on_change.as_ref().map(|line| identity(site, line));
        let owed = async { Ok(change.owe(cx, key.as_deref()).await?) };
        let synced =
            async { Ok::<_, WriteError>(cx.shield(cx.io(unblock(|| staged.sync()))).await??) };
        let (staged, ()) = cx.try_join(synced, owed).await?;
        Ok(cx.shield(cx.io(unblock(|| staged.install()))).await??)
    }
}

pub(super) async fn run_on_change(
    cx: &Cx,
    site: &Site,
    props: &Props,
    keeper: Option<&Keeper>,
) -> Result<(), ResourceError> {
    let Some(line) = &props.on_change else {
        return Ok(());
    };
    let command = command(site, keeper, "on_change", line);
    let ran = run(cx, site, props, "on_change", command).await;
    ran.map_err(WriteError::into_error)
}

fn command(site: &Site, keeper: Option<&Keeper>, property: &str, line: &Strings) -> Command {
    let command = command_of(line, site.is_secret(property)).cwd(site.stack_folder());
    match keeper {
        Some(keeper) => command.attached(keeper, false),
        None => command,
    }
}

/// The same for the same command in the same folder. It is stored, so it must hold no secret.
fn identity(site: &Site, line: &Strings) -> String {
    let folder = site.stack_folder().as_os_str().as_encoded_bytes();
    let mut hasher = Sha256::new_with_prefix(Sha256::digest(folder));
    hasher.update([u8::from(matches!(line, Strings::One(_)))]);
    for word in line.as_slice() {
        hasher.update(Sha256::digest(word));
    }
    hex(&hasher.finalize())
}

/// Runs the command of the property `role`, and logs the end of its output.
async fn run(
    cx: &Cx,
    site: &Site,
    props: &Props,
    role: &str,
    command: Command,
) -> Result<(), WriteError> {
    let ended = cx.timeout(props.command_timeout(), command.run(cx)).await;
    if let Ok(exit) | Err(CommandError::Failed(exit)) = &ended
        && !exit.last_output().is_empty()
    {
        // The command's result stands, whatever becomes of its output.
        let _ = site.log(cx, exit.last_output()).await;
    }
    match (ended, cx.interrupt()) {
        (Ok(_), _) => Ok(()),
        (Err(_), Some(interrupt)) => Err(interrupt.into()),
        (Err(CommandError::Failed(exit)), _) if exit.code().is_some() => {
            Err(WriteError::Rejected(format!("{role} {exit}")))
        }
        (Err(CommandError::Interrupted(_)), _) => {
            let after = humantime::format_duration(props.command_timeout());
            Err(WriteError::Refused(format!(
                "{role} timed out after {after}"
            )))
        }
        (Err(error), _) => Err(WriteError::Refused(format!("{role}: {error}"))),
    }
}
