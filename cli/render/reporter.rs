//! Says on stderr what fails, what is waited for, and what commands print.

use std::collections::{HashMap, HashSet};
use std::sync::Mutex;
use std::time::Duration;

use stepclock::{Cx, Watch};
use stepclock_engine::{Event, Phase};

use crate::console::{Console, Label};
use crate::sync::lock;

/// A wait that is over sooner is not worth a line.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) struct Reporter {
    console: Console,
    /// By the name of the resource. An empty one is removed.
    notes: Mutex<HashMap<String, String>>,
    news: Watch<()>,
    failing: Mutex<HashSet<String>>,
}

impl Reporter {
    pub(super) fn new() -> Self {
        Self {
            console: Console::new(false),
            notes: Mutex::default(),
            news: Watch::empty(),
            failing: Mutex::default(),
        }
    }

    pub(super) fn changed(&self, event: &Event) {
        let name = event.resource();
        match event.status().phase() {
            Phase::Failed => self.fail(name, event.reason()),
            Phase::Complete if lock(&self.failing).remove(name) => {
                self.console.say(Label::Ready, name)
            }
            _ => {}
        }
    }

    pub(super) fn fail(&self, name: &str, reason: &str) {
        lock(&self.failing).insert(name.to_owned());
        self.console
            .say(Label::Failure, &format!("{name}: {reason}"));
    }

    pub(super) fn has_told_of_failure(&self) -> bool {
        !lock(&self.failing).is_empty()
    }

    pub(super) fn logged(&self, name: &str, text: &str) {
        for line in text.lines() {
            self.console.say(Label::None, &format!("{name}: {line}"));
        }
    }

    pub(super) fn noted(&self, name: &str, note: &str) {
        let mut notes = lock(&self.notes);
        let old = if note.is_empty() {
            notes.remove(name)
        } else {
            notes.insert(name.to_owned(), note.to_owned())
        };
        if old.as_deref().unwrap_or_default() != note {
            self.news.set(());
        }
    }

    /// Prints each note that lasts, and its end. It runs until it is interrupted.
    pub(super) async fn tell_notes<T>(&self, cx: &Cx) -> stepclock::Result<T> {
        let mut news = self.news.reader();
        let mut told = HashMap::new();
        loop {
            let latest = news.changed(cx).await?;
            news.acknowledge(&latest);
            let earlier = lock(&self.notes).clone();
            cx.sleep(PATIENCE).await?;
            let notes = lock(&self.notes).clone();
            for (name, _) in told.extract_if(|name: &String, _| !notes.contains_key(name)) {
                if !lock(&self.failing).contains(&name) {
                    self.console.say(Label::Ready, &name);
                }
            }
            for (name, note) in notes
                .iter()
                .filter(|(name, note)| earlier.get(*name) == Some(note))
            {
                if told.insert(name.clone(), note.clone()).as_ref() != Some(note) {
                    self.console.say(Label::Waiting, &format!("{name}: {note}"));
                }
            }
        }
    }
}
