//! Says what a wait is waiting for. The host itself only shows how long it has taken.

use std::fs::File;
use std::io::{self, Write};

/// To the provider's log, which `TF_LOG` turns on.
pub(crate) fn log(line: &str) {
    // The host may have gone.
    let _ = writeln!(io::stderr(), "[INFO] {line}");
}

/// To the log, and to the terminal if there is one.
pub(crate) fn tell(line: &str) {
    log(line);
    if let Ok(mut terminal) = File::options().write(true).open("/dev/tty") {
        let _ = terminal.write_all(format!("stepclock: {line}\n").as_bytes());
    }
}
