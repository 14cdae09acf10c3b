//! Starts three worker processes, and waits until each has reported over HTTP.
//!
//! ```sh
//! cargo run -p wait-condition                # all three succeed
//! cargo run -p wait-condition -- --fail      # the second reports a failure
//! cargo run -p wait-condition -- --silent    # the third never reports
//! ```

use std::env;
use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use stepclock::{Cx, EventKind, TaskGroup, TaskRunner};
use stepclock_resources::command::{Command, Output};
use stepclock_resources::sender::Sender;
use stepclock_resources::wait::{
    Listener, MemoryHandle, MemoryInbox, Signal, Token, WaitCondition,
};

type Result<T> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

const TIMEOUT: Duration = Duration::from_secs(5);
const BOOT_TIME: Duration = Duration::from_millis(300);

fn main() -> ExitCode {
    let args: Vec<_> = env::args().skip(1).collect();
    let result = match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] => orchestrate(["succeed", "succeed", "succeed"]),
        ["--fail"] => orchestrate(["succeed", "fail", "succeed"]),
        ["--silent"] => orchestrate(["succeed", "succeed", "stay-silent"]),
        ["--worker", number, role] => work(number, role),
        _ => Err("usage: wait-condition [--fail | --silent]".into()),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}

fn orchestrate(roles: [&str; 3]) -> Result<()> {
    // The handle collects signals, and the listener feeds it from a URL with a secret token.
    let (handle, inbox, token) = (MemoryHandle::new(), MemoryInbox::new(), Token::random()?);
    inbox.insert(token.clone(), handle.clone());
    let listener = Listener::loopback()?;
    println!("listening on {}", listener.local_addr());

    let condition = WaitCondition::new(handle)
        .count(roles.len())
        .timeout(TIMEOUT);
    let url = listener.url(&token);
    let task = async |cx: &Cx| {
        let wait = async { Ok(condition.wait(cx).await?) };
        // If the wait fails, the workers that are left are stopped.
        let both = cx.try_join(wait, run_workers(cx, &url, roles));
        listener.serve_while(cx, &inbox, both).await
    };
    let (signals, ()) = TaskRunner::new(task)
        .on_event(|event| {
            if let EventKind::Noted(progress) = event.kind() {
                println!("{progress}");
            }
        })
        .run()?;

    for signal in &signals {
        println!("{}: {}", signal.id(), signal.data());
    }
    Ok(())
}

/// Each worker is this same program. They boot in turn, as in a rolling deployment.
async fn run_workers(cx: &Cx, url: &str, roles: [&str; 3]) -> Result<()> {
    let mut workers = TaskGroup::new().limit(1);
    for (number, role) in (1..).zip(roles) {
        let worker = Command::new(env::current_exe()?)
            .args(["--worker", &number.to_string(), role])
            .env("STEPCLOCK_URL", url)
            .output(Output::Inherit);
        workers.add(
            format!("worker-{number}"),
            async move { worker.run(cx).await },
        );
    }
    workers.run(cx).await.into_result()?;
    Ok(())
}

fn work(number: &str, role: &str) -> Result<()> {
    let signal = match role {
        "succeed" => Signal::success()
            .reason("up")
            .data(format!("10.0.0.{number}")),
        "fail" => Signal::failure().reason("the disk is full"),
        _ => return Ok(()),
    };
    let sender = Sender::new(&env::var("STEPCLOCK_URL")?)?;
    let task = async |cx: &Cx| {
        cx.sleep(BOOT_TIME).await?;
        sender.send(cx, signal.id(format!("worker-{number}"))).await
    };
    Ok(TaskRunner::new(task).timeout(TIMEOUT).run()?)
}
