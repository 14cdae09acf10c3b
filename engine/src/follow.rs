//! Asking the process that holds a stack for something, and following what it does.

use std::time::Duration;

use stepclock::Cx;

use crate::engine::no_such_resource;
use crate::instance::Resolution;
use crate::ledger::Ledger;
use crate::status::Phase;
use crate::store::{Cursor, Notes, Ruling, Stored, Wish};
use crate::summary::Summary;
use crate::{Engine, Error, Holder, ResourceStatus};

/// How long a holder that has no more to do is given to let go of the stack.
const PARTING: Duration = Duration::from_secs(5);

/// How much of another process's work has been told to the observers.
#[derive(Default)]
struct Told {
    run: i64,
    events: usize,
    notes: Notes,
}

impl Engine {
    /// Stops a service and starts it again, and gives its status once that is over. The stack's
    /// supervisor does the work, after the `up` that it may be running.
    ///
    /// # Errors
    ///
    /// [`Error::Refused`] if there is no such service, or the stack has no supervisor.
    pub async fn restart(&self, cx: &Cx, path: &str) -> Result<ResourceStatus, Error> {
        let (backend, stored) = (self.store.backend(), self.load(cx).await?);
        let is_supervised = stored.progress.is_some_and(|it| it.course.is_supervised);
        let ledger = Ledger::from_iter(stored.instances);
        let row = ledger.at(path).last();
        let row = row.ok_or_else(|| Error::Refused(no_such_resource(&ledger, path)))?;
        let schema = self.types.schema(&row.type_name);
        if !schema.is_some_and(|schema| schema.is_stoppable()) {
            let problem = format!("{path:?} is of type {}, which is no service", row.type_name);
            return Err(Error::Refused(problem));
        }

        let supervisor = self.holder(cx).await?;
        if !is_supervised || supervisor.is_none() {
            return Err(Error::Refused(format!(
                "stack {:?} has no supervisor; `stepclock up` starts its services",
                self.name
            )));
        }
        let ruling = Ruling {
            instance: row.id.clone(),
            key: None,
            resolution: Resolution::Retry,
            is_restart: true,
        };
        let mut seen = self.store.follow();
        let stored = backend.rule(&self.name, &ruling);
        self.store.announce(cx, stored).await?;

        let since = Cursor {
            wish: i64::MAX,
            entry: i64::MAX,
        };
        loop {
            self.store.changed(cx, &mut seen).await?;
            let rulings = self
                .store
                .persist(cx, || backend.news(&self.name, since))
                .await?
                .rulings;
            let is_taken = rulings.iter().all(|(_, other)| *other != ruling);
            // A successor drops the request, which must not pass for having done it.
            let status = self.status(cx).await?;
            let Some(status) = status.filter(|it| it.holder() == supervisor.as_ref()) else {
                break;
            };
            match status.resource(path) {
                Some(one) if is_taken && one.status().phase != Phase::InProgress => {
                    return Ok(one.clone());
                }
                Some(_) => {}
                None => return Err(Error::Refused(format!("{path:?} has left the stack"))),
            }
        }
        Err(Error::Refused(format!(
            "the supervisor ended before it had restarted {path:?}"
        )))
    }

    /// Whether the holder runs what others wish for.
    pub(crate) async fn takes_wishes(
        &self,
        cx: &Cx,
        holder: &Holder,
        wish: &Wish,
    ) -> Result<bool, Error> {
        if holder.is_worker() || !holder.stays() || wish.on_workers {
            return Ok(holder.is_worker());
        }
        let progress = self.load(cx).await?.progress;
        let Some(progress) = progress.filter(|progress| progress.course.is_supervised) else {
            return Ok(false);
        };
        let wanted = wish.up.as_ref().and_then(|up| up.given.listen.as_ref());
        match wanted.zip(progress.endpoint) {
            Some((wanted, bound)) if *wanted != bound.options => Err(Error::Refused(
                "a running supervisor cannot change its listener; stop it first".into(),
            )),
            _ => Ok(true),
        }
    }

    /// Stores a wish, and gives its version.
    pub(crate) async fn wish(&self, cx: &Cx, wish: &Wish) -> Result<i64, Error> {
        let stored = self.store.backend().wish(&self.name, wish);
        self.store.announce(cx, stored).await
    }

    /// Stores a wish for another process, tells the observers of its run, and gives the summary.
    /// Unless workers are to run it, it gives `None` once nobody holds the stack.
    pub(crate) async fn hand_over(&self, cx: &Cx, wish: &Wish) -> Result<Option<Summary>, Error> {
        let (mut seen, mut told) = (self.store.follow(), Told::default());
        let mut version = self.wish(cx, wish).await?;
        loop {
            // Asked first, so that all that a holder wrote before it left is seen.
            let holder = self.holder(cx).await?;
            let load = || self.store.backend().load(&self.name);
            let (began, stored) = (cx.now(), self.store.persist(cx, load).await?);
            self.tell(cx, &stored, version, &mut told).await?;
            let ended = stored
                .progress
                .and_then(|it| Some((it.course.verdict?, it.outputs)));
            if let Some((verdict, outputs)) = ended.filter(|(verdict, _)| verdict.wish >= version) {
                let is_cut_short =
                    verdict.wish > version || verdict.status.phase == Phase::Interrupted;
                let later = match is_cut_short {
                    true => self.latest_wish(cx).await?.filter(|(it, _)| *it > version),
                    false => None,
                };
                match later {
                    Some((later, same)) if same.up == wish.up => version = later,
                    Some(_) => return Err(Error::overtaken()),
                    None => {
                        if !verdict.is_live {
                            let _ = cx.timeout(PARTING, self.until_let_go(cx, &holder)).await;
                        }
                        let supervisor = holder.filter(|_| verdict.is_live);
                        let summary = verdict.into_summary(outputs);
                        return Ok(Some(Summary {
                            supervisor,
                            ..summary
                        }));
                    }
                }
            } else if holder.is_none() && !wish.on_workers {
                return Ok(None);
            }
            // A stack that is slow to read is read less often.
            cx.sleep((cx.now() - began).min(PARTING)).await?;
            self.store.changed(cx, &mut seen).await?;
        }
    }

    async fn tell(
        &self,
        cx: &Cx,
        stored: &Stored,
        version: i64,
        told: &mut Told,
    ) -> Result<(), Error> {
        let Some(progress) = stored.progress.as_ref().filter(|it| it.wish >= version) else {
            return Ok(());
        };
        let run = progress.course.wished_run;
        if told.run != run {
            (told.run, told.events) = (run, 0);
        }
        let (backend, skip) = (self.store.backend(), told.events);
        let timeline = || backend.timeline_from(&self.name, run, skip);
        for event in &self.store.persist(cx, timeline).await? {
            told.events += 1;
            self.observer.iter().for_each(|observer| observer(event));
        }
        self.tell_notes(&told.notes, &stored.notes);
        told.notes.clone_from(&stored.notes);
        Ok(())
    }

    /// Tells the observer of the notes that are new.
    pub(crate) fn tell_notes(&self, earlier: &Notes, notes: &Notes) {
        if let Some(observer) = &self.note_observer {
            let changed = notes
                .iter()
                .filter(|&(path, note)| earlier.get(path) != Some(note));
            changed.for_each(|(path, note)| observer(path, note));
        }
    }

    async fn until_let_go(&self, cx: &Cx, holder: &Option<Holder>) -> Result<(), Error> {
        let mut seen = self.store.follow();
        while holder.is_some() && self.holder(cx).await? == *holder {
            self.store.changed(cx, &mut seen).await?;
        }
        Ok(())
    }

    pub(crate) async fn holder(&self, cx: &Cx) -> Result<Option<Holder>, Error> {
        let holder = || self.store.backend().holder(&self.name);
        self.store.persist(cx, holder).await
    }
}
