//! What a plan says, and that it only says.

use stepclock_engine::Plan;
use stepclock_resources::wait::Signal;

use crate::rig::Rig;

const BEFORE: &str = "
resources:
  net: {type: Test::Thing, properties: {size: 1}}
  db: {type: Test::Thing, properties: {uses: [{get_resource: net}]}}
  dns: {type: Test::Thing, properties: {label: a}}
  same: {type: Test::Thing, depends_on: net}
  old: {type: Test::Thing}
";

fn lines(plan: &Plan) -> Vec<String> {
    let lines = plan.steps().iter().map(|step| {
        let doubt = if step.is_certain() { "" } else { "?" };
        format!(
            "{}{doubt} {}: {}",
            step.change(),
            step.resource(),
            step.reason()
        )
    });
    lines
        .map(|line| line.trim_end_matches(": ").to_owned())
        .collect()
}

#[test]
fn a_plan_names_each_change_and_its_cause_and_does_none_of_them() {
    let rig = Rig::new();
    let _ = rig.up(BEFORE);
    assert!(rig.plan(&rig.stack(BEFORE)).is_empty());
    rig.cloud.calls();

    let after = BEFORE
        .replace("size: 1", "size: 2")
        .replace("label: a", "label: b")
        .replace("old:", "new:");
    let plan = rig.plan(&rig.stack(&after));
    assert_eq!(
        lines(&plan),
        [
            "replace net: size changed",
            "update? db: uses may change",
            "update dns: label changed",
            "keep same",
            "create new",
            "delete old: no longer in the stack",
        ]
    );
    let json = serde_json::to_value(&plan).unwrap();
    let difference =
        serde_json::json!([{"property": "size", "old": 1, "new": 2, "replaces": true}]);
    assert_eq!(json["steps"][0]["differences"], difference);
    assert_eq!(
        json["steps"][1]["differences"][0]["new"][0],
        "(not known yet)"
    );
    assert!(plan.mermaid().contains("replace net") && plan.mermaid().contains("-->"));
    assert_eq!(rig.cloud.calls(), [""; 0]);
}

#[test]
fn a_count_that_is_not_known_yet_deletes_no_member() {
    let text = "
resources:
  size: {type: OS::Heat::Value, properties: {value: 2}}
  fleet:
    type: OS::Heat::ResourceGroup
    properties: {count: {get_attr: [size, value]}, resource_def: {type: Test::Thing}}
";
    let rig = Rig::new();
    let _ = rig.up(text);
    assert_eq!(
        lines(&rig.plan(&rig.stack(&text.replace("value: 2", "value: 1")))),
        [
            "update size: value changed",
            "undecided? fleet: its count or a condition is not known yet"
        ]
    );
    assert_eq!(
        lines(&rig.plan(&rig.stack(&text.replace("{get_attr: [size, value]}", "1"))))[1..],
        [
            "keep fleet/0",
            "update fleet",
            "delete fleet/1: no longer in the stack"
        ]
    );
}

#[test]
fn a_plan_shows_what_is_to_be_recovered_and_what_is_blocked() {
    let text = "resources: {job: {type: Test::Job, properties: {takes: 9}}}";
    let rig = Rig::new();
    drop(rig.pending(text, 1));
    assert_eq!(
        lines(&rig.plan(&rig.stack(text))),
        ["recover job: it was left CREATE_IN_PROGRESS"]
    );
    let _ = rig.up_fails(text);
    assert!(lines(&rig.plan(&rig.stack(text)))[0].starts_with("blocked job: it began"));
}

#[test]
fn a_plan_warns_that_a_condition_may_wait_again() {
    let rig = Rig::new();
    let mut runner = rig.pending(crate::signals::SERVICE, 2);
    rig.signal("ready", Signal::success().id("a").data("one"));
    let _ = runner.run().unwrap();
    assert!(rig.plan(&rig.stack(crate::signals::SERVICE)).is_empty());
    let plan = rig.plan(&rig.stack(&crate::signals::SERVICE.replace("v1", "v2")));
    assert!(
        lines(&plan).contains(&"update? wait: a signal may be withdrawn".into()),
        "{plan:#?}"
    );
}
