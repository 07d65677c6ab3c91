//! Weighted sums of rows.

use imgproc_plan::Weight;

/// The nonzero weights with their indices. A zero weight would turn an infinity into a NaN.
#[inline(always)]
pub fn iterate_nonzero_taps<W: Weight>(weights: &[W]) -> impl Iterator<Item = (usize, W)> {
    weights.iter().copied().enumerate().filter(|&(_, weight)| weight != W::from_f64(0.0))
}

/// Sets `sums` to the weighted sum of `rows`. Adding four rows at a time saves loads and stores.
#[inline(always)]
pub fn compute_weighted_sum<'r>(rows: impl Iterator<Item = (&'r [f32], f32)>, sums: &mut [f32]) {
    let (mut rows, mut is_first) = (rows.fuse(), true);
    loop {
        match [rows.next(), rows.next(), rows.next(), rows.next()] {
            [Some(a), Some(b), Some(c), Some(d)] => accumulate([a, b, c, d], sums, is_first),
            [Some(a), Some(b), Some(c), _] => accumulate([a, b, c], sums, is_first),
            [Some(a), Some(b), ..] => accumulate([a, b], sums, is_first),
            [Some(a), ..] => accumulate([a], sums, is_first),
            [None, ..] if is_first => return sums.fill(0.0),
            [None, ..] => return,
        }
        is_first = false;
    }
}

/// Adds the weighted `rows` in order to `sums`, or overwrites `sums` if `is_first`.
#[inline(always)]
pub fn accumulate<const N: usize>(rows: [(&[f32], f32); N], sums: &mut [f32], is_first: bool) {
    let rows = rows.map(|(row, weight)| (&row[..sums.len()], weight));
    for index in 0..sums.len() {
        let start = if is_first { -0.0 } else { sums[index] };
        sums[index] = rows.iter().fold(start, |sum, (row, weight)| sum + weight * row[index]);
    }
}
