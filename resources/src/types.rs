//! The built-in types of resource.

mod condition;
mod delay;
#[cfg(feature = "local")]
mod file;
mod handle;
#[cfg(feature = "local")]
mod local;
mod none;
mod random_string;
mod value;

use std::time::Duration;

use stepclock::Cx;

use self::condition::Condition;
#[cfg(feature = "local")]
pub use self::file::file;
use self::handle::Handle;
#[cfg(feature = "local")]
pub use self::local::local;
use crate::resource::{Site, Types};

/// The `OS::Heat::*` and `AWS::CloudFormation::*` types. They need no cargo feature.
///
/// ```
/// let types = stepclock_resources::types::standard();
/// assert!(types.schema("OS::Heat::WaitCondition").unwrap().only_waits());
/// ```
pub fn standard() -> Types {
    Types::new()
        .with(
            "AWS::CloudFormation::WaitCondition",
            Condition(Dialect::Aws),
        )
        .with(
            "AWS::CloudFormation::WaitConditionHandle",
            Handle(Dialect::Aws),
        )
        .with("OS::Heat::Delay", delay::Delay)
        .with("OS::Heat::None", none::Nothing)
        .with("OS::Heat::RandomString", random_string::RandomString)
        .with("OS::Heat::UpdateWaitConditionHandle", Handle(Dialect::Aws))
        .with("OS::Heat::Value", value::Constant)
        .with("OS::Heat::WaitCondition", Condition(Dialect::Heat))
        .with("OS::Heat::WaitConditionHandle", Handle(Dialect::Heat))
}

/// Which of two spellings of one type.
#[derive(Clone, Copy)]
enum Dialect {
    Heat,
    Aws,
}

/// What remains of `duration`, counted from when the action began. A crash does not renew it, and
/// a calendar that was set back cannot stretch it.
fn time_left(cx: &Cx, site: &Site, duration: Duration) -> Duration {
    let spent = cx.wall_time().duration_since(site.began());
    duration.saturating_sub(spent.unwrap_or_default())
}
