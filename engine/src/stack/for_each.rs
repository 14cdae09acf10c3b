//! `Fn::ForEach`, which is written out before anything else in its section is read.

use std::collections::HashSet;

use stepclock_resources::resource::Value;

use super::budget::Budget;
use super::compile::Compiler;
use super::dynamic_reference;
use super::node::{Entry, Node, Shape};
use super::position::Span;
use super::wording::quoted;

pub(super) const PREFIX: &str = "Fn::ForEach::";

/// The entries of a map, with its loops written out.
pub(super) struct Expanded {
    pub(super) entries: Vec<Entry<Node>>,
    /// Whether the items of a loop are not known. Its body is then there once, under the names as
    /// they are written, so that it is checked and the files that it names are read.
    pub(super) is_partial: bool,
}

/// All the loops of one template share a budget.
pub(super) fn expand(
    compiler: &mut Compiler<'_>,
    section: &[Entry<Node>],
    budget: &mut Budget,
) -> Expanded {
    let mut expander = Expander { compiler, budget };
    expander.entries(section)
}

fn has_loop(node: &Node) -> bool {
    let mut entries = node.as_map().unwrap_or_default().iter();
    entries.any(|entry| entry.key.starts_with(PREFIX)) || node.children().any(has_loop)
}

struct Expander<'a, 'b> {
    compiler: &'a mut Compiler<'b>,
    budget: &'a mut Budget,
}

impl Expander<'_, '_> {
    fn node(&mut self, node: &Node) -> Node {
        let shape = match &node.shape {
            Shape::List(items) if has_loop(node) => {
                Shape::List(items.iter().map(|it| self.node(it)).collect())
            }
            Shape::Map(entries) if has_loop(node) => {
                let expanded = self.entries(entries);
                if expanded.is_partial {
                    Shape::Scalar(Value::UNKNOWN)
                } else {
                    Shape::Map(expanded.entries.into())
                }
            }
            other => other.clone(),
        };
        Node { shape, ..*node }
    }

    fn entries(&mut self, written: &[Entry<Node>]) -> Expanded {
        let mut expanded = Expanded {
            entries: Vec::with_capacity(written.len()),
            is_partial: false,
        };
        let mut has_loops = false;
        for entry in written {
            if entry.key.starts_with(PREFIX) {
                has_loops = true;
                expanded.is_partial |= self.write_out(entry, &mut expanded).is_none();
            } else {
                expanded.entries.push(Entry {
                    key: entry.key.clone(),
                    span: entry.span,
                    value: self.node(&entry.value),
                });
            }
        }
        if has_loops {
            self.remove_repeated(&mut expanded.entries);
        }
        expanded
    }

    /// `None` if its items are not known, or a mistake has been reported.
    fn write_out(&mut self, entry: &Entry<Node>, into: &mut Expanded) -> Option<()> {
        self.pay(0, entry.span)?;
        let Some([identifier, collection, body]) = entry.value.as_list() else {
            let message = "Fn::ForEach takes [IDENTIFIER, LIST, {KEY: VALUE}]";
            self.compiler.report().error(entry.value.span, message);
            return None;
        };
        let identifier = identifier.text("the identifier of a loop", self.compiler.report())?;
        let fragment = body.entries("the body of a loop", self.compiler.report());
        let items = self.items(collection);
        let copies = match &items {
            Some(items) => items.iter().map(Some).collect(),
            None => vec![None],
        };
        self.pay(copies.len().saturating_mul(body.weight()), entry.span)?;
        if items.is_none() {
            // The copy has gaps, and a `get_file` or an import may be in one of them.
            self.compiler.apart(&without_loops(body));
        }
        for item in copies {
            let substitution = Substitution::new(&identifier, item);
            self.pay(substitution.added_bytes(body), entry.span)?;
            let copy = Vec::from_iter(fragment.iter().map(|it| substitution.entry(it)));
            let inner = self.entries(&copy);
            into.entries.extend(inner.entries);
            into.is_partial |= inner.is_partial;
        }
        items.map(drop)
    }

    fn items(&mut self, collection: &Node) -> Option<Vec<String>> {
        let collection = self.compiler.constant(collection);
        let mut items = Vec::new();
        for node in collection.items("the collection of a loop", self.compiler.report()) {
            let item = self
                .compiler
                .constant(node)
                .text("an item of a loop", self.compiler.report())?;
            // It is put into the template, where it must stay text.
            if let Some(mark) = ["${", dynamic_reference::START]
                .into_iter()
                .find(|it| item.contains(it))
            {
                self.compiler
                    .report()
                    .error(node.span, format!("an item of a loop cannot hold {mark}"));
                return None;
            }
            items.push(item);
        }
        collection.as_list().map(|_| items)
    }

    fn pay(&mut self, bytes: usize, span: Span) -> Option<()> {
        if let Err(excess) = self.budget.spend(1, bytes) {
            self.compiler.report().stop(Some(span), excess.message());
            return None;
        }
        Some(())
    }

    fn remove_repeated(&mut self, entries: &mut Vec<Entry<Node>>) {
        let mut seen = HashSet::new();
        entries.retain(|entry| {
            let is_new = seen.insert(entry.key.clone());
            if !is_new {
                let message = format!("a loop makes the key {} a second time", quoted(&entry.key));
                self.compiler.report().error(entry.span, message);
            }
            is_new
        });
    }
}

/// A list of the values in a body, in which no key is that of a loop.
fn without_loops(body: &Node) -> Node {
    if !has_loop(body) {
        return body.clone();
    }
    let shape = Shape::List(body.children().map(without_loops).collect());
    Node { shape, ..*body }
}

/// Puts one item in place of a loop's identifier.
struct Substitution<'a> {
    identifier: &'a str,
    /// `${ID}`, and `&{ID}`, which stands for only the letters and digits of the item.
    marks: [String; 2],
    /// None if it is not known. Whatever is made from it is then unknown too.
    item: Option<&'a String>,
}

impl<'a> Substitution<'a> {
    fn new(identifier: &'a str, item: Option<&'a String>) -> Self {
        Self {
            identifier,
            marks: [format!("${{{identifier}}}"), format!("&{{{identifier}}}")],
            item,
        }
    }

    fn uses(&self, text: &str) -> usize {
        self.marks
            .iter()
            .map(|mark| text.matches(mark).count())
            .sum()
    }

    /// The most that a copy of `node` can have, beside its own weight.
    fn added_bytes(&self, node: &Node) -> usize {
        let keys = node.as_map().unwrap_or_default().iter().map(|it| &*it.key);
        let texts = keys.chain(node.as_scalar().and_then(Value::as_str));
        let uses: usize = texts
            .map(|text| self.uses(text) + usize::from(text == self.identifier))
            .sum();
        let own = uses.saturating_mul(self.item.map_or(0, String::len));
        node.children()
            .map(|it| self.added_bytes(it))
            .fold(own, usize::saturating_add)
    }

    fn text(&self, text: &str) -> Option<String> {
        let item = self.item?;
        let [whole, stripped] = &self.marks;
        let letters: String = item.chars().filter(char::is_ascii_alphanumeric).collect();
        Some(text.replace(stripped, &letters).replace(whole, item))
    }

    fn entry(&self, entry: &Entry<Node>) -> Entry<Node> {
        let key = (self.uses(&entry.key) > 0)
            .then(|| self.text(&entry.key))
            .flatten();
        Entry {
            key: key.map_or_else(|| entry.key.clone(), Into::into),
            span: entry.span,
            value: self.node(&entry.value),
        }
    }

    fn node(&self, node: &Node) -> Node {
        let scalar = |text: Option<String>| Shape::Scalar(text.map_or(Value::UNKNOWN, Value::from));
        let shape = match &node.shape {
            Shape::Scalar(value) => match value.as_str().filter(|text| self.uses(text) > 0) {
                Some(text) => scalar(self.text(text)),
                None => Shape::Scalar(value.clone()),
            },
            Shape::List(items) => Shape::List(items.iter().map(|it| self.node(it)).collect()),
            Shape::Map(entries) if self.is_reference(entries) => scalar(self.item.cloned()),
            Shape::Map(entries)
                if self.item.is_none() && entries.iter().any(|it| self.uses(&it.key) > 0) =>
            {
                scalar(None)
            }
            Shape::Map(entries) => Shape::Map(entries.iter().map(|it| self.entry(it)).collect()),
        };
        Node { shape, ..*node }
    }

    /// Whether they are `{Ref: ID}`.
    fn is_reference(&self, entries: &[Entry<Node>]) -> bool {
        matches!(entries, [only] if *only.key == *"Ref" && only.value.as_scalar().and_then(Value::as_str) == Some(self.identifier))
    }
}
