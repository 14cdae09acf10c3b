//! The loop of whoever holds a stack's lease: compare what is wanted with what is, and run the
//! difference.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use stepclock::{Cx, Instant, Next, Recovery, Resolver, Watch, reconcile};
use stepclock_resources::resource::host::{Driver, SeededBytes};

use super::journal::{Asked, Journal};
use super::notes::Noticeboard;
use super::reception::Reception;
use super::{Setback, Tenure};
use crate::instance::{Instance, Resolution};
use crate::ledger::Ledger;
use crate::listen::Listen;
use crate::request::Pace;
use crate::secrets::Secrets;
use crate::stack::{Scope, Stack};
use crate::status::{Action, Phase};
use crate::store::{Cursor, Lease, Ruling, Stored, Wish};
use crate::summary::Summary;
use crate::sync::lock;
use crate::{Engine, Error};

/// A wish, ready to be run.
pub(crate) struct Goal {
    pub(crate) version: i64,
    /// The stack and the folder of its file. None is `down`.
    pub(crate) up: Option<(Scope, PathBuf)>,
    pub(crate) pace: Pace,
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
/// it only applies rulings.
pub(crate) async fn hold(
    cx: &Cx,
    engine: &Engine,
    lease: Lease,
    goal: Option<Goal>,
    listen: Option<Listen>,
) -> Result<Option<Summary>, Error> {
    let (backend, asked) = (engine.store.backend(), Watch::new(Asked::default()));
    let stored = cx.io(backend.load(&lease.stack)).await??;
    let tenure = Arc::new(Tenure::begin(cx, engine, &lease, stored, listen).await?);
    let cursor = Cursor {
        wish: goal.as_ref().map_or(i64::MAX, |goal| goal.version),
        entry: 0,
    };
    let cursor = tenure.hear(cx.io(backend.news(&lease.stack, cursor)).await??, &asked);

    let mut holder = Holder {
        tenure: &tenure,
        asked: &asked,
        version: goal.as_ref().map_or(i64::MAX, |goal| goal.version),
        goal,
        ruled: 0,
        summary: None,
    };
    let mut ended = Ok(());
    let work = async {
        let _open = tenure.journal.open();
        let run_loop = async {
            ended = reconcile(&mut holder, &asked).run(cx).await;
            Ok(())
        };
        let beside = cx.race(tenure.receive(cx), tenure.keep_notes(cx));
        // Only the loop's end, or an interrupt that it hears too, ends the race.
        let _ = cx.race(run_loop, async { beside.await.map(drop) }).await;
        Ok(())
    };
    let journal = cx.shield(tenure.keep_journal(cx, &lease, cursor, &asked));
    let joined = cx
        .subtask(engine.task_name(), cx.try_join(work, journal))
        .await;
    // All is stored by now, so a failure to tidy up loses nothing.
    let _ = cx.shield(cx.io(backend.release(lease))).await;

    if let Some(fault) = lock(&tenure.fault).take() {
        return Err(fault);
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
    ) -> Result<Self, Error> {
        let progress = stored.progress.as_ref();
        let known = progress.map_or(&[][..], |progress| &progress.secrets);
        let tenure = Self {
            engine: engine.clone(),
            journal: Journal::default(),
            secrets: Mutex::new(Secrets::of(known, stored.instances.iter())),
            ledger: Mutex::new(Ledger::from_iter(stored.instances)),
            mailroom: Arc::default(),
            reception: Reception::new(listen, progress.and_then(|p| p.endpoint.clone())),
            progress: Mutex::new(stored.progress),
            notices: Noticeboard::new(),
            seeded: (engine.seed).map(|seed| SeededBytes::new((seed, &lease.stack, lease.fence))),
            halt: Watch::new(None),
            fault: Mutex::default(),
        };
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

    async fn apply(&self, cx: &Cx, number: i64, ruling: &Ruling) -> Result<(), Setback> {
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
    asked: &'a Watch<Asked>,
    /// The latest wish that has been taken up, and its goal until that has been run.
    version: i64,
    goal: Option<Goal>,
    /// The number of the latest ruling that has been applied.
    ruled: i64,
    summary: Option<Summary>,
}

#[derive(PartialEq)]
enum Operation {
    Rule(i64, Ruling),
    TakeUpWish,
    Converge,
}

impl Resolver for Holder<'_> {
    type Remote = Asked;
    type Operation = Operation;
    type Error = Error;

    fn resolve(&mut self, asked: &Asked, _: Instant) -> Next<Operation> {
        if self.tenure.is_aborted() {
            Next::Stop
        } else if let Some((number, ruling)) = asked.rulings.iter().find(|r| r.0 > self.ruled) {
            Next::Run(Operation::Rule(*number, ruling.clone()))
        } else if asked
            .wish
            .as_ref()
            .is_some_and(|wish| wish.0 > self.version)
        {
            Next::Run(Operation::TakeUpWish)
        } else if self.goal.is_some() {
            Next::Run(Operation::Converge)
        } else {
            Next::Stop
        }
    }

    async fn run(&mut self, cx: &Cx, operation: &Operation) -> Result<(), Error> {
        match operation {
            Operation::Rule(number, ruling) => {
                self.ruled = *number;
                // A setback here is a fault or an interrupt, and either ends the loop.
                let _ = self.tenure.apply(cx, *number, ruling).await;
            }
            Operation::TakeUpWish => {
                if let Some((version, wish)) = self.asked.latest().and_then(|a| a.wish.clone()) {
                    let engine = self.tenure.engine.clone();
                    let compile = move || Goal::compile(&engine, version, &wish);
                    self.goal = Some(self.tenure.engine.store.offload(cx, compile).await??);
                    self.version = version;
                }
            }
            Operation::Converge => {
                if let Some(goal) = self.goal.take() {
                    self.summary = self.tenure.converge(cx, goal).await.ok();
                }
            }
        }
        Ok(())
    }

    fn failed(&mut self, _: &Operation, _: &Error, _: u32) -> Recovery {
        Recovery::Fail
    }
}
