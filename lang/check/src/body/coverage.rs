//! Finds the values that no arm of a `match` takes, and the arms that no value reaches.
//!
//! This is Maranget's usefulness algorithm. The arms are the rows of a matrix of patterns. Its first column is split
//! by constructor, and each smaller matrix is searched in the same way.

use indexmap::IndexMap;

use crate::items::Items;
use crate::tree::{Arm, Pattern};
use crate::types::{DefinitionId, Type};

/// How many patterns may be visited. The problem is NP-hard, so a short `match` could take for ever.
const MOST_STEPS: usize = 4_000_000;
/// Bounds the recursion, which takes one level for each column.
const MOST_COLUMNS: usize = 4000;
/// No more missing cases are collected than an enum can have variants.
const MOST_MISSING: usize = 1000;

pub(super) struct Coverage<'p> {
    pub missing: Vec<Witness<'p>>,
    /// For each arm.
    pub is_reached: Vec<bool>,
}

/// A pattern for values that are missed. `None` is `_`.
#[derive(Clone)]
pub(super) struct Witness<'p>(pub Option<Constructor<'p>>, pub Vec<Witness<'p>>);

/// The outermost layer of a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Constructor<'p> {
    Variant(DefinitionId, usize),
    Tuple(usize),
    Bool(bool),
    Integer(i128),
    Text(&'p str),
}

/// What is left of one arm's pattern, with the first column last.
#[derive(Clone)]
struct PatternRow<'p> {
    arm: usize,
    columns: Vec<&'p Pattern>,
}

type PatternMatrix<'p> = Vec<PatternRow<'p>>;

struct Usefulness<'a> {
    items: &'a Items,
    arms: &'a [Arm],
    is_reached: Vec<bool>,
    steps: usize,
}

/// The patterns fit `subject`. It gives `None` if the search would take too long.
pub(super) fn of<'p>(items: &'p Items, subject: &Type, arms: &'p [Arm]) -> Option<Coverage<'p>> {
    let rows =
        arms.iter().enumerate().map(|(arm, each)| PatternRow { arm, columns: vec![&each.pattern] }).collect();
    let mut search = Usefulness { items, arms, is_reached: vec![false; arms.len()], steps: MOST_STEPS };
    // With this, an enum's variants are named even if no arm has any.
    let example = match *subject {
        Type::Named(id, _) if !items.variants(id).is_empty() => Some(Constructor::Variant(id, 0)),
        _ => None,
    };
    let missing = search.missing(rows, 1, example, 0)?.into_iter().flatten().collect();
    Some(Coverage { missing, is_reached: search.is_reached })
}

impl<'p> Usefulness<'p> {
    /// The lists of `width` values that no row without a guard takes, each with its first column last.
    fn missing(
        &mut self,
        rows: PatternMatrix<'p>,
        width: usize,
        example: Option<Constructor<'p>>,
        depth: usize,
    ) -> Option<Vec<Vec<Witness<'p>>>> {
        self.steps =
            self.steps.checked_sub((rows.len() + 1) * (width + 1)).filter(|_| depth < MOST_COLUMNS)?;
        if width == 0 {
            let is_taken = rows.iter().any(|row| {
                self.is_reached[row.arm] = true;
                self.arms[row.arm].guard.is_none()
            });
            return Some(if is_taken { Vec::new() } else { vec![Vec::new()] });
        }
        let (named, others) = self.split(rows)?;
        let all = named.keys().next().copied().or(example).and_then(|first| self.siblings(first));
        let absent: Vec<_> = match all {
            Some(all) => all.into_iter().filter(|each| !named.contains_key(each)).map(Some).collect(),
            None => vec![None],
        };
        let mut missing = Vec::new();
        for (constructor, rows) in named {
            for mut cases in self.missing(rows, width - 1 + self.arity(constructor), None, depth + 1)? {
                let parts = cases.drain(width - 1..).rev().collect();
                cases.push(Witness(Some(constructor), parts));
                missing.push(cases);
            }
            missing.truncate(MOST_MISSING);
        }
        if !absent.is_empty() {
            let rests = self.missing(others, width - 1, None, depth + 1)?;
            let heads = absent.into_iter().map(|each| {
                Witness(each, vec![Witness(None, Vec::new()); each.map_or(0, |each| self.arity(each))])
            });
            let joined = heads.flat_map(|head| {
                rests.iter().map(move |rest| [&rest[..], std::slice::from_ref(&head)].concat())
            });
            missing.extend(joined.take(MOST_MISSING - missing.len()));
        }
        self.steps = self.steps.checked_sub(missing.len() * width)?;
        Some(missing)
    }

    /// Takes off the first column. Gives the rows that fit each constructor in it, with that one's parts as new
    /// columns, and the rows that fit any other.
    fn split(
        &mut self,
        rows: PatternMatrix<'p>,
    ) -> Option<(IndexMap<Constructor<'p>, PatternMatrix<'p>>, PatternMatrix<'p>)> {
        let first = |row: &PatternRow<'p>| constructor(row.columns.last()?);
        let mut named: IndexMap<_, _> =
            rows.iter().filter_map(first).map(|each| (each, Vec::new())).collect();
        let mut others = Vec::new();
        for mut row in rows {
            let pattern = row.columns.pop()?;
            if let Some(constructor) = constructor(pattern) {
                row.columns.extend(pattern.parts().iter().rev());
                named[&constructor].push(row);
                continue;
            }
            for (&constructor, rows) in &mut named {
                let mut copy = row.clone();
                copy.columns.extend(std::iter::repeat_n(&Pattern::Ignore, self.arity(constructor)));
                self.steps = self.steps.checked_sub(copy.columns.len() + 1)?;
                rows.push(copy);
            }
            others.push(row);
        }
        Some((named, others))
    }

    /// All the constructors of the same type, unless they are too many to list.
    fn siblings(&self, constructor: Constructor<'p>) -> Option<Vec<Constructor<'p>>> {
        match constructor {
            Constructor::Variant(id, _) => Some(
                (0..self.items.variants(id).len())
                    .map(|position| Constructor::Variant(id, position))
                    .collect(),
            ),
            Constructor::Tuple(_) => Some(vec![constructor]),
            Constructor::Bool(_) => Some(vec![Constructor::Bool(true), Constructor::Bool(false)]),
            Constructor::Integer(_) | Constructor::Text(_) => None,
        }
    }

    fn arity(&self, constructor: Constructor) -> usize {
        match constructor {
            Constructor::Variant(id, position) => self.items.variant_fields(id, position).len(),
            Constructor::Tuple(parts) => parts,
            _ => 0,
        }
    }
}

/// `None` for a pattern that fits everything.
fn constructor(pattern: &Pattern) -> Option<Constructor<'_>> {
    Some(match pattern {
        Pattern::Bind(_) | Pattern::Ignore | Pattern::Array(..) => return None,
        Pattern::Variant(id, position, _) => Constructor::Variant(*id, *position),
        Pattern::Tuple(parts) => Constructor::Tuple(parts.len()),
        Pattern::Bool(value) => Constructor::Bool(*value),
        Pattern::Integer(value) => Constructor::Integer(*value),
        Pattern::Text(text) => Constructor::Text(text),
    })
}
