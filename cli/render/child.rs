//! The command of `-exec`. It stands in for `Local::Service`, and differs from that as
//! consul-template's child does: it has this process's streams, and its end is this process's end.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use stepclock::{Cx, Watch};
use stepclock_resources::command::{Command, CommandError, Output, Process, UnixSignal};
use stepclock_resources::resource::{
    Kind, Property, Resource, ResourceError, Schema, Seconds, Site,
};

use crate::console::{Console, Label};
use crate::sync::lock;

#[derive(Clone)]
pub(super) struct Child(Arc<Shared>);

struct Shared {
    /// It is taken out while it is waited for.
    process: Mutex<Option<Process>>,
    /// For as long as there is a process.
    id: Mutex<Option<u32>>,
    /// Is set when it has ended by itself, or could not be started.
    status: Watch<u8>,
}

#[derive(Deserialize)]
pub(super) struct Props {
    command: Words,
    env: Option<BTreeMap<String, String>>,
    reload_signal: Option<String>,
    stop_signal: String,
    stop_timeout: Seconds,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Words {
    Line(String),
    List(Vec<String>),
}

impl Props {
    fn command(&self) -> Command {
        let mut command = match &self.command {
            Words::Line(line) => Command::shell(line),
            Words::List(words) => {
                Command::new(words.first().map_or("", String::as_str)).args(words.iter().skip(1))
            }
        };
        for (name, value) in self.env.iter().flatten() {
            command = command.env(name, value);
        }
        let stop_signal = UnixSignal::from_name(&self.stop_signal).unwrap_or(UnixSignal::INT);
        command
            .output(Output::Inherit)
            .foreground()
            .stop_signal(stop_signal)
            .stop_timeout(self.stop_timeout.0)
    }
}

fn failure(error: CommandError) -> ResourceError {
    match error {
        CommandError::Interrupted(interrupt) => interrupt.into(),
        error => ResourceError::new(error),
    }
}

impl Child {
    pub(super) fn new() -> Self {
        Self(Arc::new(Shared {
            process: Mutex::default(),
            id: Mutex::default(),
            status: Watch::empty(),
        }))
    }

    /// Its exit status, as a shell gives it.
    pub(super) async fn ended(&self, cx: &Cx) -> stepclock::Result<u8> {
        Ok(*self.0.status.reader().changed(cx).await?)
    }

    pub(super) fn status(&self) -> Option<u8> {
        self.0.status.latest().map(|it| *it)
    }

    /// Says whether there is a child.
    pub(super) fn signal(&self, signal: i32) -> bool {
        let id = lock(&self.0.id).and_then(|id| rustix::process::Pid::from_raw(id.cast_signed()));
        let Some((id, signal)) = id.zip(rustix::process::Signal::from_named_raw(signal)) else {
            return false;
        };
        rustix::process::kill_process(id, signal).is_ok()
    }

    async fn start(&self, cx: &Cx, props: &Props) -> Result<(), ResourceError> {
        match props.command().spawn(cx).await {
            Ok(process) => {
                *lock(&self.0.id) = Some(process.id());
                *lock(&self.0.process) = Some(process);
            }
            Err(CommandError::Start(error)) => {
                Console::new(false).say(Label::Error, &error.to_string());
                self.0.status.set(error.shell_code());
            }
            Err(error) => return Err(failure(error)),
        }
        Ok(())
    }

    async fn wait(&self, cx: &Cx) -> Result<(), ResourceError> {
        let Some(mut process) = lock(&self.0.process).take() else {
            return Ok(());
        };
        let exit = process.wait(cx).await;
        *lock(&self.0.process) = Some(process);
        self.0.status.set(exit.map_err(failure)?.shell_code());
        Ok(())
    }

    async fn end(&self, cx: &Cx) -> Result<(), ResourceError> {
        let process = lock(&self.0.process).take();
        *lock(&self.0.id) = None;
        if let Some(process) = process {
            process.stop(cx).await.map_err(failure)?;
        }
        Ok(())
    }

    /// Runs it to its end, with no engine.
    pub(super) async fn run(&self, cx: &Cx, props: &Props) -> Result<(), ResourceError> {
        self.start(cx, props).await?;
        let waited = self.wait(cx).await;
        waited.and(self.end(cx).await)
    }
}

impl Resource for Child {
    type Props = Props;
    type State = ();

    fn schema(&self) -> Schema {
        let texts = || Kind::list(Kind::String);
        let kinds = [
            ("command", Kind::Either(vec![Kind::String, texts()])),
            ("env", Kind::map(Kind::String)),
            ("restart", Kind::String),
            ("reload_on", texts()),
            ("reload_signal", Kind::String),
            ("splay", Kind::Duration),
            ("stop_signal", Kind::String),
            ("stop_timeout", Kind::Duration),
        ];
        let properties = kinds
            .into_iter()
            .map(|(name, kind)| Property::new(name, kind, ""));
        properties
            .fold(Schema::new(""), Schema::property)
            .stoppable()
            .reload_on("reload_on")
            .splay("splay")
    }

    async fn create(&self, cx: &Cx, _: &Site, props: Props) -> Result<(), ResourceError> {
        self.start(cx, &props).await
    }

    async fn supervise(&self, cx: &Cx, _: &Site, _: Props, (): ()) -> Result<(), ResourceError> {
        self.wait(cx).await?;
        Ok(cx.sleep(std::time::Duration::MAX).await?)
    }

    async fn reload(&self, cx: &Cx, _: &Site, props: Props, (): ()) -> Result<(), ResourceError> {
        if self.status().is_some() {
            return Ok(());
        }
        let Some(signal) = props
            .reload_signal
            .as_deref()
            .and_then(UnixSignal::from_name)
        else {
            self.end(cx).await?;
            return self.start(cx, &props).await;
        };
        Ok(lock(&self.0.process)
            .as_ref()
            .map_or(Ok(()), |process| process.signal(signal))?)
    }

    async fn stop(&self, cx: &Cx, _: &Site, _: Props) -> Result<(), ResourceError> {
        self.end(cx).await
    }
}
