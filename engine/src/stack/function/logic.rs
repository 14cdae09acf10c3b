//! The functions that give true or false.

use stepclock_resources::resource::{Data, Value};

use super::argument::{Argument, Stop, gather};
use crate::stack::scalar;

/// `or` if `decisive` is true, and `and` if it is false.
pub(super) fn decide(all: Argument<'_>, decisive: bool) -> Result<Value, Stop> {
    let ([first, second], rest) = all.positional(usize::MAX)?;
    let terms = gather(
        [first, second]
            .into_iter()
            .chain(rest)
            .map(Argument::boolean),
    )?;
    Ok((terms.contains(&decisive) == decisive).into())
}

pub(super) fn equals(all: Argument<'_>) -> Result<Value, Stop> {
    let ([left, right], _) = all.positional(0)?;
    if !all.value.is_fully_known() {
        return Err(Stop::Unknown);
    }
    Ok(equal(left.value, right.value).into())
}

/// A string equals a number or a boolean that is written the same: `"1.10"` and `1.10`.
pub(in crate::stack) fn equal(left: &Value, right: &Value) -> bool {
    match (left.data(), right.data()) {
        (Data::List(left), Data::List(right)) => {
            left.len() == right.len() && left.iter().zip(&**right).all(|(a, b)| equal(a, b))
        }
        (Data::Map(left), Data::Map(right)) => {
            let matched = |(key, value)| right.get(key).is_some_and(|other| equal(value, other));
            left.len() == right.len() && left.iter().all(matched)
        }
        (Data::Number(a), Data::Number(b)) if a.is_f64() || b.is_f64() => a.as_f64() == b.as_f64(),
        (Data::String(_), Data::Bool(_)) => equal(right, left),
        (Data::Bool(flag), Data::String(text)) => {
            scalar::plain(text, false).as_bool() == Some(*flag)
        }
        (Data::String(_), Data::Number(_)) | (Data::Number(_), Data::String(_)) => {
            left.text() == right.text()
        }
        _ => left == right,
    }
}
