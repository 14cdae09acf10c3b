//! The command line that all benchmarks share.

/// `--tiny` shrinks the work until it only shows that it runs. Other words choose benchmarks.
pub struct Options {
    pub tiny: bool,
    filters: Vec<String>,
}

impl Options {
    pub fn from_args() -> Self {
        let (flags, filters): (Vec<_>, _) = std::env::args()
            .skip(1)
            .partition(|arg| arg.starts_with('-'));
        Self {
            tiny: flags.iter().any(|flag| flag == "--tiny"),
            filters,
        }
    }

    pub fn wants(&self, name: &str) -> bool {
        self.filters.is_empty() || self.filters.iter().any(|filter| filter == name)
    }

    pub fn size(&self, full: usize) -> usize {
        if self.tiny {
            (full / 1000).max(10)
        } else {
            full
        }
    }

    pub fn rounds(&self, full: usize) -> usize {
        if self.tiny { 1 } else { full }
    }
}
