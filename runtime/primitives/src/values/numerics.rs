//! Factorises matrices and takes Fourier transforms. The library has checked the shapes.

use spmd_abi::{ErrorCode, Primitive};
use spmd_numerics::{Direction, Matrix, MatrixFlaw};
use spmd_value::{Array, Complex, Error, Result, Shape, descriptors, reserve};

use crate::{Rank, primitives};

pub const PRIMITIVES: &[Primitive] = primitives![solve, inv, det, cholesky, qr, svd, eigh, lstsq, fft];

fn solve(rank: &Rank, a: &Array, b: &[f64]) -> Result<Array> {
    let [x] = factorise(rank, a, 1, [&[b.len()]], |a, [x]| spmd_numerics::solve(a, b, x))?;
    Ok(x)
}

fn inv(rank: &Rank, a: &Array) -> Result<Array> {
    let [inverse] = factorise(rank, a, 3, [&a.shape()], |a, [cells]| spmd_numerics::inverse(a, cells))?;
    Ok(inverse)
}

fn det(rank: &Rank, a: &Array) -> Result<f64> {
    let mut determinant = 1.0;
    factorise(rank, a, 1, [], |a, []| {
        determinant = spmd_numerics::determinant(a);
        Ok(())
    })?;
    Ok(determinant)
}

fn cholesky(rank: &Rank, a: &Array) -> Result<Array> {
    let [l] = factorise(rank, a, 1, [&a.shape()], |a, [l]| spmd_numerics::cholesky(a, l))?;
    Ok(l)
}

fn qr(rank: &Rank, a: &Array) -> Result<(Array, Array)> {
    let (m, n, k) = thin_extents(a);
    Ok(factorise(rank, a, 3, [&[m, k], &[k, n]], |a, [q, r]| spmd_numerics::qr(a, q, r))?.into())
}

fn svd(rank: &Rank, a: &Array) -> Result<(Array, Array, Array)> {
    let (m, n, k) = thin_extents(a);
    Ok(factorise(rank, a, 9, [&[m, k], &[k], &[k, n]], |a, [u, s, vt]| spmd_numerics::svd(a, u, s, vt))?
        .into())
}

fn eigh(rank: &Rank, a: &Array) -> Result<(Array, Array)> {
    let work = |a: Matrix, [values, vectors]: [&mut [f64]; 2]| spmd_numerics::eigh(a, values, vectors);
    Ok(factorise(rank, a, 6, [&[a.len()], &a.shape()], work)?.into())
}

fn lstsq(rank: &Rank, a: &Array, b: &[f64]) -> Result<Array> {
    let [x] = factorise(rank, a, 4, [&[a.shape()[1]]], |a, [x]| spmd_numerics::least_squares(a, b, x))?;
    Ok(x)
}

fn fft(rank: &Rank, mut array: Array, axis: Option<i64>, is_inverse: bool) -> Result<Array> {
    let shape = array.shape();
    let axis = axis.map_or(Ok(shape.len() - 1), |axis| shape.axis(axis))?;
    if !array.is_empty() {
        let (length, stride) = (shape[axis], shape[axis + 1..].iter().product());
        // The worst length needs tables and buffers that are together a dozen times as long.
        require_memory(12 * length * size_of::<Complex>())?;
        let direction = if is_inverse { Direction::Inverse } else { Direction::Forward };
        let cells = array.as_mut_slice()?;
        rank.on_worker_stack(|| spmd_numerics::fft(cells, length, stride, direction));
    }
    Ok(array)
}

/// Gives float arrays of these shapes, which `work` has filled unless the matrix is empty. It needs about as much
/// memory as so many `copies` of the matrix.
fn factorise<const N: usize>(
    rank: &Rank,
    a: &Array,
    copies: usize,
    shapes: [&[usize]; N],
    work: impl FnOnce(Matrix, [&mut [f64]; N]) -> std::result::Result<(), MatrixFlaw>,
) -> Result<[Array; N]> {
    let zeros = |shape: &[usize]| {
        let ty = if shape.len() == 2 { a.ty() } else { descriptors::floats() };
        Array::zeroed(ty, Shape::new(shape)?)
    };
    let results: Vec<Array> = shapes.into_iter().map(zeros).collect::<Result<_>>()?;
    let mut results: [Array; N] = results.try_into().expect("there is one for each shape");
    if !a.is_empty() {
        require_memory(copies * a.byte_length())?;
        let (rows, columns, _) = thin_extents(a);
        let matrix = Matrix { cells: a.as_slice().expect("the cells are floats"), rows, columns };
        let cells =
            results.each_mut().map(|result| result.as_mut_slice().expect("a new array is not shared"));
        rank.on_worker_stack(|| work(matrix, cells)).map_err(refusal)?;
    }
    Ok(results)
}

/// The rows, the columns and the lesser of the two.
fn thin_extents(a: &Array) -> (usize, usize, usize) {
    let [rows, columns, ..] = a.shape().padded();
    (rows, columns, rows.min(columns))
}

/// The libraries allocate for themselves, where running out could not be reported at the user's line.
fn require_memory(bytes: usize) -> Result<()> {
    const NEGLIGIBLE: usize = 32 << 20;
    if bytes > NEGLIGIBLE { reserve(&mut Vec::<u8>::new(), bytes) } else { Ok(()) }
}

fn refusal(flaw: MatrixFlaw) -> Error {
    let (message, help) = match flaw {
        MatrixFlaw::NotFinite => ("the matrix holds a number that is not finite", ""),
        MatrixFlaw::Singular => (
            "the matrix is singular, so it has no inverse and a system has no single solution",
            "`linalg.lstsq` finds the best solution for any matrix",
        ),
        MatrixFlaw::NotPositiveDefinite => (
            "the matrix is not positive definite, so it has no Cholesky factor",
            "`linalg.eigh` gives its eigenvalues, which would all have to be positive",
        ),
        MatrixFlaw::NoConvergence => ("the factorisation of the matrix does not converge", ""),
    };
    Error::new(ErrorCode::InvalidArgument, message).with_help(help)
}
