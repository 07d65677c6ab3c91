//! Compares a network with the input and the output that ONNX Runtime recorded.

use burn::prelude::*;
use burn::tensor::DType;
use safetensors::SafeTensors;

/// Runs `forward` on the tensor `images` in the safetensors file `recording`, and returns the
/// maximum absolute difference from its tensor `output`.
pub fn compute_max_difference(
    recording: &[u8],
    device: &Device,
    forward: impl FnOnce(Tensor<4>) -> Tensor<4>,
) -> f32 {
    let file = SafeTensors::deserialize(recording).expect("`recording` is a safetensors file");
    let [images, expected] = ["images", "output"].map(|name| {
        let tensor = file.tensor(name).expect("`recording` has both tensors");
        let data = TensorData::from_bytes_vec(tensor.data().into(), tensor.shape(), DType::F32);
        Tensor::<4>::from_data(data, device)
    });
    let actual = forward(images);
    assert_eq!(actual.dims(), expected.dims());
    (actual - expected).abs().max().into_scalar()
}
