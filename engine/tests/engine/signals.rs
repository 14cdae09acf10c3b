//! Handles and wait conditions.

use stepclock_engine::RunOutcome;
use stepclock_resources::wait::Signal;

use crate::rig::{Rig, SECOND, output, succeeded};

pub(crate) const WAIT: &str = "
resources:
  ready: {type: OS::Heat::WaitConditionHandle}
  wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: ready}, count: 3, timeout: 300}
outputs:
  data: {value: {get_attr: [wait, data]}}
  url: {value: {get_attr: [ready, endpoint]}}
";

pub(crate) const SERVICE: &str = "
resources:
  ready: {type: OS::Heat::WaitConditionHandle}
  wait: {type: OS::Heat::WaitCondition, properties: {handle: {get_resource: ready}, timeout: 300}}
  client: {type: Test::Thing, properties: {label: {get_attr: [wait, signals, a]}, takes: 1}}
  server: {type: Test::Thing, properties: {label: v1, signal: {handle: {get_resource: ready}, id: a}}}
";

fn succeed(rig: &Rig, ids: &[&str]) {
    for id in ids {
        rig.signal("ready", Signal::success().id(id).reason(*id).data(*id));
    }
}

#[test]
fn a_timeout_says_what_came_and_a_retry_keeps_it() {
    let rig = Rig::new();
    let mut runner = rig.pending(WAIT, 1);
    succeed(&rig, &["a", "b"]);
    assert!(runner.run_for(SECOND).is_pending());
    assert_eq!(
        rig.status().resource("wait").unwrap().note(),
        Some("2 of 3 received")
    );
    assert_eq!(runner.run().unwrap().outcome(), RunOutcome::Failed);
    assert_eq!(
        rig.reason("wait"),
        "WaitConditionTimeout: 2 of 3 received - a;b"
    );
    assert_eq!(rig.clock.elapsed(), SECOND * 300);

    let mut runner = rig.pending(WAIT, 299);
    succeed(&rig, &["é"]);
    let summary = succeeded(runner.run().unwrap());
    let data = summary.outputs().get("data").unwrap();
    assert_eq!(
        data.as_str(),
        Some(r#"{"a": "a", "b": "b", "\u00e9": "\u00e9"}"#)
    );
}

#[test]
fn a_wait_wakes_nothing_while_nothing_comes() {
    let rig = Rig::new();
    let _ = rig.up_fails(&WAIT.replace("300", "12h"));
    assert!(rig.clock.sleeps().len() <= 2, "{:?}", rig.clock.sleeps());
}

#[test]
fn a_machine_that_failed_and_was_mended_can_succeed() {
    let rig = Rig::new();
    let mut runner = rig.pending(WAIT, 1);
    succeed(&rig, &["a", "b"]);
    rig.signal("ready", Signal::failure().id("c").reason("disk full"));
    assert_eq!(
        runner.run().unwrap().reason(),
        "wait: WaitConditionFailure: disk full"
    );

    // The pardon is stored, so a crash does not bring the failure back.
    drop(rig.pending(WAIT, 1));
    succeed(&rig, &["c"]);
    let _ = rig.up(WAIT);
}

#[test]
fn a_failure_that_came_during_a_crash_still_counts() {
    let rig = Rig::new();
    drop(rig.pending(WAIT, 1));
    rig.signal("ready", Signal::failure().reason("disk full"));
    assert_eq!(
        rig.up_fails(WAIT).reason(),
        "wait: WaitConditionFailure: disk full"
    );
}

#[test]
fn a_crash_keeps_the_deadline_and_an_interrupt_starts_a_new_one() {
    for (is_crash, end) in [(true, 300), (false, 400)] {
        let rig = Rig::new();
        let mut runner = rig.pending(WAIT, 100);
        if !is_crash {
            runner.cancel();
            let _ = runner.run().unwrap();
        }
        drop(runner);
        let _ = rig.up_fails(WAIT);
        assert_eq!(rig.clock.elapsed(), SECOND * end);
    }
}

#[test]
fn a_new_count_keeps_the_signals_and_a_new_handle_starts_from_nothing() {
    let rig = Rig::new();
    drop(rig.pending(WAIT, 1));
    succeed(&rig, &["a"]);
    let _ = rig.up(&WAIT.replace("count: 3", "count: 1"));
    succeed(&rig, &["b"]);
    let summary = rig.up(&WAIT.replace("count: 3", "expect: [a, b]"));
    assert_eq!(
        output(&summary, "data"),
        r#""{\"a\": \"a\", \"b\": \"b\"}""#
    );
    let _ = rig.up_fails(&WAIT.replace("ready", "other"));
    assert_eq!(rig.reason("wait"), "WaitConditionTimeout: 0 of 3 received");
}

#[test]
fn a_withdrawn_signal_is_waited_for_again_and_dependents_see_only_the_new_data() {
    let rig = Rig::new();
    for (text, data) in [
        (SERVICE.into(), "one"),
        (
            SERVICE.replace("v1", "v2").replace("takes: 1", "takes: 2"),
            "two",
        ),
    ] {
        let mut runner = rig.pending(&text, 5);
        rig.signal("ready", Signal::success().id("a").data(data));
        let _ = succeeded(runner.run().unwrap());
    }
    assert_eq!(
        rig.cloud.calls(),
        [
            "create server",
            "create client",
            "update server",
            "update client"
        ]
    );
    assert_eq!(rig.cloud.inventory(), ["client 1 two", "server 1 v2"]);
}

#[test]
fn a_signal_withdrawn_after_its_condition_was_passed_is_waited_for_again() {
    let text = SERVICE.replace("server: {", "server: {depends_on: wait, ");
    let rig = Rig::new();
    let mut runner = rig.pending(&text, 1);
    for data in ["one", "two"] {
        assert!(runner.run_for(SECOND * 5).is_pending());
        rig.signal("ready", Signal::success().id("a").data(data));
    }
    let _ = succeeded(runner.run().unwrap());
    assert_eq!(rig.cloud.inventory(), ["client 1 two", "server 1 v1"]);
}

#[test]
fn what_is_no_handle_of_the_stack_is_refused_by_name() {
    let rig = Rig::new();
    let _ = rig.up_fails(&WAIT.replace("{get_resource: ready}", "elsewhere"));
    assert_eq!(
        rig.reason("wait"),
        r#""elsewhere" is not a wait condition handle of this stack"#
    );
}

#[test]
fn a_cloudformation_handle_is_its_url_and_its_data_is_no_secret() {
    let text = "
Resources:
  ready: {Type: AWS::CloudFormation::WaitConditionHandle}
  wait: {Type: AWS::CloudFormation::WaitCondition, Properties: {Handle: !Ref ready, Timeout: '60'}}
Outputs:
  url: {Value: !Ref ready}
  data: {Value: !GetAtt wait.Data}
";
    let rig = Rig::new();
    let mut runner = rig.pending(text, 1);
    succeed(&rig, &["a"]);
    let summary = succeeded(runner.run().unwrap());
    assert_eq!(
        [output(&summary, "url"), output(&summary, "data")],
        [r#""***""#, r#""{\"a\": \"a\"}""#]
    );
    assert!(
        summary
            .outputs()
            .get("url")
            .unwrap()
            .as_str()
            .unwrap()
            .contains("/v1/signal/")
    );
    assert_eq!(rig.up(text).unchanged(), 2);
}

#[test]
fn a_failure_outlasts_a_crash_beside_a_resource_that_has_failed() {
    let text = "
resources:
  ready: {type: OS::Heat::WaitConditionHandle}
  pause: {type: OS::Heat::Delay, properties: {min_wait: 60}}
  wait:
    type: OS::Heat::WaitCondition
    depends_on: pause
    properties: {handle: {get_resource: ready}, timeout: 300}
";
    let no_such_part = "{str_split: [x, {get_attr: [ready, token]}, 7]}";
    let bad = format!("  bad: {{type: Test::Thing, properties: {{label: {no_such_part}}}}}");
    let rig = Rig::new();
    let mut runner = rig.start(rig.stack(&format!("{text}{bad}")).keep_going(true));
    assert!(runner.run_for(SECOND).is_pending());
    rig.signal("ready", Signal::failure().reason("disk full"));
    succeed(&rig, &["a"]);
    drop(runner);
    assert_eq!(
        rig.up_fails(text).reason(),
        "wait: WaitConditionFailure: disk full"
    );
    let _ = rig.up(text);
}
