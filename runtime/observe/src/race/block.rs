//! Sets of elements in the shape of rows at even distances, which is what slices and loops touch.

use std::ops::Range;

use spmd_abi::View;

/// `count` rows of `length` positions, whose starts are `stride` apart. No block is empty, rows neither touch nor
/// overlap, and a single row has its length as its stride.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ElementBlock {
    pub first: usize,
    length: usize,
    stride: usize,
    count: usize,
}

impl ElementBlock {
    /// Visits the blocks that a view inside a part is made of.
    #[inline]
    pub fn each_of(view: &View, mut visit: impl FnMut(ElementBlock)) {
        if let ([length @ (1..), 1, 1, 1], 1) = (view.extents, view.strides[0]) {
            return visit(ElementBlock::row(view.offset as usize, length as usize));
        }
        if view.extents.contains(&0) {
            return;
        }
        // Each axis as its stride and its extent, turned to run upwards. Those that do not move come last.
        let mut first = view.offset;
        let mut axes = [0, 1, 2, 3].map(|axis| match (view.strides[axis], view.extents[axis]) {
            (0, _) | (_, 1) => (usize::MAX, 1),
            (stride, extent) => {
                first += stride.min(0) * (extent - 1);
                (stride.unsigned_abs() as usize, extent as usize)
            }
        });
        axes.sort_unstable();
        let (mut block, mut outer) = (ElementBlock::row(first as usize, 1), &axes[..]);
        while let [(stride, count @ 2..), ref rest @ ..] = *outer
            && block.count == 1
        {
            (block, outer) = (ElementBlock::rows(block.first, block.length, stride, count), rest);
        }
        repeat(block, outer, &mut visit);
    }

    /// The least block that starts at a position.
    pub fn lowest_at(first: usize) -> ElementBlock {
        ElementBlock::row(first, 0)
    }

    /// One past its last position.
    pub fn end(&self) -> usize {
        self.first + (self.count - 1) * self.stride + self.length
    }

    pub fn positions(self) -> impl Iterator<Item = usize> {
        (0..self.count).flat_map(move |row| self.row_at(row))
    }

    /// The lowest position that both have.
    pub fn meet(&self, other: &ElementBlock) -> Option<usize> {
        let (few, many) = if self.count <= other.count { (self, other) } else { (other, self) };
        let rows = (many.first.saturating_sub(few.first) / few.stride..few.count).map(|row| few.row_at(row));
        rows.take_while(|row| row.start < many.end()).find_map(|row| many.first_in(row))
    }

    /// It may miss that rows contain rows of another stride.
    pub fn contains(&self, other: &ElementBlock) -> bool {
        let fits_rows = || {
            (other.count == 1 || other.stride == self.stride)
                && (other.first - self.first) % self.stride + other.length <= self.length
        };
        self.first <= other.first && other.end() <= self.end() && (self.count == 1 || fits_rows())
    }

    /// Takes in a block whose rows each overlap or touch one of its own, and says whether it did.
    #[inline]
    pub fn widen(&mut self, other: &ElementBlock) -> bool {
        let (first, end) =
            (self.first.min(other.first), (self.first + self.length).max(other.first + other.length));
        let fits = self.count == other.count
            && (self.count == 1 || self.stride == other.stride)
            && end - first <= self.length + other.length;
        if fits {
            *self = ElementBlock::rows(first, end - first, self.stride, self.count);
        }
        fits
    }

    /// Takes in a row that would be its next, and says whether it did.
    #[inline]
    pub fn stack(&mut self, row: &ElementBlock) -> bool {
        if row.count > 1 || row.length != self.length || row.first < self.end() {
            return false;
        }
        let stride = if self.count == 1 { row.first - self.first } else { self.stride };
        let fits = row.first == self.first + self.count * stride;
        if fits {
            *self = ElementBlock::rows(self.first, self.length, stride, self.count + 1);
        }
        fits
    }

    #[inline]
    fn row(first: usize, length: usize) -> ElementBlock {
        ElementBlock { first, length, stride: length, count: 1 }
    }

    #[inline]
    fn rows(first: usize, length: usize, stride: usize, count: usize) -> ElementBlock {
        if count == 1 || stride <= length {
            return ElementBlock::row(first, (count - 1) * stride + length);
        }
        ElementBlock { first, length, stride, count }
    }

    fn row_at(&self, row: usize) -> Range<usize> {
        let start = self.first + row * self.stride;
        start..start + self.length
    }

    fn first_in(&self, range: Range<usize>) -> Option<usize> {
        let from = range.start.max(self.first);
        let into_row = (from - self.first) % self.stride;
        let position = if into_row < self.length { from } else { from - into_row + self.stride };
        (position < range.end.min(self.end())).then_some(position)
    }
}

fn repeat(block: ElementBlock, axes: &[(usize, usize)], visit: &mut impl FnMut(ElementBlock)) {
    let [(stride, count @ 2..), ref rest @ ..] = *axes else { return visit(block) };
    (0..count)
        .for_each(|step| repeat(ElementBlock { first: block.first + step * stride, ..block }, rest, visit));
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn blocks_behave_as_the_sets_of_their_positions() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut draw = || {
            ElementBlock::rows(random.usize(..12), random.usize(1..4), random.usize(1..7), random.usize(1..4))
        };
        let set = |block: ElementBlock| BTreeSet::from_iter(block.positions());
        for _ in 0..5000 {
            let (a, b) = (draw(), draw());
            assert_eq!(a.meet(&b), set(a).intersection(&set(b)).next().copied(), "{a:?} {b:?}");
            assert!(!a.contains(&b) || set(a).is_superset(&set(b)), "{a:?} {b:?}");
            for merge in [ElementBlock::widen, ElementBlock::stack] {
                let mut merged = a;
                let expected = if merge(&mut merged, &b) { &set(a) | &set(b) } else { set(a) };
                assert_eq!(set(merged), expected, "{a:?} {b:?}");
            }
        }
    }

    #[test]
    fn a_view_is_cut_into_blocks_whichever_way_its_axes_run() {
        let view = View { offset: 52, extents: [2, 3, 2, 1], strides: [-40, 5, -2, 0] };
        let mut positions = Vec::new();
        ElementBlock::each_of(&view, |block| positions.extend(block.positions()));
        positions.sort_unstable();
        assert_eq!(positions, [10, 12, 15, 17, 20, 22, 50, 52, 55, 57, 60, 62]);
    }
}
