//! A Gaussian along one axis, normalized over the taps that are within the volume.

use crate::primitives::weighted_sum::compute_weighted_sum;

pub struct AxisSmoothing<'a> {
    pub taps: &'a [f32],
    pub radius: usize,
    /// For each index, the reciprocal of the sum of its taps that are within the volume.
    pub scales: Vec<f32>,
}

impl<'a> AxisSmoothing<'a> {
    pub fn new(taps: &'a [f32], len: usize) -> Self {
        let mut axis = Self { taps, radius: taps.len() / 2, scales: vec![0.0; len] };
        for index in 0..len {
            axis.scales[index] =
                axis.iterate_window(index).map(|(_, tap)| tap).sum::<f32>().recip();
        }
        axis
    }

    /// The indices around `center` that are within the volume, with their taps.
    #[inline(always)]
    fn iterate_window(&self, center: usize) -> impl Iterator<Item = (usize, f32)> {
        let taps = self.taps[self.radius.saturating_sub(center)..].iter().copied();
        (center.saturating_sub(self.radius)..self.scales.len()).zip(taps)
    }

    /// Writes the weighted sum of the rows around `center`. `get_row` takes an index on this axis.
    #[inline(always)]
    pub fn combine_rows<'r>(
        &self,
        center: usize,
        get_row: impl Fn(usize) -> &'r [f32],
        output: &mut [f32],
    ) {
        let scale = self.scales[center];
        compute_weighted_sum(
            self.iterate_window(center).map(|(index, tap)| (get_row(index), tap * scale)),
            output,
        );
    }
}
