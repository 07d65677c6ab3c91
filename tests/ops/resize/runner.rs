//! Running a resize on a device.

use burn::prelude::*;
use burn::tensor::DType;
use burn_imgproc::prelude::*;

use crate::support::{Host, View};

/// Resizes `image` on `device`, as a tensor of `dtype` with the strides of `view`.
pub fn run(image: &Host, resize: &Resize, dtype: DType, view: View, device: &Device) -> Host {
    match dtype.is_float() {
        true => view.download(view.upload::<Float>(image, dtype, device).resize(resize)),
        false => view.download(view.upload::<Int>(image, dtype, device).resize(resize)),
    }
}
