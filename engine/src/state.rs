//! The records that a store keeps of a stack. Their serde forms are the stored format, so a key
//! keeps its spelling even where the field has another name.

pub(crate) mod delete_order;
mod event;
mod holder;
mod hook;
mod instance;
mod instances;
mod listen;
pub(crate) mod path;
mod progress;
mod request;
mod secrets;
mod status;
mod summary;
mod timestamp;

pub use self::event::Event;
pub(crate) use self::event::StoredEvent;
pub use self::holder::Holder;
pub(crate) use self::holder::{Role, host_name, shown_holder};
pub(crate) use self::hook::{Hook, PendingHook};
pub use self::instance::Resolution;
pub(crate) use self::instance::{Followup, Inputs, Instance, InstanceId, Placement, Stamp};
pub(crate) use self::instances::Instances;
pub use self::listen::Listen;
pub(crate) use self::progress::{Endpoint, Progress, RunResult};
pub use self::request::Remembered;
pub(crate) use self::request::{Command, Request, RunOptions, UpRequest};
pub(crate) use self::secrets::Secrets;
pub use self::status::{Action, Phase, Status};
pub use self::summary::{RunOutcome, Summary};
pub(crate) use self::summary::{Tally, masked_outputs};
pub(crate) use self::timestamp::Timestamp;
