//! Every device against the recorded outputs of OpenCV.

use burn::tensor::DType;
use burn_imgproc::prelude::*;

use crate::support::recorded::{generate_noise, read_cases};
use crate::support::{View, sample_devices};

#[test]
fn morphology_equals_opencv() {
    for (case, description, expected) in
        read_cases(include_bytes!("../../fixtures/morph.safetensors"))
    {
        let morph: Morph = serde_json::from_value(description).unwrap();
        for (name, device) in sample_devices(DType::F32) {
            super::run_morph(
                &generate_noise(expected.shape),
                &morph,
                DType::U8,
                View::Uploaded,
                device,
            )
            .assert_close(&expected, 0.0, (name, &case, &morph));
        }
    }
}
