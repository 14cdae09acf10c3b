//! `repeat`, and the substitution that it shares with groups.

use std::borrow::Cow;
use std::collections::BTreeSet;

use stepclock_resources::resource::{Data, Map, Value};

use super::argument::{Argument, Stop, gather};
use super::strings::SEARCHED_PER_BYTE;
use crate::stack::budget::{Budget, Excess};

/// Whether the keys of maps take part in a substitution.
#[derive(Clone, Copy, PartialEq)]
pub(in crate::stack) enum Keys {
    Replaced,
    Kept,
}

pub(super) fn repeat(all: Argument<'_>, budget: &mut Budget) -> Result<Value, Stop> {
    let [for_each, template] = all.named(["for_each", "template"], &["permutations"])?;
    let permute = all
        .get("permutations")
        .map_or(Ok(true), Argument::boolean)?;
    let loops = for_each.map()?;
    if loops.is_empty() || loops.contains_key("") {
        return Err(for_each.bad("for_each needs a placeholder for each list".to_owned()));
    }
    let lists = gather(loops.values().map(|list| items(for_each.part(list))))?;
    let lengths = lists.iter().map(Vec::len);
    let count = if permute {
        lengths.fold(1, usize::saturating_mul)
    } else {
        // As in Heat, null has no items, and may stand beside a list of any length.
        let given = loops
            .values()
            .zip(lengths.clone())
            .filter(|(list, _)| !list.is_null());
        if BTreeSet::from_iter(given.map(|(_, length)| length)).len() > 1 {
            let message = "without permutations, the lists must be of one length";
            return Err(for_each.bad(message.to_owned()));
        }
        lengths.min().unwrap_or(0)
    };
    budget.spend(count.saturating_mul(lists.len()), 0)?;
    let copies = (0..count).map(|number| {
        let mut stride = count;
        let chosen = lists.iter().map(|list| {
            stride = if permute { stride / list.len() } else { 1 };
            &list[number / stride % list.len()]
        });
        let pairs: Vec<_> = loops.keys().zip(chosen).collect();
        Ok(substitute(template.value, &pairs, Keys::Replaced, budget)?)
    });
    copies.collect()
}

/// The scalars of a list, or the keys of a map.
fn items(list: Argument<'_>) -> Result<Vec<Value>, Stop> {
    if let Some(map) = list.value.as_map() {
        let key = |key| Value::from(key).secret_if(list.value.is_secret());
        return Ok(map.keys().map(key).collect());
    }
    let scalar = |item: &Value| list.part(item).text().map(|_| item.clone());
    gather(list.list()?.iter().map(scalar))
}

/// A copy of `value` with each placeholder in its strings replaced by a scalar, one after another.
pub(in crate::stack) fn substitute(
    value: &Value,
    pairs: &[(&str, &Value)],
    keys: Keys,
    budget: &mut Budget,
) -> Result<Value, Excess> {
    budget.spend(1, 0)?;
    let mut secret = value.is_secret();
    let copy = match value.data() {
        Data::String(text) => match replaced(text, pairs, &mut secret, budget)? {
            Cow::Borrowed(_) => value.clone(),
            Cow::Owned(text) => text.into(),
        },
        Data::List(items) => {
            let copies = items
                .iter()
                .map(|item| substitute(item, pairs, keys, budget));
            copies.collect::<Result<_, _>>()?
        }
        Data::Map(map) => {
            let for_keys = if keys == Keys::Replaced { pairs } else { &[] };
            let mut copy = Map::new();
            for (key, value) in map.iter() {
                let key = replaced(key, for_keys, &mut secret, budget)?;
                copy.insert(key, substitute(value, pairs, keys, budget)?);
            }
            copy.into()
        }
        _ => value.clone(),
    };
    Ok(copy.secret_if(secret))
}

fn replaced<'a>(
    text: &'a str,
    pairs: &[(&str, &Value)],
    secret: &mut bool,
    budget: &mut Budget,
) -> Result<Cow<'a, str>, Excess> {
    budget.spend(0, text.len())?;
    let mut text = Cow::Borrowed(text);
    for (placeholder, value) in pairs {
        budget.spend(0, 1 + text.len() / SEARCHED_PER_BYTE)?;
        let count = text.matches(placeholder).count();
        if count > 0 {
            let new = value.text().unwrap_or_default();
            budget.spend(0, count.saturating_mul(new.len()))?;
            text = text.replace(placeholder, &new).into();
            *secret |= value.is_secret();
        }
    }
    Ok(text)
}
