//! Deals indexes into blocks. The products need 128 bits.

use spmd_abi::{ErrorCode, Primitive};
use spmd_value::{Error, Result};

use crate::primitives;

pub const PRIMITIVES: &[Primitive] = primitives![block_bounds, block_owner];

pub(super) fn block_bounds(n: i64, parts: i64, index: i64) -> Result<(i64, i64)> {
    check(n, parts)?;
    if !(0..parts).contains(&index) {
        return Err(
            invalid(format!("there is no block {index} among {parts}")).with_help("blocks count from 0")
        );
    }
    let block = spmd_comm::block(n as usize, parts as usize, index as usize);
    Ok((block.start as i64, block.end as i64))
}

fn block_owner(n: i64, parts: i64, index: i64) -> Result<i64> {
    check(n, parts)?;
    if !(0..n).contains(&index) {
        return Err(invalid(format!("no block holds index {index}, which is outside 0..{n}"))
            .with_help("indexes count from 0"));
    }
    Ok(((parts as u128 * (index as u128 + 1) - 1) / n as u128) as i64)
}

fn check(n: i64, parts: i64) -> Result<()> {
    if n < 0 || parts < 1 {
        Err(invalid(format!("cannot deal {n} indexes into {parts} blocks")))
    } else {
        Ok(())
    }
}

fn invalid(message: String) -> Error {
    Error::new(ErrorCode::InvalidArgument, message)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_owner_of_each_end_of_a_block_is_that_block() {
        for n in [1, 3, 10, 1 << 40, i64::MAX] {
            for parts in [1, 2, 7, 1000] {
                for part in 0..parts {
                    let (start, end) = block_bounds(n, parts, part).unwrap();
                    if start < end {
                        assert_eq!(
                            [start, end - 1].map(|at| block_owner(n, parts, at)),
                            [Ok(part), Ok(part)]
                        );
                    }
                }
                assert_eq!(block_bounds(n, parts, parts - 1).unwrap().1, n);
            }
        }
    }
}
