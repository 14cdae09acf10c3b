//! What the functions of one pass over a template share.

use std::collections::HashMap;
use std::rc::Rc;

use regex_automata::meta::Regex;

use super::budget::Budget;
use super::value::{Map, Value};
use crate::render::inputs::Key;
use crate::render::pattern;
use crate::render::reads::Reads;

pub(super) struct Context<'a> {
    pub(super) reads: &'a mut Reads,
    pub(super) budget: Budget,
    pub(super) scratch: Rc<Map>,
    /// Each input as a value, so that a call in a loop does not convert it again.
    pub(super) inputs: HashMap<Key, Value>,
    patterns: HashMap<String, Rc<Regex>>,
    /// The maps that have been changed in place.
    changed: Vec<Rc<Map>>,
}

impl<'a> Context<'a> {
    pub(super) fn new(reads: &'a mut Reads) -> Self {
        Self {
            reads,
            budget: Budget::new(),
            scratch: Map::new([], Value::Nil),
            inputs: HashMap::new(),
            patterns: HashMap::new(),
            changed: Vec::new(),
        }
    }

    pub(super) fn pattern(&mut self, written: &str) -> Result<Rc<Regex>, String> {
        if let Some(known) = self.patterns.get(written) {
            return Ok(known.clone());
        }
        let compiled = Rc::new(pattern::compile(written)?);
        self.budget.spend(compiled.memory_usage() / 16)?;
        self.patterns.insert(written.to_owned(), compiled.clone());
        Ok(compiled)
    }

    pub(super) fn note_change(&mut self, map: &Rc<Map>) {
        self.changed.push(map.clone());
    }
}

/// A map that contains itself would otherwise never be freed.
impl Drop for Context<'_> {
    fn drop(&mut self) {
        for map in &self.changed {
            drop(map.entries.take());
        }
    }
}
