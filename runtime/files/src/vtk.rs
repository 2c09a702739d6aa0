//! Writes an array as VTK's XML image data (`.vti`), with its bytes appended as they are.

use itertools::Itertools;
use spmd_abi::{ErrorCode, Kind};
use spmd_value::{Array, Error};

use crate::failure::shown;
use crate::replace::{LeftToWrite, replace};
use crate::xml;

/// The elements are numbers. Each is the value of one point, and the last axis is x, so their order is already VTK's.
pub fn save_vtk(path: &str, array: &Array, name: &str) -> LeftToWrite {
    let (shape, Kind::Number(number)) = (array.shape(), &array.element().kind) else {
        panic!("{:?} does not hold numbers", array.ty())
    };
    if !(2..=3).contains(&shape.len()) || shape.iter().any(|&extent| !(1..=MOST_POINTS).contains(&extent)) {
        return Err(Error::new(ErrorCode::Shape, format!("an array of shape {shape} is no image for VTK"))
            .with_help(format!("it needs two or three axes, each with 1 to {MOST_POINTS} points")));
    }
    if name.trim().is_empty() {
        return Err(Error::new(ErrorCode::InvalidArgument, "the array in a VTK file needs a name"));
    }
    if crate::extension(path) == "vtk" {
        let message = format!("ParaView would take {} for a file in VTK's legacy format", shown(path));
        return Err(Error::new(ErrorCode::InvalidArgument, message).with_help("end the name in `.vti`"));
    }
    let extent = shape.iter().rev().chain(&[1]).take(3).map(|points| format!("0 {}", points - 1)).join(" ");
    let kind = match number.name().as_bytes()[0] {
        b'f' => "Float",
        b'u' => "UInt",
        _ => "Int",
    };
    let (name, bits) = (xml::escaped(name), 8 * number.size());
    let order = if cfg!(target_endian = "little") { "LittleEndian" } else { "BigEndian" };
    let bytes = array.as_bytes().expect("numbers are plain");
    replace(path, |file| {
        write!(
            file,
            r#"<?xml version="1.0"?>
<VTKFile type="ImageData" version="1.0" byte_order="{order}" header_type="UInt64">
<ImageData WholeExtent="{extent}" Origin="0 0 0" Spacing="1 1 1">
<Piece Extent="{extent}">
<PointData Scalars="{name}">
<DataArray type="{kind}{bits}" Name="{name}" format="appended" offset="0"/>
</PointData>
</Piece>
</ImageData>
<AppendedData encoding="raw">
_"#
        )?;
        file.write_all(&(bytes.len() as u64).to_ne_bytes())?;
        file.write_all(bytes)?;
        file.write_all(b"\n</AppendedData>\n</VTKFile>\n")
    })
}

/// Along one axis, which VTK counts in 32 bits.
const MOST_POINTS: usize = i32::MAX as usize;

#[cfg(test)]
mod tests {
    use spmd_value::Shape;
    use spmd_value::descriptors::{array, int, ints};

    use super::*;

    #[test]
    fn the_last_axis_is_x_and_the_name_stays_text() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let shape = Shape::new(&[2, 3]).unwrap();
        let grid = Array::collect(ints(), 0..6i64).unwrap().reshape(array(int(), 2), shape).unwrap();
        save_vtk(file.path().to_str().unwrap(), &grid, "<\"a\"&\0>").unwrap();
        let saved = String::from_utf8(std::fs::read(&file).unwrap()).unwrap();
        let (markup, appended) = saved.split_once("\n_").unwrap();
        assert!(markup.contains(r#"WholeExtent="0 2 0 1 0 0""#));
        assert!(markup.contains(r#"type="Int64" Name="&lt;&quot;a&quot;&amp; &gt;""#));
        assert!(appended.as_bytes().starts_with(&[48, 0, 1, 2, 3, 4, 5].map(i64::to_ne_bytes).concat()));
    }
}
