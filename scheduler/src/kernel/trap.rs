//! The test kit's way to act on a task at chosen yield points.

use std::any::{Any, TypeId, type_name};
use std::panic::Location;
use std::sync::{Arc, Mutex};

use crate::random::Random;
use crate::sync::lock;
use crate::time::Span;

/// Numbers the yield points that a task passes, and acts at those that its plan names.
pub(crate) struct Trap {
    /// The number of a passage, and what to do there.
    plan: Vec<(usize, Action)>,
    errors: Vec<ErrorSource>,
    /// Each call is delayed by a random time of up to this.
    delays: Option<(Random, Span)>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    passages: Vec<Passage>,
    /// The passage at which the task was stopped, until the kit has acted on that.
    stopped_at: Option<usize>,
}

/// What a yield point must do instead of going on as usual.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Action {
    /// Stay pending until the step ends, so that the kit can interrupt the task between steps.
    Stop,
    /// Make the call, and never give its answer.
    LoseAnswer,
    /// Give an error, and do not make the call.
    FailBefore,
    /// Make the call, and give an error.
    FailAfter,
}

/// One moment at which the kit can act.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Passage {
    pub(crate) location: &'static Location<'static>,
    pub(crate) moment: Moment,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Moment {
    /// A sleep, a tick or a `wait` begins.
    Start,
    /// An `io` begins, or a `try_io` with this type of error.
    Call(Option<ErrorType>),
    /// The future inside a `wait` or `io` has been polled, so its effect may be half done.
    Midway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ErrorType {
    id: TypeId,
    pub(crate) name: &'static str,
}

impl ErrorType {
    pub(crate) fn of<E: 'static>() -> Self {
        Self {
            id: TypeId::of::<E>(),
            name: type_name::<E>(),
        }
    }
}

/// Makes the errors of one type that failing calls give.
#[derive(Clone)]
pub(crate) struct ErrorSource {
    pub(crate) error_type: ErrorType,
    make: Arc<dyn Fn() -> Box<dyn Any> + Send + Sync>,
}

impl ErrorSource {
    pub(crate) fn new<E: 'static>(make: impl Fn() -> E + Send + Sync + 'static) -> Self {
        Self {
            error_type: ErrorType::of::<E>(),
            make: Arc::new(move || Box::new(make())),
        }
    }
}

impl Action {
    pub(crate) fn applies_at(self, moment: Moment) -> bool {
        match self {
            Self::Stop => true,
            Self::LoseAnswer => matches!(moment, Moment::Call(_)),
            Self::FailBefore | Self::FailAfter => matches!(moment, Moment::Call(Some(_))),
        }
    }
}

impl Trap {
    pub(crate) fn new(
        plan: Vec<(usize, Action)>,
        errors: Vec<ErrorSource>,
        delays: Option<(Random, Span)>,
    ) -> Self {
        Self {
            plan,
            errors,
            delays,
            state: Mutex::default(),
        }
    }

    /// Records a passage, and says what to do there. Once the task has been stopped, every other
    /// yield point of that step stops too, and is not recorded.
    #[cold]
    pub(crate) fn pass(&self, passage: Passage) -> Option<Action> {
        let mut state = lock(&self.state);
        if state.stopped_at.is_some() {
            return Some(Action::Stop);
        }
        let number = state.passages.len();
        state.passages.push(passage);
        let &(_, action) = self.plan.iter().find(|(at, _)| *at == number)?;
        if action == Action::Stop {
            state.stopped_at = Some(number);
        }
        action.applies_at(passage.moment).then_some(action)
    }

    /// How long the next call takes to arrive, if calls are delayed.
    pub(crate) fn next_delay(&self) -> Option<Span> {
        let (random, longest) = self.delays.as_ref()?;
        Some(Span::from_nanos(random.below(longest.nanos())))
    }

    /// An error for a failing call, if the test has supplied that type.
    pub(crate) fn error<E: 'static>(&self) -> Option<E> {
        let wanted = ErrorType::of::<E>();
        let source = self.errors.iter().find(|s| s.error_type == wanted)?;
        (source.make)().downcast().ok().map(|error| *error)
    }

    pub(crate) fn has_stopped(&self) -> bool {
        lock(&self.state).stopped_at.is_some()
    }

    /// Lets yield points go on, and gives the passage at which the task was stopped, if it was.
    pub(crate) fn release(&self) -> Option<usize> {
        lock(&self.state).stopped_at.take()
    }

    pub(crate) fn take_passages(&self) -> Vec<Passage> {
        std::mem::take(&mut lock(&self.state).passages)
    }
}
