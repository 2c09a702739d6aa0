//! Adds floats without rounding, in a fixed-point number wide enough for all of them.
//!
//! The number is an array of ints: digits of 32 bits from 2^-1074 upwards, then counts of NaNs and of each
//! infinity. Up to 2^31 such arrays can be added element by element, in any order.

/// The exact total.
pub fn exact_total(terms: &[f64]) -> [i64; EXACT_LENGTH] {
    let mut total = [0; EXACT_LENGTH];
    // Each term adds less than 2^32 to a digit, so carries can wait this long.
    for block in terms.chunks(1 << 30) {
        for &term in block {
            if !term.is_finite() {
                total[if term.is_nan() {
                    NANS
                } else if term > 0.0 {
                    ABOVE
                } else {
                    BELOW
                }] += 1;
                continue;
            }
            let magnitude = term.abs().to_bits();
            let shift = (magnitude >> 52).saturating_sub(1);
            let significand = u128::from(magnitude - (shift << 52)) << (shift % 32);
            let sign = if term < 0.0 { -1 } else { 1 };
            for place in 0..3 {
                total[shift as usize / 32 + place] += sign * i64::from((significand >> (32 * place)) as u32);
            }
        }
        carry(&mut total[..DIGITS]);
    }
    total
}

/// The float nearest to a total, with ties to even.
pub fn round_total(mut total: [i64; EXACT_LENGTH]) -> f64 {
    match (total[NANS], total[ABOVE], total[BELOW]) {
        (0, 0, 0) => {}
        (0, _, 0) => return f64::INFINITY,
        (0, 0, _) => return f64::NEG_INFINITY,
        _ => return f64::NAN,
    }
    let digits = &mut total[..DIGITS];
    carry(digits);
    let negative = digits[DIGITS - 1] < 0;
    if negative {
        digits.iter_mut().for_each(|digit| *digit = -*digit);
        carry(digits);
    }
    let bit = |position: usize| digits[position / 32] >> (position % 32) & 1 == 1;
    let length = (0..32 * DIGITS).rfind(|&position| bit(position)).map_or(0, |top| top + 1);
    let shift = length.saturating_sub(53);
    let significand = (shift..length).rev().fold(0, |bits, position| bits << 1 | u64::from(bit(position)));
    let up = shift > 0 && bit(shift - 1) && (significand & 1 == 1 || (0..shift - 1).any(bit));
    // The leading bit, and any carry out of the rounding, add to the exponent.
    let magnitude =
        f64::from_bits((((shift as u64) << 52) + significand + u64::from(up)).min(f64::INFINITY.to_bits()));
    if negative { -magnitude } else { magnitude }
}

/// 2,098 bits hold any float, and the rest any count of them.
const DIGITS: usize = 70;
const EXACT_LENGTH: usize = DIGITS + 3;
const NANS: usize = DIGITS;
const ABOVE: usize = DIGITS + 1;
const BELOW: usize = DIGITS + 2;

/// Brings every digit but the last, which has the sign, into 0..2^32.
fn carry(digits: &mut [i64]) {
    for place in 1..digits.len() {
        digits[place] += digits[place - 1] >> 32;
        digits[place - 1] &= 0xffff_ffff;
    }
}
