//! Many tasks at once, in the order of their dependencies.

mod agenda;
mod edges;
mod engine;
mod error;
mod from_graph;
mod handle;
mod id;
mod mailbox;
mod members;
mod outcome;
mod report;
mod run;
mod slot;
mod ticket;
mod wakes;

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use crate::kernel::Names;
use crate::text::Text;
use crate::{Cx, Interrupt};
use edges::Needs;
pub use error::GroupError;
pub use handle::{GroupClosed, GroupHandle, Submission};
use id::GroupId;
pub use id::TaskId;
use mailbox::Port;
pub use outcome::{Outcome, SkipCause};
pub use report::Report;
use run::Run;
use slot::{Slot, State};
pub use ticket::Ticket;

/// Runs named tasks side by side, each once those that it depends on have succeeded.
///
/// ```
/// use std::time::Duration;
/// use stepclock::{Cx, FakeClock, TaskGroup, TaskRunner};
///
/// async fn create(cx: &Cx, what: String) -> stepclock::Result<String> {
///     cx.sleep(Duration::from_secs(60)).await?;
///     Ok(what)
/// }
///
/// let report = TaskRunner::with_clock(FakeClock::new(), async |cx| {
///     let mut group = TaskGroup::new().limit(4);
///     let net = group.add("network", create(cx, "net-1".into())).id();
///     let db = group.add("database", create(cx, "db-1".into())).after([net]).id();
///     group.add_using("app", [net, db], |[net, db]| create(cx, format!("{db} in {net}")));
///     stepclock::ok(group.run(cx).await)
/// })
/// .run()?;
///
/// assert_eq!(report.to_string().lines().last(), Some("app       succeeded after 1m"));
/// assert_eq!(report.into_result()?, ["net-1", "db-1", "db-1 in net-1"]);
/// # stepclock::ok(())
/// ```
///
/// # Guarantees
///
/// - A member starts in the very step in which its last dependency succeeds. Those that become
///   ready together start in the order in which they were added.
/// - Each running member that is due gets its turn in every step, and no other is polled.
/// - No member outlives [`run`](Self::run), and each has exactly one [`Outcome`].
/// - Time and memory are linear in members and edges, and nothing recurses.
///
/// Members are `Send`, and may borrow. For a few steps of different types, plain `let` and
/// [`try_join`](Cx::try_join) need no group.
#[must_use = "a group does nothing unless it is run"]
pub struct TaskGroup<'a, T, E = Interrupt> {
    id: GroupId,
    slots: Vec<Slot<'a, T, E>>,
    names: Names,
    needs: Needs,
    settings: Settings,
    port: Option<Port<'a, T, E>>,
}

#[derive(Clone, Copy, Debug)]
struct Settings {
    limit: usize,
    on_failure: OnFailure,
    forget_submitted: bool,
}

/// What a member's failure does to the rest of its group.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnFailure {
    /// Running members are cancelled, and the rest are skipped.
    #[default]
    Cancel,
    /// Running members run on for this long, and are then cancelled. The rest are skipped.
    Drain(Duration),
    /// Members that depend on the failure, at any distance, are skipped. The rest run.
    SkipDependents,
    /// All members run, and dependencies only set their order. The exception is a member that
    /// [uses the failed member's value](TaskGroup::add_using), which is skipped.
    Continue,
    /// A budget of failures. Until this many members have failed, the group acts as with
    /// [`SkipDependents`](Self::SkipDependents). Then the running members finish, and the rest are
    /// skipped.
    StopAfterFailures(usize),
}

impl<'a, T, E> TaskGroup<'a, T, E> {
    /// An empty group with no limit, which [cancels](OnFailure::Cancel) on failure.
    pub fn new() -> Self {
        Self {
            id: GroupId::next(),
            slots: Vec::new(),
            names: Names::default(),
            needs: Needs::default(),
            settings: Settings {
                limit: usize::MAX,
                on_failure: OnFailure::default(),
                forget_submitted: false,
            },
            port: None,
        }
    }

    /// Sets how many members may run at once, counting those that are cleaning up.
    ///
    /// To limit just a part of each member's work, use a [`Semaphore`](crate::Semaphore).
    ///
    /// # Panics
    ///
    /// If `limit` is zero.
    #[track_caller]
    pub fn limit(mut self, limit: usize) -> Self {
        assert!(limit > 0, "a group's limit must be at least 1");
        self.settings.limit = limit;
        self
    }

    /// Sets what a member's failure does to the others.
    ///
    /// # Panics
    ///
    /// On `StopAfterFailures(0)`.
    #[track_caller]
    pub fn on_failure(mut self, on_failure: OnFailure) -> Self {
        assert!(
            on_failure != OnFailure::StopAfterFailures(0),
            "a group can drain only after at least 1 failure"
        );
        self.settings.on_failure = on_failure;
        self
    }

    /// Leaves [submitted](GroupHandle::submit) members out of the report, except the first failure.
    ///
    /// A group that serves for months then stays small: it keeps nothing of a member that
    /// succeeded, and a few bytes of any other. Tickets still get their outcomes.
    pub fn forget_submitted(mut self) -> Self {
        self.settings.forget_submitted = true;
        self
    }

    /// Adds a member. None of `future` runs before the group starts it.
    #[inline]
    pub fn add(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        future: impl Future<Output = Result<T, E>> + Send + 'a,
    ) -> Member<'_, 'a, T, E> {
        self.push(name.into(), State::Unstarted(slot::body(future)))
    }

    /// Adds a member that comes after `inputs`, and is made from clones of their values.
    ///
    /// # Panics
    ///
    /// As [`Member::after`] does.
    #[track_caller]
    pub fn add_using<const N: usize, F>(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        inputs: [TaskId; N],
        make: impl FnOnce([T; N]) -> F + Send + 'a,
    ) -> Member<'_, 'a, T, E>
    where
        T: Clone + Send + 'a,
        F: Future<Output = Result<T, E>> + Send + 'a,
    {
        let recipe = slot::recipe(inputs, make);
        self.push(name.into(), State::Unmade(recipe)).after(inputs)
    }

    #[inline]
    fn push(&mut self, name: Text, state: State<'a, T, E>) -> Member<'_, 'a, T, E> {
        let index = slot::index(self.slots.len());
        self.slots.push(Slot::new(state));
        self.names.push(name);
        Member { group: self, index }
    }

    /// A handle that submits work, pauses, drains and cancels while the group runs.
    ///
    /// The group does not end while a handle is left, unless it is closed, drained, interrupted,
    /// or stopped by a failure.
    pub fn handle(&mut self) -> GroupHandle<'a, T, E> {
        let port = self.port.get_or_insert_with(|| Port::new(self.id));
        GroupHandle::new(port.mailbox().clone())
    }

    /// Runs the members, and reports once all have ended or been skipped.
    ///
    /// If the caller is interrupted, so is each running member, and the rest are skipped. The
    /// report comes once they have cleaned up, within the caller's grace.
    ///
    /// # Panics
    ///
    /// A member's panic cancels the others, lets them clean up, and then continues from this call.
    #[track_caller]
    pub fn run(self, cx: &Cx) -> impl Future<Output = Report<T, E>>
    where
        E: From<Interrupt>,
    {
        Run::new(&cx.shared, self)
    }
}

impl<T, E> Default for TaskGroup<'_, T, E> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T, E> fmt::Debug for TaskGroup<'_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskGroup")
            .field("members", &self.slots.len())
            .field("settings", &self.settings)
            .finish_non_exhaustive()
    }
}

/// Sets up the member that was just added to a [`TaskGroup`].
pub struct Member<'g, 'a, T, E> {
    group: &'g mut TaskGroup<'a, T, E>,
    index: u32,
}

impl<T, E> Member<'_, '_, T, E> {
    /// Makes this member wait for `dependencies`. They were added before this member, so no cycle
    /// can form.
    ///
    /// # Panics
    ///
    /// If an id is from another group, or is that of a submitted task.
    #[inline]
    #[track_caller]
    pub fn after(self, dependencies: impl IntoIterator<Item = TaskId>) -> Self {
        let TaskGroup {
            id: group, needs, ..
        } = self.group;
        for id in dependencies {
            let Some(earlier) = group.added_before(self.index, id) else {
                group.assert_owns(id);
                panic!("an added task can depend only on tasks that were added before it");
            };
            needs.push(self.index, earlier);
        }
        self
    }

    /// Interrupts this member this long after it starts. If it then returns an error, it counts as
    /// failed, not as cancelled.
    pub fn timeout(self, timeout: Duration) -> Self {
        let scope = self.group.slots[self.index as usize].scope();
        scope.set_timeout(timeout.into());
        self
    }

    /// Sets how long its shields may go on after an interrupt, in place of the runner's grace.
    pub fn grace(self, grace: Duration) -> Self {
        let scope = self.group.slots[self.index as usize].scope();
        scope.set_grace(grace.into());
        self
    }

    /// Its id, to depend on it or to find its outcome.
    #[inline]
    pub fn id(&self) -> TaskId {
        self.group.id.added(self.index)
    }
}

impl<T, E> fmt::Debug for Member<'_, '_, T, E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Member").field(&self.id()).finish()
    }
}
