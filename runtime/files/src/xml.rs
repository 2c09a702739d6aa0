//! Keeps a user's text from becoming markup.

/// For an element's text or an attribute's value. XML has no way to write a control character, which becomes a space.
pub fn escaped(text: &str) -> String {
    let text = printable(text);
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

/// On one line, and with a space for each character that XML forbids.
pub fn printable(text: &str) -> String {
    text.replace(
        |character: char| character.is_control() || matches!(character, '\u{fffe}' | '\u{ffff}'),
        " ",
    )
}
