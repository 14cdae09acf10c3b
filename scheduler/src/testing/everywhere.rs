//! Striking a task at each of its yield points in turn.

use std::collections::{HashMap, HashSet};
use std::fmt;

use futures_lite::future::block_on;

use super::case::Case;
use super::rig::{Passed, Rig, insist};
use super::settings::setters;
use super::{Fault, Finding, Trial};
use crate::kernel::{Action, ErrorSource, Moment, Passage};
use crate::{Cx, FakeClock, Interrupt};

/// Each point costs a run of the task up to there, so the work grows as the square of this.
const MOST_POINTS: usize = 10_000;
const MOST_PAIRS: usize = 1_000_000;

/// Runs a task undisturbed, and then three times for each yield point that it passed: one run
/// cancels it there, one times it out, and one drops it as a crash would. It can also
/// [lose answers and fail calls](Fault), and try [two faults](Everywhere::two_faults) in one run.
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
        tries_pairs: false,
        only: Vec::new(),
    }
}

/// The runs of [`interrupt_everywhere`], to be set up and then [checked](Self::check).
#[must_use = "nothing runs until `check` is called"]
pub struct Everywhere<'a, S, T, E> {
    rig: Rig<'a, S, T, E>,
    faults: Vec<Fault>,
    visits: usize,
    seed: Option<u64>,
    tries_pairs: bool,
    only: Vec<(Fault, usize)>,
}

impl<'a, S, T, E> Everywhere<'a, S, T, E> {
    setters!('a);
}

impl<S, T, E> Everywhere<'_, S, T, E> {
    /// Tries only these faults. Leave out [`Fault::Crash`] where clean-up is what is under test.
    pub fn faults(mut self, faults: impl IntoIterator<Item = Fault>) -> Self {
        self.faults = faults.into_iter().collect();
        self
    }

    /// Supplies the error that [`Fault::FailBefore`] and [`Fault::FailAfter`] give. Call it once for
    /// each type of error that the task's [`try_io`](Cx::try_io) calls have.
    pub fn call_error<X: 'static>(mut self, make: impl Fn() -> X + Send + Sync + 'static) -> Self {
        self.rig.settings.errors.insert(0, ErrorSource::new(make));
        self
    }

    /// After the runs with one fault have passed, tries each fault followed by a second one at each
    /// later point. This tests clean-up and retries too. A finding has two faults only if no single
    /// one is enough.
    pub fn two_faults(mut self) -> Self {
        self.tries_pairs = true;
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

    /// Gives each run's clock the patience, limits, seed and calendar of this one.
    pub fn clock_like(mut self, clock: &FakeClock) -> Self {
        self.rig.settings.clock_like = clock.clone();
        self
    }

    /// Replays just the run that a [`Finding`] names.
    pub fn only(mut self, fault: Fault, point: usize) -> Self {
        self.only = vec![(fault, point)];
        self
    }

    /// After [`only`](Self::only), adds the second fault that a [`Finding`] names.
    ///
    /// # Panics
    ///
    /// If `only` has not been called.
    #[track_caller]
    pub fn then(mut self, fault: Fault, point: usize) -> Self {
        assert!(!self.only.is_empty(), "`then` must come after `only`");
        self.only.push((fault, point));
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
    /// - If there are more than 10,000 points to try, or a million pairs of faults.
    /// - If [`only`](Self::only) names a point that the task does not reach.
    /// - If `LostAnswer`, `FailBefore` or `FailAfter` was asked for and the task makes no call that
    ///   it applies to, or if a failing call has no [`call_error`](Self::call_error) of its type.
    pub fn try_check(self, mut invariant: impl FnMut(&S, &Trial<T, E>)) -> Result<usize, Finding> {
        block_on(self.run_all(async |world, trial| invariant(world, trial)))
    }

    /// [`check`](Self::check) without blocking, for a task or an invariant that needs its executor:
    /// one that spawns, or uses tokio's sockets or timers.
    ///
    /// # Panics
    ///
    /// As [`check`](Self::check) does.
    pub async fn check_async(self, invariant: impl AsyncFnMut(&S, &Trial<T, E>)) -> usize {
        insist(self.try_check_async(invariant).await)
    }

    /// [`try_check`](Self::try_check) without blocking.
    ///
    /// # Errors
    ///
    /// As for [`try_check`](Self::try_check).
    pub async fn try_check_async(
        mut self,
        invariant: impl AsyncFnMut(&S, &Trial<T, E>),
    ) -> Result<usize, Finding> {
        self.rig.is_async = true;
        self.run_all(invariant).await
    }

    async fn run_all(
        mut self,
        mut invariant: impl AsyncFnMut(&S, &Trial<T, E>),
    ) -> Result<usize, Finding> {
        let first_case = Case {
            faults: self.only.clone(),
            seed: self.seed,
            ..Case::default()
        };
        let first = self.rig.run(first_case.clone(), &mut invariant).await?;
        if !self.only.is_empty() {
            self.assert_replayed(&first.passages);
            return Ok(1);
        }

        let singles = self.next_faults(&first);
        let mut pairs = Vec::new();
        for &single in &singles {
            let case = first_case.and(single.0, single.1);
            let passed = self.rig.run(case, &mut invariant).await?;
            if self.tries_pairs && !passed.strikes.is_empty() {
                let seconds = self.next_faults(&passed).into_iter();
                pairs.extend(seconds.map(|second| [single, second]));
                assert!(
                    pairs.len() <= MOST_PAIRS,
                    "there are over {MOST_PAIRS} pairs of faults to try; \
                     shorten the task, or add `.visits(1)`"
                );
            }
        }
        for &[first, second] in &pairs {
            let case = first_case.and(first.0, first.1).and(second.0, second.1);
            self.rig.run(case, &mut invariant).await?;
        }
        self.assert_calls_were_struck(singles.iter().chain(pairs.iter().flatten()));
        Ok(1 + singles.len() + pairs.len())
    }

    /// Each fault that can be added to a run that has passed, with each point where it can strike.
    fn next_faults(&self, run: &Passed) -> Vec<(Fault, usize)> {
        let earlier = run.strikes.last();
        let start = earlier.map_or(0, |strike| strike.point + 1);
        let points = choose(&run.passages[start..], self.visits);
        assert!(
            points.len() <= MOST_POINTS,
            "the task passes {} yield points, and at most {MOST_POINTS} can be tried; \
             shorten it, or add `.visits(3)`",
            points.len(),
        );
        let mut next = Vec::new();
        for &fault in &self.faults {
            if earlier.is_some_and(|strike| !fault.can_follow(strike.fault)) {
                continue;
            }
            for point in points.iter().map(|point| start + point) {
                if fault.action().applies_at(run.passages[point].moment) {
                    self.assert_has_error(fault, run.passages[point]);
                    next.push((fault, point));
                }
            }
        }
        next
    }

    fn assert_has_error(&self, fault: Fault, Passage { location, moment }: Passage) {
        if let (Fault::FailBefore | Fault::FailAfter, Moment::Call(Some(wanted))) = (fault, moment)
        {
            let supplied = &self.rig.settings.errors;
            assert!(
                supplied.iter().any(|source| source.error_type == wanted),
                "cannot fail the call at {location}: add `.call_error(..)` with a `{}`",
                wanted.name
            );
        }
    }

    fn assert_replayed(&self, passages: &[Passage]) {
        for &(fault, point) in &self.only {
            let Some(&passage) = passages.get(point) else {
                let passed = passages.len();
                panic!(
                    "cannot replay point {point}: the task passes only {passed}, counted from 0"
                );
            };
            assert!(
                fault.action().applies_at(passage.moment),
                "cannot replay point {point}: Fault::{fault:?} does not apply at {}",
                passage.location
            );
            self.assert_has_error(fault, passage);
        }
    }

    /// A fault of calls that met no call has checked nothing, and must not look as if it had.
    fn assert_calls_were_struck<'t>(&self, tried: impl Iterator<Item = &'t (Fault, usize)>) {
        let tried: HashSet<Fault> = tried.map(|&(fault, _)| fault).collect();
        for &fault in &self.faults {
            let call = match fault.action() {
                Action::Stop => continue,
                Action::LoseAnswer => "`cx.io` or `cx.try_io`",
                Action::FailBefore | Action::FailAfter => "`cx.try_io`",
            };
            assert!(
                tried.contains(&fault),
                "Fault::{fault:?} had nothing to strike: the task calls no {call}"
            );
        }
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
