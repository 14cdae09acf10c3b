//! Hands a request to the process that holds the stack, and follows what it does.

use std::time::Duration;

use stepclock::Cx;

use crate::controller::Setup;
use crate::error::Error;
use crate::journal::StoredStack;
use crate::state::{Holder, Phase, Request, RunResult, Summary};
use crate::store::Notes;

/// How long a holder that has no more to do is given to let go of the stack.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(5);

/// The longest pause between two reads of a stack that is slow to read.
const MAX_PAUSE: Duration = Duration::from_secs(5);

/// How much of another process's work the observers have been told.
#[derive(Default)]
struct Told {
    run: i64,
    events: usize,
    notes: Notes,
}

/// Stores a request for another process, tells the observers of its run, and gives the summary.
/// Unless workers are to run it, it gives `None` once nobody holds the stack.
pub(super) async fn hand_over(
    cx: &Cx,
    setup: &Setup,
    request: &Request,
) -> Result<Option<Summary>, Error> {
    let Setup { store, name, .. } = setup;
    let mut subscription = store.subscribe_to_progress();
    let mut told = Told::default();
    let mut version = store.put_request(cx, name, request).await?;
    loop {
        // Asked first, so that all that a holder wrote before it left is seen.
        let holder = store.holder(cx, name).await?;
        let began = cx.now();
        let stored = StoredStack::load_with_retries(cx, store, name).await?;
        told.catch_up(cx, setup, &stored, version).await?;

        let ended = stored
            .progress
            .and_then(|it| Some((it.run_state.result?, it.outputs)));
        if let Some((result, outputs)) = ended.filter(|(result, _)| result.request >= version) {
            match later_request(cx, setup, &result, version).await? {
                Some((later, same)) if same.up == request.up && same.change == request.change => {
                    version = later
                }
                Some(_) => return Err(Error::overtaken()),
                None if result.is_refused => {
                    return Err(Error::Refused(result.reason().to_owned()));
                }
                None => {
                    let supervisor = supervisor_after(cx, setup, &result, holder).await;
                    let summary = result.into_summary(outputs);
                    return Ok(Some(Summary {
                        supervisor,
                        ..summary
                    }));
                }
            }
        } else if holder.is_none() && !request.on_workers {
            return Ok(None);
        }
        // A stack that is slow to read is read less often.
        cx.sleep((cx.now() - began).min(MAX_PAUSE)).await?;
        subscription.changed(cx).await?;
    }
}

/// The request that took the place of this version before it had been run to its end.
async fn later_request(
    cx: &Cx,
    setup: &Setup,
    result: &RunResult,
    version: i64,
) -> Result<Option<(i64, Request)>, Error> {
    if result.request == version && result.last_status().phase != Phase::Interrupted {
        return Ok(None);
    }
    let latest = setup.store.latest_request(cx, &setup.name).await?;
    Ok(latest.filter(|(later, _)| *later > version))
}

/// Gives the holder if it stays. If not, it waits for it to go, so that the caller's next command
/// finds the stack free.
async fn supervisor_after(
    cx: &Cx,
    setup: &Setup,
    result: &RunResult,
    holder: Option<Holder>,
) -> Option<Holder> {
    if result.is_live {
        return holder;
    }
    let released = async {
        let mut subscription = setup.store.subscribe_to_progress();
        while holder.is_some() && setup.store.holder(cx, &setup.name).await? == holder {
            subscription.changed(cx).await?;
        }
        Ok::<_, Error>(())
    };
    if let Err(error) = cx.timeout(RELEASE_TIMEOUT, released).await {
        tracing::debug!(%error, "the holder has not been seen to let go of the stack");
    }
    None
}

impl Told {
    async fn catch_up(
        &mut self,
        cx: &Cx,
        setup: &Setup,
        stored: &StoredStack,
        version: i64,
    ) -> Result<(), Error> {
        let Some(progress) = stored.progress.as_ref().filter(|it| it.request >= version) else {
            return Ok(());
        };
        let run = progress.run_state.requested_run;
        // The run before a rollback is the request's own.
        let has_rollback = progress.rollback_of(version).is_some_and(|it| it.has_begun);
        if has_rollback && self.run != run {
            self.tell_events(cx, setup, run - 1).await?;
        }
        self.tell_events(cx, setup, run).await?;
        setup.observers.tell_notes(&self.notes, &stored.notes);
        self.notes.clone_from(&stored.notes);
        Ok(())
    }

    async fn tell_events(&mut self, cx: &Cx, setup: &Setup, run: i64) -> Result<(), Error> {
        if self.run != run {
            self.run = run;
            self.events = 0;
        }
        let skip = self.events;
        let timeline = || setup.store.backend().timeline_from(&setup.name, run, skip);
        for event in &setup.store.persist(cx, timeline).await? {
            self.events += 1;
            setup.observers.tell_event(event);
        }
        Ok(())
    }
}
