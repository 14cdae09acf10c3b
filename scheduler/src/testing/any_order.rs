//! Running group members, sides and calls in many orders.

use std::fmt;
use std::ops::RangeInclusive;
use std::time::Duration;

use futures_lite::future::block_on;

use super::case::Case;
use super::rig::{Rig, insist};
use super::settings::setters;
use super::{Finding, Trial};
use crate::{Cx, FakeClock, Interrupt};

/// Runs a task under many seeds. In each run, group members that are ready or due at the same
/// moment take their turns in a different order. Dependencies and times hold as always.
///
/// It can also vary [the sides of races and joins](AnyOrder::vary_sides), and
/// [how long calls take](AnyOrder::vary_call_times).
///
/// ```
/// use std::sync::Mutex;
/// use stepclock::{TaskGroup, testing::any_order};
///
/// let finding = any_order(
///     || Mutex::new(Vec::new()),
///     async |cx, log| {
///         let create = async |what| stepclock::ok(log.lock().unwrap().push(what));
///         let mut group = TaskGroup::new();
///         group.add("network", create("network"));
///         group.add("server", create("server")); // lacks `.after([network])`
///         group.run(cx).await.into_result()
///     },
/// )
/// .try_check(|log, _| assert_eq!(*log.lock().unwrap(), ["network", "server"]))
/// .unwrap_err();
///
/// assert!(finding.seed().is_some());
/// ```
pub fn any_order<'a, S, T, E: From<Interrupt>>(
    setup: impl FnMut() -> S + 'a,
    task: impl AsyncFn(&Cx, &S) -> Result<T, E> + 'a,
) -> AnyOrder<'a, S, T, E> {
    AnyOrder {
        rig: Rig::new(setup, task),
        seeds: 1..=100,
        case: Case {
            is_one_of_many_orders: true,
            ..Case::default()
        },
    }
}

/// The runs of [`any_order`], to be set up and then [checked](Self::check).
#[must_use = "nothing runs until `check` is called"]
pub struct AnyOrder<'a, S, T, E> {
    rig: Rig<'a, S, T, E>,
    seeds: RangeInclusive<u64>,
    /// All of each run but its seed.
    case: Case,
}

impl<'a, S, T, E> AnyOrder<'a, S, T, E> {
    setters!('a);
}

impl<S, T, E> AnyOrder<'_, S, T, E> {
    /// Sets how many orders are tried. The default is 100.
    ///
    /// # Panics
    ///
    /// If `runs` is zero.
    #[track_caller]
    pub fn runs(mut self, runs: u64) -> Self {
        assert!(runs > 0, "a check of no runs could never fail");
        self.seeds = 1..=runs;
        self
    }

    /// Also polls the sides of each [`race`](Cx::race) and [`try_join`](Cx::try_join) in a random
    /// order, so that any of them can win a tie.
    pub fn vary_sides(mut self) -> Self {
        self.case.varies_sides = true;
        self
    }

    /// Also delays each [`io`](Cx::io) and [`try_io`](Cx::try_io) by a random time of less than
    /// `longest`, before it takes effect.
    pub fn vary_call_times(mut self, longest: Duration) -> Self {
        self.case.longest_delay = Some(longest.into());
        self
    }

    /// Gives each run's clock the patience, limits, seed and calendar of this one.
    pub fn clock_like(mut self, clock: &FakeClock) -> Self {
        self.rig.settings.clock_like = clock.clone();
        self
    }

    /// Replays just the run that a [`Finding`] names.
    pub fn only(mut self, seed: u64) -> Self {
        self.seeds = seed..=seed;
        self
    }

    /// Asserts `invariant` of the world after each run, and gives the number of runs.
    ///
    /// # Panics
    ///
    /// With the first [`Finding`].
    #[track_caller]
    pub fn check(self, invariant: impl FnMut(&S, &Trial<T, E>)) -> usize {
        insist(self.try_check(invariant))
    }

    /// Like [`check`](Self::check), but returns what it finds.
    ///
    /// # Errors
    ///
    /// The first run in which `invariant` or the task panics, or the task stalls.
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
        let mut runs = 0;
        for seed in self.seeds {
            self.case.seed = Some(seed);
            self.rig.run(self.case.clone(), &mut invariant).await?;
            runs += 1;
        }
        Ok(runs)
    }
}

impl<S, T, E> fmt::Debug for AnyOrder<'_, S, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AnyOrder")
            .field("seeds", &self.seeds)
            .finish_non_exhaustive()
    }
}
