//! Reads the architecture and the labels from transformers' `config.json`.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;
use serde_json::{Value, json};

use crate::error::{BoxedError, Error};
use crate::files::read_text;
use crate::resnet::Depth;

/// A bound on each size in a config, far above those of published models.
const MAX_SIZE: usize = 1 << 14;

/// The keys of a config that affect inference. The defaults are those of transformers.
#[derive(Deserialize)]
#[serde(default)]
pub(super) struct DetrConfig {
    pub d_model: usize,
    pub encoder_layers: usize,
    pub encoder_attention_heads: usize,
    pub encoder_ffn_dim: usize,
    pub decoder_layers: usize,
    pub decoder_attention_heads: usize,
    pub decoder_ffn_dim: usize,
    pub num_queries: usize,
    id2label: BTreeMap<usize, String>,
}

impl Default for DetrConfig {
    fn default() -> Self {
        Self {
            d_model: 256,
            encoder_layers: 6,
            encoder_attention_heads: 8,
            encoder_ffn_dim: 2048,
            decoder_layers: 6,
            decoder_attention_heads: 8,
            decoder_ffn_dim: 2048,
            num_queries: 100,
            id2label: [0, 1].map(|class| (class, format!("LABEL_{class}"))).into(),
        }
    }
}

impl DetrConfig {
    /// The only supported backbone.
    pub const BACKBONE_DEPTH: Depth = Depth::ResNet50;

    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&read_text(path)?).map_err(|error| Error::file(path, error))
    }

    /// The number of classes without the background.
    pub fn class_count(&self) -> usize {
        self.id2label.len()
    }

    /// One label for each class.
    pub fn into_labels(self) -> Vec<String> {
        self.id2label.into_values().collect()
    }

    fn parse(json: &str) -> Result<Self, BoxedError> {
        let value: Value = serde_json::from_str(json)?;
        validate_architecture(&value)?;
        let config: Self = serde_json::from_value(value)?;
        let sizes = [
            ("d_model", config.d_model),
            ("encoder_layers", config.encoder_layers),
            ("encoder_ffn_dim", config.encoder_ffn_dim),
            ("decoder_layers", config.decoder_layers),
            ("decoder_ffn_dim", config.decoder_ffn_dim),
            ("num_queries", config.num_queries),
        ];
        if let Some((key, size)) = sizes.iter().find(|(_, size)| !(1..=MAX_SIZE).contains(size)) {
            return Err(format!("`{key}` is {size}; expected 1 to {MAX_SIZE}").into());
        }
        let (width, class_count) = (config.d_model, config.class_count());
        let divisors = [4, config.encoder_attention_heads, config.decoder_attention_heads];
        if let Some(divisor) = divisors.iter().find(|&&divisor| !width.is_multiple_of(divisor)) {
            let expected = "a multiple of 4 and of the attention head counts";
            return Err(format!("`d_model` is {width}; expected {expected}, here {divisor}").into());
        }
        if !(1..=MAX_SIZE).contains(&class_count)
            || !config.id2label.keys().copied().eq(0..class_count)
        {
            let expected = format!("1 to {MAX_SIZE}, with consecutive keys from 0");
            return Err(format!("`id2label` has {class_count} entries; expected {expected}").into());
        }
        Ok(config)
    }
}

/// Rejects a config of another network. A key that is absent or null has the supported value.
fn validate_architecture(config: &Value) -> Result<(), BoxedError> {
    if config["model_type"] != "detr" {
        return Err(format!("`model_type` is {}; expected \"detr\"", config["model_type"]).into());
    }
    for (pointer, expected) in [
        ("/architectures/0", json!("DetrForObjectDetection")),
        ("/activation_function", json!("relu")),
        ("/position_embedding_type", json!("sine")),
        ("/dilation", json!(false)),
        ("/num_channels", json!(3)),
        ("/use_timm_backbone", json!(true)),
        ("/backbone", json!(DetrConfig::BACKBONE_DEPTH)),
        ("/backbone_config/model_type", json!("timm_backbone")),
        ("/backbone_config/backbone", json!(DetrConfig::BACKBONE_DEPTH)),
        ("/backbone_config/output_stride", json!(32)),
        ("/backbone_kwargs/output_stride", json!(32)),
    ] {
        let actual = config.pointer(pointer).filter(|actual| !actual.is_null());
        if let Some(actual) = actual.filter(|&actual| *actual != expected) {
            let key = pointer[1..].replace('/', ".");
            return Err(format!("`{key}` is {actual}; expected {expected}").into());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_with(overrides: Value) -> Result<DetrConfig, BoxedError> {
        let mut config = json!({"model_type": "detr", "backbone": null});
        config.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
        DetrConfig::parse(&config.to_string())
    }

    #[test]
    fn parse_orders_labels_by_class_index() {
        let labels: Value = (0..12).map(|class| (class.to_string(), format!("c{class}"))).collect();
        let labels = parse_with(json!({"id2label": labels})).unwrap().into_labels();
        assert_eq!([&labels[2], &labels[11]], ["c2", "c11"]);
    }

    #[test]
    fn parse_rejects_other_networks_by_key() {
        for (overrides, key) in [
            (json!({"model_type": "yolos"}), "`model_type`"),
            (json!({"dilation": true}), "`dilation`"),
            (json!({"backbone_config": {"backbone": "resnet101"}}), "`backbone_config.backbone`"),
            (json!({"encoder_attention_heads": 0}), "`d_model`"),
            (json!({"num_queries": 1 << 30}), "`num_queries`"),
            (json!({"id2label": {"1": "cat"}}), "`id2label`"),
        ] {
            let error = parse_with(overrides).err().unwrap().to_string();
            assert!(error.starts_with(key), "{error}");
        }
    }
}
