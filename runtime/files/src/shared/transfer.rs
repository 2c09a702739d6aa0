//! Moves selected bytes between a file and memory, a stripe at a time and in few system calls.
//!
//! Runs that lie close together are *sieved*, as in ROMIO: the bytes from the first to the last are read at once, and for a
//! write are patched and written back under a lock.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

use fixedbitset::FixedBitSet;
use spmd_os::file::FileExt;
use spmd_value::{Array, Error, Result};

use super::{Selection, SharedFile};
use crate::failure::{reading, shrunk, writing};

/// A system call costs about as much as copying this many bytes.
const CALL_COST: u64 = 4096;

impl SharedFile {
    /// The part of a selection that is there to be read: its whole elements before the end of the file.
    pub fn readable(&self, selection: &Selection) -> Result<Selection> {
        let (layout, known) = (self.opening.layout, self.known_length.load(SeqCst));
        let length = self.byte_length()?;
        if length < known && !selection.within(length..known).is_empty() {
            return Err(shrunk("read", &self.opening.path));
        }
        Ok(selection.within(0..layout.offset(layout.count(length))))
    }

    /// The selection is [`readable`](Self::readable), and as long as `bytes`.
    pub fn read(&self, selection: &Selection, bytes: &mut [u8]) -> Result<()> {
        read_selection(&self.opening.path, &self.file, selection, bytes)
    }

    /// As [`read`](Self::read), for several parts of one stripe that others have found readable.
    pub fn read_merged(&self, parts: &mut [(Selection, &mut [u8])]) -> Result<()> {
        let read = self.file.revalidate().and_then(|()| read_stripe(&self.file, parts));
        read.map_err(|error| unread(&self.opening.path, error))
    }

    /// The selection fits in a file, and is as long as the bytes of `values`.
    pub fn write(&self, selection: &Selection, values: &Array) -> Result<()> {
        selection.stripes().try_for_each(|(_, part)| {
            let bytes = values.stored_bytes(selection.place_of(&part));
            self.write_merged(&[(part, &bytes)])
        })
    }

    /// As [`write`](Self::write), for several parts of one stripe. Where they overlap, the later one counts.
    pub fn write_merged(&self, parts: &[(Selection, &[u8])]) -> Result<()> {
        let selections = || parts.iter().map(|(selection, _)| selection);
        let Some(span) = FileSpan::of(selections()) else { return Ok(()) };
        let runs = || parts.iter().flat_map(|(part, bytes)| part.runs().map(|(at, run)| (at, &bytes[run])));
        let is_covered = span.runs > 1 && span.is_covered_by(selections());
        let write = || {
            if !(is_covered || span.is_worth_sieving() && self.file.has_locks) {
                return runs().try_for_each(|(offset, bytes)| self.file.write_all_at(bytes, offset));
            }
            let mut buffer = vec![0; span.len()];
            if !is_covered {
                read_up_to_end(&self.file, &mut buffer, span.offsets.start)?;
            }
            runs().for_each(|(offset, bytes)| buffer[span.place(offset, bytes.len())].copy_from_slice(bytes));
            self.file.write_all_at(&buffer, span.offsets.start)
        };
        let written = self.file.locked(span.offsets.clone(), write);
        self.is_unsynced.store(true, SeqCst);
        written.map_err(|error| writing(&self.opening.path, error))?;
        self.known_length.fetch_max(span.offsets.end, SeqCst);
        Ok(())
    }
}

/// The selection lies inside the file, and is as long as `bytes`.
pub fn read_selection(path: &str, file: &File, selection: &Selection, bytes: &mut [u8]) -> Result<()> {
    selection.stripes().try_for_each(|(_, part)| {
        let place = selection.place_of(&part);
        read_stripe(file, &mut [(part, &mut bytes[place])]).map_err(|error| unread(path, error))
    })
}

fn read_stripe(file: &File, parts: &mut [(Selection, &mut [u8])]) -> io::Result<()> {
    let Some(span) = FileSpan::of(parts.iter().map(|(selection, _)| selection)) else { return Ok(()) };
    if !(span.is_worth_sieving() || span.runs > 1 && span.selected >= span.len() as u64) {
        return parts.iter_mut().try_for_each(|(part, bytes)| {
            part.runs().try_for_each(|(offset, run)| file.read_exact_at(&mut bytes[run], offset))
        });
    }
    let mut buffer = vec![0; span.len()];
    file.read_exact_at(&mut buffer, span.offsets.start)?;
    for (part, bytes) in parts {
        for (offset, run) in part.runs() {
            let place = span.place(offset, run.len());
            bytes[run].copy_from_slice(&buffer[place]);
        }
    }
    Ok(())
}

/// Leaves alone the part of `buffer` that lies past the end of the file.
fn read_up_to_end(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    let mut done = 0;
    while done < buffer.len() {
        match file.read_at(&mut buffer[done..], offset + done as u64)? {
            0 => break,
            count => done += count,
        }
    }
    Ok(())
}

fn unread(path: &str, error: io::Error) -> Error {
    if error.kind() == ErrorKind::UnexpectedEof { shrunk("read", path) } else { reading(path, error) }
}

/// What some selections in one stripe add up to.
struct FileSpan {
    /// From the first selected byte to the last.
    offsets: Range<u64>,
    runs: u64,
    /// A byte that is selected twice counts twice.
    selected: u64,
}

impl FileSpan {
    fn of<'a>(selections: impl Iterator<Item = &'a Selection>) -> Option<FileSpan> {
        let own = |one: &Selection| {
            Some(FileSpan { offsets: one.extent()?, runs: one.run_count(), selected: one.len() })
        };
        selections.filter_map(own).reduce(|a, b| FileSpan {
            offsets: a.offsets.start.min(b.offsets.start)..a.offsets.end.max(b.offsets.end),
            runs: a.runs + b.runs,
            selected: a.selected + b.selected,
        })
    }

    fn len(&self) -> usize {
        (self.offsets.end - self.offsets.start) as usize
    }

    /// Where a run lies in a buffer for the span.
    fn place(&self, offset: u64, length: usize) -> Range<usize> {
        let start = (offset - self.offsets.start) as usize;
        start..start + length
    }

    fn is_worth_sieving(&self) -> bool {
        (self.runs - 1) * CALL_COST >= self.len() as u64
    }

    fn is_covered_by<'a>(&self, selections: impl Iterator<Item = &'a Selection>) -> bool {
        if self.selected < self.len() as u64 {
            return false;
        }
        let mut covered = FixedBitSet::with_capacity(self.len());
        selections
            .flat_map(Selection::runs)
            .for_each(|(at, run)| covered.insert_range(self.place(at, run.len())));
        covered.is_full()
    }
}
