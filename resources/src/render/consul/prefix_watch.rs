//! The keys that get no connection of their own. One query serves them all, on their common prefix.

use std::collections::BTreeMap;
use std::sync::Mutex;

use stepclock::{Cx, Semaphore, Watch};

use super::agent::HttpAgent;
use super::answers::{Tree, parse};
use super::query::{Client, Query};
use super::slots::Purpose;
use super::{Lookup, tree_path};
use crate::render::{Feed, lock};

pub(super) struct PrefixWatch {
    state: Mutex<State>,
    /// The member that holds it makes the query.
    leader: Semaphore,
    /// Is set when the prefix gets shorter.
    widened: Watch<()>,
}

#[derive(Default)]
struct State {
    members: BTreeMap<u64, Member>,
    members_ever: u64,
    prefix: String,
    /// What is under the prefix, for as long as a query keeps it up to date.
    latest: Option<Result<Tree, String>>,
}

struct Member {
    lookup: Lookup,
    name: String,
    feed: Feed,
}

impl Member {
    fn tell(&self, latest: &Result<Tree, String>) {
        match latest {
            Ok(tree) => self.feed.answer(tree.answer(self.lookup, &self.name)),
            Err(reason) => self.feed.unavailable(reason),
        }
    }
}

struct Membership<'a> {
    prefix_watch: &'a PrefixWatch,
    number: u64,
    leads: bool,
}

impl Drop for Membership<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.prefix_watch.state);
        state.members.remove(&self.number);
        if self.leads {
            state.latest = None;
        }
    }
}

impl PrefixWatch {
    pub(super) fn new() -> Self {
        Self {
            state: Mutex::default(),
            leader: Semaphore::new(1),
            widened: Watch::new(()),
        }
    }

    /// Has `feed` kept up to date, until it is interrupted.
    pub(super) async fn join(
        &self,
        cx: &Cx,
        client: &Client<HttpAgent>,
        lookup: Lookup,
        name: &str,
        feed: &Feed,
    ) -> stepclock::Result<()> {
        let mut membership = self.admit(Member {
            lookup,
            name: name.to_owned(),
            feed: feed.clone(),
        });
        let _lead = self.leader.acquire(cx).await?;
        membership.leads = true;
        let mut widened = self.widened.reader();
        loop {
            let latest = widened.changed(cx).await?;
            widened.acknowledge(&latest);
            let outgrown = async { widened.changed(cx).await.map(drop) };
            cx.race(outgrown, self.follow(cx, client)).await?;
        }
    }

    fn admit(&self, member: Member) -> Membership<'_> {
        let mut state = lock(&self.state);
        if state.members.is_empty() {
            state.prefix.clone_from(&member.name);
        }
        if !member.name.starts_with(&state.prefix) {
            state.prefix = common_prefix(&state.prefix, &member.name).to_owned();
            state.latest = None;
            self.widened.set(());
        }
        if let Some(latest) = &state.latest {
            member.tell(latest);
        }
        state.members_ever += 1;
        let number = state.members_ever;
        state.members.insert(number, member);
        Membership {
            prefix_watch: self,
            number,
            leads: false,
        }
    }

    async fn follow(&self, cx: &Cx, client: &Client<HttpAgent>) -> stepclock::Result<()> {
        let prefix = lock(&self.state).prefix.clone();
        let mut query = Query::new(client, tree_path(&prefix), Purpose::PrefixWatch);
        loop {
            let latest = parse(cx, query.next(cx).await?, Tree::read).await?;
            let mut state = lock(&self.state);
            if state.prefix == prefix {
                state
                    .members
                    .values()
                    .for_each(|member| member.tell(&latest));
                state.latest = Some(latest);
            }
        }
    }
}

/// It never ends with a dot: as a whole part of a URL's path, that would be a step.
fn common_prefix<'a>(a: &'a str, b: &str) -> &'a str {
    let shared = a.chars().zip(b.chars()).take_while(|(a, b)| a == b);
    a[..shared.map(|(a, _)| a.len_utf8()).sum()].trim_end_matches('.')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_prefix_can_be_sent_as_it_is() {
        assert_eq!(common_prefix("app/k1", "app/k20"), "app/k");
        assert_eq!(common_prefix("é", "è"), "");
        assert_eq!(common_prefix("app/..a", "app/..b"), "app/");
    }
}
