//! Running group members in many orders.

use std::fmt;
use std::ops::RangeInclusive;

use super::rig::{Case, Rig, insist};
use super::{Finding, Trial};
use crate::{Cx, FakeClock, Interrupt};

/// Runs a task under many seeds. In each run, group members that are ready or due at the same
/// moment take their turns in a different order. Dependencies and times hold as always.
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
    }
}

/// The runs of [`any_order`], to be set up and then [checked](Self::check).
#[must_use = "nothing runs until `check` is called"]
pub struct AnyOrder<'a, S, T, E> {
    rig: Rig<'a, S, T, E>,
    seeds: RangeInclusive<u64>,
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

    /// Gives each run's clock the patience, limits and seed of this one.
    pub fn clock_like(mut self, clock: &FakeClock) -> Self {
        self.rig.clock = clock.clone();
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
    pub fn try_check(
        mut self,
        mut invariant: impl FnMut(&S, &Trial<T, E>),
    ) -> Result<usize, Finding> {
        self.seeds.try_fold(0, |runs, seed| {
            let case = Case {
                fault: None,
                seed: Some(seed),
                is_one_of_many_orders: true,
            };
            self.rig.run(case, &mut invariant).map(|_| runs + 1)
        })
    }
}

impl<S, T, E> fmt::Debug for AnyOrder<'_, S, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("AnyOrder")
            .field("seeds", &self.seeds)
            .finish_non_exhaustive()
    }
}
