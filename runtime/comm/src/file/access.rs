//! Reads and writes of a file. The operation says which pointer is used, and whether all members take part.

use spmd_abi::{ErrorCode, Operation, OperationKind, Type};
use spmd_files::shared::Selection;
use spmd_value::{Array, RawArray, Shape};

use super::{File, not_negative};
use crate::error::fail;
use crate::{Caller, Result};

impl Caller<'_> {
    /// Gives a `ty`, which is a 1-D array of the file's elements. Without a position, it reads at a pointer.
    pub fn file_read(
        &mut self,
        file: &File,
        operation: Operation,
        position: Option<i64>,
        count: i64,
        ty: &'static Type,
    ) -> Result<Array> {
        let storage = self.storage(file)?;
        let wanted = self.select(file, operation, position, count)?;
        let is_collective = is_collective(file, operation);
        let (selection, values) = self.blocking(move || -> spmd_value::Result<_> {
            let selection = storage.readable(&wanted)?;
            let count = selection.len() / storage.opening.layout.element_size;
            let mut values = RawArray::zeroed(ty, Shape::new(&[count as usize])?)?;
            if !is_collective {
                storage.read(&selection, values.bytes())?;
            }
            Ok((selection, values))
        })?;
        Ok(if is_collective { self.read_together(file, operation, selection, values)? } else { values }
            .finish())
    }

    /// As [`file_read`](Self::file_read).
    pub fn file_write(
        &mut self,
        file: &File,
        operation: Operation,
        position: Option<i64>,
        values: Array,
    ) -> Result<()> {
        let open = self.state.files.get(file)?;
        open.storage.check_writable()?;
        if open.view.is_empty() && !values.is_empty() {
            let help = "give `set_view` a piece for this rank, or write `[]`";
            return fail(
                ErrorCode::InvalidArgument,
                "this rank's view shows nothing, so it has no room for values",
                help,
            );
        }
        let (storage, selection) =
            (self.storage(file)?, self.select(file, operation, position, values.len() as i64)?);
        // A position that has saturated leaves fewer bytes selected.
        let is_whole = selection.len() == values.byte_length() as u64;
        storage.check_room(if is_whole {
            selection.extent().map_or(0, |extent| extent.end)
        } else {
            u64::MAX
        })?;
        if is_collective(file, operation) {
            return self.write_together(file, operation, selection, values);
        }
        Ok(self.blocking(move || storage.write(&selection, &values))?)
    }

    fn select(
        &mut self,
        file: &File,
        operation: Operation,
        position: Option<i64>,
        count: i64,
    ) -> Result<Selection> {
        let elements = not_negative("count", count)?;
        self.begin(operation)?;
        let position = position.map_or_else(|| self.advance(file, operation, count), Ok)?;
        Ok(file.opening.layout.select(
            &self.state.files.get(file)?.view,
            not_negative("position", position)?,
            elements,
        ))
    }
}

fn is_collective(file: &File, operation: Operation) -> bool {
    operation.kind() == OperationKind::FileCollective && file.comm.size() > 1
}
