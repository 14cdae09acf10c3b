//! A service's process, under a keeper.
//!
//! Each start has a numbered folder in the resource's own, made before its keeper is. So the
//! highest number leads to the only process that can be running, whatever crashed when.

use std::fs;
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use blocking::unblock;
use stepclock::Cx;

use super::State;
use super::policy::{End, Process};
use super::props::Props;
use crate::command::UnixSignal;
use crate::command::keeper::{Keeper, Outcome, Run};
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

/// Dropping it kills the service. [`release`](Self::release) does not.
pub(super) struct Kept<'a> {
    site: &'a Site,
    keeper: &'a Keeper,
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
        keeper: &'a Keeper,
        props: &'a Props,
    ) -> Result<Self, ResourceError> {
        let home = site.own_folder(cx).await?;
        let start = latest_start(cx, home).await?;
        let run = match start {
            0 => None,
            _ => Run::find(cx, home.join(start.to_string())).await?,
        };
        Ok(Self {
            site,
            keeper,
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
        self.run.into_iter().for_each(Run::release);
        result
    }

    fn probe(&self, target: &Target) -> Probe {
        self.props.program.probe(self.site, target.clone())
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
        self.run.iter().for_each(|run| run.signal(signal));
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
        let made = cx.io(unblock(move || make_room(&new))).await?;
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
        self.run = Some(self.keeper.start(cx, folder, &job.service()).await?);
        Ok(())
    }

    async fn until_ready(&mut self, cx: &Cx) -> Result<(), ResourceError> {
        let has_no_process = cfg!(target_os = "linux") && self.state().pid.is_none();
        let (probes, sender) = (&self.probes, self.sender.as_ref());
        let ended = async {
            let account = until_ended(cx, self.run.as_mut()).await?.account;
            Err(ResourceError::new(match has_no_process {
                true => account,
                false => format!("ended before it was ready: {account}"),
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
    let starts = cx.io(unblock(move || starts(&folder))).await?;
    let starts = starts.map_err(cannot("read", home))?;
    Ok(starts.iter().map(|(number, _)| *number).max().unwrap_or(0))
}

/// Makes a start's folder and removes the others. Gives the time, as files are stamped with it.
fn make_room(new: &Path) -> io::Result<SystemTime> {
    fs::DirBuilder::new().mode(0o700).create(new)?;
    for (_, old) in starts(&new.with_file_name(""))? {
        if old != new {
            // What stays is tried again next time, and goes with the resource.
            let _ = fs::remove_dir_all(old);
        }
    }
    new.metadata()?.modified()
}
