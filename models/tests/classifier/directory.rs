use std::fs;

use burn::tensor::{DType, Device};
use burn_imgproc_models::Classifier;
use serde_json::{Value, json};

use crate::support::{WEIGHTS, create_config, format_error_chain};

fn load_classifier(config: &str) -> Result<Classifier, String> {
    let directory = tempfile::tempdir().unwrap();
    fs::write(directory.path().join("config.json"), config).unwrap();
    fs::write(directory.path().join("model.safetensors"), &*WEIGHTS).unwrap();
    Classifier::load(directory.path().to_str().unwrap(), DType::F32, &Device::flex())
        .map_err(|error| format_error_chain(&error))
}

#[track_caller]
fn assert_labels(overrides: Value, expected: [&str; 3]) {
    assert_eq!(load_classifier(&create_config(overrides)).unwrap().labels, expected);
}

#[test]
fn load_accepts_model_args_that_keep_the_network() {
    let model_args = json!({
        "global_pool": "fast", "drop_rate": 0.2, "drop_path_rate": 0.1, "zero_init_last": false,
        "in_chans": 3, "output_stride": 32, "layers": [2, 2, 2, 2], "aa_layer": null,
    });
    for overrides in [
        json!({}),
        json!({"model_args": model_args}),
        json!({"model_args": {"num_classes": 3}, "num_classes": 1000}),
        json!({"architecture": "resnet18.a1_in1k"}),
        json!({"num_classes": null, "pretrained_cfg": {"num_classes": 3, "test_pool_size": [9, 9]}}),
        // The keys that transformers' `TimmWrapperModel` adds.
        json!({"model_args": null, "model_type": "timm_wrapper", "do_pooling": true}),
    ] {
        assert_labels(overrides, ["class 0", "class 1", "class 2"]);
    }
}

#[test]
fn load_rejects_another_network_by_key() {
    for (overrides, expected) in [
        (json!({"model_args": {"global_pool": "max"}}), "`global_pool` is \"max\""),
        (json!({"model_args": {}, "global_pool": "avgmax"}), "`global_pool` is \"avgmax\""),
        (json!({"model_args": {"output_stride": 16}}), "`output_stride` is 16"),
        (json!({"model_args": {"act_layer": "silu"}}), "`act_layer` is \"silu\""),
        (json!({"model_args": {"layers": [3, 4, 6, 3]}}), "`layers` is [3,4,6,3]"),
        (json!({"model_args": {"aa_layer": "blur"}}), "`aa_layer` in `model_args`"),
        (json!({"architecture": "resnet18d"}), "`architecture` is \"resnet18d\""),
        (json!({"num_classes": 0}), "`num_classes` is 0"),
        (json!({"pretrained_cfg": {"label_offset": 1}}), "`label_offset` is 1"),
        (json!({"label_names": {"cat": "0"}}), "`label_names` has the key \"cat\""),
    ] {
        let message = load_classifier(&create_config(overrides)).map(drop).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn load_reads_label_names_as_list_or_map() {
    assert_labels(json!({"label_names": ["ant", "bee", "cat"]}), ["ant", "bee", "cat"]);
    let names = json!({"2": "cat", "0": "ant", "1": "bee"});
    assert_labels(json!({"label_names": names}), ["ant", "bee", "cat"]);
    let sparse_names = json!({"0": "ant", "2": "cat", "10": "dog"});
    assert_labels(json!({"label_names": sparse_names}), ["ant", "<unmapped:1>", "cat"]);
    assert_labels(json!({"label_names": ["ant", "bee"]}), ["ant", "bee", "<unmapped:2>"]);
}

#[test]
fn load_prefers_top_level_labels_to_those_in_pretrained_cfg() {
    let nested = json!({"label_names": ["ant", "bee", "cat"]});
    assert_labels(json!({"pretrained_cfg": nested}), ["ant", "bee", "cat"]);
    assert_labels(
        json!({"pretrained_cfg": nested, "label_names": ["x", "y", "z"]}),
        ["x", "y", "z"],
    );
}

#[test]
fn load_prefers_label_descriptions_to_names() {
    let names = json!(["n1", "n2", "n3"]);
    let descriptions = json!({"n3": "cat", "n1": "ant", "n2": "bee"});
    for overrides in [
        json!({"label_names": names, "label_descriptions": descriptions}),
        json!({"label_names": names, "pretrained_cfg": {"label_descriptions": descriptions}}),
    ] {
        assert_labels(overrides, ["ant", "bee", "cat"]);
    }
}

#[test]
fn load_reads_config_without_pretrained_cfg() {
    let config = json!({
        "architecture": "resnet18", "num_classes": 3, "input_size": [3, 64, 64],
        "labels": ["ant", "bee", "cat"],
    });
    assert_eq!(load_classifier(&config.to_string()).unwrap().labels, ["ant", "bee", "cat"]);
}

#[test]
#[cfg(not(feature = "hub"))]
fn load_of_hub_name_without_hub_feature_names_the_feature() {
    let error = Classifier::load("owner/name", DType::F32, &Device::flex()).map(drop).unwrap_err();
    assert!(error.to_string().contains("Cargo feature `hub`"), "{error}");
}
