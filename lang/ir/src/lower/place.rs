//! Places: reading one, writing one, and opening one to be changed where it lies.
//!
//! To change something inside an array, its leaves are moved out into variables, changed there, and put back.
//! An inner array thus keeps its count of one, and no pointer into an array ever exists.

use spmd_abi::{Check, Site, Support};
use spmd_check::library::LangItem;
use spmd_check::tree::{self, Instance, LocalId, Root};
use spmd_check::types::Type;

use super::emit::{Passed, operands};
use super::index::{Element, Indexed, Subscript, ViewOperands, kept_dimensions};
use super::lookup::NO_GUESS;
use super::{Binding, Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::program::{Leaf, Statement};
use crate::value::{Binary, Cell, Class, Operand, Rvalue, Space, Var};
use crate::visit::Use;
use crate::{layout, visit};

/// A place whose indexes and keys have been evaluated, but not yet checked.
#[derive(Clone)]
pub struct EvaluatedPlace {
    pub local: Option<LocalId>,
    root: Vec<Var>,
    root_type: Type,
    steps: Vec<EvaluatedProjection>,
    pub ty: Type,
    pub site: Site,
}

#[derive(Clone)]
enum EvaluatedProjection {
    Field(usize),
    Index(Vec<Subscript>),
    Key { key: Leaves, position: Instance, set: Instance },
}

/// What has to be put back after a place was opened.
pub enum WriteBack {
    Element(Element, Vec<Leaf>, Vec<Var>),
    Slice(Indexed, Box<ViewOperands>, Var, Site),
}

impl<'p> Lowerer<'_, 'p> {
    pub(super) fn place(&mut self, place: &'p tree::Place) -> Lowered<EvaluatedPlace> {
        let (local, root, root_type) = match &place.root {
            Root::Local(local) => match &self.frame().bindings[local] {
                Binding::Mutable(vars) => (Some(*local), vars.clone(), self.local_type(*local)),
                _ => unreachable!("the checker allows only a `var` or an `inout` as a place"),
            },
            Root::Segment(segment) => {
                let leaves = self.expression(segment)?;
                (None, self.copies(&leaves), self.concrete(&segment.ty))
            }
        };
        let mut steps = Vec::new();
        for step in &place.steps {
            steps.push(match step {
                tree::Projection::Field(position) => EvaluatedProjection::Field(*position),
                tree::Projection::Index(indexes) => EvaluatedProjection::Index(self.subscripts(indexes)?),
                tree::Projection::Key { key, position, set } => EvaluatedProjection::Key {
                    key: self.expression(key)?,
                    position: self.concrete_instance(position)?,
                    set: self.concrete_instance(set)?,
                },
            });
        }
        Ok(EvaluatedPlace {
            local,
            root,
            root_type,
            steps,
            ty: self.concrete(&place.ty),
            site: self.site(place.span),
        })
    }

    pub(super) fn read_place(&mut self, place: &EvaluatedPlace) -> Lowered {
        Ok(self.read_steps(place)?.0)
    }

    /// Fails if reading the place would. Each key gives way to its entry's position, so that it is found only once.
    pub(super) fn check_place(&mut self, place: &mut EvaluatedPlace) -> Lowered<()> {
        for step in std::mem::take(&mut place.steps) {
            match &step {
                EvaluatedProjection::Field(_) => {}
                EvaluatedProjection::Index(subscripts) => {
                    let (whole, ty) = self.read_steps(place)?;
                    self.slice(&Indexed::new(whole[0], &ty), subscripts, place.site);
                }
                EvaluatedProjection::Key { key, position, .. } => {
                    let (map, ty) = self.read_steps(place)?;
                    let (_, at) = self.find_key(&map, &ty, key, position.clone(), place.site)?;
                    place.steps.extend(entry_value(at));
                    continue;
                }
            }
            place.steps.push(step);
        }
        Ok(())
    }

    fn read_steps(&mut self, place: &EvaluatedPlace) -> Lowered<(Leaves, Type)> {
        let (mut leaves, mut ty) = (self.snapshot(&place.root), place.root_type.clone());
        for step in self.without_keys_for_reading(place) {
            (leaves, ty) = match step {
                EvaluatedProjection::Field(position) => {
                    (leaves[self.layout(&ty)?.field(position)].to_vec(), self.field_type(&ty, position))
                }
                EvaluatedProjection::Index(subscripts) => {
                    let whole = Indexed::new(leaves[0], &ty);
                    (self.read_part(&whole, &subscripts, place.site)?, whole.part(&subscripts))
                }
                EvaluatedProjection::Key { key, position, .. } => {
                    let (entries, at) = self.find_key(&leaves, &ty, &key, position, place.site)?;
                    let entry = layout::element(&entries);
                    (self.load_element(leaves[0], entry, at)?, entry.clone())
                }
            };
        }
        Ok((leaves, ty))
    }

    /// Assigns a value of the place's type, or one element to repeat over a slice.
    pub(super) fn write_place(
        &mut self,
        place: &EvaluatedPlace,
        ty: &Type,
        value: &[Operand],
    ) -> Lowered<()> {
        let mut opened = Vec::new();
        match place.steps.split_last() {
            Some((EvaluatedProjection::Key { .. }, _)) => return self.write_key(place, value, NO_GUESS),
            Some((EvaluatedProjection::Index(subscripts), outer)) if place.is_slice() => {
                let (whole, whole_type) = self.open_steps(place, outer, &mut opened)?;
                let whole = Indexed::new(whole[0].into(), &whole_type);
                let view = self.slice(&whole, subscripts, place.site);
                self.write_view(&whole, &view, *ty != place.ty, value, place.site)?;
            }
            _ => {
                let vars = self.open(place, &mut opened)?;
                self.assign(&vars, value);
            }
        }
        self.close(opened)
    }

    /// Assigns to a place that ends in a key, with a guess at the position of its entry.
    pub(super) fn write_key(
        &mut self,
        place: &EvaluatedPlace,
        value: &[Operand],
        guess: Operand,
    ) -> Lowered<()> {
        let Some((EvaluatedProjection::Key { key, set, .. }, outer)) = place.steps.split_last() else {
            unreachable!("the place ends in a key")
        };
        let mut opened = Vec::new();
        let (map, map_type) = self.open_steps(place, outer, &mut opened)?;
        let key = Passed::Borrowed(self.parameter_type(set, 1), key.clone());
        let value = Passed::Borrowed(place.ty.clone(), value.to_vec());
        self.invoke(
            set.clone(),
            vec![Passed::Inout(map_type, map), key, value, Passed::int(guess)],
            place.site,
        )?;
        self.close(opened)
    }

    /// Drops what a place holds, which has to be assigned before it is used again. A last key may be missing.
    pub(super) fn vacate(&mut self, mut place: EvaluatedPlace) -> Lowered<()> {
        let Some(EvaluatedProjection::Key { key, set, .. }) =
            place.steps.pop_if(|step| matches!(step, EvaluatedProjection::Key { .. }))
        else {
            let mut opened = Vec::new();
            let vars = self.open(&place, &mut opened)?;
            let zeros: Leaves = self.layout(&place.ty)?.leaves.iter().map(|leaf| leaf.cell.zero()).collect();
            self.assign(&vars, &zeros);
            return self.close(opened);
        };
        let (map, ty) = self.read_steps(&place)?;
        let passed = vec![Passed::Borrowed(ty, map), Passed::Borrowed(self.parameter_type(&set, 1), key)];
        let at = self.invoke_item(LangItem::MapFind, &set.types, passed, place.site)?[0];
        place.steps.extend(entry_value(at));
        let is_found = self.binary(Binary::LessOrEqual, 0, at);
        self.when(is_found, |this| this.vacate(place));
        Ok(())
    }

    /// Variables that hold the place's value until [`Lowerer::close`].
    pub(super) fn open(&mut self, place: &EvaluatedPlace, opened: &mut Vec<WriteBack>) -> Lowered<Vec<Var>> {
        Ok(self.open_steps(place, &place.steps, opened)?.0)
    }

    pub(super) fn close(&mut self, opened: Vec<WriteBack>) -> Lowered<()> {
        for write_back in opened.into_iter().rev() {
            match write_back {
                WriteBack::Element(element, leaves, vars) => self.store(element, &leaves, &operands(&vars)),
                WriteBack::Slice(whole, view, part, site) => {
                    self.write_view(&whole, &view, false, &[part.into()], site)?
                }
            }
        }
        Ok(())
    }

    pub(super) fn store(&mut self, element: Element, leaves: &[Leaf], value: &[Operand]) {
        for (&leaf, &operand) in leaves.iter().zip(value) {
            self.emit(Statement::Store(element.address(leaf), operand));
        }
    }

    /// Moves these leaves of an element of an unshared array into new variables.
    pub(super) fn take(&mut self, element: Element, leaves: &[Leaf]) -> Vec<Var> {
        let take = |&leaf: &Leaf| match element.address(leaf) {
            address if leaf.cell == Cell::Object => {
                let object = self.function.variable(Class::Object);
                self.emit(Statement::Take(object, address));
                object.into()
            }
            address => self.compute(Rvalue::Load(address)),
        };
        let value: Leaves = leaves.iter().map(take).collect();
        self.copies(&value)
    }

    fn open_steps(
        &mut self,
        place: &EvaluatedPlace,
        steps: &[EvaluatedProjection],
        opened: &mut Vec<WriteBack>,
    ) -> Lowered<(Vec<Var>, Type)> {
        let (mut vars, mut ty) = (place.root.clone(), place.root_type.clone());
        let mut steps = steps.iter().peekable();
        while let Some(step) = steps.next() {
            let (element, field) = match step {
                EvaluatedProjection::Field(position) => {
                    vars = vars[self.layout(&ty)?.field(*position)].to_vec();
                    ty = self.field_type(&ty, *position);
                    continue;
                }
                EvaluatedProjection::Index(subscripts) => {
                    let whole = Indexed::new(vars[0].into(), &ty);
                    ty = whole.part(subscripts);
                    if kept_dimensions(subscripts) > 0 {
                        let view = self.slice(&whole, subscripts, place.site);
                        let part = self.copy_view(&whole, &view, place.site)?;
                        vars = self.copies(&part);
                        opened.push(WriteBack::Slice(whole, Box::new(view), vars[0], place.site));
                        continue;
                    }
                    (self.locate(&whole, subscripts, true, place.site)?, None)
                }
                EvaluatedProjection::Key { key, position, .. } => {
                    let (entries, at) =
                        self.find_key(&operands(&vars), &ty, key, position.clone(), place.site)?;
                    ty = layout::element(&entries).clone();
                    (self.element_at(vars[0].into(), &ty, at)?, Some(ENTRY_VALUE))
                }
            };
            if element.space == Space::Array {
                self.emit(Statement::Unshare(vars[0], place.site));
            }
            // Only the field that the place goes on to is moved out.
            let mut leaves = self.layout(&ty)?.leaves.to_vec();
            let mut field = field.or_else(|| {
                steps.next_if(|step| step.field().is_some()).and_then(EvaluatedProjection::field)
            });
            while let Some(position) = field {
                leaves = leaves[self.layout(&ty)?.field(position)].to_vec();
                ty = self.field_type(&ty, position);
                field = steps.next_if(|step| step.field().is_some()).and_then(EvaluatedProjection::field);
            }
            vars = self.take(element, &leaves);
            opened.push(WriteBack::Element(element, leaves, vars.clone()));
        }
        Ok((vars, ty))
    }

    /// The place's steps, with each key followed by the step from its entry to its value.
    fn without_keys_for_reading(&self, place: &EvaluatedPlace) -> Vec<EvaluatedProjection> {
        let value = |step: &EvaluatedProjection| {
            matches!(step, EvaluatedProjection::Key { .. }).then_some(EvaluatedProjection::Field(ENTRY_VALUE))
        };
        place.steps.iter().flat_map(|step| [Some(step.clone()), value(step)]).flatten().collect()
    }

    /// The type of a map's entries, and the position of a key among them.
    fn find_key(
        &mut self,
        map: &[Operand],
        ty: &Type,
        key: &[Operand],
        find: Instance,
        site: Site,
    ) -> Lowered<(Type, Operand)> {
        let key = Passed::Borrowed(self.parameter_type(&find, 1), key.to_vec());
        let at = self.invoke(find, vec![Passed::Borrowed(ty.clone(), map.to_vec()), key], site)?[0];
        Ok((self.field_type(ty, MAP_ENTRIES), at))
    }

    pub(super) fn write_view(
        &mut self,
        whole: &Indexed,
        view: &ViewOperands,
        repeats: bool,
        value: &[Operand],
        site: Site,
    ) -> Lowered<()> {
        let source = match repeats {
            true => whole.element().clone(),
            false => Type::array(whole.element().clone(), view.dimensions as u8),
        };
        if !repeats {
            let extents = self.extents(&Indexed::new(value[0], &source));
            let check = Check::Shapes { dimensions: view.dimensions as u8, assigning: true };
            self.check_shapes(&view.extents, &extents, check, site);
        }
        let support = match (whole.is_segment(), repeats) {
            (false, false) => Support::AssignSlice,
            (false, true) => Support::FillSlice,
            (true, false) => Support::SegmentAssign,
            (true, true) => Support::SegmentFill,
        };
        let target = match whole.object {
            Operand::Var(var) if !whole.is_segment() => Passed::Inout(whole.ty.clone(), vec![var]),
            _ => Passed::Borrowed(whole.ty.clone(), vec![whole.object]),
        };
        let passed = [target, self.pass_view(view), Passed::Borrowed(source, value.to_vec())];
        self.support(support, &passed, &Type::Unit, site).map(drop)
    }

    pub(super) fn field_type(&self, ty: &Type, position: usize) -> Type {
        layout::parts(self.unit.tree, ty).swap_remove(position)
    }
}

/// The position of a map's array of `(hash, key, value)` entries, and that of the value in one.
pub const MAP_ENTRIES: usize = 0;
pub const ENTRY_VALUE: usize = 2;
/// The position of the field that says where a map's first live entry is.
pub const MAP_FIRST: usize = 1;

/// From a map to the value of the entry at a position.
fn entry_value(at: Operand) -> [EvaluatedProjection; 3] {
    [
        EvaluatedProjection::Field(MAP_ENTRIES),
        EvaluatedProjection::Index(vec![Subscript::At(at)]),
        EvaluatedProjection::Field(ENTRY_VALUE),
    ]
}

impl EvaluatedPlace {
    pub fn is_in_window(&self) -> bool {
        self.local.is_none()
    }

    /// Whether the statements use the variable that the place is a part of in this way.
    pub fn is_named_in(&self, body: &[Statement], counts: impl Fn(Use) -> bool) -> bool {
        let mut is_named = false;
        visit::walk_variables(body, |var, usage| is_named |= counts(usage) && self.root.contains(&var));
        is_named
    }

    pub fn is_in_inner_array(&self) -> bool {
        !self.is_in_window() && self.steps.iter().filter(|step| step.field().is_none()).count() > 1
    }

    pub fn ends_in_key(&self) -> bool {
        matches!(self.steps.last(), Some(EvaluatedProjection::Key { .. }))
    }

    /// For a slice, the place of the whole array, and the subscripts.
    pub fn split_slice(&self) -> (EvaluatedPlace, &[Subscript]) {
        let Some((EvaluatedProjection::Index(subscripts), outer)) = self.steps.split_last() else {
            unreachable!("it is a slice")
        };
        let ty = Type::array(layout::element(&self.ty).clone(), subscripts.len() as u8);
        (EvaluatedPlace { steps: outer.to_vec(), ty, ..self.clone() }, subscripts)
    }

    /// Whether it is a variable or a field of one, so that opening it takes no code.
    pub fn is_variable(&self) -> bool {
        self.steps.iter().all(|step| step.field().is_some())
    }

    pub fn is_slice(&self) -> bool {
        matches!(self.steps.last(), Some(EvaluatedProjection::Index(subscripts)) if kept_dimensions(subscripts) > 0)
    }
}

impl EvaluatedProjection {
    fn field(&self) -> Option<usize> {
        match self {
            EvaluatedProjection::Field(position) => Some(*position),
            _ => None,
        }
    }
}
