//! Stacks of local commands, probes and ports, and what becomes of them when `up` is cut short.

mod commands;
mod crashes;
mod everywhere;
mod interrupts;
mod probes;
mod recovery;
mod reruns;

use std::ops::Deref;

use serde_json::{Value, json};
use stepclock_test_support::gate::{Gate, PAUSE};
use stepclock_test_support::sandbox::{Ran, Running, Sandbox};

/// A sandbox with a stack file. A command in it stops at the gate with `. ./pause`.
struct Project {
    sandbox: Sandbox,
    gate: Gate,
}

impl Project {
    fn new() -> Self {
        let sandbox = Sandbox::new();
        sandbox.write("pause", PAUSE);
        sandbox.write("runs", "");
        let gate = Gate::new(&sandbox);
        Self { sandbox, gate }
    }

    fn of_command(properties: &Value) -> Self {
        let project = Self::new();
        project.set_command(properties);
        project
    }

    /// Makes the stack one command named `it`, with its attributes for outputs.
    fn set_command(&self, properties: &Value) {
        let output = |name| json!({"value": {"get_attr": ["it", name]}});
        self.set(&json!({
            "resources": {"it": command(properties)},
            "outputs": {"stdout": output("stdout"), "json": output("json")},
        }));
    }

    fn set(&self, stack: &Value) {
        self.write("stack.yaml", stack.to_string());
    }

    fn up(&self) -> Ran {
        self.run("stepclock up")
    }

    fn start_up(&self) -> Running {
        self.start("stepclock up")
    }

    #[track_caller]
    fn output(&self, name: &str) -> String {
        let ran = self.run(&format!("stepclock output {name}"));
        ran.exits(0).stdout.trim_end_matches('\n').to_owned()
    }

    #[track_caller]
    fn status(&self, resource: &str) -> String {
        let stack = self.run("stepclock status --json").json();
        let status = stack["resources"][resource]["status"].as_str();
        status.unwrap_or_else(|| panic!("{stack}")).to_owned()
    }

    /// The words that commands have added to the file `runs`.
    fn runs(&self) -> String {
        let runs = self.read("runs");
        runs.split_whitespace().collect::<Vec<_>>().join(" ")
    }
}

impl Deref for Project {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

fn command(properties: &Value) -> Value {
    json!({"type": "Local::Command", "properties": properties})
}
