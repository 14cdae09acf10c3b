//! Commands that outlive the program that started them.
//!
//! A *keeper* is a small process, in a session of its own, that runs one [`Job`]. It adopts the
//! command's orphans, writes its log, enforces its timeout, and records its [`Outcome`] in a folder.
//! Whoever knows that folder can [find](Run::find) the run again: running, ended, or never begun.
//!
//! The keeper is the calling program itself, started with an argument that leads its `main` to
//! [`Keeper::serve`].
//!
//! ```no_run
//! use stepclock::TaskRunner;
//! use stepclock_resources::command::Command;
//! use stepclock_resources::command::keeper::{Job, Keeper};
//!
//! if std::env::args().nth(1).as_deref() == Some("keeper") {
//!     return Keeper::serve();
//! }
//! let keeper = Keeper::new(Command::new(std::env::current_exe()?).arg("keeper"));
//! let job = Job::new(Command::shell("./migrate.sh"));
//! let outcome = TaskRunner::new(async |cx| {
//!     std::fs::create_dir("run-1")?;
//!     keeper.start(cx, "run-1", &job).await?.wait(cx).await
//! })
//! .run()?;
//! # Ok::<(), std::io::Error>(())
//! ```

mod folder;
mod job;
mod outcome;
mod run;
mod script;
mod serve;
mod strays;

use std::io;
use std::path::PathBuf;

use stepclock::Cx;

pub use self::job::Job;
pub use self::outcome::Outcome;
pub use self::run::Run;
use self::run::Unclaimed;
use super::{Command, CommandError, Output};

/// Starts keepers.
#[derive(Clone, Debug)]
pub struct Keeper {
    launcher: Command,
}

impl Keeper {
    /// Keepers that are started by `launcher`, a command that calls [`serve`](Self::serve).
    pub fn new(mut launcher: Command) -> Self {
        launcher.has_own_group = false;
        Self {
            launcher: launcher.output(Output::Capture),
        }
    }

    /// Starts `job` under a new keeper, which has `folder` to itself.
    ///
    /// The folder must exist and be empty, and its name must never have served another run. Store
    /// the name before the call, and no crash can leave a command that is not to be found.
    ///
    /// # Errors
    ///
    /// If the keeper does not start, or the task is interrupted already. A command that does not
    /// start is an [`Outcome`].
    pub async fn start(&self, cx: &Cx, folder: impl Into<PathBuf>, job: &Job) -> io::Result<Run> {
        let folder = folder.into();
        // The job goes through a pipe, since it may hold secrets.
        let launcher = self.launcher.clone().stdin(job.encode(&folder)?);
        let unclaimed = Unclaimed::new(folder.clone());
        let mut keeper = launcher.spawn(cx).await.map_err(into_io)?;
        cx.shield(async {
            // A keeper that is killed leaves no record. One that is ordered to kill does.
            keeper.spare();
            // It closes its output once it has claimed the folder and started the command.
            let complaint = keeper.until_silent(cx).await?;
            keeper.release(cx).await?;
            let found = Run::find(cx, folder).await?;
            unclaimed.disarm();
            found.ok_or_else(|| {
                let reason = match complaint.as_str() {
                    "" => "it ended without a word",
                    complaint => complaint,
                };
                io::Error::other(format!("the keeper did not start: {reason}"))
            })
        })
        .await
    }

    /// Makes this process the keeper of the job on its standard input, until that has ended.
    ///
    /// It takes over the process: it leaves the session, handles Unix signals, and adopts orphans.
    ///
    /// # Errors
    ///
    /// If there is no job, or its folder cannot be used. Print the error on standard error.
    pub fn serve() -> io::Result<()> {
        serve::serve()
    }
}

fn into_io(error: CommandError) -> io::Error {
    match error {
        CommandError::Interrupted(interrupt) => interrupt.into(),
        error => io::Error::other(format!("the keeper did not start: {error}")),
    }
}
