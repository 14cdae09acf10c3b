//! The names of sibling tasks.

use std::borrow::Cow;
use std::ptr;

use crate::text::Text;

/// A list of names, in which a literal that repeats is stored once: large groups are often of one
/// kind of task.
#[derive(Clone, Default)]
pub(crate) struct Names {
    texts: Vec<Text>,
    /// For each text but the first, the position of the first task that has it.
    starts: Vec<usize>,
    len: usize,
}

impl Names {
    pub(crate) fn one(name: Text) -> Self {
        Self {
            texts: vec![name],
            starts: Vec::new(),
            len: 1,
        }
    }

    #[inline]
    pub(crate) fn push(&mut self, name: Text) {
        let repeats = match (&name, self.texts.last()) {
            (Cow::Borrowed(new), Some(Cow::Borrowed(last))) => ptr::eq(*new, *last),
            _ => false,
        };
        if !repeats {
            if !self.texts.is_empty() {
                self.starts.push(self.len);
            }
            self.texts.push(name);
        }
        self.len += 1;
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// `position` must be below the length.
    pub(crate) fn get(&self, position: usize) -> &Text {
        if self.texts.len() == self.len {
            &self.texts[position]
        } else {
            &self.texts[self.starts.partition_point(|&start| start <= position)]
        }
    }
}
