//! A file's view, and its individual and shared pointers.

use spmd_abi::{ErrorCode, Op, Operation};
use spmd_value::{Range, Value};

use super::{File, not_negative};
use crate::collective::digest;
use crate::error::fail;
use crate::report::CallSignature;
use crate::transport::{Payload, Plan};
use crate::{Caller, Epoch, Operator, Remote, Result};

impl Caller<'_> {
    pub fn file_set_view(&mut self, file: &File, pieces: &[Range], period: i64, start: i64) -> Result<()> {
        self.state.files.get(file)?;
        let view = file.opening.layout.view(pieces, period, start)?;
        // The least of the complements is the complement of the greatest.
        let (signature, hash) = (CallSignature::of(Operation::SetView), digest(&view).cast_signed());
        let [least, not_greatest] = self.reduce_ints(file, signature, Op::Min, [hash, !hash])?;
        let open = self.state.files.get(file)?;
        (open.view, open.position, open.has_common_view) = (view, 0, least == !not_greatest);
        self.set_shared_pointer(file, signature, 0)
    }

    pub fn file_position(&mut self, file: &File) -> Result<i64> {
        Ok(self.state.files.get(file)?.position)
    }

    pub fn file_seek(&mut self, file: &File, position: i64) -> Result<()> {
        let open = self.state.files.get(file)?;
        not_negative("position", position)?;
        open.position = position;
        Ok(())
    }

    pub fn file_position_shared(&mut self, file: &File) -> Result<i64> {
        self.require_common_view(file)?;
        self.begin(Operation::PositionShared)?;
        self.update_shared_pointer(file, Op::NoOp, 0)
    }

    pub fn file_seek_shared(&mut self, file: &File, position: i64) -> Result<()> {
        self.require_common_view(file)?;
        not_negative("position", position)?;
        let signature = CallSignature::of(Operation::SeekShared).with("position", position);
        self.agree(&file.comm, signature)?;
        self.set_shared_pointer(file, signature, position)
    }

    /// Moves the pointer that `operation` uses over `count` elements, and gives where this rank's begin.
    pub(super) fn advance(&mut self, file: &File, operation: Operation, count: i64) -> Result<i64> {
        match operation {
            Operation::ReadShared | Operation::WriteShared => {
                self.require_common_view(file)?;
                self.update_shared_pointer(file, Op::Sum, count)
            }
            Operation::ReadOrdered | Operation::WriteOrdered => {
                self.require_common_view(file)?;
                self.advance_in_order(file, CallSignature::of(operation), count)
            }
            _ => {
                let pointer = &mut self.state.files.get(file)?.position;
                Ok(std::mem::replace(pointer, pointer.saturating_add(count)))
            }
        }
    }

    /// Each of `ints`, combined over all members.
    pub(super) fn reduce_ints<const N: usize>(
        &mut self,
        file: &File,
        signature: CallSignature,
        op: Op,
        ints: [i64; N],
    ) -> Result<[i64; N]> {
        let plan = Plan::Reduce { root: None, op: Operator::BuiltIn(op) };
        let result = self.run_plan(&file.comm, signature, &plan, Payload::from_ints(&ints)?)?;
        Ok(result.ints().try_into().expect("all members gave as many"))
    }

    /// The last member learns the total, and with it that all have finished their earlier uses of the pointer.
    fn advance_in_order(&mut self, file: &File, signature: CallSignature, count: i64) -> Result<i64> {
        let (plan, last) =
            (Plan::Scan { op: Operator::BuiltIn(Op::Sum), exclusive: false }, file.comm.size() - 1);
        let end = self.run_plan(&file.comm, signature, &plan, Payload::from_ints(&[count])?)?.ints()[0];
        let first = if file.comm.rank == last { self.update_shared_pointer(file, Op::Sum, end)? } else { 0 };
        let [first] = self.broadcast_ints(&file.comm, signature, last, [first])?;
        Ok(first + (end - count))
    }

    /// Every member has entered the collective, and none leaves it before the pointer is set.
    fn set_shared_pointer(&mut self, file: &File, signature: CallSignature, position: i64) -> Result<()> {
        if file.comm.rank == 0 {
            self.update_shared_pointer(file, Op::Replace, position)?;
        }
        self.agree(&file.comm, signature)
    }

    /// Gives the old value.
    fn update_shared_pointer(&mut self, file: &File, op: Op, operand: i64) -> Result<i64> {
        let (window, epoch, operand) = (&*file.window, Epoch::LockShared(0), Value::from(operand));
        let part = &self.whole_part(window, 0)?;
        self.open(window, epoch)?;
        let old = self.get_accumulate(
            Remote { window, target: 0, region: None, part },
            operand.as_ref(),
            Some(op),
        )?;
        self.close(window, epoch)?;
        Ok(old.get().expect("the pointer is an int"))
    }

    fn require_common_view(&mut self, file: &File) -> Result<()> {
        if self.state.files.get(file)?.has_common_view {
            return Ok(());
        }
        let help = "give `set_view` the same arguments on every rank, or use each rank's own pointer, as `write_all` does";
        fail(
            ErrorCode::InvalidArgument,
            "the ranks have different views of this file, so they cannot share a pointer",
            help,
        )
    }
}
