//! `Local::Command`.

mod props;

use blocking::unblock;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;
use stepclock::Cx;

use self::props::Props;
use super::runs::{Runs, follow};
use super::signalling::{Sender, Signalling};
use super::verdict::Verdict;
use super::{inputs, limit, output};
use crate::command::keeper::{Keeper, Outcome};
use crate::command::shortage;
use crate::resource::{
    Previous, Recovered, Resource, ResourceError, Schema, Site, Surroundings, Updated,
};

/// Linux takes no variable over 128 KiB.
const MAX_VARIABLE_BYTES: usize = 100_000;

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
        if let Some(verdict) = props.attempts.rejoin(cx, site).await? {
            match verdict {
                Verdict::Done(_) => return Ok(()),
                Verdict::Again(_) => {}
                Verdict::Halt(error) => return Err(error),
            }
        }
        let settled = Runs::of(cx, site)?.settle().await?;
        let has_begun = settled.any_began || state.as_ref().is_some_and(|state| !state.never_began);
        let Some(on_delete) = props.on_delete.clone().filter(|_| has_begun) else {
            return Ok(());
        };
        let program = props.work.program.clone().with_command(on_delete);
        let stdout = state.and_then(|state| state.stdout);
        let stdout = stdout.filter(|text| text.len() <= MAX_VARIABLE_BYTES && !text.contains('\0'));
        let environment = program.environment(cx, site).await?;
        let job = program.job(site, &environment, |command| match stdout {
            Some(text) => command.env("STEPCLOCK_STDOUT", text),
            None => command,
        });
        let outcome = follow(cx, settled.start(&self.0, &job).await?).await?;
        Verdict::of(outcome, props.attempts).into_result().map(drop)
    }

    async fn recover(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
    ) -> Result<Recovered<State>, ResourceError> {
        let Some(verdict) = props.attempts.rejoin(cx, site).await? else {
            return Ok(Recovered::Redo);
        };
        Ok(match verdict.into_recovered()? {
            Recovered::Done(stdout) => Recovered::Done(State::of(cx, site, stdout).await?),
            Recovered::Redo => Recovered::Redo,
            Recovered::Unknown(reason) => Recovered::Unknown(reason),
        })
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

    async fn surroundings(
        &self,
        cx: &Cx,
        site: &Site,
        props: Props,
    ) -> Result<Option<Surroundings>, ResourceError> {
        Ok(Some(
            props.work.program.environment(cx, site).await?.surroundings,
        ))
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

        let stdout = props
            .attempts
            .run(cx, || self.run_once(cx, site, props))
            .await?;
        State::of(cx, site, stdout).await
    }

    async fn run_once(
        &self,
        cx: &Cx,
        site: &Site,
        props: &Props,
    ) -> Result<Option<String>, ResourceError> {
        let settled = Runs::of(cx, site)?.settle().await?;
        let environment = props.work.program.environment(cx, site).await?;
        let sender = Signalling::begin(props.work.signal.as_ref(), cx, site).await?;
        let job = props.work.program.job(site, &environment, |command| {
            let stdin = props.work.stdin.as_deref().into_iter();
            let command = stdin.fold(command, |command, text| command.stdin(text));
            sender.iter().fold(command, Sender::tell)
        });
        let job = job.timeout(limit(props.attempts.timeout));
        let outcome = follow(cx, settled.start(&self.0, &job).await?).await?;
        Verdict::of(outcome, props.attempts).into_result()
    }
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
        Ok(Self {
            stdout: Some(text.trim_end_matches(['\r', '\n']).to_owned()),
            json: output::as_json(text).unwrap_or_default(),
            never_began: false,
        })
    }
}
