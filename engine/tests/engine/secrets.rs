//! Secrets stay out of everything that is shown.

use crate::rig::{Rig, output, with};

pub(crate) const LOGIN: &str = "
parameters: {password: {type: string, hidden: true}}
resources:
  salt: {type: OS::Heat::RandomString}
  db:
    type: Test::Thing
    properties: {label: {list_join: [' ', [login, {get_param: password}, {get_resource: salt}]]}}
outputs:
  label: {value: {get_attr: [db, label]}}
";

#[test]
fn secrecy_passes_from_properties_to_attributes_and_is_stored() {
    let rig = Rig::new();
    let _ = rig.apply(with(rig.stack(LOGIN), "password", "hunter2"));
    let status = rig.status();
    let label = status.outputs().get("label").unwrap();
    assert!(label.is_secret() && label.as_str().unwrap().starts_with("login hunter2 "));
}

#[test]
fn no_plan_status_or_failure_shows_a_secret() {
    let rig = Rig::new();
    let _ = rig.apply(with(rig.stack(LOGIN), "password", "hunter2"));
    rig.cloud.breaks("update db");
    let up = with(rig.stack(LOGIN), "password", "hunter3");
    let (plan, request) = (rig.plan(&up), format!("{up:?}"));
    let summary = rig.apply(up);
    assert_eq!(summary.reason(), "db: cannot update db ***");
    let json = serde_json::json!([plan, rig.status()]);
    let shown = format!("{json} {plan:?} {summary:?} {request} {:?}", rig.status());
    assert!(!shown.contains("hunter"), "{shown}");
}

#[test]
fn hiding_a_parameter_masks_what_is_stored_and_reruns_nothing() {
    let text = "
parameters: {password: {type: string, default: hunter2, hidden: false}}
resources: {db: {type: Test::Thing, properties: {label: {get_param: password}}}}
outputs: {label: {value: {get_attr: [db, label]}}}
";
    let rig = Rig::new();
    assert_eq!(output(&rig.up(text), "label"), r#""hunter2""#);
    assert_eq!(
        output(&rig.up(&text.replace("false", "true")), "label"),
        r#""***""#
    );
    assert_eq!(rig.cloud.calls(), ["create db"]);
    let plan = rig.plan(&rig.stack("resources: {db: {type: Test::Thing}}"));
    assert!(!format!("{plan:?}").contains("hunter"));
}
