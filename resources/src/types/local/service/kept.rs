//! A service's process, under a keeper.
//!
//! Each start has a numbered folder in the resource's own, made before its keeper is. So the
//! highest number leads to the only process that can be running, whatever crashed when.

use std::fs;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use stepclock::Cx;

use super::policy::{End, Process};
use super::props::Props;
use super::{LocalService, State};
use crate::command::keeper::{Outcome, Run};
use crate::command::{UnixSignal, shortage};
use crate::probe::{Probe, Probes, Target};
use crate::resource::{ResourceError, Site};
use crate::text::{cannot, printable};
use crate::types::local::Strings;
use crate::types::local::signalling::{Sender, Signalling};
use crate::wait::{Handle, SignalStatus};

/// How long the check for a stranger may take. One that hangs has not answered.
const PRECHECK_TIMEOUT: Duration = Duration::from_secs(2);

/// Longer than a tick of the clock that stamps files.
const FILE_TICK: Duration = Duration::from_millis(20);

/// How long a service with no `ready` and no `signal` is watched after its start. It is the longer
/// time if its process is busy throughout.
const MIN_START_WATCH: Duration = Duration::from_millis(50);
const MAX_START_WATCH: Duration = Duration::from_millis(500);

/// Dropping it kills the service. [`release`](Self::release) does not.
pub(super) struct Kept<'a> {
    site: &'a Site,
    service: &'a LocalService,
    props: &'a Props,
    home: &'a Path,
    /// The number of the latest start, or 0.
    start: u64,
    run: Option<Run>,
    probes: Probes,
    sender: Option<Sender>,
}

/// Whether the start that `state` names is the latest, and is running. It changes nothing.
pub(super) async fn is_running(cx: &Cx, site: &Site, state: State) -> Result<bool, ResourceError> {
    let home = site.own_folder(cx).await?;
    Ok(latest_start(cx, home).await? == state.start
        && Run::is_running_in(cx, home.join(state.start.to_string())).await?)
}

impl<'a> Kept<'a> {
    pub(super) async fn find(
        cx: &Cx,
        site: &'a Site,
        service: &'a LocalService,
        props: &'a Props,
    ) -> Result<Self, ResourceError> {
        let home = site.own_folder(cx).await?;
        let stored = latest_start(cx, home).await?;
        let (start, run) = match service.started.take(site.id()) {
            // The state folder has been deleted.
            Some((start, run)) if stored == 0 => (start, Some(run)),
            None if stored == 0 => (0, None),
            known => {
                if let Some((_, run)) = known {
                    run.release();
                }
                (stored, Run::find(cx, home.join(stored.to_string())).await?)
            }
        };
        Ok(Self {
            site,
            service,
            props,
            home,
            start,
            run,
            probes: Probes::from_iter([]),
            sender: None,
        })
    }

    /// Lets the service run on, and passes `result` through.
    pub(super) fn release<T>(self, result: T) -> T {
        if let Some(run) = self.run {
            self.service.started.put(self.site.id(), self.start, run);
        }
        result
    }

    fn probe(&self, target: &Target) -> Probe {
        let probe = self.props.program.probe(self.site, target.clone());
        probe.attached(&self.service.keeper)
    }

    /// For a service with nothing to show that it is ready: gives it a moment to fail. An end that a
    /// restart may mend is left to the supervision.
    async fn watch_start(&mut self, cx: &Cx) -> Result<(), ResourceError> {
        let deadline = cx.now() + MAX_START_WATCH;
        let mut pause = MIN_START_WATCH;
        while let Some(run) = &mut self.run {
            match cx.timeout(pause, until_ended(cx, Some(&mut *run))).await {
                Ok(end)
                    if end.could_not_run || (!end.is_clean && !self.props.policy.restarts()) =>
                {
                    return Err(ResourceError::new(end.account));
                }
                Ok(_) => break,
                Err(error) if cx.interrupt().is_some() => return Err(error),
                Err(_) if run.is_idle() || cx.now() >= deadline => break,
                Err(_) => pause = MIN_START_WATCH / 2,
            }
        }
        Ok(())
    }

    /// A target that passes already would let the service pass for ready, whatever it did.
    async fn refuse_strangers(&self, cx: &Cx, targets: &[Target]) -> Result<(), ResourceError> {
        let probes = targets.iter().filter(|target| !target.is_file());
        let probes = probes.map(|target| self.probe(target).attempt_timeout(PRECHECK_TIMEOUT));
        let probes = Probes::from_iter(probes);
        probes.check(cx).await.map_err(ResourceError::new)?;
        match probes.states().iter().find(|state| state.is_ready()) {
            None => Ok(()),
            Some(state) => Err(ResourceError::new(format!(
                "{} passes before the service has started, so something else is answering; \
                 stop that, or give `ready` a target that only this service can meet",
                state.target()
            ))),
        }
    }
}

impl Process for Kept<'_> {
    fn state(&self) -> State {
        State {
            start: self.start,
            pid: self.run.as_ref().and_then(Run::id),
            restarts: None,
        }
    }

    fn awaited(&self) -> String {
        let pending = self.probes.states().into_iter().filter(|it| !it.is_ready());
        let mut pending: Vec<_> = pending.map(|state| state.to_string()).collect();
        if pending.is_empty() {
            pending.push("it has not signalled".into());
        }
        let name = self.site.name();
        format!("{}; see `stepclock logs {name}`", pending.join(", "))
    }

    fn signal(&self, signal: UnixSignal) {
        if let Some(run) = &self.run {
            run.signal(signal);
        }
    }

    async fn launch(&mut self, cx: &Cx) -> Result<(), ResourceError> {
        let props = self.props;
        let targets = props.ready.iter().flat_map(Strings::as_slice);
        let targets: Result<Vec<Target>, _> = targets.map(|text| text.parse()).collect();
        let targets = targets.map_err(ResourceError::new)?;
        self.refuse_strangers(cx, &targets).await?;
        self.sender = Signalling::begin(props.signal.as_ref(), cx, self.site).await?;

        self.start += 1;
        let folder = self.home.join(self.start.to_string());
        let new = folder.clone();
        let made = shortage::unblock(cx, move || make_room(&new)).await?;
        let began = made.map_err(cannot("make", &folder))?;
        if targets.iter().any(Target::is_file) {
            cx.sleep(FILE_TICK).await?;
        }
        self.probes = (targets.iter().map(|it| self.probe(it).newer_than(began))).collect();

        let program = props.program.clone().in_place_of_the_shell();
        let job = program.job(self.site, |command| {
            let command = self.sender.iter().fold(command, Sender::tell);
            (command.stop_signal(props.stop_signal.0)).stop_timeout(props.stop_timeout.0)
        });
        self.run = Some(
            self.service
                .keeper
                .start(cx, folder, &job.service())
                .await?,
        );
        Ok(())
    }

    async fn until_ready(&mut self, cx: &Cx) -> Result<(), ResourceError> {
        let has_no_process = cfg!(target_os = "linux") && self.state().pid.is_none();
        if !has_no_process && self.props.ready.is_none() && self.sender.is_none() {
            return self.watch_start(cx).await;
        }
        let probes = &self.probes;
        let sender = self.sender.as_ref();
        let ended = async {
            let account = until_ended(cx, self.run.as_mut()).await?.account;
            Err(ResourceError::new(if has_no_process {
                account
            } else {
                format!("ended before it was ready: {account}")
            }))
        };
        if has_no_process {
            return ended.await;
        }
        let ready = async {
            if let Err(error) = probes.wait(cx).await {
                let interrupt = error.interrupt().cloned();
                return Err(interrupt.map_or_else(|| ResourceError::new(error), Into::into));
            }
            match sender {
                Some(sender) => until_signalled(cx, sender).await,
                None => Ok(()),
            }
        };
        cx.race(ended, ready).await
    }

    async fn until_ended(&mut self, cx: &Cx) -> Result<End, ResourceError> {
        until_ended(cx, self.run.as_mut()).await
    }

    async fn stop(&mut self, cx: &Cx) -> Result<(), ResourceError> {
        if let Some(run) = self.run.take() {
            run.stop(cx).await?;
        }
        Ok(())
    }
}

async fn until_ended(cx: &Cx, run: Option<&mut Run>) -> Result<End, ResourceError> {
    let outcome = match run {
        Some(run) => run.wait(cx).await,
        None => Ok(Outcome::Stopped),
    };
    let outcome =
        outcome.map_err(|error| cx.interrupt().map_or(error.into(), ResourceError::from))?;
    Ok(End {
        is_clean: matches!(&outcome, Outcome::Ended { exit, .. } if exit.success()),
        // The statuses with which a shell says so.
        could_not_run: matches!(&outcome, Outcome::Ended { exit, .. } if matches!(exit.code(), Some(126 | 127))),
        account: match outcome {
            Outcome::Ended { exit, .. } => exit.to_string(),
            Outcome::NotStarted(reason) => reason,
            Outcome::Lost { .. } => "its keeper died".into(),
            Outcome::Stopped | Outcome::TimedOut { .. } => "it was stopped".into(),
        },
    })
}

async fn until_signalled(cx: &Cx, Sender { mailbox, id }: &Sender) -> Result<(), ResourceError> {
    cx.note("waiting for its signal");
    loop {
        let counts = mailbox.counts().await.map_err(ResourceError::new)?;
        let signals = mailbox.received();
        match signals.get(id) {
            Some(signal) if signal.status() == SignalStatus::Success => return Ok(()),
            Some(signal) if signal.status() == SignalStatus::Failure => {
                let reason = printable(&signal.reason()).into_owned();
                return Err(ResourceError::new(format!(
                    "it signalled a failure: {reason}"
                )));
            }
            _ => mailbox.changed(cx, counts).await?,
        }
    }
}

fn starts(home: &Path) -> io::Result<Vec<(u64, PathBuf)>> {
    let entries = fs::read_dir(home)?.collect::<io::Result<Vec<_>>>()?;
    let numbered =
        |entry: fs::DirEntry| Some((entry.file_name().to_str()?.parse().ok()?, entry.path()));
    Ok(entries.into_iter().filter_map(numbered).collect())
}

async fn latest_start(cx: &Cx, home: &Path) -> Result<u64, ResourceError> {
    let folder = home.to_owned();
    let starts = shortage::unblock(cx, move || starts(&folder)).await?;
    let starts = starts.map_err(cannot("read", home))?;
    Ok(starts.iter().map(|(number, _)| *number).max().unwrap_or(0))
}

/// Makes a start's folder and removes the others. Gives the time, as files are stamped with it.
fn make_room(new: &Path) -> io::Result<SystemTime> {
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(new)?;
    for (_, old) in starts(&new.with_file_name(""))? {
        if old != new {
            // What stays is tried again next time, and goes with the resource.
            let _ = fs::remove_dir_all(old);
        }
    }
    new.metadata()?.modified()
}
