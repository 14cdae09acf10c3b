//! Wait conditions on the real clock: how soon one hears a signal, and what idle ones cost.

use std::time::{Duration, Instant};
use std::{fs, thread};

use stepclock::{TaskGroup, TaskRunner};
use stepclock_benches::{Goal, Summary, interleave, mix};
use stepclock_resources::wait::{
    Counts, Handle, HandleError, MemoryHandle, Signal, Signals, WaitCondition,
};

use crate::Session;

/// Long enough for the waiting thread to have gone to sleep.
const SETTLE: Duration = Duration::from_millis(2);

/// The nanoseconds from when another thread begins to `send` until `wait` has returned.
fn latency(delay: Duration, send: impl FnOnce() + Send, wait: impl FnOnce()) -> f64 {
    thread::scope(|threads| {
        let sender = threads.spawn(|| {
            thread::sleep(delay);
            let sent = Instant::now();
            send();
            // Ending the thread now would compete with the waiter.
            thread::sleep(SETTLE);
            sent
        });
        wait();
        let heard = Instant::now();
        (heard - sender.join().unwrap()).as_nanos() as f64
    })
}

fn signalled<H: Handle>(delay: Duration, wrap: impl FnOnce(MemoryHandle) -> H) -> f64 {
    let handle = MemoryHandle::new();
    let condition = WaitCondition::new(wrap(handle.clone()));
    let mut runner = TaskRunner::new(async |cx| condition.wait(cx).await);
    let send = || handle.send(Signal::success()).unwrap();
    latency(delay, send, || drop(runner.run().unwrap()))
}

fn channel() -> f64 {
    let (sender, receiver) = smol::channel::bounded(1);
    let send = || sender.try_send(()).unwrap();
    latency(SETTLE, send, || smol::block_on(receiver.recv()).unwrap())
}

/// A handle that cannot push, and so is asked once a second.
struct Polled(MemoryHandle);

impl Handle for Polled {
    async fn counts(&self) -> Result<Counts, HandleError> {
        self.0.counts().await
    }

    async fn signals(&self) -> Result<Signals, HandleError> {
        self.0.signals().await
    }
}

pub(crate) fn compare_latency(Session { options, table, .. }: &mut Session) {
    let [ours, channel] = interleave(
        options.rounds(501),
        [&mut || signalled(SETTLE, |handle| handle), &mut channel],
    );
    let delay = |round| SETTLE + Duration::from_millis(mix(round as u64) % 1000);
    let polls = (0..options.rounds(11)).map(|round| signalled(delay(round), Polled));
    let work = "A signal from another thread, to completion";
    table.row(work, ours, "a smol channel", channel, Goal::Within(2.0));
    let polled = Summary::of(polls.collect());
    table.row("The same", ours, "a 1 s poll", polled, Goal::None);
}

/// How often the kernel has put any other thread of this process to sleep or pre-empted it.
fn context_switches() -> u64 {
    let own = fs::canonicalize("/proc/thread-self").unwrap();
    let threads = fs::read_dir(own.parent().unwrap()).unwrap();
    let others = threads.map(|entry| entry.unwrap().path());
    let of_thread = |path: std::path::PathBuf| {
        let status = fs::read_to_string(path.join("status")).unwrap();
        let counts = status
            .lines()
            .filter_map(|line| line.split_once("ctxt_switches:"));
        counts
            .map(|(_, n)| n.trim().parse::<u64>().unwrap())
            .sum::<u64>()
    };
    others.filter(|path| *path != own).map(of_thread).sum()
}

pub(crate) fn count_wake_ups(Session { options, table, .. }: &mut Session) {
    let (waits, idle) = (options.size(10_000), options.size(10_000));
    let (handle, idle) = (MemoryHandle::new(), Duration::from_millis(idle as u64));
    let condition = WaitCondition::new(handle.clone()).timeout(Duration::from_secs(3600));
    let mut runner = TaskRunner::new(async |cx| {
        let mut group = TaskGroup::new();
        for _ in 0..waits {
            group.add("wait", condition.wait(cx));
        }
        group.run(cx).await.into_result()
    });
    let switches = thread::scope(|threads| {
        let watcher = threads.spawn(|| {
            thread::sleep(Duration::from_secs(1));
            let before = context_switches();
            thread::sleep(idle);
            let switches = context_switches() - before;
            handle.send(Signal::success()).unwrap();
            switches
        });
        assert_eq!(runner.run().unwrap().len(), waits);
        watcher.join().unwrap()
    });
    let work = format!("{waits} wait conditions, idle for {idle:?}");
    table.remark(&work, &format!("{switches} wake-ups of any thread"));
}
