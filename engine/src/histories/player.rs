//! Plays a history against the engine, through its public methods.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::pin::pin;
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_lite::future::{or, poll_fn};
use stepclock::{Cx, FakeClock, TaskRunner};
use stepclock_resources::resource::Types;
use stepclock_resources::wait::Signal;

use super::model::{
    Guarantee, Violation, check_plan, check_saved_plan, check_target, expected_things, is_just,
};
use super::process::Process;
use super::script::{
    CONDITION_TIMEOUT_SECS, History, Mode, Node, Round, Sender, handle_of, stack_file,
};
use super::world::{Thing, World};
use crate::stack::{Bundle, Stack};
use crate::store::tests::model::Model;
use crate::{
    Action, Change, Down, Engine, Error, Event, Phase, Plan, RequestKind, Resolution, RunOutcome,
    Store, Summary, Up, Worker, WorkerEvent,
};

const SECOND: Duration = Duration::from_secs(1);

/// Enough for a takeover, and for a run that nobody asked for to wait out a few conditions.
const SETTLING: Duration = Duration::from_secs(CONDITION_TIMEOUT_SECS * 5);

pub(super) struct Played {
    pub(super) rounds: Vec<RoundResult>,
    pub(super) violations: Vec<Violation>,
    pub(super) faults: usize,
    /// What has happened, once for each time, such as `rollback`.
    pub(super) features: Vec<&'static str>,
}

#[derive(Debug)]
pub(super) struct RoundResult {
    pub(super) succeeded: bool,
    pub(super) reason: String,
    /// Created, updated, deleted, unchanged and failed.
    pub(super) counts: [usize; 5],
    /// What exists, apart from services, which stop with the process that started them.
    pub(super) things: Vec<Thing>,
    /// A crash left an outcome unknown, or the `up` after it was entitled to clear a failure.
    pub(super) may_differ: bool,
    /// The broken services that were not running when the round began, and so could not be kept.
    pub(super) unstartable: Vec<String>,
}

struct Player<'a> {
    cx: &'a Cx,
    history: &'a History,
    world: World,
    types: Types,
    model: Arc<Model>,
    client: Engine,
    holder: Process<'a>,
    /// The conditions whose handles have had a success.
    satisfied: RefCell<BTreeSet<String>>,
    /// Whether the stack was failed when it last came to rest.
    was_failed: Cell<bool>,
    has_repeated: Cell<bool>,
    features: RefCell<Vec<&'static str>>,
}

pub(super) fn play(history: &History) -> Played {
    let runner = TaskRunner::with_clock(FakeClock::new(), async |cx| {
        let player = Player::new(cx, history);
        let mut script = pin!(player.play_all());
        poll_fn(|context| {
            *player.model.now.lock().unwrap() = cx.now().since_origin();
            let played = script.as_mut().poll(context);
            player.holder.poll(context);
            played
        })
        .await
    });
    let played = runner.timeout(Duration::from_hours(10)).run();
    played.unwrap_or_else(|error| panic!("seed {}: {error}\n{history}", history.seed))
}

fn check_event(world: &World, event: &Event) {
    let status = event.status();
    let has_succeeded = status.phase() == Phase::Complete && status.action() != Action::Delete;
    let mut facts = world.facts();
    if facts.rolls_back && status.phase() == Phase::Failed {
        facts.failed_conditions.clear();
    }
    if has_succeeded && facts.failed_conditions.contains(event.resource()) {
        let detail = format!("{} is {status}", event.resource());
        let violation = Violation::new(Guarantee::FailureSignalsStand, detail);
        facts.violations.push(violation);
    }
}

fn without_services(mut things: Vec<Thing>) -> Vec<Thing> {
    things.retain(|thing| !thing.path.starts_with("service"));
    things
}

impl<'a> Player<'a> {
    fn new(cx: &'a Cx, history: &'a History) -> Self {
        let world = World::default();
        let model = Model::new(history.seed);
        let store = match history.mode {
            Mode::Workers => Store::new(model.link("client"), None),
            Mode::Once | Mode::Supervised => Store::memory(),
        };
        let observed = world.clone();
        let types = world.types();
        let client = Engine::new(store, types.clone())
            .seed(1)
            .on_event(move |event| check_event(&observed, event));
        Self {
            cx,
            history,
            world,
            types,
            model,
            client,
            holder: Process::default(),
            satisfied: RefCell::default(),
            was_failed: Cell::new(false),
            has_repeated: Cell::new(false),
            features: RefCell::default(),
        }
    }

    async fn play_all(&self) -> Result<Played, Error> {
        let mut rounds = Vec::new();
        for (number, round) in self.history.rounds.iter().enumerate() {
            rounds.push(self.play_round(number, round).await?);
        }
        Ok(Played {
            rounds,
            violations: take(&mut self.world.facts().violations),
            faults: self.holder.faults_struck(),
            features: self.features.take(),
        })
    }

    async fn play_round(&self, number: usize, round: &Round) -> Result<RoundResult, Error> {
        self.world.facts().broken.clone_from(&round.broken);
        if round.resolves {
            self.resolve_unknown_outcomes().await?;
        }
        for path in &round.tampered {
            if let Some(thing) = self.world.facts().things.get_mut(path) {
                thing.text = "tampered with".into();
            }
        }
        let running = self.things();
        let rolls_back = round.change.rolls_back_on_failure;
        self.world.facts().rolls_back = rolls_back;
        self.world.facts().sound = if rolls_back {
            running.clone()
        } else {
            Vec::new()
        };
        let mut unstartable = Vec::from_iter(round.broken.iter().cloned());
        unstartable.retain(|name| {
            name.starts_with("service") && !running.iter().any(|it| it.path == *name)
        });

        let mut senders = Vec::new();
        for sender in &round.senders {
            // Whether a failure beats a success that is already there would be a matter of timing.
            let is_satisfied = self.satisfied.borrow().contains(&sender.condition);
            let is_early = sender.delay.is_none() || is_satisfied;
            if !is_early || !self.send(sender).await? {
                senders.push(sender);
            }
        }

        self.holder.set_faults(&round.faults);
        let mut may_differ = self.has_repeated.get() && round.change.is_rollback;
        let answer = or(
            self.request_until_answered(number, round, &mut may_differ),
            self.keep_sending(&mut senders),
        )
        .await;
        self.holder.set_faults(&[]);
        for sender in senders {
            self.send(sender).await?;
        }
        self.settle().await?;

        self.forget_deleted_handles().await?;

        let mut result = RoundResult {
            succeeded: false,
            reason: String::new(),
            counts: [0; 5],
            things: without_services(self.things()),
            may_differ: may_differ || !self.unknown_outcomes().await?.is_empty(),
            unstartable,
        };
        match answer {
            Ok(summary) => {
                self.check_answer(round, &summary).await?;
                result.succeeded = summary.outcome() == RunOutcome::Succeeded;
                summary.reason().clone_into(&mut result.reason);
                result.counts = [
                    summary.created(),
                    summary.updated(),
                    summary.deleted(),
                    summary.unchanged(),
                    summary.failures().len(),
                ];
            }
            Err(Error::Refused(reason)) => {
                self.check_refusal(round, &reason);
                result.reason = reason;
            }
            Err(Error::Invalid(problems)) => panic!("{problems}\n{}", self.history),
            Err(error) => return Err(error),
        }
        Ok(result)
    }

    fn violate(&self, guarantee: Guarantee, detail: String) {
        self.world
            .facts()
            .violations
            .push(Violation::new(guarantee, detail));
    }

    fn check_refusal(&self, round: &Round, reason: &str) {
        let feature = if reason.contains("it is protected") {
            "protection"
        } else {
            "refusal"
        };
        self.features.borrow_mut().push(feature);
        let mut calls = take(&mut self.world.facts().calls);
        // A worker that takes the stack over meanwhile mends what has been tampered with.
        calls.retain(|(path, _)| !round.tampered.contains(path));
        if !is_just(round, reason, true) || !calls.is_empty() {
            self.violate(
                Guarantee::RefusalsAreJust,
                format!("{reason}, after {calls:?}"),
            );
        }
    }

    async fn check_answer(&self, round: &Round, summary: &Summary) -> Result<(), Error> {
        if !is_just(round, summary.reason(), false) {
            self.violate(Guarantee::RefusalsAreJust, summary.reason().to_owned());
        }
        let succeeded = summary.outcome() == RunOutcome::Succeeded;
        let rollback = summary.rollback().and_then(Result::ok);
        if (succeeded && round.change.is_rollback)
            || rollback.is_some_and(|it| it.outcome() == RunOutcome::Succeeded)
        {
            self.features.borrow_mut().push("rollback");
            self.check_things(&self.destination().await?, &self.things());
        } else if succeeded && round.change.target.is_some() {
            self.features.borrow_mut().push("target");
        } else if succeeded || round.is_down() {
            self.check_things(round, &self.things());
            for node in round.nodes.iter().filter(|node| node.protect == Some(true)) {
                self.world.facts().set_protection(&node.name, true);
            }
        }
        Ok(())
    }

    /// The round that the latest request has gone back to. Each `up` has its round's number as its message.
    async fn destination(&self) -> Result<Round, Error> {
        let history = self.client.history(self.cx).await?;
        let mut request = history.last();
        while let Some(rollback) = request.filter(|it| it.kind() == RequestKind::Rollback) {
            request = history
                .iter()
                .find(|it| Some(it.number()) == rollback.back_to());
        }
        let round =
            request.map(|it| self.history.rounds[it.message().parse::<usize>().unwrap()].clone());
        Ok(round.unwrap_or_default())
    }

    async fn forget_deleted_handles(&self) -> Result<(), Error> {
        let status = self.client.status(self.cx).await?;
        let exists = |condition: &String| {
            status
                .as_ref()
                .is_some_and(|it| it.resource(&handle_of(condition)).is_some())
        };
        self.satisfied.borrow_mut().retain(exists);
        self.world.facts().failed_conditions.retain(exists);
        Ok(())
    }

    fn things(&self) -> Vec<Thing> {
        let mut things = Vec::from_iter(self.world.facts().things.values().cloned());
        things.sort();
        things
    }

    fn check_things(&self, round: &Round, things: &[Thing]) {
        let (mut found, mut expected) = (things.to_vec(), expected_things(round));
        if !self.holder.is_running() && !round.is_down() {
            found = without_services(found);
            expected = without_services(expected);
        }
        if found != expected {
            let detail = format!("there is {found:?}, and not {expected:?}");
            let violation = Violation::new(Guarantee::NothingRepeatedOrForgotten, detail);
            self.world.facts().violations.push(violation);
        }
    }

    /// Makes the round's request, and makes it again whenever the process that made it has crashed.
    async fn request_until_answered(
        &self,
        number: usize,
        round: &Round,
        may_differ: &mut bool,
    ) -> Result<Summary, Error> {
        self.world.facts().calls.clear();
        let (up, saved) = self.prepare(number, round).await?;
        let mut all_calls = Vec::new();
        loop {
            let mut plan = None;
            if let Some(up) = &up {
                // A request that would be refused has no plan.
                plan = self.client.plan(self.cx, up).await.ok();
                let is_repeat = !all_calls.is_empty();
                // A repeated request is one more in the history, and its rollback clears failures.
                self.has_repeated.set(self.has_repeated.get() || is_repeat);
                *may_differ |= is_repeat && round.change.replace.is_some() && saved.is_none();
                *may_differ |= self.has_repeated.get() && round.change.rolls_back_on_failure;
                *may_differ |=
                    plan.is_some() && self.clear_failures_if_entitled().await? && is_repeat;
            }
            self.world.facts().calls.clear();
            let summary = self.request(up.clone()).await?;
            let calls = self.world.facts().calls.clone();
            let mut violations = check_target(round, &calls);
            // The calls of a rollback are in no plan.
            let is_planned = !round.change.rolls_back_on_failure
                || summary.as_ref().is_some_and(|it| it.rollback().is_none());
            if let Some(plan) = plan.filter(|_| is_planned) {
                let succeeded =
                    summary.as_ref().map(Summary::outcome) == Some(RunOutcome::Succeeded);
                violations.extend(check_plan(&plan, &calls, succeeded));
                self.note_features(&plan);
            }
            all_calls.push(calls);
            if let Some(saved) = saved
                .as_ref()
                .filter(|_| !round.change.rolls_back_on_failure)
            {
                violations.extend(check_saved_plan(saved, &all_calls.concat(), &self.things()));
            }
            for node in round
                .nodes
                .iter()
                .filter(|node| node.protect == Some(false))
            {
                self.world.facts().set_protection(&node.name, false);
            }
            self.world.facts().violations.extend(violations);
            if let Some(summary) = summary {
                return Ok(summary);
            }
        }
    }

    fn note_features(&self, plan: &Plan) {
        for step in plan.steps() {
            if step.change() == Change::Move {
                self.features.borrow_mut().push("move");
            } else if step.reason().contains("batch 2") {
                self.features.borrow_mut().push("batches");
            }
        }
    }

    /// The round's request, which is none for `down`, and the plan that it has to keep within.
    async fn prepare(
        &self,
        number: usize,
        round: &Round,
    ) -> Result<(Option<Up>, Option<Plan>), Error> {
        if round.is_down() {
            return Ok((None, None));
        }
        let change = &round.change;
        let from = |nodes: &[Node]| {
            let stack =
                Stack::from_bundle(Bundle::new("stack.yaml", &stack_file(nodes)), &self.types)?;
            let up = Up::new(stack, "/")
                .message(number.to_string())
                .rollback_on_failure(change.rolls_back_on_failure);
            Ok::<_, Error>(up.targets(&change.target).replace(&change.replace))
        };
        let mut up = from(&round.nodes)?;
        let mut plan = None;
        if change.is_rollback {
            up = self
                .client
                .prepare_rollback(self.cx, None, &BTreeMap::new())
                .await?
                .into_up();
        } else if let Some(reviewed) = &change.reviewed {
            let made = self.client.plan(self.cx, &from(reviewed)?).await?;
            up = up.plan(&made.save());
            plan = Some(made);
            self.features.borrow_mut().push("saved plan");
        }
        let up = up
            .keep_going(round.keep_going)
            .on_workers(self.history.mode == Mode::Workers);
        Ok((Some(up), plan))
    }

    /// Gives no summary if the process that made the request has crashed.
    async fn request(&self, up: Option<Up>) -> Result<Option<Summary>, Error> {
        let (cx, mode) = (self.cx, self.history.mode);
        if mode == Mode::Workers || self.holder.is_running() {
            let down = Down::new().on_workers(mode == Mode::Workers);
            return match up {
                Some(up) => self.client.up(cx, up).await.map(Some),
                None => self.client.down(cx, down).await.map(Some),
            };
        }

        let answer = Arc::new(Mutex::new(None));
        let (ready, ended) = (answer.clone(), answer.clone());
        let on_ready = move |summary: &Summary| *ready.lock().unwrap() = Some(Ok(summary.clone()));
        let engine = self.client.clone().on_ready(on_ready);
        let process = async move {
            let result = match (up, mode) {
                (None, _) => engine.down(cx, Down::new()).await,
                (Some(up), Mode::Supervised) => engine.supervise(cx, up).await,
                (Some(up), _) => engine.up(cx, up).await,
            };
            *ended.lock().unwrap() = Some(result);
        };
        self.holder.start(process, None);
        while self.holder.is_running() && answer.lock().unwrap().is_none() {
            cx.sleep(SECOND).await?;
        }
        answer.lock().unwrap().take().transpose()
    }

    /// Sends each sender's signals once they are due and its handle exists. It never ends.
    async fn keep_sending<T>(&self, unsent: &mut Vec<&Sender>) -> Result<T, Error> {
        let began = self.cx.now();
        loop {
            self.replace_worker();
            self.cx.sleep(SECOND).await?;
            let seconds = (self.cx.now() - began).as_secs();
            for sender in unsent.clone() {
                if sender.delay.unwrap_or(0) <= seconds && self.send(sender).await? {
                    unsent.retain(|other| other.condition != sender.condition);
                }
            }
        }
    }

    /// Says whether the handle exists.
    async fn send(&self, sender: &Sender) -> Result<bool, Error> {
        let handle = handle_of(&sender.condition);
        let send = async |signal| match self.client.signal(self.cx, &handle, signal).await {
            Err(Error::Refused(_)) => Ok(false),
            sent => sent.map(|()| true),
        };
        if sender.fails {
            if !send(Signal::failure()).await? {
                return Ok(false);
            }
            let condition = sender.condition.clone();
            self.world.facts().failed_conditions.insert(condition);
        }
        if sender.succeeds {
            if !send(Signal::success()).await? {
                return Ok(false);
            }
            self.satisfied.borrow_mut().insert(sender.condition.clone());
        }
        Ok(true)
    }

    /// A request clears the failures so far if the last run ended as failed. Says if there were any.
    async fn clear_failures_if_entitled(&self) -> Result<bool, Error> {
        let status = self.client.status(self.cx).await?;
        let has_failed = match status.map(|it| it.status().phase()) {
            // A worker that has just taken a live stack over has not run a request.
            Some(Phase::InProgress) if self.history.mode == Mode::Workers => self.was_failed.get(),
            phase => phase == Some(Phase::Failed),
        };
        Ok(has_failed && !take(&mut self.world.facts().failed_conditions).is_empty())
    }

    async fn unknown_outcomes(&self) -> Result<Vec<String>, Error> {
        let status = self.client.status(self.cx).await?;
        let resources = status.iter().flat_map(|status| status.resources());
        let unknown = resources.filter(|it| it.status().phase() == Phase::Unknown);
        Ok(unknown.map(|it| it.name().to_owned()).collect())
    }

    async fn resolve_unknown_outcomes(&self) -> Result<(), Error> {
        while let Some(path) = self.unknown_outcomes().await?.pop() {
            self.clear_failures_if_entitled().await?;
            self.world.facts().unfinished_jobs.remove(&path);
            let client = &self.client;
            client.resolve(self.cx, &path, Resolution::Retry).await?;
            self.settle().await?;
        }
        Ok(())
    }

    /// Waits until no run is under way, and a dead worker's stack has been taken over.
    async fn settle(&self) -> Result<(), Error> {
        let deadline = self.cx.now() + SETTLING;
        self.replace_worker();
        if self.history.mode == Mode::Workers {
            self.cx.sleep(SECOND * 25).await?;
        }
        loop {
            self.cx.sleep(SECOND * 5).await?;
            self.replace_worker();
            let status = self.client.status(self.cx).await?;
            let phase = status.map(|it| it.status().phase());
            if phase != Some(Phase::InProgress) {
                self.was_failed.set(phase == Some(Phase::Failed));
                return Ok(());
            }
            assert!(self.cx.now() < deadline, "it runs on:\n{}", self.history);
        }
    }

    /// Starts a worker, if the history has workers and the last one has ended.
    fn replace_worker(&self) {
        if self.history.mode != Mode::Workers || self.holder.is_running() {
            return;
        }
        let world = self.world.clone();
        let observer = move |event: &WorkerEvent<'_>| {
            if let WorkerEvent::Changed { event, .. } = event {
                check_event(&world, event);
            }
        };
        let store = Store::new(self.model.link("worker"), None);
        let max_in_memory = if self.history.evicts { 0 } else { usize::MAX };
        let worker = Worker::new(store, self.types.clone()).on_event(observer);
        let worker = Rc::new(worker.for_test(1, max_in_memory));
        let (cx, running) = (self.cx, worker.clone());
        let process = async move { running.run(cx).await.unwrap() };
        self.holder.start(process, Some(worker));
    }
}
