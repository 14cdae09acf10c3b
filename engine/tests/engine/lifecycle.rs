//! Creating, updating, replacing and deleting, when nothing goes wrong.

use std::task::Poll;

use stepclock_engine::Error;

use crate::rig::{Rig, SECOND, output, succeeded, with};

const APP: &str = "
resources:
  net: {type: Test::Thing, properties: {size: 1, label: a}}
  db: {type: Test::Thing, properties: {uses: [{get_resource: net}]}}
  app: {type: Test::Thing, depends_on: db}
outputs:
  label: {value: {get_attr: [net, label]}}
";

#[test]
fn resources_come_in_order_and_go_in_reverse() {
    let rig = Rig::new();
    let summary = rig.up(APP);
    assert_eq!(rig.cloud.calls(), ["create net", "create db", "create app"]);
    assert_eq!(
        (summary.created(), output(&summary, "label")),
        (3, r#""a""#.into())
    );
    assert_eq!(rig.status().status().to_string(), "CREATE_COMPLETE");

    assert_eq!(rig.down().deleted(), 3);
    assert_eq!(rig.cloud.calls(), ["delete app", "delete db", "delete net"]);
    let status = rig.status();
    assert_eq!(status.status().to_string(), "DELETE_COMPLETE");
    assert!(status.resources().is_empty() && status.outputs().is_empty());
}

#[test]
fn a_second_up_does_nothing() {
    let rig = Rig::new();
    let _ = rig.up(APP);
    rig.cloud.calls();
    assert_eq!(rig.up(APP).unchanged(), 3);
    assert_eq!(rig.cloud.calls(), [""; 0]);
    assert_eq!(rig.status().status().to_string(), "CREATE_COMPLETE");
}

#[test]
fn a_step_starts_as_soon_as_its_own_dependencies_are_done() {
    let rig = Rig::new();
    let _ = rig.up("
resources:
  slow: {type: Test::Thing, properties: {takes: 10}}
  quick: {type: Test::Thing}
  next: {type: Test::Thing, depends_on: quick, properties: {takes: 9}}
");
    assert_eq!(rig.clock.elapsed(), SECOND * 10);
}

#[test]
fn an_update_in_place_leaves_mere_dependents_alone() {
    let rig = Rig::new();
    let _ = rig.up(APP);
    rig.cloud.calls();
    let summary = rig.up(&APP.replace("label: a", "label: b"));
    assert_eq!(rig.cloud.calls(), ["update net"]);
    assert_eq!(
        (summary.updated(), output(&summary, "label")),
        (1, r#""b""#.into())
    );
    assert_eq!(summary.status().to_string(), "UPDATE_COMPLETE");
}

#[test]
fn a_replacement_creates_the_new_updates_dependents_and_deletes_the_old() {
    for change in ["size: 2, label: a", "size: 1, label: too much"] {
        let rig = Rig::new();
        let _ = rig.up(APP);
        rig.cloud.calls();
        let _ = rig.up(&APP.replace("size: 1, label: a", change));
        assert_eq!(
            rig.cloud.calls(),
            ["create net", "update db", "delete net"],
            "{change}"
        );
        assert_eq!(rig.cloud.inventory().len(), 3);
    }
}

#[test]
fn a_delete_first_type_goes_before_its_replacement_comes() {
    let rig = Rig::new();
    let stack = |size| {
        format!("resources: {{port: {{type: Test::Exclusive, properties: {{size: {size}}}}}}}")
    };
    let _ = rig.up(&stack(1));
    let _ = rig.up(&stack(2));
    assert_eq!(
        rig.cloud.calls(),
        ["create port", "delete port", "create port"]
    );
    assert_eq!(rig.cloud.inventory(), ["port 2"]);
}

#[test]
fn a_changed_fingerprint_is_an_update() {
    let rig = Rig::new();
    let _ = rig.up(APP);
    rig.cloud.calls();
    rig.cloud
        .world()
        .inputs
        .insert("db".into(), "edited".into());
    let _ = rig.up(APP);
    let _ = rig.up(APP);
    assert_eq!(rig.cloud.calls(), ["update db"]);
}

#[test]
fn a_retained_resource_is_dropped_from_the_state_and_left_in_the_world() {
    let rig = Rig::new();
    let _ = rig.up("resources: {disk: {type: Test::Thing}}");
    let _ = rig.up("resources: {disk: {type: Test::Thing, deletion_policy: retain}}");
    let _ = rig.down();
    assert_eq!(rig.cloud.calls(), ["create disk"]);
    assert_eq!(
        (rig.cloud.inventory(), rig.statuses()),
        (vec!["disk 1".into()], vec![])
    );
}

#[test]
fn deletes_follow_the_edges_of_the_latest_up() {
    let rig = Rig::new();
    let _ = rig.up("resources: {a: {type: Test::Thing}, b: {type: Test::Thing, depends_on: a}}");
    let _ = rig.up("resources: {a: {type: Test::Thing, depends_on: b}, b: {type: Test::Thing}}");
    let _ = rig.down();
    assert_eq!(
        rig.cloud.calls(),
        ["create a", "create b", "delete a", "delete b"]
    );
}

#[test]
fn only_steps_that_act_take_a_turn() {
    let rig = Rig::new();
    let up = rig.stack(
        "
resources:
  pause: {type: OS::Heat::Delay, properties: {min_wait: 3}}
  fleet: {type: OS::Heat::ResourceGroup, properties: {count: 6, resource_def: {type: Test::Thing}}}
",
    );
    let _ = succeeded(rig.apply(up.parallel(2)));
    assert_eq!(
        (rig.cloud.world().most_acting, rig.clock.elapsed()),
        (2, SECOND * 3)
    );
}

#[test]
fn a_second_holder_is_refused_until_the_first_is_dead() {
    let rig = Rig::new();
    let first = rig.pending(APP, 1);
    let refusal = rig.start(rig.stack("resources: {}")).run().unwrap_err();
    assert!(matches!(refusal, Error::Held { .. }));
    assert!(
        refusal
            .to_string()
            .contains(&format!("process {} on ", std::process::id()))
    );
    assert_eq!(rig.status().status().to_string(), "CREATE_IN_PROGRESS");

    drop(first);
    assert_eq!(rig.status().status().to_string(), "CREATE_INTERRUPTED");
    let _ = rig.up(APP);
}

#[test]
fn stacks_with_other_names_do_not_meet() {
    let rig = Rig::new();
    let _ = rig.up(APP);
    let other = rig.engine.clone().name("other");
    let up = rig.stack("resources: {net: {type: Test::Thing}}");
    assert_eq!(
        rig.run(async |cx| other.up(cx, up).await)
            .unwrap()
            .created(),
        1
    );
    let _ = rig.down();
    assert_eq!(rig.cloud.inventory(), ["net 1"]);
}

#[test]
fn parameters_are_remembered_until_down() {
    let rig = Rig::new();
    let remembered = || rig.run(async |cx| rig.engine.remembered(cx).await).unwrap();
    let _ = rig.apply(with(
        rig.stack("parameters: {size: {type: number}}\nresources: {}"),
        "size",
        "3",
    ));
    assert_eq!(remembered().unwrap().parameters["size"], "3");
    let _ = rig.down();
    assert_eq!(remembered(), None);
}

#[test]
fn an_engine_that_is_stepped_by_hand_repeats_exactly() {
    let record = || {
        let rig = Rig::new();
        let text = APP.replace(
            "resources:",
            "resources:\n  word: {type: OS::Heat::RandomString}",
        );
        let mut runner = rig.start(rig.stack(&(text + "  word: {value: {get_resource: word}}")));
        for steps in 1.. {
            match runner.step() {
                Poll::Pending => rig.clock.advance(runner.next_wake().unwrap()),
                Poll::Ready(ended) => {
                    let word = succeeded(ended.unwrap())
                        .outputs()
                        .get("word")
                        .unwrap()
                        .reveal();
                    return (steps, word, rig.status().timeline().to_vec());
                }
            }
        }
        unreachable!()
    };
    assert_eq!(record(), record());
}

#[test]
fn a_long_chain_runs_and_is_deleted() {
    let link = |n: usize| {
        format!(
            "  v{n}: {{type: OS::Heat::Value, properties: {{value: {{get_attr: [v{}, value]}}}}}}\n",
            n - 1
        )
    };
    let chain: String = (1..3000).map(link).collect();
    let first = "  v0: {type: OS::Heat::Value, properties: {value: 7}}";
    let rig = Rig::new();
    let summary = rig.up(&format!(
        "resources:\n{first}\n{chain}outputs: {{end: {{value: {{get_attr: [v2999, value]}}}}}}"
    ));
    assert_eq!(
        (output(&summary, "end"), rig.down().deleted()),
        ("7".into(), 3000)
    );
}
