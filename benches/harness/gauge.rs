//! Peak resident memory, as GNU time reports it: that of the largest process in the tree.

use std::process::Command;

use tempfile::NamedTempFile;

pub struct Gauge(NamedTempFile);

impl Default for Gauge {
    fn default() -> Self {
        Self(NamedTempFile::new().unwrap())
    }
}

impl Gauge {
    pub fn wrap(&self, command: &Command) -> Command {
        let mut timed = Command::new("time");
        timed.args(["-f", "%M", "-o"]).arg(self.0.path());
        timed.arg(command.get_program()).args(command.get_args());
        timed
    }

    pub fn peak_mib(&self) -> f64 {
        let kib: f64 = std::fs::read_to_string(&self.0)
            .unwrap()
            .trim()
            .parse()
            .unwrap();
        kib / 1024.0
    }
}
