//! The runs of one resource's commands: one at a time, each named in a checkpoint before it starts.

use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::{fmt, fs, io};

use serde::{Deserialize, Serialize};
use stepclock::Cx;

use crate::command::keeper::{Job, Keeper, Outcome, Run};
use crate::command::shortage;
use crate::resource::{ResourceError, Site};
use crate::text::cannot;

#[derive(Deserialize, Serialize)]
struct Checkpoint {
    /// The key of the action that the latest run belongs to.
    key: String,
    /// Which of that action's runs it is.
    number: u64,
    /// Whether a run before it began.
    any_began: bool,
    /// Whether it removes what an earlier run has left, so that its success is not the action's.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_cleanup: bool,
}

impl Checkpoint {
    fn folder(&self, home: &Path) -> PathBuf {
        home.join(format!("{}-{}", self.key, self.number))
    }
}

/// What the actions since the last success have run.
pub(super) struct Runs<'a> {
    cx: &'a Cx,
    site: &'a Site,
    latest: Option<Checkpoint>,
}

/// The same, once none of it is running.
pub(super) struct Settled<'a> {
    runs: Runs<'a>,
    pub(super) any_began: bool,
    pub(super) latest: Ending,
    is_cleanup: bool,
}

/// What the latest run has come to. A clean-up counts as unfinished work.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Ending {
    Succeeded,
    Unfinished,
    Unknown,
}

impl<'a> Runs<'a> {
    pub(super) fn of(cx: &'a Cx, site: &'a Site) -> Result<Self, ResourceError> {
        let latest = site.last_checkpoint()?;
        Ok(Self { cx, site, latest })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.latest.is_none()
    }

    /// Whether the latest run is a [clean-up](Settled::for_cleanup).
    pub(super) fn is_cleanup(&self) -> bool {
        self.latest.as_ref().is_some_and(|latest| latest.is_cleanup)
    }

    /// The latest run, if it is this very action's and it began.
    pub(super) async fn own(&self) -> Result<Option<Run>, ResourceError> {
        match &self.latest {
            Some(latest) if latest.key == self.site.key() => self.find(latest).await,
            _ => Ok(None),
        }
    }

    /// Stops whatever is left of the latest run, unless that ended by itself.
    pub(super) async fn settle(self) -> Result<Settled<'a>, ResourceError> {
        let mut any_began = false;
        let mut ending = Ending::Unfinished;
        if let Some(latest) = &self.latest {
            any_began = latest.any_began;
            if let Some(run) = self.find(latest).await? {
                let outcome = run.stop(self.cx).await?;
                any_began |= !matches!(outcome, Outcome::NotStarted(_));
                ending = match outcome {
                    _ if latest.is_cleanup => Ending::Unfinished,
                    Outcome::Ended { exit, .. } if exit.success() => Ending::Succeeded,
                    Outcome::Lost { .. } => Ending::Unknown,
                    _ => Ending::Unfinished,
                };
            }
        }
        Ok(Settled {
            runs: self,
            any_began,
            latest: ending,
            is_cleanup: false,
        })
    }

    async fn find(&self, checkpoint: &Checkpoint) -> Result<Option<Run>, ResourceError> {
        let home = self.cx.shield(self.site.own_folder(self.cx)).await?;
        Ok(Run::find(self.cx, checkpoint.folder(home)).await?)
    }
}

impl Settled<'_> {
    /// The next run removes what an earlier one has left.
    pub(super) fn for_cleanup(mut self) -> Self {
        self.is_cleanup = true;
        self
    }

    pub(super) async fn start(self, keeper: &Keeper, job: &Job) -> Result<Run, ResourceError> {
        let Runs { cx, site, latest } = self.runs;
        let home = site.own_folder(cx).await?;
        let own = latest.as_ref().filter(|latest| latest.key == site.key());
        let next = Checkpoint {
            key: site.key().to_owned(),
            number: own.map_or(1, |own| own.number + 1),
            any_began: self.any_began,
            is_cleanup: self.is_cleanup,
        };
        let folder = next.folder(home);
        let (new, spared) = (folder.clone(), latest.map(|latest| latest.folder(home)));
        let made = shortage::unblock(cx, move || make_room(&new, spared.as_deref()));
        made.await?.map_err(cannot("make", &folder))?;
        site.checkpoint(cx, &next).await?;
        let error = match keeper.start(cx, &folder, job).await {
            Ok(run) => return Ok(run),
            Err(error) => error,
        };
        // The keeper may have begun it all the same.
        match Run::find(cx, folder).await {
            Ok(Some(run)) => Ok(run),
            Ok(None) => Err(error.into()),
            Err(error) => Err(unknown(error)),
        }
    }
}

/// Makes a run's folder, and removes its forerunners but for the one that the checkpoint names.
fn make_room(new: &Path, spared: Option<&Path>) -> io::Result<()> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(new)?;
    for entry in fs::read_dir(new.with_file_name(""))? {
        let path = entry?.path();
        if path != new && Some(path.as_path()) != spared {
            // What stays is tried again next time, and goes with the resource.
            let _ = fs::remove_dir_all(path);
        }
    }
    Ok(())
}

/// Waits for a run. An interrupt stops it.
pub(super) async fn follow(cx: &Cx, mut run: Run) -> Result<Outcome, ResourceError> {
    match run.wait(cx).await {
        Ok(outcome) => Ok(outcome),
        Err(_) if cx.interrupt().is_some() => Ok(run.stop(cx).await?),
        Err(error) => {
            // It may end well, and a later run stops it if it has to.
            run.release();
            Err(unknown(error))
        }
    }
}

/// For an error of ours once a command may have begun. An ordinary failure would be tried again.
pub(super) fn unknown(error: impl fmt::Display) -> ResourceError {
    ResourceError::unknown(format!("outcome unknown: {error}"))
}
