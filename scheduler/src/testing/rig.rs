//! Running a task once under given conditions, and judging what is left.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::task::Poll;
use std::time::Duration;

use super::finding::Details;
use super::{Fault, Finding, Timeline, Trial};
use crate::kernel::{Passage, Trap};
use crate::random::Random;
use crate::{Cx, FakeClock, Interrupt, TaskRunner};

/// How many lines of its run's timeline a finding shows.
const TIMELINE_LINES: usize = 40;

/// The conditions of one run.
#[derive(Clone, Copy)]
pub(super) struct Case {
    /// With the number of the passage at which it strikes.
    pub(super) fault: Option<(Fault, usize)>,
    /// Of the order of group members.
    pub(super) seed: Option<u64>,
    pub(super) is_one_of_many_orders: bool,
}

/// A task under test, and the way to make its world.
pub(super) struct Rig<'a, S, T, E> {
    /// Only its settings count.
    pub(super) clock: FakeClock,
    attempt: Box<Attempt<'a, S, T, E>>,
}

type Attempt<'a, S, T, E> = dyn FnMut(Case, FakeClock, &Timeline) -> Aftermath<S, T, E> + 'a;

struct Aftermath<S, T, E> {
    world: S,
    /// Or what kept the task from ending.
    trial: Result<Trial<T, E>, String>,
    passages: Vec<Passage>,
}

impl<'a, S, T, E> Rig<'a, S, T, E> {
    pub(super) fn new(
        mut setup: impl FnMut() -> S + 'a,
        task: impl AsyncFn(&Cx, &S) -> Result<T, E> + 'a,
    ) -> Self
    where
        E: From<Interrupt>,
    {
        let attempt = move |case: Case, clock: FakeClock, timeline: &Timeline| {
            let world = setup();
            let mut runner =
                TaskRunner::with_clock(clock.clone(), async |cx| task(cx, &world).await)
                    .on_event(timeline.observer());
            let shared = runner.shared().clone();
            let spring_at = case.fault.map(|(_, point)| point);
            let trap = shared.trap.get_or_init(|| Box::new(Trap::new(spring_at)));
            if let Some(seed) = case.seed {
                shared.shuffle.get_or_init(|| Random::seeded(seed));
            }

            let mut struck = None;
            let result = catch_unwind(AssertUnwindSafe(|| {
                if let Poll::Ready(result) = runner.run_for(Duration::MAX) {
                    return result;
                }
                struck = case.fault;
                match case.fault {
                    Some((Fault::Cancel, _)) => runner.cancel(),
                    Some((Fault::Timeout, _)) => runner.time_out_now(),
                    Some((Fault::Crash, _)) => runner.abort(),
                    None => {}
                }
                runner.run()
            }));
            let passages = trap.take_passages();
            let trial = match (result, runner.cause().filter(|cause| cause.is_stalled())) {
                (Err(panic), _) => Err(format!("the task panicked: {}", message(&*panic))),
                (Ok(_), Some(stall)) => Err(stall.to_string()),
                (Ok(result), None) => Ok(Trial {
                    result,
                    status: runner.status(),
                    fault: struck.map(|(fault, point)| (fault, passages[point].location)),
                    clock,
                }),
            };
            drop(runner);
            Aftermath {
                world,
                trial,
                passages,
            }
        };
        Self {
            clock: FakeClock::new(),
            attempt: Box::new(attempt),
        }
    }

    /// Runs one case. If all is well, gives the yield points that the task passed.
    pub(super) fn run(
        &mut self,
        case: Case,
        invariant: &mut impl FnMut(&S, &Trial<T, E>),
    ) -> Result<Vec<Passage>, Finding> {
        let timeline = Timeline::new();
        let after = (self.attempt)(case, self.clock.restarted(), &timeline);
        let verdict = after.trial.and_then(|trial| {
            catch_unwind(AssertUnwindSafe(|| invariant(&after.world, &trial)))
                .map_err(|panic| format!("the invariant failed: {}", message(&*panic)))
        });
        let Err(problem) = verdict else {
            return Ok(after.passages);
        };
        let struck = case.fault.and_then(|(_, point)| after.passages.get(point));
        Err(Finding(Box::new(Details {
            case,
            struck: struck.copied(),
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
