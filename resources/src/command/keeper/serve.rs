//! The life of a keeper. The process has this one task, so its steps may block.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use async_io::Async;
use async_signal::{Signal, Signals};
use futures_lite::future::{or, pending};
use futures_lite::{AsyncReadExt, StreamExt};
use stepclock::{Cx, TaskRunner};

use super::claim::Claim;
use super::folder::{Folder, Order};
use super::outcome::Record;
use super::script::ScriptFile;
use super::stdout::Stdout;
use super::{Job, attached, identity, strays};
use crate::command::shortage::Shortage;
use crate::command::{Command, Process, Stream, Subreaper, descriptor_limit, launch};
use crate::log_file::LogFile;
use crate::resource::host::OpenFolder;
use crate::text::cannot;

/// How often an outcome that does not fit on the disk is tried again.
const STORE_INTERVAL: Duration = Duration::from_millis(500);

/// How often a command is tried that the system is too short of something to start. The pauses come
/// to about a minute.
const START_ATTEMPTS: u32 = 80;

pub(super) fn serve() -> io::Result<()> {
    let (job, folder) = Job::decode(io::stdin().lock())?;
    if job.descriptor_limit.is_some() {
        descriptor_limit::set(job.descriptor_limit);
    }
    if let Some(parent) = job.attached_to {
        return attached::serve(&job, parent);
    }
    // Neither Ctrl-C nor a closed terminal reaches another session. A group's leader cannot make
    // one, but is out of their way already.
    let _ = rustix::process::setsid();
    let _subreaper = Subreaper::install()?;
    let mut signals = Signals::new([Signal::Term, Signal::Int, Signal::Hup, Signal::Quit])?;
    let nowhere = File::options().write(true).open("/dev/null")?;

    let path = std::path::absolute(folder)?;
    let folder = OpenFolder::new(&path).map_err(cannot("open", &path))?;
    let stdout = if job.is_service {
        Stdout::default()
    } else {
        Stdout::kept()
    };
    let command = listened_to(&job, &path, stdout.clone())?;
    let claim = Claim::new(&folder, &job)?;
    let lock = Async::new(Folder(path).claim(&claim)?)?;

    let life = async |cx: &Cx| {
        let started = start(cx, &job, command, &folder, &claim).await;
        rustix::stdio::dup2_stdout(&nowhere)?;
        rustix::stdio::dup2_stderr(&nowhere)?;
        let (record, left) = match started {
            Ok((process, _script)) => run(cx, &job, process, &stdout, &lock, &mut signals).await,
            Err(error) => (Record::NotStarted(error.to_string()), None),
        };
        let stored = store(cx, &folder, &record, lock).await;
        if let Some(mut process) = left {
            let silence = async { drop(process.until_silent(cx).await) };
            or(silence, async { drop(signals.next().await) }).await;
            process.release(cx).await?;
        }
        stored
    };
    TaskRunner::new(life).grace(Duration::MAX).run()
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
    lock: &Async<File>,
    signals: &mut Signals,
) -> (Record, Option<Process>) {
    let began = cx.now();
    let (exit, order) = loop {
        // An end that comes together with an order still counts, though it loses the race.
        let (mut exit, left) = (None, job.timeout.saturating_sub(cx.now() - began));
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
    let killed = async {
        let mut order = order.unwrap_or(Order::Stop);
        while order != Order::Kill {
            order = next_order(lock).await;
        }
        None
    };
    let stopped = async {
        if job.is_service {
            process.stop_from_the_top(cx).await.ok()
        } else {
            process.stop(cx).await.ok()
        }
    };
    // Dropping the process kills it. Survivors are found again by whoever stops the run.
    let last = or(killed, stopped).await;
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

/// The job's command, with its output kept and logged. The log follows a move of its folder.
fn listened_to(job: &Job, folder: &Path, stdout: Stdout) -> io::Result<Command> {
    let home = OpenFolder::new(folder.with_file_name("."))?;
    let log = job.log.as_ref().and_then(|log| {
        let logs = OpenFolder::new(log.path().with_file_name(".")).ok()?;
        Some((logs, log.path().file_name()?.to_owned()))
    });
    let is_stdout_private = job.command.is_stdout_private;
    Ok(job.command.clone().on_output(move |stream, piece| {
        let is_private = is_stdout_private && stream == Stream::Stdout;
        if let Some((logs, name)) = log
            .as_ref()
            .filter(|_| !is_private && home.find().is_some())
        {
            // A full disk is no reason to harm the command.
            let _ = LogFile::new(logs.path().join(name)).append(piece);
        }
        stdout.push(stream, piece);
    }))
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
