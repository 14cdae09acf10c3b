//! `kill -9` at seeded moments of a create, an update with replacements, and a delete.
//!
//! `STEPCLOCK_CRASH_SEEDS=N` tries more seeds.

use std::io::{BufRead, BufReader, Read};
use std::process::Stdio;

use rustix::event::{Timespec, poll};
use serde_json::{Value, json};

use super::Project;

const KILLS_A_PHASE: usize = 8;

/// Every command and every `on_delete` adds a word of its own to `runs`.
const STACK: &str = r#"
parameters:
  version: {type: number}
  workers: {type: number}
conditions:
  is_first: {equals: [{get_param: version}, 1]}
resources:
  key:
    type: OS::Heat::RandomString
    properties: {salt: {get_param: version}}
  config:
    type: Local::Command
    properties:
      command: echo config-$VERSION >>runs; echo $KEY >key
      env: {KEY: {get_attr: [key, value]}, VERSION: {get_param: version}}
      on_delete: echo undo-config >>runs; rm key
  handle: {type: OS::Heat::WaitConditionHandle}
  workers:
    type: OS::Heat::ResourceGroup
    depends_on: config
    properties:
      count: {get_param: workers}
      resource_def:
        type: Local::Command
        properties:
          command: echo $STEPCLOCK_ID-$VERSION >>runs; stepclock signal --data v$VERSION
          env: {ID: "worker%index%", VERSION: {get_param: version}}
          signal: {handle: {get_resource: handle}, id: "worker%index%"}
          on_delete: echo undo-$ID >>runs
  ready:
    type: OS::Heat::WaitCondition
    depends_on: workers
    properties: {handle: {get_resource: handle}, count: {get_param: workers}, timeout: 60}
  early:
    type: Local::Command
    condition: is_first
    properties: {command: echo early >>runs, on_delete: echo undo-early >>runs}
  turncoat:
    type: TURNCOAT
    properties: {command: echo turncoat >>runs, on_delete: echo undo-turncoat >>runs}
  report:
    type: Local::Command
    properties:
      command: echo report-$DATA >>runs; echo $DATA
      env: {DATA: {get_attr: [ready, signals, worker1]}}
outputs:
  key: {value: {get_attr: [key, value]}}
  signals: {value: {get_attr: [ready, signals]}}
  report: {value: {get_attr: [report, stdout]}}
"#;

/// The arguments of each phase, the type of `turncoat` in it, and the words that it adds to `runs`.
const PHASES: [(&str, &str, &str); 3] = [
    (
        "up -p version=1 -p workers=2",
        "Local::Command",
        "config-1 early report-v1 turncoat worker0-1 worker1-1",
    ),
    (
        "up -p version=2 -p workers=3",
        "OS::Heat::None",
        "config-2 report-v2 undo-early undo-turncoat worker0-2 worker1-2 worker2-2",
    ),
    (
        "down",
        "OS::Heat::None",
        "undo-config undo-worker0 undo-worker1 undo-worker2",
    ),
];

struct Draws(u64);

impl Draws {
    fn below(&mut self, bound: u64) -> u64 {
        self.0 = self
            .0
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1);
        (self.0 >> 33) % bound
    }
}

/// Kills `stepclock` a moment after it has printed some lines. Says whether it was still running.
fn kill_at_random(project: &Project, line: &str, draws: &mut Draws) -> bool {
    let mut shell = project.shell(&format!("exec {line}"));
    let shell = shell.stdout(Stdio::null()).stderr(Stdio::piped());
    let mut engine = shell.spawn().unwrap();
    let mut progress = BufReader::new(engine.stderr.take().unwrap());
    let mut said = String::new();
    for _ in 0..draws.below(5) {
        progress.read_line(&mut said).unwrap();
    }
    let tv_nsec = (draws.below(1000) << draws.below(16)) as i64;
    let _ = poll(&mut [], Some(&Timespec { tv_sec: 0, tv_nsec }));
    engine.kill().unwrap();

    let code = engine.wait().unwrap().code();
    progress.read_to_string(&mut said).unwrap();
    assert!(matches!(code, None | Some(0)), "{line}: {code:?}\n{said}");
    code.is_none()
}

/// Gives the state after each phase, and how many kills struck.
fn live_through(seed: Option<u64>) -> (Vec<Value>, usize) {
    let project = Project::new();
    let (mut states, mut kills) = (Vec::new(), 0);
    let mut draws = seed.map(Draws);
    for (arguments, turncoat, words) in PHASES {
        project.write("stack.yaml", STACK.replace("TURNCOAT", turncoat));
        project.write("runs", "");
        let mut line = format!("stepclock {arguments}");
        if arguments != "down" {
            // Other tests use 127.0.0.1, and so cannot take the port between two runs.
            line += " --listen 127.0.0.2:0";
        }
        if let Some(draws) = &mut draws {
            let struck = (0..KILLS_A_PHASE).take_while(|_| kill_at_random(&project, &line, draws));
            kills += struck.count();
        }
        project.run(&line).exits(0);

        let runs = project.runs();
        let mut runs: Vec<_> = runs.split(' ').collect();
        runs.sort_unstable();
        assert_eq!(runs.join(" "), words, "seed {seed:?}: {arguments}");
        states.push(state(&project));
    }
    (states, kills)
}

/// All that should not depend on the kills.
fn state(project: &Project) -> Value {
    let status = project.run("stepclock status --json");
    let status: Value = serde_json::from_str(&status.stdout).unwrap_or_default();
    let resources = status["resources"].as_object().into_iter().flatten();
    let mut resources: Vec<_> = resources
        .map(|(name, resource)| format!("{name} {} {}", resource["type"], resource["status"]))
        .collect();
    resources.sort_unstable();
    if resources.is_empty() {
        return json!({"has_key": project.path("key").exists()});
    }
    assert_eq!(project.output("key --reveal"), project.read("key").trim());
    let signals = project.run("stepclock output signals").json();
    json!({"resources": resources, "signals": signals, "report": project.output("report")})
}

#[test]
fn kills_at_any_moment_repeat_nothing_lose_nothing_and_end_in_the_same_state() {
    let (undisturbed, _) = live_through(None);
    let signals = json!({"worker0": "v2", "worker1": "v2", "worker2": "v2"});
    assert_eq!(undisturbed[1]["signals"], signals);
    assert_eq!(undisturbed[2], json!({"has_key": false}));

    let seeds = std::env::var("STEPCLOCK_CRASH_SEEDS").map_or(4, |count| count.parse().unwrap());
    let mut all_kills = 0;
    for seed in 0..seeds {
        let (states, kills) = live_through(Some(seed));
        assert_eq!(states, undisturbed, "seed {seed}");
        all_kills += kills;
    }
    println!("{all_kills} kills struck");
    assert!(all_kills >= PHASES.len());
}
