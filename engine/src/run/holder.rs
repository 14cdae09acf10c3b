//! The loop of whoever holds a stack's lease: compare what is wanted with what is, and run the
//! difference.

use std::path::PathBuf;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stepclock::{Cx, Instant, Next, OnFailure, Recovery, Resolver, TaskGroup, Watch, reconcile};
use stepclock_resources::resource::host::{Driver, SeededBytes};

use super::books::Books;
use super::converge::SUPERSEDED;
use super::journal::{Asked, Journal};
use super::notes::Noticeboard;
use super::reception::Reception;
use super::wards::Wards;
use super::{Setback, Tenure};
use crate::instance::{Instance, Resolution};
use crate::ledger::Ledger;
use crate::listen::Listen;
use crate::request::Pace;
use crate::secrets::Secrets;
use crate::stack::{Scope, Stack};
use crate::status::{Action, Phase};
use crate::store::{Cursor, Lease, Ruling, Stored, Wish};
use crate::summary::{RunOutcome, Summary};
use crate::sync::lock;
use crate::{Engine, Error};

/// A wish, ready to be run.
pub(crate) struct Goal {
    pub(crate) version: i64,
    /// The stack and the folder of its file. None is `down`.
    pub(crate) up: Option<(Scope, PathBuf)>,
    pub(crate) pace: Pace,
}

/// How long a holder stays, and what it leaves.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Terms {
    pub(crate) stay: Stay,
    /// Of each run, until the stack has first been up.
    pub(crate) timeout: Duration,
    pub(crate) grace: Option<Duration>,
    pub(crate) spares_adopted: bool,
}

#[derive(Clone, Copy, Debug, Eq, PartialEq)]
pub(crate) enum Stay {
    /// Until the stack is up. It stops the services that it started.
    Once,
    /// While the stack is live, if it came up. It stops the services.
    Supervisor,
    /// While the stack is live. It leaves the services to its successor.
    Worker,
}

impl Default for Terms {
    fn default() -> Self {
        Self {
            stay: Stay::Once,
            timeout: Duration::MAX,
            grace: None,
            spares_adopted: false,
        }
    }
}

impl Terms {
    pub(crate) fn worker() -> Self {
        Self {
            stay: Stay::Worker,
            ..Self::default()
        }
    }

    /// Runs `work` in a scope with this timeout, and the grace that the terms give.
    fn bound<'a, T, E: From<stepclock::Interrupt>, F: Future<Output = Result<T, E>>>(
        &self,
        cx: &'a Cx,
        timeout: Duration,
        work: F,
    ) -> stepclock::Timeout<'a, F> {
        let scope = cx.timeout(timeout, work);
        match self.grace {
            Some(grace) => scope.grace(grace),
            None => scope,
        }
    }
}

impl Goal {
    fn compile(engine: &Engine, version: i64, wish: &Wish) -> Result<Self, Error> {
        let up = wish.up.as_ref().map(|up| {
            let stack = Stack::from_sources(up.sources.clone(), &engine.types)?;
            let scope = stack.bind(&engine.name, &up.given.parameters)?;
            Ok::<_, Error>((scope, up.directory.clone()))
        });
        Ok(Self {
            version,
            up: up.transpose()?,
            pace: wish.pace,
        })
    }
}

/// Runs the loop until it has nothing to do, and gives the summary of its last run. With no goal,
/// a worker takes up the stored wish, and any other only applies rulings.
pub(crate) async fn hold(
    cx: &Cx,
    engine: &Engine,
    lease: Lease,
    goal: Option<Goal>,
    listen: Option<Listen>,
    terms: Terms,
) -> Result<Option<Summary>, Error> {
    let backend = engine.store.backend();
    let stored = engine
        .store
        .persist(cx, || backend.load(&lease.stack))
        .await?;
    if goal.is_some() {
        engine.check_home(&stored)?;
    }
    let group = TaskGroup::new().on_failure(OnFailure::Continue);
    let mut group = group.forget_submitted();
    let wards = Wards::new(group.handle());
    let begun = Tenure::begin(cx, engine, &lease, stored, listen, terms, wards);
    let tenure = Arc::new(Box::pin(begun).await?);
    let version = match (&goal, terms.stay) {
        (Some(goal), _) => goal.version,
        (None, Stay::Worker) => 0,
        (None, _) => i64::MAX,
    };
    let since = Cursor {
        wish: version,
        entry: 0,
    };
    let news = engine
        .store
        .persist(cx, || backend.news(&lease.stack, since))
        .await?;
    let cursor = tenure.hear(news, &tenure.asked);

    let mut holder = Holder {
        tenure: &tenure,
        version,
        is_goal_run: false,
        goal,
        ruled: 0,
        is_settled: terms.stay == Stay::Worker,
        summary: None,
    };
    let (mut ended, mut stopped) = (Ok(()), Ok(()));
    let work = async {
        let _open = tenure.journal.open();
        let run_loop = async {
            ended = reconcile(&mut holder, &tenure.asked).run(cx).await;
            Ok(())
        };
        let life = async {
            let pay = async { tenure.keep_paying(cx).await.map(drop) };
            let _ = terms.bound(cx, Duration::MAX, cx.race(run_loop, pay)).await;
            let all =
                terms.stay == Stay::Supervisor && !terms.spares_adopted && cx.interrupt().is_some();
            stopped = cx.shield(Box::pin(tenure.wind_up(cx, all))).await;
            Ok(())
        };
        // Only the end of `life` ends it, so an interrupt leaves each service its turn to stop.
        let supervision = cx.shield(async {
            let _ = group.run(cx).await;
            Ok(())
        });
        let beside = cx.race(tenure.receive(cx), tenure.keep_notes(cx));
        let life = async { cx.try_join(supervision, life).await.map(drop) };
        // Only the loop's end, or an interrupt that it hears too, ends the race.
        let _ = cx.race(life, async { beside.await.map(drop) }).await;
        Ok(())
    };
    let journal = cx.shield(tenure.keep_journal(cx, &lease, cursor, &tenure.asked));
    let joined = cx
        .subtask(engine.task_name(), cx.try_join(work, journal))
        .await;
    engine.store.release(cx, lease).await;

    if let Some(fault) = lock(&tenure.fault).take() {
        return Err(fault);
    }
    if let (Some(summary), Err(Setback::Failed(reason))) = (&mut holder.summary, stopped) {
        (summary.outcome, summary.reason) = (RunOutcome::Failed, reason.to_string());
        summary.status = Action::Update.at(Phase::Failed);
    }
    match (holder.summary, ended) {
        (Some(summary), Ok(()) | Err(Error::Interrupted(_))) => Ok(Some(summary)),
        (_, Err(error)) => Err(error),
        (None, Ok(())) => Ok(joined.map(|_| None)?),
    }
}

impl Tenure {
    async fn begin(
        cx: &Cx,
        engine: &Engine,
        lease: &Lease,
        stored: Stored,
        listen: Option<Listen>,
        terms: Terms,
        wards: Wards,
    ) -> Result<Self, Error> {
        let progress = stored.progress.as_ref();
        let known = progress.map_or(&[][..], |progress| &progress.secrets);
        let tenure = Self {
            engine: engine.clone(),
            terms,
            journal: Journal::default(),
            asked: Watch::new(Asked::default()),
            directory: Mutex::default(),
            run: Mutex::default(),
            wards,
            books: Mutex::new(Books::new(progress.map_or(&[], |it| &it.course.debts))),
            paying: async_lock::Mutex::new(()),
            is_stirred: false.into(),
            resolved: Mutex::default(),
            secrets: Mutex::new(Secrets::of(known, stored.instances.iter())),
            ledger: Mutex::new(Ledger::from_iter(stored.instances)),
            mailroom: Arc::default(),
            reception: Reception::new(listen, progress.and_then(|p| p.endpoint.clone()), lease),
            progress: Mutex::new(stored.progress),
            notices: Noticeboard::new(),
            seeded: (engine.seed).map(|seed| SeededBytes::new((seed, &lease.stack, lease.fence))),
            halt: Watch::new(None),
            fault: Mutex::default(),
        };
        let reloads = |row: &&Arc<Instance>| {
            tenure
                .schema(row)
                .is_some_and(|it| it.reload_property().is_some())
        };
        let followers = lock(&tenure.ledger)
            .iter()
            .filter(reloads)
            .map(|row| row.id.path.clone())
            .collect();
        lock(&tenure.books).followers = followers;
        let prefix = match stored.handles.iter().find(|handle| handle.owner.is_some()) {
            Some(open) => (tenure.reception.open(cx, &engine.store, &open.token)).await?,
            None => String::new(),
        };
        (stored.handles.iter()).for_each(|handle| tenure.mailroom.add(handle, &prefix));
        if let Some(folder) = engine.store.folder().cloned() {
            let stack = lease.stack.clone();
            (engine.store.offload(cx, move || folder.make_logs(&stack))).await??;
        }
        Ok(tenure)
    }

    async fn apply(self: &Arc<Self>, cx: &Cx, number: i64, ruling: &Ruling) -> Result<(), Setback> {
        if ruling.is_restart {
            return self.restart(cx, number, &ruling.instance).await;
        }
        let _pause = self.pause(cx, &ruling.instance).await?;
        if self.is_live() {
            lock(&self.resolved).insert(ruling.instance.clone());
            self.stir();
        }
        let row = lock(&self.ledger).get(&ruling.instance).cloned();
        let Some(row) = row.filter(|row| ruling.is_about(row)) else {
            return self.write(cx, |batch| batch.ruled.push(number)).await;
        };
        if let Some(mut row) = Instance::clone(&row).resolved(ruling.resolution) {
            if row.status.is_complete() && row.state.is_none() {
                let driver = self.engine.types.driver(&row.type_name);
                row.state = driver.and_then(Driver::blank_state).map(Into::into);
            }
            return self
                .put_with(cx, &row, |batch| batch.ruled.push(number))
                .await;
        }
        let reason = match ruling.resolution {
            Resolution::Forget => "forgotten by `resolve`",
            _ => "marked as done by `resolve`",
        };
        let gone = Instance {
            status: Action::Delete.at(Phase::Complete),
            reason: reason.into(),
            ..Instance::clone(&row)
        };
        self.remove(cx, &gone, |batch| batch.ruled.push(number))
            .await
    }
}

struct Holder<'a> {
    tenure: &'a Arc<Tenure>,
    /// The latest wish that has been taken up.
    version: i64,
    /// The latest that could be run, and whether it has been.
    goal: Option<Goal>,
    is_goal_run: bool,
    /// The number of the latest ruling that has been applied.
    ruled: i64,
    /// Whether the stack has been up, so that a failure no longer ends the tenure.
    is_settled: bool,
    summary: Option<Summary>,
}

#[derive(PartialEq)]
enum Operation {
    Rule(i64, Ruling),
    TakeUpWish,
    Converge,
    /// Converge on the same goal, after a live resource has changed.
    Follow,
}

impl Holder<'_> {
    /// What others have asked for, and is next.
    fn request(&self, asked: &Asked) -> Option<Operation> {
        let ruling = asked
            .rulings
            .iter()
            .find(|(number, _)| *number > self.ruled);
        let ruling = ruling.map(|(number, ruling)| Operation::Rule(*number, ruling.clone()));
        ruling.or(self.has_newer_wish(asked).then_some(Operation::TakeUpWish))
    }

    fn has_newer_wish(&self, asked: &Asked) -> bool {
        (asked.wish.as_ref()).is_some_and(|(version, _)| *version > self.version)
    }

    fn may_stay(&self, goal: &Goal) -> bool {
        self.is_settled
            || match self.summary.as_ref().map(Summary::outcome) {
                Some(RunOutcome::Succeeded) => true,
                Some(RunOutcome::Failed) => goal.pace.keep_going,
                _ => false,
            }
    }

    async fn take_up_wish(&mut self, cx: &Cx) -> Result<(), Error> {
        let tenure = self.tenure;
        let Some((version, wish)) = tenure.asked.latest().and_then(|it| it.wish.clone()) else {
            return Ok(());
        };
        let engine = tenure.engine.clone();
        let compile = move || Goal::compile(&engine, version, &wish);
        self.version = version;
        match tenure.engine.store.offload(cx, compile).await? {
            Ok(goal) => (self.goal, self.is_goal_run) = (Some(goal), false),
            // A setback here is a fault, which ends the loop.
            Err(error) if self.is_settled => drop(tenure.reject(cx, version, &error).await),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Runs the goal. A newer wish halts it, and so does any request if nobody asked for the run.
    async fn converge(&mut self, cx: &Cx, is_following: bool) -> Result<(), Error> {
        let (tenure, Some(goal)) = (self.tenure, &self.goal) else {
            return Ok(());
        };
        let (mut summary, mut asked) = (None, tenure.asked.reader());
        let run = async {
            summary = Box::pin(tenure.converge(cx, goal, is_following)).await.ok();
            stepclock::ok(())
        };
        let give_way = async {
            loop {
                let now = asked.changed(cx).await?;
                asked.acknowledge(&now);
                if self.has_newer_wish(&now) || (is_following && self.request(&now).is_some()) {
                    tenure.halt(|| SUPERSEDED.into());
                    tenure.is_stirred.store(true, Ordering::Relaxed);
                }
            }
        };
        let timeout = if self.is_settled {
            Duration::MAX
        } else {
            tenure.terms.timeout
        };
        let raced = tenure
            .terms
            .bound(cx, timeout, cx.race(run, give_way))
            .await;
        self.is_goal_run = true;
        match (summary, &mut self.summary) {
            (Some(later), Some(first)) if is_following => {
                if !self.is_settled && later.outcome != RunOutcome::Succeeded {
                    *first = later;
                } else {
                    first.outputs = later.outputs;
                }
            }
            (None, _) if is_following && self.is_settled => {}
            (None, summary) => {
                *summary = None;
                raced?;
            }
            (later, summary) => *summary = later,
        }
        Ok(())
    }
}

impl Resolver for Holder<'_> {
    type Remote = Asked;
    type Operation = Operation;
    type Error = Error;

    fn resolve(&mut self, asked: &Asked, _: Instant) -> Next<Operation> {
        let tenure = self.tenure;
        if tenure.is_aborted() || tenure.is_leaving() {
            return Next::Stop;
        }
        let is_stirred = tenure.is_stirred.load(Ordering::Relaxed);
        match (self.request(asked), &self.goal) {
            (Some(request), _) => Next::Run(request),
            (_, Some(_)) if !self.is_goal_run => Next::Run(Operation::Converge),
            (_, Some(goal)) if !self.may_stay(goal) => Next::Stop,
            (_, Some(Goal { up: Some(_), .. })) if is_stirred => Next::Run(Operation::Follow),
            (_, Some(_)) if tenure.is_live() => Next::Idle,
            _ => Next::Stop,
        }
    }

    async fn run(&mut self, cx: &Cx, operation: &Operation) -> Result<(), Error> {
        match operation {
            Operation::Rule(number, ruling) => {
                self.ruled = *number;
                // A setback here is recorded, or is a fault or an interrupt that ends the loop.
                let _ = Box::pin(self.tenure.apply(cx, *number, ruling)).await;
                Ok(())
            }
            Operation::TakeUpWish => Box::pin(self.take_up_wish(cx)).await,
            Operation::Converge => self.converge(cx, false).await,
            Operation::Follow => self.converge(cx, true).await,
        }
    }

    fn failed(&mut self, _: &Operation, _: &Error, _: u32) -> Recovery {
        Recovery::Fail
    }

    fn idle(&mut self) {
        let is_first = !std::mem::replace(&mut self.is_settled, true);
        let observer = self
            .tenure
            .engine
            .ready_observer
            .as_ref()
            .filter(|_| is_first);
        if let Some((observer, summary)) = observer.zip(self.summary.as_ref()) {
            observer(summary);
        }
    }
}
