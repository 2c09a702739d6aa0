//! Types that are still being inferred, and making two types equal.

use spmd_abi::Number;

use crate::bounds::{Bound, TypeParameter};
use crate::types::Type;

/// Each `let b = (a, a)` doubles a type, so every walk over one gives up past these.
pub(crate) const MAX_PARTS: usize = 1000;
pub(crate) const MAX_NESTING: usize = 100;

/// What an unknown type may become.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum UnknownKind {
    Any,
    /// The type of `1`: any number.
    Numeral,
    /// The type of `7 // 2` or `1 << 4`: any integer.
    Whole,
    /// The type of `1.5`: any float.
    Fraction,
}

pub(crate) struct Unifier<'a> {
    generics: &'a [TypeParameter],
    slots: Vec<InferenceVar>,
    /// What each change replaced, so that an attempt can be taken back.
    trail: Vec<(u32, InferenceVar)>,
}

#[derive(Clone, Copy)]
pub(crate) struct UndoMark(usize);

#[derive(Clone)]
struct InferenceVar {
    value: Option<Type>,
    kind: UnknownKind,
    /// What a literal becomes in the place of its kind's fallback.
    preferred: Option<Type>,
    /// Bounds the chains of unknowns that end here; linking the lower to the higher keeps them short.
    height: u8,
}

impl InferenceVar {
    fn fallback(&self) -> Option<Type> {
        self.preferred.clone().or(self.kind.fallback())
    }
}

impl UnknownKind {
    /// What a literal becomes when nothing asks for another type.
    fn fallback(self) -> Option<Type> {
        match self {
            UnknownKind::Any => None,
            UnknownKind::Numeral | UnknownKind::Whole => Some(Type::INT),
            UnknownKind::Fraction => Some(Type::FLOAT),
        }
    }

    fn common(self, other: UnknownKind) -> Option<UnknownKind> {
        match (self, other) {
            (UnknownKind::Any, kind) | (kind, UnknownKind::Any) => Some(kind),
            (UnknownKind::Numeral, kind) | (kind, UnknownKind::Numeral) => Some(kind),
            _ => (self == other).then_some(self),
        }
    }
}

impl<'a> Unifier<'a> {
    pub fn new(generics: &'a [TypeParameter]) -> Unifier<'a> {
        Unifier { generics, slots: Vec::new(), trail: Vec::new() }
    }

    pub fn generics(&self) -> &'a [TypeParameter] {
        self.generics
    }

    pub fn fresh(&mut self, kind: UnknownKind) -> Type {
        self.slots.push(InferenceVar { value: None, kind, preferred: None, height: 0 });
        Type::Unknown(self.count() - 1)
    }

    /// A fresh unknown for each type parameter.
    pub fn instantiate(&mut self, generics: &[TypeParameter]) -> Vec<Type> {
        generics.iter().map(|_| self.fresh(UnknownKind::Any)).collect()
    }

    /// How many unknowns have been made. They are numbered in order.
    pub fn count(&self) -> u32 {
        self.slots.len() as u32
    }

    /// The type with its outermost layer filled in, as far as that is known.
    pub fn head(&self, ty: &Type) -> Type {
        self.follow(ty).clone()
    }

    /// `None` unless the type is unknown as a whole.
    pub fn kind(&self, ty: &Type) -> Option<UnknownKind> {
        match self.follow(ty) {
            Type::Unknown(id) => Some(self.slots[*id as usize].kind),
            _ => None,
        }
    }

    /// Whether nothing at all is known of the type.
    pub fn is_open(&self, ty: &Type) -> bool {
        self.kind(ty) == Some(UnknownKind::Any)
    }

    /// Whether the type is that of a number literal, and not settled.
    pub fn is_literal(&self, ty: &Type) -> bool {
        self.kind(ty).is_some_and(|kind| kind != UnknownKind::Any)
    }

    pub fn is_too_large(&self, ty: &Type) -> bool {
        !self.visit_unknowns(ty, &mut |_| {})
    }

    pub fn unknowns(&self, ty: &Type) -> Vec<u32> {
        let mut found = Vec::new();
        self.visit_unknowns(ty, &mut |id| found.push(id));
        found
    }

    /// The type with all that is known filled in, or `Error` if it is too large.
    pub fn resolve(&self, ty: &Type) -> Type {
        if self.is_too_large(ty) { Type::Error } else { self.fill(ty, false) }
    }

    /// As `resolve`, and with literals as they would be if nothing more were learnt.
    pub fn presume(&self, ty: &Type) -> Type {
        if self.is_too_large(ty) { Type::Error } else { self.fill(ty, true) }
    }

    /// Makes every literal's type in `ty` an `int` or a `float`.
    pub fn settle(&mut self, ty: &Type) {
        for id in self.unknowns(ty) {
            if let Some(fallback) = self.slots[id as usize].fallback() {
                self.set(id, fallback);
            }
        }
    }

    /// Keeps the integer literals in `ty` from becoming anything but `kind`.
    pub fn narrow(&mut self, ty: &Type, kind: UnknownKind) {
        for id in self.unknowns(ty) {
            if self.slots[id as usize].kind == UnknownKind::Numeral {
                self.change(id).kind = kind;
            }
        }
    }

    /// Makes an integer literal of type `ty` become a `preferred` unless something asks for another type.
    pub fn prefer(&mut self, ty: &Type, preferred: &Type) {
        if let (Type::Unknown(id), known @ (Type::Number(_) | Type::Parameter(_))) =
            (self.head(ty), self.head(preferred))
            && self.slots[id as usize].kind == UnknownKind::Whole
        {
            self.change(id).preferred = Some(known);
        }
    }

    /// Gives up on the unknowns in `ty`, so that nothing more is reported about them.
    pub fn poison(&mut self, ty: &Type) {
        for id in self.unknowns(ty) {
            self.set(id, Type::Error);
        }
    }

    /// Makes the two types equal, or changes nothing.
    pub fn unify(&mut self, left: &Type, right: &Type) -> bool {
        let snapshot = self.snapshot();
        let unified = self.equate(left, right, &mut { MAX_PARTS });
        if !unified {
            self.roll_back(snapshot);
        }
        unified
    }

    pub fn snapshot(&self) -> UndoMark {
        UndoMark(self.trail.len())
    }

    pub fn roll_back(&mut self, snapshot: UndoMark) {
        for (id, slot) in self.trail.drain(snapshot.0..).rev() {
            self.slots[id as usize] = slot;
        }
    }

    fn follow<'t>(&'t self, mut ty: &'t Type) -> &'t Type {
        while let Type::Unknown(id) = ty
            && let Some(value) = &self.slots[*id as usize].value
        {
            ty = value;
        }
        ty
    }

    fn fill(&self, ty: &Type, presume: bool) -> Type {
        match self.follow(ty) {
            Type::Unknown(id) if presume => self.slots[*id as usize].fallback().unwrap_or(Type::Unknown(*id)),
            known if known.contains(&|part| matches!(part, Type::Unknown(_))) => {
                known.map_parts(|part| self.fill(part, presume))
            }
            known => known.clone(),
        }
    }

    /// Gives false if the type is too large to visit whole.
    fn visit_unknowns(&self, ty: &Type, visit: &mut impl FnMut(u32)) -> bool {
        self.visit_within(ty, MAX_NESTING, &mut { MAX_PARTS }, visit)
    }

    fn visit_within(
        &self,
        ty: &Type,
        nesting: usize,
        parts: &mut usize,
        visit: &mut impl FnMut(u32),
    ) -> bool {
        if nesting == 0 || *parts == 0 {
            return false;
        }
        *parts -= 1;
        match self.follow(ty) {
            Type::Unknown(id) => visit(*id),
            Type::Unit | Type::Bool | Type::Number(_) | Type::Str | Type::Dimensions(_) => {}
            ty => return ty.parts().all(|part| self.visit_within(part, nesting - 1, parts, visit)),
        }
        true
    }

    fn equate(&mut self, left: &Type, right: &Type, parts: &mut usize) -> bool {
        if *parts == 0 {
            return false;
        }
        *parts -= 1;
        let (left, right) = (self.head(left), self.head(right));
        let same_outside = match (&left, &right) {
            (Type::Unknown(a), Type::Unknown(b)) => return a == b || self.link(*a, *b),
            (Type::Unknown(id), known) | (known, Type::Unknown(id)) => return self.bind(*id, known),
            (Type::Error, other) | (other, Type::Error) => {
                self.poison(other);
                return true;
            }
            (Type::Array(..), Type::Array(..)) | (Type::Optional(_), Type::Optional(_)) => true,
            (Type::Tuple(a), Type::Tuple(b)) | (Type::Function(a, _), Type::Function(b, _)) => {
                a.len() == b.len()
            }
            (Type::Named(a, _), Type::Named(b, _)) => a == b,
            _ => left == right,
        };
        same_outside && left.parts().zip(right.parts()).all(|(a, b)| self.equate(a, b, parts))
    }

    fn link(&mut self, a: u32, b: u32) -> bool {
        let (first, second) = (&self.slots[a as usize], &self.slots[b as usize]);
        let Some(kind) = first.kind.common(second.kind) else { return false };
        let (lower, higher) = if first.height < second.height { (a, b) } else { (b, a) };
        let height = first.height.max(second.height) + u8::from(first.height == second.height);
        let preferred = first.preferred.clone().or(second.preferred.clone());
        *self.change(higher) = InferenceVar { value: None, kind, preferred, height };
        self.set(lower, Type::Unknown(higher));
        true
    }

    fn bind(&mut self, id: u32, ty: &Type) -> bool {
        let fits = match (self.slots[id as usize].kind, ty) {
            (_, Type::Error) => true,
            (_, Type::Never) => false,
            (UnknownKind::Any, _) => {
                let mut occurs = false;
                self.visit_unknowns(ty, &mut |other| occurs |= other == id) && !occurs
            }
            (UnknownKind::Numeral, Type::Number(_))
            | (UnknownKind::Numeral | UnknownKind::Fraction, Type::Complex) => true,
            (UnknownKind::Whole, Type::Number(number)) => !number.is_float(),
            (UnknownKind::Fraction, Type::Number(Number::Float | Number::F32)) => true,
            (kind, Type::Parameter(position)) => self.generics[*position as usize].has(match kind {
                UnknownKind::Whole => Bound::Integer,
                UnknownKind::Fraction => Bound::Real,
                _ => Bound::Arithmetic,
            }),
            _ => false,
        };
        if fits {
            self.set(id, ty.clone());
        }
        fits
    }

    fn set(&mut self, id: u32, ty: Type) {
        self.change(id).value = Some(ty);
    }

    fn change(&mut self, id: u32) -> &mut InferenceVar {
        let slot = &mut self.slots[id as usize];
        self.trail.push((id, slot.clone()));
        slot
    }
}
