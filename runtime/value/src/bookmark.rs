//! Finds a character in a long string that is not ASCII, from bookmarks at even steps, which are made when they are first needed.
//!
//! A string's header has no room for them, so they lie in a small table, by address. They may outlive their string. But
//! a string is counted before it is indexed, and again once it has grown, and counting it drops the bookmarks at its address.

use parking_lot::Mutex;

use crate::scramble;

/// The characters from one bookmark to the next. Within that many of either end, none is used.
const STEP: usize = 128;

struct Bookmarks {
    address: usize,
    /// The byte at which each step starts, as far as that has been asked for.
    offsets: Vec<usize>,
}

#[repr(align(128))]
struct BookmarkSlot(Mutex<Option<Bookmarks>>);

static SLOTS: [BookmarkSlot; 256] = [const { BookmarkSlot(Mutex::new(None)) }; _];

/// How many bytes come before a character of a string that has `count`, or before its end.
pub fn byte_offset(text: &str, count: usize, character: usize) -> usize {
    if character <= STEP {
        return skip(text, 0, character);
    }
    if count - character <= STEP {
        let mut rest = text.chars();
        (character..count).for_each(|_| _ = rest.next_back());
        return rest.as_str().len();
    }
    let (mut slot, address) = (slot(text).lock(), text.as_ptr().addr());
    slot.take_if(|marks| marks.address != address);
    let Bookmarks { offsets, .. } = slot.get_or_insert_with(|| Bookmarks { address, offsets: vec![0] });
    while offsets.len() <= character / STEP {
        offsets.push(skip(text, offsets[offsets.len() - 1], STEP));
    }
    skip(text, offsets[character / STEP], character % STEP)
}

pub fn forget(text: &str) {
    slot(text).lock().take_if(|marks| marks.address == text.as_ptr().addr());
}

/// The byte that lies so many characters after `start`.
fn skip(text: &str, start: usize, characters: usize) -> usize {
    let mut rest = text[start..].chars();
    if characters > 0 {
        rest.nth(characters - 1);
    }
    text.len() - rest.as_str().len()
}

fn slot(text: &str) -> &'static Mutex<Option<Bookmarks>> {
    &SLOTS[scramble(text.as_ptr().addr() as u64) as usize % SLOTS.len()].0
}
