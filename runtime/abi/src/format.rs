//! The format spec of `{value:spec}`, packed into one int for the trip to the runtime.

/// Python's `[align][sign][0][width][,][.precision][kind]`. Characters are ASCII bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Format {
    /// `<`, `>` or `^`.
    pub align: Option<u8>,
    /// `+`, `-` or a space.
    pub sign: Option<u8>,
    pub zero: bool,
    pub width: u16,
    /// Whether commas part the thousands.
    pub is_grouped: bool,
    /// Less than `u16::MAX`.
    pub precision: Option<u16>,
    /// One of `d f e E g x b s %`.
    pub kind: Option<u8>,
}

impl Format {
    /// The largest width or precision.
    pub const MOST_COLUMNS: u16 = 10_000;

    pub fn pack(self) -> i64 {
        let [width_low, width_high] = self.width.to_le_bytes();
        let [precision_low, precision_high] = self.precision.unwrap_or(u16::MAX).to_le_bytes();
        let [align, sign, kind] = [self.align, self.sign, self.kind].map(Option::unwrap_or_default);
        let flags = u8::from(self.zero) | u8::from(self.is_grouped) << 1;
        i64::from_le_bytes([align, sign, kind, flags, width_low, width_high, precision_low, precision_high])
    }

    pub fn unpack(packed: i64) -> Format {
        let [align, sign, kind, flags, width_low, width_high, precision_low, precision_high] =
            packed.to_le_bytes();
        let [align, sign, kind] = [align, sign, kind].map(|byte| (byte != 0).then_some(byte));
        let width = u16::from_le_bytes([width_low, width_high]);
        let precision = Some(u16::from_le_bytes([precision_low, precision_high])).filter(|&p| p != u16::MAX);
        Format { align, sign, zero: flags & 1 != 0, width, is_grouped: flags & 2 != 0, precision, kind }
    }
}
