//! Calling a type's actions as the engine would.

use serde_json::Value as Json;
use stepclock::Cx;

use super::TestSite;
use crate::resource::host::{restored, stored, typed};
use crate::resource::{
    Attempt, Map, Previous, Property, Recovered, Resource, ResourceError, Site, Updated, Value,
};

impl TestSite {
    /// Creates the resource from `props`, as a stack file would give them.
    ///
    /// # Errors
    ///
    /// If they do not fit the schema, or the create fails.
    pub async fn create<R: Resource>(
        &self,
        cx: &Cx,
        resource: &R,
        props: &Json,
    ) -> Result<R::State, ResourceError> {
        let props = self.intend(resource, props)?;
        self.double.lock().applied = None;
        let site = self.site(cx, Attempt::First);
        self.complete(resource.create(cx, &site, typed(&props)?).await?)
    }

    /// Changes the created resource to `props`. The type is not asked about a change of a property
    /// that is not [in place](Property::in_place).
    ///
    /// # Errors
    ///
    /// If they do not fit the schema, nothing has been created, or the update fails.
    pub async fn update<R: Resource>(
        &self,
        cx: &Cx,
        resource: &R,
        props: &Json,
    ) -> Result<Updated<R::State>, ResourceError> {
        let props = self.intend(resource, props)?;
        let site = self.site(cx, Attempt::First);
        self.change(cx, &site, resource, &props).await
    }

    /// Goes on with a create or an update that was cut short, as the next run would: it recovers,
    /// and acts again if the answer is to redo.
    ///
    /// # Errors
    ///
    /// If either fails, or the outcome is [unknown](ResourceError::is_unknown).
    pub async fn resume<R: Resource>(
        &self,
        cx: &Cx,
        resource: &R,
        props: &Json,
        after: Attempt,
    ) -> Result<R::State, ResourceError> {
        let props = self.intend(resource, props)?;
        let site = self.site(cx, after);
        let is_update = self.double.lock().applied.is_some();
        match resource.recover(cx, &site, typed(&props)?).await? {
            Recovered::Done(state) => self.complete(state),
            Recovered::Redo if is_update => {
                in_place(self.change(cx, &site, resource, &props).await?)
            }
            Recovered::Redo => self.complete(resource.create(cx, &site, typed(&props)?).await?),
            Recovered::Unknown(reason) => Err(ResourceError::unknown(reason)),
        }
    }

    /// Deletes the resource, or what an unfinished create left of it.
    ///
    /// # Errors
    ///
    /// If no create has been begun, or the delete fails.
    pub async fn delete<R: Resource>(&self, cx: &Cx, resource: &R) -> Result<(), ResourceError> {
        self.delete_as(cx, resource, Attempt::First).await
    }

    /// Supervises a resource that has this state.
    ///
    /// # Errors
    ///
    /// If `props` do not fit the schema, the resource fails, or the task is interrupted.
    pub async fn supervise<R: Resource>(
        &self,
        cx: &Cx,
        resource: &R,
        props: &Json,
        state: R::State,
    ) -> Result<(), ResourceError> {
        let (site, props) = (self.site(cx, Attempt::First), coerce(resource, props)?);
        resource.supervise(cx, &site, props, state).await
    }

    pub(super) async fn delete_as<R: Resource>(
        &self,
        cx: &Cx,
        resource: &R,
        attempt: Attempt,
    ) -> Result<(), ResourceError> {
        let props = typed(
            &self
                .double
                .lock()
                .intended
                .clone()
                .ok_or_else(not_created)?,
        )?;
        let state = self.double.lock().state.clone().map(restored).transpose()?;
        resource
            .delete(cx, &self.site(cx, attempt), props, state)
            .await
    }

    pub(super) fn last_state<R: Resource>(&self) -> Result<R::State, ResourceError> {
        restored(self.double.lock().state.clone().ok_or_else(not_created)?)
    }

    async fn change<R: Resource>(
        &self,
        cx: &Cx,
        site: &Site,
        resource: &R,
        props: &Map,
    ) -> Result<Updated<R::State>, ResourceError> {
        let old = self.double.lock().applied.clone().ok_or_else(not_created)?;
        let replaces =
            |it: &Property| !it.is_in_place() && old.get(it.name()) != props.get(it.name());
        let updated = if resource.schema().properties().iter().any(replaces) {
            Updated::Replace
        } else {
            let previous = Previous::new(typed(&old)?, self.last_state::<R>()?);
            resource.update(cx, site, typed(props)?, previous).await?
        };
        match updated {
            Updated::InPlace(state) => self.complete(state).map(Updated::InPlace),
            Updated::Replace => {
                self.double.lock().intended = Some(old);
                Ok(Updated::Replace)
            }
        }
    }

    fn intend<R: Resource>(&self, resource: &R, props: &Json) -> Result<Map, ResourceError> {
        let props = coerced(resource, props)?;
        self.double.lock().intended = Some(props.clone());
        Ok(props)
    }

    fn complete<S: serde::Serialize>(&self, state: S) -> Result<S, ResourceError> {
        let json = stored(&state)?;
        let memory = &mut *self.double.lock();
        (memory.state, memory.assignment.last_checkpoint) = (Some(json), None);
        memory.applied.clone_from(&memory.intended);
        Ok(state)
    }
}

/// Makes a type's [`Props`](Resource::Props) from properties as a stack file would give them.
///
/// # Errors
///
/// If they do not fit the schema, or the schema does not fit `Props`.
pub fn coerce<R: Resource>(resource: &R, props: &Json) -> Result<R::Props, ResourceError> {
    typed(&coerced(resource, props)?)
}

fn coerced<R: Resource>(resource: &R, props: &Json) -> Result<Map, ResourceError> {
    let props = Value::from(props.clone());
    let props = props.as_map();
    let props = props.ok_or_else(|| ResourceError::new("properties must be a map"))?;
    resource.schema().coerce(props).map_err(|mismatches| {
        let each: Vec<_> = mismatches.iter().map(ToString::to_string).collect();
        ResourceError::new(each.join("; "))
    })
}

pub(super) fn in_place<S>(updated: Updated<S>) -> Result<S, ResourceError> {
    match updated {
        Updated::InPlace(state) => Ok(state),
        Updated::Replace => Err(ResourceError::new(
            "the change needs a new resource, and a TestSite has only one",
        )),
    }
}

fn not_created() -> ResourceError {
    ResourceError::new("this TestSite has not created the resource")
}
