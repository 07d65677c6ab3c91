use std::error::Error;
use std::sync::LazyLock;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Value, json};

pub const CLASS_COUNT: usize = 3;

/// An f16 ResNet-18 with timm's tensor names and `CLASS_COUNT` classes. All weights are zero.
pub static WEIGHTS: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let mut shapes = vec![
        ("fc.weight".to_owned(), vec![CLASS_COUNT, 512]),
        ("fc.bias".to_owned(), vec![CLASS_COUNT]),
    ];
    let mut add_layer = |conv: String, norm: String, [input, output, side]: [usize; 3]| {
        shapes.push((format!("{conv}.weight"), vec![output, input, side, side]));
        for parameter in ["weight", "bias", "running_mean", "running_var"] {
            shapes.push((format!("{norm}.{parameter}"), vec![output]));
        }
    };
    add_layer("conv1".into(), "bn1".into(), [3, 64, 7]);
    for (stage, block) in (1..=4).flat_map(|stage| [(stage, 0), (stage, 1)]) {
        let get_path = |layer: &str| format!("layer{stage}.{block}.{layer}");
        let width = 32 << stage;
        let input = if stage > 1 && block == 0 { width / 2 } else { width };
        add_layer(get_path("conv1"), get_path("bn1"), [input, width, 3]);
        add_layer(get_path("conv2"), get_path("bn2"), [width, width, 3]);
        if input != width {
            add_layer(get_path("downsample.0"), get_path("downsample.1"), [input, width, 1]);
        }
    }
    let zeros = vec![0; 512 * 512 * 9 * 2];
    let tensors = shapes.into_iter().map(|(name, shape)| {
        let bytes = &zeros[..2 * shape.iter().product::<usize>()];
        (name, TensorView::new(Dtype::F16, shape, bytes).unwrap())
    });
    safetensors::serialize(tensors, None).unwrap()
});

/// Returns a config with the keys that timm 1.1 saves for a fine-tuned ResNet-18. The top-level
/// keys of `overrides` replace or extend them.
pub fn create_config(overrides: Value) -> String {
    let mut config = json!({
        "architecture": "resnet18",
        "num_classes": CLASS_COUNT,
        "num_features": 512,
        "global_pool": "avg",
        "model_args": {"global_pool": "avg"},
        "pretrained_cfg": {
            "tag": "a1_in1k",
            "custom_load": false,
            "input_size": [3, 224, 224],
            "test_input_size": [3, 288, 288],
            "fixed_input_size": false,
            "interpolation": "bicubic",
            "crop_pct": 0.95,
            "test_crop_pct": 1.0,
            "crop_mode": "center",
            "mean": [0.485, 0.456, 0.406],
            "std": [0.229, 0.224, 0.225],
            "num_classes": CLASS_COUNT,
            "pool_size": [7, 7],
            "first_conv": "conv1",
            "classifier": "fc",
            "license": "apache-2.0",
        },
    });
    config.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
    config.to_string()
}

/// Joins the messages of `error` and its sources.
pub fn format_error_chain(error: &dyn Error) -> String {
    match error.source() {
        Some(source) => format!("{error}: {}", format_error_chain(source)),
        None => error.to_string(),
    }
}
