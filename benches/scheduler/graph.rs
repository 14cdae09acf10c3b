//! Building and running a graph whose nodes each need three earlier ones, and yield once.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use smol::LocalExecutor;
use smol::future::{block_on, yield_now};
use stepclock::{FakeClock, TaskGroup, TaskId, TaskRunner};
use stepclock_benches::sleepers::paused_tokio;
use stepclock_benches::{Goal, cpu_time, interleave, mix};
use tokio::task::JoinSet;

use crate::Session;

/// The input, and the record by which each run is checked. Leaked, for tokio's `'static` tasks.
struct Work {
    needs: Vec<[u32; 3]>,
    /// Each node twice: as it starts, and as it ends.
    log: Vec<AtomicU32>,
    logged: AtomicUsize,
}

impl Work {
    fn new(nodes: usize) -> &'static Self {
        let needs = |node: u64| [0, 1, 2].map(|edge| (mix(node * 3 + edge) % node.max(1)) as u32);
        Box::leak(Box::new(Self {
            needs: (0..nodes as u64).map(needs).collect(),
            log: (0..2 * nodes).map(|_| AtomicU32::new(0)).collect(),
            logged: AtomicUsize::new(0),
        }))
    }

    fn nodes(&self) -> std::ops::Range<u32> {
        0..self.needs.len() as u32
    }

    fn needs(&self, node: u32) -> &[u32] {
        &self.needs[node as usize][..if node == 0 { 0 } else { 3 }]
    }

    fn log(&self, node: u32) -> u32 {
        let position = self.logged.load(Relaxed);
        self.logged.store(position + 1, Relaxed);
        self.log[position].store(node, Relaxed);
        node
    }

    async fn perform(&self, node: u32) -> u32 {
        self.log(node);
        yield_now().await;
        self.log(node)
    }

    /// Every node must have run once, and started after its needs had ended.
    fn check(&self) {
        assert_eq!(self.logged.swap(0, Relaxed), self.log.len());
        let mut seen = vec![0_u8; self.needs.len()];
        for node in self.log.iter().map(|node| node.load(Relaxed)) {
            assert!(
                self.needs(node)
                    .iter()
                    .all(|&need| seen[need as usize] == 2)
            );
            seen[node as usize] += 1;
        }
        assert!(seen.iter().all(|&times| times == 2));
    }

    fn time(&'static self, run: fn(&'static Self)) -> impl FnMut() -> f64 {
        move || {
            let cost = cpu_time(self.needs.len(), || run(self));
            self.check();
            cost
        }
    }
}

/// What the peers need beside their executor: who waits for whom, in flat lists.
struct Countdown {
    starts: Vec<u32>,
    dependents: Vec<u32>,
    waiting: Vec<u32>,
}

impl Countdown {
    fn new(work: &Work) -> Self {
        let mut starts = vec![0; work.needs.len() + 1];
        for &need in work.nodes().flat_map(|node| work.needs(node)) {
            starts[need as usize] += 1;
        }
        for node in 1..starts.len() {
            starts[node] += starts[node - 1];
        }
        let mut dependents = vec![0; starts[work.needs.len()] as usize];
        for node in work.nodes() {
            for &need in work.needs(node) {
                starts[need as usize] -= 1;
                dependents[starts[need as usize] as usize] = node;
            }
        }
        let waiting = work.nodes().map(|node| work.needs(node).len() as u32);
        Self {
            starts,
            dependents,
            waiting: waiting.collect(),
        }
    }

    fn release(&mut self, node: u32, mut start: impl FnMut(u32)) {
        let range = self.starts[node as usize] as usize..self.starts[node as usize + 1] as usize;
        for &dependent in &self.dependents[range] {
            self.waiting[dependent as usize] -= 1;
            if self.waiting[dependent as usize] == 0 {
                start(dependent);
            }
        }
    }
}

fn ours(work: &Work) {
    let mut runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let mut group = TaskGroup::new();
        let mut ids: Vec<TaskId> = Vec::with_capacity(work.needs.len());
        for node in work.nodes() {
            let task = async move {
                work.log(node);
                cx.yield_now().await.map(|()| work.log(node))
            };
            let needs = work.needs(node).iter().map(|&need| ids[need as usize]);
            ids.push(group.add("node", task).after(needs).id());
        }
        group.run(cx).await.into_result()
    });
    runner.run().unwrap();
}

fn join_set(work: &'static Work) {
    paused_tokio().block_on(async {
        let (mut countdown, mut set) = (Countdown::new(work), JoinSet::new());
        set.spawn(work.perform(0));
        while let Some(node) = set.join_next().await {
            countdown.release(node.unwrap(), |next| drop(set.spawn(work.perform(next))));
        }
    });
}

fn smol(work: &Work) {
    let (finished, ends) = smol::channel::unbounded();
    let executor = LocalExecutor::new();
    let spawn = |node| {
        let finished = &finished;
        let task = async move { finished.try_send(work.perform(node).await).unwrap() };
        executor.spawn(task).detach();
    };
    block_on(executor.run(async {
        let mut countdown = Countdown::new(work);
        spawn(0);
        for _ in work.nodes() {
            countdown.release(ends.recv().await.unwrap(), spawn);
        }
    }));
}

fn unordered(work: &Work) {
    block_on(async {
        let mut countdown = Countdown::new(work);
        let mut set = FuturesUnordered::from_iter([work.perform(0)]);
        while let Some(node) = set.next().await {
            countdown.release(node, |next| set.push(work.perform(next)));
        }
    });
}

pub(crate) fn compare(session: &mut Session) {
    let Session {
        options,
        table,
        heat,
    } = session;
    let nodes = options.size(100_000);
    let (work, small) = (Work::new(nodes), Work::new(options.size(1000)));
    let large = Work::new(nodes * 10);
    let lists = Vec::from_iter(small.nodes().map(|node| small.needs(node).to_vec()));
    let [
        own,
        join_set,
        smol,
        unordered,
        tenfold,
        join_set_tenfold,
        own_small,
        python,
    ] = interleave(
        options.rounds(21),
        [
            &mut work.time(ours),
            &mut work.time(join_set),
            &mut work.time(smol),
            &mut work.time(unordered),
            &mut large.time(ours),
            &mut large.time(join_set),
            &mut small.time(ours),
            &mut || heat.as_mut().map_or(0.0, |heat| heat.graph(&lists)),
        ],
    );
    let (work, level) = (format!("A graph of {nodes}, per node"), Goal::Faster(1.0));
    table.row(&work, own, "tokio's `JoinSet`", join_set, Goal::Faster(2.5));
    table.row("The same", own, "smol", smol, level);
    table.row("The same", own, "`FuturesUnordered`", unordered, level);
    if heat.is_some() {
        let work = format!("A graph of {}, per node", lists.len());
        table.row(&work, own_small, "Heat", python, level);
    }
    let work = format!("A graph of {}, per node", nodes * 10);
    table.row(&work, tenfold, "itself", own, Goal::Within(1.6));
    let peer = "tokio's `JoinSet`";
    table.row("The same", tenfold, peer, join_set_tenfold, Goal::None);
}
