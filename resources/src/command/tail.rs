//! The end of a command's output, in bounded memory.

const MAX_BYTES: usize = 4096;
const MAX_LINES: usize = 20;
const TOO_LONG: &str = "(a line that is too long to show)";

#[derive(Debug, Default)]
pub(super) struct Tail {
    bytes: Vec<u8>,
    /// Whether the bytes begin in the middle of a line.
    torn: bool,
}

impl Tail {
    pub(super) fn push(&mut self, piece: &[u8]) {
        self.bytes.extend_from_slice(piece);
        let excess = self.bytes.len().saturating_sub(MAX_BYTES);
        if let Some(last_dropped) = self.bytes.drain(..excess).next_back() {
            self.torn = last_dropped != b'\n';
        }
    }

    pub(super) fn text(&self) -> String {
        let text = String::from_utf8_lossy(&self.bytes);
        // Replacement characters are longer than the bytes that they stand for.
        let start = text.ceil_char_boundary(text.len().saturating_sub(MAX_BYTES));
        let lines: Vec<_> = text[start..].trim_end().lines().collect();
        // A part of a line may hold a part of a secret, which could not be masked.
        let torn_lines = usize::from((self.torn || start > 0) && !lines.is_empty());
        if torn_lines == 1 && lines.len() == 1 {
            return TOO_LONG.to_owned();
        }
        lines[lines.len().saturating_sub(MAX_LINES).max(torn_lines)..].join("\n")
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_torn_first_line_is_left_out() {
        let mut tail = Tail::default();
        tail.push(&[b'x'; 5000]);
        assert_eq!(tail.text(), TOO_LONG);
        tail.push(b"\r\nwhole\r\n");
        assert_eq!(tail.text(), "whole");
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 64,
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn the_tail_is_bounded_and_independent_of_how_output_is_split(
            pieces in vec(vec(any::<u8>(), 0..3000), 0..6),
        ) {
            let (mut split, mut whole) = (Tail::default(), Tail::default());
            for piece in &pieces {
                split.push(piece);
            }
            whole.push(&pieces.concat());
            prop_assert_eq!(split.text(), whole.text());
            prop_assert!(split.text().len() <= MAX_BYTES);
            prop_assert!(split.text().lines().count() <= MAX_LINES);
        }
    }
}
