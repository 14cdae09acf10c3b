//! `up` and `down`: storing what is wanted, and then running it or following whoever does.

use std::mem::take;

use stepclock::Cx;

use crate::clear_failures::clear_failures;
use crate::holder::Role;
use crate::listen::Listen;
use crate::request::{Down, Up};
use crate::run::{Goal, hold};
use crate::stack::Scope;
use crate::store::{Wanted, Wish};
use crate::summary::Summary;
use crate::terms::{Stay, Terms};
use crate::{Engine, Error, Holder};

impl Engine {
    /// Creates, updates, replaces and deletes resources until the stack is as `up` has it. Then it
    /// stops the services that it has started.
    ///
    /// If the stack has a supervisor, that one does the work and keeps its services.
    ///
    /// # Errors
    ///
    /// See [`Error`]. A resource that fails is in the summary.
    pub async fn up(&self, cx: &Cx, up: Up) -> Result<Summary, Error> {
        let (scope, terms, listen) = (self.bind(cx, &up).await?, up.terms, up.given.listen.clone());
        self.pursue(cx, up.into_wish(), Some(scope), listen, terms)
            .await
    }

    /// As [`up`](Self::up), but if the stack is then live, it stays as its supervisor: it looks
    /// after the live resources, and runs what other processes ask for.
    ///
    /// An interrupt ends it, and it stops the services in reverse order within the runner's grace.
    /// It ends too once the stack is no longer live. The summary is that of the latest request.
    ///
    /// # Errors
    ///
    /// As for `up`.
    pub async fn supervise(&self, cx: &Cx, mut up: Up) -> Result<Summary, Error> {
        up.terms.stay = Stay::Supervisor;
        self.up(cx, up).await
    }

    /// Deletes every resource, each after those that need it. It needs only what is stored.
    ///
    /// # Errors
    ///
    /// As for [`up`](Self::up).
    pub async fn down(&self, cx: &Cx, down: Down) -> Result<Summary, Error> {
        let wish = Wish {
            up: None,
            pace: down.pace,
            on_workers: down.on_workers,
        };
        self.pursue(cx, wish, None, None, Terms::default()).await
    }

    async fn pursue(
        &self,
        cx: &Cx,
        mut wish: Wish,
        scope: Option<Scope>,
        listen: Option<Listen>,
        terms: Terms,
    ) -> Result<Summary, Error> {
        let role = match terms.stay {
            Stay::Once => Role::OneShot,
            _ => Role::Supervisor,
        };
        // Once, however often the request has to be stored.
        let mut may_clear = wish.up.is_some();
        let lease = loop {
            let holder = match wish.on_workers {
                true => self.holder_among_workers(cx).await?,
                false => match self.take(cx, role).await? {
                    Ok(lease) => break lease,
                    Err(holder) => Some(holder),
                },
            };
            if let Some(holder) = holder {
                if !self.takes_wishes(cx, &holder, &wish).await? {
                    return Err(self.held(holder));
                }
                wish.on_workers = holder.is_worker();
            }
            if take(&mut may_clear) {
                clear_failures(cx, &self.store, &self.name).await?;
            }
            let followed = cx.timeout(terms.timeout, self.hand_over(cx, &wish));
            if let Some(summary) = Box::pin(followed).await? {
                return Ok(summary);
            }
        };
        let stored = async {
            if self.store.cluster().is_ok() {
                self.check_home(&self.load(cx).await?)?;
            }
            if may_clear {
                clear_failures(cx, &self.store, &self.name).await?;
            }
            self.wish(cx, &wish).await
        };
        let version = match Box::pin(stored).await {
            Ok(version) => version,
            Err(error) => return self.give_back(cx, lease, error).await,
        };
        let goal = Goal {
            version,
            up: scope.zip(wish.up.map(|up| up.directory)),
            pace: wish.pace,
        };
        let summary = hold(cx, self, lease, Some(goal), listen, terms).await?;
        summary.ok_or_else(|| match cx.interrupt() {
            Some(interrupt) => interrupt.into(),
            None => Error::Refused("the run ended without a result".into()),
        })
    }

    /// Stores what is wanted for the workers of a shared database, and does not wait for them.
    ///
    /// # Errors
    ///
    /// As for [`up`](Self::up), and [`Error::Refused`] if the store has no workers.
    pub async fn submit(&self, cx: &Cx, up: Up) -> Result<(), Error> {
        self.bind(cx, &up).await?;
        self.holder_among_workers(cx).await?;
        clear_failures(cx, &self.store, &self.name).await?;
        self.wish(cx, &up.on_workers(true).into_wish())
            .await
            .map(drop)
    }

    /// The worker that holds the stack, if any does.
    async fn holder_among_workers(&self, cx: &Cx) -> Result<Option<Holder>, Error> {
        self.store.cluster()?;
        match self.holder(cx).await? {
            Some(other) if !other.is_worker() => Err(self.held(other)),
            worker => Ok(worker),
        }
    }

    fn held(&self, holder: Holder) -> Error {
        let stack = self.name.clone();
        Error::Held { stack, holder }
    }
}

impl Up {
    fn into_wish(self) -> Wish {
        Wish {
            up: Some(Wanted {
                sources: self.stack.bundle().clone(),
                directory: self.directory,
                given: self.given,
            }),
            pace: self.pace,
            on_workers: self.on_workers,
        }
    }
}
