//! A console and a standard output that never make a run wait for their readers.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use rustix::stdio;
use stepclock::Cx;

use crate::console::{Console, Label, print};
use crate::spool::Spool;
use crate::sync::lock;

type Rows = Vec<(Label, String)>;

pub(in crate::stack) struct Printer {
    console: Arc<Console>,
    stderr: Spool,
    /// None if it leads where stderr does, so that the two have to stay in order.
    stdout: Option<Spool>,
    /// The live block that is still to be drawn. A later one takes its place.
    block: Arc<Mutex<Option<Rows>>>,
    has_failed: Arc<AtomicBool>,
}

impl Printer {
    pub(super) fn new(quiet: bool) -> Self {
        let console = Arc::new(Console::new(quiet));
        let spool = || {
            let console = Arc::clone(&console);
            Spool::new(move |lines| {
                let warning = format!("{lines} lines were left out while nothing read them");
                console.say(Label::Warning, &warning);
            })
        };
        Self {
            stderr: spool(),
            stdout: (!is_one_stream()).then(spool),
            console,
            block: Arc::default(),
            has_failed: Arc::default(),
        }
    }

    pub(super) fn can_draw(&self) -> bool {
        self.console.can_draw()
    }

    pub(in crate::stack) fn tell(&self, label: Label, text: &str) {
        if !self.console.is_quiet() {
            self.say(label, text);
        }
    }

    pub(in crate::stack) fn say(&self, label: Label, text: &str) {
        let (console, text) = (Arc::clone(&self.console), text.to_owned());
        self.stderr
            .offer(text.len(), move || console.say(label, &text));
    }

    pub(super) fn draw(&self, rows: Rows) {
        let (console, block) = (Arc::clone(&self.console), Arc::clone(&self.block));
        let is_first = lock(&block).replace(rows).is_none();
        if is_first {
            self.stderr.post(move || {
                let rows = lock(&block).take();
                console.draw(&rows.unwrap_or_default());
            });
        }
    }

    /// Shows lines of the resources' logs. [`flush`](Self::flush) before giving it more.
    pub(in crate::stack) fn log(&self, lines: String, on_stdout: bool) {
        let console = Arc::clone(&self.console);
        match (on_stdout, &self.stdout) {
            // If nobody reads it any more, the work still goes on.
            (true, Some(stdout)) => stdout.post(move || drop(print(lines.as_bytes()))),
            (true, None) => self.stderr.post(move || console.insert_on_stdout(&lines)),
            (false, _) => self.stderr.post(move || console.insert(&lines)),
        }
    }

    /// Prints a result on stdout.
    pub(in crate::stack) fn print(&self, text: String) {
        let has_failed = Arc::clone(&self.has_failed);
        self.stdout.as_ref().unwrap_or(&self.stderr).post(move || {
            if let Err(fatal) = print(text.as_bytes()) {
                fatal.report();
                has_failed.store(true, Relaxed);
            }
        });
    }

    /// Whether a result could not be printed.
    pub(in crate::stack) fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    /// Ends once all that has been given so far is written.
    pub(in crate::stack) async fn flush(&self, cx: &Cx) -> stepclock::Result<()> {
        for spool in self.stdout.iter().chain([&self.stderr]) {
            spool.flush(cx).await?;
        }
        Ok(())
    }
}

fn is_one_stream() -> bool {
    let [out, err] = [stdio::stdout(), stdio::stderr()].map(|stream| {
        let file = File::from(stream.try_clone_to_owned().ok()?)
            .metadata()
            .ok()?;
        Some((file.dev(), file.ino()))
    });
    out == err || (io::stdout().is_terminal() && io::stderr().is_terminal())
}
