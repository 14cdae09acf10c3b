//! What stands for a resource that has an `external_id`. Nothing is made, changed or deleted.

use serde::{Deserialize, Serialize};
use stepclock::Cx;
use stepclock_resources::resource::{self, Property, Resource, ResourceError, Schema, Site, Types};

use super::properties::not_empty;
use super::template::{Kind, Leaf};

pub(crate) const TYPE: &str = "Stepclock::External";
pub(super) const ID: &str = "external_id";

struct External;

#[derive(Deserialize, Serialize)]
struct Id {
    external_id: String,
}

impl Resource for External {
    type Props = Id;
    type State = Id;

    fn schema(&self) -> Schema {
        let id = Property::new(ID, resource::Kind::String, "Its reference.").check(not_empty);
        Schema::new("A resource that something else has made.")
            .property(id.required())
            .reference(ID)
            .pure()
    }

    async fn create(&self, _: &Cx, _: &Site, id: Id) -> Result<Id, ResourceError> {
        Ok(id)
    }
}

/// The types that an engine runs with.
pub(crate) fn with_external(types: Types) -> Types {
    types.with(TYPE, External)
}

/// It has no attributes, since nobody can be asked for them, unless those of its type are all null.
pub(super) fn in_place_of(kind: &Kind) -> Kind {
    let schema = External.schema();
    Kind::Leaf(
        Leaf {
            name: TYPE.to_owned(),
            schema: if kind.is_open() {
                schema.accepts_anything()
            } else {
                schema
            },
        }
        .into(),
    )
}
