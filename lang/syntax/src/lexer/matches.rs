//! Tells the keyword `match` from a name that is spelled so.
//!
//! ```text
//! match x { … }              a keyword, since an operand cannot follow a name
//! match (a, b) { _ => 1 }    a keyword, by the `=>` in its braces
//! if match (a, b) { 1 }      a call
//! ```

use super::token::{Token, TokenKind as K};

/// What has been seen directly inside one pair of brackets.
#[derive(Default)]
struct Level {
    /// How many keywords of this statement have yet to get their braces.
    waiting: usize,
    /// The first `match` of this expression that only an `=>` could show to be a keyword.
    doubtful: Option<usize>,
    has_arms: bool,
}

/// The brackets need not be balanced.
pub fn mark(text: &str, tokens: &mut [Token]) {
    let (mut level, mut outer) = (Level::default(), Vec::new());
    for at in 0..tokens.len() {
        let Token { kind, start, end, .. } = tokens[at];
        let before = at.checked_sub(1).map(|before| tokens[before].kind);
        match kind {
            K::Name if &text[start as usize..end as usize] == "match" && before != Some(K::Dot) => {
                match tokens[at + 1].kind {
                    K::Name
                    | K::SelfValue
                    | K::Number
                    | K::OpenString
                    | K::True
                    | K::False
                    | K::None
                    | K::Not
                    | K::Tilde
                    | K::With => {
                        tokens[at].kind = K::Match;
                        level.waiting += 1;
                    }
                    K::OpenRound | K::OpenSquare | K::MINUS | K::If => _ = level.doubtful.get_or_insert(at),
                    _ => {}
                }
            }
            K::If if level.doubtful.is_some_and(|word| word + 1 == at) => {}
            K::If | K::While | K::In | K::Assign | K::Update(_) => level.doubtful = None,
            K::Newline if !before.is_some_and(K::ends_operand) || tokens[at + 1].kind == K::Dot => {}
            K::Newline | K::Semicolon | K::Comma | K::FatArrow => {
                level = Level { has_arms: level.has_arms || kind == K::FatArrow, ..Level::default() }
            }
            _ if kind.opens() => outer.push(std::mem::take(&mut level)),
            _ if kind.closes() => {
                if !std::mem::replace(&mut level, outer.pop().unwrap_or_default()).has_arms {
                    continue;
                }
                if level.waiting > 0 {
                    level.waiting -= 1;
                } else if let Some(word) = level.doubtful.take() {
                    tokens[word].kind = K::Match;
                }
            }
            _ => {}
        }
    }
}
