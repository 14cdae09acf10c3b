//! De-duplication: of the hosts that render one template, one reads Consul for all.
//!
//! They are a group, with a folder in Consul. The [`leader`] holds the folder's lock with a session,
//! and offers each input in a key of its own. The others wait for changes of the lock
//! ([`election`]). Each [`input`] takes what is offered, and is read directly where nothing is.

mod election;
mod format;
mod input;
mod leader;
#[cfg(test)]
mod tests;

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stepclock::{Cx, Watch};

use self::format::Folder;
use self::input::SharedSource;
use super::Consul;
use crate::render::inputs::{Inputs, Key, Notifiers, Reading, Subscription, Watchers};
use crate::render::memory::Memory;
use crate::render::source::Function;
use crate::render::template::Occasion;
use crate::render::warnings::Warnings;
use crate::render::{Sources, Template};

const SESSION: Duration = Duration::from_secs(15);

/// How often a leader renews its session and shows that it is there.
const HEARTBEAT: Duration = Duration::from_secs(8);

/// After this long with no heartbeat, a follower ends the leader's session. Consul itself may take
/// twice the session's time.
const SILENCE: Duration = Duration::from_secs(13);

/// How long an input waits for a leader's offer before it is read directly.
const PATIENCE: Duration = Duration::from_secs(1);

type Offers = HashMap<Key, Reading>;

/// What this host is to its group.
#[derive(Clone)]
enum Role {
    /// There may soon be a leader.
    Undecided,
    Leader,
    Follower(Arc<Offers>),
    /// It cannot take part for now.
    Alone,
}

/// What the tasks of one member share.
struct Group {
    consul: Consul,
    warnings: Warnings,
    folder: Folder,
    memory: Memory,
    /// Whether the next rendering takes over the session, so that it must not be ended.
    hands_over: bool,
    role: Watch<Role>,
    /// What this host has read itself, and may share.
    readings: Mutex<Offers>,
    /// Is set when those change.
    news: Watch<()>,
    /// For the inputs that are read directly.
    direct: Inputs,
    watchers: Watchers,
}

/// One rendering's part in its group.
pub(in crate::render) struct Member {
    group: Arc<Group>,
    inputs: Inputs,
    has_joined: bool,
}

impl Member {
    /// None if the template is not de-duplicated.
    pub(in crate::render) fn new(
        sources: &Sources,
        template: &Template,
        watchers: &Watchers,
    ) -> Option<Self> {
        let usage = &template.usage;
        let group = Group {
            folder: Folder::new(usage.shared_under.as_ref()?, template),
            consul: sources.consul.clone(),
            warnings: sources.warnings.clone(),
            memory: usage.memory.clone(),
            hands_over: usage.occasion == Occasion::First,
            role: Watch::new(Role::Undecided),
            readings: Mutex::default(),
            news: Watch::empty(),
            direct: sources.inputs.clone(),
            watchers: watchers.clone(),
        };
        Some(Self {
            group: Arc::new(group),
            inputs: Inputs::default(),
            has_joined: false,
        })
    }

    /// It joins the group with its first input.
    pub(in crate::render) fn subscribe(
        &mut self,
        cx: &Cx,
        key: &Key,
        function: Function,
        notifiers: &Notifiers,
    ) -> Subscription {
        let watchers = &self.group.watchers;
        if !std::mem::replace(&mut self.has_joined, true) {
            let (cx, group) = (cx.clone(), self.group.clone());
            // The watchers refuse only when they are ending, and the rendering with them.
            let _ = watchers.submit("de-duplication", async move {
                election::take_part(&cx, &group).await
            });
        }
        let source = SharedSource {
            group: self.group.clone(),
            function,
        };
        self.inputs
            .subscribe(cx, key, Arc::new(source), notifiers, watchers)
    }
}
