//! Values, logs and mailboxes.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use stepclock_resources::resource::host::Entry;
use stepclock_resources::resource::{LogFile, Mailbox, Map, Value};
use stepclock_resources::wait::{Signal, SignalStatus, Signals};

fn values() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::NULL),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(|number| serde_json::json!(number).into()),
        ".{0,4}".prop_map(Value::from),
    ];
    scalar.prop_recursive(4, 24, 4, |part| {
        let part = (part, any::<bool>()).prop_map(|(part, is_secret)| part.secret_if(is_secret));
        let entries = prop::collection::vec((r"\${0,2}(secret|a)?", part.clone()), 0..4);
        prop_oneof![
            prop::collection::vec(part, 0..4).prop_map(Value::from),
            entries.prop_map(|entries| Map::from_iter(entries).into()),
        ]
    })
}

fn entries() -> impl Strategy<Value = Entry> {
    let status = prop::sample::select(
        &[
            SignalStatus::Success,
            SignalStatus::Failure,
            SignalStatus::InProgress,
        ][..],
    );
    let signal = (status, prop::option::of("[ab1]")).prop_map(|(status, id)| {
        Entry::Signal(id.into_iter().fold(Signal::new(status), Signal::id))
    });
    prop_oneof![4 => signal, 1 => "[ab1]".prop_map(Entry::Withdrawal), 1 => Just(Entry::ClearFailures)]
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(6),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_stored_value_comes_back_with_the_same_data_and_the_same_secrets(value in values()) {
        let back: Value = serde_json::from_str(&serde_json::to_string(&value).unwrap()).unwrap();
        prop_assert_eq!(back.reveal().to_string(), value.reveal().to_string());
        prop_assert_eq!(back.masked(), value.masked());
    }

    #[test]
    fn a_mailbox_is_the_fold_of_what_has_not_been_taken_back_however_often_it_is_read(
        rows in prop::collection::vec((entries(), any::<bool>()), 0..24),
    ) {
        let (mailbox, mut standing) = (Mailbox::new("token", "url"), Vec::<Signal>::new());
        for (entry, is_read) in rows {
            match &entry {
                Entry::Signal(signal) => standing.push(signal.clone()),
                Entry::Withdrawal(id) => standing.retain(|s| s.given_id() != Some(id)),
                _ => standing.retain(|s| s.status() != SignalStatus::Failure),
            }
            mailbox.apply(entry);
            if is_read {
                let expected = Signals::from_iter(standing.clone());
                prop_assert!(mailbox.received().iter().eq(&expected));
            }
        }
    }
}

#[test]
fn a_part_of_a_secret_is_secret() {
    let list = Value::from(serde_json::json!([{"key": "hunter2"}])).secret();
    let key = list.as_list().unwrap()[0]
        .as_map()
        .unwrap()
        .get("key")
        .unwrap();
    assert_eq!(
        format!("{key} {key:?} {:?}", key.data()),
        r#""***" "***" a string"#
    );
}

#[test]
fn what_is_not_known_cannot_be_stored() {
    assert!(serde_json::to_string(&Value::from(vec![Value::UNKNOWN])).is_err());
}

#[test]
fn a_log_keeps_its_two_newest_files() {
    let folder = tempfile::tempdir().unwrap();
    let log = LogFile::new(folder.path().join("db.log"));
    assert_eq!(log.read().unwrap(), b"");
    let full = LogFile::MAX_BYTES as usize;
    for bytes in [vec![b'a'; full], vec![b'b'; full], vec![b'c']] {
        log.append(&bytes).unwrap();
    }
    let kept = log.read().unwrap();
    assert_eq!((kept.len(), kept[0], kept[full]), (full + 1, b'b', b'c'));
    log.remove().unwrap();
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}
