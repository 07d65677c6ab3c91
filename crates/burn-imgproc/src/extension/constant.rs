//! Small tables that an op computes on the host.

use burn::tensor::{Device, Tensor, TensorData};

use super::image::ImageKind;

/// `data` as a tensor of its own dtype.
///
/// On a GPU, equal data of up to 1 MiB is uploaded only once. So the call can be recorded in a
/// graph, in which wgpu allows no upload.
pub fn upload_constant<const D: usize, K: ImageKind>(
    data: TensorData,
    device: &Device,
) -> Tensor<D, K> {
    #[cfg(feature = "gpu")]
    if (1..=1 << 20).contains(&data.as_bytes().len())
        && let Some(cube_device) = super::cube::get_cube_device(device)
    {
        use burn_cubecl::tensor::CubeTensor;
        use imgproc_kernels::device::{KernelClient, get_tables};

        let client = KernelClient::new(cube_device.client());
        let bytes = data.as_bytes();
        // The cache keeps a reference to the buffer, so Burn does not reuse it for an output.
        let handle = get_tables(&client, bytes.to_vec(), |uploader| uploader.upload(bytes));
        let (shape, handle) = (data.shape().clone(), (*handle).clone());
        let tensor =
            CubeTensor::new_contiguous((*client).clone(), cube_device, shape, handle, data.dtype());
        return super::cube::register_tensor(tensor, device);
    }
    let dtype = data.dtype();
    Tensor::from_data(data, (device, dtype))
}
