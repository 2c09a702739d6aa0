//! The format spec of `{value:spec}`, packed into one int for the trip to the runtime.

/// Python's `[align][sign][0][width][.precision][kind]`. Characters are ASCII bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Format {
    /// `<`, `>` or `^`.
    pub align: Option<u8>,
    /// `+`, `-` or a space.
    pub sign: Option<u8>,
    pub zero: bool,
    pub width: u16,
    /// Less than `u16::MAX`.
    pub precision: Option<u16>,
    /// One of `d f e g x b`.
    pub kind: Option<u8>,
}

impl Format {
    pub fn pack(self) -> i64 {
        let [width_low, width_high] = self.width.to_le_bytes();
        let [precision_low, precision_high] = self.precision.unwrap_or(u16::MAX).to_le_bytes();
        let [align, sign, kind] = [self.align, self.sign, self.kind].map(Option::unwrap_or_default);
        let zero = u8::from(self.zero);
        i64::from_le_bytes([align, sign, kind, zero, width_low, width_high, precision_low, precision_high])
    }

    pub fn unpack(packed: i64) -> Format {
        let [align, sign, kind, zero, width_low, width_high, precision_low, precision_high] =
            packed.to_le_bytes();
        let [align, sign, kind] = [align, sign, kind].map(|byte| (byte != 0).then_some(byte));
        let width = u16::from_le_bytes([width_low, width_high]);
        let precision = Some(u16::from_le_bytes([precision_low, precision_high])).filter(|&p| p != u16::MAX);
        Format { align, sign, zero: zero != 0, width, precision, kind }
    }
}
