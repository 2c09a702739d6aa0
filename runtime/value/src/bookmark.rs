//! Remembers where long strings that are not ASCII were last indexed, so that going along one takes linear time.
//!
//! A string's header has no room for that, so the bookmarks lie in a small table, by address. One may outlive its string. But
//! a string is counted before it is indexed, and again once it has grown, and counting it drops the bookmark at its address.

use parking_lot::Mutex;

use crate::scramble;

/// How much of a string lies before some character.
#[derive(Clone, Copy, Default)]
pub(crate) struct TextOffset {
    pub characters: usize,
    pub bytes: usize,
}

pub(crate) struct Bookmark {
    address: usize,
    position: TextOffset,
}

#[repr(align(128))]
struct BookmarkSlot(Mutex<Option<Bookmark>>);

static SLOTS: [BookmarkSlot; 256] = [const { BookmarkSlot(Mutex::new(None)) }; _];

impl TextOffset {
    /// Goes forwards or backwards to a character of the string, or to its end.
    pub fn walk(self, text: &str, characters: usize) -> TextOffset {
        let (before, after) = text.split_at(self.bytes);
        let bytes = if characters < self.characters {
            let mut rest = before.chars();
            rest.nth_back(self.characters - characters - 1);
            rest.as_str().len()
        } else {
            let mut rest = after.chars();
            if characters > self.characters {
                rest.nth(characters - self.characters - 1);
            }
            text.len() - rest.as_str().len()
        };
        TextOffset { characters, bytes }
    }
}

impl Bookmark {
    pub fn find(text: &str) -> Option<TextOffset> {
        let slot = slot(text).lock();
        slot.as_ref().filter(|mark| mark.address == text.as_ptr().addr()).map(|mark| mark.position)
    }

    pub fn put(text: &str, position: TextOffset) {
        *slot(text).lock() = Some(Bookmark { address: text.as_ptr().addr(), position });
    }

    pub fn forget(text: &str) {
        slot(text).lock().take_if(|mark| mark.address == text.as_ptr().addr());
    }
}

fn slot(text: &str) -> &'static Mutex<Option<Bookmark>> {
    &SLOTS[scramble(text.as_ptr().addr() as u64) as usize % SLOTS.len()].0
}
