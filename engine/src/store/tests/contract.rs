//! What every backend must do. Each check runs on all three.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

use futures_lite::future::block_on;
use serde_json::json;
use stepclock_resources::resource::Value;
use stepclock_resources::resource::host::Entry;
use stepclock_resources::wait::Signal;
use stepclock_test_support::postgres::Server;

use super::{postgres, sqlite};
use crate::state::Event;
use crate::state::{Command, InstanceCommand, Request};
use crate::state::{Instance, InstanceId, Resolution};
use crate::store::{Backend, Batch, Cursor, HandleRow, Lease, Memory, Prune};
use crate::{Holder, StoreError};

/// Each check is given two ways into one database, as two processes would have.
macro_rules! contract {
    ($($check:ident,)*) => {
        mod in_memory_and_sqlite {
            $(#[test]
            fn $check() {
                super::on_each(super::$check);
            })*
        }

        #[test]
        #[ignore = "needs PostgreSQL"]
        fn in_postgres() {
            let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
            $(let url = server.fresh_url();
            let [one, other] = [(); 2].map(|()| postgres(&url, folder.path()));
            block_on($check(&one, &other));)*
        }
    };
}

contract! {
    instances_are_kept_by_stack_path_and_generation,
    a_lease_is_refused_while_its_holder_lives_and_free_as_soon_as_it_does_not,
    a_commit_under_an_old_fence_writes_nothing,
    only_an_open_handle_takes_entries_and_a_reader_gets_each_once,
    every_request_gets_a_new_version,
    a_command_is_incoming_until_it_has_been_applied,
    forgetting_a_run_drops_its_events_and_the_handles_that_it_closed,
    pruning_the_history_spares_one_record_and_the_snapshots_in_use,
    a_batch_that_is_sent_again_counts_once,
    a_crowd_of_entries_keeps_its_order,
}

fn on_each(check: impl AsyncFn(&dyn Backend, &dyn Backend)) {
    let memory = Memory::default();
    block_on(check(&memory, &memory));
    let folder = tempfile::tempdir().unwrap();
    let [one, other] = [(); 2].map(|()| sqlite(folder.path()).unwrap());
    block_on(check(&one, &other));
}

/// An empty batch, with a higher number than any before it.
pub(super) fn next_batch() -> Batch {
    static NUMBERS: AtomicI64 = AtomicI64::new(1);
    Batch {
        number: NUMBERS.fetch_add(1, Relaxed),
        ..Batch::default()
    }
}

pub(super) fn holder(pid: u32) -> Holder {
    serde_json::from_value(json!({"host": "here", "pid": pid, "since": 0})).unwrap()
}

async fn lease(store: &dyn Backend, stack: &str) -> Lease {
    store.take(stack, &holder(1)).await.unwrap().unwrap()
}

fn id(path: &str, generation: u32) -> InstanceId {
    let path = path.to_owned();
    InstanceId { path, generation }
}

pub(super) fn row(path: &str, generation: u32) -> Instance {
    Instance::new(id(path, generation), "Test", "uid".into())
}

pub(super) fn putting(rows: &[Instance]) -> Batch {
    let rows = rows
        .iter()
        .map(|row| (row.id.clone(), Some(Arc::new(row.clone()))));
    Batch {
        instances: rows.collect(),
        ..next_batch()
    }
}

pub(super) fn opening(token: &str) -> Batch {
    let (token, owner) = (token.to_owned(), Some(id("ready", 1)));
    Batch {
        opened: vec![HandleRow { token, owner }],
        ..next_batch()
    }
}

pub(super) fn entry(token: &str, id: u32) -> (String, Entry) {
    (
        token.into(),
        Entry::Signal(Signal::success().id(id).reason("a\0b")),
    )
}

async fn instances_are_kept_by_stack_path_and_generation(
    store: &dyn Backend,
    reader: &dyn Backend,
) {
    let lease = lease(store, "a").await;
    let mut rows = Vec::from_iter((1..=300).map(|generation| row("db", generation)));
    store.commit(&lease, &putting(&rows)).await.unwrap();

    rows[1] = rows[1].with_reason("it's \0 \u{1f4a5}");
    rows[1].state = Some(Value::NULL);
    let mut batch = putting(&rows[1..2]);
    batch.instances.insert(rows.remove(0).id, None);
    store.commit(&lease, &batch).await.unwrap();
    assert_eq!(reader.load("a").await.unwrap().instances, rows);
    assert_eq!(reader.load("b").await.unwrap().instances, []);
}

async fn a_lease_is_refused_while_its_holder_lives_and_free_as_soon_as_it_does_not(
    store: &dyn Backend,
    other: &dyn Backend,
) {
    assert_eq!(other.holder("a").await.unwrap(), None);
    let first = lease(store, "a").await;
    assert_eq!(
        other.take("a", &holder(2)).await.unwrap().err(),
        Some(holder(1))
    );
    assert_eq!(other.holder("a").await.unwrap(), Some(holder(1)));
    assert!(other.take("b", &holder(2)).await.unwrap().is_ok());
    drop(first);
    assert_eq!(other.holder("a").await.unwrap(), None);
    assert!(other.take("a", &holder(2)).await.unwrap().is_ok());
}

async fn a_commit_under_an_old_fence_writes_nothing(store: &dyn Backend, other: &dyn Backend) {
    let mut old = lease(store, "a").await;
    old._proof_of_life = Box::new(());
    let new = lease(other, "a").await;
    let batch = putting(&[row("db", 1)]);
    assert_eq!(store.commit(&old, &batch).await, Err(StoreError::Fenced));
    assert_eq!(store.load("a").await.unwrap().instances, []);
    assert_eq!(store.commit(&new, &batch).await, Ok(()));
}

async fn only_an_open_handle_takes_entries_and_a_reader_gets_each_once(
    store: &dyn Backend,
    sender: &dyn Backend,
) {
    let lease = lease(store, "a").await;
    store.commit(&lease, &opening("t")).await.unwrap();
    let sent = [entry("t", 1), entry("stranger", 2), entry("t", 3)];
    assert_eq!(sender.append(&sent).await.unwrap(), [true, false, true]);
    let incoming = store.incoming("a", Cursor::default()).await.unwrap();
    assert_eq!(incoming.entries, [entry("t", 1), entry("t", 3)]);
    assert_eq!(
        store.incoming("a", incoming.cursor).await.unwrap().entries,
        []
    );

    // Closing frees the last numbers, and the cursor must not skip what comes next.
    let mut batch = opening("u");
    batch.closed.push("t".into());
    batch.entries.push(("u".into(), Entry::ClearFailures));
    store.commit(&lease, &batch).await.unwrap();
    assert_eq!(sender.append(&[entry("t", 4)]).await.unwrap(), [false]);
    for cursor in [Cursor::default(), incoming.cursor] {
        assert_eq!(
            store.incoming("a", cursor).await.unwrap().entries,
            batch.entries
        );
    }
}

async fn every_request_gets_a_new_version(store: &dyn Backend, other: &dyn Backend) {
    let mut request = Request::default();
    let first = store.put_request("a", &request).await.unwrap();
    assert!(first > 0);
    assert_eq!(other.put_request("a", &request).await, Ok(first + 1));
    let seen = store.incoming("a", Cursor::default()).await.unwrap().cursor;
    assert_eq!(store.incoming("a", seen).await.unwrap().request, None);
    request.options.keep_going = true;
    assert_eq!(other.put_request("a", &request).await, Ok(first + 2));
    assert_eq!(
        store.incoming("a", seen).await.unwrap().request,
        Some(request)
    );
}

async fn a_command_is_incoming_until_it_has_been_applied(store: &dyn Backend, other: &dyn Backend) {
    let command = Command::Instance(InstanceCommand {
        instance: id("db", 1),
        key: None,
        resolution: Resolution::Done,
        is_restart: false,
    });
    other.put_command("a", &command).await.unwrap();
    let incoming = store.incoming("a", Cursor::default()).await.unwrap();
    let (applied_commands, commands): (Vec<_>, Vec<_>) = store
        .incoming("a", incoming.cursor)
        .await
        .unwrap()
        .commands
        .into_iter()
        .unzip();
    assert_eq!(commands, [command]);
    let batch = Batch {
        applied_commands,
        ..next_batch()
    };
    store
        .commit(&lease(store, "a").await, &batch)
        .await
        .unwrap();
    assert_eq!(
        store.incoming("a", incoming.cursor).await.unwrap().commands,
        []
    );
}

async fn forgetting_a_run_drops_its_events_and_the_handles_that_it_closed(
    store: &dyn Backend,
    _: &dyn Backend,
) {
    let lease = lease(store, "a").await;
    let time = serde_json::from_value(json!(7)).unwrap();
    let events = ["b", "a"].map(|path| Event::new(time, &row(path, 1)));
    for (run, token) in [(1, "t"), (2, "u")] {
        let mut batch = opening(token);
        (batch.run, batch.events, batch.closed) = (run, events.to_vec(), vec![token.into()]);
        batch.forget_runs = Some(0..=run - 1);
        store.commit(&lease, &batch).await.unwrap();
    }
    assert_eq!(store.timeline("a", 1).await.unwrap(), []);
    assert_eq!(store.timeline("a", 2).await.unwrap(), events);
    assert_eq!(store.timeline_from("a", 2, 1).await.unwrap(), events[1..]);
    let (token, owner) = ("u".to_owned(), None);
    assert_eq!(
        store.load("a").await.unwrap().handles,
        [HandleRow { token, owner }]
    );
}

async fn a_batch_that_is_sent_again_counts_once(store: &dyn Backend, _: &dyn Backend) {
    let lease = lease(store, "a").await;
    let (first, mut second) = (putting(&[row("db", 1)]), opening("t"));
    second.entries.push(entry("t", 1));
    second.instances.insert(id("db", 1), None);
    for batch in [&first, &first, &second, &second, &first] {
        store.commit(&lease, batch).await.unwrap();
    }
    assert_eq!(store.load("a").await.unwrap().instances, []);
    let incoming = store.incoming("a", Cursor::default()).await.unwrap();
    assert_eq!(incoming.entries, [entry("t", 1)]);
}

async fn a_crowd_of_entries_keeps_its_order(store: &dyn Backend, sender: &dyn Backend) {
    let lease = lease(store, "it's ?").await;
    store.commit(&lease, &opening("t")).await.unwrap();
    let sent = Vec::from_iter((0..4100).map(|id| entry("t", id)));
    assert_eq!(sender.append(&sent).await.unwrap(), [true; 4100]);
    let incoming = store.incoming("it's ?", Cursor::default()).await.unwrap();
    assert!(incoming.entries == sent);
}

async fn pruning_the_history_spares_one_record_and_the_snapshots_in_use(
    store: &dyn Backend,
    other: &dyn Backend,
) {
    let lease = lease(store, "a").await;
    let time = serde_json::from_value(json!(7)).unwrap();
    for (number, files) in [(1, "spared"), (2, "own"), (3, "shared"), (4, "shared")] {
        let record = json!({
            "number": number, "run": number, "kind": "up", "author": {}, "targets": [], "began": 7,
            "was_empty": false, "files": files,
        });
        let mut batch = opening(&format!("token {number}"));
        batch.run = number;
        batch.events = vec![Event::new(time, &row("db", 1))];
        batch.history = Some(serde_json::from_value(record).unwrap());
        batch
            .snapshots
            .insert(files.to_owned(), format!("[{number}]"));
        batch.forget_runs = Some(1..=number);
        batch.prune = (number == 4).then_some(Prune {
            through: 3,
            spared: Some(1),
        });
        store.commit(&lease, &batch).await.unwrap();
    }
    let history = other.history("a").await.unwrap();
    assert_eq!(Vec::from_iter(history.iter().map(|it| it.number)), [1, 4]);
    for (digest, is_kept) in [("spared", true), ("own", false), ("shared", true)] {
        assert_eq!(
            other.snapshot("a", digest).await.unwrap().is_some(),
            is_kept,
            "{digest}"
        );
    }
    for (run, events) in [(1, 1), (2, 0), (4, 1)] {
        assert_eq!(
            other.timeline("a", run).await.unwrap().len(),
            events,
            "{run}"
        );
    }
    assert_eq!(other.history("b").await.unwrap(), []);
}
