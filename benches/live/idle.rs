//! What a supervisor and its keepers cost while nothing happens, and after many changes.

use std::fs;
use std::path::Path;
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};
use stepclock_benches::{Options, Table};

use crate::proc::{field, private_mib, resident_mib, switches};
use crate::stack::Stack;
use crate::{SETTLING, until, verdict};

const SUPERVISOR_GOAL_MIB: f64 = 30.0;
const KEEPER_GOAL_MIB: f64 = 1.0;

pub(crate) fn run(options: &Options, stepclock: &Path) {
    let (count, changes, watch) = if options.tiny {
        (3, 3, Duration::from_secs(1))
    } else {
        (50, 1000, Duration::from_secs(30))
    };
    let stack = Stack::new(stepclock, &template(count));
    fs::write(stack.path("source"), "").unwrap();
    let supervisor = stack.up();
    let services = stack.read(&["output", "pids"]);
    let services = services.as_array().unwrap().iter();
    let keepers =
        Vec::from_iter(services.map(|pid| field(&format!("{pid}/status"), "PPid").to_string()));
    assert_eq!(keepers.len(), count);

    sleep(SETTLING);
    let wake_ups = || {
        [
            switches(&supervisor),
            keepers.iter().map(|pid| switches(pid)).sum(),
        ]
    };
    let before = wake_ups();
    sleep(watch);
    let after = wake_ups();

    let table = Table::of_bytes();
    let memory = |work: &str, mib: f64, goal: f64| {
        table.remark(
            work,
            &format!("{mib:.2} MiB; under {goal} MiB: {}", verdict(mib < goal)),
        );
    };
    let work = format!("an idle supervisor of {count} services and a file, resident");
    memory(&work, resident_mib(&supervisor), SUPERVISOR_GOAL_MIB);
    let largest = keepers
        .iter()
        .map(|pid| private_mib(pid))
        .fold(0.0, f64::max);
    memory("the largest keeper, private", largest, KEEPER_GOAL_MIB);
    for (place, who) in ["the supervisor", "all keepers"].into_iter().enumerate() {
        let woken = after[place].abs_diff(before[place]);
        let work = format!("wake-ups of {who} in {} s", watch.as_secs());
        table.remark(&work, &format!("{woken}; none: {}", verdict(woken == 0)));
    }

    for round in 1..=3 {
        for number in 0..changes {
            change(&stack, round * changes + number);
        }
        let work = format!(
            "the supervisor after {} renders that each restart a service",
            round * changes
        );
        memory(&work, resident_mib(&supervisor), SUPERVISOR_GOAL_MIB);
    }
}

fn template(services: usize) -> Value {
    let sleeper = json!({"type": "Local::Service", "properties": {"command": "sleep 86400"}});
    let reader = "cat conf >seen.new; mv seen.new seen; exec sleep 86400";
    json!({
        "resources": {
            "all": {"type": "OS::Heat::ResourceGroup", "properties": {"count": services, "resource_def": sleeper}},
            "conf": {"type": "Local::File", "properties": {"path": "conf", "template": "{{ file('source') }}"}},
            "reader": {"type": "Local::Service", "properties": {"command": reader, "reload_on": {"get_resource": "conf"}}},
        },
        "outputs": {"pids": {"value": {"get_attr": ["all", "pid"]}}},
    })
}

/// Ends once the restarted service has read the change.
fn change(stack: &Stack<'_>, number: usize) {
    let text = number.to_string();
    fs::write(stack.path("new"), &text).unwrap();
    fs::rename(stack.path("new"), stack.path("source")).unwrap();
    until(|| fs::read_to_string(stack.path("seen")).is_ok_and(|seen| seen == text));
}
