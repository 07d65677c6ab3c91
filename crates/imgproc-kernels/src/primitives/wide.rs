//! 64-bit integers as pairs of words, since WGSL may have none. Arithmetic wraps.

use cubecl::prelude::*;

/// The low word and the high word.
pub type Wide = Vector<u32, Const<2>>;

#[cube]
pub fn create_wide(low: u32, high: u32) -> Wide {
    let mut value = Vector::<u32, Const<2>>::new(low);
    value.insert(1usize, high);
    value
}

#[cube]
pub fn add_wide(a: Wide, b: Wide) -> Wide {
    let low = a.extract(0usize) + b.extract(0usize);
    let carry = u32::cast_from(low < a.extract(0usize));
    create_wide(low, a.extract(1usize) + b.extract(1usize) + carry)
}

#[cube]
pub fn subtract_wide(a: Wide, b: Wide) -> Wide {
    let borrow = u32::cast_from(a.extract(0usize) < b.extract(0usize));
    create_wide(
        a.extract(0usize) - b.extract(0usize),
        a.extract(1usize) - b.extract(1usize) - borrow,
    )
}

/// The exact product of two words.
#[cube]
pub fn multiply_words(a: u32, b: u32) -> Wide {
    create_wide(a * b, u32::mul_hi(a, b))
}

#[cube]
pub fn multiply_wide(a: Wide, b: u32) -> Wide {
    let low = a.extract(0usize);
    create_wide(low * b, u32::mul_hi(low, b) + a.extract(1usize) * b)
}

/// `value` in two's complement, rounded to f32.
#[cube]
pub fn convert_wide_to_f32(value: Wide) -> f32 {
    let is_negative = value.extract(1usize) >= 0x8000_0000u32;
    let negated = subtract_wide(create_wide(0u32, 0u32), value);
    let low = select(is_negative, negated.extract(0usize), value.extract(0usize));
    let high = select(is_negative, negated.extract(1usize), value.extract(1usize));
    let magnitude = f32::cast_from(high) * 4_294_967_296.0 + f32::cast_from(low);
    select(is_negative, -magnitude, magnitude)
}

/// Adds to the two words at `index`. The result does not depend on the order of the additions.
#[cube]
pub fn add_wide_atomically(words: &mut [Atomic<u32>], index: usize, low: u32, high: u32) {
    let increment = high + u32::cast_from(words[index].fetch_add(low) > !low);
    if increment != 0 {
        words[index + 1].fetch_add(increment);
    }
}
