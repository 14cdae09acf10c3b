//! The programs that are measured.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// A way to wait for a loopback port.
pub struct Waiter {
    pub name: &'static str,
    program: PathBuf,
    args: &'static [&'static str],
    prefix: &'static str,
}

/// stepclock first. Each runs with its defaults, but for a timeout of a minute.
pub fn waiters(stepclock: &Path) -> [Waiter; 3] {
    let waiter = |name, program: &Path, args, prefix| Waiter {
        name,
        program: program.into(),
        args,
        prefix,
    };
    [
        waiter("stepclock", stepclock, &["wait", "-t", "60"], ""),
        waiter("wait-for-it", "wait-for-it".as_ref(), &["-t", "60"], ""),
        waiter("wait-on", "wait-on".as_ref(), &["-t", "60000"], "tcp:"),
    ]
}

impl Waiter {
    pub fn command(&self, port: u16) -> Command {
        let mut command = Command::new(&self.program);
        command
            .args(self.args)
            .arg(format!("{}127.0.0.1:{port}", self.prefix));
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }
}

/// Builds the real binary, and gives its path.
pub fn build_stepclock(profile: &str) -> PathBuf {
    let built = Command::new(env!("CARGO"))
        .args([
            "build",
            "--bin=stepclock",
            "--message-format=json-render-diagnostics",
        ])
        .args(["--profile", profile])
        .current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/.."))
        .stderr(Stdio::inherit())
        .output()
        .expect("cannot run cargo");
    assert!(built.status.success(), "cannot build stepclock");
    serde_json::Deserializer::from_slice(&built.stdout)
        .into_iter::<serde_json::Value>()
        .find_map(|message| Some(message.ok()?["executable"].as_str()?.into()))
        .expect("cargo named no executable")
}
