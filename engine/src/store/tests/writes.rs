//! What the engine commits, and what it does when a commit fails.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::de::IgnoredAny;
use stepclock::{Cx, FakeClock, TaskRunner};
use stepclock_resources::resource::host::Entry;
use stepclock_resources::resource::{Recovered, Resource, ResourceError, Schema, Site, Types};
use stepclock_resources::types::standard;

use super::{group, stack, up};
use crate::stack::Bundle;
use crate::state::Remembered;
use crate::state::{Command, Progress, Request, UpRequest};
use crate::state::{Event, HistoryRecord};
use crate::store::{
    Answer, Backend, Batch, Cursor, Incoming, Lease, Listed, Memory, Store, Stored,
};
use crate::sync::lock;
use crate::{Engine, Error, Holder, RunOutcome, StoreError};

/// A store in memory that counts commits, and can fail one.
#[derive(Default)]
struct Spy {
    inner: Memory,
    commits: AtomicUsize,
    rows: AtomicUsize,
    /// The number of the commit that fails, and whether it takes effect all the same.
    fault: Option<(usize, bool)>,
    /// The keys of the actions that have taken effect.
    acted: Mutex<Vec<String>>,
}

macro_rules! forward {
    ($($name:ident($($argument:ident: $kind:ty),*) -> $answer:ty;)*) => {$(
        fn $name<'a>(&'a self, $($argument: $kind),*) -> Answer<'a, $answer> {
            self.inner.$name($($argument),*)
        }
    )*};
}

impl Backend for Arc<Spy> {
    forward! {
        load(stack: &'a str) -> Stored;
        progress(stack: &'a str) -> Option<Progress>;
        incoming(stack: &'a str, since: Cursor) -> Incoming;
        timeline_from(stack: &'a str, run: i64, skip: usize) -> Vec<Event>;
        history(stack: &'a str) -> Vec<HistoryRecord>;
        snapshot(stack: &'a str, digest: &'a str) -> Option<String>;
        list() -> Vec<Listed>;
        put_request(stack: &'a str, request: &'a Request) -> i64;
        put_command(stack: &'a str, command: &'a Command) -> ();
        append(entries: &'a [(String, Entry)]) -> Vec<bool>;
        take(stack: &'a str, me: &'a Holder) -> Result<Lease, Holder>;
        holder(stack: &'a str) -> Option<Holder>;
        release(lease: &'a Lease) -> ();
    }

    fn commit<'a>(&'a self, lease: &'a Lease, batch: &'a Batch) -> Answer<'a, ()> {
        Box::pin(async move {
            let number = self.commits.fetch_add(1, Relaxed);
            self.rows
                .fetch_add(batch.instances.len() + batch.events.len(), Relaxed);
            let fault = self.fault.filter(|&(at, _)| at == number);
            if fault.is_none_or(|(_, takes_effect)| takes_effect) {
                self.inner.commit(lease, batch).await?;
            }
            fault.map_or(Ok(()), |_| {
                Err(StoreError::Full {
                    place: "state.db".into(),
                })
            })
        })
    }
}

/// Acts once for each key, and insists that its intent is in the store by then.
struct Act(Arc<Spy>);

impl Resource for Act {
    type Props = IgnoredAny;
    type State = ();

    fn schema(&self) -> Schema {
        Schema::new("")
    }

    async fn create(&self, cx: &Cx, site: &Site, _: IgnoredAny) -> Result<(), ResourceError> {
        let stored = self.0.load("default").await.unwrap().instances;
        assert!(
            stored
                .iter()
                .flat_map(|row| row.intent())
                .any(|intent| intent.key == site.key())
        );
        lock(&self.0.acted).push(site.key().to_owned());
        Ok(cx.sleep(Duration::ZERO).await?)
    }

    async fn recover(
        &self,
        _: &Cx,
        site: &Site,
        _: IgnoredAny,
    ) -> Result<Recovered<()>, ResourceError> {
        let has_acted = lock(&self.0.acted).iter().any(|key| key == site.key());
        Ok(if has_acted {
            Recovered::Done(())
        } else {
            Recovered::Redo
        })
    }
}

fn spied(fault: Option<(usize, bool)>) -> (Arc<Spy>, Store, Types) {
    let spy = Arc::new(Spy {
        fault,
        ..Spy::default()
    });
    let types = standard().with("Test::Act", Act(spy.clone()));
    (spy.clone(), Store::new(spy, None), types)
}

fn chain(links: usize, definition: &str) -> String {
    let link = |n| format!("  r{n}: {{{definition}, depends_on: r{}}}\n", n - 1);
    format!(
        "resources:\n  r0: {{{definition}}}\n{}",
        String::from_iter((1..links).map(link))
    )
}

/// The commits of a run, beside the two that begin and end it.
fn commits(text: &str) -> usize {
    let (spy, store, types) = spied(None);
    assert_eq!(
        up(&store, &types, text).unwrap().outcome(),
        RunOutcome::Succeeded
    );
    spy.commits.load(Relaxed) - 2
}

#[test]
fn a_link_of_a_chain_costs_two_commits_or_one_if_it_is_pure() {
    assert_eq!(commits(&chain(50, "type: Test::Act")), 100);
    assert_eq!(commits(&chain(50, "type: OS::Heat::None")), 50);
}

#[test]
fn steps_that_run_side_by_side_share_their_commits() {
    let commits = commits(&group(200, "{type: Test::Act}"));
    assert!(commits <= 6, "{commits}");
}

#[test]
fn a_second_up_writes_nothing_per_resource() {
    let (spy, store, types) = spied(None);
    let text = group(20, "{type: OS::Heat::RandomString}");
    let _ = up(&store, &types, &text).unwrap();
    let before = (spy.commits.load(Relaxed), spy.rows.load(Relaxed));
    assert_eq!(up(&store, &types, &text).unwrap().unchanged(), 20);
    assert_eq!(
        (spy.commits.load(Relaxed), spy.rows.load(Relaxed)),
        (before.0 + 2, before.1)
    );
}

#[test]
fn whichever_commit_fails_each_action_happens_once_and_only_with_its_intent_stored() {
    let text = chain(3, "type: Test::Act");
    for fault in (0..8).flat_map(|at| [(at, false), (at, true)]) {
        let (spy, store, types) = spied(Some(fault));
        let error = up(&store, &types, &text).unwrap_err();
        assert!(
            matches!(error, Error::Store(StoreError::Full { .. })),
            "{fault:?}: {error}"
        );
        assert_eq!(lock(&spy.acted).len(), (fault.0 / 2).min(3), "{fault:?}");
        assert_eq!(
            up(&store, &types, &text).unwrap().outcome(),
            RunOutcome::Succeeded
        );
        assert_eq!(lock(&spy.acted).len(), 3, "{fault:?}");
    }
}

#[test]
fn a_request_that_is_stored_during_a_run_is_the_holders_next_run() {
    let (_, store, types) = spied(None);
    let first = stack(
        "resources: {pause: {type: OS::Heat::Delay, properties: {min_wait: 9}}}",
        &types,
    );
    let engine = Engine::new(store.clone(), types.clone());
    let mut request = Request::default();
    request.up.replace(UpRequest {
        imports: Default::default(),
        sources: Bundle::new("stack.yaml", &chain(2, "type: Test::Act")),
        directory: "/stack".into(),
        given: Remembered::default(),
    });
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let hand_over = async {
            cx.sleep(Duration::from_secs(1)).await?;
            store.put_request(cx, "default", &request).await
        };
        cx.try_join(engine.up(cx, first), hand_over).await
    });
    let (summary, _) = runner.run().unwrap();
    assert_eq!((summary.created(), summary.deleted()), (2, 1));
}
