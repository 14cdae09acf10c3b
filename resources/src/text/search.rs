//! Looking for a text in a stream, in constant memory.

use memchr::memmem::Finder;

pub(crate) struct Search {
    text: String,
    /// Chosen by the stream's first two bytes.
    finder: Option<Finder<'static>>,
    /// The end of the stream so far, where a match may have begun.
    window: Vec<u8>,
}

impl Search {
    pub(crate) fn new(text: &str) -> Self {
        Self {
            text: text.to_owned(),
            finder: None,
            window: Vec::new(),
        }
    }

    /// Takes the next piece, and says whether the text has now been seen.
    pub(crate) fn feed(&mut self, piece: &[u8]) -> bool {
        self.window.extend_from_slice(piece);
        if self.finder.is_none() && self.window.len() < 2 {
            return self.window == self.text.as_bytes();
        }
        let finder = self
            .finder
            .get_or_insert_with(|| Finder::new(&encode(&self.text, &self.window)).into_owned());
        let is_found = finder.find(&self.window).is_some();
        self.window
            .drain(..self.window.len().saturating_sub(finder.needle().len()));
        is_found
    }
}

/// PowerShell writes UTF-16, and says so with a byte order mark.
fn encode(text: &str, start: &[u8]) -> Vec<u8> {
    match start {
        [0xff, 0xfe, ..] => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xfe, 0xff, ..] => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        _ => text.as_bytes().to_vec(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

        #[test]
        fn the_text_is_found_wherever_the_stream_is_split(
            stream in "[abé]{0,24}",
            text in "[abé]{1,4}",
            size in 1..8usize,
            is_utf16: bool,
        ) {
            let bytes = if is_utf16 {
                encode(&format!("\u{feff}{stream}"), &[0xff, 0xfe])
            } else {
                stream.clone().into_bytes()
            };
            let mut search = Search::new(&text);
            prop_assert_eq!(bytes.chunks(size).any(|piece| search.feed(piece)), stream.contains(&text));
        }
    }
}
