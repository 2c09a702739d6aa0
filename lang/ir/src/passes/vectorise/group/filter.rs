//! A serial part that only appends the values that pass a test, which some processors do for a whole vector.
//!
//! ```text
//! out[k] = x; k += passes        out[k..] = the n lanes of x that pass, and then any; k += n
//! ```

use super::GroupBuilder;
use crate::build::Emit;
use crate::passes::vectorise::Attempt;
use crate::program::Statement;
use crate::value::{Address, Binary, Operand, Rvalue, Unary, Var};
use crate::vector::{Spacing, VectorAccess};

pub struct Filter {
    /// Its index is the length so far.
    to: Address,
    length: Var,
    value: Var,
    passes: Var,
}

impl GroupBuilder<'_, '_> {
    pub(super) fn as_filter(&self) -> Option<Filter> {
        use Statement::{Let, Store};
        let serial = &self.analysed.serial;
        let (to, value, length, old, passes) = match serial.body[..] {
            [Store(to, value), Let(length, Rvalue::Binary(Binary::Advance, old, passes))] => {
                (to, value, length, old, passes)
            }
            [
                Store(to, value),
                Let(sum, Rvalue::Binary(Binary::Advance, old, passes)),
                Let(length, Rvalue::Copy(copied)),
            ] if copied == sum.into() && serial.locals.contains(&sum) => (to, value, length, old, passes),
            _ => return None,
        };
        let input = |operand: Operand| operand.var().filter(|var| serial.inputs.contains(var));
        let fits = self.analysed.target.compresses(self.int)
            && self.activity.is_full
            && [to.stride, to.cell.size()] == [self.frame.lane_size; 2]
            && (to.base, to.index, old) == (0.into(), length.into(), length.into())
            && input(to.array).is_none()
            && self.is_flag(passes);
        fits.then_some(Filter { to, length, value: input(value)?, passes: input(passes)? })
    }

    pub(super) fn filter(&mut self, filter: &Filter) -> Attempt<()> {
        let (values, masks) = (self.vector(filter.value.into())?, self.mask(filter.passes.into())?);
        for (value, mask) in values.into_iter().zip(masks) {
            let (kept, count) = (self.binary(Binary::Compress, value, mask), self.unary(Unary::Count, mask));
            let access = VectorAccess { first: filter.to, spacing: Spacing::Even(1.into()), mask: None };
            self.emit(Statement::StoreVector(Box::new(access), kept));
            let longer = self.binary(Binary::Add, filter.length, count);
            self.assign(&[filter.length], &[longer]);
        }
        Ok(())
    }
}
