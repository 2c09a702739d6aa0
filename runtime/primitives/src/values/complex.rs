//! The functions of complex numbers that are too long to compile in line.

use spmd_abi::Primitive;
use spmd_value::Complex;

use crate::primitives;

pub const PRIMITIVES: &[Primitive] = primitives![complex_sqrt, complex_log, complex_power];

/// The principal root. Going through polar form would lose the smaller part near the negative real axis.
fn complex_sqrt(Complex { re, im }: Complex) -> Complex {
    if im.is_infinite() || (re == 0.0 && im == 0.0) {
        return Complex::new(im.abs(), im);
    }
    // Scaling by a power of four keeps the modulus clear of overflow and of the subnormal numbers.
    let scale: f64 = if re.abs().max(im.abs()) > 1.0 { 0.5 } else { 2f64.powi(54) };
    let (x, y) = (re.abs() * (scale * scale), im * (scale * scale));
    let larger = ((x + libm::hypot(x, y)) / 2.0).sqrt() / scale;
    let smaller = im.abs() / (2.0 * larger);
    if re >= 0.0 {
        Complex::new(larger, smaller.copysign(im))
    } else {
        Complex::new(smaller, larger.copysign(im))
    }
}

fn complex_log(Complex { re, im }: Complex) -> Complex {
    let (larger, smaller) = (re.abs().max(im.abs()), re.abs().min(im.abs()));
    let log_modulus = match libm::hypot(re, im) {
        // The logarithm is small here, and rounding the modulus would lose its digits.
        0.71..1.73 => libm::log1p(libm::fma(smaller, smaller, libm::fma(larger, larger, -1.0))) / 2.0,
        f64::INFINITY => libm::log(libm::hypot(re / 2.0, im / 2.0)) + std::f64::consts::LN_2,
        modulus => libm::log(modulus),
    };
    Complex::new(log_modulus, libm::atan2(im, re))
}

/// A small whole exponent multiplies, so that the result is exact where it can be.
fn complex_power(base: Complex, exponent: Complex) -> Complex {
    if exponent.im == 0.0 && exponent.re.fract() == 0.0 && exponent.re.abs() <= 100.0 {
        let power = base.powu(exponent.re.abs() as u32);
        if exponent.re >= 0.0 {
            return power;
        }
        if power.is_finite() {
            return power.finv();
        }
    }
    if base == Complex::ZERO && exponent.re > 0.0 {
        return Complex::ZERO;
    }
    let Complex { re, im } = exponent * complex_log(base);
    let length = libm::exp(re);
    Complex::new(length * libm::cos(im), if im == 0.0 { im } else { length * libm::sin(im) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_complex_root_is_accurate_at_the_extremes() {
        for (square, root) in [
            ((-4.0, 0.0), (0.0, 2.0)),
            ((-4.0, -0.0), (0.0, -2.0)),
            ((3.0, -4.0), (2.0, -1.0)),
            ((-1.0, 1e-30), (5e-31, 1.0)),
            ((0.0, 2f64.powi(1023)), (2f64.powi(511), 2f64.powi(511))),
            ((5e-324, 0.0), (5e-324f64.sqrt(), 0.0)),
            ((0.0, 0.0), (0.0, 0.0)),
        ] {
            assert_eq!(complex_sqrt(Complex::new(square.0, square.1)), Complex::new(root.0, root.1));
        }
    }

    #[test]
    fn the_complex_logarithm_is_accurate_near_the_unit_circle_and_at_the_extremes() {
        assert!((complex_log(Complex::new(1.0, 1e-10)).re / 5e-21 - 1.0).abs() < 1e-15);
        assert!((complex_log(Complex::new(f64::MAX, f64::MAX)).re - 710.129_286_483_663_9).abs() < 1e-12);
        assert_eq!(complex_log(Complex::new(-1.0, -0.0)), Complex::new(0.0, -std::f64::consts::PI));
    }
}
