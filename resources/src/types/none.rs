//! `OS::Heat::None`.

use serde::de::IgnoredAny;
use stepclock::Cx;

use crate::resource::{Previous, Resource, ResourceError, Schema, Site, Updated};

pub(super) struct Nothing;

impl Resource for Nothing {
    type Props = IgnoredAny;
    type State = ();

    fn schema(&self) -> Schema {
        Schema::new("Does nothing. It takes any properties, and every attribute is null.")
            .accepts_anything()
            .pure()
    }

    async fn create(&self, _: &Cx, _: &Site, _: IgnoredAny) -> Result<(), ResourceError> {
        Ok(())
    }

    async fn update(
        &self,
        _: &Cx,
        _: &Site,
        _: IgnoredAny,
        _: Previous<IgnoredAny, ()>,
    ) -> Result<Updated<()>, ResourceError> {
        Ok(Updated::InPlace(()))
    }
}
