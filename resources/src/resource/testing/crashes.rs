//! Cutting a resource's life short at each of its yield points.

use std::cell::Cell;
use std::fmt;

use serde_json::Value as Json;
use stepclock::testing::{Fault, interrupt_everywhere};
use stepclock::{Cx, TaskRunner};

use super::TestSite;
use super::actions::in_place;
use crate::resource::{Attempt, Resource, ResourceError};

/// How many turns of a loop are tried, beside its last.
const TURNS: usize = 5;

/// Creates a resource once with no fault. Then, for each yield point of that create, it creates the
/// resource twice more: once with a crash there, and once with an interrupt. After each fault it
/// recovers as the next run would.
///
/// `setup` makes the type afresh, with a world of its own. Every run is on a fake clock. In a long
/// loop, only the first few turns and the last are tried.
pub fn crash_everywhere<'a, R: Resource>(
    setup: impl FnMut() -> (R, TestSite) + 'a,
    props: &Json,
) -> Crashes<'a, R> {
    Crashes {
        setup: Box::new(setup),
        steps: vec![Step::Create(props.clone())],
        only: None,
    }
}

/// The runs of [`crash_everywhere`], to be set up and then [checked](Self::check).
#[must_use = "nothing runs until `check` is called"]
pub struct Crashes<'a, R> {
    setup: Box<dyn FnMut() -> (R, TestSite) + 'a>,
    steps: Vec<Step>,
    only: Option<(Fault, usize)>,
}

enum Step {
    Create(Json),
    Update(Json),
    Delete,
}

/// One run's resource, and how far it has come.
struct Life<R> {
    resource: R,
    site: TestSite,
    finished: Cell<usize>,
    is_acting: Cell<bool>,
}

impl<R: Resource> Crashes<'_, R> {
    /// Goes on to update the resource in place to these properties, and cuts that short too.
    pub fn then_update(mut self, props: &Json) -> Self {
        self.steps.push(Step::Update(props.clone()));
        self
    }

    /// Replays just the run that a failure names.
    pub fn only(mut self, fault: Fault, point: usize) -> Self {
        self.only = Some((fault, point));
        self
    }

    /// Asserts `invariant` of the type and of the state that each run ends with, and gives the
    /// number of runs.
    ///
    /// # Panics
    ///
    /// If `invariant` does. The message names the yield point.
    #[track_caller]
    pub fn check(self, mut invariant: impl FnMut(&R, Result<&R::State, &ResourceError>)) -> usize {
        self.each(|life, ended| {
            let state = ended.and_then(|()| life.site.last_state::<R>());
            invariant(&life.resource, state.as_ref());
        })
    }

    /// Like [`check`](Self::check), but each run ends with a delete, which is cut short too.
    ///
    /// # Panics
    ///
    /// If `invariant` does.
    #[track_caller]
    pub fn check_deleted(
        mut self,
        mut invariant: impl FnMut(&R, Result<(), &ResourceError>),
    ) -> usize {
        self.steps.push(Step::Delete);
        self.each(|life, ended| invariant(&life.resource, ended.as_ref().copied()))
    }

    #[track_caller]
    fn each(self, mut judge: impl FnMut(&Life<R>, Result<(), ResourceError>)) -> usize {
        let Self {
            mut setup,
            steps,
            only,
        } = self;
        let begin = || {
            let (resource, site) = setup();
            Life {
                resource,
                site,
                finished: Cell::new(0),
                is_acting: Cell::new(false),
            }
        };
        let live = async |cx: &Cx, life: &Life<R>| life.go_on(cx, &steps, None).await;
        let mut runs = interrupt_everywhere(begin, live)
            .faults([Fault::Crash, Fault::Cancel])
            .visits(TURNS);
        if let Some((fault, point)) = only {
            runs = runs.only(fault, point);
        }
        runs.check(|life, trial| {
            let after = match (trial.fault(), trial.result()) {
                (None, ended) | (_, ended @ Ok(())) => return judge(life, ended.clone()),
                (Some(Fault::Crash), _) => Attempt::AfterCrash,
                (Some(_), _) => Attempt::AfterInterrupt,
            };
            let after = life.is_acting.get().then_some(after);
            let again = async |cx: &Cx| life.go_on(cx, &steps, after).await;
            judge(
                life,
                TaskRunner::with_clock(trial.clock().clone(), again).run(),
            );
        })
    }
}

impl<R: Resource> Life<R> {
    /// Takes the steps that are left. The first of them was cut short if `after` says how.
    async fn go_on(
        &self,
        cx: &Cx,
        steps: &[Step],
        mut after: Option<Attempt>,
    ) -> Result<(), ResourceError> {
        let (site, resource) = (&self.site, &self.resource);
        for step in &steps[self.finished.get()..] {
            cx.interrupt().map_or(Ok(()), Err)?;
            self.is_acting.set(true);
            match (step, after.take()) {
                (Step::Delete, after) => {
                    site.delete_as(cx, resource, after.unwrap_or(Attempt::First))
                        .await?;
                }
                (Step::Create(props) | Step::Update(props), Some(after)) => {
                    site.resume(cx, resource, props, after).await?;
                }
                (Step::Create(props), None) => drop(site.create(cx, resource, props).await?),
                (Step::Update(props), None) => {
                    site.update(cx, resource, props).await.and_then(in_place)?;
                }
            }
            self.is_acting.set(false);
            self.finished.set(self.finished.get() + 1);
        }
        Ok(())
    }
}

impl<R> fmt::Debug for Crashes<'_, R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Crashes").finish_non_exhaustive()
    }
}
