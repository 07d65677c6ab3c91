//! The output of preprocessing as flattened patches.

use burn::tensor::{Bool, Int, Tensor, TensorData};
use imgproc_plan::ops::preprocess::Placement;

use super::mapping::Mapping;
use crate::extension::{TensorContainer, TensorVisitor, upload_constant};

/// The output of [`Preprocess::forward_patches`](crate::Preprocess::forward_patches).
#[derive(Clone, Debug)]
pub struct PatchBatch {
    /// The flattened patches: `[N, padded_count, patch length]` if the layout has a `padded_count`,
    /// and otherwise `[1, total count, patch length]` with the patches of all frames in order.
    pub patches: Tensor<3>,
    /// The number of rows and columns of patches of each frame.
    #[doc(alias = "image_grid_thw", alias = "spatial_shapes")]
    pub grid_sizes: Vec<[usize; 2]>,
    /// The position of each frame in the image that was split into its patches.
    pub placements: Vec<Placement>,
    pub(super) patch_size: usize,
}

impl PatchBatch {
    /// The inverse mapping from the image of frame `index` to that frame. It has one image, because
    /// the images of a batch can differ in size.
    ///
    /// # Panics
    ///
    /// If `index` is not below the batch size.
    pub fn mapping(&self, index: usize) -> Mapping {
        let size = self.grid_sizes[index].map(|count| count * self.patch_size);
        Mapping::from_placements(&self.placements[index..=index], size, &self.patches.device())
    }

    /// A mask of the first two axes of `patches` that is false for padding, like SigLIP 2's
    /// `pixel_attention_mask`.
    pub fn attention_mask(&self) -> Tensor<2, Bool> {
        let [row_count, len, _] = self.patches.dims();
        let rows = self.grid_sizes.chunks(self.grid_sizes.len() / row_count).flat_map(|sizes| {
            let patch_count: usize = sizes.iter().map(|[rows, columns]| rows * columns).sum();
            (0..len).map(move |index| i32::from(index < patch_count))
        });
        let data = TensorData::new(rows.collect(), [row_count, len]);
        upload_constant::<2, Int>(data, &self.patches.device()).bool()
    }
}

impl TensorContainer for PatchBatch {
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
        self.patches.visit_tensors(visitor);
        visitor.visit_host_value(&self.grid_sizes);
        visitor.visit_host_value(&self.placements);
        visitor.visit_host_value(&self.patch_size);
    }
}
