//! Accumulators that are wider than the input. Each is a vector of `P` numbers of type `A`: one
//! number, or a pair of f32 with the rounding error in the second (double-float arithmetic).

use cubecl::prelude::*;

use crate::primitives::math::is_finite;
use crate::primitives::scan::ScanOperator;

/// Adds accumulators.
#[derive(CubeType, CubeLaunch)]
pub struct Adder {
    /// Zero, as a run-time value that the compiler cannot fold.
    pub opaque_zero: u32,
}

#[cube]
impl Adder {
    /// Returns `value`. A compiler that reassociates floats would otherwise remove the error terms.
    fn to_opaque(&self, value: f32) -> f32 {
        f32::reinterpret(u32::reinterpret(value) ^ self.opaque_zero)
    }

    /// The sum of `a` and `b`. For pairs this is Knuth's TwoSum, followed by renormalization.
    pub fn add<A: Numeric, P: Size>(&self, a: Vector<A, P>, b: Vector<A, P>) -> Vector<A, P> {
        let component_count = P::value();
        if comptime!(component_count == 1) {
            a + b
        } else {
            let (x, y) = (f32::cast_from(a.extract(0usize)), f32::cast_from(b.extract(0usize)));
            let sum = self.to_opaque(x + y);
            let rounded_y = self.to_opaque(sum - x);
            let error =
                self.to_opaque(x - self.to_opaque(sum - rounded_y)) + self.to_opaque(y - rounded_y);
            let low = self.to_opaque(error) + f32::cast_from(a.extract(1usize) + b.extract(1usize));
            let high = select(is_finite(sum), self.to_opaque(sum + low), sum);
            let mut pair = Vector::<A, P>::empty();
            pair.insert(0usize, A::cast_from(high));
            pair.insert(
                1usize,
                A::cast_from(select(is_finite(sum), low - self.to_opaque(high - sum), 0.0f32)),
            );
            pair
        }
    }
}

#[cube]
impl<A: Numeric, P: Size> ScanOperator<Vector<A, P>> for Adder {
    fn get_identity(_this: &Self) -> Vector<A, P> {
        create_zero::<A, P>()
    }

    fn combine(this: &Self, left: Vector<A, P>, right: Vector<A, P>) -> Vector<A, P> {
        this.add::<A, P>(left, right)
    }
}

#[cube]
pub fn create_zero<A: Numeric, P: Size>() -> Vector<A, P> {
    Vector::<A, P>::new(A::from_int(0))
}

#[cube]
pub fn to_accumulator<A: Numeric, P: Size>(value: A) -> Vector<A, P> {
    let mut accumulator = create_zero::<A, P>();
    accumulator.insert(0usize, value);
    accumulator
}
