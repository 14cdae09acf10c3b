//! What a database does that machines share: PostgreSQL, and the model that stands in for it.

use std::pin::pin;
use std::thread;
use std::time::Duration;

use futures_lite::future::{block_on, or};
use sqlx::{Connection, PgConnection, raw_sql};
use stepclock_test_support::postgres::Server;

use super::contract::{entry, holder, next_batch, opening, putting, row};
use super::model::Model;
use super::postgres;
use crate::StoreError;
use crate::signals::limits::stored_size;
use crate::state::Request;
use crate::store::cluster::{Hint, Ticket};
use crate::store::{Backend, Batch, Cursor, Lease};

const LONG: Duration = Duration::from_hours(1);

/// Each check is given two machines.
macro_rules! sharing {
    ($($check:ident,)*) => {
        #[test]
        fn in_the_model() {
            $(let model = Model::new(1);
            block_on($check(&model.link("one"), &model.link("other")));)*
        }

        #[test]
        #[ignore = "needs PostgreSQL"]
        fn in_postgres() {
            let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
            $(let url = server.fresh_url();
            let [one, other] = ["one", "other"].map(|name| postgres(&url, &folder.path().join(name)));
            block_on($check(&one, &other));)*
        }
    };
}

sharing! {
    a_stack_is_claimed_by_one_worker_until_its_latest_request_is_fulfilled,
    a_lease_stands_until_it_has_both_expired_and_been_reaped,
    only_its_home_claims_a_stack,
    what_comes_in_is_hinted_and_shows_in_the_leases,
}

async fn ask(store: &dyn Backend, stack: &str) -> i64 {
    let request = Request {
        on_workers: true,
        ..Request::default()
    };
    store.put_request(stack, &request).await.unwrap()
}

async fn join(store: &dyn Backend, term: Duration) -> Ticket {
    store.cluster().unwrap().join(term).await.unwrap()
}

async fn claim(store: &dyn Backend, ticket: &Ticket) -> Option<Lease> {
    let claimed = store
        .cluster()
        .unwrap()
        .claim(&ticket.id, &holder(1), 1)
        .await;
    let (stack, fence) = claimed.unwrap().pop()?;
    Some(Lease::new(&stack, fence, ()))
}

async fn commit_and_release(store: &dyn Backend, lease: Lease, batch: Batch) {
    store.commit(&lease, &batch).await.unwrap();
    store.release(&lease).await.unwrap();
    assert_eq!(
        store.commit(&lease, &next_batch()).await,
        Err(StoreError::Fenced)
    );
}

async fn a_stack_is_claimed_by_one_worker_until_its_latest_request_is_fulfilled(
    one: &dyn Backend,
    other: &dyn Backend,
) {
    let (first, second) = (join(one, LONG).await, join(other, LONG).await);
    one.put_request("not for workers", &Request::default())
        .await
        .unwrap();
    let fulfilling = |version| Batch {
        fulfils: Some(version),
        ..next_batch()
    };
    let earlier = ask(one, "a").await;
    let lease = claim(one, &first).await.unwrap();
    assert!(claim(other, &second).await.is_none());
    assert_eq!(
        other.cluster().unwrap().holders().await.unwrap()["a"],
        holder(1)
    );

    let later = ask(other, "a").await;
    commit_and_release(one, lease, fulfilling(earlier)).await;
    assert!(one.list().await.unwrap()[0].is_due);
    commit_and_release(
        other,
        claim(other, &second).await.unwrap(),
        fulfilling(later),
    )
    .await;
    assert!(claim(one, &first).await.is_none() && !one.load("a").await.unwrap().is_due);
}

async fn a_lease_stands_until_it_has_both_expired_and_been_reaped(
    one: &dyn Backend,
    other: &dyn Backend,
) {
    let (first, second) = (join(one, LONG).await, join(other, LONG).await);
    let (ours, theirs) = (one.cluster().unwrap(), other.cluster().unwrap());
    ask(one, "a").await;
    let old = claim(one, &first).await.unwrap();
    assert!(
        ours.renew(&first.id, Duration::ZERO)
            .await
            .unwrap()
            .is_some()
    );
    assert!(ours.renew(&first.id, LONG).await.unwrap().is_some());
    assert_eq!(theirs.reap().await, Ok(0));
    let left = async || {
        theirs
            .renew(&second.id, LONG)
            .await
            .unwrap()
            .unwrap()
            .next_expiry
    };
    assert!(left().await > Some(LONG / 2));

    ours.renew(&first.id, Duration::ZERO).await.unwrap();
    assert_eq!(left().await, Some(Duration::ZERO));
    assert_eq!(theirs.reap().await, Ok(1));
    for late in [putting(&[row("db", 1)]), opening("t")] {
        assert_eq!(one.commit(&old, &late).await, Err(StoreError::Fenced));
    }
    assert!(ours.renew(&first.id, LONG).await.unwrap().is_none());
    assert!(claim(other, &second).await.unwrap().fence > old.fence);
    // PostgreSQL reports the error before it frees the row, so no claim comes after this one.
    ask(one, "b").await;
    assert!(ours.claim(&first.id, &holder(1), 1).await.is_err());
    let stored = other.load("a").await.unwrap();
    assert!(stored.instances.is_empty() && stored.handles.is_empty());
}

async fn only_its_home_claims_a_stack(one: &dyn Backend, other: &dyn Backend) {
    let (first, second) = (join(one, LONG).await, join(other, LONG).await);
    let home = one.cluster().unwrap().home();
    ask(one, "a").await;
    for home in [Some(home.clone()), None] {
        let batch = Batch {
            home: Some(home.clone()),
            ..next_batch()
        };
        commit_and_release(one, claim(one, &first).await.unwrap(), batch).await;
        assert_eq!(other.load("a").await.unwrap().home, home);
        assert_eq!(claim(other, &second).await.is_none(), home.is_some());
    }
}

async fn what_comes_in_is_hinted_and_shows_in_the_leases(one: &dyn Backend, other: &dyn Backend) {
    let (cluster, ticket) = (one.cluster().unwrap(), join(one, LONG).await);
    let mut hints = cluster.hints().await.unwrap();
    ask(other, "a").await;
    assert_eq!(hints.next().await, Ok(Hint::Work));
    assert_eq!(hints.next().await, Ok(Hint::Incoming("a".into())));

    let lease = claim(one, &ticket).await.unwrap();
    one.commit(&lease, &opening("t")).await.unwrap();
    other.append(&[entry("t", 1)]).await.unwrap();
    assert_eq!(hints.next().await, Ok(Hint::Incoming("a".into())));
    let cursor = one.incoming("a", Cursor::default()).await.unwrap().cursor;
    let held = cluster.leases(&ticket.id).await.unwrap().remove(0);
    assert_eq!(
        (held.fence, held.latest, held.has_commands),
        (lease.fence, cursor, false)
    );

    let fill = cluster.fill("t").await.unwrap().unwrap();
    assert_eq!(
        (fill.is_open, fill.entries, fill.bytes),
        (true, 1, stored_size(&entry("t", 1).1))
    );
    assert_eq!(cluster.fill("u").await, Ok(None));
}

/// Polls a commit until it has locked its stack and comes to write instances. Only a lock can stop it
/// there: a server that answers fast enough lets one poll run it to the end.
async fn pause_at_its_instances(server: &Server, commit: impl Future) {
    let mut gate = PgConnection::connect(&server.url()).await.unwrap();
    let shut = raw_sql("BEGIN; LOCK instances");
    shut.execute(&mut gate).await.unwrap();
    let is_held_up = async {
        let waiters = || raw_sql("SELECT pid FROM pg_locks WHERE NOT granted");
        while waiters().fetch_all(&mut gate).await.unwrap().is_empty() {}
    };
    let has_ended = async {
        commit.await;
        panic!("the commit was not held up");
    };
    or(has_ended, is_held_up).await;
    raw_sql("ROLLBACK").execute(&mut gate).await.unwrap();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_holder_that_is_paused_in_a_commit_neither_blocks_its_successor_nor_writes_late() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let [one, other] =
        ["one", "other"].map(|name| postgres(&server.url(), &folder.path().join(name)));
    block_on(async {
        let (first, second) = (
            join(&one, Duration::from_secs(4)).await,
            join(&other, LONG).await,
        );
        ask(&one, "a").await;
        let old = claim(&one, &first).await.unwrap();
        let batch = putting(&Vec::from_iter(
            (1..1000).map(|generation| row("db", generation)),
        ));
        let mut late = pin!(one.commit(&old, &batch));
        pause_at_its_instances(&server, &mut late).await;

        server.sql(&format!(
            "UPDATE sessions SET expires = now() WHERE id = '{}'",
            first.id
        ));
        assert_eq!(other.cluster().unwrap().reap().await, Ok(1));
        assert!(claim(&other, &second).await.is_some());
        assert!(matches!(late.await, Err(StoreError::Unreachable { .. })));
        assert_eq!(one.commit(&old, &batch).await, Err(StoreError::Fenced));
        assert_eq!(other.load("a").await.unwrap().instances, []);
    });
}

/// Numbers from a sequence alone would become visible out of order, and the reader would skip some.
#[test]
#[ignore = "needs PostgreSQL"]
fn a_reader_misses_no_entry_of_senders_that_race() {
    let (server, folder) = (Server::start(), tempfile::tempdir().unwrap());
    let store = postgres(&server.url(), folder.path());
    for (stack, tokens) in [("a", ["a1", "a2"]), ("b", ["b2", "b1"])] {
        let lease = block_on(store.take(stack, &holder(1))).unwrap().unwrap();
        for token in tokens.iter() {
            block_on(store.commit(&lease, &opening(token))).unwrap();
        }
    }
    let (mut cursor, mut count) = (Cursor::default(), 0);
    thread::scope(|scope| {
        let senders = [["a1", "b1"], ["b2", "a2"], ["a2", "b1"], ["b1", "a1"]].map(|tokens| {
            let store = &store;
            let send = move |id| block_on(store.append(&tokens.map(|token| entry(token, id))));
            scope.spawn(move || (0..100).for_each(|id| assert_eq!(send(id), Ok(vec![true; 2]))))
        });
        let mut are_done = false;
        while !are_done {
            are_done = senders.iter().all(|sender| sender.is_finished());
            let incoming = block_on(store.incoming("a", cursor)).unwrap();
            (cursor, count) = (incoming.cursor, count + incoming.entries.len());
        }
    });
    assert_eq!(count, 400);
}
