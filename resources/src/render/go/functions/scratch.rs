//! The methods of `scratch`, which keeps values for the rest of one render.

use super::{Returned, wrong_count};
use crate::render::go::context::Context;
use crate::render::go::value::{Map, Value};

pub(super) fn call(context: &mut Context<'_>, method: &str, arguments: &[Value]) -> Returned {
    let scratch = context.scratch.clone();
    let key_of = |name: &Value| name.bytes().and_then(|_| name.as_key());
    // The methods that end in X leave what is there.
    let set = |map: &Map, name: &Value, value: &Value| {
        if !method.ends_with('X') || map.get(&key_of(name)?).is_none() {
            map.insert(key_of(name)?, value.clone());
        }
        Ok("".into())
    };
    match (method, arguments) {
        ("Key", [name]) => Ok(scratch.get(&key_of(name)?).is_some().into()),
        ("Get", [name]) => Ok(scratch.get(&key_of(name)?).unwrap_or_default()),
        ("Set" | "SetX", [name, value]) => set(&scratch, name, value),
        ("MapSet" | "MapSetX", [name, key, value]) => {
            let map = scratch
                .get(&key_of(name)?)
                .unwrap_or_else(|| Value::map([], Value::Nil));
            scratch.insert(key_of(name)?, map.clone());
            context.note_change(map.as_map()?);
            set(map.as_map()?, key, value)
        }
        ("MapValues", [name]) => match scratch.get(&key_of(name)?) {
            Some(Value::Map(map)) => {
                let entries = map.snapshot();
                context.budget.spend(entries.len())?;
                Ok(Value::list(entries.into_iter().map(|(_, value)| value)))
            }
            _ => Ok(Value::nil_list()),
        },
        ("Key" | "Get" | "Set" | "SetX" | "MapSet" | "MapSetX" | "MapValues", _) => {
            Err(wrong_count(arguments))
        }
        _ => Err("there is no such method".into()),
    }
}
