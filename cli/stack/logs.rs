//! `stepclock logs`.

mod prefixes;

use std::path::Path;

use futures_lite::future::{or, pending};
use serde_json::{Value as Json, json};
use stepclock::{Cx, Watch};
use stepclock_engine::stack::suggestion;
use stepclock_engine::{
    Engine, Error, LogFollower, LogLine, LogMerger, LogQuery, LogReader, ResourceStatus,
    StackStatus,
};
use stepclock_resources::resource::Types;
use stepclock_resources::text::{Colours, readable};

use self::prefixes::Prefixes;
use super::Stop;
use super::args::{DEFAULT_FILE, LogsArgs};
use super::display::Printer;
use super::place::finish;
use crate::console::{Console, Label, colours, json_line, print_while_read};
use crate::exit::{Exit, Fatal};

pub(super) fn run(args: &LogsArgs, types: &Types) -> Result<Exit, Stop> {
    let (engine, status) = args
        .place
        .require(types)
        .map_err(|stop| with_hint(args, stop))?;
    for path in &args.resources {
        if status.resource(path).is_none() {
            refuse_unless_logged(&engine, &status, path)?;
        }
    }
    let bare = args.resources.first().filter(|_| args.resources.len() == 1);
    let mut prefixes = Prefixes::new(bare.map(String::as_str), colours(true));
    let json = args.place.file.json;
    finish(async |cx| {
        let query = query(cx, args);
        let reader = engine.read_logs(cx, query.clone()).await?;
        prefixes.learn(reader.resources());
        say_where_others_are(&status, reader.resources().next().is_some());
        if args.tail == Some(0) && !args.follow {
            // A reader would give a line that is unfinished, as a follower needs.
            Ok(print_while_read(if json { b"[]\n" } else { b"" }))
        } else if args.timestamps {
            let mut merger = engine.merge_logs(cx, query).await?;
            if args.follow {
                merger.follow(cx).await?;
            }
            print_timed(cx, merger, prefixes, args).await
        } else if args.follow {
            follow(
                cx,
                engine.follow_logs_with(cx, query).await?,
                prefixes,
                json,
            )
            .await
        } else if json {
            print_json(cx, reader).await
        } else {
            print_text(cx, reader, prefixes).await
        }
    })??;
    Ok(Exit::Success)
}

fn query(cx: &Cx, args: &LogsArgs) -> LogQuery {
    let mut query = LogQuery::new().resources(&args.resources);
    if let Some(lines) = args.tail {
        query = query.tail(lines);
    }
    if let Some(since) = args.since {
        query = query.since(since.time(cx.wall_time()));
    }
    query
}

/// A resource that has been deleted may still have a log.
fn refuse_unless_logged(engine: &Engine, status: &StackStatus, path: &str) -> Result<(), Stop> {
    let reader = finish(async |cx| {
        engine
            .read_logs(cx, LogQuery::new().resources([path]))
            .await
    })?;
    if reader.resources().next().is_some() {
        return Ok(());
    }
    let advice = suggestion(path, status.resources().iter().map(ResourceStatus::name));
    Err(Fatal::failure(format!("the stack has no resource {path:?}{advice}")).into())
}

fn say_where_others_are(status: &StackStatus, has_any_here: bool) {
    if status.other_hosts().is_empty() {
        return;
    }
    let which = if has_any_here {
        "some logs are"
    } else {
        "the logs are"
    };
    let hosts = status.other_hosts().join(", ");
    let text = format!(
        "{which} on {hosts}; run this there, with the STEPCLOCK_FOLDER that the stack was run with"
    );
    Console::new(false).say(Label::Warning, &text);
}

/// Elsewhere `-f` means "follow", and people type it here.
fn with_hint(args: &LogsArgs, stop: Stop) -> Stop {
    let file = &args.place.file.file;
    match stop {
        Stop::Fatal(mut fatal) if file != Path::new(DEFAULT_FILE) && !file.exists() => {
            fatal.message += &format!(
                "; -f names the stack file, so to follow a log, use --follow {}",
                file.display()
            );
            fatal.into()
        }
        stop => stop,
    }
}

/// Whether stdout is still being read, or why it cannot be written.
type Printed = Result<bool, Fatal>;

async fn follow(
    cx: &Cx,
    mut follower: LogFollower,
    mut prefixes: Prefixes<'_>,
    json: bool,
) -> Result<Printed, Error> {
    loop {
        let logs = follower.next(cx).await?;
        let text = if json {
            logs.iter().map(|log| json_line(&json!(log))).collect()
        } else {
            prefixes.lines(&logs)
        };
        match print_while_read(text.as_bytes()) {
            Ok(true) => {}
            ended => return Ok(ended),
        }
    }
}

/// As JSON it is one array, or an object a line if it follows.
async fn print_timed(
    cx: &Cx,
    mut merger: LogMerger,
    mut prefixes: Prefixes<'_>,
    args: &LogsArgs,
) -> Result<Printed, Error> {
    let is_array = args.place.file.json && !args.follow;
    let mut separator = '[';
    while let Some(lines) = merger.next(cx).await? {
        let mut text = String::new();
        if is_array {
            for line in &lines {
                text.push(std::mem::replace(&mut separator, ','));
                text += json_line(&as_json(line)).trim_end();
            }
        } else if args.place.file.json {
            text.extend(lines.iter().map(|line| json_line(&as_json(line))));
        } else {
            text = prefixes.timed_lines(&lines);
        }
        match print_while_read(text.as_bytes()) {
            Ok(true) => {}
            ended => return Ok(ended),
        }
    }
    let ending = match separator {
        _ if !is_array => "",
        '[' => "[]\n",
        _ => "]\n",
    };
    Ok(print_while_read(ending.as_bytes()))
}

fn as_json(line: &LogLine) -> Json {
    json!({
        "resource": line.resource(),
        "time": line.time().map(|time| humantime::format_rfc3339_micros(time).to_string()),
        "text": line.text(),
        "event": line.is_event(),
    })
}

async fn print_text(
    cx: &Cx,
    mut reader: LogReader,
    prefixes: Prefixes<'_>,
) -> Result<Printed, Error> {
    let mut is_mid_line = false;
    while let Some(piece) = reader.next(cx).await? {
        let prefix = prefixes.of(piece.resource());
        let mut text = escaped(&prefix, piece.text(), prefixes.colours);
        let goes_on = reader.resources().next() == Some(piece.resource());
        match (is_mid_line, text.is_empty()) {
            (_, true) if goes_on => continue,
            (true, true) => text.push('\n'),
            (true, false) => drop(text.drain(..prefix.len())),
            (false, _) => {}
        }
        is_mid_line = goes_on && !piece.text().ends_with('\n');
        if is_mid_line {
            text.pop();
        }
        match print_while_read(text.as_bytes()) {
            Ok(true) => {}
            ended => return Ok(ended),
        }
    }
    Ok(Ok(true))
}

/// Prints one array with an object for each log, a piece at a time.
async fn print_json(cx: &Cx, mut reader: LogReader) -> Result<Printed, Error> {
    let quoted = |text: &str| json_line(&json!(text)).trim_end().to_owned();
    let mut text = "[".to_owned();
    let mut is_in_log = false;
    let mut separator = "";
    while let Some(piece) = reader.next(cx).await? {
        if !is_in_log {
            text += &format!(
                r#"{separator}{{"resource":{},"text":""#,
                quoted(piece.resource())
            );
            separator = ",";
        }
        let whole = quoted(piece.text());
        text += &whole[1..whole.len() - 1];
        is_in_log = reader.resources().next() == Some(piece.resource());
        if !is_in_log {
            text += "\"}";
        }
        match print_while_read(text.as_bytes()) {
            Ok(true) => text.clear(),
            ended => return Ok(ended),
        }
    }
    Ok(print_while_read(format!("{text}]\n").as_bytes()))
}

/// Runs `work`, and shows what is logged meanwhile, though not before `start` has a value.
pub(super) async fn beside<T>(
    cx: &Cx,
    engine: &Engine,
    start: &Watch<()>,
    printer: &Printer,
    on_stdout: bool,
    work: impl Future<Output = stepclock::Result<T>>,
) -> stepclock::Result<T> {
    let warn = |error: Error| match error {
        Error::Interrupted(_) => {}
        error => printer.say(Label::Warning, &format!("cannot show the logs: {error}")),
    };
    let open = async {
        let mut follower = engine.follow_logs(cx, None).await?;
        follower.skip(cx).await.map(|()| follower)
    };
    let Ok(mut follower) = open.await.map_err(warn) else {
        return work.await;
    };
    let mut prefixes = Prefixes::new(None, colours(on_stdout));
    let relay = async {
        start.reader().changed(cx).await?;
        loop {
            printer.log(prefixes.lines(&follower.next(cx).await?), on_stdout);
            // What a slow reader has not had stays in the files meanwhile.
            printer.flush(cx).await?;
        }
    };
    // Shielded, since services have things to say while they stop.
    let relay = async {
        let _ = cx.shield::<_, (), _>(relay).await.map_err(warn);
        pending().await
    };
    let ended = or(work, relay).await;
    if start.latest().is_some() {
        let rest = cx.shield(follower.finish(cx)).await;
        let _ = rest
            .map(|logs| printer.log(prefixes.lines(&logs), on_stdout))
            .map_err(warn);
    }
    ended
}

/// Each line after `prefix`, fit for a terminal.
pub(super) fn escaped(prefix: &str, text: &str, colours: Colours) -> String {
    let line = |line: &str| format!("{prefix}{}\n", readable(line, colours));
    text.lines().map(line).collect()
}
