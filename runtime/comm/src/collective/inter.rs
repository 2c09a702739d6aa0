//! Collectives between the two sides of an inter-communicator: a local one, a transfer between leaders, and a local one.
//!
//! The root's peers do not know which of them is the root, and some arguments have to agree only within a side. So each
//! member's payload starts with a claim: what it was given for such an argument.

use std::ops::Range;

use spmd_abi::{ErrorCode, Operation};
use spmd_value::Value;

use super::{Collective, Piece};
use crate::error::fail;
use crate::report::CallSignature;
use crate::transport::{Payload, Plan};
use crate::{ANY, Communicator, Result};

/// What the root of a collective on an inter-communicator gives as the root.
pub const ROOT: i64 = ANY + 1;

/// What the root's peers give.
const BYSTANDER: i64 = ANY;

/// The indexes in the team of each side's members.
type Sides = [Range<usize>; 2];

/// The two local plans are rooted at a side's first member. A root takes the place of the one on its own side.
pub struct InterPlan {
    /// Brings the sending side's data to its leader.
    pub collect: Option<Plan>,
    /// Takes it from the receiving side's leader to the others.
    pub spread: Option<Plan>,
    sides: Sides,
    operation: Operation,
    /// The argument that each side has to agree on, if the claims are not roots.
    argument: Option<&'static str>,
}

/// Between two members of the team, on different sides.
#[derive(Clone, Copy)]
pub struct LeaderTransfer {
    pub from: usize,
    pub to: usize,
}

impl InterPlan {
    /// A member's claim, and its payload for the local plans.
    pub fn unpack(&self, payload: Payload) -> (i64, Payload) {
        let mut pieces = payload.into_pieces();
        let claim = pieces.remove(0).value.get().expect("the pieces start with the claim");
        match self.spread {
            Some(Plan::Scatter { .. }) => (claim, Payload::Pieces(pieces)),
            _ => (claim, pieces.pop().map_or(Payload::Empty, Payload::from)),
        }
    }

    pub fn is_rooted(&self) -> bool {
        self.operation.is_rooted()
    }

    /// Whether the claims have to be [checked](Self::check) before any data moves.
    pub fn has_claims(&self) -> bool {
        self.operation.is_rooted() || self.argument.is_some()
    }

    /// Whether a member's claim is what it has to be, given who claims to be the root and what each side's first member claims. If
    /// all are, [`check`](Self::check) succeeds.
    pub fn is_right(&self, member: usize, claim: i64, root: Option<usize>, firsts: [i64; 2]) -> bool {
        match root {
            Some(root) => claim == expected_claim(member, root, &self.sides_of(root)[0]),
            None => {
                !self.operation.is_rooted() && claim == firsts[usize::from(member >= self.sides[1].start)]
            }
        }
    }

    /// Checks every member's claim, and gives the root if the collective has one.
    pub fn check(&self, claims: &[i64]) -> Result<Option<usize>> {
        if self.operation.is_rooted() {
            return find_root(claims, &self.sides).map(Some);
        }
        let agrees = |side: &Range<usize>| claims[side.clone()].windows(2).all(|pair| pair[0] == pair[1]);
        if let Some(argument) = self.argument
            && !self.sides.iter().all(agrees)
        {
            let message =
                format!("ranks of one side call `{}` with different values of `{argument}`", self.operation);
            let help = format!(
                "`{argument}` is about a whole side, so all ranks of that side have to give the same"
            );
            return fail(ErrorCode::CollectiveMismatch, message, help);
        }
        Ok(None)
    }

    /// No side sends or receives more than one.
    pub fn transfers(&self, root: Option<usize>) -> Vec<LeaderTransfer> {
        let from_other_side = |to| LeaderTransfer { from: self.sides_of(to)[1].start, to };
        match (root, &self.spread) {
            (Some(root), Some(_)) => vec![LeaderTransfer { from: root, to: self.sides_of(root)[1].start }],
            (Some(root), None) => vec![from_other_side(root)],
            (None, Some(_)) => self.sides.iter().map(|side| from_other_side(side.start)).collect(),
            (None, None) => Vec::new(),
        }
    }

    /// How many members both sides have.
    pub fn size(&self) -> usize {
        self.sides[1].end
    }

    /// A member's own side, and the other.
    pub fn sides_of(&self, member: usize) -> Sides {
        let [first, second] = self.sides.clone();
        if first.contains(&member) { [first, second] } else { [second, first] }
    }
}

impl Communicator {
    /// The root, or if there is none every member, gets what `collect` makes of the other side's values.
    /// `agreed` names an argument that each side has to agree on, and has a hash of it.
    pub(super) fn collect_across(
        &self,
        signature: CallSignature,
        collect: Plan,
        value: Value,
        root: Option<i64>,
        agreed: Option<(&'static str, i64)>,
    ) -> Result<Collective> {
        let spread = (!signature.operation.is_rooted()).then_some(Plan::Broadcast { root: 0, ty: None });
        self.across(signature, [Some(collect), spread], vec![value.into()], root, agreed)
    }

    /// The other side gets the root's pieces, by `spread`.
    pub(super) fn spread_across(
        &self,
        signature: CallSignature,
        spread: Plan,
        pieces: Vec<Piece>,
        root: Option<i64>,
    ) -> Result<Collective> {
        self.across(signature, [None, Some(spread)], pieces, root, None)
    }

    /// Moves no data, and only checks that each side agrees on an argument.
    pub(crate) fn agree_by_side(
        &self,
        operation: Operation,
        argument: &'static str,
        value: i64,
    ) -> Result<Collective> {
        self.across(CallSignature::of(operation), [None, None], Vec::new(), None, Some((argument, value)))
    }

    fn across(
        &self,
        signature: CallSignature,
        [collect, spread]: [Option<Plan>; 2],
        mut pieces: Vec<Piece>,
        root: Option<i64>,
        agreed: Option<(&'static str, i64)>,
    ) -> Result<Collective> {
        let (argument, value) = agreed.unzip();
        let claim = match root {
            None => value.unwrap_or(BYSTANDER),
            Some(ROOT) => ROOT,
            Some(root) => self.check_peer(root, "root")? as i64,
        };
        pieces.insert(0, Value::from(claim).into());
        let plan =
            InterPlan { collect, spread, sides: self.sides(), operation: signature.operation, argument };
        Ok(Collective::plain(signature, Plan::Inter(Box::new(plan)), Payload::Pieces(pieces)))
    }
}

fn expected_claim(member: usize, root: usize, roots_side: &Range<usize>) -> i64 {
    match member {
        _ if member == root => ROOT,
        _ if roots_side.contains(&member) => BYSTANDER,
        _ => (root - roots_side.start) as i64,
    }
}

fn find_root(claims: &[i64], sides: &Sides) -> Result<usize> {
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
    let Some(odd) = (0..claims.len()).find(|&member| claims[member] != expected_claim(member, root, own))
    else {
        return Ok(root);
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
