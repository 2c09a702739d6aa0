//! The matrix product, on one thread.

use spmd_abi::{ErrorCode, Kind, Number, View};
use spmd_numerics::Gemm;

use super::sum::{Total, column_dots, elements};
use super::vectorised;
use crate::{Array, Error, Result, Shape, with_number};

/// `left @ right`, for two matrices, or a matrix and a vector, of one number type.
///
/// It asks `go_on` as it works, and leaves the product unfinished once that says no.
pub fn matrix_product(left: &Array, right: &Array, go_on: &dyn Fn() -> bool) -> Result<Array> {
    let ([mut rows, mut inner, ..], [height, columns, ..]) = (left.shape().padded(), right.shape().padded());
    let is_row = left.shape().len() == 1;
    if is_row {
        (rows, inner) = (1, rows);
    }
    if inner != height {
        let message = format!("cannot multiply shapes {} and {}", left.shape(), right.shape());
        return Err(Error::new(ErrorCode::Shape, message)
            .with_help("`a @ b` needs as many columns in `a` as there are rows in `b`"));
    }
    let mut product = match is_row {
        true => Array::zeroed(left.ty(), Shape::new(&[columns])?)?,
        false => Array::zeroed(right.ty(), Shape::new(&[rows, columns][..right.shape().len()])?)?,
    };
    if !product.is_empty() && inner > 0 {
        let job = MatrixProduct { left, right, product: &mut product, rows, inner, columns, go_on };
        match left.element().kind {
            Kind::Number(number) => with_number!(number,
                integer N => job.exact::<N>(*number.range().end() as u128),
                float N => job.rounded::<N>()
            ),
            _ => panic!("{:?} does not hold numbers", left.ty()),
        }?;
    }
    Ok(product)
}

/// [`matrix_product`] of a 2-D part of a matrix and a vector. Floats are read in place if one axis is contiguous.
pub fn view_product(whole: &Array, part: &View, vector: &Array, go_on: &dyn Fn() -> bool) -> Result<Array> {
    let ([rows, inner, ..], [down, across, ..]) = (part.extents, part.strides);
    let is_direct = rows > 0 && inner > 0 && inner as usize == vector.len() && down.min(across) == 1;
    match whole.element().kind {
        Kind::Number(Number::Float) if is_direct => direct_product::<f64>(whole, part, vector, go_on),
        Kind::Number(Number::F32) if is_direct => direct_product::<f32>(whole, part, vector, go_on),
        _ => matrix_product(&whole.slice(part, whole.ty())?, vector, go_on),
    }
}

fn direct_product<N: Total>(
    whole: &Array,
    part: &View,
    vector: &Array,
    go_on: &dyn Fn() -> bool,
) -> Result<Array> {
    /// The partial totals of this many columns stay in the first cache.
    const STRIP: usize = 128;
    let [down, across, ..] = part.strides.map(|stride| stride as usize);
    let (matrix, weights) = (&elements::<N>(whole)[part.offset as usize..], elements::<N>(vector));
    let mut product = Array::zeroed(vector.ty(), Shape::from_ints(&part.extents[..1])?)?;
    let strips = product.as_mut_slice::<N>()?.chunks_mut(STRIP).take_while(|_| go_on());
    for (first, totals) in (0..).step_by(STRIP).zip(strips) {
        if across == 1 {
            for (row, total) in (first..).zip(totals) {
                *total = N::dot(&matrix[row * down..][..weights.len()], weights)?;
            }
        } else {
            column_dots(&matrix[first..], across, weights, totals);
        }
    }
    Ok(product)
}

/// No extent is zero, and the product starts as zeros.
struct MatrixProduct<'a> {
    left: &'a Array,
    right: &'a Array,
    product: &'a mut Array,
    rows: usize,
    inner: usize,
    columns: usize,
    go_on: &'a dyn Fn() -> bool,
}

impl MatrixProduct<'_> {
    fn rounded<N: Total + Gemm>(self) -> Result<()> {
        let MatrixProduct { rows, inner, columns, .. } = self;
        if columns == 1 {
            return self.by_dots::<N>();
        }
        // The library first copies its operands into panels, which does not pay on a tiny or thin product.
        if rows < 3 || rows.saturating_mul(inner * columns) <= 512 {
            return self.by_rows::<N>();
        }
        // Each band copies the right matrix again, which is little beside so many rows and operations.
        let band = ((1 << 31) / (inner * columns)).max(512).min(rows);
        let (left, right, product) =
            (elements::<N>(self.left), elements::<N>(self.right), self.product.as_mut_slice::<N>()?);
        let mut first = 0;
        while first < rows && (self.go_on)() {
            // A last band of one row would be added up in another order.
            let end = if rows - first <= band + 1 { rows } else { first + band };
            let out = &mut product[first * columns..end * columns];
            N::gemm([end - first, inner, columns], &left[first * inner..end * inner], right, out);
            first = end;
        }
        Ok(())
    }

    fn exact<N: Total + Into<i128>>(self, limit: u128) -> Result<()> {
        let largest = |array| {
            elements::<N>(array).iter().map(|&n| n.into().unsigned_abs() as u64).max().map_or(0, u128::from)
        };
        let bound = largest(self.left).saturating_mul(largest(self.right)).saturating_mul(self.inner as u128);
        if bound <= limit && self.columns > 1 { self.by_rows::<N>() } else { self.by_dots::<N>() }
    }

    /// Checks for overflow.
    fn by_dots<N: Total>(self) -> Result<()> {
        let turned = if self.columns == 1 { self.right.clone() } else { self.right.transpose(&[1, 0])? };
        let rows = elements::<N>(self.left).chunks_exact(self.inner);
        for (out, row) in self
            .product
            .as_mut_slice::<N>()?
            .chunks_exact_mut(self.columns)
            .zip(rows.take_while(|_| (self.go_on)()))
        {
            for (cell, column) in out.iter_mut().zip(elements::<N>(&turned).chunks_exact(self.inner)) {
                *cell = N::dot(row, column)?;
            }
        }
        Ok(())
    }

    /// Adds multiples of the right matrix's rows. Nothing may overflow.
    fn by_rows<N: Total>(self) -> Result<()> {
        /// This many rows of the right matrix stay in the cache while every row of the left one passes.
        const PANEL: usize = 32;
        let MatrixProduct { inner, columns, go_on, .. } = self;
        let (left, right, product) =
            (elements::<N>(self.left), elements::<N>(self.right), self.product.as_mut_slice::<N>()?);
        vectorised(
            #[inline(always)]
            || {
                for (index, panel) in right.chunks(PANEL * columns).take_while(|_| go_on()).enumerate() {
                    for (out, factors) in product.chunks_exact_mut(columns).zip(left.chunks_exact(inner)) {
                        for (&factor, row) in factors[index * PANEL..].iter().zip(panel.chunks_exact(columns))
                        {
                            for (cell, &term) in out.iter_mut().zip(row) {
                                *cell = cell.add(factor.multiply(term).0).0;
                            }
                        }
                    }
                }
            },
        );
        Ok(())
    }
}
