//! Tells the user of what is doubtful and stops no render.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use crate::sync::lock;

/// Past so many, no more are told.
const MAX_WARNINGS: usize = 100;

type Listener = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone, Default)]
pub(super) struct Warnings(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    listener: Option<Listener>,
    told: HashSet<String>,
}

impl Warnings {
    pub(super) fn send_to(&self, listener: Listener) {
        lock(&self.0).listener = Some(listener);
    }

    /// The same text is told once.
    pub(super) fn warn(&self, text: &str) {
        let mut state = lock(&self.0);
        let is_new = state.told.len() < MAX_WARNINGS && state.told.insert(text.to_owned());
        let listener = state.listener.clone().filter(|_| is_new);
        drop(state);
        if let Some(listener) = listener {
            listener(text);
        }
    }
}
