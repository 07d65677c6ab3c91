use image::{Rgba, RgbaImage};
use safetensors::Dtype;

use crate::support::{TestDirectory, list_devices};

const DETR_CONFIG: &str =
    r#"{"image_processor_type": "DetrImageProcessor", "size": 16, "do_normalize": false}"#;

#[test]
fn preprocess_pads_mixed_sizes_and_composites_alpha_over_white() {
    let directory = TestDirectory::new();
    RgbaImage::from_pixel(8, 8, Rgba([0, 255, 0, 51]))
        .save(directory.path("translucent.png"))
        .unwrap();
    // The encoding that Windows PowerShell writes.
    let utf16: Vec<u8> =
        format!("\u{feff}{DETR_CONFIG}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    directory.write("config.json", utf16);
    for device in list_devices() {
        directory.run(&format!("preprocess translucent.png rotated.jpg --config config.json --output out.safetensors --device {device}"));
        let batch = directory.read_tensor("out.safetensors", "output");
        assert_eq!((batch.dtype, &batch.shape[..]), (Dtype::F32, &[2, 3, 16, 24][..]));
        let values = batch.values::<f32>();
        for (index, expected) in [(0, 0.8), (16 * 24, 1.0), (16, 0.0)] {
            assert!((values[index] - expected).abs() < 1e-6, "{device}: {}", values[index]);
        }
        let mask = directory.read_tensor("out.safetensors", "pixel_mask").bytes;
        assert_eq!(mask.iter().filter(|&&inside| inside == 1).count(), 16 * 16 + 16 * 24);
    }
}

#[test]
fn preprocess_writes_other_tensors_of_processor_in_directory() {
    let directory = TestDirectory::new();
    RgbaImage::new(12, 8).save(directory.path("wide.png")).unwrap();
    RgbaImage::new(4, 8).save(directory.path("tall.png")).unwrap();
    for (model_type, config, expected_dtype, expected_shape, other_tensors) in [
        (
            "qwen2_5_vl",
            r#"{"patch_size": 2, "min_pixels": 1}"#,
            Dtype::F32,
            &[32, 24][..],
            &[("image_grid_thw", &[1, 4, 6, 1, 4, 2][..])][..],
        ),
        (
            "siglip2",
            r#"{"patch_size": 4, "max_num_patches": 7, "do_resize": false}"#,
            Dtype::F32,
            &[2, 7, 48],
            &[
                ("spatial_shapes", &[2, 3, 2, 1]),
                ("pixel_attention_mask", &[1, 1, 1, 1, 1, 1, 0, 1, 1, 0, 0, 0, 0, 0]),
            ],
        ),
        (
            "sam",
            r#"{"size": {"longest_edge": 6}, "pad_size": 6}"#,
            Dtype::F32,
            &[2, 3, 6, 6],
            &[("original_sizes", &[8, 12, 8, 4]), ("reshaped_input_sizes", &[4, 6, 6, 3])],
        ),
        ("layoutlmv2", r#"{"size": 5}"#, Dtype::U8, &[2, 3, 5, 5], &[]),
    ] {
        directory.write("config.json", format!(r#"{{"model_type": "{model_type}"}}"#));
        directory.write("preprocessor_config.json", config);
        directory
            .run("preprocess wide.png tall.png --config . --output out.safetensors --device cpu");
        let output = directory.read_tensor("out.safetensors", "output");
        assert_eq!((output.dtype, &output.shape[..]), (expected_dtype, expected_shape));
        for (name, expected) in other_tensors {
            assert_eq!(&directory.read_tensor("out.safetensors", name).values::<i64>(), expected);
        }
    }
}

#[test]
fn preprocess_uses_timm_test_size_on_request() {
    let directory = TestDirectory::new();
    let config = r#"{"pretrained_cfg": {"input_size": [3, 8, 8], "test_input_size": [3, 9, 12]}}"#;
    directory.write("config.json", config);
    for (flag, expected) in [("", [1, 3, 8, 8]), (" --test-size", [1, 3, 9, 12])] {
        directory.run(&format!(
            "preprocess plain.png --config . --output out.safetensors --device cpu{flag}"
        ));
        assert_eq!(directory.read_tensor("out.safetensors", "output").shape, expected);
    }
}

#[test]
fn preprocess_writes_nothing_for_invalid_image_or_config() {
    let directory = TestDirectory::new();
    let command = "preprocess plain.png missing.png --config config.json --output out.safetensors";
    directory.write("config.json", DETR_CONFIG);
    directory.assert_fails(command, 1, "cannot read missing.png");
    directory.write("config.json", r#"{"size": 8, "do_flip_channel_order": true}"#);
    directory.assert_fails(command, 1, "do_flip_channel_order");
    assert!(!directory.path("out.safetensors").exists());
}
