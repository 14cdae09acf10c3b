//! The commands that work on a stack.

use rustix::process::Signal;
use serde_json::json;
use stepclock_test_support::gate::{Gate, PAUSE};
use stepclock_test_support::sandbox::Sandbox;

const GREETING: &str = "
parameters:
  name: {type: string, default: world}
  password: {type: string, default: hunter2-and-more, hidden: true}
resources:
  greet:
    type: Local::Command
    properties:
      command: 'echo \"hello $NAME\"; echo \"using $WORD\" >&2'
      env: {NAME: {get_param: name}, WORD: {get_param: password}}
      on_delete: touch undone
outputs:
  name: {value: {get_param: name}}
  list: {value: [1, {get_param: password}]}
  said: {value: {get_attr: [greet, stdout]}}
";

const WAITING: &str = "
resources:
  handle: {type: OS::Heat::WaitConditionHandle}
  wait:
    type: OS::Heat::WaitCondition
    properties: {handle: {get_resource: handle}, count: 2, timeout: 600}
outputs:
  url: {value: {get_attr: [handle, endpoint]}}
  data: {value: {get_attr: [wait, signals]}}
";

fn with_stack(text: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("stack.yaml", text);
    sandbox
}

fn commands(lines: &[(&str, &str)]) -> Sandbox {
    let resource = |&(name, line): &(&str, &str)| {
        (
            name.to_owned(),
            json!({"type": "Local::Command", "properties": {"command": line}}),
        )
    };
    let resources: serde_json::Map<_, _> = lines.iter().map(resource).collect();
    with_stack(&json!({"resources": resources}).to_string())
}

#[test]
fn an_invalid_file_or_parameter_is_status_2_and_leaves_no_state() {
    let sandbox = with_stack("resources: {a: {type: Local::Comand}}");
    for command in ["up", "plan", "validate"] {
        let ran = sandbox.run(&format!("stepclock {command} --json"));
        ran.exits(2).says("stack.yaml:1:23: unknown type");
        let error = &ran.json()["errors"][0];
        assert_eq!(
            [&error["file"], &error["line"], &error["column"]],
            [&json!("stack.yaml"), &json!(1), &json!(23)]
        );
    }
    sandbox.write("stack.yaml", GREETING);
    sandbox
        .run("stepclock up -p nmae=x")
        .exits(2)
        .says(r#"did you mean "name"?"#);
    sandbox
        .run("stepclock up -p hunter2")
        .exits(2)
        .says("KEY=VALUE")
        .never_says("hunter2");
    sandbox
        .run("stepclock up -f absent.yaml")
        .exits(2)
        .says("cannot read absent.yaml");
    assert!(!sandbox.path(".stepclock").exists());
}

#[test]
fn reading_a_stack_that_was_never_run_creates_nothing() {
    let sandbox = with_stack(GREETING);
    for command in ["status", "output", "logs", "resolve greet --retry"] {
        sandbox
            .run(&format!("stepclock {command}"))
            .exits(1)
            .says(r#"there is no stack "default" in .stepclock"#);
    }
    for command in ["plan", "validate", "down"] {
        sandbox.run(&format!("stepclock {command}")).exits(0);
    }
    assert!(!sandbox.path(".stepclock").exists());
}

#[test]
fn an_output_is_printed_bare_if_it_is_a_string_and_as_json_if_not() {
    let sandbox = with_stack(GREETING);
    sandbox.run("stepclock up -p 'name=a \"b\"\nc=d'").exits(0);
    let output = |words: &str| {
        sandbox
            .run(&format!("stepclock output {words}"))
            .exits(0)
            .stdout
            .clone()
    };
    assert_eq!(output("name"), "a \"b\"\nc=d\n");
    assert_eq!(output("name --json"), "\"a \\\"b\\\"\\nc=d\"\n");
    assert_eq!(output("list"), "[1,\"***\"]\n");
    assert_eq!(output("list --reveal"), "[1,\"hunter2-and-more\"]\n");
    sandbox
        .run("stepclock output lsit")
        .exits(1)
        .says(r#"did you mean "list"?"#);
}

#[test]
fn no_command_shows_a_secret_unless_it_is_asked_to() {
    let sandbox = with_stack(GREETING);
    let commands = [
        "plan",
        "up -v",
        "status",
        "output",
        "logs",
        "plan -p password=hunter2-again",
        "up -p password=hunter2-again",
        "up",
    ];
    for command in commands {
        for format in ["", "--json"] {
            let ran = sandbox.run(&format!("stepclock {command} {format} 2>&1"));
            assert!(
                !ran.exits(0).stdout.contains("hunter2"),
                "{command}: {}",
                ran.stdout
            );
        }
    }
    assert!(
        sandbox
            .run("stepclock logs greet")
            .stdout
            .contains("using ***")
    );
}

#[test]
fn options_are_remembered_from_any_folder_until_reset() {
    let sandbox = Sandbox::new();
    sandbox.run("mkdir app").exits(0);
    let declared = "parameters: {a: &p {type: string, default: '-'}, b: *p, c: *p}";
    sandbox.write(
        "app/stack.yaml",
        format!("{declared}\noutputs: {{it: {{value: !Sub '${{a}}${{b}}${{c}}'}}}}"),
    );
    sandbox.write("env.yaml", "parameters: {c: C}");
    assert_eq!(
        sandbox
            .run("stepclock up -f app/stack.yaml -p a=A -p b=B -e env.yaml")
            .stdout,
        "it: ABC\n"
    );

    let again = sandbox.run("mv app moved && cd moved && stepclock up -p b=x");
    again.says("-e ../env.yaml, -p a from the last up");
    assert_eq!(again.stdout, "it: AxC\n");

    sandbox.write("moved/stack.yaml", "parameters: {b: {type: string, default: '-'}, c: {type: string, default: '-'}}\noutputs: {it: {value: !Sub '${b}${c}'}}");
    assert_eq!(sandbox.run("cd moved && stepclock up").stdout, "it: xC\n");
    assert_eq!(
        sandbox
            .run("cd moved && stepclock up --reset && stepclock up")
            .stdout,
        "it: --\nit: --\n"
    );
}

#[test]
fn names_and_states_keep_stacks_apart() {
    let sandbox = with_stack(GREETING);
    let places = ["", "--name other", "--state elsewhere"];
    for (number, place) in places.iter().enumerate() {
        sandbox
            .run(&format!("stepclock up {place} -p name={number}"))
            .exits(0);
    }
    let names = places.map(|place| {
        sandbox
            .run(&format!("stepclock output name {place}"))
            .stdout
    });
    assert_eq!(names, ["0\n", "1\n", "2\n"]);
    assert_eq!(
        sandbox
            .run("STEPCLOCK_STATE=elsewhere stepclock output name")
            .stdout,
        "2\n"
    );
    sandbox
        .run("stepclock status --state mysql://me:hunter2@db.invalid/db")
        .exits(2)
        .never_says("hunter2");
}

#[test]
fn down_needs_no_file() {
    let sandbox = with_stack(GREETING);
    let ran = sandbox.run("stepclock up >/dev/null && rm stack.yaml && stepclock down --json");
    assert_eq!(ran.exits(0).json()["deleted"], 1);
    assert!(sandbox.path("undone").exists());
    assert_eq!(
        sandbox.run("stepclock status --json").json()["status"],
        "DELETE_COMPLETE"
    );
}

#[test]
fn a_failure_is_status_1_with_its_reason_and_the_next_up_retries_it() {
    let sandbox = commands(&[(
        "flaky",
        r"test -e mended || { printf 'no \033[2Jluck\n'; exit 3; }",
    )]);
    let ran = sandbox.run("stepclock up -q --json");
    ran.exits(1)
        .says("flaky is CREATE_FAILED")
        .says(r"no \u{1b}[2Jluck");
    assert_eq!(
        [
            &ran.json()["outcome"],
            &ran.json()["failures"][0]["resource"]
        ],
        ["failure", "flaky"]
    );
    let shown = sandbox
        .run("stepclock status; stepclock logs; stepclock plan; stepclock logs --json")
        .stdout;
    assert!(
        shown.contains("luck") && !shown.contains('\u{1b}'),
        "{shown}"
    );
    sandbox
        .run("stepclock logs flakey")
        .exits(1)
        .says(r#"did you mean "flaky"?"#);
    sandbox.run("touch mended && stepclock up").exits(0);
}

#[test]
fn keep_going_runs_what_does_not_depend_on_the_failure() {
    let sandbox = commands(&[("a", "false"), ("b", "touch ran")]);
    sandbox.run("stepclock up --parallel 1").exits(1);
    assert!(!sandbox.path("ran").exists());
    sandbox
        .run("stepclock up --parallel 1 --keep-going")
        .exits(1);
    assert!(sandbox.path("ran").exists());
}

#[test]
fn a_waiting_stack_can_be_read_and_signalled_and_refuses_a_second_up() {
    let sandbox = with_stack(WAITING);
    let mut up = sandbox.start("stepclock up --json");
    up.read_until("wait: 0 of 2 received");
    let signal = |id| {
        format!(r#"stepclock signal "$(stepclock output url --reveal)" --id {id} --data {id}!"#)
    };
    sandbox.run(&signal("a")).exits(0);
    up.read_until("wait: 1 of 2 received");

    let status = sandbox.run("stepclock status --json").json();
    assert_eq!(
        [&status["status"], &status["resources"]["wait"]["status"]],
        ["CREATE_IN_PROGRESS"; 2]
    );
    assert!(
        sandbox
            .run("stepclock status")
            .stdout
            .contains("1 of 2 received")
    );
    sandbox.run("stepclock up").exits(1).says("is held by");

    sandbox.run(&signal("b")).exits(0);
    assert_eq!(
        up.finish().exits(0).json()["outputs"],
        json!({"url": "***", "data": {"a": "a!", "b": "b!"}})
    );
}

#[test]
fn the_timeout_of_a_run_is_status_124() {
    let ran = with_stack(WAITING).run("stepclock up -t 2s --json");
    assert_eq!(ran.exits(124).says("timeout").json()["outcome"], "timeout");
}

#[test]
fn an_interrupted_command_is_stopped_and_waits_for_resolve() {
    for (signal, code) in [(Signal::INT, 130), (Signal::TERM, 143)] {
        let sandbox = commands(&[("slow", PAUSE)]);
        let gate = Gate::new(&sandbox);
        let up = sandbox.start("stepclock up --json");
        let first = gate.arrival();
        up.kill(signal);
        assert_eq!(
            up.finish()
                .exits(code)
                .says("slow is CREATE_INTERRUPTED")
                .json()["outcome"],
            "interrupted"
        );
        first.command.await_end();

        sandbox.run("stepclock up").exits(1).says("resolve");
        sandbox.run("stepclock resolve slow").exits(2);
        sandbox.run("stepclock resolve slow --retry").exits(0);
        gate.open();
        sandbox.run("stepclock up").exits(0);
    }
}

#[test]
fn a_second_ctrl_c_kills_a_command_that_ignores_the_first() {
    let sandbox = commands(&[("stubborn", &format!("trap '' TERM; {PAUSE}"))]);
    let gate = Gate::new(&sandbox);
    let mut up = sandbox.start("stepclock up");
    let arrival = gate.arrival();
    up.kill(Signal::INT);
    up.read_until("a second Ctrl-C");
    up.kill(Signal::INT);
    up.finish().exits(130);
    arrival.command.await_end();
}

#[test]
fn a_large_group_is_summarised_and_its_members_are_named_by_path() {
    let group = "{type: OS::Heat::ResourceGroup, properties: {count: 300, resource_def: {type: OS::Heat::None}}}";
    let sandbox = with_stack(&format!("resources: {{workers: {group}}}"));
    let ran = sandbox.run("stepclock up");
    assert_eq!(ran.exits(0).says("300 created").stderr.lines().count(), 202);
    let status = sandbox.run("stepclock status --json").json();
    assert_eq!(
        status["resources"]["workers/299"]["status"],
        "CREATE_COMPLETE"
    );
    assert!(
        sandbox
            .run("stepclock down -v")
            .stderr
            .contains("deleted  workers/299")
    );
}

#[test]
fn the_plan_prints_as_a_graph() {
    let graph = with_stack(WAITING)
        .run("stepclock plan --graph")
        .exits(0)
        .stdout
        .clone();
    assert!(
        graph.starts_with("flowchart") && graph.contains("wait") && graph.contains("-->"),
        "{graph}"
    );
}

#[test]
fn every_listed_type_is_described_and_is_in_the_schema_for_editors() {
    let sandbox = Sandbox::new();
    let (list, all) = (
        sandbox.run("stepclock types").stdout,
        sandbox.run("stepclock types --json").json(),
    );
    let schema = sandbox.run("stepclock types --schema").json();
    let offered = &schema["definitions"]["resource"]["properties"]["type"]["anyOf"][0]["enum"];
    let names: Vec<_> = list
        .lines()
        .map(|line| line.split(' ').next().unwrap())
        .collect();
    assert!(names.contains(&"Local::Command") && names.contains(&"OS::Heat::ResourceGroup"));
    assert_eq!(*offered, json!(names));
    for name in names {
        let page = sandbox.run(&format!("stepclock types {name}")).stdout;
        for property in all[name]["properties"].as_object().unwrap().keys() {
            assert!(page.contains(&format!("\n  {property} ")), "{page}");
        }
    }
    sandbox
        .run("stepclock types Local::Comand")
        .exits(2)
        .says(r#"did you mean "Local::Command"?"#);
}

#[test]
#[ignore = "needs curl"]
fn the_cloud_example_runs_its_servers_here() {
    let sandbox = Sandbox::with_examples();
    let ran = sandbox.run("cd examples/stacks/cloud && stepclock up -e laptop.yaml --json -t 120");
    let outputs = &ran.exits(0).json()["outputs"];
    assert_eq!(outputs["addresses"], json!(["127.0.0.1", "127.0.0.1"]));
    let reports: serde_json::Value =
        serde_json::from_str(outputs["reports"].as_str().unwrap()).unwrap();
    assert_eq!(reports, json!({"web-0": "serving", "web-1": "serving"}));
}

#[test]
fn the_cloud_example_is_valid_only_with_its_environment() {
    let sandbox = Sandbox::with_examples();
    let validate = "cd examples/stacks/cloud && stepclock validate";
    sandbox
        .run(validate)
        .exits(2)
        .says(r#"unknown type "OS::Nova::Server""#);
    sandbox
        .run(&format!("{validate} -e laptop.yaml"))
        .exits(0)
        .never_says("warning");
}

#[test]
fn every_up_waits_anew_on_an_update_handle() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "stack.yaml",
        "
resources:
  handle: {type: OS::Heat::UpdateWaitConditionHandle}
  wait: {type: OS::Heat::WaitCondition, properties: {handle: !Ref handle, timeout: 2m}}
  sender:
    type: Local::Command
    properties:
      command: echo $URL >>urls; stepclock signal $URL
      env: {URL: !Ref handle}
",
    );
    sandbox.run("stepclock up && stepclock up").exits(0);
    assert_eq!(sandbox.get("sort -u urls | wc -l").trim(), "2");
}

#[test]
fn a_handles_signal_holds_its_url_unless_the_transport_is_a_token() {
    let sandbox = Sandbox::new();
    sandbox.write(
        "stack.yaml",
        "
resources:
  token: {type: OS::Heat::WaitConditionHandle}
  cfn: {type: OS::Heat::WaitConditionHandle, properties: {signal_transport: CFN_SIGNAL}}
  wait: {type: OS::Heat::WaitCondition, properties: {handle: !Ref cfn, timeout: 2m}}
  sender:
    type: Local::Command
    properties:
      command: echo $OTHER; stepclock signal $URL
      env:
        URL: !Select [alarm_url, !GetAtt cfn.signal]
        OTHER: !GetAtt token.signal
",
    );
    sandbox
        .run("stepclock up && stepclock logs sender >&2")
        .exits(0)
        .says("null");
}
