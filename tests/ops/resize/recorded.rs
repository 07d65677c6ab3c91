//! Every device against the recorded outputs of Pillow, OpenCV, PyTorch and ONNX Runtime.

use burn::tensor::DType;
use burn_imgproc::prelude::*;

use crate::support::recorded::{generate_noise, parse_pair, read_cases};
use crate::support::{View, sample_devices};

#[test]
fn resize_matches_pillow_opencv_pytorch_and_onnx() {
    for (case, description, expected) in
        read_cases(include_bytes!("../../fixtures/resize.safetensors"))
    {
        let [height, width] = parse_pair(&description["source"]);
        let resize: Resize = serde_json::from_value(description["options"].clone()).unwrap();
        // PyTorch and OpenCV compute coordinates in f32, which costs them a few thousandths of an intensity.
        let (dtype, tolerance) =
            if description["bytes"] == true { (DType::U8, 1.0) } else { (DType::F32, 5e-3) };
        for (name, device) in sample_devices(DType::F32) {
            let actual = super::run(
                &generate_noise([1, 1, height, width]),
                &resize,
                dtype,
                View::Uploaded,
                device,
            );
            actual.assert_close(&expected, tolerance, (name, &case, &description));
            if dtype == DType::U8 {
                // OpenCV's fixed-point arithmetic is often 1 from the exact result, but truncation
                // would change half of the values.
                let is_opencv = resize.options.like == Convention::OpenCv;
                let max_share = if is_opencv { 0.25 } else { 0.05 };
                actual.assert_mostly_equal(&expected, max_share, (name, &case, &description));
            }
        }
    }
}
