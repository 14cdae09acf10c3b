//! Going back to an earlier request.

use std::collections::BTreeMap;

use stepclock_engine::{RunOutcome, Up};
use stepclock_resources::wait::Signal;

use crate::rig::{Rig, SECOND, succeeded, with};

const PAIR: &str = "
parameters:
  size: {type: number, default: 1}
  password: {type: string, hidden: true, default: first-word}
resources:
  db: {type: Test::Thing, properties: {size: {get_param: size}}}
  app: {type: Test::Thing, properties: {label: {get_param: password}, uses: [{get_resource: db}]}}
  check: {type: Test::Thing, depends_on: app, properties: {label: {list_join: ['', [v, {get_param: size}]]}}}
";

fn sized(rig: &Rig, size: &str) -> Up {
    with(rig.stack(PAIR), "size", size)
}

fn remembered_size(rig: &Rig) -> String {
    let remembered = rig.run(async |cx| rig.engine.remembered(cx).await);
    remembered.unwrap().unwrap().parameters["size"].clone()
}

#[test]
fn it_goes_back_to_the_last_success_or_to_a_number() {
    let rig = Rig::new();
    for size in ["1", "2", "3"] {
        let _ = succeeded(rig.apply(sized(&rig, size)));
    }
    let _ = succeeded(rig.apply(rig.rollback(None).unwrap()));
    assert_eq!(rig.cloud.inventory()[2], "db 2");
    let _ = succeeded(rig.apply(rig.rollback(Some(1)).unwrap()));
    assert_eq!(rig.cloud.inventory()[2], "db 1");
    assert_eq!(remembered_size(&rig), "1");
    assert_eq!(rig.history()[4].back_to(), Some(1));
    assert!(rig.rollback(Some(9)).is_err());
}

#[test]
fn hidden_parameters_keep_their_current_values_wherever_those_were_written() {
    let edited = PAIR.replace("first-word", "second-word");
    for is_in_file in [false, true] {
        let rig = Rig::new();
        let _ = rig.up(PAIR);
        let second = if is_in_file {
            rig.stack(&edited)
        } else {
            with(rig.stack(PAIR), "password", "second-word")
        };
        let _ = succeeded(rig.apply(with(second, "size", "2")));
        let _ = succeeded(rig.apply(rig.rollback(None).unwrap()));
        assert_eq!(
            rig.cloud.inventory(),
            ["app 1 second-word", "check 1 v1", "db 1"]
        );
    }
}

#[test]
fn after_a_down_a_hidden_value_has_to_be_given_again() {
    let rig = Rig::new();
    let _ = [rig.up(PAIR), rig.down()];
    assert!(
        rig.rollback(None)
            .unwrap()
            .checked("default")
            .unwrap_err()
            .to_string()
            .contains("password")
    );
    let given = |name: &str| {
        let hidden = BTreeMap::from([(name.to_owned(), "again".to_owned())]);
        rig.run(async |cx| rig.engine.prepare_rollback(cx, None, &hidden).await)
    };
    assert!(
        given("size")
            .unwrap_err()
            .to_string()
            .contains("no hidden parameter")
    );
    let _ = succeeded(rig.apply(given("password").unwrap().into_up()));
    assert_eq!(rig.cloud.inventory()[0], "app 1 again");
}

#[test]
fn a_failed_run_is_rolled_back_to_the_old_half_of_its_replacement() {
    let rig = Rig::new();
    let _ = succeeded(rig.apply(sized(&rig, "1")));
    rig.cloud.calls();
    rig.cloud.breaks("create extra");
    let more = format!("{PAIR}  extra: {{type: Test::Thing, depends_on: check}}");
    let summary = rig.apply(with(rig.stack(&more), "size", "2").rollback_on_failure(true));
    assert_eq!(summary.outcome(), RunOutcome::Failed);
    assert_eq!(summary.reason(), "extra: cannot create extra");
    assert_eq!(
        summary.rollback().unwrap().unwrap().outcome(),
        RunOutcome::Succeeded
    );
    let calls = rig.cloud.calls();
    assert_eq!(
        calls[4..],
        ["update app", "update check", "delete db", "delete extra"]
    );
    assert_eq!(
        rig.cloud.inventory(),
        ["app 1 first-word", "check 1 v1", "db 1"]
    );
    assert_eq!(remembered_size(&rig), "1");
    assert!(rig.plan(&sized(&rig, "1")).is_empty());
}

#[test]
fn a_first_run_is_rolled_back_to_nothing_even_after_a_crash() {
    for seconds in 0..7 {
        let rig = Rig::new();
        rig.cloud.breaks("create check");
        drop(
            rig.start(rig.stack(PAIR).rollback_on_failure(true))
                .run_for(SECOND * seconds),
        );
        assert_eq!(
            rig.apply(rig.stack(PAIR).rollback_on_failure(true))
                .outcome(),
            RunOutcome::Failed
        );
        assert_eq!(rig.cloud.inventory(), [""; 0], "{seconds}");
    }
}

#[test]
fn with_no_success_and_a_stack_that_was_not_empty_it_refuses() {
    let rig = Rig::new();
    rig.cloud.breaks("create check");
    let _ = rig.up_fails(PAIR);
    let summary = rig.apply(rig.stack(PAIR).rollback_on_failure(true));
    assert!(
        summary
            .rollback()
            .unwrap()
            .unwrap_err()
            .ends_with("nothing to go back to")
    );
    assert_eq!(rig.cloud.inventory().len(), 3);
}

#[test]
fn inputs_that_are_no_longer_what_they_were_refuse_it() {
    let rig = Rig::new();
    let set_input = |text: &str| rig.cloud.world().inputs.insert("check".into(), text.into());
    set_input("good");
    let _ = rig.up(PAIR);
    set_input("bad");
    let _ = rig.up(PAIR);
    assert!(
        rig.refusal(rig.rollback(None).unwrap())
            .starts_with("check: its inputs are no longer what they were in request 1")
    );
    set_input("good");
    assert_eq!(
        succeeded(rig.apply(rig.rollback(None).unwrap())).updated(),
        1
    );
}

#[test]
fn an_unknown_outcome_stops_it() {
    let rig = Rig::new();
    let _ = rig.up(PAIR);
    let with_job = format!("{PAIR}  job: {{type: Test::Job, properties: {{takes: 9}}}}");
    drop(rig.pending(&with_job, 1));
    let summary = rig.apply(rig.stack(&with_job).rollback_on_failure(true));
    assert!(
        summary
            .rollback()
            .unwrap()
            .unwrap_err()
            .contains("stepclock resolve job")
    );
}

#[test]
fn a_rollback_that_fails_is_left_for_a_person_to_try_again() {
    let rig = Rig::new();
    let _ = rig.up(PAIR);
    rig.cloud.breaks("update check");
    let summary = rig.apply(sized(&rig, "2").rollback_on_failure(true));
    assert_eq!(
        summary.rollback().unwrap().unwrap().outcome(),
        RunOutcome::Failed
    );
    assert_eq!(rig.history().len(), 3);
    rig.cloud.mend();
    let _ = succeeded(rig.apply(rig.rollback(None).unwrap()));
    assert_eq!(
        rig.cloud.inventory(),
        ["app 1 first-word", "check 1 v1", "db 1"]
    );
}

#[test]
fn the_failure_signal_that_caused_it_does_not_fail_it() {
    let waiting = |count: u32| {
        format!(
            "resources:
  handle: {{type: OS::Heat::WaitConditionHandle}}
  wait: {{type: OS::Heat::WaitCondition, properties: {{handle: {{get_resource: handle}}, count: {count}, timeout: 60}}}}"
        )
    };
    let rig = Rig::new();
    let mut first = rig.pending(&waiting(1), 1);
    rig.signal("handle", Signal::success().id("a"));
    let _ = succeeded(first.run().unwrap());
    let mut second = rig.start(rig.stack(&waiting(2)).rollback_on_failure(true));
    assert!(second.run_for(SECOND).is_pending());
    rig.signal("handle", Signal::failure().id("b"));
    let summary = second.run().unwrap();
    assert_eq!(
        summary.rollback().unwrap().unwrap().outcome(),
        RunOutcome::Succeeded
    );
}

#[test]
fn a_first_up_that_succeeded_is_not_rolled_back_to_nothing() {
    let rig = Rig::new();
    let _ = rig.up(PAIR);
    let error = rig.rollback(None).err().unwrap().to_string();
    assert!(error.ends_with("`down` empties the stack"), "{error}");
}
