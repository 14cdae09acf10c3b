//! Turns a panic in a type's own code into a reason, so that it fails one resource and no process.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

pub(super) fn catch<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(call)).map_err(|panic| describe(&*panic))
}

pub(super) fn describe(panic: &(dyn Any + Send)) -> String {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| panic.downcast_ref::<&str>().copied());
    format!("the type panicked: {}", text.unwrap_or("no message"))
}
