//! Heat's scheduler, in a Python process that takes its turns like any other contender.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

pub(crate) struct Heat {
    python: Child,
    answers: BufReader<ChildStdout>,
}

impl Heat {
    pub(crate) fn start() -> Option<Self> {
        let mut python = Command::new(std::env::var_os("STEPCLOCK_HEAT_PYTHON")?)
            .args(["-c", include_str!("heat_peer.py")])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .expect("STEPCLOCK_HEAT_PYTHON should name a Python");
        let answers = BufReader::new(python.stdout.take()?);
        Some(Self { python, answers })
    }

    /// Nanoseconds of processor time for each step.
    pub(crate) fn step(&mut self, steps: usize) -> f64 {
        self.ask(&format!(r#"["step", {steps}]"#))
    }

    /// The same for each node.
    pub(crate) fn graph(&mut self, needs: &[Vec<u32>]) -> f64 {
        self.ask(&format!(r#"["graph", {needs:?}]"#))
    }

    fn ask(&mut self, request: &str) -> f64 {
        writeln!(self.python.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut answer = String::new();
        self.answers.read_line(&mut answer).unwrap();
        answer
            .trim()
            .parse()
            .expect("Heat should answer with a time")
    }
}

impl Drop for Heat {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        self.python.wait().unwrap();
    }
}
