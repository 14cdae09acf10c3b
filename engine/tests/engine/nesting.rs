//! Templates and groups as resources.

use crate::rig::{Rig, output, succeeded, with};

const FLEET: &str = "
parameters: {count: {type: number, default: 2}}
resources:
  net: {type: Test::Thing}
  workers:
    type: OS::Heat::ResourceGroup
    properties:
      count: {get_param: count}
      resource_def: {type: lib/server.yaml, properties: {name: w%index%, net: {get_resource: net}}}
  proxy: {type: Test::Thing, depends_on: workers}
outputs:
  names: {value: {get_attr: [workers, name]}}
";

pub(crate) const SERVER: (&str, &str) = (
    "lib/server.yaml",
    "
parameters: {name: {type: string}, net: {type: string}}
resources:
  vm: {type: Test::Thing, properties: {label: {get_param: name}, uses: [{get_param: net}]}}
outputs:
  name: {value: {get_attr: [vm, label]}}
",
);

fn fleet(rig: &Rig, count: &str) -> stepclock_engine::Summary {
    rig.apply(with(rig.stack_with(FLEET, &[SERVER]), "count", count).parallel(1))
}

#[test]
fn children_come_between_what_their_parent_needs_and_what_needs_it() {
    let rig = Rig::new();
    assert_eq!(
        output(&succeeded(fleet(&rig, "2")), "names"),
        r#"["w0","w1"]"#
    );
    assert_eq!(
        rig.cloud.calls(),
        [
            "create net",
            "create workers/0/vm",
            "create workers/1/vm",
            "create proxy"
        ]
    );
    assert_eq!(rig.down().deleted(), 4);
    let calls = rig.cloud.calls();
    assert_eq!([&calls[0], &calls[3]], ["delete proxy", "delete net"]);
    assert_eq!(rig.statuses(), [""; 0]);
}

#[test]
fn a_group_grows_and_shrinks_at_its_end() {
    let rig = Rig::new();
    let _ = fleet(&rig, "2");
    rig.cloud.calls();
    for count in ["3", "2"] {
        let _ = succeeded(fleet(&rig, count));
    }
    assert_eq!(
        rig.cloud.calls(),
        ["create workers/2/vm", "delete workers/2/vm"]
    );
    let _ = succeeded(fleet(&rig, "2"));
    assert_eq!(rig.status().timeline(), []);
}

#[test]
fn a_failure_inside_shows_on_each_parent_and_clears_with_the_retry() {
    let rig = Rig::new();
    rig.cloud.breaks("create workers/1/vm");
    let summary = fleet(&rig, "2");
    assert_eq!(
        Vec::from_iter(summary.failures().iter().map(|f| f.resource())),
        ["workers/1/vm"]
    );
    assert_eq!(
        rig.reason("workers"),
        "workers/1/vm: cannot create workers/1/vm w1"
    );
    rig.cloud.mend();
    let _ = succeeded(fleet(&rig, "2"));
    assert!(
        rig.statuses()
            .iter()
            .all(|line| line.ends_with("CREATE_COMPLETE"))
    );
}

#[test]
fn a_resource_can_become_a_template_and_back() {
    let leaf = "resources: {web: {type: Test::Thing}}";
    let nested = "resources: {web: {type: lib/server.yaml, properties: {name: x, net: y}}}";
    let rig = Rig::new();
    let _ = rig.up(leaf);
    let _ = succeeded(rig.apply(rig.stack_with(nested, &[SERVER])));
    assert_eq!(rig.cloud.inventory(), ["web/vm 1 x"]);
    let _ = rig.up(leaf);
    assert_eq!(
        (rig.cloud.inventory(), rig.statuses()),
        (vec!["web 1".into()], vec!["web CREATE_COMPLETE".into()])
    );
}

#[test]
fn a_retained_template_retains_what_is_inside_it() {
    let text = "resources: {web: {type: lib/server.yaml, deletion_policy: retain, properties: {name: x, net: y}}}";
    let rig = Rig::new();
    let _ = rig.apply(rig.stack_with(text, &[SERVER]));
    let _ = rig.down();
    assert_eq!(rig.cloud.inventory(), ["web/vm 1 x"]);
}
