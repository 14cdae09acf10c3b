//! The history of requests.

use stepclock_engine::{RequestKind, RunOutcome};

use crate::rig::{Rig, SECOND, succeeded, with};

const FORK: &str = "
parameters:
  label: {type: string, default: one}
  password: {type: string, hidden: true}
resources:
  net: {type: Test::Thing, properties: {label: {get_param: label}}}
  kept: {type: Test::Thing, depends_on: net}
  slow: {type: Test::Thing, depends_on: kept, properties: {takes: 9, label: {get_param: password}}}
  quick: {type: Test::Thing, depends_on: net, properties: {label: {get_param: label}}}
  last: {type: Test::Thing, depends_on: [slow, quick], properties: {label: {get_param: label}}}
";

fn fork(rig: &Rig, label: &str, password: &str) -> stepclock_engine::Up {
    with(with(rig.stack(FORK), "label", label), "password", password)
}

#[test]
fn each_request_is_listed_with_how_it_ended() {
    let rig = Rig::new();
    let _ = succeeded(rig.apply(fork(&rig, "one", "swordfish").message("first")));
    drop(
        rig.start(fork(&rig, "two", "swordfish"))
            .run_for(SECOND * 3 / 2),
    );
    rig.cloud.breaks("update last");
    let _ = rig.apply(fork(&rig, "two", "swordfish"));
    let _ = rig.down();
    let history = rig.history();
    let listed = history.iter().map(|it| {
        (
            it.number(),
            it.kind(),
            it.outcome(),
            it.created() + it.updated() + it.deleted(),
        )
    });
    assert_eq!(
        Vec::from_iter(listed),
        [
            (1, RequestKind::Up, Some(RunOutcome::Succeeded), 5),
            (2, RequestKind::Up, None, 1),
            (3, RequestKind::Up, Some(RunOutcome::Failed), 1),
            (4, RequestKind::Down, Some(RunOutcome::Succeeded), 5),
        ]
    );
    assert_eq!(history[0].message(), "first");
    assert_eq!(history[2].reason(), "last: cannot update last two");
    assert_eq!(
        rig.details(5).unwrap_err().to_string(),
        "the history has no request 5; its latest is 4"
    );
}

#[test]
fn the_chain_that_decided_the_length_is_marked_and_no_hidden_value_shows() {
    let rig = Rig::new();
    let _ = succeeded(rig.apply(fork(&rig, "one", "swordfish")));
    let _ = succeeded(rig.apply(fork(&rig, "two", "marlinspike").message("now marlinspike")));
    let details = rig.details(2).unwrap();
    let steps = details.steps().iter().map(|step| {
        (
            step.resource(),
            step.is_critical(),
            step.differences()[0].as_str(),
        )
    });
    assert_eq!(
        Vec::from_iter(steps),
        [
            ("net", true, r#"label: "one" -> "two""#),
            ("quick", false, r#"label: "one" -> "two""#),
            ("slow", true, r#"label: "***" -> "***""#),
            ("last", true, r#"label: "one" -> "two""#),
        ]
    );
    let json = serde_json::to_string(&details).unwrap();
    assert!(
        !json.contains("swordfish") && !json.contains("marlinspike"),
        "{json}"
    );
}

#[test]
fn the_last_hundred_requests_stay_with_their_steps_and_so_does_the_last_success() {
    let rig = Rig::new();
    let _ = succeeded(rig.apply(fork(&rig, "one", "swordfish")));
    rig.cloud.breaks("update net");
    for _ in 0..110 {
        let _ = rig.apply(fork(&rig, "two", "swordfish"));
    }
    let numbers = Vec::from_iter(rig.history().iter().map(|it| it.number()));
    assert_eq!(numbers, Vec::from_iter([1].into_iter().chain(12..=111)));
    assert_eq!(
        [1, 12].map(|number| rig.details(number).unwrap().steps().len()),
        [5, 1]
    );
    assert_eq!(
        rig.details(11).unwrap_err().to_string(),
        "request 11 is no longer in the history"
    );
    rig.cloud.mend();
    let _ = succeeded(rig.apply(rig.rollback(None).unwrap()));
    assert!(rig.cloud.inventory().contains(&"net 1 one".to_owned()));
}

/// Each step of a request as `resource change phase: reason`.
fn steps(rig: &Rig, number: u64) -> Vec<String> {
    let details = rig.details(number).unwrap();
    let steps = details.steps().iter().map(|step| {
        let (resource, reason) = (step.resource(), step.reason());
        format!(
            "{resource} {:?} {:?}: {reason}",
            step.change(),
            step.phase()
        )
    });
    steps.collect()
}

#[test]
fn an_update_that_its_type_declines_is_not_shown_as_a_success() {
    let rig = Rig::new();
    let stack =
        |label| format!("resources: {{db: {{type: Test::Thing, properties: {{label: {label}}}}}}}");
    let _ = rig.up(&stack("a"));
    let _ = rig.up(&stack("too much"));
    assert_eq!(
        steps(&rig, 2),
        [
            "db Update Interrupted: it has to be replaced",
            "db Create Complete: ",
            "db Delete Complete: left over from a replacement",
        ]
    );
}

#[test]
fn a_resource_that_was_never_created_is_not_shown_as_simply_deleted() {
    let rig = Rig::new();
    let _ = rig.up_fails(
        "
resources:
  net: {type: Test::Thing, properties: {label: large}}
  db: {type: Test::Thing, properties: {size: {get_attr: [net, label]}}}
",
    );
    let _ = rig.down();
    assert_eq!(
        steps(&rig, 2)[0],
        "db Delete Complete: it was never created: only its record was dropped"
    );
}
