//! The life of a keeper. The process has this one task, so its steps may block.

use std::fs::File;
use std::io::{self, BufRead, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_io::Async;
use async_signal::{Signal, Signals};
use futures_lite::future::{or, pending};
use futures_lite::{AsyncReadExt, StreamExt};
use stepclock::{Cx, TaskRunner};

use super::claim::Claim;
use super::folder::{Folder, Order};
use super::log::Log;
use super::outcome::Record;
use super::printed::AwaitedTexts;
use super::reuse::JobSource;
use super::script::ScriptFile;
use super::stdout::Stdout;
use super::{Job, attached, identity, service, strays};
use crate::command::shortage::Shortage;
use crate::command::{Command, Process, Stream, Subreaper, descriptor_limit, launch};
use crate::log_file::Event;
use crate::resource::host::OpenFolder;
use crate::text::cannot;

/// How often an outcome that does not fit on the disk is tried again.
const STORE_INTERVAL: Duration = Duration::from_millis(500);

/// How often a command is tried that the system is too short of something to start. The pauses come
/// to about a minute.
const START_ATTEMPTS: u32 = 80;

pub(super) fn serve() -> io::Result<()> {
    let mut line = Vec::new();
    io::stdin().lock().read_until(b'\n', &mut line)?;
    let (job, folder) = Job::decode(&line)?;
    if job.descriptor_limit.is_some() {
        descriptor_limit::set(job.descriptor_limit);
    }
    if let Some(parent) = job.attached_to {
        return attached::serve(&job, parent);
    }
    // Neither Ctrl-C nor a closed terminal reaches another session. A group's leader cannot make
    // one, but is out of their way already.
    let _ = rustix::process::setsid();
    let subreaper = Subreaper::install()?;
    let mut signals = Signals::new([Signal::Term, Signal::Int, Signal::Hup, Signal::Quit])?;
    let nowhere = File::options().write(true).open("/dev/null")?;

    let close_output = || {
        rustix::stdio::dup2_stdout(&nowhere)?;
        Ok(rustix::stdio::dup2_stderr(&nowhere)?)
    };

    let mut life = async |cx: &Cx| {
        let mut may_go_on = keep(cx, &job, &folder, &mut signals, &close_output).await?;
        let Ok(source) = JobSource::on_stdin() else {
            return Ok(());
        };
        let confirm_start = || {
            source.confirm_start();
            Ok(())
        };
        while may_go_on && subreaper.reset_if_alone() {
            let told_to_exit = async { signals.next().await.and(None) };
            let Some(line) = or(told_to_exit, source.next(cx)).await else {
                break;
            };
            let (job, folder) = Job::decode(&line)?;
            may_go_on = keep(cx, &job, &folder, &mut signals, &confirm_start).await?;
        }
        Ok(())
    };
    let runner = TaskRunner::new(async |cx| subreaper.reap_during(cx, life(cx)).await);
    runner.grace(Duration::MAX).run()
}

/// Runs one job, and stores its outcome. Gives whether the command ended by itself, and nothing
/// holds its output open any more.
async fn keep(
    cx: &Cx,
    job: &Job,
    folder: &Path,
    signals: &mut Signals,
    announce_start: &dyn Fn() -> io::Result<()>,
) -> io::Result<bool> {
    let path = std::path::absolute(folder)?;
    let folder = Arc::new(OpenFolder::new(&path).map_err(cannot("open", &path))?);
    let stdout = if job.is_service {
        Stdout::default()
    } else {
        Stdout::kept()
    };
    let log = Arc::new(Log::new(job, &path)?);
    let command = listened_to(job, folder.clone(), log.clone(), stdout.clone());
    let claim = Claim::new(&folder, job)?;
    let lock = Async::new(Folder(path).claim(&claim)?)?;

    let started = start(cx, job, command, &folder, &claim).await;
    announce_start()?;
    let (record, left) = match started {
        Ok((process, _script)) => run(cx, job, process, &stdout, &log, &lock, signals).await,
        Err(error) => (Record::NotStarted(error.to_string()), None),
    };
    let stored = store(cx, &folder, &record, lock).await;
    let mut is_silent = false;
    if let Some(mut process) = left {
        let silence = async { is_silent = process.until_silent(cx).await.is_ok() };
        or(silence, async { drop(signals.next().await) }).await;
        process.release(cx).await?;
    }
    stored.map(|()| is_silent)
}

/// Stores the outcome and lets go of the lock. On a full disk it goes on trying, and says so in the
/// record if there is room for that.
async fn store(cx: &Cx, open: &OpenFolder, record: &Record, lock: Async<File>) -> io::Result<()> {
    let mut lock = Some(lock);
    while let Some(folder) = open.find().map(Folder) {
        let stored = folder.write_outcome(record);
        let may_pass = stored.as_ref().is_err_and(|error| {
            matches!(
                error.kind(),
                ErrorKind::StorageFull | ErrorKind::QuotaExceeded
            ) || Shortage::behind(error).is_some()
        });
        if !may_pass || (lock.is_some() && folder.write_outcome(&Record::Pending).is_ok()) {
            folder.remove_lock();
            lock = None;
        }
        if !may_pass {
            return stored;
        }
        cx.sleep(STORE_INTERVAL).await?;
    }
    Ok(())
}

/// Gives the process too, if it ended by itself: what it left in the background may still print.
async fn run(
    cx: &Cx,
    job: &Job,
    mut process: Process,
    stdout: &Stdout,
    log: &Arc<Log>,
    lock: &Async<File>,
    signals: &mut Signals,
) -> (Record, Option<Process>) {
    let began = cx.now();
    if job.is_service {
        log.add_event(Event::Started);
    }
    let (mut exit, order) = loop {
        // An end that comes together with an order still counts, though it loses the race.
        let mut exit = None;
        let left = job.timeout.saturating_sub(cx.now() - began);
        let ends = async {
            exit = cx.timeout(left, process.wait(cx)).await.ok();
            Ok(None)
        };
        let asked = async { signals.next().await.map_or(Order::Kill, |_| Order::Stop) };
        let ordered = async { cx.io(or(next_order(lock), asked)).await.map(Some) };
        match cx.race(ends, ordered).await.ok().flatten() {
            // A process that has become another user's cannot be helped.
            Some(Order::Pass(signal)) if exit.is_none() => drop(process.signal(signal)),
            order => break (exit, order),
        }
    };

    if let Some(exit) = exit.clone().filter(|_| !job.is_service) {
        let stdout = stdout.take();
        return (Record::ended(exit, stdout.as_deref()), Some(process));
    }
    if let Some(exit) = &mut exit {
        service::explain(exit, job, &process, cx.now() - began);
    }
    let killed = async {
        let mut order = order.unwrap_or(Order::Stop);
        while order != Order::Kill {
            order = next_order(lock).await;
        }
        None
    };
    let stopped = async {
        if job.is_service {
            let stop_command = job.stop_command.as_ref().filter(|_| exit.is_none());
            service::stop(cx, process, stop_command, log).await.ok()
        } else {
            process.stop(cx).await.ok()
        }
    };
    // Dropping the process kills it. Survivors are found again by whoever stops the run.
    let last = or(killed, stopped).await;
    if job.is_service {
        log.add_event(service::end_event(exit.as_ref()));
    }
    let record = match (exit, order) {
        (Some(exit), _) => Record::ended(exit, None),
        (None, Some(_)) => Record::Stopped,
        (None, None) => Record::TimedOut {
            last_output: last.map(|exit| exit.last_output).unwrap_or_default(),
        },
    };
    (record, None)
}

async fn start<'a>(
    cx: &Cx,
    job: &Job,
    command: Command,
    folder: &'a OpenFolder,
    claim: &'a Claim,
) -> io::Result<(Process, Option<ScriptFile<'a>>)> {
    let write = |text| ScriptFile::write(folder, claim, text, launch::other_user(&command));
    let script = job.script.as_deref().map(write).transpose()?;
    let command = command
        .args(script.as_ref().map(ScriptFile::path))
        .env(strays::MARK, &claim.mark);
    let mut failures = 0;
    let process = loop {
        let launched = launch::spawn(command.clone());
        match launched.as_ref().err().and_then(|error| error.shortage) {
            Some(shortage) if failures < START_ATTEMPTS => shortage.pause(cx, failures).await?,
            _ => break launched.map_err(io::Error::other)?,
        }
        failures += 1;
    };
    if let Some(identity) = identity::of(process.id()) {
        // Without it, the mark in the environment has to do.
        let _ = Folder(folder.path()).write_process(&identity);
    }
    Ok((process, script))
}

/// The job's command, with its output kept, logged and searched.
fn listened_to(job: &Job, folder: Arc<OpenFolder>, log: Arc<Log>, stdout: Stdout) -> Command {
    let awaited = AwaitedTexts::new(&job.awaited_texts);
    let is_stdout_private = job.command.is_stdout_private;
    job.command.clone().on_output(move |stream, piece| {
        if !(is_stdout_private && stream == Stream::Stdout) {
            log.append(piece);
        }
        awaited.feed(stream, piece, || folder.path());
        stdout.push(stream, piece);
    })
}

/// Orders that a later version may add are passed over.
async fn next_order(mut lock: &Async<File>) -> Order {
    let mut byte = [0];
    while lock.read_exact(&mut byte).await.is_ok() {
        if let Some(order) = Order::read(byte[0]) {
            return order;
        }
    }
    pending().await
}
