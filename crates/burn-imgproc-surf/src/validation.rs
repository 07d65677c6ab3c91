//! Argument checks that several stages share.

use burn::backend::DispatchDevice;
use burn::tensor::{DType, Device, Tensor};
use burn_imgproc::extension::{get_image_size, validate_dtype};
use burn_imgproc::{ImageKind, check_tensor};
use imgproc_plan::{Error, Result, validate_pixel_count};

/// Up to this side, an f32 coordinate resolves a hundredth of a pixel.
pub const MAX_SIDE: usize = 1 << 16;

/// Rejects a device whose backend feature this crate lacks. `device` must not have autodiff.
pub fn validate_device(device: &Device) -> Result<()> {
    match device.as_dispatch() {
        #[cfg(feature = "gpu")]
        DispatchDevice::Cube(_) => Ok(()),
        #[cfg(feature = "flex")]
        DispatchDevice::Flex(_) => Ok(()),
        #[cfg(feature = "remote")]
        DispatchDevice::Remote(_) => Ok(()),
        other => {
            let _: &DispatchDevice = other;
            let allowed = "one whose feature burn-imgproc-surf has too: enable its `flex`, `wgpu`, `cuda`, `rocm` or `remote`";
            Err(Error::new("the device", format_args!("{other:?}"), allowed))
        }
    }
}

/// The shape `[N, H, W]` of `images`, which errors call `parameter`, if their device supports them.
pub fn get_batch_shape<const D: usize, K: ImageKind>(
    parameter: &str,
    images: &Tensor<D, K>,
) -> Result<[usize; 3]> {
    let (size @ [height, width], shape) = (get_image_size(images)?, images.dims());
    if shape.contains(&0) || height.max(width) > MAX_SIDE {
        return Err(Error::new(
            format_args!("the shape of `{parameter}`"),
            format_args!("{shape:?}"),
            format_args!("nonempty, with a height and width of at most {MAX_SIDE}"),
        ));
    }
    validate_pixel_count(size)?;
    let (image_count, device) =
        (shape[..D - 2].iter().product(), images.device().without_autodiff());
    validate_device(&device)?;
    validate_dtype(&device, images.dtype())?;
    check_tensor(&device, &[image_count, height + 1, width + 1], DType::U32)?;
    Ok([image_count, height, width])
}
