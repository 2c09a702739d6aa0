//! Operators and math functions, on numbers and on whole arrays.
//!
//! An expression over arrays is first gathered into a tree whose leaves have been evaluated and whose shapes
//! have been checked. The tree then becomes one loop, with no array for any result in between.

use spmd_abi::{Check, Number, Site, Support};
use spmd_check::library::LangItem;
use spmd_check::tree::{BinaryOp, Expr, ExprKind, LocalId, Math, UnaryOp};
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::emit::{Bounds, Passed, operands};
use super::index::{Element, Extents, Indexed, ViewOperands, kept_dimensions};
use super::{Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::program::Statement;
use crate::value::{Binary, Class, Operand, Var};
use crate::{layout, visit};

pub struct Fused {
    pub ty: Type,
    /// The shape, if it is an array.
    extents: Option<Extents>,
    node: FusedNode,
}

enum FusedNode {
    Scalar(Leaves),
    /// All of an array or a view of it, and the variable that it was read from.
    Array {
        whole: Indexed,
        view: Option<Box<ViewOperands>>,
        origin: Option<LocalId>,
    },
    Apply(ElementOp, Vec<Fused>, Site),
}

#[derive(Clone, Copy)]
enum ElementOp {
    Convert,
    Unary(UnaryOp),
    Binary(BinaryOp),
    Math(Math),
}

impl Fused {
    pub fn is_computed_array(&self) -> bool {
        matches!(self.node, FusedNode::Apply(..))
    }

    pub fn reads(&self, local: Option<LocalId>) -> bool {
        match &self.node {
            FusedNode::Scalar(_) => false,
            FusedNode::Array { origin, .. } => *origin == local,
            FusedNode::Apply(_, operands, _) => operands.iter().any(|operand| operand.reads(local)),
        }
    }

    /// Whether an operation that has been put off has a check on its elements.
    fn may_fail(&self) -> bool {
        let FusedNode::Apply(operation, operands, _) = &self.node else { return false };
        let is_checked = match (operation, layout::element(&operands[0].ty), layout::element(&self.ty)) {
            (ElementOp::Convert, Type::Str, _)
            | (ElementOp::Convert, Type::Number(Number::Float), Type::Number(Number::F32)) => true,
            (.., Type::Tuple(_) | Type::Named(..)) => true,
            (.., result) => matches!(result, Type::Number(number) if !number.is_float()),
        };
        is_checked || operands.iter().any(Fused::may_fail)
    }

    /// The array, if it is all of one that exists.
    pub fn as_stored(&self) -> Option<Passed> {
        match &self.node {
            FusedNode::Array { whole, view: None, .. } => {
                Some(Passed::Borrowed(self.ty.clone(), vec![whole.object]))
            }
            _ => None,
        }
    }

    /// Whether a single loop can compute the elements, at any later time.
    pub fn is_one_run(&mut self) -> bool {
        let mut is_strided = false;
        self.arrays(&mut |_, view| is_strided |= view.as_ref().is_some_and(|view| view.dimensions > 1));
        !is_strided && !self.may_fail()
    }

    /// Gives this view to the arrays that have none of their own.
    fn view_as(&mut self, dense: ViewOperands) {
        self.arrays(&mut |_, view| _ = view.get_or_insert_with(|| Box::new(dense)));
    }

    fn arrays(&mut self, visit: &mut impl FnMut(&mut Indexed, &mut Option<Box<ViewOperands>>)) {
        match &mut self.node {
            FusedNode::Scalar(_) => {}
            FusedNode::Array { whole, view, .. } => visit(whole, view),
            FusedNode::Apply(_, operands, _) => operands.iter_mut().for_each(|operand| operand.arrays(visit)),
        }
    }
}

impl<'p> Lowerer<'_, 'p> {
    /// Evaluates any expression as far as its operations on arrays.
    pub(super) fn operation(&mut self, expr: &'p Expr) -> Lowered<Fused> {
        self.deeper(|this| this.gather(expr))
    }

    fn gather(&mut self, expr: &'p Expr) -> Lowered<Fused> {
        let ty = self.concrete(&expr.ty);
        let (operation, operands) = match &expr.kind {
            ExprKind::Binary(BinaryOp::MatrixProduct, left, right)
                if let Some([matrix]) = self.arguments_to(LangItem::ArrayTranspose, left)
                    && layout::dimensions(&self.concrete(&left.ty)) == 2 =>
            {
                let matrix = self.operation(matrix)?;
                let (left, right) = (self.transposed(matrix, left.span)?, self.operation(right)?);
                return self.combine_binary(BinaryOp::MatrixProduct, left, right, ty, expr.span);
            }
            ExprKind::Binary(op, left, right) => {
                let (left, right) = self.operand_pair(left, right)?;
                return self.combine_binary(*op, left, right, ty, expr.span);
            }
            ExprKind::Convert(operand) => (ElementOp::Convert, vec![self.operation(operand)?]),
            ExprKind::Unary(op, operand) => (ElementOp::Unary(*op), vec![self.operation(operand)?]),
            ExprKind::Math(math, operands) => (ElementOp::Math(*math), self.operand_list(operands)?),
            ExprKind::Index(whole, indexes) if matches!(self.concrete(&whole.ty), Type::Array(..)) => {
                let whole = Indexed::new(self.scalar(whole)?, &self.concrete(&whole.ty));
                let (subscripts, site) = (self.subscripts(indexes)?, self.site(expr.span));
                if kept_dimensions(&subscripts) == 0 {
                    let leaves = self.read_part(&whole, &subscripts, site)?;
                    return Ok(self.leaf(leaves, ty, origin(expr)));
                }
                let view = self.slice(&whole, &subscripts, site);
                let node = FusedNode::Array { whole, view: Some(Box::new(view)), origin: origin(expr) };
                return Ok(Fused { ty, extents: Some(view.extents), node });
            }
            _ => {
                let leaves = self.expression(expr)?;
                return Ok(self.leaf(leaves, ty, origin(expr)));
            }
        };
        let site = self.site(expr.span);
        self.combine(operation, operands, ty, site)
    }

    pub(super) fn leaf(&mut self, leaves: Leaves, ty: Type, origin: Option<LocalId>) -> Fused {
        if !matches!(ty, Type::Array(..)) {
            return Fused { ty, extents: None, node: FusedNode::Scalar(leaves) };
        }
        let whole = Indexed::new(leaves[0], &ty);
        Fused {
            ty,
            extents: Some(self.extents(&whole)),
            node: FusedNode::Array { whole, view: None, origin },
        }
    }

    pub(super) fn combine_binary(
        &mut self,
        op: BinaryOp,
        left: Fused,
        right: Fused,
        ty: Type,
        span: Span,
    ) -> Lowered<Fused> {
        let site = self.site(span);
        if op != BinaryOp::MatrixProduct {
            return self.combine(ElementOp::Binary(op), vec![left, right], ty, site);
        }
        let (support, mut passed) = match &left.node {
            FusedNode::Array { whole, view: Some(view), .. }
                if whole.ty == left.ty && layout::dimensions(&right.ty) == 1 =>
            {
                (
                    Support::ViewProduct,
                    vec![Passed::Borrowed(left.ty, vec![whole.object]), self.pass_view(view)],
                )
            }
            _ => (
                Support::MatrixProduct,
                vec![Passed::Borrowed(left.ty.clone(), self.materialise(left, span)?)],
            ),
        };
        passed.push(Passed::Borrowed(right.ty.clone(), self.materialise(right, span)?));
        let product = self.support(support, &passed, &ty, site)?;
        Ok(self.leaf(product, ty, None))
    }

    /// A view of a matrix with its axes swapped.
    fn transposed(&mut self, mut matrix: Fused, span: Span) -> Lowered<Fused> {
        if matrix.is_computed_array() {
            matrix = self.stored(matrix, span)?;
        }
        let mut extents = matrix.extents.expect("a matrix has a shape");
        let dense = self.dense_view(2, extents);
        extents.swap(0, 1);
        if let FusedNode::Array { view, .. } = &mut matrix.node {
            let view = view.get_or_insert_with(|| Box::new(dense));
            view.extents = extents;
            view.strides.swap(0, 1);
        }
        Ok(Fused { extents: Some(extents), ..matrix })
    }

    /// A tree that only reads the value of this one.
    pub(super) fn stored(&mut self, tree: Fused, span: Span) -> Lowered<Fused> {
        let (ty, leaves) = (tree.ty.clone(), self.materialise(tree, span)?);
        Ok(self.leaf(leaves, ty, None))
    }

    /// Makes a tree that [is one run](Fused::is_one_run) take one position, and gives the number of its elements.
    pub(super) fn flatten(&mut self, tree: &mut Fused) -> Operand {
        let count = self.product(&tree.extents.expect("the tree is an array"));
        tree.view_as(self.dense_view(1, [count, 1.into(), 1.into(), 1.into()]));
        count
    }

    /// The value of a tree.
    pub(super) fn materialise(&mut self, mut tree: Fused, span: Span) -> Lowered {
        let site = match tree.node {
            FusedNode::Scalar(leaves) => return Ok(leaves),
            FusedNode::Array { whole, view: None, .. } => return Ok(vec![whole.object]),
            FusedNode::Array { whole, view: Some(view), .. } => {
                let site = self.site(span);
                return self.copy_view(&whole, &view, site);
            }
            FusedNode::Apply(_, _, site) => site,
        };
        let (ty, extents) = (tree.ty.clone(), tree.extents.expect("only operations on arrays are put off"));
        let (mut recycled, mut is_strided) = (Vec::new(), false);
        tree.arrays(&mut |whole, view| {
            is_strided |= view.is_some();
            if view.is_none() && whole.ty == ty {
                let var = self.function.variable(Class::Object);
                recycled.push((var, std::mem::replace(&mut whole.object, var.into())));
            }
        });
        let result = self.allocate(&ty, extents, recycled, site)?;
        let view = match is_strided {
            true => self.dense_view(layout::dimensions(&ty), extents),
            false => {
                let count = self.product(&extents);
                self.dense_view(1, [count, 1.into(), 1.into(), 1.into()])
            }
        };
        self.fill_view(result, view, tree, site);
        Ok(vec![result.into()])
    }

    /// `array[view] = tree`, or `array[view] op= tree`. The tree does not read that variable.
    pub(super) fn store_elementwise(
        &mut self,
        array: Var,
        view: ViewOperands,
        ty: &Type,
        mut tree: Fused,
        op: Option<BinaryOp>,
        site: Site,
    ) -> Lowered<()> {
        if let Some(op) = op {
            let node = FusedNode::Array {
                whole: Indexed::new(array.into(), ty),
                view: Some(Box::new(view)),
                origin: None,
            };
            let before = Fused { ty: ty.clone(), extents: Some(view.extents), node };
            tree = self.combine(ElementOp::Binary(op), vec![before, tree], ty.clone(), site)?;
        } else if let Some(extents) = tree.extents {
            let check = Check::Shapes { dimensions: view.dimensions as u8, assigning: true };
            self.check_shapes(&view.extents, &extents, check, site);
        }
        self.emit(Statement::Unshare(array, site));
        self.fill_view(array, view, tree, site);
        Ok(())
    }

    fn operand_pair(&mut self, left: &'p Expr, right: &'p Expr) -> Lowered<(Fused, Fused)> {
        let pair = <[Fused; 2]>::try_from(self.operand_list([left, right])?);
        Ok(pair.ok().expect("there is a tree for each operand").into())
    }

    /// An operation on arrays that may fail is not put off past an operand that calls or jumps.
    fn operand_list(&mut self, operands: impl IntoIterator<Item = &'p Expr>) -> Lowered<Vec<Fused>> {
        let (mut trees, mut spans) = (Vec::new(), Vec::new());
        for operand in operands {
            spans.push(operand.span);
            if !trees.iter().any(Fused::may_fail) {
                trees.push(self.operation(operand)?);
                continue;
            }
            let (mut code, next) = self.nested(|this| this.operation(operand));
            if visit::any(&code, &|statement| statement.is_jump() || matches!(statement, Statement::Call(_)))
            {
                let settle = |(tree, &span): (Fused, _)| {
                    if tree.may_fail() { self.stored(tree, span) } else { Ok(tree) }
                };
                trees = trees.into_iter().zip(&spans).map(settle).collect::<Lowered<_>>()?;
            }
            self.body.append(&mut code);
            trees.push(next?);
        }
        Ok(trees)
    }

    fn combine(
        &mut self,
        operation: ElementOp,
        operands: Vec<Fused>,
        ty: Type,
        site: Site,
    ) -> Lowered<Fused> {
        let mut shapes = operands.iter().filter_map(|operand| operand.extents);
        let extents = shapes.next();
        for (left, right) in shapes.filter_map(|right| Some((extents?, right))) {
            self.check_shapes(
                &left,
                &right,
                Check::Shapes { dimensions: layout::dimensions(&ty) as u8, assigning: false },
                site,
            );
        }
        let tree = Fused { ty: ty.clone(), extents, node: FusedNode::Apply(operation, operands, site) };
        match extents {
            Some(_) => Ok(tree),
            None => Ok(Fused { ty, extents, node: FusedNode::Scalar(self.evaluate(&tree, &[])?) }),
        }
    }

    /// Emits the loops that compute each element of the view. Arrays without a view of their own are dense.
    fn fill_view(&mut self, array: Var, view: ViewOperands, mut tree: Fused, site: Site) {
        tree.view_as(self.dense_view(view.dimensions, view.extents));
        self.fill_axis(array, &view, &tree, &[], site);
    }

    fn fill_axis(&mut self, array: Var, view: &ViewOperands, tree: &Fused, outer: &[Operand], site: Site) {
        self.counted(Bounds::up_to(view.extents[outer.len()]), site, |this, at| {
            let position = [outer, &[at]].concat();
            if position.len() < view.dimensions {
                this.fill_axis(array, view, tree, &position, site);
                return Ok(());
            }
            let (value, ty) = (this.evaluate(tree, &position)?, layout::element(&tree.ty));
            let (element, layout) =
                (this.element_of_view(array.into(), ty, view, &position)?, this.layout(ty)?);
            this.store(element, &layout.leaves, &value);
            Ok(())
        });
    }

    fn element_of_view(
        &mut self,
        array: Operand,
        ty: &Type,
        view: &ViewOperands,
        position: &[Operand],
    ) -> Lowered<Element> {
        let (mut base, mut index) = (view.offset, Operand::Int(0));
        for (&at, &stride) in position.iter().zip(&view.strides) {
            base = self.binary(Binary::WrappingAdd, index, base);
            index = self.binary(Binary::WrappingMultiply, at, stride);
        }
        Ok(Element { base, ..self.element_at(array, ty, index)? })
    }

    /// An operator on tuples or structs of numbers, each of which is one leaf. Another operand may be a single number.
    fn part_by_part(
        &mut self,
        operation: ElementOp,
        result: &Fused,
        trees: &[Fused],
        values: &[Leaves],
        site: Site,
    ) -> Lowered {
        let (whole, mut leaves) = (layout::element(&result.ty), Vec::new());
        for (position, part) in layout::scalars(self.unit.tree, whole).iter().enumerate() {
            let mut operand = |index: usize| match layout::element(&trees[index].ty) {
                ty if ty == whole => Ok(vec![values[index][position]]),
                number => self.convert(number, part, &values[index], site),
            };
            let (a, b) = (operand(0)?, operand(trees.len() - 1)?);
            leaves.extend(match operation {
                ElementOp::Binary(op) => self.apply_binary(op, part, &a, &b, site),
                _ => self.apply_unary(UnaryOp::Negate, part, &a, site),
            });
        }
        Ok(leaves)
    }

    /// The tree's element at one position.
    pub(super) fn evaluate(&mut self, tree: &Fused, position: &[Operand]) -> Lowered {
        let (operation, trees, site) = match &tree.node {
            FusedNode::Scalar(leaves) => return Ok(leaves.clone()),
            FusedNode::Array { whole, view, .. } => {
                let view = view.as_ref().expect("every array has been given a view");
                let element = self.element_of_view(whole.object, whole.element(), view, position)?;
                return self.load(element, whole.element());
            }
            FusedNode::Apply(operation, trees, site) => (*operation, trees, *site),
        };
        let values = trees.iter().map(|tree| self.evaluate(tree, position)).collect::<Lowered<Vec<_>>>()?;
        let ty = layout::element(&trees[0].ty);
        match operation {
            ElementOp::Unary(_) | ElementOp::Binary(_)
                if matches!(layout::element(&tree.ty), Type::Tuple(_) | Type::Named(..)) =>
            {
                self.part_by_part(operation, tree, trees, &values, site)
            }
            ElementOp::Convert => self.convert(ty, layout::element(&tree.ty), &values[0], site),
            ElementOp::Binary(_) if *ty == Type::Str => {
                let text = self.copies(&values[0]);
                self.append(text[0], Passed::Borrowed(Type::Str, values[1].clone()), site)?;
                Ok(operands(&text))
            }
            ElementOp::Binary(BinaryOp::Power) if *ty == Type::Complex => {
                let [base, exponent] = [0, 1].map(|index| [values[index][0], values[index][1]]);
                self.complex_power(base, exponent, site)
            }
            ElementOp::Unary(op) => Ok(self.apply_unary(op, ty, &values[0], site)),
            ElementOp::Binary(op) => Ok(self.apply_binary(op, ty, &values[0], &values[1], site)),
            ElementOp::Math(math) => self.apply_math(math, ty, &values, site),
        }
    }
}

/// The variable that an expression is a part of.
fn origin(expr: &Expr) -> Option<LocalId> {
    match &expr.kind {
        ExprKind::Local(local) => Some(*local),
        ExprKind::Field(whole, _) | ExprKind::Index(whole, _) => origin(whole),
        _ => None,
    }
}
