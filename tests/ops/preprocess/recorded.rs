//! Every device against the recorded outputs of timm and transformers.

use burn_imgproc::prelude::*;
use serde_json::Value;

use super::inputs::upload;
use crate::support::recorded::{generate_noise, parse_pair, read_cases};
use crate::support::{Host, devices};

#[test]
fn preprocess_matches_python_processors() {
    for (case, description, expected) in
        read_cases(include_bytes!("../../fixtures/preprocess.safetensors"))
    {
        let frames = description["frames"].as_array().unwrap().iter().map(parse_pair);
        let frames: Vec<_> =
            frames.map(|[height, width]| generate_noise([1, 3, height, width])).collect();
        let preprocess = match &description["config"] {
            Value::Null => Preprocess::letterbox(parse_pair(&description["size"])),
            config => Preprocess::from_config(&config.to_string()).expect(&case),
        };
        let intensity =
            preprocess.options.scale / preprocess.options.std.into_iter().fold(f64::MAX, f64::min);
        let step = description["step"].as_u64().unwrap() as usize;

        for (name, device) in devices() {
            let batch = preprocess.forward(upload(&frames, device));
            let mask_sums: Vec<usize> = batch
                .pixel_mask()
                .int()
                .sum_dims(&[1, 2])
                .into_data()
                .iter::<i32>()
                .map(|n| n as usize)
                .collect();
            if let Some(expected_sums) = description.get("mask_sums") {
                assert_eq!(Value::from(mask_sums), *expected_sums, "{name}: {case}");
            }
            let actual = Host::download(batch.images);
            assert_eq!(actual.shape[2..], parse_pair(&description["size"]), "{name}: {case}");
            let sampled = Host::from_fn(expected.shape, |[n, c, y, x]| {
                actual.get([n, c, y * step, x * step])
            });
            sampled.assert_close(&expected, 1.001 * intensity, (name, &case));

            let mismatch_count = sampled
                .values
                .iter()
                .zip(&expected.values)
                .filter(|(a, b)| (*a - *b).abs() > intensity / 100.0)
                .count();
            // OpenCV's fixed point is often an intensity off the exact actual. Pillow's hardly ever is.
            assert!(
                description["config"].is_null() || mismatch_count * 200 < expected.values.len(),
                "{name}: {case}: {mismatch_count} differ"
            );
        }
    }
}
