//! The life of a keeper. The process has this one task, so its steps may block.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_io::Async;
use async_signal::{Signal, Signals};
use futures_lite::future::{or, pending};
use futures_lite::{AsyncReadExt, StreamExt};
use stepclock::{Cx, TaskRunner};

use super::folder::{Folder, Order};
use super::outcome::Record;
use super::script::ScriptFile;
use super::{Job, Outcome, strays};
use crate::command::{Command, Process, Stream, Subreaper};
use crate::sync;

/// Standard output so far. `None` once it is too long, or the command has ended.
type Stdout = Arc<Mutex<Option<Vec<u8>>>>;

pub(super) fn serve() -> io::Result<()> {
    // Neither Ctrl-C nor a closed terminal reaches another session. A group's leader cannot make
    // one, but is out of their way already.
    let _ = rustix::process::setsid();
    let (job, folder) = Job::decode(io::stdin().lock())?;
    let folder = Folder(folder);
    let _subreaper = Subreaper::install()?;
    let mut signals = Signals::new([Signal::Term, Signal::Int, Signal::Hup, Signal::Quit])?;
    let nowhere = File::options().write(true).open("/dev/null")?;

    let lock = Async::new(folder.claim()?)?;

    let life = async |cx: &Cx| {
        let stdout = Arc::new(Mutex::new((!job.is_service).then(Vec::new)));
        let started = start(cx, &job, &folder, &stdout).await;
        rustix::stdio::dup2_stdout(&nowhere)?;
        rustix::stdio::dup2_stderr(&nowhere)?;
        let (record, left) = match started {
            Ok((process, _script)) => run(cx, &job, process, &stdout, &lock, &mut signals).await,
            Err(error) => (Record::NotStarted(error.to_string()), None),
        };
        let recorded = folder.write_outcome(&record);
        folder.remove_lock();
        drop(lock);
        if let Some(mut process) = left {
            let silence = async { drop(process.until_silent(cx).await) };
            or(silence, async { drop(signals.next().await) }).await;
            process.release(cx).await?;
        }
        recorded
    };
    TaskRunner::new(life).grace(Duration::MAX).run()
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
        let stdout = sync::lock(stdout).take();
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
        match job.is_service {
            true => process.stop_from_the_top(cx).await.ok(),
            false => process.stop(cx).await.ok(),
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

async fn start(
    cx: &Cx,
    job: &Job,
    folder: &Folder,
    stdout: &Stdout,
) -> io::Result<(Process, Option<ScriptFile>)> {
    let user = job.command.user.as_deref();
    let script = job.script.as_deref();
    let script = script.map(|text| ScriptFile::write(folder, text, user));
    let script = script.transpose()?;
    let command = listened_to(job, folder, Arc::clone(stdout))
        .args(script.as_ref().map(ScriptFile::path))
        .env(strays::MARK, strays::mark(folder).unwrap_or_default());
    let process = command.spawn(cx).await.map_err(io::Error::other)?;
    if let Some(identity) = strays::identity(process.id()) {
        // Without it, the mark in the environment has to do.
        let _ = folder.write_process(&identity);
    }
    Ok((process, script))
}

fn listened_to(job: &Job, folder: &Folder, stdout: Stdout) -> Command {
    let (log, home) = (job.log.clone(), folder.0.with_file_name("."));
    job.command.clone().on_output(move |stream, piece| {
        if let Some(log) = log.as_ref().filter(|_| home.exists()) {
            // A full disk is no reason to harm the command.
            let _ = log.append(piece);
        }
        if stream == Stream::Stdout {
            let mut stdout = sync::lock(&stdout);
            stdout.take_if(|kept| kept.len() + piece.len() > Outcome::MAX_STDOUT_BYTES);
            if let Some(kept) = stdout.as_mut() {
                kept.extend_from_slice(piece);
            }
        }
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
