//! Indexing and slicing of arrays, segments and remotes, with their checks.

use spmd_abi::{Check, MAX_DIMENSIONS, Number, Site, Support};
use spmd_check::library::LangItem;
use spmd_check::tree::{Expr, Index};
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::emit::{Bounds, Passed};
use super::{Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::layout;
use crate::program::Leaf;
use crate::value::{Address, Binary, Operand, Rvalue, Space};

pub type Extents = [Operand; MAX_DIMENSIONS];

/// An evaluated index.
#[derive(Clone, Copy)]
pub enum Subscript {
    At(Operand),
    Range(Bounds),
    /// From here to the end of the axis.
    From(Operand),
}

/// An array or a segment.
#[derive(Clone)]
pub struct Indexed {
    pub object: Operand,
    /// Its own type, and that of the array that it is or stands for.
    pub ty: Type,
    pub array: Type,
}

/// A strided part of a container, as `View` in the ABI describes it.
#[derive(Clone, Copy)]
pub struct ViewOperands {
    pub dimensions: usize,
    pub offset: Operand,
    pub extents: Extents,
    pub strides: Extents,
}

/// One element of a container.
#[derive(Clone, Copy)]
pub struct Element {
    pub array: Operand,
    pub base: Operand,
    pub index: Operand,
    pub stride: u32,
    pub space: Space,
}

impl Indexed {
    pub fn new(object: Operand, ty: &Type) -> Indexed {
        let array = match ty {
            Type::Named(_, arguments) => arguments[0].clone(),
            _ => ty.clone(),
        };
        Indexed { object, ty: ty.clone(), array }
    }

    pub fn is_segment(&self) -> bool {
        matches!(self.ty, Type::Named(..))
    }

    pub fn element(&self) -> &Type {
        layout::element(&self.array)
    }

    /// The type of the part that these subscripts select.
    pub fn part(&self, subscripts: &[Subscript]) -> Type {
        match kept_dimensions(subscripts) {
            0 => self.element().clone(),
            dimensions => Type::array(self.element().clone(), dimensions as u8),
        }
    }
}

impl ViewOperands {
    pub fn leaves(&self) -> Leaves {
        [&[self.offset][..], &self.extents, &self.strides].concat()
    }
}

impl Element {
    pub fn address(&self, leaf: Leaf) -> Address {
        let Element { array, base, index, stride, space } = *self;
        Address { array, base, index, stride, offset: leaf.offset as i32, cell: leaf.cell, space }
    }
}

pub fn kept_dimensions(subscripts: &[Subscript]) -> usize {
    subscripts.iter().filter(|subscript| !matches!(subscript, Subscript::At(_))).count()
}

impl<'p> Lowerer<'_, 'p> {
    pub(super) fn index(&mut self, whole: &'p Expr, indexes: &'p [Index], span: Span) -> Lowered {
        let leaves = self.expression(whole)?;
        let subscripts = self.subscripts(indexes)?;
        let (ty, site) = (self.concrete(&whole.ty), self.site(span));
        match &ty {
            ty if self.unit.tree.lang.is(ty, LangItem::Remote) => {
                self.narrow_remote(leaves, ty, &subscripts, site)
            }
            _ => self.read_part(&Indexed::new(leaves[0], &ty), &subscripts, site),
        }
    }

    pub(super) fn subscripts(&mut self, indexes: &'p [Index]) -> Lowered<Vec<Subscript>> {
        let subscript = |this: &mut Self, index: &'p Index| {
            Ok(match index {
                Index::At(at) => Subscript::At(this.position(at)?),
                Index::Range(range) => Subscript::Range(Bounds::of(&this.expression(range)?)),
                Index::Open(start, end) => {
                    let start = start.as_ref().map_or(Ok(0.into()), |start| this.scalar(start))?;
                    match end {
                        Some(end) => Subscript::Range(Bounds { start, ..Bounds::up_to(this.scalar(end)?) }),
                        None => Subscript::From(start),
                    }
                }
            })
        };
        indexes.iter().map(|index| subscript(self, index)).collect()
    }

    /// An index of any integer type, as an `int`.
    fn position(&mut self, index: &'p Expr) -> Lowered<Operand> {
        let at = self.scalar(index)?;
        if self.concrete(&index.ty) == Type::Number(Number::U64) {
            let site = self.site(index.span);
            self.check(Rvalue::Binary(Binary::LessOrEqual, 0.into(), at), Check::HugeIndex, &[at], site);
        }
        Ok(at)
    }

    /// An element, or a copy of a slice.
    pub(super) fn read_part(&mut self, whole: &Indexed, subscripts: &[Subscript], site: Site) -> Lowered {
        if kept_dimensions(subscripts) == 0 {
            let element = self.locate(whole, subscripts, false, site)?;
            return self.load(element, whole.element());
        }
        let view = self.slice(whole, subscripts, site);
        self.copy_view(whole, &view, site)
    }

    pub(super) fn call_slice(&mut self, whole: &Indexed, view: &ViewOperands, site: Site) -> Lowered {
        let support = if whole.is_segment() { Support::SegmentSlice } else { Support::Slice };
        let passed = [Passed::Borrowed(whole.ty.clone(), vec![whole.object]), self.pass_view(view)];
        self.support(support, &passed, &Type::array(whole.element().clone(), view.dimensions as u8), site)
    }

    pub(super) fn pass_view(&self, view: &ViewOperands) -> Passed {
        Passed::Borrowed(self.unit.tree.lang.ty(LangItem::View), view.leaves())
    }

    pub(super) fn load(&mut self, element: Element, ty: &Type) -> Lowered {
        Ok(self
            .layout(ty)?
            .leaves
            .iter()
            .map(|&leaf| self.compute(Rvalue::Load(element.address(leaf))))
            .collect())
    }

    /// The element at a position in row-major order that is known to lie inside.
    pub(super) fn element_at(&mut self, array: Operand, ty: &Type, index: Operand) -> Lowered<Element> {
        Ok(Element { array, base: 0.into(), index, stride: self.layout(ty)?.stride(), space: Space::Array })
    }

    pub(super) fn load_element(&mut self, array: Operand, ty: &Type, index: Operand) -> Lowered {
        let element = self.element_at(array, ty, index)?;
        self.load(element, ty)
    }

    /// Checks subscripts that are all plain, and finds their element.
    pub(super) fn locate(
        &mut self,
        whole: &Indexed,
        subscripts: &[Subscript],
        writes: bool,
        site: Site,
    ) -> Lowered<Element> {
        let extents = self.extents(whole);
        let (mut base, mut index) = (Operand::Int(0), Operand::Int(0));
        for (axis, subscript) in subscripts.iter().enumerate() {
            let Subscript::At(at) = *subscript else { unreachable!("a slice has no single element") };
            self.check_index(
                at,
                extents[axis],
                (axis, subscripts.len()),
                whole.is_segment().then_some(whole.object),
                site,
            );
            if axis > 0 {
                let outer = self.binary(Binary::WrappingAdd, base, index);
                base = self.binary(Binary::WrappingMultiply, outer, extents[axis]);
            }
            index = at;
        }
        let mut element = Element { base, ..self.element_at(whole.object, whole.element(), index)? };
        if whole.is_segment() {
            if self.unit.options.finds_races {
                let first = self.binary(Binary::WrappingAdd, base, index);
                let segment = Passed::Borrowed(whole.ty.clone(), vec![whole.object]);
                let writes = Passed::Borrowed(Type::Bool, vec![i64::from(writes).into()]);
                let passed = [segment, Passed::int(first), Passed::int(first), Passed::int(1), writes];
                self.support(Support::SegmentAccess, &passed, &Type::Unit, site)?;
            }
            element = Element {
                array: self.compute(Rvalue::SegmentMemory(whole.object)),
                space: Space::Window,
                ..element
            };
        }
        Ok(element)
    }

    pub(super) fn extents(&mut self, whole: &Indexed) -> Extents {
        let dimensions = layout::dimensions(&whole.array);
        std::array::from_fn(|axis| match axis < dimensions {
            true if whole.is_segment() => self.compute(Rvalue::SegmentExtent(whole.object, axis as u8)),
            true => self.compute(Rvalue::Extent(whole.object, axis as u8)),
            false => 1.into(),
        })
    }

    pub(super) fn product(&mut self, extents: &[Operand]) -> Operand {
        extents
            .iter()
            .fold(1.into(), |product, &extent| self.binary(Binary::WrappingMultiply, product, extent))
    }

    /// All of a contiguous array of this shape.
    pub(super) fn dense_view(&mut self, dimensions: usize, extents: Extents) -> ViewOperands {
        let strides = std::array::from_fn(|axis| match axis < dimensions {
            true => self.product(&extents[axis + 1..]),
            false => 0.into(),
        });
        ViewOperands { dimensions, offset: 0.into(), extents, strides }
    }

    pub(super) fn slice(&mut self, whole: &Indexed, subscripts: &[Subscript], site: Site) -> ViewOperands {
        let extents = self.extents(whole);
        let all = self.dense_view(subscripts.len(), extents);
        self.narrow(&all, subscripts, whole.is_segment().then_some(whole.object), site)
    }

    pub(super) fn check_shapes(&mut self, left: &Extents, right: &Extents, check: Check, site: Site) {
        for (&a, &b) in left.iter().zip(right).filter(|(a, b)| a != b) {
            self.check(Rvalue::Binary(Binary::Equal, a, b), check, &[*left, *right].concat(), site);
        }
    }

    fn narrow_remote(
        &mut self,
        mut leaves: Leaves,
        ty: &Type,
        subscripts: &[Subscript],
        site: Site,
    ) -> Lowered {
        let view = self.unit.tree.lang.ty(LangItem::View);
        let position = layout::parts(self.unit.tree, ty).iter().position(|field| *field == view);
        let field = self.layout(ty)?.field(position.expect("a remote has a view"));
        let old = &leaves[field.clone()];
        let whole = ViewOperands {
            dimensions: subscripts.len(),
            offset: old[0],
            extents: std::array::from_fn(|axis| old[1 + axis]),
            strides: std::array::from_fn(|axis| old[1 + MAX_DIMENSIONS + axis]),
        };
        let part = self.narrow(&whole, subscripts, None, site);
        leaves.splice(field, part.leaves());
        Ok(leaves)
    }

    fn narrow(
        &mut self,
        whole: &ViewOperands,
        subscripts: &[Subscript],
        segment: Option<Operand>,
        site: Site,
    ) -> ViewOperands {
        let (extents, strides) = ([1.into(); MAX_DIMENSIONS], [0.into(); MAX_DIMENSIONS]);
        let mut part = ViewOperands { dimensions: 0, offset: whole.offset, extents, strides };
        for (axis, subscript) in subscripts.iter().enumerate() {
            let (extent, stride) = (whole.extents[axis], whole.strides[axis]);
            let position = (axis, subscripts.len());
            let mut keep = |this: &mut Self, bounds: Bounds| {
                part.extents[part.dimensions] = this.check_range(bounds, extent, position, segment, site);
                part.strides[part.dimensions] = this.binary(Binary::WrappingMultiply, stride, bounds.step);
                part.dimensions += 1;
                bounds.start
            };
            let start = match *subscript {
                Subscript::At(at) => {
                    self.check_index(at, extent, position, segment, site);
                    at
                }
                Subscript::Range(bounds) => keep(self, bounds),
                Subscript::From(start) => keep(self, Bounds { start, ..Bounds::up_to(extent) }),
            };
            let skipped = self.binary(Binary::WrappingMultiply, start, stride);
            part.offset = self.binary(Binary::WrappingAdd, part.offset, skipped);
        }
        part
    }

    pub(super) fn check_index(
        &mut self,
        at: Operand,
        extent: Operand,
        (axis, dimensions): (usize, usize),
        segment: Option<Operand>,
        site: Site,
    ) {
        let check =
            Check::Index { axis: axis as u8, dimensions: dimensions as u8, segment: segment.is_some() };
        let values: Leaves = [at, extent].into_iter().chain(segment).collect();
        self.check(Rvalue::Binary(Binary::Below, at, extent), check, &values, site);
    }

    /// Checks that a range is empty or lies inside, and gives its length.
    fn check_range(
        &mut self,
        bounds: Bounds,
        extent: Operand,
        (axis, dimensions): (usize, usize),
        segment: Option<Operand>,
        site: Site,
    ) -> Operand {
        if (bounds.start, bounds.end, bounds.step) == (0.into(), extent, 1.into()) {
            return extent;
        }
        let length = self.trip_count(bounds);
        let steps = self.binary(Binary::WrappingSubtract, length, 1);
        let distance = self.binary(Binary::WrappingMultiply, steps, bounds.step);
        let last = self.binary(Binary::WrappingAdd, bounds.start, distance);
        let [first_inside, last_inside] =
            [bounds.start, last].map(|at| self.binary(Binary::Below, at, extent));
        let inside = self.binary(Binary::And, first_inside, last_inside);
        let is_empty = self.not(length);
        let check =
            Check::Slice { axis: axis as u8, dimensions: dimensions as u8, segment: segment.is_some() };
        let values: Leaves =
            [bounds.start, bounds.end, bounds.step, extent].into_iter().chain(segment).collect();
        self.check(Rvalue::Binary(Binary::Or, is_empty, inside), check, &values, site);
        length
    }
}
