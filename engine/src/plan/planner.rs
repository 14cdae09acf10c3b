//! Walks a stack as a run would, with a visitor that only records.

use std::collections::{BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use stepclock::Cx;
use stepclock_resources::resource::{Types, Value};

use super::deletes::add_deletes;
use super::recorder::{Purpose, Recorded, Recorder};
use super::{Change, Plan};
use crate::call::{Queries, Sites};
use crate::checks::Checks;
use crate::error::Error;
use crate::goal::{Goal, UpGoal};
use crate::journal::StoredStack;
use crate::signals::{Mailboxes, NO_LISTENER};
use crate::stack::{Exports, suggestion};
use crate::state::path::is_within;
use crate::state::{
    Command, Followup, Instance, InstanceCommand, Instances, Listen, PlanRecord, StateVersion,
};
use crate::store::{Cursor, Store, exports};
use crate::sync::lock;
use crate::walk::{
    Inspection, LiveSet, MoveSearch, Moves, ScopeValues, Visitor, WalkOptions, Walker,
};

/// How many reasons a refusal lists.
const LISTED_REFUSALS: usize = 10;

/// What a run for `goal` would do, unless it would be refused.
pub(crate) async fn plan(
    cx: &Cx,
    store: &Store,
    types: &Types,
    stack: &str,
    goal: &Goal,
) -> Result<Plan, Error> {
    if let Some(progress) = store.progress(cx, stack).await? {
        let old = &progress.exports;
        Box::pin(check_exports(cx, store, types, stack, goal, old)).await?;
    }
    let directory = goal.up.as_ref().map(|up| up.directory.clone());
    let planner = Planner::load(cx, store, types, stack, goal, directory).await?;
    planner.walk(cx, None).await
}

/// Refuses a run for `goal` if it would exceed its plan, delete what is protected, or the like. It
/// changes nothing, and most goals need no walk for it.
pub(crate) async fn check(
    cx: &Cx,
    store: &Store,
    types: &Types,
    stack: &str,
    goal: &Goal,
) -> Result<(), Error> {
    let progress = store.progress(cx, stack).await?;
    if let Some(progress) = &progress {
        let old = &progress.exports;
        Box::pin(check_exports(cx, store, types, stack, goal, old)).await?;
    }
    let change = &goal.change;
    let inspection = if change.plan.is_some() {
        Inspection::Preview
    } else if change.rollback.is_some() {
        Inspection::Inputs
    } else {
        let names_resources = !change.targets.is_empty() || !change.replace.is_empty();
        let has_keys = goal
            .stack()
            .is_some_and(|it| it.has_moves() || it.has_protection() || it.has_restrictions());
        let has_protection = progress.is_some_and(|it| it.has_protection);
        if !names_resources && !has_keys && !has_protection {
            return Ok(());
        }
        Inspection::Skip
    };
    let mut directory = None;
    if let Some(up) = &goal.up {
        directory = Some(store.workplace(cx, stack, up.directory.clone()).await?);
    }
    let planner = Planner::load(cx, store, types, stack, goal, directory).await?;
    Box::pin(planner.walk(cx, Some(inspection))).await.map(drop)
}

/// Refuses a run for `goal` if it can be foreseen to change an export that another stack imports.
/// `old` has the stack's exports as they are stored.
pub(crate) async fn check_exports(
    cx: &Cx,
    store: &Store,
    types: &Types,
    stack: &str,
    goal: &Goal,
    old: &Exports,
) -> Result<(), Error> {
    if old.is_empty() {
        return Ok(());
    }
    let mut new = Exports::default();
    if let Some(up) = &goal.up {
        let directory = store.workplace(cx, stack, up.directory.clone()).await?;
        let load = || Planner::load(cx, store, types, stack, goal, Some(directory.clone()));
        let (certain, recorded) = load()
            .await?
            .foresee_exports(cx, up, Purpose::Check(Inspection::Inputs))
            .await?;
        // The check at the end of the run comes too late for what is deleted before that.
        let purpose = Purpose::Exports(&recorded.deleted_early);
        let (likely, _) = load().await?.foresee_exports(cx, up, purpose).await?;
        new = likely.where_certain(&certain, old);
    }
    exports::check_change(cx, store, stack, old, &new).await
}

struct Planner<'a> {
    types: &'a Types,
    goal: &'a Goal,
    stored: StoredStack,
    mailboxes: Arc<Mailboxes>,
    queries: Queries,
    /// That of the state as it is, or of the one that the goal's plan was made for.
    key: String,
}

impl<'a> Planner<'a> {
    /// Reads the state, and gives it the changes that a run makes first.
    async fn load(
        cx: &Cx,
        store: &Store,
        types: &'a Types,
        stack: &str,
        goal: &'a Goal,
        directory: Option<PathBuf>,
    ) -> Result<Self, Error> {
        let mut stored = StoredStack::load(cx, store, stack).await?;
        let key = state_key(&stored, stack, goal)?;
        let incoming = cx
            .io(store.backend().incoming(stack, Cursor::ENTRIES))
            .await??;
        let listen = goal.up.as_ref().and_then(|up| up.given.listen.as_ref());
        let mailboxes = Arc::new(Mailboxes::new(
            &stored.handles,
            &url_prefix(&stored, listen),
            0,
        ));
        mailboxes.deliver(incoming.entries);
        for (_, command) in &incoming.commands {
            let Command::Instance(command) = command else {
                continue;
            };
            apply_command(&mut stored.instances, command);
        }

        let sites = Sites::new(store, stack, directory.unwrap_or_default());
        if let Some(up) = &goal.up {
            let last = sites.last_directory(stored.progress.as_ref());
            for row in sites.pinned(&stored.instances, &last, &up.directory) {
                stored.instances.set(&row.id.clone(), Some(Arc::new(row)));
            }
        }
        Ok(Self {
            types,
            goal,
            stored,
            queries: Queries::new(sites, mailboxes.clone()),
            mailboxes,
            key,
        })
    }

    fn options(&self) -> WalkOptions<'a> {
        let progress = self.stored.progress.as_ref();
        self.goal
            .walk_options(progress, progress.map_or(0, |it| it.history.number()) + 1)
    }

    /// The exports after a run of the whole stack, whatever the goal's targets are.
    async fn foresee_exports(
        mut self,
        cx: &Cx,
        up: &UpGoal,
        purpose: Purpose<'_>,
    ) -> Result<(Exports, Recorded), Error> {
        let options = WalkOptions {
            targets: &[],
            ..self.options()
        };
        let moves = Box::pin(self.find_moves(cx, up, options)).await?;
        let moved = moves.apply(self.types, &mut self.stored.instances, 0);
        self.mailboxes.carry(&moved);
        let checks = Checks::default();
        let live_set = Mutex::new(LiveSet::empty_stack());
        let secrets = self.stored.secrets();
        let recorder = Recorder::new(self.stored.instances, secrets, &live_set, &checks, purpose);
        let walker = Walker {
            types: self.types,
            queries: &self.queries,
            live_set: &live_set,
            options,
            visitor: &recorder,
        };
        let (recorded, values) = record(cx, &walker, up).await?;
        Ok((values.exports(&up.scope), recorded))
    }

    /// With an inspection, the plan is only good for being checked.
    async fn walk(mut self, cx: &Cx, inspection: Option<Inspection>) -> Result<Plan, Error> {
        let goal = self.goal;
        if let Some((up, progress)) = goal.up.as_ref().zip(self.stored.progress.as_ref())
            && let Some(reason) = up.scope.immutables().refuse_after(&progress.immutables)
        {
            return Err(Error::Refused(reason));
        }
        let options = self.options();
        let secrets = self.stored.secrets();
        let mut moves = Moves::default();
        if let Some(up) = &goal.up {
            moves = Box::pin(self.find_moves(cx, up, options)).await?;
        }
        let moved = moves.apply(self.types, &mut self.stored.instances, 0);
        self.mailboxes.carry(&moved);
        let old_paths =
            HashMap::from_iter(moved.into_iter().map(|(old, new)| (new.path, old.path)));

        let checks = Checks::new(goal, self.key.clone());
        let live_set = Mutex::new(LiveSet::empty_stack());
        let purpose = inspection.map_or(Purpose::Show(&self.key), Purpose::Check);
        let recorder = Recorder::new(self.stored.instances, secrets, &live_set, &checks, purpose);
        let walker = Walker {
            types: self.types,
            queries: &self.queries,
            live_set: &live_set,
            options,
            visitor: &recorder,
        };
        let (mut recorded, values) = match &goal.up {
            Some(up) => record(cx, &walker, up).await?,
            None => Default::default(),
        };
        let outputs = goal.up.iter().flat_map(|up| up.scope.outputs(&values));
        let outputs = outputs
            .map(|(name, value)| (name, value.unwrap_or(Value::UNKNOWN)))
            .collect();
        let mut instances = recorder.instances();
        // The steps show that protection is new. The deletes are held to it.
        for id in moves.newly_protected(&instances) {
            let row = instances.get(&id).map(|row| {
                let mut row = Instance::clone(row);
                row.placement.protect = true;
                Arc::new(row)
            });
            instances.set(&id, row);
        }
        note_moves(&mut recorded, &old_paths, &checks);
        add_deletes(
            &mut recorded,
            &lock(&live_set),
            &instances,
            &checks,
            !options.targets.is_empty(),
        );
        refuse_unknown_names(&recorded, options, &instances)?;
        if options.is_rollback {
            refuse_unknown_outcomes(&mut recorded, &instances);
        }
        if !recorded.refusals.is_empty() {
            return Err(refusal(&recorded.refusals));
        }
        Ok(Plan {
            steps: recorded.steps,
            outputs,
            record: plan_record(goal, self.queries.sites().stack(), &self.key),
        })
    }

    async fn find_moves(
        &self,
        cx: &Cx,
        up: &UpGoal,
        options: WalkOptions<'_>,
    ) -> Result<Moves, Error> {
        let spent = self
            .stored
            .progress
            .as_ref()
            .map(|it| it.spent_moves.clone());
        let search = MoveSearch {
            types: self.types,
            queries: &self.queries,
            scope: &up.scope,
            options,
            back_to: self.goal.change.rollback.as_ref().and_then(|it| it.to),
            spent: spent.unwrap_or_default(),
        };
        if !search.may_find(&self.stored.instances) {
            return Ok(Moves::default());
        }
        let moves = search.run(cx, self.stored.instances.clone()).await?;
        if let Some(refusal) = moves.refusal {
            return Err(Error::Refused(refusal));
        }
        Ok(moves)
    }
}

/// Walks the stack, and gives the values of the resources at its top too.
async fn record(
    cx: &Cx,
    walker: &Walker<'_, Recorder<'_>>,
    up: &UpGoal,
) -> Result<(Recorded, ScopeValues), Error> {
    loop {
        let values = ScopeValues::default();
        if walker.walk(cx, &up.scope, &values).await.is_err() {
            return Err(walker.visitor.take_error(cx));
        }
        // A run walks again after a signal is withdrawn, and so does its plan.
        if let Some(recorded) = walker.visitor.take_steps() {
            return Ok((recorded, values));
        }
    }
}

/// The key of the state as it is. If the goal has a plan, it is that of the state that the plan was
/// made for, which only the plan's own runs may have changed since.
fn state_key(stored: &StoredStack, stack: &str, goal: &Goal) -> Result<String, Error> {
    let unchanged = StateVersion::default();
    let version = stored
        .progress
        .as_ref()
        .map_or(&unchanged, |it| &it.version);
    let Some((plan, id)) = goal.change.plan.as_ref().zip(goal.plan_id.as_ref()) else {
        return Ok(version.key(&stored.instances));
    };
    let key = version
        .use_of(id)
        .map_or_else(|| version.key(&stored.instances), |it| it.key.clone());
    let problem = if plan.stack != stack {
        format!(
            "the plan is for the stack {:?}, and this is {stack:?}",
            plan.stack
        )
    } else if plan.down != goal.up.is_none() {
        format!(
            "the plan is for `{}`",
            if plan.down { "down" } else { "up" }
        )
    } else if !plan.is_for(&key) {
        "the stack has changed since the plan was made, or the plan is for another state; make a new one".into()
    } else {
        return Ok(key);
    };
    Err(Error::Refused(problem))
}

fn plan_record(goal: &Goal, stack: &str, key: &str) -> PlanRecord {
    PlanRecord {
        down: goal.up.is_none(),
        targets: goal.change.targets.clone(),
        replace: goal.change.replace.clone(),
        parameters: goal
            .up
            .as_ref()
            .map(UpGoal::shown_parameters)
            .unwrap_or_default(),
        ..PlanRecord::new(stack, key)
    }
}

fn note_moves(recorded: &mut Recorded, old_paths: &HashMap<String, String>, checks: &Checks<'_>) {
    for step in &mut recorded.steps {
        let Some(old) = old_paths.get(&step.resource) else {
            continue;
        };
        if step.change == Change::Keep {
            step.change = Change::Move;
        }
        step.remark(&format!("it was {old}"));
        step.saved.moved_from = Some(old.clone());
        if let Some(reason) = checks.moved(old, &step.resource) {
            recorded.refusals.push((step.resource.clone(), reason));
        }
    }
}

/// Each target, and each resource to replace, has to be in the stack or about to leave it.
fn refuse_unknown_names(
    recorded: &Recorded,
    options: WalkOptions<'_>,
    instances: &Instances,
) -> Result<(), Error> {
    let steps = || recorded.steps.iter();
    let has_step = |name: &String| {
        steps().any(|it| {
            it.resource == *name
                || (it.change == Change::Undecided && is_within(name, &it.resource))
        })
    };
    // The target of a request that is rolled back may be new with that request.
    let mut named = options
        .targets
        .iter()
        .chain(options.replace)
        .filter(|_| !options.is_rollback);
    let Some(name) = named.find(|name| !has_step(name)) else {
        return Ok(());
    };
    if !options.targets.contains(name)
        && !options.targets.is_empty()
        && instances.latest(name).is_some()
    {
        return Err(Error::Refused(format!(
            "{name:?} is to be replaced, and is not among the targets"
        )));
    }
    let known = steps()
        .map(|it| it.resource.as_str())
        .chain(instances.iter().map(|it| it.id.path.as_str()));
    let known = BTreeSet::from_iter(known.filter(|it| it != name));
    Err(Error::Refused(format!(
        "the stack has no resource {name:?}{}",
        suggestion(name, known)
    )))
}

fn refuse_unknown_outcomes(recorded: &mut Recorded, instances: &Instances) {
    for row in instances
        .iter()
        .filter(|row| row.followup() == Some(Followup::Resolve))
    {
        recorded
            .refusals
            .push((row.id.path.clone(), row.reason().to_owned()));
    }
}

fn refusal(refusals: &[(String, String)]) -> Error {
    let listed = refusals.iter().take(LISTED_REFUSALS);
    let mut lines = Vec::from_iter(listed.map(|(path, reason)| format!("{path}: {reason}")));
    if refusals.len() > LISTED_REFUSALS {
        lines.push(format!("and {} more", refusals.len() - LISTED_REFUSALS));
    }
    Error::Refused(lines.join("\n"))
}

/// The start of the handles' URLs. With other options for the listener, it is not known yet.
fn url_prefix(stored: &StoredStack, listen: Option<&Listen>) -> String {
    let endpoint = stored.progress.as_ref().and_then(|it| it.endpoint.as_ref());
    let endpoint = endpoint.filter(|last| listen.is_none_or(|listen| last.options == *listen));
    endpoint.map_or(NO_LISTENER, |last| &last.prefix).to_owned()
}

/// A run first applies each `resolve` that is still stored.
fn apply_command(instances: &mut Instances, command: &InstanceCommand) {
    if let Some(row) = instances.get(&command.instance)
        && command.resolves(row)
    {
        let resolved = Instance::clone(row).resolved(command.resolution);
        instances.set(&command.instance, resolved.map(Arc::new));
    }
}
