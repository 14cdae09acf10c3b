//! `Local::Command`.

mod props;
mod verdict;

use blocking::unblock;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use stepclock::{Cx, RetryError, retry};

use self::props::Props;
use self::verdict::Verdict;
use super::runs::{Runs, follow, unknown};
use super::signalling::{Sender, Signalling};
use super::{inputs, limit};
use crate::command::keeper::{Keeper, Outcome};
use crate::command::shortage;
use crate::resource::{Previous, Recovered, Resource, ResourceError, Schema, Site, Updated};

/// A deeper value could not be read back from the state.
const MAX_JSON_DEPTH: usize = 64;

pub(super) struct LocalCommand(pub(super) Keeper);

/// The default is that of a command which someone has declared done.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub(super) struct State {
    stdout: Option<String>,
    json: Json,
    /// Whether `creates` has always kept it from running, so that there is nothing to undo.
    never_began: bool,
}

impl Resource for LocalCommand {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        Props::schema()
    }

    async fn create(&self, cx: &Cx, site: &Site, props: Props) -> Result<State, ResourceError> {
        let skipped = State {
            stdout: Some(String::new()),
            never_began: true,
            ..State::default()
        };
        self.run_unless_created(cx, site, &props, skipped).await
    }

    async fn update(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        previous: Previous<Props, State>,
    ) -> Result<Updated<State>, ResourceError> {
        let is_same_work = props.work == previous.props.work
            && Runs::of(cx, site)?.is_empty()
            && fingerprint(cx, site, &props).await? == previous.fingerprint;
        if is_same_work {
            return Ok(Updated::InPlace(previous.state));
        }
        let rerun = self.run_unless_created(cx, site, &props, previous.state);
        rerun.await.map(Updated::InPlace)
    }

    async fn delete(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
        state: Option<State>,
    ) -> Result<(), ResourceError> {
        if let Some(verdict) = rejoin(cx, site, &props).await? {
            match verdict {
                Verdict::Done(_) => return Ok(()),
                Verdict::Again(_) => {}
                Verdict::Halt(error) => return Err(error),
            }
        }
        let settled = Runs::of(cx, site)?.settle().await?;
        let has_begun = settled.any_began || state.is_some_and(|state| !state.never_began);
        let Some(on_delete) = props.on_delete.clone().filter(|_| has_begun) else {
            return Ok(());
        };
        let program = props.work.program.clone().with_command(on_delete);
        let job = program.job(site, |command| command);
        let outcome = follow(cx, settled.start(&self.0, &job).await?).await?;
        Verdict::of(outcome, &props).into_result().map(drop)
    }

    async fn recover(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
    ) -> Result<Recovered<State>, ResourceError> {
        match rejoin(cx, site, &props).await? {
            Some(Verdict::Done(stdout)) => State::of(cx, site, stdout).await.map(Recovered::Done),
            None | Some(Verdict::Again(_)) => Ok(Recovered::Redo),
            Some(Verdict::Halt(error)) if error.is_unknown() => {
                Ok(Recovered::Unknown(error.to_string()))
            }
            Some(Verdict::Halt(error)) => Err(error),
        }
    }

    async fn fingerprint(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
    ) -> Result<Option<String>, ResourceError> {
        fingerprint(cx, site, &props).await
    }

    async fn input_digest(
        &self,
        cx: &Cx,
        site: &Site,
        mut props: Props,
    ) -> Result<Option<String>, ResourceError> {
        props.work.signal = None;
        fingerprint(cx, site, &props).await
    }
}

impl LocalCommand {
    async fn run_unless_created(
        &self,
        cx: &Cx,
        site: &Site,
        props: &Props,
        mut skipped: State,
    ) -> Result<State, ResourceError> {
        if let Some(path) = &props.work.creates {
            // A stray of an earlier run may be half-way through making it.
            let any_began = Runs::of(cx, site)?.settle().await?.any_began;
            let full = site.stack_folder().join(path);
            if cx.io(unblock(move || full.exists())).await? {
                site.log(cx, format!("stepclock: not run, since {path} exists"))
                    .await?;
                skipped.never_began &= !any_began;
                return Ok(skipped);
            }
        }
        let (directory, files) = (site.stack_folder().to_owned(), props.inputs().to_vec());
        shortage::unblock(cx, move || inputs::require(&directory, &files)).await??;

        let ended = retry(props.retry.backoff(), || self.run_once(cx, site, props))
            .when(ResourceError::is_retried)
            .attempts(props.retry.times().saturating_add(1))
            .run(cx)
            .await;
        match ended {
            Ok(stdout) => State::of(cx, site, stdout).await,
            Err(RetryError::Exhausted { last, attempts, .. }) if attempts > 1 => Err(
                ResourceError::new(format!("gave up after {attempts} attempts: {last}")),
            ),
            Err(error) => Err(error.into_inner()),
        }
    }

    async fn run_once(
        &self,
        cx: &Cx,
        site: &Site,
        props: &Props,
    ) -> Result<Option<String>, ResourceError> {
        let settled = Runs::of(cx, site)?.settle().await?;
        let sender = Signalling::begin(props.work.signal.as_ref(), cx, site).await?;
        let job = props.work.program.job(site, |command| {
            let stdin = props.work.stdin.as_deref().into_iter();
            let command = stdin.fold(command, |command, text| command.stdin(text));
            sender.iter().fold(command, Sender::tell)
        });
        let job = job.timeout(limit(props.timeout));
        let outcome = follow(cx, settled.start(&self.0, &job).await?).await?;
        Verdict::of(outcome, props).into_result()
    }
}

/// Sees the run that this action began before a crash or an interrupt to its end, if there is one.
async fn rejoin(cx: &Cx, site: &Site, props: &Props) -> Result<Option<Verdict>, ResourceError> {
    let found = async { Runs::of(cx, site)?.own().await };
    let Some(run) = found.await.map_err(unknown)? else {
        return Ok(None);
    };
    let was_running = run.is_running();
    if was_running {
        cx.note("still running from an earlier run");
    }
    let outcome = follow(cx, run).await?;
    cx.note("");
    let is_stopped = matches!(outcome, Outcome::Stopped | Outcome::Lost { .. });
    Ok(Some(match Verdict::of(outcome, props) {
        // It failed during this run, which makes it this run's failure.
        Verdict::Again(error) if was_running && !is_stopped && props.retry.times() == 0 => {
            Verdict::Halt(error)
        }
        verdict => verdict,
    }))
}

/// The inputs, and the token: a command that signals has to run again for a new handle.
async fn fingerprint(cx: &Cx, site: &Site, props: &Props) -> Result<Option<String>, ResourceError> {
    let (signal, files) = (props.work.signal.as_ref(), props.inputs().to_vec());
    if signal.is_none() && files.is_empty() {
        return Ok(None);
    }
    let mailbox = signal.and_then(|signal| site.mailbox(&signal.handle).ok());
    let directory = site.stack_folder().to_owned();
    let digest = shortage::unblock(cx, move || {
        let token = mailbox.as_ref().map_or("", |mailbox| mailbox.token());
        inputs::digest(&directory, &files, token)
    });
    Ok(Some(digest.await??))
}

impl State {
    async fn of(cx: &Cx, site: &Site, stdout: Option<String>) -> Result<Self, ResourceError> {
        let Some(stdout) = stdout else {
            let mebibytes = Outcome::MAX_STDOUT_BYTES >> 20;
            let remark = format!(
                "stepclock: the output is over {mebibytes} MiB, so stdout and json are null"
            );
            // The command has succeeded, whatever becomes of the remark.
            let _ = site.log(cx, remark).await;
            return Ok(Self::default());
        };
        let text = stdout.strip_prefix('\u{feff}').unwrap_or(&stdout);
        let json = serde_json::from_str(text).ok();
        let json = json.filter(|json| depth(json) <= MAX_JSON_DEPTH);
        Ok(Self {
            stdout: Some(text.trim_end_matches(['\r', '\n']).to_owned()),
            json: json.unwrap_or_default(),
            never_began: false,
        })
    }
}

fn depth(json: &Json) -> usize {
    match json {
        Json::Array(items) => 1 + items.iter().map(depth).max().unwrap_or(0),
        Json::Object(fields) => 1 + fields.values().map(depth).max().unwrap_or(0),
        _ => 0,
    }
}
