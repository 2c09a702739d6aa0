//! Turns a program's counts of elements into bytes of a file.

use std::ops::Range;
use std::sync::Arc;

use spmd_abi::ErrorCode;
use spmd_value::{Error, Result};

use super::{FileView, Selection};

/// A file is `skip` bytes, and then elements, which are not empty.
#[derive(Clone, Copy)]
pub struct FileLayout {
    pub skip: u64,
    pub element_size: u64,
}

impl FileLayout {
    /// The whole elements in a file of so many bytes.
    pub fn count(self, length: u64) -> u64 {
        length.saturating_sub(self.skip) / self.element_size
    }

    pub fn offset(self, element: u64) -> u64 {
        self.skip.saturating_add(self.bytes(element))
    }

    pub fn select(self, view: &Arc<FileView>, position: u64, count: u64) -> Selection {
        view.select(self.bytes(position), self.bytes(count))
    }

    /// Checks a view that a program has given in elements.
    pub fn view(self, pieces: &[spmd_value::Range], period: i64, start: i64) -> Result<Arc<FileView>> {
        let refuse =
            |message: String, help| Err(Error::new(ErrorCode::InvalidArgument, message).with_help(help));
        if period < 1 {
            let help = "the period is the number of elements after which the pieces repeat";
            return refuse(format!("the period of a view is {period}, but has to be at least 1"), help);
        }
        if start < 0 {
            let help = "`start` counts the elements before the first period";
            return refuse(format!("a view cannot start at element {start}"), help);
        }
        let mut last = 0..0;
        for &spmd_value::Range { start, end, step } in pieces {
            let piece = start..end;
            if step != 1 {
                let help = "give a piece for each element, as in `[i..i + 1 for i in range]`, or use a shorter period";
                return refuse(format!("a piece of a view has the step {step}, and not 1"), help);
            }
            if start < 0 || end > period || start > end {
                let help =
                    "a piece counts elements from the start of its period; `start` moves the whole view";
                return refuse(
                    format!("the piece {piece:?} of a view does not lie in its period, 0..{period}"),
                    help,
                );
            }
            if start < end && start < last.end {
                let fault = if end > last.start { "overlap" } else { "do not ascend" };
                let help = "each piece has to start at or after the end of the one before";
                return refuse(format!("the pieces {last:?} and {piece:?} of a view {fault}"), help);
            }
            if start < end {
                last = piece;
            }
        }
        let bytes = |elements: i64| self.bytes(elements as u64);
        let in_bytes = |piece: &spmd_value::Range| -> Range<u64> { bytes(piece.start)..bytes(piece.end) };
        Ok(FileView::new(self.offset(start as u64), bytes(period), pieces.iter().map(in_bytes)))
    }

    fn bytes(self, elements: u64) -> u64 {
        elements.saturating_mul(self.element_size)
    }
}
