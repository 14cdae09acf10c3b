//! `OS::Heat::RandomString`.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use stepclock::Cx;

use crate::resource::{
    Attribute, Kind, Map, Mismatch, Property, Resource, ResourceError, Schema, Site, Value,
};

const MAX_LENGTH: f64 = 512.0;

/// Whether a character is in a class.
type Test = fn(&char) -> bool;

const CLASSES: [(&str, Test); 7] = [
    ("lettersdigits", char::is_ascii_alphanumeric),
    ("letters", char::is_ascii_alphabetic),
    ("lowercase", char::is_ascii_lowercase),
    ("uppercase", char::is_ascii_uppercase),
    ("digits", char::is_ascii_digit),
    ("hexdigits", |c| matches!(c, '0'..='9' | 'A'..='F')),
    ("octdigits", |c| matches!(c, '0'..='7')),
];

pub(super) struct RandomString;

#[derive(Deserialize)]
pub(super) struct Props {
    length: usize,
    #[serde(default)]
    character_classes: Vec<Rule>,
    #[serde(default)]
    character_sequences: Vec<Rule>,
}

/// So many characters at least, from a class or a sequence.
#[derive(Deserialize)]
struct Rule {
    class: Option<String>,
    sequence: Option<String>,
    min: usize,
}

#[derive(Deserialize, Serialize)]
pub(super) struct State {
    value: String,
}

impl Resource for RandomString {
    type Props = Props;
    type State = State;

    fn schema(&self) -> Schema {
        let classes = Kind::choice(CLASSES.map(|(name, _)| name));
        let rules = |name, source: Property, description| {
            let min = Property::new("min", Kind::Integer, "How many of them at least.");
            let rule = Kind::Object(vec![source, min.default(1).range(1.0, MAX_LENGTH)]);
            Property::new(name, Kind::list(rule), description)
        };
        let class = Property::new("class", classes.clone(), "A class.").default(CLASSES[0].0);
        let sequence = Property::new("sequence", Kind::String, "Some characters.").required();
        let sequence = sequence.check(|value| match value.as_str() {
            Some("") => Err("must have at least one character".into()),
            _ => Ok(()),
        });
        let length = Property::new("length", Kind::Integer, "How many characters.");
        let by_class = "The classes to draw from. The default is letters and digits.";
        let value = Attribute::new("value", "The string. It is the reference too.").secret();
        Schema::new("Makes a random string once, and keeps it.")
            .property(length.default(32).range(1.0, MAX_LENGTH))
            .property(rules("character_classes", class, by_class))
            .property(rules(
                "character_sequences",
                sequence,
                "More characters to draw from.",
            ))
            .property(Property::new(
                "sequence",
                classes,
                "The old way to name one class.",
            ))
            .property(Property::new(
                "salt",
                Kind::String,
                "Change it to get a new string.",
            ))
            .refine(complete_rules)
            .reference(value.clone())
            .attribute(value)
            .pure()
    }

    async fn create(&self, _: &Cx, site: &Site, props: Props) -> Result<State, ResourceError> {
        let (mut chosen, mut pool) = (Vec::new(), BTreeSet::new());
        for rule in props
            .character_classes
            .iter()
            .chain(&props.character_sequences)
        {
            let alphabet = rule.alphabet();
            draw(site, &alphabet, rule.min, &mut chosen)?;
            pool.extend(alphabet);
        }
        draw(
            site,
            &pool,
            props.length.saturating_sub(chosen.len()),
            &mut chosen,
        )?;
        for last in (1..chosen.len()).rev() {
            chosen.swap(last, below(site, last + 1)?);
        }
        let value = chosen.into_iter().collect();
        Ok(State { value })
    }
}

impl Rule {
    fn alphabet(&self) -> BTreeSet<char> {
        match CLASSES
            .iter()
            .find(|(name, _)| self.class.as_deref() == Some(name))
        {
            Some((_, is_member)) => ('0'..='z').filter(is_member).collect(),
            None => self.sequence.iter().flat_map(|text| text.chars()).collect(),
        }
    }
}

/// Folds the old `sequence` and the default into the classes, and checks that the rules fit.
fn complete_rules(props: &mut Map) -> Result<(), Mismatch> {
    let list = |props: &Map, name| props.get(name).and_then(Value::as_list).map(<[_]>::to_vec);
    let given = list(props, "character_classes");
    let default = given.is_none().then(|| CLASSES[0].0.into());
    let extra = props.remove("sequence").or(default);
    let extra = extra.map(|class| Map::from_iter([("class", class), ("min", 1.into())]).into());
    let classes: Vec<_> = given.into_iter().flatten().chain(extra).collect();
    let sequences = list(props, "character_sequences").unwrap_or_default();

    let mins = classes.iter().chain(&sequences);
    let needed: u64 = mins
        .filter_map(|rule| rule.as_map()?.get("min")?.as_u64())
        .sum();
    props.insert("character_classes", classes.into());
    if needed == 0 {
        return Err(Mismatch::new("leaves no characters to draw from").under("character_classes"));
    }
    if props.get("length").and_then(Value::as_u64) < Some(needed) {
        let message = format!("must be at least {needed}, the sum of the minimums");
        return Err(Mismatch::new(message).under("length"));
    }
    Ok(())
}

fn draw(
    site: &Site,
    alphabet: &BTreeSet<char>,
    count: usize,
    chosen: &mut Vec<char>,
) -> Result<(), ResourceError> {
    let alphabet = Vec::from_iter(alphabet);
    for _ in 0..count {
        chosen.extend(alphabet.get(below(site, alphabet.len())?).copied());
    }
    Ok(())
}

/// Scaling 64 bits leaves a bias below one part in 2^43, even for all of Unicode.
fn below(site: &Site, bound: usize) -> Result<usize, ResourceError> {
    let mut bytes = [0; 8];
    site.fill_random(&mut bytes)?;
    Ok(((u128::from(u64::from_le_bytes(bytes)) * bound as u128) >> 64) as usize)
}
