//! How much of what is long is shown.

use spmd_report::Ranks;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Style {
    /// For programs: everything, with each value on one line.
    Exact,
    /// For people: what is long is shortened, and matrices are aligned.
    Terminal,
}

impl Style {
    /// The positions to show along an axis, with `None` for a gap.
    pub(crate) fn positions(self, extent: usize, longest: usize) -> Vec<Option<usize>> {
        if self == Style::Exact || extent <= longest {
            return (0..extent).map(Some).collect();
        }
        (0..longest / 2).map(Some).chain([None]).chain((extent - longest / 4..extent).map(Some)).collect()
    }

    pub(crate) fn ranks(self, ranks: impl IntoIterator<Item = usize>) -> String {
        let ranks: Ranks = ranks.into_iter().collect();
        match self {
            Style::Exact => ranks.exact(),
            Style::Terminal => ranks.brief().replace(", ", ","),
        }
    }
}
