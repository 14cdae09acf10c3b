//! The example that manages objects behind an HTTP API with a Python script.

use rustix::process::Signal;
use serde_json::{Value, json};
use stepclock_test_support::consul::request;
use stepclock_test_support::gate::{Gate, PAUSE};
use stepclock_test_support::process::write_script;
use stepclock_test_support::sandbox::{Running, Sandbox};

struct Example {
    sandbox: Sandbox,
    port: u16,
    _api: Running,
}

impl Example {
    /// Its script stops at the gate, once, if there is a file such as `before-create`.
    fn new() -> Self {
        let sandbox = Sandbox::with_examples();
        sandbox
            .run("mv examples/stacks/buckets/* . && mv bucket.py real.py")
            .exits(0);
        let pause = |stage| format!("if rm {stage}-$1 2>/dev/null; then {PAUSE}; fi");
        let script = format!(
            "#!/bin/sh\n{}\nstate=$(./real.py) || exit\n{}\necho \"$state\"\n",
            pause("before"),
            pause("after")
        );
        write_script(&sandbox.path("bucket.py"), &script);
        let mut api = sandbox.start("./api.py 0");
        let listening = api.read_until("listening on");
        let port = listening
            .trim()
            .rsplit(':')
            .next()
            .unwrap()
            .parse()
            .unwrap();
        Self {
            sandbox,
            port,
            _api: api,
        }
    }

    fn line(&self, command: &str, options: &str) -> String {
        format!(
            "stepclock {command} -e env.yaml -p api=http://127.0.0.1:{} {options}",
            self.port
        )
    }

    fn ask(&self, line: &str, body: &str) -> Value {
        serde_json::from_str(&request(self.port, line, body).unwrap().body).unwrap()
    }

    #[track_caller]
    fn only_bucket(&self) -> Value {
        let buckets = self.ask("GET /", "");
        assert_eq!(buckets.as_array().unwrap().len(), 1, "{buckets}");
        assert_eq!(
            buckets[0]["name"],
            self.sandbox.get("stepclock output name")
        );
        buckets[0].clone()
    }

    fn crash(&self, gate: &Gate, line: &str, stage: &str, kills_all: bool) {
        self.sandbox.write(stage, "");
        let engine = self.sandbox.start(line);
        let arrival = gate.arrival();
        engine.kill(Signal::KILL);
        drop(engine);
        if kills_all {
            arrival.keeper.end_with(Signal::KILL);
            arrival.command.end_with(Signal::KILL);
        } else {
            gate.open();
        }
    }
}

#[test]
#[ignore = "needs Python"]
fn a_crash_at_any_stage_needs_no_resolve_and_leaves_no_double_and_no_leak() {
    let example = Example::new();
    let gate = Gate::new(&example.sandbox);
    let (create, update, down) = (
        example.line("up", "-p gigabytes=5"),
        example.line("up", "-p gigabytes=9"),
        "stepclock down",
    );
    for (moment, kills_all) in [
        ("before", false),
        ("before", true),
        ("after", false),
        ("after", true),
    ] {
        let crash = |line: &str, action| {
            example.crash(&gate, line, &format!("{moment}-{action}"), kills_all)
        };
        crash(&create, "create");
        example.sandbox.run(&create).exits(0);
        let made = example.only_bucket();

        crash(&update, "update");
        example.sandbox.run(&update).exits(0);
        let updated = example.only_bucket();
        assert_eq!(
            (&updated["name"], &updated["gigabytes"]),
            (&made["name"], &json!(9))
        );

        example.ask(&format!("DELETE /{}", made["name"].as_str().unwrap()), "");
        crash(&update, "create");
        example.sandbox.run(&update).exits(0);
        example.only_bucket();

        crash(down, "delete");
        example.sandbox.run(down).exits(0);
        assert_eq!(example.ask("GET /", ""), json!([]));

        crash(&create, "create");
        example.sandbox.run(down).exits(0);
        assert_eq!(example.ask("GET /", ""), json!([]));
    }
}

#[test]
#[ignore = "needs Python"]
fn drift_is_put_right_and_a_new_region_replaces_and_the_password_never_shows() {
    let example = Example::new();
    let mut shown = String::new();
    let mut run = |command, options| {
        let printed = example
            .sandbox
            .get(&example.line(command, &format!("{options} 2>&1")));
        shown += &printed;
        printed
    };
    run("up", "");
    let made = example.only_bucket();
    run("plan", "--exit-code");

    example.ask(
        &format!("PATCH /{}", made["name"].as_str().unwrap()),
        r#"{"gigabytes": 77}"#,
    );
    assert!(run("plan", "").contains("its state differs in gigabytes"));
    run("up", "");
    assert_eq!(example.only_bucket(), made);

    assert!(run("plan", "-p region=west --out plan.json").contains("1 to replace"));
    run("up", "-p region=west --plan plan.json");
    let replaced = example.only_bucket();
    assert_ne!(replaced["name"], made["name"]);

    shown += &example
        .sandbox
        .get("stepclock logs; stepclock status --json; stepclock history; cat plan.json");
    for bucket in [made, replaced] {
        assert!(
            !shown.contains(bucket["password"].as_str().unwrap()),
            "{shown}"
        );
    }
    example
        .sandbox
        .run(&example.line("plan", "-p region=north"))
        .says("east");
}
