//! `stepclock ps`.

use std::io;
use std::time::Duration;

use anstyle::AnsiColor;
use serde_json::json;
use stepclock::{Cx, TaskRunner};
use stepclock_engine::{Engine, Error, ServiceState, ServiceStatus};
use stepclock_resources::resource::Types;
use stepclock_resources::text::{Colours, masked};

use super::Stop;
use super::args::{PsArgs, ServiceArgs};
use super::place::finish;
use super::table::table;
use crate::console::{Console, Label, colours, json_line, print, print_while_read};
use crate::duration;
use crate::exit::Exit;
use crate::interrupts::{Ended, Interrupts};
use crate::screen;

/// Uptimes are shown to the second.
const WATCH_INTERVAL: Duration = Duration::from_millis(500);

/// What a narrow terminal keeps for the longest state, the gap before it and the dots after it.
const STATE_COLUMNS: usize = 16;

const HEADINGS: [&str; 7] = [
    "SERVICE",
    "STATE",
    "PID",
    "UPTIME",
    "RESTARTS",
    "LAST EXIT",
    "",
];

pub(super) fn run(args: &PsArgs, types: &Types) -> Result<Exit, Stop> {
    let (engine, status) = args.services.place.require(types)?;
    if args.watch {
        return watch(&args.services, &engine);
    }
    let services = finish(async |cx| engine.services(cx, &args.services.paths()).await)?;
    print(listing(&args.services, &services).as_bytes())?;
    if status.holder().is_none() && services.iter().any(|it| it.pid().is_some()) {
        let warning =
            "there is no supervisor, so nothing is restarted; `stepclock up -d` starts one";
        Console::new(false).say(Label::Warning, warning);
    }
    Ok(Exit::Success)
}

fn listing(args: &ServiceArgs, services: &[ServiceStatus]) -> String {
    if args.place.file.json {
        return json_line(&json!(services));
    }
    let lines = lines(services, None).into_iter();
    lines
        .map(|(colour, line)| coloured(colour, &line) + "\n")
        .collect()
}

/// The heading and a line for each service, with the colour of each that needs attention.
fn lines(
    services: &[ServiceStatus],
    name_columns: Option<usize>,
) -> Vec<(Option<AnsiColor>, String)> {
    let mut rows = vec![HEADINGS.map(String::from)];
    rows.extend(services.iter().map(row));
    if let Some(columns) = name_columns {
        for [name, ..] in &mut rows {
            *name = screen::clipped(name, columns);
        }
    }
    let colours = std::iter::once(None).chain(services.iter().map(|it| colour(it.state())));
    colours
        .zip(table("", rows).lines().map(String::from))
        .collect()
}

fn row(service: &ServiceStatus) -> [String; 7] {
    let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
    let reason = service.reason().lines().next().unwrap_or_default();
    [
        service.resource().to_owned(),
        service.state().to_string(),
        or_dash(service.pid().map(|pid| pid.to_string())),
        or_dash(service.uptime().map(duration::coarse)),
        service.restarts().to_string(),
        or_dash(service.last_exit().map(String::from)),
        masked(reason).into_owned(),
    ]
}

fn colour(state: ServiceState) -> Option<AnsiColor> {
    match state {
        ServiceState::Running | ServiceState::Stopped => None,
        ServiceState::Failed => Some(AnsiColor::Red),
        _ => Some(AnsiColor::Yellow),
    }
}

fn coloured(colour: Option<AnsiColor>, line: &str) -> String {
    match colour.filter(|_| colours(true) == Colours::Keep) {
        Some(colour) => format!("{style}{line}{style:#}", style = colour.on_default()),
        None => line.to_owned(),
    }
}

fn watch(args: &ServiceArgs, engine: &Engine) -> Result<Exit, Stop> {
    let redraws = screen::can_redraw(io::stdout()) && !args.place.file.json;
    let mut on_screen = String::new();
    let task = async |cx: &Cx| {
        let mut printed = None;
        loop {
            let services = engine.services(cx, &args.paths()).await?;
            let mut text = String::new();
            if redraws {
                text = redrawn(&mut on_screen, &services);
            } else if printed != Some(without_uptimes(&services)) {
                printed = Some(without_uptimes(&services));
                text = listing(args, &services);
            }
            match print_while_read(text.as_bytes()) {
                Ok(true) => cx.sleep(WATCH_INTERVAL).await?,
                ended => return Ok::<_, Error>(ended),
            }
        }
    };
    let ended = Interrupts::catch()?.run(TaskRunner::new(task), || {});
    // The last list stays, above the prompt.
    print(screen::repaint(&on_screen, &on_screen, "").as_bytes())?;
    match ended {
        Ended::BySignal(number) => Ok(Exit::Signal(number)),
        Ended::ByItself(ended) => Ok(ended?.map(|_| Exit::Success)?),
    }
}

fn without_uptimes(services: &[ServiceStatus]) -> Vec<[String; 6]> {
    let rows = services.iter().map(row);
    rows.map(|[name, state, pid, _, restarts, exit, reason]| {
        [name, state, pid, restarts, exit, reason]
    })
    .collect()
}

/// What to print so that the screen shows these services. If not all fit, those that run are left
/// out first.
fn redrawn(on_screen: &mut String, services: &[ServiceStatus]) -> String {
    if screen::is_in_background(io::stdout()) {
        on_screen.clear();
        return String::new();
    }
    // Rows that scroll off or wrap could not be erased. The heading and the cursor need a row each.
    let (height, width) = screen::size(io::stdout());
    let room = height.saturating_sub(2);
    let mut shown = services.to_vec();
    let mut last_line = None;
    if services.len() > room {
        shown.sort_by_key(|it| it.state() == ServiceState::Running);
        shown.truncate(room.saturating_sub(1));
        last_line = Some((None, format!("and {} more", services.len() - shown.len())));
    }
    let name_columns = width.saturating_sub(STATE_COLUMNS).max(HEADINGS[0].len());
    let mut block = String::new();
    for (colour, line) in lines(&shown, Some(name_columns))
        .into_iter()
        .chain(last_line)
    {
        block += &coloured(colour, &screen::clipped(&line, width.saturating_sub(1)));
        block.push('\n');
    }
    if block == *on_screen {
        return String::new();
    }
    let text = screen::repaint(on_screen, "", &block);
    *on_screen = block;
    text
}
