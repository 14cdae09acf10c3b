//! Builds the parts of a held stack, runs their tasks side by side, and ends them in order.
//!
//! The reconciler ends first. Then the services stop, while signals and notes are still stored. The
//! journal's writer ends last, once all is committed.

use std::path::PathBuf;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stepclock::{Cx, GroupHandle, OnFailure, TaskGroup, reconcile};
use stepclock_resources::resource::host::{Entry, SeededBytes};
use tracing::Instrument;

use super::eviction::Evictor;
use super::reconciler::{Reconciled, Reconciler};
use super::{Setup, Stay, Terms};
use crate::apply::Parts;
use crate::call::{Caller, Queries, Sites, StepError, schema_of};
use crate::error::Error;
use crate::goal::Goal;
use crate::journal::{Journal, Owner, StoredStack, Writer};
use crate::signals::{Mailboxes, SignalListener};
use crate::state::{Action, Event, Instance, Listen, Phase, RunOutcome, Summary};
use crate::store::Lease;
use crate::supervisor::services::{Shutdown, shut_down};
use crate::supervisor::{CallEffects, HealthTracker, HookRunner, Hooks, Supervisor};

/// Reconciles until there is nothing to do, gives the lease back, and gives the summary of the last
/// request. With no goal, a holder that stays takes up the stored request, and any other only applies
/// commands.
pub(crate) fn hold<'a>(
    cx: &'a Cx,
    setup: &'a Setup,
    lease: Lease,
    goal: Option<Goal>,
    listen: Option<Listen>,
    terms: Terms,
) -> Pin<Box<dyn Future<Output = Result<Option<Summary>, Error>> + Send + 'a>> {
    let held = async move {
        tracing::debug!(fence = lease.fence, "the stack is held");
        let ended = control(cx, setup, &lease, goal, listen, terms).await;
        setup.store.release(cx, lease).await;
        ended
    };
    // Its type is erased, so that it is compiled here and not again in each program that awaits it.
    Box::pin(held.instrument(tracing::warn_span!("stack", name = setup.name)))
}

async fn control(
    cx: &Cx,
    setup: &Setup,
    lease: &Lease,
    goal: Option<Goal>,
    listen: Option<Listen>,
    terms: Terms,
) -> Result<Option<Summary>, Error> {
    let mut supervision = TaskGroup::new()
        .on_failure(OnFailure::Continue)
        .forget_submitted();
    let parts = Box::pin(assemble(
        cx,
        setup,
        lease,
        listen,
        terms,
        supervision.handle(),
    ))
    .await?;
    let controller = Controller {
        setup,
        terms,
        evictor: Evictor::new(lease.session_lease.clone(), parts.supervisor.clone()),
        parts,
        is_shutting_down: AtomicBool::new(false),
    };
    let Controller { parts, evictor, .. } = &controller;
    controller.set_last_error(cx, String::new()).await?;

    let known_request = match (&goal, terms.stay) {
        (Some(goal), _) => goal.version,
        (None, Stay::Worker | Stay::Supervisor) => 0,
        (None, Stay::Once) => i64::MAX,
    };
    let came_for_up = goal.as_ref().map(|goal| goal.up.is_some());
    let writer = Writer::start(
        cx,
        &parts.journal,
        &setup.store,
        lease,
        &controller,
        known_request,
    )
    .await?;
    let mut reconciler = Reconciler::new(setup, terms, parts, evictor, goal, known_request);

    let mut reconciled = Ok(());
    let mut stopped = Ok(());
    // No resource has this name, since no path begins with a `/`.
    let task_name = format!("/{}", setup.name);
    let work = async {
        let reconcile_and_stop = async {
            reconciled = controller.reconcile(cx, &mut reconciler).await;
            let was_stopped = cx.interrupt().is_some() || reconciler.is_told_to_end();
            stopped = cx
                .shield(Box::pin(controller.shut_down(cx, was_stopped)))
                .await;
            Ok(())
        };
        // The supervision ends only with the shutdown, so each service gets its turn to stop.
        let supervise = cx.shield(async {
            drop(supervision.run(cx).await);
            Ok(())
        });
        let life = async { cx.try_join(supervise, reconcile_and_stop).await.map(drop) };
        let _closing = CloseOnDrop(&parts.journal);
        // An interrupt reaches the reconciler too, which reports it.
        if let Err(interrupt) = cx.race(life, controller.serve(cx, &task_name)).await {
            tracing::debug!(%interrupt, "the holder was interrupted");
        }
        stepclock::ok(())
    };
    let joined = cx
        .subtask(
            task_name.clone(),
            cx.try_join(work, cx.shield(writer.run(cx))),
        )
        .await;

    if let Some(fault) = parts.journal.take_fault() {
        // Whether or not it can be kept for `status`, the fault is the error to return.
        drop(
            cx.shield(controller.set_last_error(cx, fault.to_string()))
                .await,
        );
        return Err(fault);
    }
    let Reconciled {
        mut summary,
        ended_on_up,
    } = reconciler.finish();
    if ended_on_up.is_some() && ended_on_up != came_for_up {
        return Err(Error::overtaken());
    }
    if let (Some(summary), Err(StepError::Failed(reason))) = (&mut summary, stopped) {
        summary.outcome = RunOutcome::Failed;
        summary.status = Action::Update.at(Phase::Failed);
        summary.reason = reason.to_string();
    }
    // A live stack is not finished when its worker leaves, however its last run went.
    summary.take_if(|_| terms.stay == Stay::Worker && parts.supervisor.is_live());
    match (summary, reconciled) {
        (Some(summary), Ok(()) | Err(Error::Interrupted(_))) => Ok(Some(summary)),
        (_, Err(error)) => Err(error),
        (None, Ok(())) => Ok(joined.map(|_| None)?),
    }
}

/// Loads the stack, and binds its listener if it has a handle.
async fn assemble(
    cx: &Cx,
    setup: &Setup,
    lease: &Lease,
    listen: Option<Listen>,
    terms: Terms,
    supervision: GroupHandle<'static, ()>,
) -> Result<Parts, Error> {
    let Setup {
        store, types, name, ..
    } = setup;
    let stored = StoredStack::load_with_retries(cx, store, name).await?;
    let endpoint = stored
        .progress
        .as_ref()
        .and_then(|progress| progress.endpoint.clone());
    let listener = match lease
        .session_lease
        .as_ref()
        .and_then(|it| it.worker.as_ref())
    {
        Some(worker) => SignalListener::of_workers(&worker.prefix, endpoint),
        None => SignalListener::new(listen, endpoint),
    };
    let prefix = match stored.handles.iter().find(|handle| handle.owner.is_some()) {
        Some(open) => listener.open(cx, store, &open.token).await?,
        None => String::new(),
    };
    let run = stored.progress.as_ref().map_or(0, |progress| progress.run);
    let mailboxes = Arc::new(Mailboxes::new(&stored.handles, &prefix, run));
    if let Some(folder) = store.folder().cloned() {
        let name = name.clone();
        store.offload(cx, move || folder.make_logs(&name)).await??;
    }

    let sites = Sites::new(store, name, PathBuf::new());
    if let Some(progress) = &stored.progress {
        sites.set_log_names(progress.log_names.clone());
    }
    let journal = Arc::new(Journal::new(stored, lease.session_lease.clone()));
    let health = HealthTracker::new(journal.clone());
    let hooks = Hooks::new(journal.clone(), types.clone());
    let effects = Arc::new(CallEffects {
        health: health.clone(),
        hooks: hooks.clone(),
        defers_hooks: setup.defers_hooks,
        on_log: setup.observers.on_log.clone(),
    });
    let queries = Queries::new(sites, mailboxes.clone());
    let seeded = setup
        .seed
        .map(|seed| SeededBytes::new((seed, name, lease.fence)));
    let stays = terms.stay != Stay::Once;
    let caller = Caller::new(
        types.clone(),
        queries,
        journal.clone(),
        effects,
        seeded,
        stays,
    );
    let supervisor = Supervisor::new(
        supervision,
        journal.clone(),
        caller.clone(),
        health,
        hooks.clone(),
        stays,
    );
    Ok(Parts {
        hook_runner: HookRunner::new(hooks.clone(), supervisor.clone()),
        journal,
        caller,
        supervisor,
        hooks,
        mailboxes,
        listener,
    })
}

/// Connects the parts of one held stack to each other.
struct Controller<'a> {
    setup: &'a Setup,
    terms: Terms,
    parts: Parts,
    evictor: Evictor,
    is_shutting_down: AtomicBool,
}

/// Lets the journal's writer end, however the work beside it ends.
struct CloseOnDrop<'a>(&'a Journal);

impl Drop for CloseOnDrop<'_> {
    fn drop(&mut self) {
        self.0.close();
    }
}

impl Controller<'_> {
    /// Runs the reconciler to its end, with the hook runner beside it.
    async fn reconcile(&self, cx: &Cx, reconciler: &mut Reconciler<'_>) -> Result<(), Error> {
        let mut result = Ok(());
        let run_loop = async {
            result = reconcile(reconciler, self.parts.journal.work().watch())
                .run(cx)
                .await;
            stepclock::ok(())
        };
        let run_hooks = async { match self.parts.hook_runner.keep_running(cx).await? {} };
        if let Err(interrupt) = self
            .terms
            .bound(cx, None, cx.race(run_loop, run_hooks))
            .await
        {
            tracing::debug!(%interrupt, "the reconciler was interrupted");
        }
        result
    }

    /// Takes signals and stores notes, until it is interrupted.
    async fn serve(&self, cx: &Cx, task_name: &str) -> stepclock::Result<()> {
        let Parts {
            journal,
            caller,
            mailboxes,
            listener,
            ..
        } = &self.parts;
        let observer = |earlier: &_, notes: &_| self.setup.observers.tell_notes(earlier, notes);
        let store_notes = caller
            .queries()
            .notes()
            .keep_storing(cx, journal, task_name, observer);
        match cx
            .race(listener.serve(cx, mailboxes, journal), store_notes)
            .await? {}
    }

    async fn shut_down(&self, cx: &Cx, was_stopped: bool) -> Result<(), StepError> {
        self.is_shutting_down.store(true, Relaxed);
        let how = match self.terms.stay {
            _ if self.parts.journal.has_fault() => Shutdown::HandOver,
            Stay::Worker => Shutdown::HandOver,
            Stay::Supervisor if was_stopped && !self.terms.spares_adopted => Shutdown::StopAll,
            Stay::Supervisor | Stay::Once => Shutdown::StopStarted,
        };
        shut_down(cx, &self.parts.supervisor, how).await
    }

    /// Keeps the error that ends a supervisor for `status`, since nobody may be reading its output.
    async fn set_last_error(&self, cx: &Cx, text: String) -> stepclock::Result<()> {
        let store = &self.setup.store;
        if let (Some(folder), Stay::Supervisor) = (store.folder().cloned(), self.terms.stay) {
            let stack = self.setup.name.clone();
            if let Err(error) = store
                .offload(cx, move || folder.set_last_error(&stack, &text))
                .await?
            {
                tracing::warn!(%error, "`status` will not know why the supervisor ended");
            }
        }
        Ok(())
    }
}

impl Owner for Controller<'_> {
    fn receive(&self, entries: Vec<(String, Entry)>) {
        self.parts.mailboxes.deliver(entries);
    }

    fn observe(&self, event: &Event) {
        self.setup.observers.tell_event(event);
    }

    /// Only a live resource binds the stack to this machine. A command that has ended does not.
    fn is_on_this_machine(&self, row: &Instance) -> bool {
        schema_of(&self.setup.types, row)
            .is_some_and(|schema| schema.is_host_bound() && schema.is_live())
    }

    fn is_shutting_down(&self) -> bool {
        self.is_shutting_down.load(Relaxed)
    }

    async fn while_idle(&self, cx: &Cx) -> stepclock::Result<()> {
        self.evictor.evict_when_quiet(cx).await
    }
}
