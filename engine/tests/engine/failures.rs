//! Failures, interrupts, and settling them.

use stepclock_engine::{Down, Resolution, RunOutcome};

use crate::rig::{Rig, SECOND, output, succeeded};

const MIXED: &str = "
resources:
  bad: {type: Test::Thing}
  slow: {type: Test::Thing, properties: {takes: 5}}
  pause: {type: OS::Heat::Delay, properties: {min_wait: 60}}
  after_bad: {type: Test::Thing, depends_on: bad}
  after_slow: {type: Test::Thing, depends_on: slow}
";

const JOB: &str = "
resources:
  job: {type: Test::Job, properties: {takes: 10}}
  next: {type: Test::Thing, depends_on: job}
";

#[test]
fn after_a_failure_actions_finish_waits_stop_and_nothing_starts() {
    let rig = Rig::new();
    rig.cloud.breaks("create bad");
    assert_eq!(rig.up_fails(MIXED).reason(), "bad: cannot create bad");
    assert_eq!(rig.clock.elapsed(), SECOND * 5);
    assert_eq!(
        rig.statuses(),
        [
            "bad CREATE_FAILED",
            "pause CREATE_INTERRUPTED",
            "slow CREATE_COMPLETE"
        ]
    );
    assert_eq!(rig.reason("pause"), "stopped because bad failed");

    rig.cloud.mend();
    rig.cloud.calls();
    let _ = rig.up(MIXED);
    assert_eq!(
        rig.cloud.calls(),
        ["create bad", "create after_slow", "create after_bad"]
    );
}

#[test]
fn a_step_that_waits_for_a_turn_does_not_start_after_a_failure() {
    let rig = Rig::new();
    rig.cloud.breaks("create bad");
    let _ = rig.apply(rig.stack(MIXED).parallel(1));
    assert_eq!(rig.cloud.calls(), ["create bad"]);
}

#[test]
fn keep_going_runs_what_does_not_depend_on_the_failure() {
    let rig = Rig::new();
    rig.cloud.breaks("create bad");
    let summary = rig.apply(rig.stack(MIXED).keep_going(true));
    assert_eq!(
        (summary.outcome(), summary.created()),
        (RunOutcome::Failed, 3)
    );
    assert!(rig.status().resource("after_bad").is_none());
}

#[test]
fn keep_going_deletes_nothing_that_a_failed_resource_needs() {
    let stack = |size, extra| {
        format!(
            "
resources:
  net: {{type: Test::Thing, properties: {{size: {size}}}}}
  db: {{type: Test::Thing, properties: {{uses: [{{get_resource: net}}]}}}}
  {extra}"
        )
    };
    let rig = Rig::new();
    let _ = rig.up(&stack(1, "spare: {type: Test::Thing}"));
    rig.cloud.breaks("update db");
    let _ = rig.apply(rig.stack(&stack(2, "")).keep_going(true));
    assert_eq!(
        rig.statuses(),
        [
            "db UPDATE_FAILED",
            "net~1 CREATE_COMPLETE",
            "net CREATE_COMPLETE"
        ]
    );

    rig.cloud.mend();
    let _ = rig.up(&stack(2, ""));
    assert_eq!(rig.cloud.inventory(), ["db 1", "net 2"]);
}

#[test]
fn going_back_after_a_failed_replacement_keeps_the_old_resource() {
    let stack =
        |size| format!("resources: {{db: {{type: Test::Thing, properties: {{size: {size}}}}}}}");
    let rig = Rig::new();
    let _ = rig.up(&stack(1));
    rig.cloud.breaks("create db");
    let _ = rig.up_fails(&stack(2));
    rig.cloud.calls();
    let _ = rig.up(&stack(1));
    assert_eq!(rig.cloud.calls(), ["delete db"]);
    assert_eq!(rig.cloud.inventory(), ["db 1"]);
}

#[test]
fn down_deletes_what_a_failed_create_left() {
    let rig = Rig::new();
    rig.cloud.breaks("create bad");
    let _ = rig.up_fails(MIXED);
    assert_eq!(rig.cloud.inventory(), ["bad 1", "slow 1"]);
    let _ = rig.down();
    assert_eq!(rig.cloud.inventory(), [""; 0]);
}

#[test]
fn a_failed_delete_keeps_what_it_needs_and_is_finished_before_a_new_create() {
    let stack = "resources: {a: {type: Test::Thing}, b: {type: Test::Thing, depends_on: a}}";
    let rig = Rig::new();
    let _ = rig.up(stack);
    rig.cloud.breaks("delete b");
    assert_eq!(
        rig.try_down(Down::new().keep_going(true)).outcome(),
        RunOutcome::Failed
    );
    assert_eq!(rig.statuses(), ["a CREATE_COMPLETE", "b DELETE_FAILED"]);

    rig.cloud.mend();
    rig.cloud.calls();
    let _ = rig.up(stack);
    assert_eq!(rig.cloud.calls(), ["delete b", "create b"]);
}

#[test]
fn a_panic_fails_that_step_alone() {
    let rig = Rig::new();
    let _ = rig.up_fails(&MIXED.replace(
        "bad: {type: Test::Thing}",
        "bad: {type: Test::Thing, properties: {label: panic}}",
    ));
    assert_eq!(rig.reason("bad"), "the type panicked: a bug in create bad");
    assert!(rig.statuses().contains(&"slow CREATE_COMPLETE".into()));
}

#[test]
fn a_value_that_turns_out_wrong_fails_its_resource_before_it_acts() {
    let stack = "
resources:
  word: {type: OS::Heat::Value, properties: {value: many}}
  db: {type: Test::Thing, properties: {size: {get_attr: [word, value]}}}
";
    let rig = Rig::new();
    assert!(
        rig.up_fails(stack)
            .reason()
            .contains(r#"must be a whole number, not "many""#)
    );
    assert_eq!(rig.statuses()[0], "db CREATE_FAILED");
    let _ = rig.up(&stack.replace("many", "3"));
    assert_eq!(rig.cloud.calls(), ["create db"]);
}

#[test]
fn success_replaces_the_outputs_and_a_failure_lays_new_over_old() {
    let stack = |label, extra| {
        format!(
            "
resources:
  good: {{type: Test::Thing, properties: {{label: {label}}}}}
  bad: {{type: Test::Thing, properties: {{label: {label}}}}}
outputs:
  good: {{value: {{get_attr: [good, label]}}}}
  bad: {{value: {{get_attr: [bad, label]}}}}
  {extra}"
        )
    };
    let rig = Rig::new();
    let _ = rig.up(&stack("old", "extra: {value: 1}"));
    rig.cloud.breaks("update bad");
    let summary = rig.up_fails(&stack("new", ""));
    assert_eq!(
        ["good", "bad", "extra"].map(|name| output(&summary, name)),
        [r#""new""#, r#""old""#, "1"]
    );
    rig.cloud.mend();
    assert!(
        rig.up(&stack("new", ""))
            .outputs()
            .keys()
            .eq(["good", "bad"])
    );
}

#[test]
fn an_interrupted_step_is_not_a_failed_one_and_is_recovered() {
    let rig = Rig::new();
    let summary = rig
        .start(rig.stack(MIXED))
        .timeout(SECOND * 3)
        .run()
        .unwrap();
    assert!(summary.interrupt().unwrap().is_timeout() && summary.failures().is_empty());
    assert_eq!(summary.status().to_string(), "CREATE_INTERRUPTED");
    assert_eq!(rig.statuses().last().unwrap(), "slow CREATE_INTERRUPTED");
    assert_eq!(rig.reason("slow"), "the run timed out");
    let _ = rig.up(MIXED);
    assert_eq!(rig.cloud.inventory().len(), 4);
}

#[test]
fn an_unrepeatable_step_that_was_cut_short_waits_for_resolve() {
    for (is_crash, status) in [
        (true, "job CREATE_UNKNOWN"),
        (false, "job CREATE_INTERRUPTED"),
    ] {
        let rig = Rig::new();
        let mut runner = rig.pending(JOB, 1);
        if !is_crash {
            runner.cancel();
            assert_eq!(runner.run().unwrap().outcome(), RunOutcome::Interrupted);
        }
        drop(runner);
        for _ in 0..2 {
            assert!(
                rig.up_fails(JOB)
                    .reason()
                    .ends_with("stepclock resolve job --retry, --done or --forget")
            );
            assert_eq!(rig.statuses(), [status]);
        }
        assert_eq!(rig.cloud.calls(), ["run job"]);
    }
}

#[test]
fn resolve_lets_a_step_be_retried_taken_as_done_or_forgotten() {
    for (resolution, status, calls) in [
        (
            Resolution::Retry,
            &["job CREATE_FAILED"][..],
            &["run job", "create next"][..],
        ),
        (Resolution::Done, &["job CREATE_COMPLETE"], &["create next"]),
        (Resolution::Forget, &[], &["run job", "create next"]),
    ] {
        let rig = Rig::new();
        drop(rig.pending(JOB, 1));
        let _ = rig.up_fails(JOB);
        rig.cloud.calls();
        rig.resolve("job", resolution).unwrap();
        assert_eq!(rig.statuses(), status);
        let _ = rig.up(JOB);
        assert_eq!(rig.cloud.calls(), calls);
    }
}

#[test]
fn resolve_refuses_what_is_missing_running_or_complete() {
    let rig = Rig::new();
    let refusal = |path| {
        rig.resolve(path, Resolution::Forget)
            .unwrap_err()
            .to_string()
    };
    let mut runner = rig.pending(JOB, 1);
    assert!(refusal("job").ends_with("is running it"));
    assert_eq!(
        refusal("jbo"),
        r#"the stack has no resource "jbo"; did you mean "job"?"#
    );
    let _ = succeeded(runner.run().unwrap());
    assert_eq!(
        refusal("job"),
        r#""job" is CREATE_COMPLETE: there is nothing to resolve"#
    );
}

#[test]
fn a_resolve_during_a_run_is_applied_by_the_holder() {
    let rig = Rig::new();
    rig.cloud.breaks("create bad");
    let mut runner = rig.pending(MIXED, 2);
    rig.resolve("bad", Resolution::Forget).unwrap();
    assert_eq!(runner.run().unwrap().outcome(), RunOutcome::Failed);
    assert!(rig.status().resource("bad").is_none());
}
