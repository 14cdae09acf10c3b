//! A request, compiled and ready to be planned or run.

use std::collections::BTreeMap;
use std::path::PathBuf;

use stepclock::Cx;
use stepclock_resources::resource::Types;

use crate::error::Error;
use crate::stack::{Scope, Stack};
use crate::state::{
    Author, ChangeOptions, Progress, Remembered, Request, RunOptions, StoredParameters,
};
use crate::store::{Store, exports};
use crate::walk::WalkOptions;

#[derive(Clone)]
pub(crate) struct Goal {
    /// That of the stored request, or 0 until that is stored.
    pub(crate) version: i64,
    /// None is `down`.
    pub(crate) up: Option<UpGoal>,
    pub(crate) options: RunOptions,
    pub(crate) change: ChangeOptions,
    pub(crate) author: Author,
    /// The [id](crate::state::PlanRecord::id) of its plan.
    pub(crate) plan_id: Option<String>,
    /// Whether it is the rollback of the stored request, which has failed.
    pub(crate) is_automatic: bool,
}

#[derive(Clone)]
pub(crate) struct UpGoal {
    pub(crate) scope: Scope,
    /// The folder of the stack file.
    pub(crate) directory: PathBuf,
    pub(crate) given: Remembered,
}

impl UpGoal {
    /// Those that were given, less the hidden ones.
    pub(crate) fn shown_parameters(&self) -> StoredParameters {
        let mut parameters = self.given.parameters.clone();
        parameters.retain(|name, _| !self.scope.stack().is_hidden(name));
        parameters
    }
}

impl Goal {
    /// `scope` is the stack of an `up`, bound to its parameters.
    pub(crate) fn new(version: i64, request: &Request, scope: Option<Scope>) -> Self {
        let up = scope.zip(request.up.as_ref()).map(|(scope, up)| UpGoal {
            scope,
            directory: up.directory.clone(),
            given: up.given.clone(),
        });
        Self {
            version,
            up,
            options: request.options,
            change: request.change.clone(),
            author: request.author.clone(),
            plan_id: request.change.plan.as_ref().map(|plan| plan.id()),
            is_automatic: false,
        }
    }

    /// Reads the files of a stored request. It takes a while for a large stack.
    pub(crate) fn compile(
        types: &Types,
        name: &str,
        version: i64,
        request: &Request,
    ) -> Result<Self, Error> {
        let mut scope = None;
        if let Some(up) = &request.up {
            let stack = Stack::from_bundle(up.sources.clone(), types)?;
            let offers = up
                .imports
                .iter()
                .map(|(name, it)| (name.clone(), Ok(it.clone())));
            scope = Some(stack.bind(name, &up.given.parameters, Some(offers.collect()))?);
        }
        Ok(Self::new(version, request, scope))
    }

    pub(crate) fn stack(&self) -> Option<&Stack> {
        self.up.as_ref().map(|up| up.scope.stack())
    }

    /// `number` is the request's own in the history. All the requests that have one plan count as the
    /// first of them, so that together they replace a resource once.
    pub(crate) fn walk_options(&self, progress: Option<&Progress>, number: u64) -> WalkOptions<'_> {
        let plan_use = progress
            .zip(self.plan_id.as_ref())
            .and_then(|(it, id)| it.version.use_of(id));
        WalkOptions {
            targets: &self.change.targets,
            replace: &self.change.replace,
            request: plan_use
                .map(|it| it.request)
                .or(self.change.first_number)
                .unwrap_or(number),
            is_rollback: self.change.rollback.is_some(),
        }
    }
}

/// Binds the stack called `name` to its parameters, and to what the others of the store export now.
pub(crate) async fn bind(
    cx: &Cx,
    store: &Store,
    name: &str,
    stack: Stack,
    parameters: BTreeMap<String, String>,
) -> Result<Scope, Error> {
    let mut offers = None;
    if stack.has_imports() {
        offers = Some(exports::offers(cx, store, name).await?);
    }
    let name = name.to_owned();
    Ok(store
        .offload(cx, move || stack.bind(&name, &parameters, offers))
        .await??)
}
