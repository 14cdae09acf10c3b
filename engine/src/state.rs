//! The records that a store keeps of a stack. Their serde forms are the stored format, so a key
//! keeps its spelling even where the field has another name.

pub(crate) mod delete_order;
mod event;
mod history;
mod holder;
mod hook;
mod instance;
mod instances;
mod listen;
mod log_names;
pub(crate) mod path;
mod progress;
mod request;
mod saved_plan;
mod secrets;
mod status;
mod summary;
mod timestamp;
mod version;

pub use self::event::Event;
pub(crate) use self::event::{StepDetail, StoredEvent};
pub use self::history::RequestKind;
pub(crate) use self::history::{
    HistoryRecord, HistoryState, InputDigests, RequestEnd, StoredParameters,
};
pub use self::holder::Holder;
pub(crate) use self::holder::{Role, host_name, shown_holder};
pub(crate) use self::hook::{Hook, PendingHook};
pub use self::instance::Resolution;
pub(crate) use self::instance::{
    Followup, FormerPath, Inputs, Instance, InstanceId, Placement, Stamp,
};
pub(crate) use self::instances::Instances;
pub use self::listen::Listen;
pub(crate) use self::log_names::LogNames;
pub(crate) use self::progress::{AutoRollback, Endpoint, Progress, RunResult};
pub use self::request::Remembered;
pub(crate) use self::request::{
    Author, ChangeOptions, Command, InstanceCommand, Request, RollbackTarget, RunOptions, UpRequest,
};
pub(crate) use self::saved_plan::{Allows, Pins, PlanRecord, SavedStep, json_pointer};
pub(crate) use self::secrets::Secrets;
pub use self::status::{Action, Phase, Status};
pub use self::summary::{RunOutcome, Summary};
pub(crate) use self::summary::{Tally, masked_outputs};
pub(crate) use self::timestamp::Timestamp;
pub(crate) use self::version::{PlanUse, StateVersion};
