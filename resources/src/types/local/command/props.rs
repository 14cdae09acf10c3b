//! The properties of a `Local::Command`.

use serde::Deserialize;

use crate::resource::{Attribute, Kind, Property, Schema, Value};
use crate::types::local::Strings;
use crate::types::local::attempts::Attempts;
use crate::types::local::program::{Program, command_property};
use crate::types::local::signalling::Signalling;

#[derive(Deserialize)]
pub(in crate::types::local) struct Props {
    #[serde(flatten)]
    pub(super) work: Work,
    inputs: Option<Strings>,
    #[serde(flatten)]
    pub(super) attempts: Attempts,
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

impl Props {
    pub(super) fn schema() -> Schema {
        let stdin = "Text for its standard input, which is otherwise empty.";
        let [timeout, retry, repeatable] = Attempts::properties();
        let creates = "If this path exists, the command is not run.";
        let inputs = "Files and folders whose change runs the command again.";
        let on_delete = "Undoes a command that began, when the resource is deleted.";
        let stdout = "Its standard output, without the line breaks at the end.";
        let json = "Its standard output read as JSON, or null if it is none.";
        let schema = Schema::new("Runs a command on this machine, and again when it changes.");
        [
            Property::new("stdin", Kind::String, stdin),
            timeout,
            retry,
            repeatable,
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
