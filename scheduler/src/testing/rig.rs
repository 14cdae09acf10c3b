//! Running a task once under given conditions, and judging what is left.

use std::any::Any;
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::task::Poll;

use futures_lite::FutureExt;

use super::case::{Case, Strike};
use super::finding::Details;
use super::settings::Settings;
use super::{Fault, Finding, Timeline, Trial};
use crate::kernel::{Action, Passage, Trap};
use crate::{Clock, Cx, FakeClock, Interrupt, TaskRunner};

/// How many lines of its run's timeline a finding shows.
const TIMELINE_LINES: usize = 40;

/// A task under test, and the way to make its world.
pub(super) struct Rig<'a, S, T, E> {
    pub(super) settings: Settings<'a>,
    /// The check is awaited, so the executor's other tasks get turns.
    pub(super) is_async: bool,
    subject: Box<dyn Subject<S, T, E> + 'a>,
}

/// What a run leaves when the invariant holds.
pub(super) struct Passed {
    pub(super) passages: Vec<Passage>,
    pub(super) strikes: Vec<Strike>,
}

/// All that one run needs, but for the task and its world.
struct Run<'r> {
    case: &'r Case,
    settings: &'r Settings<'r>,
    timeline: &'r Timeline,
    is_async: bool,
}

struct Aftermath<S, T, E> {
    world: S,
    /// Or what kept the task from ending.
    trial: Result<Trial<T, E>, String>,
    passages: Vec<Passage>,
    strikes: Vec<Strike>,
}

/// A `setup` and a `task`, with their types erased.
trait Subject<S, T, E> {
    fn run<'r>(
        &'r mut self,
        run: Run<'r>,
    ) -> Pin<Box<dyn Future<Output = Aftermath<S, T, E>> + 'r>>
    where
        S: 'r,
        T: 'r,
        E: 'r;
}

impl<Setup, Task, S, T, E> Subject<S, T, E> for (Setup, Task)
where
    Setup: FnMut() -> S,
    Task: AsyncFn(&Cx, &S) -> Result<T, E>,
    E: From<Interrupt>,
{
    fn run<'r>(&'r mut self, run: Run<'r>) -> Pin<Box<dyn Future<Output = Aftermath<S, T, E>> + 'r>>
    where
        S: 'r,
        T: 'r,
        E: 'r,
    {
        let (setup, task) = self;
        Box::pin(run.perform(setup(), &*task))
    }
}

impl Run<'_> {
    async fn perform<S, T, E: From<Interrupt>>(
        self,
        world: S,
        task: &impl AsyncFn(&Cx, &S) -> Result<T, E>,
    ) -> Aftermath<S, T, E> {
        let clock = self.settings.new_clock();
        assert!(
            self.is_async || clock.as_fake().is_some(),
            "a clock that is not fake needs `check_async`, since `check` would block what moves it"
        );
        let began = clock.now();
        let runner = TaskRunner::with_clock(clock.clone(), async |cx| task(cx, &world).await);
        let mut runner = self
            .settings
            .apply(runner.on_event(self.timeline.observer()));
        let shared = runner.shared().clone();
        let trap = self.case.install(&shared, &self.settings.errors);

        let mut stops = Vec::new();
        let driven = AssertUnwindSafe(self.drive(&mut runner, trap, &mut stops));
        let result = driven.catch_unwind().await;
        let passages = trap.take_passages();
        let strikes = self.strikes(&passages, &stops);
        let trial = match (result, runner.cause().filter(|cause| cause.is_stalled())) {
            (Err(panic), _) => Err(format!("the task panicked: {}", message(&*panic))),
            (Ok(_), Some(stall)) => Err(stall.to_string()),
            (Ok(result), None) => Ok(Trial {
                result,
                status: runner.status(),
                faults: Vec::from_iter(strikes.iter().map(|s| (s.fault, s.passage.location))),
                clock: clock.as_fake().cloned().unwrap_or_else(|| {
                    let stand_in = FakeClock::new();
                    stand_in.advance(clock.now() - began);
                    stand_in
                }),
            }),
        };
        drop(runner);
        Aftermath {
            world,
            trial,
            passages,
            strikes,
        }
    }

    /// Runs the task to its end. Adds each point at which it was interrupted or dropped to `stops`.
    async fn drive<T, E: From<Interrupt>>(
        &self,
        runner: &mut TaskRunner<impl Future<Output = Result<T, E>>>,
        trap: &Trap,
        stops: &mut Vec<usize>,
    ) -> Result<T, E> {
        loop {
            let limits = &self.settings.clock_like;
            if let Poll::Ready(result) = runner.run_for_kit(limits, self.is_async).await {
                return result;
            }
            let stopped_at = trap.release();
            let mut faults = self.case.faults.iter();
            let Some(&(fault, point)) = faults.find(|(_, point)| Some(*point) == stopped_at) else {
                continue;
            };
            // A runner has only one cause, so a second interrupt could never reach the task.
            let can_interrupt = runner.cause().is_none();
            match fault {
                Fault::Cancel if can_interrupt => runner.cancel(),
                Fault::Timeout if can_interrupt => runner.time_out_now(),
                Fault::Crash => runner.abort(),
                _ => continue,
            }
            stops.push(point);
        }
    }

    /// Those of the case's faults that did strike.
    fn strikes(&self, passages: &[Passage], stops: &[usize]) -> Vec<Strike> {
        let strike = |&(fault, point): &(Fault, usize)| {
            let passage = *passages.get(point)?;
            let struck = match fault.action() {
                Action::Stop => stops.contains(&point),
                action => action.applies_at(passage.moment),
            };
            struck.then_some(Strike {
                fault,
                point,
                passage,
            })
        };
        self.case.faults.iter().filter_map(strike).collect()
    }
}

impl<'a, S, T, E> Rig<'a, S, T, E> {
    pub(super) fn new(
        setup: impl FnMut() -> S + 'a,
        task: impl AsyncFn(&Cx, &S) -> Result<T, E> + 'a,
    ) -> Self
    where
        E: From<Interrupt>,
    {
        Self {
            settings: Settings::default(),
            is_async: false,
            subject: Box::new((setup, task)),
        }
    }

    /// Runs one case, and asserts `invariant` of what it leaves.
    pub(super) async fn run(
        &mut self,
        case: Case,
        invariant: &mut impl AsyncFnMut(&S, &Trial<T, E>),
    ) -> Result<Passed, Finding> {
        let timeline = Timeline::new();
        let run = Run {
            case: &case,
            settings: &self.settings,
            timeline: &timeline,
            is_async: self.is_async,
        };
        let Aftermath {
            world,
            trial,
            passages,
            strikes,
        } = self.subject.run(run).await;
        let problem = match trial {
            Err(problem) => problem,
            Ok(trial) => {
                let asserted = AssertUnwindSafe(async { invariant(&world, &trial).await });
                match asserted.catch_unwind().await {
                    Ok(()) => return Ok(Passed { passages, strikes }),
                    Err(panic) => format!("the invariant failed: {}", message(&*panic)),
                }
            }
        };
        Err(Finding(Box::new(Details {
            case,
            strikes,
            problem,
            timeline: timeline.tail(TIMELINE_LINES),
        })))
    }
}

fn message(panic: &(dyn Any + Send)) -> &str {
    let formatted = panic.downcast_ref::<String>().map(String::as_str);
    let literal = || panic.downcast_ref::<&str>().copied();
    formatted.or_else(literal).unwrap_or("(no message)")
}

/// Fails the test that found something.
#[track_caller]
pub(super) fn insist(verdict: Result<usize, Finding>) -> usize {
    match verdict {
        Ok(runs) => runs,
        Err(finding) => panic!("{finding}"),
    }
}
