//! A service's process, under a keeper.

use std::path::Path;
use std::time::{Duration, SystemTime};

use stepclock::Cx;

use super::policy::{End, Process};
use super::props::Props;
use super::{LocalService, State, starts};
use crate::command::keeper::{Job, Outcome, Run, printed_flag};
use crate::command::{UnixSignal, shortage};
use crate::probe::{Probe, ProbeError, Probes, Target};
use crate::resource::{ResourceError, Site};
use crate::text::{cannot, printable};
use crate::types::local::program::{Environment, command_of};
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
    /// These are known only of a start that this value has made.
    started_at: Option<SystemTime>,
    env_digest: Option<String>,
    last_exit: Option<String>,
}

impl<'a> Kept<'a> {
    pub(super) async fn find(
        cx: &Cx,
        site: &'a Site,
        service: &'a LocalService,
        props: &'a Props,
    ) -> Result<Self, ResourceError> {
        let home = site.own_folder(cx).await?;
        let stored = starts::latest(cx, home).await?;
        let (start, run) = match service.started.take(site.id()) {
            // The state folder has been deleted.
            Some((start, run)) if stored == 0 => (start, Some(run)),
            None if stored == 0 => (0, None),
            known => {
                if let Some((_, run)) = known {
                    run.release();
                }
                (stored, Run::find(cx, starts::folder(home, stored)).await?)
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
            started_at: None,
            env_digest: None,
            last_exit: None,
        })
    }

    /// Lets the service run on, and passes `result` through.
    pub(super) fn release<T>(self, result: T) -> T {
        if let Some(run) = self.run {
            self.service.started.put(self.site.id(), self.start, run);
        }
        result
    }

    fn probe(&self, environment: &Environment, target: Target) -> Probe {
        environment.probe(target).attached(&self.service.keeper)
    }

    fn job(&self, environment: &Environment) -> Job {
        let props = self.props;
        let program = props.program.clone().in_place_of_the_shell();
        let job = program.job(self.site, environment, |mut command| {
            if let Some(sender) = &self.sender {
                command = Sender::tell(command, sender);
            }
            if props.stdin_open {
                command = command.stdin_open();
            }
            command
                .stop_signal(props.stop_signal.0)
                .stop_timeout(props.stop_timeout.0)
        });
        let stop_command = props.stop_command.as_ref().map(|words| {
            environment
                .surroundings
                .apply(command_of(words, self.site.is_secret("stop_command")))
        });
        job.service().stop_command(stop_command)
    }

    /// For a service with nothing to show that it is ready: gives it a moment to fail. An end that a
    /// restart may mend is left to the supervision.
    async fn watch_start(&mut self, cx: &Cx) -> Result<(), ResourceError> {
        let deadline = cx.now() + MAX_START_WATCH;
        let mut pause = MIN_START_WATCH;
        while let Some(run) = &mut self.run {
            match cx.timeout(pause, until_ended(cx, Some(&mut *run))).await {
                Ok(end) if end.cannot_run || (!end.is_clean && !self.props.policy.restarts()) => {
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
    async fn refuse_strangers(
        &self,
        cx: &Cx,
        environment: &Environment,
        targets: &[Target],
    ) -> Result<(), ResourceError> {
        let probes = targets.iter().filter(|target| !target.is_file());
        let probes = probes.map(|target| {
            self.probe(environment, target.clone())
                .attempt_timeout(PRECHECK_TIMEOUT)
        });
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
            started_at: self.started_at,
            env_digest: self.env_digest.clone(),
            last_exit: self.last_exit.clone(),
            ..State::default()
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
        let environment = props.program.environment(cx, self.site).await?;
        let (texts, targets) = props.ready_targets()?;
        self.refuse_strangers(cx, &environment, &targets).await?;
        self.sender = Signalling::begin(props.signal.as_ref(), cx, self.site).await?;

        self.start += 1;
        let folder = starts::folder(self.home, self.start);
        let new = folder.clone();
        let made = shortage::unblock(cx, move || starts::make_room(&new)).await?;
        let began = made.map_err(cannot("make", &folder))?;
        if targets.iter().any(Target::is_file) {
            cx.sleep(FILE_TICK).await?;
        }
        let printed = texts.iter().enumerate();
        let printed =
            printed.map(|(number, text)| Target::printed(text, printed_flag(&folder, number)));
        let probe = |target| self.probe(&environment, target).newer_than(began);
        self.probes = targets.into_iter().chain(printed).map(probe).collect();

        let job = self.job(&environment).await_texts(texts);
        self.started_at = Some(cx.wall_time());
        self.env_digest = environment.digest;
        self.run = Some(self.service.keeper.start(cx, folder, &job).await?);
        Ok(())
    }

    async fn until_ready(&mut self, cx: &Cx) -> Result<(), ResourceError> {
        let has_no_process = cfg!(target_os = "linux") && self.state().pid.is_none();
        if has_no_process {
            return Err(ResourceError::new(self.until_ended(cx).await?.account));
        }
        if self.props.ready.is_none() && self.sender.is_none() {
            return self.watch_start(cx).await;
        }
        let probes = &self.probes;
        let sender = self.sender.as_ref();
        let ended = async {
            let end = until_ended(cx, self.run.as_mut()).await?;
            self.last_exit = Some(end.headline);
            Err(ResourceError::new(format!(
                "ended before it was ready: {}",
                end.account
            )))
        };
        let ready = async {
            probes.wait(cx).await.map_err(probe_error)?;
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
    Ok(match outcome {
        Outcome::Ended { exit, .. } => End {
            is_clean: exit.success(),
            // With these statuses, a shell says that it cannot run the program.
            cannot_run: exit.has_detached || matches!(exit.code(), Some(126 | 127)),
            headline: exit.headline(),
            account: exit.to_string(),
        },
        Outcome::NotStarted(reason) => End::failure(reason),
        Outcome::Lost { .. } => End::failure("its keeper died"),
        Outcome::Stopped | Outcome::TimedOut { .. } => End::failure("it was stopped"),
    })
}

pub(super) fn probe_error(error: ProbeError) -> ResourceError {
    let interrupt = error.interrupt().cloned();
    interrupt.map_or_else(|| ResourceError::new(error), Into::into)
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
