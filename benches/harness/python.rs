//! A peer in a Python process, which takes its turns like any other contender.

use std::ffi::OsStr;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

/// Runs a script that answers each line of input with a number.
pub struct Python {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Python {
    pub fn start(python: impl AsRef<OsStr>, script: &str) -> Self {
        let mut child = Command::new(&python)
            .args(["-c", script])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap_or_else(|error| panic!("cannot run {}: {error}", python.as_ref().display()));
        let answers = BufReader::new(child.stdout.take().unwrap());
        Self { child, answers }
    }

    /// Under the Python that `STEPCLOCK_HEAT_PYTHON` names, if that is set.
    pub fn with_heat(script: &str) -> Option<Self> {
        let python = std::env::var_os("STEPCLOCK_HEAT_PYTHON")?;
        Some(Self::start(python, script))
    }

    pub fn ask(&mut self, request: &str) -> f64 {
        writeln!(self.child.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        let time = answer.trim().parse();
        time.expect("the peer should answer with a time")
    }
}

impl Drop for Python {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.child.wait().unwrap();
    }
}
