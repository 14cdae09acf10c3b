//! The keys that get no connection of their own. One query serves them all, on their common prefix.

use std::collections::BTreeMap;
use std::sync::Mutex;

use stepclock::{Cx, Semaphore, Watch};

use super::agent::{Agent, Failure};
use super::answers::{Tree, parse};
use super::lookup::Lookup;
use super::query::Query;
use super::selector::Selector;
use super::slots::Purpose;
use crate::render::inputs::{Answer, Reading, next_change};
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
    latest: Option<Result<Listing, Failure>>,
}

struct Listing {
    tree: Tree,
    index: u64,
    is_cut: bool,
}

struct Member {
    lookup: Lookup,
    name: String,
    feed: Feed,
    /// Is set if the listing cannot tell what the name holds.
    dismissal: Watch<()>,
}

impl Member {
    fn tell(&self, latest: &Result<Listing, Failure>) {
        let Listing {
            tree,
            index,
            is_cut,
        } = match latest {
            Ok(listing) => listing,
            // A token may be allowed to read each key, and not to list them.
            Err(failure) if failure.is_forbidden => return self.dismissal.set(()),
            Err(failure) => return self.feed.unavailable(&failure.reason),
        };
        let answer = tree.answer(self.lookup, &self.name);
        if *is_cut && (self.lookup == Lookup::Folder || answer == Answer::Absent) {
            return self.dismissal.set(());
        }
        self.feed.give(Reading {
            answer,
            index: *index,
            is_cut: false,
        });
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

    /// Has `feed` kept up to date. It ends if the name needs a query of its own after all.
    pub(super) async fn join(
        &self,
        cx: &Cx,
        agent: &Agent,
        lookup: Lookup,
        name: &str,
        feed: &Feed,
    ) -> stepclock::Result<()> {
        let dismissal = Watch::empty();
        let mut dismissed = dismissal.reader();
        let membership = self.admit(Member {
            lookup,
            name: name.to_owned(),
            feed: feed.clone(),
            dismissal,
        });
        cx.race(
            next_change(cx, &mut dismissed),
            self.lead(cx, agent, membership),
        )
        .await
    }

    async fn lead(
        &self,
        cx: &Cx,
        agent: &Agent,
        mut membership: Membership<'_>,
    ) -> stepclock::Result<()> {
        let _lead = self.leader.acquire(cx).await?;
        membership.leads = true;
        let mut widened = self.widened.reader();
        loop {
            next_change(cx, &mut widened).await?;
            let outgrown = async { widened.changed(cx).await.map(drop) };
            cx.race(outgrown, self.follow(cx, agent)).await?;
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

    async fn follow(&self, cx: &Cx, agent: &Agent) -> stepclock::Result<()> {
        let prefix = lock(&self.state).prefix.clone();
        let path = Lookup::Folder.path(&Selector::literal(&prefix));
        let mut query = Query::new(agent, path, Purpose::PrefixWatch);
        loop {
            let latest = match query.next(cx).await? {
                Ok(reply) => {
                    let index = reply.index.unwrap_or_default();
                    let is_cut = reply.is_cut;
                    let tree = parse(cx, reply, Tree::read).await?;
                    let tree = tree.map_err(|reason| Failure {
                        reason,
                        is_forbidden: false,
                    });
                    tree.map(|tree| Listing {
                        tree,
                        index,
                        is_cut,
                    })
                }
                Err(failure) => Err(failure),
            };
            let mut state = lock(&self.state);
            if state.prefix == prefix {
                for member in state.members.values() {
                    member.tell(&latest);
                }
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
