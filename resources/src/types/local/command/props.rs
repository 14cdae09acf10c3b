//! The properties of a `Local::Command`.

use std::time::Duration;

use serde::Deserialize;
use stepclock::Backoff;

use crate::resource::{Attribute, Kind, Property, Schema, Seconds, Value};
use crate::types::local::Strings;
use crate::types::local::program::{Program, command_property};
use crate::types::local::signalling::Signalling;

const MAX_RETRIES: u32 = 10_000;
const BACKOFF: Backoff = Backoff::exponential(Duration::from_secs(1)).cap(Duration::from_secs(30));

#[derive(Deserialize)]
pub(in crate::types::local) struct Props {
    #[serde(flatten)]
    pub(super) work: Work,
    inputs: Option<Strings>,
    #[serde(default)]
    pub(super) timeout: Seconds,
    pub(super) retry: Retry,
    pub(super) repeatable: bool,
    pub(super) on_delete: Option<Strings>,
}

/// The properties whose change runs the command again.
#[derive(Deserialize, PartialEq)]
pub(super) struct Work {
    #[serde(flatten)]
    pub(super) program: Program,
    pub(super) stdin: Option<String>,
    pub(super) creates: Option<String>,
    pub(super) signal: Option<Signalling>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(untagged)]
pub(super) enum Retry {
    Times(u32),
    Paced { times: u32, delay: Option<Seconds> },
}

impl Props {
    pub(super) fn schema() -> Schema {
        let stdin = "Text for its standard input, which is otherwise empty.";
        let timeout = "Stop each attempt after this long. The default, and 0, is never.";
        let repeatable = "Whether it is safe to run again after it was cut short.";
        let creates = "If this path exists, the command is not run.";
        let inputs = "Files and folders whose change runs the command again.";
        let on_delete = "Undoes a command that began, when the resource is deleted.";
        let stdout = "Its standard output, without the line breaks at the end.";
        let json = "Its standard output read as JSON, or null if it is none.";
        let schema = Schema::new("Runs a command on this machine, and again when it changes.");
        [
            Property::new("stdin", Kind::String, stdin),
            Property::new("timeout", Kind::Duration, timeout).for_delete(),
            Retry::property(),
            Property::new("repeatable", Kind::Boolean, repeatable).default(false),
            Property::new("creates", Kind::String, creates).check(check_path),
            Property::new("inputs", Strings::kind(), inputs).check(check_path),
            Signalling::property(),
            command_property("on_delete", on_delete).for_delete(),
        ]
        .map(Property::in_place)
        .into_iter()
        .fold(Program::describe(schema), Schema::property)
        .attribute(Attribute::new("stdout", stdout))
        .attribute(Attribute::new("json", json))
        .undone_by("on_delete", "cwd")
        .host_bound()
    }

    pub(super) fn inputs(&self) -> &[String] {
        self.inputs.as_ref().map_or(&[], Strings::as_slice)
    }
}

/// An empty path would name the stack file's folder.
fn check_path(paths: &Value) -> Result<(), String> {
    let mut paths = paths.parts().chain([paths]);
    if paths.any(|path| path.as_str() == Some("")) {
        return Err("a path is empty".into());
    }
    Ok(())
}

impl Retry {
    fn property() -> Property {
        let most = f64::from(MAX_RETRIES);
        let times = Property::new("times", Kind::Integer, "How many more attempts to make.");
        let delay = "The pause before each. By default it doubles from 1 s to 30 s.";
        let delay = Property::new("delay", Kind::Duration, delay);
        let paced = Kind::Object(vec![times.required().range(0.0, most), delay]);
        let retry = "How many more times to try after a failure.";
        Property::new("retry", Kind::Either(vec![Kind::Integer, paced]), retry)
            .default(0)
            .range(0.0, most)
    }

    pub(super) fn times(self) -> u32 {
        let (Self::Times(times) | Self::Paced { times, .. }) = self;
        times
    }

    pub(super) fn backoff(self) -> Backoff {
        match self {
            Self::Paced {
                delay: Some(delay), ..
            } => delay.0.into(),
            _ => BACKOFF,
        }
    }
}
