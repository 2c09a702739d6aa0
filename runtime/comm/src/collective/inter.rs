//! Collectives between the two sides of an inter-communicator, as collectives of both sides together.
//!
//! The root's peers do not know which of them is the root, so each member's payload starts with what it was told.

use std::ops::Range;

use spmd_abi::{ErrorCode, Operation};
use spmd_value::Value;

use super::{Collective, Fold, Piece, digest};
use crate::error::fail;
use crate::report::Signature;
use crate::transport::{Payload, Plan};
use crate::{ANY, Communicator, Result};

/// What the root of a collective on an inter-communicator gives as the root.
pub const ROOT: i64 = ANY + 1;

/// What the root's peers give.
const BYSTANDER: i64 = ANY;

/// The indexes in the team of each side's members.
type Sides = [Range<usize>; 2];

impl Communicator {
    /// Each side, or the root, gets the fold of the other side's values.
    pub(super) fn fold_across(
        &self,
        signature: Signature,
        value: Value,
        fold: Fold,
        rooted: Option<Option<i64>>,
    ) -> Result<Collective> {
        let sides = self.sides();
        let Some(root) = rooted else {
            let finish = move |all: Vec<Payload>| {
                let mut first: Vec<_> = all.into_iter().map(Payload::into_value).collect();
                let results = [fold.apply(first.split_off(sides[1].start))?, fold.apply(first)?];
                let copies = |(result, side): (Value, &Range<usize>)| {
                    std::iter::repeat_n(Payload::Value(result), side.len())
                };
                Ok(results.into_iter().zip(&sides).flat_map(copies).collect())
            };
            return Ok(Collective::plain(
                signature,
                Plan::Route { finish: Box::new(finish) },
                Payload::Value(value),
            ));
        };
        self.rooted_across(signature, vec![value.into()], root, move |mut given, root, others, answers| {
            let values = given.drain(others).flatten().map(|piece| piece.value).collect();
            answers[root] = Payload::Value(fold.apply(values)?);
            Ok(())
        })
    }

    /// Checks, as part of a collective from [`fold_across`](Self::fold_across), that each side agrees on `counts`.
    pub(super) fn with_counts_by_side(&self, mut collective: Collective, counts: &[i64]) -> Collective {
        let (Plan::Route { finish }, Payload::Value(value)) = (collective.plan, collective.payload) else {
            unreachable!("it is a fold across the sides, without a root");
        };
        let (sides, operation) = (self.sides(), collective.signature.operation);
        let finish = move |all: Vec<Payload>| {
            let mut given: Vec<_> = all.into_iter().map(Payload::into_pieces).collect();
            let digests: Vec<i64> = given.iter_mut().filter_map(|pieces| pieces.pop()?.value.get()).collect();
            check_sides_agree(&sides, &digests, operation, "counts")?;
            finish(given.into_iter().flatten().map(Payload::from).collect())
        };
        collective.plan = Plan::Route { finish: Box::new(finish) };
        collective.payload = Payload::Pieces(vec![value.into(), Value::from(digest(counts) as i64).into()]);
        collective
    }

    /// The other side gets the root's pieces: one each, or all the same one.
    pub(super) fn spread_across(
        &self,
        signature: Signature,
        pieces: Vec<Piece>,
        root: Option<i64>,
    ) -> Result<Collective> {
        self.rooted_across(signature, pieces, root, |given, root, others, answers| {
            answers[others]
                .iter_mut()
                .zip(given[root].iter().cycle())
                .for_each(|(answer, piece)| *answer = piece.clone().into());
            Ok(())
        })
    }

    /// `route` gets every member's pieces, the root, and the members of the other side, and fills in the answers.
    fn rooted_across(
        &self,
        signature: Signature,
        mut pieces: Vec<Piece>,
        root: Option<i64>,
        route: impl Fn(Vec<Vec<Piece>>, usize, Range<usize>, &mut [Payload]) -> Result<()> + Send + 'static,
    ) -> Result<Collective> {
        let claim = match root {
            None => BYSTANDER,
            Some(ROOT) => ROOT,
            Some(root) => self.check_peer(root, "root")? as i64,
        };
        pieces.insert(0, Value::from(claim).into());
        let sides = self.sides();
        let finish = move |all: Vec<Payload>| {
            let mut given: Vec<_> = all.into_iter().map(Payload::into_pieces).collect();
            let claims: Vec<i64> =
                given.iter_mut().filter_map(|pieces| pieces.remove(0).value.get()).collect();
            let (root, others) = find_root(&claims, &sides)?;
            let mut answers = vec![Payload::Empty; given.len()];
            route(given, root, others, &mut answers)?;
            Ok(answers)
        };
        Ok(Collective::plain(signature, Plan::Route { finish: Box::new(finish) }, Payload::Pieces(pieces)))
    }
}

/// `given` has each member's value of an argument that may differ between the sides, but not within one.
pub(crate) fn check_sides_agree(
    sides: &Sides,
    given: &[i64],
    operation: Operation,
    argument: &str,
) -> Result<()> {
    if sides.iter().all(|side| given[side.clone()].windows(2).all(|pair| pair[0] == pair[1])) {
        return Ok(());
    }
    let message = format!("ranks of one side call `{operation}` with different values of `{argument}`");
    let help = format!("`{argument}` is about a whole side, so all ranks of that side have to give the same");
    fail(ErrorCode::CollectiveMismatch, message, help)
}

fn find_root(claims: &[i64], sides: &Sides) -> Result<(usize, Range<usize>)> {
    let help = "the root gives `ROOT`, the others on its side `none`, and the other side the root's rank";
    let Some(root) = claims.iter().position(|&claim| claim == ROOT) else {
        return fail(
            ErrorCode::CollectiveMismatch,
            "no rank of the inter-communicator gave `ROOT` as the root",
            help,
        );
    };
    let (own, others) =
        if sides[0].contains(&root) { (&sides[0], &sides[1]) } else { (&sides[1], &sides[0]) };
    let rank = root - own.start;
    let expected = |member| if own.contains(&member) { BYSTANDER } else { rank as i64 };
    let Some(odd) = (0..claims.len()).find(|&member| member != root && claims[member] != expected(member))
    else {
        return Ok((root, others.clone()));
    };
    let (side, first) = if own.contains(&odd) { ("its own", own.start) } else { ("the other", others.start) };
    let claim = match claims[odd] {
        ROOT => "`ROOT` too".to_owned(),
        BYSTANDER => "`none`".to_owned(),
        claim => claim.to_string(),
    };
    let message =
        format!("rank {rank} gave `ROOT` as the root, but rank {} of {side} side gave {claim}", odd - first);
    fail(ErrorCode::CollectiveMismatch, message, help)
}
