//! Arithmetic, and reading numbers. `subtract 2 5` is 3, so that the 5 can be piped.

use std::str::FromStr;

use super::Function::{self, One, Two};
use super::Returned;
use crate::render::go::value::Value;

pub(super) fn find(name: &str) -> Option<Function> {
    Some(match name {
        "add" => Two(|right, left| compute(left, right, |a, b| Some(a + b), |a, b| a + b)),
        "subtract" => Two(|right, left| compute(left, right, |a, b| Some(a - b), |a, b| a - b)),
        "multiply" => {
            Two(|right, left| compute(left, right, |a, b| Some(a.wrapping_mul(b)), |a, b| a * b))
        }
        "divide" => Two(|right, left| compute(left, right, i128::checked_div, |a, b| a / b)),
        "modulo" => Two(|right, left| {
            left.integer().and(right.integer())?;
            compute(left, right, i128::checked_rem, |a, b| a % b)
        }),
        "minimum" => {
            Two(|right, left| Ok(if is_less(left, right)? { left } else { right }.clone()))
        }
        "maximum" => {
            Two(|right, left| Ok(if is_less(right, left)? { left } else { right }.clone()))
        }
        "parseInt" => One(|text| parse(text.bytes()?, "an integer").map(Value::Int)),
        "parseUint" => One(|text| parse(text.bytes()?, "an integer from 0 up").map(Value::Uint)),
        "parseFloat" => One(|text| parse(text.bytes()?, "a number").map(Value::Float)),
        "parseBool" => One(|text| match &*text.text()? {
            "1" | "t" | "T" | "true" | "TRUE" | "True" => Ok(true.into()),
            "" | "0" | "f" | "F" | "false" | "FALSE" | "False" => Ok(false.into()),
            other => Err(format!("{other:?} is neither true nor false")),
        }),
        _ => return None,
    })
}

/// An empty text is zero.
pub(super) fn parse<T: FromStr + Default>(bytes: &[u8], kind: &str) -> Result<T, String> {
    match &*String::from_utf8_lossy(bytes) {
        "" => Ok(T::default()),
        text => text.parse().map_err(|_| format!("{text:?} is not {kind}")),
    }
}

fn exact(value: &Value) -> Option<i128> {
    match *value {
        Value::Int(number) => Some(number.into()),
        Value::Uint(number) => Some(number.into()),
        _ => None,
    }
}

fn float(value: &Value) -> Result<f64, String> {
    match *value {
        Value::Float(number) => Ok(number),
        _ => exact(value)
            .map(|it| it as f64)
            .ok_or_else(|| value.mismatch("a number")),
    }
}

fn is_less(left: &Value, right: &Value) -> Result<bool, String> {
    match exact(left).zip(exact(right)) {
        Some((left, right)) => Ok(left < right),
        None => Ok(float(left)? < float(right)?),
    }
}

/// An integer wraps round at 64 bits, as in Go.
fn compute(
    left: &Value,
    right: &Value,
    on_integers: fn(i128, i128) -> Option<i128>,
    on_floats: fn(f64, f64) -> f64,
) -> Returned {
    let Some((first, second)) = exact(left).zip(exact(right)) else {
        return Ok(Value::Float(on_floats(float(left)?, float(right)?)));
    };
    let result = on_integers(first, second).ok_or("it divides by zero")?;
    Ok(match (left, right) {
        (Value::Uint(_), Value::Uint(_)) => Value::Uint(result as u64),
        _ => Value::Int(result as i64),
    })
}
