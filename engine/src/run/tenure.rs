//! From taking a stack's lease to giving it back: the loop, and the tasks that run beside it.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use stepclock::{Cx, OnFailure, TaskGroup, Watch, reconcile};
use stepclock_resources::resource::host::SeededBytes;
use stepclock_resources::sync::lock;

use super::books::Books;
use super::holder::{Goal, Holder};
use super::journal::{Asked, Journal};
use super::notes::Noticeboard;
use super::reception::Reception;
use super::wards::Wards;
use super::{Setback, Tenure};
use crate::instance::Instance;
use crate::ledger::Ledger;
use crate::listen::Listen;
use crate::secrets::Secrets;
use crate::status::{Action, Phase};
use crate::store::{Cursor, Lease, Stored};
use crate::summary::{RunOutcome, Summary};
use crate::terms::{Stay, Terms};
use crate::{Engine, Error};

/// Runs the loop until it has nothing to do, and gives the summary of its last run. With no goal,
/// a worker takes up the stored wish, and any other only applies rulings.
pub(crate) async fn hold(
    cx: &Cx,
    engine: &Engine,
    lease: Lease,
    goal: Option<Goal>,
    listen: Option<Listen>,
    terms: Terms,
) -> Result<Option<Summary>, Error> {
    let ended = occupy(cx, engine, &lease, goal, listen, terms).await;
    engine.store.release(cx, lease).await;
    ended
}

async fn occupy(
    cx: &Cx,
    engine: &Engine,
    lease: &Lease,
    goal: Option<Goal>,
    listen: Option<Listen>,
    terms: Terms,
) -> Result<Option<Summary>, Error> {
    let backend = engine.store.backend();
    let stored = engine
        .store
        .persist(cx, || backend.load(&lease.stack))
        .await?;
    let group = TaskGroup::new().on_failure(OnFailure::Continue);
    let mut group = group.forget_submitted();
    let wards = Wards::new(group.handle());
    let begun = Tenure::begin(cx, engine, lease, stored, listen, terms, wards);
    let tenure = Arc::new(Box::pin(begun).await?);
    let version = match (&goal, terms.stay) {
        (Some(goal), _) => goal.version,
        (None, Stay::Worker) => 0,
        (None, _) => i64::MAX,
    };
    let since = Cursor {
        wish: version,
        entry: 0,
    };
    let news = engine
        .store
        .persist(cx, || backend.news(&lease.stack, since))
        .await?;
    let cursor = tenure.hear(news, &tenure.asked);

    let mut holder = Holder::new(&tenure, goal, version);
    let (mut ended, mut stopped) = (Ok(()), Ok(()));
    let work = async {
        let _open = tenure.journal.open();
        let run_loop = async {
            ended = reconcile(&mut holder, &tenure.asked).run(cx).await;
            Ok(())
        };
        let life = async {
            let pay = async { tenure.keep_paying(cx).await.map(drop) };
            let _ = terms.bound(cx, Duration::MAX, cx.race(run_loop, pay)).await;
            tenure.journal.is_parting.store(true, Ordering::Relaxed);
            let all =
                terms.stay == Stay::Supervisor && !terms.spares_adopted && cx.interrupt().is_some();
            stopped = cx.shield(Box::pin(tenure.wind_up(cx, all))).await;
            Ok(())
        };
        // Only the end of `life` ends it, so an interrupt leaves each service its turn to stop.
        let supervision = cx.shield(async {
            let _ = group.run(cx).await;
            Ok(())
        });
        let beside = cx.race(tenure.receive(cx), tenure.keep_notes(cx));
        let life = async { cx.try_join(supervision, life).await.map(drop) };
        // Only the loop's end, or an interrupt that it hears too, ends the race.
        let _ = cx.race(life, async { beside.await.map(drop) }).await;
        Ok(())
    };
    let journal = cx.shield(tenure.keep_journal(cx, lease, cursor, &tenure.asked));
    let joined = cx
        .subtask(engine.task_name(), cx.try_join(work, journal))
        .await;

    let fault = lock(&tenure.fault).take();
    if let Some(fault) = fault {
        let _ = cx.shield(tenure.leave_word(cx, fault.to_string())).await;
        return Err(fault);
    }
    if holder.is_overtaken() {
        return Err(Error::overtaken());
    }
    if let (Some(summary), Err(Setback::Failed(reason))) = (&mut holder.summary, stopped) {
        (summary.outcome, summary.reason) = (RunOutcome::Failed, reason.to_string());
        summary.status = Action::Update.at(Phase::Failed);
    }
    // A live stack is not finished when its worker leaves, however its last run went.
    holder
        .summary
        .take_if(|_| terms.stay == Stay::Worker && tenure.is_live());
    match (holder.summary, ended) {
        (Some(summary), Ok(()) | Err(Error::Interrupted(_))) => Ok(Some(summary)),
        (_, Err(error)) => Err(error),
        (None, Ok(())) => Ok(joined.map(|_| None)?),
    }
}

impl Tenure {
    async fn begin(
        cx: &Cx,
        engine: &Engine,
        lease: &Lease,
        stored: Stored,
        listen: Option<Listen>,
        terms: Terms,
        wards: Wards,
    ) -> Result<Self, Error> {
        let progress = stored.progress.as_ref();
        let known = progress.map_or(&[][..], |progress| &progress.secrets);
        let tenure = Self {
            engine: engine.clone(),
            terms,
            journal: Journal::default(),
            asked: Watch::new(Asked::default()),
            directory: Mutex::default(),
            run: Mutex::default(),
            wards,
            books: Mutex::new(Books::new(progress.map_or(&[], |it| &it.course.debts))),
            paying: async_lock::Mutex::new(()),
            is_stirred: false.into(),
            is_settled: (terms.stay == Stay::Worker).into(),
            resolved: Mutex::default(),
            secrets: Mutex::new(Secrets::of(known, stored.instances.iter())),
            ledger: Mutex::new(Ledger::from_iter(stored.instances)),
            mailroom: Arc::default(),
            reception: Reception::new(listen, progress.and_then(|p| p.endpoint.clone()), lease),
            progress: Mutex::new(stored.progress),
            notices: Noticeboard::new(),
            seeded: (engine.seed).map(|seed| SeededBytes::new((seed, &lease.stack, lease.fence))),
            halt: Watch::new(None),
            fault: Mutex::default(),
        };
        let reloads = |row: &&Arc<Instance>| {
            tenure
                .schema(row)
                .is_some_and(|it| it.reload_property().is_some())
        };
        let followers = lock(&tenure.ledger)
            .iter()
            .filter(reloads)
            .map(|row| row.id.path.clone())
            .collect();
        lock(&tenure.books).followers = followers;
        let prefix = match stored.handles.iter().find(|handle| handle.owner.is_some()) {
            Some(open) => (tenure.reception.open(cx, &engine.store, &open.token)).await?,
            None => String::new(),
        };
        (stored.handles.iter()).for_each(|handle| tenure.mailroom.add(handle, &prefix));
        if let Some(folder) = engine.store.folder().cloned() {
            let stack = lease.stack.clone();
            (engine.store.offload(cx, move || folder.make_logs(&stack))).await??;
        }
        tenure.leave_word(cx, String::new()).await?;
        Ok(tenure)
    }

    /// Keeps the error that ends a supervisor for `status`, since nobody may be reading its output.
    async fn leave_word(&self, cx: &Cx, error: String) -> stepclock::Result<()> {
        let (store, stack) = (&self.engine.store, self.engine.name.clone());
        if let (Some(folder), Stay::Supervisor) = (store.folder().cloned(), self.terms.stay) {
            // If that fails, `status` says only that the supervisor died.
            let _ = (store.offload(cx, move || folder.set_last_error(&stack, &error))).await?;
        }
        Ok(())
    }
}
