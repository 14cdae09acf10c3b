//! How signals count.

use std::collections::HashSet;

use proptest::prelude::*;
use serde_json::json;
use stepclock_resources::wait::{HandleFull, MemoryHandle, Signal, SignalStatus, Signals};

fn ids(signals: &Signals) -> Vec<&str> {
    signals.iter().map(|signal| signal.id()).collect()
}

#[test]
fn a_repeat_replaces_reason_and_data_and_keeps_its_place() {
    let signals = Signals::from_iter([
        Signal::success().id("a").reason("old").data(1),
        Signal::success().id("b"),
        Signal::success().id("a").reason("new").data(2),
    ]);
    assert_eq!(ids(&signals), ["a", "b"]);
    assert_eq!(signals.get("a").unwrap().reason(), "new");
    assert_eq!(json!(signals.data()), json!({"a": 2, "b": null}));
}

#[test]
fn nothing_erases_a_failure_and_progress_replaces_no_verdict() {
    use SignalStatus::{Failure, InProgress, Success};
    for (first, second, stands) in [
        (Failure, Success, Failure),
        (Failure, InProgress, Failure),
        (Success, InProgress, Success),
        (Success, Failure, Failure),
        (InProgress, Success, Success),
    ] {
        let signals =
            Signals::from_iter([first, second].map(|s| Signal::new(s).id("a").reason(s.as_str())));
        let signal = signals.get("a").unwrap();
        assert_eq!(
            (signal.status(), &*signal.reason()),
            (stands, stands.as_str())
        );
    }
}

#[test]
fn a_number_and_its_text_are_one_id() {
    assert_eq!(
        Signals::from_iter([Signal::success().id(1), Signal::success().id("1")]).len(),
        1
    );
}

#[test]
fn anonymous_signals_pass_over_the_numbers_that_senders_chose() {
    let signals = [
        Signal::success().id("2"),
        Signal::success(),
        Signal::success(),
    ];
    let signals = Signals::from_iter(signals);
    assert_eq!(ids(&signals), ["2", "1", "3"]);
    assert_eq!(signals.get("3").unwrap().reason(), "Signal 3 received");
}

#[test]
fn an_anonymous_number_moves_when_a_sender_takes_it() {
    let signals = Signals::from_iter([Signal::success().data("x"), Signal::success().id(1)]);
    assert_eq!(ids(&signals), ["2", "1"]);
    assert_eq!(signals.data()["2"], "x");
}

#[test]
fn a_full_handle_refuses_new_senders_but_takes_a_repeat() {
    let handle = MemoryHandle::with_limits(1, 1000);
    handle.send(Signal::success().id("a")).unwrap();
    assert_eq!(
        handle.send(Signal::success().id("b")),
        Err(HandleFull::Signals(1))
    );
    let heavy = Signal::success().id("a").data("x".repeat(1000));
    assert_eq!(handle.send(heavy), Err(HandleFull::Bytes(1000)));
    handle.send(Signal::failure().id("a")).unwrap();
    assert_eq!(handle.received().counts().failures(), 1);
}

fn any_signal() -> impl Strategy<Value = Signal> {
    let statuses = vec![Signal::success(), Signal::failure(), Signal::in_progress()];
    (
        prop::sample::select(statuses),
        prop::option::of(1..8),
        any::<u32>(),
    )
        .prop_map(|(signal, id, data)| id.into_iter().fold(signal.data(data), Signal::id))
}

proptest! {
    #![proptest_config(crate::seeded(500))]

    #[test]
    fn any_sequence_counts_as_a_plain_list_would(sent in prop::collection::vec(any_signal(), 0..30)) {
        let order = [SignalStatus::InProgress, SignalStatus::Success, SignalStatus::Failure];
        let rank = |signal: &Signal| order.iter().position(|&status| status == signal.status());
        let mut model: Vec<&Signal> = Vec::new();
        for signal in &sent {
            let id = signal.given_id();
            match model.iter_mut().find(|earlier| id.is_some() && earlier.given_id() == id) {
                Some(earlier) if rank(earlier) <= rank(signal) => *earlier = signal,
                Some(_) => {}
                None => model.push(signal),
            }
        }

        let signals = Signals::from_iter(sent.clone());
        prop_assert_eq!(&signals.iter().map(|entry| entry.signal()).collect::<Vec<_>>(), &model);
        prop_assert_eq!(ids(&signals).into_iter().collect::<HashSet<_>>().len(), model.len());
        prop_assert!(signals.iter().all(|entry| signals.get(entry.id()) == Some(entry)));
        let counts = signals.counts();
        prop_assert_eq!(
            [counts.in_progress(), counts.successes(), counts.failures()],
            order.map(|status| model.iter().filter(|signal| signal.status() == status).count())
        );
    }
}
