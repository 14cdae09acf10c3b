//! A folder with a configuration, and a mirror that has the provider.

use std::env;
use std::process::{Command, Stdio};

use serde_json::{Value, json};
use stepclock_test_support::consul::request_with;
use stepclock_test_support::postgres::free_port;
use stepclock_test_support::sandbox::{Ran, Running, Sandbox};

pub(crate) const PROVIDER: &str = env!("CARGO_BIN_EXE_terraform-provider-stepclock");

pub(crate) struct Project {
    tool: &'static str,
    pub(crate) sandbox: Sandbox,
    pub(crate) port: u16,
    /// The block that `install` printed.
    requirement: String,
}

impl Project {
    pub(crate) fn new(tool: &'static str) -> Self {
        let (sandbox, port) = (Sandbox::new(), free_port());
        let mut install = Command::new(PROVIDER);
        install.arg("install").env("HOME", sandbox.path(""));
        let requirement = Running::new(install).finish().exits(0).stdout.clone();
        Self {
            tool,
            sandbox,
            port,
            requirement,
        }
    }

    pub(crate) fn configure(&self, text: &str) {
        self.sandbox.write("main.tf", text);
        if !self.sandbox.path(".terraform").exists() {
            self.run("init").exits(0);
        }
    }

    /// One machine for each id, which only writes the URL down. `more` goes into the wait.
    pub(crate) fn machines(&self, ids: &[&str], timeout: &str, more: &str) {
        let Self {
            requirement, port, ..
        } = self;
        let ids = json!(ids);
        self.configure(&format!(
            r#"{requirement}
            provider "stepclock" {{
              listen = "127.0.0.1:{port}"
            }}
            resource "stepclock_handle" "web" {{}}
            locals {{ ids = {ids} }}
            resource "terraform_data" "machine" {{
              count = length(local.ids)
              input = local.ids[count.index]
              triggers_replace = local.ids[count.index]
              lifecycle {{ create_before_destroy = true }}
              provisioner "local-exec" {{ command = "echo ${{stepclock_handle.web.url}} >url" }}
            }}
            resource "stepclock_wait" "web" {{
              url = stepclock_handle.web.url
              expect = terraform_data.machine[*].output
              timeout = "{timeout}"
              {more}
            }}
            output "data" {{ value = stepclock_wait.web.data }}
            "#
        ));
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(self.tool);
        command
            .args(arguments.split(' '))
            .current_dir(self.sandbox.path(""))
            .stdin(Stdio::null());
        command
            .env_clear()
            .env("PATH", env::var_os("PATH").unwrap())
            .env("HOME", self.sandbox.path(""));
        command
            .env("CHECKPOINT_DISABLE", "1")
            .env("TF_CLI_ARGS", "-no-color")
            .env("TMPDIR", self.sandbox.path(""));
        command
    }

    pub(crate) fn run(&self, arguments: &str) -> Ran {
        Running::new(self.command(arguments)).finish()
    }

    /// With the provider's log on its standard error.
    pub(crate) fn start(&self, arguments: &str) -> Running {
        let mut command = self.command(arguments);
        command.env("TF_LOG_PROVIDER", "INFO");
        Running::new(command)
    }

    /// Returns once the wait has begun.
    pub(crate) fn start_waiting(&self, arguments: &str) -> Running {
        let mut running = self.start(arguments);
        running.read_until("reported success");
        running
    }

    pub(crate) fn url(&self) -> String {
        self.sandbox.read("url").trim().to_owned()
    }

    /// Gives the status of the answer.
    pub(crate) fn signal(&self, id: &str, status: &str) -> u16 {
        let url = self.url();
        let line = format!("POST {}", &url[url.find("/v1/").unwrap()..]);
        let header = "Content-Type: application/x-www-form-urlencoded\r\n";
        let reply = request_with(
            self.port,
            &line,
            header,
            &format!("id={id}&data=of-{id}&status={status}"),
        );
        reply
            .unwrap()
            .head
            .split(' ')
            .nth(1)
            .unwrap()
            .parse()
            .unwrap()
    }

    #[track_caller]
    pub(crate) fn succeed(&self, ids: &[&str]) {
        for id in ids {
            assert_eq!(self.signal(id, "success"), 200);
        }
    }

    pub(crate) fn data(&self) -> Value {
        self.run("output -json data").json()
    }
}
