//! Dense linear algebra (faer) and Fourier transforms (RustFFT), on row-major slices and on one thread.
//!
//! Those libraries are generic, and slow to compile. They are instantiated here alone, behind functions that are not
//! generic, in a crate that depends on nothing else of spmd and so is seldom rebuilt. The tests are in `stdlib/tests`.

#![forbid(unsafe_code)]

mod fft;
mod lu;
mod matrix;
mod product;
mod qr;
mod svd;
mod symmetric;

pub use fft::{Direction, fft};
pub use lu::{determinant, inverse, solve};
pub use matrix::{Matrix, MatrixFlaw};
pub use product::Gemm;
pub use qr::{least_squares, qr};
pub use svd::svd;
pub use symmetric::{cholesky, eigh};
