//! File views, and the bytes that one access selects through a view.
//!
//! An *offset* counts the bytes of the file, and a *position* those that a view shows. Arithmetic saturates, so what
//! lies beyond any possible file is simply never there.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use spmd_value::Shape;

/// A file is accessed in aligned stripes of at most this many bytes, which bounds every buffer.
pub const STRIPE: u64 = 2 << 20;

/// From `start` on, of every `period` bytes only `pieces` are seen.
#[derive(Debug, Hash)]
pub struct FileView {
    start: u64,
    period: u64,
    /// They ascend, and are neither empty nor adjacent.
    pieces: Vec<Range<u64>>,
    /// How many bytes of a period are seen before each piece, and then in all.
    before: Vec<u64>,
}

/// Consecutive positions of a view. They are none if the view shows nothing.
#[derive(Clone, Debug)]
pub struct Selection {
    view: Arc<FileView>,
    positions: Range<u64>,
}

impl FileView {
    /// The pieces ascend without overlap inside `0..period`, which is not empty.
    pub fn new(start: u64, mut period: u64, given: impl IntoIterator<Item = Range<u64>>) -> Arc<FileView> {
        let mut pieces: Vec<Range<u64>> = Vec::new();
        for piece in given.into_iter().filter(|piece| !piece.is_empty()) {
            match pieces.last_mut() {
                Some(last) if last.end == piece.start => last.end = piece.end,
                _ => pieces.push(piece),
            }
        }
        if let [whole] = &mut pieces[..]
            && *whole == (0..period)
        {
            (whole.end, period) = (u64::MAX, u64::MAX);
        }
        let ends = pieces.iter().scan(0, |seen, piece| {
            *seen += piece.end - piece.start;
            Some(*seen)
        });
        let before = iter::once(0).chain(ends).collect();
        Arc::new(FileView { start, period, pieces, before })
    }

    pub fn everything_from(start: u64) -> Arc<FileView> {
        FileView::new(start, 1, iter::once(0..1))
    }

    pub fn is_empty(&self) -> bool {
        self.pieces.is_empty()
    }

    pub fn select(self: &Arc<Self>, position: u64, length: u64) -> Selection {
        let length = if self.is_empty() { 0 } else { length };
        Selection { view: Arc::clone(self), positions: position..position.saturating_add(length) }
    }

    fn seen_in_period(&self) -> u64 {
        self.before[self.pieces.len()]
    }

    /// The period and the piece that a position lies in, and how far it is into that piece.
    fn locate(&self, position: u64) -> (u64, usize, u64) {
        let (period, rest) = (position / self.seen_in_period(), position % self.seen_in_period());
        let piece = self.before.partition_point(|&before| before <= rest) - 1;
        (period, piece, rest - self.before[piece])
    }

    fn offset(&self, position: u64) -> u64 {
        let (period, piece, inside) = self.locate(position);
        self.origin(period).saturating_add(self.pieces[piece].start + inside)
    }

    fn origin(&self, period: u64) -> u64 {
        self.start.saturating_add(period.saturating_mul(self.period))
    }

    /// How many bytes are seen before an offset.
    fn position(&self, offset: u64) -> u64 {
        let offset = offset.saturating_sub(self.start);
        let (period, rest) = (offset / self.period, offset % self.period);
        let piece = self.pieces.partition_point(|piece| piece.end <= rest);
        let inside = self.pieces.get(piece).map_or(0, |piece| rest.saturating_sub(piece.start));
        period * self.seen_in_period() + self.before[piece] + inside
    }
}

impl Selection {
    /// A box of a row-major array that starts at offset `start`. It has one range of indexes for each axis.
    pub fn of_box(start: u64, whole: Shape, indexes: &[Range<usize>], element_size: usize) -> Selection {
        if indexes.iter().any(Range::is_empty) {
            return FileView::everything_from(start).select(0, 0);
        }
        let mut period = element_size as u64;
        let mut pieces = Vec::from_iter(iter::once(0..period));
        let scaled = |range: &Range<usize>, by: u64| range.start as u64 * by..range.end as u64 * by;
        for (range, &extent) in indexes.iter().zip(whole.iter()).skip(1).rev() {
            pieces = if pieces[0] == (0..period) {
                Vec::from_iter(iter::once(scaled(range, period)))
            } else {
                let shifted = |by: u64| pieces.iter().map(move |piece| piece.start + by..piece.end + by);
                range.clone().flat_map(|index| shifted(index as u64 * period)).collect()
            };
            period *= extent as u64;
        }
        let layer = pieces.iter().map(|piece| piece.end - piece.start).sum();
        Selection { view: FileView::new(start, period, pieces), positions: scaled(&indexes[0], layer) }
    }

    /// In bytes.
    pub fn len(&self) -> u64 {
        self.positions.end - self.positions.start
    }

    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    /// The offsets from its first byte to its last, if it has any.
    pub fn extent(&self) -> Option<Range<u64>> {
        let Range { start, end } = self.positions;
        (start < end).then(|| self.view.offset(start)..self.view.offset(end - 1).saturating_add(1))
    }

    pub fn run_count(&self) -> u64 {
        if self.is_empty() {
            return 0;
        }
        let index = |position| {
            let (period, piece, _) = self.view.locate(position);
            period * self.view.pieces.len() as u64 + piece as u64
        };
        index(self.positions.end - 1) - index(self.positions.start) + 1
    }

    /// Each unbroken run of bytes: its offset, and where it lies among the selected bytes.
    pub fn runs(&self) -> impl Iterator<Item = (u64, Range<usize>)> {
        let (view, length, mut done) = (&*self.view, self.len(), 0);
        let (mut period, mut piece, mut inside) =
            if self.is_empty() { (0, 0, 0) } else { view.locate(self.positions.start) };
        iter::from_fn(move || {
            let Range { start, end } = *view.pieces.get(piece).filter(|_| done < length)?;
            let offset = view.origin(period).saturating_add(start + inside);
            let run = done..done + (end - start - inside).min(length - done);
            (done, inside) = (run.end, 0);
            (period, piece) =
                if piece + 1 == view.pieces.len() { (period + 1, 0) } else { (period, piece + 1) };
            Some((offset, run.start as usize..run.end as usize))
        })
    }

    /// The part that lies at these offsets.
    pub fn within(&self, offsets: Range<u64>) -> Selection {
        let clamped = |offset| self.view.position(offset).clamp(self.positions.start, self.positions.end);
        Selection { view: Arc::clone(&self.view), positions: clamped(offsets.start)..clamped(offsets.end) }
    }

    /// Where a part that came from [`within`](Self::within) lies among the selected bytes.
    pub fn place_of(&self, part: &Selection) -> Range<usize> {
        let start = (part.positions.start - self.positions.start) as usize;
        start..start + part.len() as usize
    }

    /// Its part in each stripe that it touches, after that stripe's number. It has to fit in a file.
    pub fn stripes(&self) -> impl Iterator<Item = (u64, Selection)> {
        let mut rest = self.clone();
        iter::from_fn(move || {
            let stripe = rest.extent()?.start / STRIPE;
            let part = rest.within(0..(stripe + 1) * STRIPE);
            rest.positions.start = part.positions.end;
            Some((stripe, part))
        })
    }

    /// For another process. It takes room for the pieces of one period or for its runs, whichever are fewer.
    pub fn to_ints(&self) -> Vec<i64> {
        let Selection { view, positions } = self;
        let words = if self.run_count() < view.pieces.len() as u64 {
            let runs = self.runs().flat_map(|(offset, run)| [offset, offset + run.len() as u64]);
            Vec::from_iter([0, self.len(), 0, u64::MAX].into_iter().chain(runs))
        } else {
            let pieces = view.pieces.iter().flat_map(|piece| [piece.start, piece.end]);
            Vec::from_iter([positions.start, self.len(), view.start, view.period].into_iter().chain(pieces))
        };
        words.into_iter().map(u64::cast_signed).collect()
    }

    pub fn from_ints(ints: &[i64]) -> Selection {
        let (head, pieces) = ints.split_first_chunk().expect("they came from `to_ints`");
        let [position, length, start, period] = head.map(i64::cast_unsigned);
        let pieces = pieces.chunks(2).map(|piece| piece[0] as u64..piece[1] as u64);
        FileView::new(start, period, pieces).select(position, length)
    }
}
