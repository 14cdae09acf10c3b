//! From YAML or JSON to a tree, with aliases, merge keys and short tags worked out.

use std::collections::HashMap;

use granit_parser::{ErrorKind, Event, Parser, ScanError, StrInput, Tag};
use stepclock_resources::resource::Value;

use super::limits::{self, in_mib};
use super::node::{Entry, Node, Shape};
use super::position::Span;
use super::report::Report;
use super::scalar;
use super::wording::quoted;

/// A node, and what it would cost with its aliases written out.
#[derive(Clone)]
struct Measured {
    node: Node,
    weight: usize,
    height: usize,
}

/// Each method gives `None` once it has reported an error after which nothing can be read.
struct Builder<'a> {
    text: &'a str,
    parser: Parser<'a, StrInput<'a>>,
    file: Span,
    json: bool,
    anchors: HashMap<usize, Measured>,
    aliased: &'a mut usize,
    report: &'a mut Report,
}

/// Reads the one document in `text`. `aliased` sums the weight that aliases add.
pub(super) fn parse(
    text: &str,
    file: Span,
    aliased: &mut usize,
    report: &mut Report,
) -> Option<Node> {
    let options = granit_parser::options! { emit_comments: false };
    let mut builder = Builder {
        text,
        parser: Parser::new_from_str_with_options(text, options),
        file,
        json: is_json(text),
        anchors: HashMap::new(),
        aliased,
        report,
    };
    builder.document()
}

pub(super) fn is_json(text: &str) -> bool {
    text.trim_start().starts_with('{')
}

impl<'a> Builder<'a> {
    fn document(&mut self) -> Option<Node> {
        let mut root = Node::scalar(self.file, Value::NULL);
        loop {
            match self.next()? {
                (Event::StreamEnd { .. }, _) => return Some(root),
                (event, span) if event.is_node() => {
                    let node = self.node(event, span, 0)?.node;
                    if root.is_null() {
                        root = node;
                    } else if !node.is_null() {
                        return self.stop(span, "a second document starts here; a file holds one");
                    }
                }
                _ => {}
            }
        }
    }

    fn next(&mut self) -> Option<(Event<'a>, Span)> {
        match self.parser.next_event() {
            Some(Ok((event, span))) => {
                let bytes = span.byte_range().unwrap_or_default();
                let tag = span.tag_start().and_then(|start| start.byte_offset());
                let start = tag.unwrap_or(bytes.start);
                Some((event, self.file.moved_to(start..bytes.end)))
            }
            Some(Err(error)) => self.syntax_error(&error),
            None => self.stop(self.file, "the file ends too early"),
        }
    }

    fn syntax_error<T>(&mut self, error: &ScanError) -> Option<T> {
        let by_character = || Some(self.text.char_indices().nth(error.marker().index())?.0);
        let place = error.marker().byte_offset().or_else(by_character);
        let place = place.unwrap_or(self.text.len());
        // The parser may stumble a line or two after the cause.
        let read = &self.text[..self.text.ceil_char_boundary(place + 1)];
        let recent = |is_cause: fn(&str) -> bool| read.lines().rev().take(3).any(is_cause);
        let advice = match error.kind() {
            _ if recent(|line| {
                line.contains(":\u{a0}") || line.trim_start_matches(' ').starts_with('\u{a0}')
            }) =>
            {
                "; there is a no-break space here or just above, where a plain one is needed"
            }
            _ if recent(|line| {
                ["//", "/*"]
                    .iter()
                    .any(|mark| line.trim().starts_with(mark))
            }) =>
            {
                "; a comment starts with #, not with // or /*"
            }
            ErrorKind::TabNotAllowed | ErrorKind::TabInBlockIndentation => "; indent with spaces",
            ErrorKind::UnknownAnchor => "; quote text that starts with *",
            ErrorKind::UnexpectedCharacter { .. } if read.ends_with('`') => {
                "; remove the Markdown fence, or quote text that starts with `"
            }
            ErrorKind::UnexpectedCharacter { .. } => "; quote text that starts with it",
            _ => "",
        };
        let format = if self.json { "JSON" } else { "YAML" };
        let message = format!("this is not valid {format}: {}{advice}", error.info());
        self.stop(self.file.moved_to(place..place), &message)
    }

    fn stop<T>(&mut self, span: Span, message: &str) -> Option<T> {
        self.report.error(span, message);
        None
    }

    fn within_depth(&mut self, span: Span, depth: usize) -> Option<()> {
        if depth > limits::DEPTH {
            let limit = limits::DEPTH;
            return self.stop(
                span,
                &format!("lists and maps are nested more than {limit} deep"),
            );
        }
        Some(())
    }

    fn node(&mut self, event: Event<'a>, span: Span, depth: usize) -> Option<Measured> {
        self.within_depth(span, depth)?;
        let mut measured = match &event {
            Event::Alias { anchor_id, .. } => return self.alias(*anchor_id, span, depth),
            Event::SequenceStart { .. } => self.list(span, depth)?,
            Event::MappingStart { .. } => self.map(span, depth)?,
            Event::Scalar {
                value, style, tag, ..
            } => {
                let text = if style.is_omitted() { "" } else { &**value };
                let typed = match tag.as_deref() {
                    None => style.is_plain(),
                    Some(tag) => {
                        matches!(tag.core_suffix(), Some("int" | "float" | "bool" | "null"))
                    }
                };
                let value = if typed {
                    scalar::plain(text, self.json)
                } else {
                    text.into()
                };
                Measured {
                    node: Node::scalar(span, value),
                    weight: limits::ITEM_WEIGHT + text.len(),
                    height: 0,
                }
            }
            _ => return self.stop(span, "a value is missing here"),
        };
        if let Some(tag) = event.tag().filter(|tag| tag.core_suffix().is_none()) {
            measured.node = self.tagged(tag, measured.node);
            measured.height += 1;
        }
        if let Some(anchor) = event.anchor_id() {
            self.anchors.insert(anchor, measured.clone());
        }
        Some(measured)
    }

    fn alias(&mut self, anchor: usize, span: Span, depth: usize) -> Option<Measured> {
        let Some(measured) = self.anchors.get(&anchor).cloned() else {
            return self.stop(span, "this alias is inside its own anchor");
        };
        self.within_depth(span, depth + measured.height)?;
        *self.aliased += measured.weight;
        if *self.aliased > limits::ALIAS_WEIGHT {
            let limit = in_mib(limits::ALIAS_WEIGHT);
            return self.stop(span, &format!("aliases expand to more than {limit}"));
        }
        Some(measured)
    }

    /// The nodes up to the end of a list or a map, in a list.
    fn children(&mut self, start: Span, depth: usize) -> Option<(Vec<Node>, Measured)> {
        let (mut nodes, mut weight, mut height) = (Vec::new(), limits::ITEM_WEIGHT, 0);
        loop {
            let (event, span) = self.next()?;
            if matches!(event, Event::SequenceEnd { .. } | Event::MappingEnd { .. }) {
                let node = Node::scalar(start.through(span), Value::NULL);
                return Some((
                    nodes,
                    Measured {
                        node,
                        weight,
                        height,
                    },
                ));
            }
            let child = self.node(event, span, depth + 1)?;
            weight += child.weight;
            height = height.max(child.height + 1);
            nodes.push(child.node);
        }
    }

    fn list(&mut self, start: Span, depth: usize) -> Option<Measured> {
        let (items, mut list) = self.children(start, depth)?;
        list.node.shape = Shape::List(items.into());
        Some(list)
    }

    fn map(&mut self, start: Span, depth: usize) -> Option<Measured> {
        let (nodes, mut map) = self.children(start, depth)?;
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut seen = HashMap::new();
        for [key, value] in nodes.as_chunks().0 {
            let Some(text) = key.as_scalar().and_then(Value::text) else {
                key.refuse("a key", "plain text", self.report);
                continue;
            };
            if text == "<<" && !self.json {
                for source in value.one_or_many() {
                    merged.extend(source.entries("what << merges", self.report));
                }
            } else if let Some(&first) = seen.get(&text) {
                let name = quoted(&text);
                if is_same(first, value) {
                    self.report.warn(
                        key.span,
                        format!("the key {name} is repeated, with the same value"),
                    );
                } else {
                    self.report.error(
                        key.span,
                        format!("duplicate key {name}; remove or rename one"),
                    );
                }
            } else {
                seen.insert(text.clone(), value);
                entries.push(Entry {
                    key: text.into(),
                    span: key.span,
                    value: value.clone(),
                });
            }
        }
        merged.retain(|entry| seen.insert((*entry.key).into(), &entry.value).is_none());
        map.node.shape = Shape::Map(merged.into_iter().cloned().chain(entries).collect());
        Some(map)
    }

    /// `!Join x` is short for `{Fn::Join: x}`.
    fn tagged(&mut self, tag: &Tag, value: Node) -> Node {
        let span = value.span;
        let key = match (tag.handle(), tag.suffix()) {
            ("!", name @ ("Ref" | "Condition")) => name.into(),
            ("!", name) if !name.is_empty() => format!("Fn::{name}").into(),
            _ => {
                let feature = format!("the tag {}", quoted(&tag.original()));
                self.report.unsupported(span, &feature);
                return value;
            }
        };
        let shape = Shape::Map([Entry { key, span, value }].into());
        Node { span, shape }
    }
}

/// Scalars must be spelled the same too, since either may turn out to be text.
fn is_same(left: &Node, right: &Node) -> bool {
    fn is_spelled_alike(left: &Value, right: &Value) -> bool {
        match left.as_map().zip(right.as_map()) {
            Some((left, right)) => left.iter().all(|(key, value)| {
                right
                    .get(key)
                    .is_some_and(|other| is_spelled_alike(value, other))
            }),
            None => {
                left.text() == right.text()
                    && left
                        .parts()
                        .zip(right.parts())
                        .all(|(left, right)| is_spelled_alike(left, right))
            }
        }
    }
    let [left, right] = [left, right].map(Node::data);
    left == right && is_spelled_alike(&left, &right)
}
