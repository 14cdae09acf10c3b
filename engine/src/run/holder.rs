//! The loop of whoever holds a stack's lease: compare what is wanted with what is, and run the
//! difference.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use stepclock::{Cx, Instant, Next, Recovery, Resolver};
use stepclock_resources::resource::host::Driver;
use stepclock_resources::sync::lock;

use super::journal::Asked;
use super::progress::SUPERSEDED;
use super::{Setback, Tenure};
use crate::instance::{Instance, Resolution};
use crate::request::Pace;
use crate::stack::{Scope, Stack};
use crate::status::{Action, Phase};
use crate::store::{Ruling, Wish};
use crate::summary::{RunOutcome, Summary};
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
            let stack = Stack::from_bundle(up.sources.clone(), &engine.types)?;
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

impl Tenure {
    async fn apply(self: &Arc<Self>, cx: &Cx, number: i64, ruling: &Ruling) -> Result<(), Setback> {
        if ruling.is_restart {
            return self.restart(cx, number, &ruling.instance).await;
        }
        let _pause = self.pause(cx, &ruling.instance).await?;
        if self.is_live() {
            let is_retry = ruling.resolution == Resolution::Retry;
            lock(&self.resolved).extend(is_retry.then(|| ruling.instance.clone()));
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

pub(super) struct Holder<'a> {
    tenure: &'a Arc<Tenure>,
    /// The latest wish that has been taken up.
    version: i64,
    /// The latest that could be run, and whether it has been.
    goal: Option<Goal>,
    is_goal_run: bool,
    /// The number of the latest ruling that has been applied.
    ruled: i64,
    /// Whether it came to bring the stack up, if it came with a goal.
    came_for_up: Option<bool>,
    pub(super) summary: Option<Summary>,
}

#[derive(PartialEq)]
pub(super) enum Operation {
    Rule(i64, Ruling),
    TakeUpWish,
    Converge,
    /// Converge on the same goal, after a live resource has changed.
    Follow,
}

impl<'a> Holder<'a> {
    /// `version` is that of the latest wish which it is not to take up.
    pub(super) fn new(tenure: &'a Arc<Tenure>, goal: Option<Goal>, version: i64) -> Self {
        Self {
            tenure,
            version,
            came_for_up: goal.as_ref().map(|goal| goal.up.is_some()),
            goal,
            is_goal_run: false,
            ruled: 0,
            summary: None,
        }
    }

    /// Whether it ran the opposite of what it came for, and never that.
    pub(super) fn is_overtaken(&self) -> bool {
        let is_up = self.goal.as_ref().map(|goal| goal.up.is_some());
        !self.tenure.is_settled() && self.came_for_up != is_up
    }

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
        self.tenure.is_settled()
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
        let listen = wish.up.as_ref().and_then(|up| up.given.listen.as_ref());
        tenure.reception.choose(listen);
        let engine = tenure.engine.clone();
        let compile = move || Goal::compile(&engine, version, &wish);
        self.version = version;
        match tenure.engine.store.offload(cx, compile).await? {
            Ok(goal) => (self.goal, self.is_goal_run) = (Some(goal), false),
            // A setback here is a fault, which ends the loop.
            Err(error) if self.tenure.is_settled() => {
                drop(tenure.reject(cx, version, &error).await)
            }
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
        let timeout = if self.tenure.is_settled() {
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
                if !self.tenure.is_settled() && later.outcome != RunOutcome::Succeeded {
                    *first = later;
                } else {
                    first.outputs = later.outputs;
                }
            }
            (None, _) if is_following && self.tenure.is_settled() => {}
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
        let is_first = !self.tenure.is_settled.swap(true, Ordering::Relaxed);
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
