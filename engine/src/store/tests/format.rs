//! The SQLite file: its format, and what happens when it cannot be read or written.

use std::path::Path;
use std::{fs, thread};

use futures_lite::future::block_on;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use stepclock_resources::resource::host::Entry;
use stepclock_resources::types::standard;

use super::{group, sqlite, up};
use crate::stack::Bundle;
use crate::state::StoredEvent;
use crate::state::{Command, Progress, Request, UpRequest};
use crate::state::{Instance, InstanceId};
use crate::store::{Backend, Notes, Sqlite, Store};
use crate::{Error, Holder, RunOutcome, StoreError};

fn store(database: Sqlite) -> Store {
    Store::new(database, None)
}

#[test]
fn ten_openers_of_a_new_store_all_succeed() {
    let folder = tempfile::tempdir().unwrap();
    thread::scope(|scope| {
        let openers = [(); 10].map(|()| scope.spawn(|| sqlite(folder.path()).map(drop)));
        assert_eq!(
            openers.map(|opener| opener.join().unwrap()),
            [const { Ok(()) }; 10]
        );
    });
}

#[test]
fn a_later_format_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    block_on(
        sqlite(folder.path())
            .unwrap()
            .execute("INSERT INTO format VALUES (99)"),
    );
    let error = sqlite(folder.path()).err().unwrap().to_string();
    assert!(error.ends_with("has format 99, and this version reads up to 2; upgrade stepclock"));
}

#[test]
fn an_unreadable_record_is_corruption_and_is_not_quoted() {
    let folder = tempfile::tempdir().unwrap();
    let database = sqlite(folder.path()).unwrap();
    block_on(database.execute(r#"INSERT INTO instances VALUES ('a', 'db', 1, '"hunter2"')"#));
    let error = block_on(database.load("a")).unwrap_err();
    assert!(matches!(error, StoreError::Corrupt { .. }) && !error.to_string().contains("hunter2"));
}

/// Rows as format 1 wrote them. They must go on being read, so never edit them.
#[test]
fn a_state_of_format_1_is_still_understood() {
    let folder = tempfile::tempdir().unwrap();
    let database = sqlite(folder.path()).unwrap();
    block_on(database.execute(include_str!("format-1.sql")));
    let summary = up(&store(database), &standard(), include_str!("format-1.yaml")).unwrap();
    assert_eq!(
        (summary.outcome(), summary.unchanged(), summary.created()),
        (RunOutcome::Succeeded, 2, 1)
    );
    assert_eq!(
        summary.outputs().get("data").unwrap().as_str(),
        Some(r#"{"a": 1}"#)
    );
    let word = summary.outputs().get("word").unwrap();
    assert!(word.is_secret() && word.as_str() == Some("abcdefgh"));
}

#[test]
fn the_same_request_does_not_write_its_files_again() {
    let folder = tempfile::tempdir().unwrap();
    let database = sqlite(folder.path()).unwrap();
    let request = Request {
        up: Some(UpRequest {
            imports: Default::default(),
            sources: Bundle::new("stack.yaml", &"x".repeat(1 << 20)),
            directory: "/stack".into(),
            given: Default::default(),
        }),
        ..Request::default()
    };
    for is_first in [true, false, false] {
        block_on(database.execute("PRAGMA wal_checkpoint(TRUNCATE)"));
        block_on(database.put_request("a", &request)).unwrap();
        let written = folder.path().join("state.db-wal").metadata().unwrap().len();
        assert_eq!(written > 1 << 17, is_first, "{written}");
    }
}

#[test]
fn a_hundred_requests_store_their_files_once_and_without_hidden_values() {
    let folder = tempfile::tempdir().unwrap();
    let store = store(sqlite(folder.path()).unwrap());
    let text = format!(
        "description: {}\nparameters: {{password: {{type: string, hidden: true, default: swordfish}}}}",
        "x".repeat(1 << 18)
    );
    for _ in 0..100 {
        let _ = up(&store, &standard(), &text).unwrap();
    }
    let history = block_on(store.backend().history("default")).unwrap();
    assert_eq!(history.len(), 100);
    for digest in history[99].snapshots().into_iter().flatten() {
        let snapshot = block_on(store.backend().snapshot("default", digest))
            .unwrap()
            .unwrap();
        assert!(!snapshot.contains("swordfish"));
    }
    block_on(
        sqlite(folder.path())
            .unwrap()
            .execute("PRAGMA wal_checkpoint(TRUNCATE)"),
    );
    let size = folder.path().join("state.db").metadata().unwrap().len();
    assert!(size < 5 * text.len() as u64, "{size}");
}

#[test]
fn a_full_disk_is_a_clear_error_and_loses_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let stack = |count| {
        group(
            count,
            "{type: OS::Heat::RandomString, properties: {length: 500}}",
        )
    };
    assert_eq!(
        up(
            &store(sqlite(folder.path()).unwrap()),
            &standard(),
            &stack(3)
        )
        .unwrap()
        .created(),
        3
    );

    let database = sqlite(folder.path()).unwrap();
    block_on(database.execute("PRAGMA max_page_count = 30"));
    let cramped = store(database);
    let error = up(&cramped, &standard(), &stack(200)).unwrap_err();
    assert!(
        matches!(error, Error::Store(StoreError::Full { .. })),
        "{error}"
    );
    assert!(error.to_string().contains("state.db: the disk is full"));
    assert!(
        block_on(cramped.backend().load("default"))
            .unwrap()
            .instances
            .len()
            >= 4
    );

    let summary = up(
        &store(sqlite(folder.path()).unwrap()),
        &standard(),
        &stack(200),
    )
    .unwrap();
    assert_eq!(summary.outcome(), RunOutcome::Succeeded);
    assert!(summary.unchanged() >= 3 && summary.unchanged() + summary.created() == 200);
}

/// The JSON records in a dump's rows of `table`.
fn records(dump: &str, table: &str) -> Vec<String> {
    let is_of_table = |row: &&str| {
        let row = row.trim_start_matches("INSERT INTO ");
        row.trim_start_matches("public.")
            .starts_with(&format!("{table} VALUES"))
    };
    let record = |row: &str| {
        let texts = row.replace("''", "\0");
        let mut texts = texts.split('\'').skip(1).step_by(2);
        let found = texts.find(|text| text.starts_with(['{', '[', '"']));
        found.map(|text| text.replace('\0', "'"))
    };
    let records = Vec::from_iter(dump.lines().filter(is_of_table).filter_map(record));
    assert!(!records.is_empty(), "no row of {table}");
    records
}

#[track_caller]
fn assert_read_whole<T: DeserializeOwned + Serialize>(dump: &str, table: &str) {
    for text in records(dump, table) {
        let read: T = serde_json::from_str(&text).unwrap();
        let stored: Json = serde_json::from_str(&text).unwrap();
        assert_eq!(serde_json::to_value(read).unwrap(), stored);
    }
}

/// A key that has a default would otherwise be lost in silence if it were renamed.
#[test]
fn every_key_that_format_1_stored_is_read_and_written_again() {
    let folder =
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../tests/released/format-1/supervised");
    for file in ["sqlite.sql", "postgres.sql"] {
        let dump = fs::read_to_string(folder.join(file)).unwrap();
        assert_read_whole::<Holder>(&dump, "stacks");
        assert_read_whole::<Request>(&dump, "wishes");
        assert_read_whole::<Progress>(&dump, "progress");
        assert_read_whole::<Notes>(&dump, "notes");
        assert_read_whole::<Instance>(&dump, "instances");
        assert_read_whole::<InstanceId>(&dump, "handles");
        assert_read_whole::<Entry>(&dump, "entries");
        assert_read_whole::<Command>(&dump, "rulings");
        assert_read_whole::<StoredEvent>(&dump, "events");
    }
}
