//! Tells apart names that look the same, such as a Latin `x` and a Cyrillic `х`.

use unicode_security::skeleton;

/// Advice on a name that is `written` with other characters than the one that is `meant`, if the two look the same.
pub fn look_alike(written: &str, meant: &str) -> Option<String> {
    if (written.is_ascii() && meant.is_ascii()) || !skeleton(written).eq(skeleton(meant)) {
        return None;
    }
    let (ours, theirs) = written.chars().zip(meant.chars()).find(|(ours, theirs)| ours != theirs)?;
    let [ours, theirs] = [ours, theirs].map(|letter| format!("`{letter}` (U+{:04X})", u32::from(letter)));
    Some(format!("did you mean `{meant}`? That has {theirs}, and this the look-alike letter {ours}"))
}
