//! The outputs of a level-set segmentation.

use burn::tensor::{Bool, Int, Tensor};

/// The outputs of a [`LevelSet`](crate::LevelSet).
///
/// `phi` and `mask` have the shape of the input. In the other tensors, the axes of a volume have a
/// length of 1.
#[derive(Clone, Debug)]
pub struct Segmentation<const D: usize> {
    /// The level-set function φ, as f32.
    pub phi: Tensor<D>,
    /// True where φ is above 0.5.
    pub mask: Tensor<D, Bool>,
    /// The foreground mean of the last iteration. It is NaN for a
    /// [degenerate](Self::is_degenerate) volume, and if `options.iterations` is 0.
    pub inside: Tensor<D>,
    /// The background mean, in the same form.
    pub outside: Tensor<D>,
    /// The number of iterations of each volume, as i32.
    pub iterations: Tensor<D, Int>,
}

impl<const D: usize> Segmentation<D> {
    /// True for each volume that has no segmentation: all its voxels are equal, or its foreground or
    /// background became empty. Such a volume has an empty `mask`, a `phi` of `-options.threshold`
    /// and NaN means.
    ///
    /// # Example
    ///
    /// ```
    /// use burn::prelude::*;
    /// use burn_imgproc::prelude::*;
    ///
    /// # let device = Device::flex();
    /// let images = Tensor::<3>::zeros([2, 64, 64], &device).slice_fill([0..1, 12..52, 12..52], 1.0);
    /// let is_degenerate = images.level_set([1.0, 1.0]).is_degenerate().into_data();
    /// assert_eq!(is_degenerate.iter::<bool>().collect::<Vec<_>>(), [false, true]);
    /// ```
    #[doc(alias = "blank", alias = "failed")]
    pub fn is_degenerate(&self) -> Tensor<D, Bool> {
        self.inside.clone().is_nan().bool_and(self.iterations.clone().greater_elem(0))
    }
}

/// The outputs for `[N, D, H, W]` volumes. The means and the iteration counts are `[N, 1, 1, 1]`.
pub struct BatchOutput {
    pub phi: Tensor<4>,
    /// The foreground and the background.
    pub means: [Tensor<4>; 2],
    pub iteration_counts: Tensor<4, Int>,
}
