//! `Local::Resource`, with shell scripts.

use serde_json::{Value, json};
use stepclock_test_support::sandbox::Sandbox;

fn declare(sandbox: &Sandbox, properties: &Value) {
    let stack = json!({
        "resources": {"it": {"type": "Local::Resource", "properties": properties}},
        "outputs": {"state": {"value": {"get_attr": ["it", "state"]}}},
    });
    sandbox.write("stack.yaml", stack.to_string());
}

#[test]
fn each_script_gets_one_request_and_an_edit_of_a_script_runs_none() {
    let sandbox = Sandbox::new();
    let script = r#"cat >>requests; echo '{"n": 1}'"#;
    let mut properties =
        json!({"create": script, "update": script, "delete": script, "input": {"size": 1}});
    for (key, value) in [
        ("cwd", json!(".")),
        ("create", json!("false")),
        ("input", json!({"size": 2})),
    ] {
        properties[key] = value;
        declare(&sandbox, &properties);
        sandbox.run("stepclock up").exits(0);
    }
    sandbox.run("stepclock down").exits(0);
    let requests: Vec<Value> = sandbox
        .read("requests")
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let column = |name: &str| Value::from_iter(requests.iter().map(|it| it[name].clone()));
    assert_eq!(column("action"), json!(["create", "update", "delete"]));
    assert_eq!(column("name"), json!(["it", "it", "it"]));
    assert_eq!(
        column("input"),
        json!([{"size": 1}, {"size": 2}, {"size": 2}])
    );
    assert_eq!(column("previous_input"), json!([null, {"size": 1}, null]));
    assert_eq!(column("state"), json!([null, {"n": 1}, {"n": 1}]));
    assert_eq!(requests[0]["id"], requests[2]["id"]);
    assert_ne!(requests[0]["key"], requests[1]["key"]);
}

#[test]
fn with_no_update_a_new_input_replaces_and_the_plan_says_so() {
    let sandbox = Sandbox::new();
    for (size, expected) in [(1, "1 to create"), (2, "1 to replace"), (3, "1 to replace")] {
        declare(
            &sandbox,
            &json!({"create": "echo made >>did; echo {}", "delete": "echo gone >>did", "input": {"size": size}, "create_first": size == 3}),
        );
        assert!(sandbox.get("stepclock plan").contains(expected));
        sandbox.run("stepclock up").exits(0);
    }
    assert_eq!(sandbox.read("did"), "made\ngone\nmade\nmade\ngone\n");
}

#[test]
fn output_that_is_no_object_is_shown_and_nothing_is_made_twice_or_forgotten() {
    for (output, secret_state, expected) in [
        ("Created b-1", json!([]), "line 1 column 1): Created b-1"),
        ("[1]", json!([]), "(not an object): [1]"),
        ("", json!([]), "it printed nothing"),
        ("null", json!([]), "it printed null"),
        ("hunter2", json!(["password"]), "may hold a secret"),
    ] {
        let sandbox = Sandbox::new();
        declare(
            &sandbox,
            &json!({"create": "echo made >>did; echo \"$OUT\"", "delete": "echo gone >>did", "env": {"OUT": output}, "retry": 2, "secret_state": secret_state}),
        );
        sandbox
            .run("stepclock up")
            .exits(1)
            .says(expected)
            .never_says("hunter2");
        sandbox.run("stepclock up").says("stepclock resolve it");
        assert!(!sandbox.get("stepclock logs").contains("hunter2"));
        sandbox
            .run("stepclock resolve it --done && stepclock down")
            .exits(0);
        assert_eq!(sandbox.read("did"), "made\ngone\n");
    }
}

#[test]
fn what_a_failed_create_has_left_is_not_taken_for_a_success() {
    let sandbox = Sandbox::new();
    declare(
        &sandbox,
        &json!({
            "create": "echo made >>did; echo {} >object; test -e works && cat object",
            "read": "cat object 2>/dev/null || echo null",
            "delete": "echo gone >>did; rm object",
        }),
    );
    sandbox.run("stepclock up").exits(1);
    sandbox.run("touch works; stepclock up").exits(0);
    assert_eq!(sandbox.read("did"), "made\ngone\nmade\n");
}

#[test]
fn a_read_that_fails_or_prints_nothing_does_not_mean_that_it_is_gone() {
    let sandbox = Sandbox::new();
    declare(
        &sandbox,
        &json!({"create": "echo made >>did; echo {}", "read": "sh read", "delete": "true", "timeout": 2}),
    );
    sandbox.run("stepclock up").exits(0);
    for (read, expected) in [
        ("", "it printed nothing"),
        ("echo no route >&2; exit 3", "no route"),
        ("exec sleep 600", "read timed out after 2s"),
    ] {
        sandbox.write("read", read);
        sandbox.run("stepclock up").exits(1).says(expected);
    }
    sandbox.run("echo echo {} >read; stepclock up").exits(0);
    assert_eq!(sandbox.read("did"), "made\n");
}

#[test]
fn wrong_properties_are_refused_before_anything_runs() {
    let sandbox = Sandbox::new();
    for (properties, expected) in [
        (json!({"read": "true"}), "it needs create or program"),
        (
            json!({"create": "true", "input": {"region": 1}, "replace_on": ["regoin"]}),
            "no key of input",
        ),
    ] {
        declare(&sandbox, &properties);
        sandbox.run("stepclock validate").exits(2).says(expected);
    }
}

#[test]
fn on_delete_gets_what_the_command_printed_unless_no_variable_can_hold_it() {
    for (command, expected) in [
        ("echo 'b-1; $HOME'", "b-1; $HOME\n"),
        ("printf 'a\\0b'", "unset\n"),
        ("seq 50000", "unset\n"),
    ] {
        let sandbox = Sandbox::new();
        let properties =
            json!({"command": command, "on_delete": "echo \"${STEPCLOCK_STDOUT-unset}\" >got"});
        sandbox.write(
            "stack.yaml",
            json!({"resources": {"it": {"type": "Local::Command", "properties": properties}}})
                .to_string(),
        );
        sandbox.run("stepclock up && stepclock down").exits(0);
        assert_eq!(sandbox.read("got"), expected);
    }
}

#[test]
fn a_create_that_timed_out_half_way_is_made_again() {
    let sandbox = Sandbox::new();
    declare(
        &sandbox,
        &json!({
            "create": r#"echo '{"ready": false}' >object; mkdir once && exec sleep 600; echo '{"ready": true}' | tee object"#,
            "read": "cat object 2>/dev/null || echo null",
            "delete": "rm object",
            "timeout": 2,
            "retry": {"times": 1, "delay": 0},
        }),
    );
    assert_eq!(
        sandbox
            .run("stepclock up >&2 && stepclock output state")
            .json(),
        json!({"ready": true})
    );
}

#[test]
fn drift_never_replaces_unless_that_is_asked_for_and_then_the_new_object_stays() {
    let sandbox = Sandbox::new();
    declare(
        &sandbox,
        &json!({"create": "echo {} | tee object", "read": "cat object 2>/dev/null || echo null", "delete": "rm object"}),
    );
    sandbox.run("stepclock up").exits(0);
    sandbox.write("object", r#"{"extra": 1}"#);
    sandbox
        .run("stepclock up")
        .exits(1)
        .says("differs in extra")
        .says("--replace it");
    sandbox.run("stepclock up --replace it").exits(0);
    assert_eq!(sandbox.read("object"), "{}\n");
}

#[test]
fn no_failure_shows_a_secret_state() {
    let print = r#"echo a remark >&2; printf '{"password": "%s2"}\n' hunter"#;
    for (create, key, expected) in [
        (format!("{print}; exit 1"), "password", "a remark"),
        (format!("{print}; exec sleep 600"), "password", "a remark"),
        (print.to_owned(), "pasword", r#"no key "pasword""#),
    ] {
        let sandbox = Sandbox::new();
        declare(
            &sandbox,
            &json!({"create": create, "secret_state": [key], "timeout": 2}),
        );
        sandbox
            .run("stepclock up >&2")
            .exits(1)
            .says(expected)
            .never_says("hunter2");
    }
    let sandbox = Sandbox::new();
    declare(
        &sandbox,
        &json!({"create": r#"echo '{"password": null}'"#, "read": format!("{print}; exit 1"), "secret_state": ["password"]}),
    );
    sandbox
        .run("stepclock up && stepclock plan >&2")
        .says("a remark")
        .never_says("hunter2");
}

#[test]
fn a_delete_that_fails_for_an_old_credential_is_finished_with_the_new_one() {
    let sandbox = Sandbox::new();
    let stack = "resources: {it: {type: Local::Resource, properties:
      {create: 'echo {}', delete: 'test $TOKEN = new && touch deleted', env: {TOKEN: old}}}}";
    sandbox.write("stack.yaml", stack);
    sandbox.run("stepclock up && stepclock down").exits(1);
    sandbox.write("stack.yaml", stack.replace("old", "new"));
    sandbox.run("stepclock up && test -e deleted").exits(0);
}
