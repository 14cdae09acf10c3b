//! `stepclock logs`.

use futures_lite::future::{or, pending};
use serde_json::json;
use stepclock::{Cx, Watch};
use stepclock_engine::stack::suggestion;
use stepclock_engine::{Engine, Error, Log, ResourceStatus};
use stepclock_resources::resource::Types;
use stepclock_resources::text::printable;
use unicode_width::UnicodeWidthStr;

use super::Stop;
use super::args::LogsArgs;
use super::display::Printer;
use super::place::finish;
use super::table::padded;
use crate::console::{Label, json_line, print, print_json, print_while_read};
use crate::exit::{Exit, Fatal};

pub(super) fn run(args: &LogsArgs, types: &Types) -> Result<Exit, Stop> {
    let (engine, status) = args.place.require(types)?;
    let wanted = args.resource.as_deref();
    let logs = finish(async |cx| engine.logs(cx, wanted).await)?;
    if let Some(path) = wanted.filter(|path| logs.is_empty() && status.resource(path).is_none()) {
        let advice = suggestion(path, status.resources().iter().map(ResourceStatus::name));
        return Err(Fatal::failure(format!("the stack has no resource {path:?}{advice}")).into());
    }
    let mut prefixes = Prefixes {
        bare: wanted,
        width: 0,
    };
    let json = args.place.file.json;
    match (args.follow, json) {
        (false, true) => print_json(&json!(logs))?,
        (false, false) => print(prefixes.lines(&logs).as_bytes())?,
        (true, _) => {
            drop(logs);
            finish(async |cx| {
                let mut follower = engine.follow_logs(cx, wanted).await?;
                loop {
                    let logs = follower.next(cx).await?;
                    let text = match json {
                        true => logs.iter().map(|log| json_line(&json!(log))).collect(),
                        false => prefixes.lines(&logs),
                    };
                    match print_while_read(text.as_bytes()) {
                        Ok(true) => {}
                        ended => return Ok(ended),
                    }
                }
            })??;
        }
    }
    Ok(Exit::Success)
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
    let mut prefixes = Prefixes {
        bare: None,
        width: 0,
    };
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
}

impl Prefixes<'_> {
    fn lines(&mut self, logs: &[Log]) -> String {
        let widths = logs.iter().map(|log| printable(log.resource()).width());
        self.width = widths.fold(self.width, usize::max);
        let lines = |log: &Log| {
            if self.bare == Some(log.resource()) {
                return escaped("", log.text());
            }
            let name = padded(&printable(log.resource()), self.width);
            escaped(&format!("{name} | "), log.text())
        };
        logs.iter().map(lines).collect()
    }
}

/// Each line after `prefix`, with every control character escaped but the tab.
pub(super) fn escaped(prefix: &str, text: &str) -> String {
    let line = |line: &str| {
        let cells: Vec<_> = line.split('\t').map(printable).collect();
        format!("{prefix}{}\n", cells.join("\t"))
    };
    text.lines().map(line).collect()
}
