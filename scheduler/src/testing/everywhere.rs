//! Stopping a task at each of its yield points in turn.

use std::collections::HashMap;
use std::fmt;

use super::rig::{Case, Rig, insist};
use super::{Fault, Finding, Trial};
use crate::kernel::Passage;
use crate::{Cx, FakeClock, Interrupt};

/// Each point costs a run of the task up to there, so the work grows as the square of this.
const MOST_POINTS: usize = 10_000;

/// Runs a task undisturbed, and then once for each yield point that it passed: cancelling it there,
/// again timing it out there, and again dropping it there as a crash would.
///
/// A [`wait`](Cx::wait) or [`io`](Cx::io) that has to wait counts twice: before its future is
/// polled, and midway. Given the same world, the task should pass the same points each time.
///
/// ```
/// use std::cell::Cell;
/// use stepclock::testing::{Fault, interrupt_everywhere};
///
/// let finding = interrupt_everywhere(
///     || Cell::new(0),
///     async |cx, locks| {
///         locks.set(1);
///         cx.tick().await?; // an interrupt here skips the next line
///         locks.set(0);
///         stepclock::ok(())
///     },
/// )
/// .try_check(|locks, _| assert_eq!(locks.get(), 0, "a lock is still held"))
/// .unwrap_err();
///
/// assert_eq!(finding.fault(), Some((Fault::Cancel, 0)));
/// assert!(finding.to_string().contains("a lock is still held"));
/// ```
pub fn interrupt_everywhere<'a, S, T, E: From<Interrupt>>(
    setup: impl FnMut() -> S + 'a,
    task: impl AsyncFn(&Cx, &S) -> Result<T, E> + 'a,
) -> Everywhere<'a, S, T, E> {
    Everywhere {
        rig: Rig::new(setup, task),
        faults: vec![Fault::Cancel, Fault::Timeout, Fault::Crash],
        visits: usize::MAX,
        seed: None,
        only: None,
    }
}

/// The runs of [`interrupt_everywhere`], to be set up and then [checked](Self::check).
#[must_use = "nothing runs until `check` is called"]
pub struct Everywhere<'a, S, T, E> {
    rig: Rig<'a, S, T, E>,
    faults: Vec<Fault>,
    visits: usize,
    seed: Option<u64>,
    only: Option<(Fault, usize)>,
}

impl<S, T, E> Everywhere<'_, S, T, E> {
    /// Tries only these faults. Leave out [`Fault::Crash`] where clean-up is what is under test.
    pub fn faults(mut self, faults: impl IntoIterator<Item = Fault>) -> Self {
        self.faults = faults.into_iter().collect();
        self
    }

    /// Stops the task only in its first `visits` to each yield point in the source, and in its
    /// last. This keeps a long polling loop cheap.
    pub fn visits(mut self, visits: usize) -> Self {
        self.visits = visits;
        self
    }

    /// Runs group members in the order of `seed`, as [`any_order`](super::any_order) would.
    pub fn order(mut self, seed: u64) -> Self {
        self.seed = Some(seed);
        self
    }

    /// Gives each run's clock the patience, limits and seed of this one.
    pub fn clock_like(mut self, clock: &FakeClock) -> Self {
        self.rig.clock = clock.clone();
        self
    }

    /// Replays just the run that a [`Finding`] names.
    pub fn only(mut self, fault: Fault, point: usize) -> Self {
        self.only = Some((fault, point));
        self
    }

    /// Asserts `invariant` of the world after each run, and gives the number of runs.
    ///
    /// # Panics
    ///
    /// With the first [`Finding`], and as [`try_check`](Self::try_check) does.
    #[track_caller]
    pub fn check(self, invariant: impl FnMut(&S, &Trial<T, E>)) -> usize {
        insist(self.try_check(invariant))
    }

    /// Like [`check`](Self::check), but returns what it finds.
    ///
    /// # Errors
    ///
    /// The first run in which `invariant` or the task panics, or the task stalls.
    ///
    /// # Panics
    ///
    /// If there are more than 10,000 points to try, or [`only`](Self::only) names one that the
    /// task does not reach.
    #[track_caller]
    pub fn try_check(
        mut self,
        mut invariant: impl FnMut(&S, &Trial<T, E>),
    ) -> Result<usize, Finding> {
        let case = |fault| Case {
            fault,
            seed: self.seed,
            is_one_of_many_orders: false,
        };
        let passages = self.rig.run(case(self.only), &mut invariant)?;
        if let Some((_, point)) = self.only {
            let passed = passages.len();
            assert!(
                point < passed,
                "cannot replay point {point}: the task passes only {passed}, counted from 0"
            );
            return Ok(1);
        }
        let points = choose(&passages, self.visits);
        assert!(
            points.len() <= MOST_POINTS,
            "the task passes {} yield points, and at most {MOST_POINTS} can be tried; \
             shorten it, or add `.visits(3)`",
            points.len(),
        );
        for &fault in &self.faults {
            for &point in &points {
                self.rig.run(case(Some((fault, point))), &mut invariant)?;
            }
        }
        Ok(1 + self.faults.len() * points.len())
    }
}

/// The numbers of the first `visits` passages at each place, and of the last.
fn choose(passages: &[Passage], visits: usize) -> Vec<usize> {
    let mut places: HashMap<Passage, (usize, usize)> = HashMap::new();
    let mut points = Vec::new();
    for (point, &passage) in passages.iter().enumerate() {
        let (count, last) = places.entry(passage).or_default();
        (*count, *last) = (*count + 1, point);
        if *count <= visits {
            points.push(point);
        }
    }
    points.extend(places.into_values().map(|(_, last)| last));
    points.sort_unstable();
    points.dedup();
    points
}

impl<S, T, E> fmt::Debug for Everywhere<'_, S, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Everywhere")
            .field("faults", &self.faults)
            .finish_non_exhaustive()
    }
}
