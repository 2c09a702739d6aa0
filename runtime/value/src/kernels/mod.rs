//! Loops over whole arrays, at the full vector width of the processor that runs them.

mod exact;
mod extreme;
mod matrix;
mod operators;
mod reduce;
mod shared;
mod sort;
mod sum;

pub use exact::{exact_total, round_total};
pub use extreme::position_of_extreme;
pub use matrix::matrix_product;
pub use operators::Kernel;
pub use reduce::{reduce, reduce_all, reduce_into};
pub use shared::SharedReduction;
pub use sort::{sort, sort_by_keys};
pub use sum::{dot, sum};

/// Runs `kernel`, compiled for the widest vectors that this processor has. It has to be `#[inline(always)]`,
/// and so does all that its loops call. Rust never fuses float operations, so the results are the same.
#[inline(always)]
fn vectorised<R>(kernel: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl")]
        fn avx512<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }

        #[target_feature(enable = "avx2")]
        fn avx2<R>(kernel: impl FnOnce() -> R) -> R {
            kernel()
        }

        use std::is_x86_feature_detected as has;
        if has!("avx512f") && has!("avx512bw") && has!("avx512dq") && has!("avx512vl") {
            // SAFETY: the processor has these features.
            return unsafe { avx512(kernel) };
        }
        if has!("avx2") {
            // SAFETY: the processor has this feature.
            return unsafe { avx2(kernel) };
        }
    }
    kernel()
}
