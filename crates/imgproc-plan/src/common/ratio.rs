//! Exact rational arithmetic for source coordinates.

use std::ops::{Add, Div, Mul, Sub};

/// An exact fraction in lowest terms, with a positive denominator.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ratio {
    pub numerator: i128,
    pub denominator: i128,
}

/// Two such denominators, a side and a position multiply to less than 2^127.
const MAX_DENOMINATOR: i128 = 1 << 30;

impl Ratio {
    pub const ZERO: Self = Self { numerator: 0, denominator: 1 };
    pub const HALF: Self = Self { numerator: 1, denominator: 2 };
    pub const ONE: Self = Self { numerator: 1, denominator: 1 };

    fn new(numerator: i128, denominator: i128) -> Self {
        let common = gcd(numerator, denominator) * denominator.signum();
        Self { numerator: numerator / common, denominator: denominator / common }
    }

    /// The simplest fraction that rounds to `value`, so that 0.1 becomes 1/10.
    pub fn from_f64(value: f64) -> Self {
        const UNIT: i128 = 1 << 90;
        // Convergents of the continued fraction, as (numerator, denominator).
        let (mut previous, mut best) = ((0, 1), (1, 0));
        let (mut remainder, mut unit) = ((value.abs() * UNIT as f64) as i128, UNIT);
        while unit != 0 && best.0 as f64 / best.1 as f64 != value.abs() {
            let term = remainder / unit;
            if best.1 * term + previous.1 > MAX_DENOMINATOR {
                break;
            }
            (previous, best) = (best, (best.0 * term + previous.0, best.1 * term + previous.1));
            (remainder, unit) = (unit, remainder % unit);
        }
        Self::new(best.0 * value.signum() as i128, best.1)
    }

    pub fn to_f64(self) -> f64 {
        self.numerator as f64 / self.denominator as f64
    }

    /// The numerators of `ratios` over their least common denominator, and that denominator.
    pub fn to_common_denominator<const N: usize>(ratios: [Self; N]) -> ([i128; N], i128) {
        let unit = ratios.iter().fold(1, |unit, r| unit / gcd(unit, r.denominator) * r.denominator);
        (ratios.map(|r| r.numerator * (unit / r.denominator)), unit)
    }
}

pub(crate) fn gcd(mut a: i128, mut b: i128) -> i128 {
    while b != 0 {
        (a, b) = (b, a % b);
    }
    a.abs()
}

impl From<usize> for Ratio {
    fn from(integer: usize) -> Self {
        Self { numerator: integer as i128, denominator: 1 }
    }
}

impl Add for Ratio {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        let ([a, b], unit) = Self::to_common_denominator([self, other]);
        Self::new(a + b, unit)
    }
}

impl Sub for Ratio {
    type Output = Self;
    fn sub(self, other: Self) -> Self {
        let ([a, b], unit) = Self::to_common_denominator([self, other]);
        Self::new(a - b, unit)
    }
}

impl Mul for Ratio {
    type Output = Self;
    fn mul(self, other: Self) -> Self {
        Self::new(self.numerator * other.numerator, self.denominator * other.denominator)
    }
}

impl Div for Ratio {
    type Output = Self;
    fn div(self, other: Self) -> Self {
        Self::new(self.numerator * other.denominator, self.denominator * other.numerator)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn from_f64_returns_simplest_fraction() {
        assert_eq!(Ratio::from_f64(0.1), Ratio::new(1, 10));
        assert_eq!(Ratio::from_f64(-1.0 / 3.0), Ratio::new(-1, 3));
        assert_eq!(Ratio::from_f64(0.0), Ratio::ZERO);
        assert_eq!(Ratio::from_f64(1e-25), Ratio::ZERO);
        assert_eq!(Ratio::from_f64(f64::from(0.7f32)), Ratio::new(11744051, 1 << 24));
    }
}
