//! The engine on a fake clock, under the test kit, and killed for real.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::SystemTime;

use stepclock::testing::{Fault, interrupt_everywhere};
use stepclock::{Activity, Check, Cx, FakeClock, TaskRunner, poll};

use super::*;

const HOUR: Duration = Duration::from_secs(3600);
const TIMED_OUT: &str = "WaitConditionTimeout: 0 of 1 received";

fn open(path: &Path) -> Arc<Store> {
    Arc::new(block_on(Store::open(path)).unwrap())
}

/// Steps until each task waits for a signal, or has ended. Gives how many are left.
fn settle(host: &mut Host) -> usize {
    let waits = |task: &host::Task| {
        let runner = task.adapter.runner();
        runner.next_wake() != Some(Duration::ZERO)
            && runner.snapshot().tasks()[0].activity() == Activity::Waiting
    };
    loop {
        let left = host.step_due().unwrap();
        if host.tasks.values().all(waits) {
            return left;
        }
        block_on(host.until_due());
    }
}

#[test]
fn only_the_task_that_got_a_signal_is_stepped() {
    let (store, clock) = (open(Path::new(":memory:")), FakeClock::new());
    let mut host = start(Arc::new(clock.clone()), &store, 2000, HOUR).unwrap();
    assert_eq!(settle(&mut host), 2000);

    let before = host.steps;
    clock.advance(HOUR / 2);
    assert_eq!((settle(&mut host), host.steps), (2000, before));
    block_on(store.add_signal("machine-7", None)).unwrap();
    assert_eq!(settle(&mut host), 1999);
    assert!(host.steps - before < 100, "{}", host.steps - before);
}

#[test]
fn a_restart_keeps_each_deadline_and_each_signal() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("machines.db");
    // Each life has a clock of its own, as each process has. Only the calendar goes on.
    let life = |machines, minutes| {
        let (store, clock) = (open(&path), FakeClock::new());
        clock.set_wall_time(SystemTime::UNIX_EPOCH + Duration::from_mins(minutes));
        let host = start(Arc::new(clock.clone()), &store, machines, HOUR).unwrap();
        (store, clock, host)
    };
    assert_eq!(settle(&mut life(3, 0).2), 3);

    let (store, _, mut host) = life(5, 20);
    assert_eq!(settle(&mut host), 5);
    drop(host);
    block_on(store.add_signal("machine-1", None)).unwrap();
    block_on(store.add_signal("machine-2", Some("no disk"))).unwrap();

    let (store, clock, mut host) = life(5, 70);
    assert_eq!(settle(&mut host), 2);
    let verdicts = block_on(store.verdicts()).unwrap();
    assert_eq!(verdicts["machine-1"], "ready");
    assert_eq!(verdicts["machine-2"], "WaitConditionFailure: no disk");
    assert_eq!(verdicts["machine-3"], TIMED_OUT);
    clock.advance(Duration::from_mins(10) - Duration::from_millis(1));
    assert_eq!(settle(&mut host), 2);
    clock.advance(Duration::from_millis(1));
    assert_eq!(settle(&mut host), 0);
}

#[test]
fn after_any_fault_a_second_start_ends_at_the_first_deadline() {
    let wait = async |cx: &Cx, store: &Arc<Store>| machine::wait_for(cx, store, "m", HOUR).await;
    interrupt_everywhere(|| open(Path::new(":memory:")), wait)
        .faults([
            Fault::Cancel,
            Fault::Timeout,
            Fault::Crash,
            Fault::FailBefore,
            Fault::FailAfter,
        ])
        .call_error(|| anyhow::anyhow!("the disk is full"))
        .check(|store, trial| {
            let clock = trial.clock();
            if block_on(store.verdicts()).unwrap().is_empty() {
                let mut again =
                    TaskRunner::with_clock(clock.clone(), async |cx| wait(cx, store).await);
                again.run().unwrap();
            }
            assert_eq!(block_on(store.verdicts()).unwrap()["m"], TIMED_OUT);
            assert_eq!(clock.elapsed(), HOUR);
        });
}

/// This test starts itself again as the engine, which this variable tells.
const DATABASE: &str = "HOST_ENGINE_DATABASE";

#[test]
fn killed_for_real_it_loses_no_signal_and_no_deadline() {
    if let Some(path) = env::var_os(DATABASE) {
        return run(Path::new(&path), 3, HOUR).unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("machines.db");
    let store = open(&path);
    let mut engine = Command::new(env::current_exe().unwrap())
        .arg("killed_for_real")
        .env(DATABASE, &path)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    // The last machine's deadline is stored last, and its verdict after that.
    writeln!(engine.stdin.take().unwrap(), "machine-3").unwrap();
    let has_verdict = || async {
        anyhow::Ok(match store.verdicts().await?.len() {
            0 => Check::not_yet("no verdict"),
            _ => Check::Ready(()),
        })
    };
    let polling = poll(Duration::from_millis(5), has_verdict).timeout(Duration::from_mins(1));
    let waited = TaskRunner::new(async |cx| polling.run(cx).await).run();
    engine.kill().unwrap();
    engine.wait().unwrap();
    waited.unwrap();

    let clock = FakeClock::new();
    clock.set_wall_time(SystemClock.wall_time() + HOUR);
    let mut host = start(Arc::new(clock), &open(&path), 3, HOUR).unwrap();
    assert_eq!(settle(&mut host), 0);
    let verdicts = block_on(store.verdicts()).unwrap();
    let verdict = |number| verdicts[&format!("machine-{number}")].as_str();
    assert_eq!([1, 2, 3].map(verdict), [TIMED_OUT, TIMED_OUT, "ready"]);
}
