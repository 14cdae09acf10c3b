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
