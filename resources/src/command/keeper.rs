//! Commands that outlive the program that started them.
//!
//! A *keeper* is a small process, in a session of its own, that runs a [`Job`]. It adopts the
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

mod attached;
mod capacity;
mod claim;
mod folder;
mod identity;
mod job;
mod launcher;
mod log;
mod outcome;
mod printed;
mod reuse;
mod run;
mod script;
mod serve;
mod service;
pub(crate) mod stdout;
mod strays;

use std::io;
use std::path::PathBuf;
#[cfg(feature = "render")]
use std::process::{ChildStdin, ChildStdout};
use std::sync::{Arc, OnceLock};

use futures_lite::future::{or, pending};
use stepclock::{Cx, Permit};

pub(crate) use self::attached::Attachment;
use self::capacity::Capacity;
use self::folder::Folder;
pub use self::job::Job;
use self::launcher::Launcher;
pub use self::outcome::Outcome;
#[cfg(feature = "local")]
pub(crate) use self::printed::printed_flag;
use self::reuse::{Connection, Pool};
#[cfg(feature = "local")]
pub(crate) use self::run::Peek;
pub use self::run::Run;
use self::run::Unclaimed;
use super::shortage::Shortage;
use super::{Command, CommandError};

#[cfg(feature = "render")]
const ROLE_VARIABLE: &str = "STEPCLOCK_KEEPER_ROLE";

/// Starts keepers.
#[derive(Clone, Debug)]
pub struct Keeper {
    launcher: Arc<Launcher>,
    /// It is worked out at the first start, by when the program has raised its limits.
    capacity: Arc<OnceLock<Capacity>>,
    pool: Option<Arc<Pool>>,
}

impl Keeper {
    /// Keepers that are started by `launcher`, a command that calls [`serve`](Self::serve).
    pub fn new(launcher: Command) -> Self {
        Self {
            launcher: Arc::new(Launcher::new(launcher)),
            capacity: Arc::default(),
            pool: None,
        }
    }

    /// Lets a keeper take another job, if its command has ended by itself and left no process behind.
    /// Many short commands then run sooner. A keeper that gets no job within a second exits.
    ///
    /// A reused keeper has the variables, the working folder and the user that this process had when
    /// it started that keeper, so do not change them. If a command changes its keeper, as `renice`
    /// can, later commands inherit that change. Keepers are reused only on Linux, and only if the
    /// launcher starts this very program.
    pub fn with_reuse(mut self) -> Self {
        self.pool = Some(Arc::default());
        self
    }

    /// Starts `job` under a keeper, which has `folder` to itself.
    ///
    /// The folder must exist and be empty, and its name must never have served another run. Store
    /// the name before the call, so that the command can be found after any crash.
    ///
    /// If the limits on descriptors, processes or memory allow no more commands, it waits its turn.
    ///
    /// # Errors
    ///
    /// If the keeper does not start, or the task is interrupted before it has. A command that does
    /// not start is an [`Outcome`]. After an error, only [`Run::find`] can tell that nothing began.
    pub async fn start(&self, cx: &Cx, folder: impl Into<PathBuf>, job: &Job) -> io::Result<Run> {
        let folder = Folder(folder.into());
        let capacity = self.capacity();
        // A service does not end, so no turn would come of waiting for it.
        let mut turn = None;
        if !job.is_service {
            turn = Some(capacity.turn_to_run(cx).await?);
        }
        let _starting = capacity.turn_to_start(cx).await?;

        // The job goes through standard input, since it may hold secrets.
        let line = job.encode(&folder.0)?;
        let unclaimed = Unclaimed::new(folder.0.clone());
        let mut failures = 0;
        let complaint = loop {
            let pool = self.pool_for(job);
            if let Some(pool) = pool
                && pool.offer(cx, &folder, &line).await?
            {
                break String::new();
            }
            let complaint = self.launch(cx, &line, pool).await?;
            match Shortage::named_in(&complaint).filter(|_| folder.is_unclaimed()) {
                Some(shortage) => shortage.pause(cx, failures).await?,
                None => break complaint,
            }
            failures = failures.saturating_add(1);
        };
        unclaimed.disarm();
        match Run::find(cx, folder.0).await? {
            Some(run) => Ok(run.holding(turn)),
            None if complaint.is_empty() => Err(did_not_start("it ended without a word")),
            None => Err(did_not_start(complaint)),
        }
    }

    /// Makes this process the keeper of the job on its standard input, until that has ended
    /// and no other [follows](Self::with_reuse).
    ///
    /// It takes over the process: it leaves the session, handles Unix signals, and adopts orphans.
    ///
    /// # Errors
    ///
    /// If there is no job, or its folder cannot be used. Print the error on standard error.
    pub fn serve() -> io::Result<()> {
        #[cfg(feature = "render")]
        if std::env::var_os(ROLE_VARIABLE).is_some_and(|it| it == crate::render::isolated::ROLE) {
            return crate::render::isolated::serve();
        }
        serve::serve()
    }

    /// Starts the keeper's program for another job than keeping a command. Gives its input and its
    /// output, and a value that reaps it. It blocks.
    #[cfg(feature = "render")]
    pub(crate) fn spawn_as(
        &self,
        role: &str,
    ) -> io::Result<(impl Sized + use<>, ChildStdin, ChildStdout)> {
        super::launch::piped(&self.launcher.command().env(ROLE_VARIABLE, role))
    }

    /// Once the program's file has been replaced, every job gets a new keeper, of the new version.
    fn pool_for(&self, job: &Job) -> Option<&Pool> {
        let pool = self.pool.as_deref()?;
        (!job.is_service && self.launcher.starts_this_program()).then_some(pool)
    }

    /// Keepers whose commands last long must not hold every place.
    fn place_in(&self, pool: &Pool) -> Option<Permit> {
        self.capacity().place_for_reuse().or_else(|| {
            pool.remove_oldest();
            self.capacity().place_for_reuse()
        })
    }

    fn capacity(&self) -> &Capacity {
        self.capacity.get_or_init(Capacity::of_this_process)
    }

    /// Starts a keeper, and gives what it has printed by the time it has started its command, or ended.
    async fn launch(&self, cx: &Cx, job: &[u8], pool: Option<&Pool>) -> io::Result<String> {
        let mut launcher = self.launcher.command();
        launcher.has_own_group = false;
        let place = pool.and_then(|pool| self.place_in(pool));
        let (connection, socket) = place.and_then(|it| Connection::new(it).ok()).unzip();
        match socket {
            Some(socket) => launcher.stdin_socket = Some(Arc::new(socket)),
            None => launcher = launcher.stdin(job),
        }
        let mut keeper = launcher.spawn(cx).await.map_err(|error| match error {
            CommandError::Interrupted(interrupt) => interrupt.into(),
            error => did_not_start(error),
        })?;
        // A keeper that is killed leaves no record. One that is ordered to kill does.
        keeper.spare();
        let send = async {
            if let Some(connection) = &connection {
                // The keeper reports a job that is cut off.
                let _ = connection.send(job).await;
            }
            pending().await
        };
        let complaint = cx.shield(or(keeper.until_silent(cx), send)).await?;
        let process_id = keeper.id();
        keeper.release(cx).await?;
        if let Some((pool, connection)) = pool.zip(connection) {
            pool.add(connection, process_id);
        }
        Ok(complaint)
    }
}

fn did_not_start(reason: impl std::fmt::Display) -> io::Error {
    io::Error::other(format!("the keeper did not start: {reason}"))
}
