//! An agent that runs hooks until its machine matches what is wanted, and parks on a failure.
//!
//! The hooks are stand-ins and the clock is fake:
//!
//! ```text
//! cargo run --example hook_agent
//! ```

use std::io;
use std::time::Duration;

use stepclock::{Cx, FakeClock, Instant, Next, Recovery, Resolver, TaskRunner, Watch, reconcile};

/// What the controller wants of this machine.
enum Wanted {
    Serving { port: u16 },
    Removed,
}

#[derive(Debug, PartialEq)]
enum Hook {
    Install,
    Configure { port: u16 },
    Remove,
}

/// What has been done on this machine.
#[derive(Default)]
struct Agent {
    is_installed: bool,
    port: Option<u16>,
    log: Vec<String>,
}

impl Agent {
    fn record(&mut self, hook: &Hook) {
        match *hook {
            Hook::Install => self.is_installed = true,
            Hook::Configure { port } => self.port = Some(port),
            Hook::Remove => self.is_installed = false,
        }
    }
}

impl Resolver for Agent {
    type Remote = Wanted;
    type Operation = Hook;
    type Error = io::Error;

    fn resolve(&mut self, wanted: &Wanted, _now: Instant) -> Next<Hook> {
        match *wanted {
            Wanted::Removed if self.is_installed => Next::Run(Hook::Remove),
            Wanted::Removed => Next::Stop,
            Wanted::Serving { .. } if !self.is_installed => Next::Run(Hook::Install),
            Wanted::Serving { port } if self.port == Some(port) => Next::Idle,
            Wanted::Serving { port } => Next::Run(Hook::Configure { port }),
        }
    }

    async fn run(&mut self, cx: &Cx, hook: &Hook) -> io::Result<()> {
        cx.sleep(Duration::from_secs(5)).await?;
        if let Hook::Configure { port: ..1024 } = hook {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        self.record(hook);
        self.log.push(format!("{hook:?}: done"));
        Ok(())
    }

    fn failed(&mut self, hook: &Hook, error: &io::Error, failures: u32) -> Recovery {
        let recovery = if failures < 2 {
            Recovery::Retry
        } else {
            Recovery::Park
        };
        self.log.push(format!("{hook:?}: {error}; {recovery:?}"));
        recovery
    }

    fn skip(&mut self, hook: &Hook) {
        self.record(hook);
    }

    fn idle(&mut self) {
        self.log.push("idle".to_owned());
    }
}

/// Plays the controller and the operator, and gives the agent's log.
fn a_day_in_the_life() -> io::Result<Vec<String>> {
    let (mut agent, wanted) = (Agent::default(), Watch::new(Wanted::Serving { port: 8080 }));
    let hooks = reconcile(&mut agent, &wanted);
    let operator = hooks.handle();
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| hooks.run(cx).await);
    let mut let_hours_pass = || assert!(runner.run_for(Duration::from_hours(6)).is_pending());

    let_hours_pass();
    wanted.set(Wanted::Serving { port: 80 });
    let_hours_pass();
    wanted.set(Wanted::Serving { port: 8443 });
    let_hours_pass();
    assert!(operator.is_parked());

    operator.retry();
    let_hours_pass();
    wanted.set(Wanted::Removed);
    runner.run()?;
    drop(runner);
    Ok(agent.log)
}

fn main() -> io::Result<()> {
    println!("{}", a_day_in_the_life()?.join("\n"));
    Ok(())
}

#[test]
fn a_hook_that_fails_twice_parks_the_agent_until_the_operator_steps_in() {
    assert_eq!(
        a_day_in_the_life().unwrap(),
        [
            "Install: done",
            "Configure { port: 8080 }: done",
            "idle",
            "Configure { port: 80 }: permission denied; Retry",
            "Configure { port: 80 }: permission denied; Park",
            "Configure { port: 8443 }: done",
            "idle",
            "Remove: done",
        ]
    );
}
