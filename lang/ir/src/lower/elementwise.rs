//! Operators and math functions, on numbers and on whole arrays.
//!
//! An expression over arrays is first gathered into a tree whose leaves have been evaluated and whose shapes
//! have been checked. The tree then becomes one loop, with no array for any result in between.

use spmd_abi::{Check, Number, Site};
use spmd_check::tree::{BinaryOp, Expr, ExprKind, LocalId, Math, UnaryOp};
use spmd_check::types::Type;
use spmd_syntax::Span;

use super::emit::{Bounds, Passed, operands};
use super::index::{Element, Extents, Indexed, Subscript, ViewOperands, kept_dimensions};
use super::{Leaves, Lowered, Lowerer};
use crate::build::Emit;
use crate::program::Statement;
use crate::value::{Binary, Class, Operand, Var};
use crate::{layout, visit};

#[derive(Clone)]
pub struct Fused {
    pub ty: Type,
    /// The shape, if it is an array.
    pub extents: Option<Extents>,
    node: FusedNode,
}

/// All of an array, or a view of it.
#[derive(Clone)]
pub struct ArrayOperand {
    pub whole: Indexed,
    pub view: Option<ViewOperands>,
    /// Those that have made the view.
    pub subscripts: Vec<Subscript>,
    /// The local that the array is a part of.
    origin: Option<LocalId>,
    /// The variable that it was read from, if it is a `var` or a field of one.
    pub source: Option<Var>,
}

#[derive(Clone)]
enum FusedNode {
    Scalar(Leaves),
    Array(Box<ArrayOperand>),
    Apply(ElementOp, Vec<Fused>, Site),
}

#[derive(Clone, Copy)]
enum ElementOp {
    Convert,
    Unary(UnaryOp),
    Binary(BinaryOp),
    Math(Math),
}

impl ArrayOperand {
    fn new(whole: Indexed, view: Option<ViewOperands>) -> ArrayOperand {
        ArrayOperand { whole, view, subscripts: Vec::new(), origin: None, source: None }
    }
}

impl Fused {
    pub fn view_of(whole: Indexed, view: ViewOperands) -> Fused {
        let ty = Type::array(whole.element().clone(), view.dimensions as u8);
        Fused {
            ty,
            extents: Some(view.extents),
            node: FusedNode::Array(Box::new(ArrayOperand::new(whole, Some(view)))),
        }
    }

    pub fn is_computed_array(&self) -> bool {
        matches!(self.node, FusedNode::Apply(..))
    }

    /// The array that it reads, if it does no more than that.
    pub fn as_array(&self) -> Option<&ArrayOperand> {
        if let FusedNode::Array(array) = &self.node { Some(array) } else { None }
    }

    /// Its two operands, if it is their product.
    pub fn as_product(&self) -> Option<&[Fused]> {
        match &self.node {
            FusedNode::Apply(ElementOp::Binary(BinaryOp::Multiply), operands, _) => Some(operands),
            _ => None,
        }
    }

    /// Visits the arrays that it reads from a local.
    pub fn arrays_in(&mut self, local: Option<LocalId>, mut visit: impl FnMut(&mut ArrayOperand)) {
        self.arrays(&mut |array| {
            if array.origin == local {
                visit(array);
            }
        });
    }

    /// Whether an operation that has been put off has a check on its elements.
    pub fn may_fail(&self) -> bool {
        let FusedNode::Apply(operation, operands, _) = &self.node else { return false };
        let is_checked = match (operation, layout::element(&operands[0].ty), layout::element(&self.ty)) {
            (ElementOp::Convert, Type::Str, _)
            | (ElementOp::Convert, Type::Number(Number::Float), Type::Number(Number::F32)) => true,
            (.., Type::Tuple(_) | Type::Named(..)) => true,
            (.., result) => matches!(result, Type::Number(number) if !number.is_float()),
        };
        is_checked || operands.iter().any(Fused::may_fail)
    }

    /// Whether a single loop can compute the elements, at any later time.
    pub fn is_one_run(&mut self) -> bool {
        let mut is_strided = false;
        self.arrays(&mut |array| is_strided |= array.view.is_some_and(|view| view.dimensions > 1));
        !is_strided && !self.may_fail()
    }

    /// Gives this view to the arrays that have none of their own.
    fn view_as(&mut self, dense: ViewOperands) {
        self.arrays(&mut |array| _ = array.view.get_or_insert(dense));
    }

    fn arrays(&mut self, visit: &mut impl FnMut(&mut ArrayOperand)) {
        match &mut self.node {
            FusedNode::Scalar(_) => {}
            FusedNode::Array(array) => visit(array),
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
            ExprKind::Binary(BinaryOp::MatrixProduct, left, right) => {
                let (left, right) = (self.factor(left)?, self.factor(right)?);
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
                let array = Indexed::new(self.scalar(whole)?, &self.concrete(&whole.ty));
                let (subscripts, site, source) =
                    (self.subscripts(indexes)?, self.site(expr.span), self.source_of(whole)?);
                if kept_dimensions(&subscripts) == 0 {
                    let leaves = self.read_part(&array, &subscripts, site)?;
                    return self.read_from(expr, leaves, ty);
                }
                let view = self.slice(&array, &subscripts, site);
                let array =
                    ArrayOperand { whole: array, view: Some(view), subscripts, origin: origin(expr), source };
                return Ok(Fused {
                    ty,
                    extents: Some(view.extents),
                    node: FusedNode::Array(Box::new(array)),
                });
            }
            _ => {
                let leaves = self.expression(expr)?;
                return self.read_from(expr, leaves, ty);
            }
        };
        let site = self.site(expr.span);
        self.combine(operation, operands, ty, site)
    }

    pub(super) fn leaf(&mut self, leaves: Leaves, ty: Type) -> Fused {
        if !matches!(ty, Type::Array(..)) {
            return Fused { ty, extents: None, node: FusedNode::Scalar(leaves) };
        }
        let whole = Indexed::new(leaves[0], &ty);
        let extents = Some(self.extents(&whole));
        Fused { ty, extents, node: FusedNode::Array(Box::new(ArrayOperand::new(whole, None))) }
    }

    /// A leaf that remembers where the value of this expression is kept.
    fn read_from(&mut self, expr: &Expr, leaves: Leaves, ty: Type) -> Lowered<Fused> {
        let mut leaf = self.leaf(leaves, ty);
        if let FusedNode::Array(array) = &mut leaf.node {
            (array.origin, array.source) = (origin(expr), self.source_of(expr)?);
        }
        Ok(leaf)
    }

    fn source_of(&mut self, array: &Expr) -> Lowered<Option<Var>> {
        Ok(self.variables_of(array)?.map(|vars| vars[0]))
    }

    pub(super) fn combine_binary(
        &mut self,
        op: BinaryOp,
        left: Fused,
        right: Fused,
        ty: Type,
        span: Span,
    ) -> Lowered<Fused> {
        if op != BinaryOp::MatrixProduct {
            let site = self.site(span);
            return self.combine_at(op, left, right, ty, site);
        }
        let product = self.matrix_product(left, right, &ty, span)?;
        Ok(self.leaf(product, ty))
    }

    /// For any operator but `@`.
    pub(super) fn combine_at(
        &mut self,
        op: BinaryOp,
        left: Fused,
        right: Fused,
        ty: Type,
        site: Site,
    ) -> Lowered<Fused> {
        self.combine(ElementOp::Binary(op), vec![left, right], ty, site)
    }

    /// A tree that only reads the value of this one.
    pub(super) fn stored(&mut self, tree: Fused, span: Span) -> Lowered<Fused> {
        let (ty, leaves) = (tree.ty.clone(), self.materialise(tree, span)?);
        Ok(self.leaf(leaves, ty))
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
            FusedNode::Array(array) => {
                let Some(view) = array.view else { return Ok(vec![array.whole.object]) };
                let site = self.site(span);
                return self.copy_view(&array.whole, &view, site);
            }
            FusedNode::Apply(_, _, site) => site,
        };
        let (ty, extents) = (tree.ty.clone(), tree.extents.expect("only operations on arrays are put off"));
        let mut recycled = Vec::new();
        tree.arrays(&mut |array| {
            if array.view.is_none() && array.whole.ty == ty {
                let var = self.function.variable(Class::Object);
                recycled.push((var, std::mem::replace(&mut array.whole.object, var.into())));
            }
        });
        let result = self.allocate(&ty, extents, recycled, site)?;
        self.fill_array(result, tree, site);
        Ok(vec![result.into()])
    }

    /// Computes all elements of an unshared array that has the tree's shape.
    pub(super) fn fill_array(&mut self, array: Var, mut tree: Fused, site: Site) {
        let (extents, mut is_strided) = (tree.extents.expect("the tree is an array"), false);
        tree.arrays(&mut |array| is_strided |= array.view.is_some());
        let view = match is_strided {
            true => self.dense_view(layout::dimensions(&tree.ty), extents),
            false => {
                let count = self.product(&extents);
                self.dense_view(1, [count, 1.into(), 1.into(), 1.into()])
            }
        };
        self.fill_view(array, view, tree, site);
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
    pub(super) fn fill_view(&mut self, array: Var, view: ViewOperands, mut tree: Fused, site: Site) {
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

    pub(super) fn element_of_view(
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
            FusedNode::Array(array) => {
                let (whole, view) =
                    (&array.whole, array.view.as_ref().expect("every array has been given a view"));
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
                self.insert(text[0], (Passed::Borrowed(Type::Str, values[1].clone()), None), site)?;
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
