//! A Vault server of one's own on loopback.

use std::process::{Child, Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::consul::request_with;
use crate::postgres::free_port;

pub const ROOT_TOKEN: &str = "made-up-root-token";

pub struct Vault {
    port: u16,
    process: Child,
}

impl Vault {
    /// It has version 2 of the key-value store at `secret/`.
    #[allow(clippy::disallowed_methods, reason = "it waits for a real process")]
    pub fn start() -> Self {
        for _ in 0..5 {
            let port = free_port();
            let mut command = Command::new("vault");
            command.args(["server", "-dev", "-dev-no-store-token", "-log-level=err"]);
            command.arg(format!("-dev-root-token-id={ROOT_TOKEN}"));
            command.arg(format!("-dev-listen-address=127.0.0.1:{port}"));
            command
                .env("CHECKPOINT_DISABLE", "1")
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            let mut vault = Self {
                port,
                process: command.spawn().expect("cannot run vault"),
            };
            // It exits if a port is taken.
            while vault.process.try_wait().unwrap().is_none() {
                if vault.try_ask("GET secret/config", &json!({})).is_ok() {
                    return vault;
                }
                std::thread::sleep(Duration::from_millis(50));
            }
        }
        panic!("Vault does not start");
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Makes a request as root, such as `PUT secret/data/a`, that must succeed.
    #[track_caller]
    pub fn ask(&self, line: &str, body: Value) -> Value {
        self.try_ask(line, &body).unwrap()
    }

    pub fn try_ask(&self, line: &str, body: &Value) -> Result<Value, String> {
        let line = line.replacen(' ', " /v1/", 1);
        let reply = request_with(
            self.port,
            &line,
            &format!("X-Vault-Token: {ROOT_TOKEN}\r\n"),
            &body.to_string(),
        );
        let reply = reply.map_err(|error| error.to_string())?;
        match reply.head.split(' ').nth(1) {
            Some("200" | "204") => Ok(serde_json::from_str(&reply.body).unwrap_or_default()),
            _ => Err(format!("{line}: {}\n{}", reply.head, reply.body)),
        }
    }

    /// Mounts an authority at `pki/`, whose role `web` issues for any name.
    pub fn add_authority(&self) {
        self.ask("PUT sys/mounts/pki", json!({"type": "pki"}));
        self.ask(
            "PUT pki/root/generate/internal",
            json!({"common_name": "test", "key_type": "ec", "ttl": "24h"}),
        );
        self.ask(
            "PUT pki/roles/web",
            json!({"allow_any_name": true, "key_type": "ec", "ttl": "1h"}),
        );
    }

    /// The config with which `vault agent` logs in, given the path of a file that has the token.
    pub fn agent_config(&self, token_file: &str) -> String {
        format!(
            "vault {{ address = {:?} }}
            auto_auth {{
              method \"token_file\" {{ config {{ token_file_path = {token_file:?} }} }}
            }}
            template_config {{ exit_on_retry_failure = true }}
            ",
            self.url()
        )
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Vault {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
