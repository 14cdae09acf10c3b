//! `stepclock logs`.

use std::path::Path;

use futures_lite::future::{or, pending};
use serde_json::json;
use stepclock::{Cx, Watch};
use stepclock_engine::stack::suggestion;
use stepclock_engine::{Engine, Error, Log, LogFollower, LogReader, ResourceStatus};
use stepclock_resources::resource::Types;
use stepclock_resources::text::{Colours, printable, readable};
use unicode_width::UnicodeWidthStr;

use super::Stop;
use super::args::{DEFAULT_FILE, LogsArgs};
use super::display::Printer;
use super::place::finish;
use super::table::padded;
use crate::console::{Label, colours, json_line, print_while_read};
use crate::exit::{Exit, Fatal};

pub(super) fn run(args: &LogsArgs, types: &Types) -> Result<Exit, Stop> {
    let (engine, status) = args
        .place
        .require(types)
        .map_err(|stop| with_hint(args, stop))?;
    let wanted = args.resource.as_deref();
    let reader = finish(async |cx| engine.read_logs(cx, wanted).await)?;
    let is_unknown =
        |path: &&str| reader.resources().next().is_none() && status.resource(path).is_none();
    if let Some(path) = wanted.filter(is_unknown) {
        let advice = suggestion(path, status.resources().iter().map(ResourceStatus::name));
        return Err(Fatal::failure(format!("the stack has no resource {path:?}{advice}")).into());
    }
    let mut prefixes = Prefixes::new(wanted, colours(true));
    prefixes.widen(reader.resources());
    let json = args.place.file.json;
    finish(async |cx| match (args.follow, json) {
        (true, _) => follow(cx, engine.follow_logs(cx, wanted).await?, prefixes, json).await,
        (false, true) => print_json(cx, reader).await,
        (false, false) => print_text(cx, reader, prefixes).await,
    })??;
    Ok(Exit::Success)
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
    while let Some(piece) = reader.next(cx).await? {
        if !is_in_log {
            text += &format!(r#"{{"resource":{},"text":""#, quoted(piece.resource()));
        }
        let whole = quoted(piece.text());
        text += &whole[1..whole.len() - 1];
        is_in_log = reader.resources().next() == Some(piece.resource());
        if !is_in_log {
            text += "\"}";
            text.extend(reader.resources().next().map(|_| ','));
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

/// Puts its resource's path before each line of a log, as wide as the widest so far.
struct Prefixes<'a> {
    /// The path that needs none.
    bare: Option<&'a str>,
    width: usize,
    colours: Colours,
}

impl<'a> Prefixes<'a> {
    fn new(bare: Option<&'a str>, colours: Colours) -> Self {
        Self {
            bare,
            width: 0,
            colours,
        }
    }

    fn widen<'b>(&mut self, paths: impl Iterator<Item = &'b str>) {
        self.width = paths
            .map(|path| printable(path).width())
            .fold(self.width, usize::max);
    }

    fn of(&self, path: &str) -> String {
        if self.bare == Some(path) {
            return String::new();
        }
        format!("{} | ", padded(&printable(path), self.width))
    }

    fn lines(&mut self, logs: &[Log]) -> String {
        self.widen(logs.iter().map(Log::resource));
        let lines = |log: &Log| escaped(&self.of(log.resource()), log.text(), self.colours);
        logs.iter().map(lines).collect()
    }
}

/// Each line after `prefix`, fit for a terminal.
pub(super) fn escaped(prefix: &str, text: &str, colours: Colours) -> String {
    let line = |line: &str| format!("{prefix}{}\n", readable(line, colours));
    text.lines().map(line).collect()
}
