//! `stepclock up` and `stepclock down`.

use std::num::NonZeroUsize;
use std::sync::{Arc, OnceLock};

use futures_lite::future::or;
use serde_json::{Value, json};
use stepclock::{Cx, TaskRunner};
use stepclock_engine::{Down, Engine, RunOutcome, Store, Summary, Up};
use stepclock_resources::resource::Types;

use super::args::{DownArgs, RunArgs, UpArgs};
use super::display::Display;
use super::place::finish;
use super::{Stop, output, wish};
use crate::console::{Console, Label, print, print_json};
use crate::exit::Exit;
use crate::interrupts::{Ended, Interrupts};

enum Request {
    Up(Up),
    Down(Down),
}

pub(super) fn up(args: &UpArgs, types: &Types) -> Result<Exit, Stop> {
    let (place, console) = (&args.wish.place, Console::new(args.run.quiet));
    let up = wish::read(&args.wish, &args.listener, types, &console)?;
    let up = up
        .parallel(args.run.limit())
        .keep_going(args.run.keep_going);
    let state = place.state()?;
    let engine = place.engine(finish(async |cx| Store::open(cx, state).await)?, types);
    follow(engine, Request::Up(up), &args.run, place.file.json)
}

pub(super) fn down(args: &DownArgs, types: &Types) -> Result<Exit, Stop> {
    let engine = match args.place.find(types)? {
        Some((engine, _)) => engine,
        None => {
            Console::new(false).say(Label::Warning, &args.place.absence()?);
            args.place.engine(Store::memory(), types)
        }
    };
    let down = Down::new()
        .parallel(args.run.limit())
        .keep_going(args.run.keep_going);
    follow(engine, Request::Down(down), &args.run, args.place.file.json)
}

impl RunArgs {
    fn limit(&self) -> usize {
        self.parallel.map_or(0, NonZeroUsize::get)
    }
}

/// Runs the request to its end, showing its progress and its result.
fn follow(engine: Engine, request: Request, args: &RunArgs, json: bool) -> Result<Exit, Stop> {
    let display = Arc::new(Display::new(args));
    let (changes, notes) = (Arc::clone(&display), Arc::clone(&display));
    let engine = engine
        .on_event(move |event| changes.changed(event))
        .on_note(move |path, note| notes.noted(path, note));

    // A signal decides the exit status, but the summary is still worth showing.
    let result = OnceLock::new();
    let task = async |cx: &Cx| {
        let work = async {
            match request {
                Request::Up(up) => engine.up(cx, up).await,
                Request::Down(down) => engine.down(cx, down).await,
            }
        };
        let _ = result.set(or(work, display.keep_time(cx)).await);
        stepclock::ok(())
    };
    let mut interrupts = Interrupts::catch()?;
    let runner = TaskRunner::new(task)
        .name("stack")
        .timeout(args.timeout)
        .grace(args.grace);
    let ended = interrupts.run(runner.boxed(), || display.interrupted());
    display.clear();

    let (signal, summary) = match (ended, interrupts.release(), result.into_inner()) {
        (Ended::BySignal(number), _, result) | (_, Some(number), result) => {
            (Some(number), result.and_then(Result::ok))
        }
        (Ended::ByItself(Err(interrupt)), None, None) => {
            return Err(stepclock_engine::Error::from(interrupt).into());
        }
        (_, None, result) => (None, result.transpose()?),
    };
    let exit = signal.map_or_else(
        || summary.as_ref().map_or(Exit::Failure, exit),
        Exit::Signal,
    );
    display.end(summary.as_ref(), exit);
    match summary {
        Some(summary) if json => print_json(&as_json(&summary))?,
        None if json => print_json(&json!({"outcome": "interrupted"}))?,
        Some(summary) if exit == Exit::Success => {
            print(output::lines(summary.outputs(), false).as_bytes())?
        }
        _ => {}
    }
    Ok(exit)
}

fn exit(summary: &Summary) -> Exit {
    match summary.outcome() {
        RunOutcome::Succeeded => Exit::Success,
        RunOutcome::Interrupted if summary.interrupt().is_some_and(|why| why.is_timeout()) => {
            Exit::Timeout
        }
        _ => Exit::Failure,
    }
}

fn as_json(summary: &Summary) -> Value {
    let outcome = match (exit(summary), summary.outcome()) {
        (Exit::Success, _) => "success",
        (Exit::Timeout, _) => "timeout",
        (_, RunOutcome::Interrupted) => "interrupted",
        _ => "failure",
    };
    json!({
        "outcome": outcome,
        "status": summary.status(),
        "reason": summary.reason(),
        "created": summary.created(),
        "updated": summary.updated(),
        "deleted": summary.deleted(),
        "unchanged": summary.unchanged(),
        "failures": summary.failures(),
        "outputs": output::as_json(summary.outputs(), false),
    })
}
