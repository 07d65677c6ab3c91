//! `Preprocess::from_config`. Parsing does not depend on the device, so these tests use the CPU.

use burn::tensor::Device;
use burn_imgproc::prelude::*;
use burn_imgproc::{Canvas, Target};
use safetensors::SafeTensors;
use serde_json::{Value, json};

const PROCESSOR_NAMES: [&str; 7] = ["ViT", "Siglip", "DeiT", "ConvNext", "CLIP", "Bit", "Detr"];

#[track_caller]
fn parse_config(config: &Value) -> Preprocess {
    Preprocess::from_config(&config.to_string()).unwrap_or_else(|error| panic!("{config}: {error}"))
}

fn merge_objects(base: &Value, overrides: Value) -> Value {
    let entries = [base, &overrides].map(|object| object.as_object().unwrap().clone());
    entries.into_iter().flatten().collect()
}

/// The fixture comes from `tests/fixtures/configs.py`.
#[test]
fn from_config_matches_transformers_for_each_processor_and_key() {
    let bytes = include_bytes!("../fixtures/configs.safetensors");
    let tensors = SafeTensors::deserialize(bytes).unwrap();
    let configs = SafeTensors::read_metadata(bytes).unwrap().1.metadata().clone().unwrap();
    assert_eq!(configs.len(), tensors.len() - 1);
    let frame = tensors.tensor("frame").unwrap();
    let frame = (frame.data(), [frame.shape()[0], frame.shape()[1]]);
    let frames = Frames::upload([frame], &Device::flex()).unwrap();

    let (mut value_count, mut inexact_count) = (0, 0);
    for (name, config) in configs {
        let preprocess = parse_config(&serde_json::from_str(&config).unwrap());
        let actual = preprocess.try_forward(frames.clone()).expect(&config).images;
        let expected = tensors.tensor(&name).unwrap();
        assert_eq!(actual.dims(), expected.shape(), "{config}");

        let min_std = preprocess.options.std.into_iter().fold(f64::MAX, f64::min);
        let intensity_step = (preprocess.options.scale / min_std) as f32;
        let expected = expected.data().as_chunks().0.iter().map(|&bytes| f32::from_le_bytes(bytes));
        for (actual, expected) in actual.into_data().iter::<f32>().zip(expected) {
            let step_count = (actual - expected).abs() / intensity_step;
            assert!(step_count < 1.001, "{config}: {actual}, expected {expected}");
            value_count += 1;
            inexact_count += usize::from(step_count > 0.01);
        }
    }
    assert!(inexact_count * 100 < value_count, "{inexact_count} of {value_count} values differ");
}

#[test]
fn from_config_ignores_keys_that_the_python_class_ignores() {
    for name in PROCESSOR_NAMES {
        let plain = json!({"image_processor_type": format!("{name}ImageProcessor"), "size": 16});
        for overrides in [
            json!({"image_processor_type": format!("{name}ImageProcessorFast"), "device": null}),
            json!({"data_format": "channels_first", "return_tensors": "pt"}),
            json!({"auto_map": {"AutoProcessor": "example.Processor"}, "image_seq_length": 5}),
            json!({"disable_grouping": true, "do_reduce_labels": true, "architecture": "custom"}),
        ] {
            assert_eq!(parse_config(&merge_objects(&plain, overrides)), parse_config(&plain));
        }
        let nested = json!({"image_processor": plain, "processor_class": "Processor", "size": 9});
        assert_eq!(parse_config(&nested), parse_config(&plain));
    }
    let untyped = json!({"size": 16, "data_format": "channels_first", "image_seq_length": 5});
    assert_eq!(parse_config(&untyped), parse_config(&json!({"size": 16})));
}

#[test]
fn from_config_accepts_equivalent_spellings_of_a_value() {
    let null_fields = json!({"height": 4, "width": 6, "shortest_edge": null, "max_pixels": null});
    for (config, expected) in [
        (json!({"size": 8, "resample": 3.0}), json!({"size": 8, "resample": 3})),
        (json!({"size": 8.0}), json!({"size": 8})),
        (json!({"size": {"height": 4.0, "width": 6.0}}), json!({"size": [4, 6]})),
        (json!({"size": null_fields}), json!({"size": [4, 6]})),
        (json!({"input_size": [3.0, 8.0, 8.0]}), json!({"input_size": [3, 8, 8]})),
        (json!({"pretrained_cfg": {"mean": [0.5]}}), json!({"pretrained_cfg": {"mean": 0.5}})),
        (
            json!({"pretrained_cfg": {"crop_pct": 0, "crop_mode": "", "interpolation": ""}}),
            json!({"pretrained_cfg": {}}),
        ),
    ] {
        assert_eq!(parse_config(&config), parse_config(&expected), "{config}");
    }
    let saved_on_windows = Preprocess::from_config("\u{feff}{\r\n\"size\": 224\r\n}\r\n").unwrap();
    assert_eq!(saved_on_windows, parse_config(&json!({"size": 224})));
}

#[test]
fn from_config_reads_integer_size_of_siglip_as_shortest_edge() {
    let config = json!({"image_processor_type": "SiglipImageProcessor", "size": 224});
    assert_eq!(parse_config(&config).options.resize.target, Target::Shortest(224));
}

#[test]
fn from_config_reads_feature_extractor_names_as_image_processors() {
    for name in ["Beit", "Donut", "DPT", "GLPN", "MobileViT", "OwlViT", "Segformer", "Yolos"] {
        let older = json!({"feature_extractor_type": format!("{name}FeatureExtractor")});
        let newer = json!({"image_processor_type": format!("{name}ImageProcessor")});
        assert_eq!(parse_config(&older), parse_config(&newer));
    }
}

#[test]
fn from_config_ignores_timm_metadata() {
    let plain = json!({"input_size": [3, 32, 32], "crop_pct": 0.9});
    let metadata = json!({
        "test_input_size": [3, 64, 64], "test_crop_pct": 1.0, "test_pool_size": [2, 2],
        "label_names": {"0": "n1"}, "label_descriptions": {"n1": "cat"}, "notes": ["text"],
    });
    let config = json!({
        "model_args": {"global_pool": "avg"},
        "pretrained_cfg": merge_objects(&plain, metadata),
    });
    assert_eq!(parse_config(&config), parse_config(&plain));
}

#[test]
fn from_config_applies_timm_img_size_only_to_fixed_input_size() {
    for (fixed_input_size, model_args, expected_side) in [
        (true, json!({"img_size": 384}), 384),
        (true, json!({"img_size": [96, 96], "in_chans": 3}), 96),
        (false, json!({"img_size": 384}), 224),
        (true, json!({"img_size": 384, "dynamic_img_size": true}), 224),
        (true, json!({"img_size": 384, "strict_img_size": false}), 224),
    ] {
        let pretrained_cfg = json!({"fixed_input_size": fixed_input_size});
        let config = json!({"model_args": model_args, "pretrained_cfg": pretrained_cfg});
        let expected = Canvas::Crop([expected_side; 2]);
        assert_eq!(parse_config(&config).options.canvas, expected, "{config}");
    }
}

#[test]
fn from_config_rejects_unsupported_setting_by_key() {
    let convnext = r#"{"image_processor_type": "ConvNextImageProcessor", "size": 224,
        "do_center_crop": true, "crop_size": 201}"#;
    let cases = [
        (r#"{"size": 224, "do_flip_channel_order": true}"#, "`do_flip_channel_order`"),
        (r#"{"size": 224, "resample": 5}"#, "`resample`"),
        (r#"{"size": 224, "resample": 2.5}"#, "`resample`"),
        (r#"{"size": 224, "do_rescale": "false"}"#, "`do_rescale`"),
        (r#"{"size": {"longest_edge": 224}}"#, "`size`"),
        (r#"{"size": {"height": 2, "width": 2, "shortest_edge": 2}}"#, "`size`"),
        (r#"{"size": {"shortest_edge": 2, "max_pixels": 9}}"#, "`size`"),
        (r#"{"size": 224, "image_mean": [0.5, 0.5]}"#, "`image_mean`"),
        (r#"{"size": 9, "do_center_crop": true, "do_pad": true, "pad_size": 256}"#, "`pad_size`"),
        (convnext, "`crop_size`"),
        (r#"{"image_processor_type": "Gemma3", "do_pan_and_scan": true}"#, "`do_pan_and_scan`"),
        (r#"{"image_processor_type": "Donut", "resample": 3}"#, "`resample`"),
        (r#"{"image_processor_type": "NougatImageProcessor"}"#, "`image_processor_type`"),
        (r#"{"image_processor": {"image_processor_type": "Nougat"}}"#, "`image_processor_type`"),
        (r#"{"pretrained_cfg": {"crop_mode": "rrc"}}"#, "`crop_mode`"),
        (r#"{"pretrained_cfg": {"input_size": [1, 28, 28]}}"#, "`input_size`"),
        (r#"{"pretrained_cfg": {}, "model_args": {"in_chans": 1}}"#, "`in_chans`"),
        (r#"{"pretrained_cfg": {"crop_border_pixels": 2}}"#, "`crop_border_pixels`"),
        (r#"{"model_type": "vit"}"#, "`json`"),
        ("{}", "`json`"),
        ("[", "`json`"),
    ];
    for (json, argument) in cases {
        assert_eq!(Preprocess::from_config(json).unwrap_err().argument(), argument, "{json}");
    }
}
