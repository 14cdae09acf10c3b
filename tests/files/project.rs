//! A stack in a sandbox, whose commands all find one Consul: the test's own.

use std::net::TcpListener;
use std::time::Duration;
use std::{fs, thread};

use serde_json::{Value, json};
use stepclock_test_support::consul::Agent;
use stepclock_test_support::sandbox::{Ran, Running, Sandbox};
use stepclock_test_support::vault::{ROOT_TOKEN, Vault};

pub(crate) struct Project {
    pub(crate) sandbox: Sandbox,
    variables: Vec<(&'static str, String)>,
    /// Stands in for Consul where there is none.
    _silent: Option<TcpListener>,
}

impl Project {
    pub(crate) fn with(agent: &Agent, sandbox: Sandbox) -> Self {
        Self {
            sandbox,
            variables: vec![("CONSUL_HTTP_ADDR", agent.address())],
            _silent: None,
        }
    }

    pub(crate) fn without_consul() -> Self {
        let silent = TcpListener::bind("127.0.0.1:0").unwrap();
        Self {
            sandbox: Sandbox::new(),
            variables: vec![("CONSUL_HTTP_ADDR", silent.local_addr().unwrap().to_string())],
            _silent: Some(silent),
        }
    }

    /// Gives all its commands a variable.
    pub(crate) fn set(mut self, name: &'static str, value: impl Into<String>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub(crate) fn and_vault(self, vault: &Vault) -> Self {
        self.set("VAULT_ADDR", vault.url())
            .set("VAULT_TOKEN", ROOT_TOKEN)
    }

    /// Writes a stack with a `Local::File` for each name, at the path of that name.
    pub(crate) fn files(&self, files: Value) {
        let Value::Object(mut resources) = files else {
            panic!("not a map");
        };
        for (name, resource) in &mut resources {
            resource["path"] = name.as_str().into();
            *resource = json!({"type": "Local::File", "properties": resource});
        }
        let stack = json!({"resources": resources});
        self.sandbox.write("stack.yaml", format!("{stack:#}"));
    }

    pub(crate) fn start(&self, line: &str) -> Running {
        self.shell(&format!("exec {line}"))
    }

    pub(crate) fn run(&self, line: &str) -> Ran {
        self.shell(line).finish()
    }

    fn shell(&self, line: &str) -> Running {
        let mut command = self.sandbox.shell(line);
        command.envs(self.variables.iter().cloned());
        Running::new(command)
    }

    /// A file that is not there is empty.
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.sandbox.path(name)).unwrap_or_default()
    }

    #[track_caller]
    pub(crate) fn until_file(&self, name: &str, text: &str) {
        until(|| self.read(name), |seen| seen == text);
    }

    #[track_caller]
    pub(crate) fn until_status(&self, is_awaited: impl Fn(&str) -> bool) {
        until(|| self.run("stepclock status").stdout, is_awaited);
    }
}

/// Ends a supervisor that a test left, and its services.
impl Drop for Project {
    fn drop(&mut self) {
        self.run("stepclock down -t 30");
    }
}

/// Looks again and again, for up to half a minute: less than one of Consul's waits.
#[track_caller]
#[allow(clippy::disallowed_methods, reason = "it waits for other processes")]
pub(crate) fn until(look: impl Fn() -> String, is_awaited: impl Fn(&str) -> bool) {
    let deadline = std::time::Instant::now() + Duration::from_secs(30);
    loop {
        let seen = look();
        if is_awaited(&seen) {
            return;
        }
        assert!(std::time::Instant::now() < deadline, "last seen:\n{seen}");
        thread::sleep(Duration::from_millis(20));
    }
}
