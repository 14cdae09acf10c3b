//! Reads the first document of a YAML text.

use std::collections::HashMap;

use granit_parser::{Event, Parser, StrInput};

use super::scalar::resolve;
use crate::render::go::budget::deeper;
use crate::render::go::functions::Returned;
use crate::render::go::value::{Map, Value};
use crate::render::reads::{FUEL, out_of_fuel};

struct Reader<'a> {
    parser: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Value>,
    /// How many entries have been copied by merges.
    merged: u64,
}

pub(in crate::render::go) fn parse(text: &str) -> Returned {
    let options = granit_parser::options! { emit_comments: false };
    let mut reader = Reader {
        parser: Parser::new_from_str_with_options(text, options),
        anchors: HashMap::new(),
        merged: 0,
    };
    loop {
        match reader.next()? {
            Event::StreamStart { .. } | Event::DocumentStart { .. } => {}
            Event::StreamEnd { .. } => return Ok(Value::Nil),
            event => return reader.value(event, 0),
        }
    }
}

impl<'a> Reader<'a> {
    fn next(&mut self) -> Result<Event<'a>, String> {
        match self.parser.next() {
            Some(Ok((event, _))) => Ok(event),
            Some(Err(error)) => Err(format!("it is not YAML: {error}")),
            None => Err("it is not YAML: it ends too soon".into()),
        }
    }

    fn value(&mut self, event: Event<'a>, depth: usize) -> Returned {
        let (value, anchor) = match event {
            Event::Alias { anchor_id, .. } => {
                return self
                    .anchors
                    .get(&anchor_id)
                    .cloned()
                    .ok_or_else(|| "an alias is inside its own anchor".into());
            }
            Event::Scalar {
                value,
                style,
                tag,
                anchor_id,
                ..
            } => {
                let text = if style.is_omitted() { "" } else { &*value };
                let is_typed = tag.as_deref().map_or(style.is_plain(), |tag| {
                    matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                });
                (
                    if is_typed { resolve(text) } else { text.into() },
                    anchor_id,
                )
            }
            Event::SequenceStart { anchor_id, .. } => (self.list(deeper(depth)?)?, anchor_id),
            Event::MappingStart { anchor_id, .. } => (self.map(deeper(depth)?)?, anchor_id),
            _ => return Ok(Value::Nil),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn list(&mut self, depth: usize) -> Returned {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd { .. } => return Ok(Value::list(items)),
                event => items.push(self.value(event, depth)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Returned {
        let map = Map::new([], Value::Nil);
        loop {
            let event = self.next()?;
            let is_merge = match &event {
                Event::MappingEnd { .. } => return Ok(Value::Map(map)),
                Event::Scalar { value, style, .. } => style.is_plain() && value == "<<",
                _ => false,
            };
            let key = self.value(event, depth)?;
            let event = self.next()?;
            let value = self.value(event, depth)?;
            if is_merge {
                self.merge(&map, &value)?;
            } else {
                map.insert(key.as_key()?, value);
            }
        }
    }

    /// Of a list of maps, the earlier ones win.
    fn merge(&mut self, map: &Map, value: &Value) -> Result<(), String> {
        let others = value.items().unwrap_or(std::slice::from_ref(value));
        for other in others.iter().rev() {
            for (key, item) in other.as_map()?.snapshot() {
                self.merged += 1;
                map.insert(key, item);
            }
            if self.merged > FUEL {
                return Err(out_of_fuel());
            }
        }
        Ok(())
    }
}
