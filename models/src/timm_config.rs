//! Reads the architecture and the labels from timm's `config.json`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use burn_imgproc::Preprocess;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::error::{BoxedError, Error};
use crate::files::read_text;
use crate::resnet::Depth;

/// ImageNet-1k's class names, as in the config of `microsoft/resnet-50` (Apache-2.0).
const IMAGENET_LABELS: &str = include_str!("imagenet.txt");
const IMAGENET_CLASS_COUNT: usize = 1000;

/// Fifty times the class count of ImageNet-21k.
const MAX_CLASS_COUNT: usize = 1 << 20;

/// The `model_args` that do not affect inference: regularization, initialization, and the
/// factory arguments that timm ignores in a config.
const IGNORED_MODEL_ARGS: &[&str] = &[
    "cache_dir",
    "checkpoint_path",
    "device",
    "drop_block_rate",
    "drop_path_rate",
    "drop_rate",
    "dtype",
    "exportable",
    "feature_cfg",
    "kwargs_filter",
    "model_cfg",
    "model_cls",
    "model_name",
    "no_jit",
    "pretrained",
    "pretrained_cfg",
    "pretrained_cfg_overlay",
    "pretrained_filter_fn",
    "pretrained_model_args",
    "pretrained_strict",
    "pruned",
    "scriptable",
    "variant",
    "zero_init_last",
];

/// A validated config of a supported ResNet.
pub(crate) struct TimmConfig {
    pub depth: Depth,
    /// One label for each class.
    pub labels: Vec<String>,
    pub preprocess: Preprocess,
}

impl TimmConfig {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&read_text(path)?).map_err(|error| Error::file(path, error))
    }

    fn parse(json: &str) -> Result<Self, BoxedError> {
        let config: RawConfig = serde_json::from_str(json)
            .map_err(|error| format!("expected the config of a timm model: {error}"))?;
        let depth = parse_architecture(&config.architecture)?;
        let mut model_args = config.model_args.unwrap_or_default();
        if let Some(global_pool) = config.global_pool {
            model_args.entry("global_pool").or_insert(global_pool);
        }
        let mut classes = config.classes.or(config.pretrained_cfg.unwrap_or_default());
        if let Some(class_count) = model_args.remove("num_classes").filter(|count| !count.is_null())
        {
            classes.num_classes = serde_json::from_value(class_count)
                .map_err(|error| format!("invalid `num_classes` in `model_args`: {error}"))?;
        }
        validate_model_args(&model_args, depth)?;
        Ok(Self {
            depth,
            labels: classes.into_labels()?,
            preprocess: Preprocess::from_config(json)?,
        })
    }
}

/// The keys of `config.json` that describe the network.
#[derive(Deserialize)]
struct RawConfig {
    architecture: String,
    global_pool: Option<Value>,
    model_args: Option<Map<String, Value>>,
    pretrained_cfg: Option<ClassConfig>,
    #[serde(flatten)]
    classes: ClassConfig,
}

/// The keys that describe the classes. Each is at the top level or in `pretrained_cfg`.
#[derive(Default, Deserialize)]
struct ClassConfig {
    num_classes: Option<usize>,
    label_names: Option<LabelNames>,
    /// The deprecated name of `label_names`.
    labels: Option<LabelNames>,
    label_descriptions: Option<HashMap<String, String>>,
    label_offset: Option<usize>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`label_names` must be a list of names or a map from index to name")]
enum LabelNames {
    List(Vec<String>),
    /// May omit indices.
    Map(BTreeMap<String, String>),
}

impl LabelNames {
    fn into_index_map(self) -> Result<HashMap<usize, String>, String> {
        let parse_entry = |(key, name): (String, String)| match key.parse() {
            Ok(index) => Ok((index, name)),
            Err(_) => Err(format!("`label_names` has the key {key:?}; expected a class index")),
        };
        match self {
            Self::List(names) => Ok(names.into_iter().enumerate().collect()),
            Self::Map(names) => names.into_iter().map(parse_entry).collect(),
        }
    }
}

impl ClassConfig {
    /// Takes each missing key from `fallback`.
    fn or(self, fallback: Self) -> Self {
        Self {
            num_classes: self.num_classes.or(fallback.num_classes),
            label_names: self.label_names.or(fallback.label_names),
            labels: self.labels.or(fallback.labels),
            label_descriptions: self.label_descriptions.or(fallback.label_descriptions),
            label_offset: self.label_offset.or(fallback.label_offset),
        }
    }

    /// Returns the label that timm's `DatasetInfoLabelMapper` gives each class by default: the
    /// description of its name if there is one, and otherwise the name.
    fn into_labels(self) -> Result<Vec<String>, String> {
        let class_count = self.num_classes.unwrap_or(IMAGENET_CLASS_COUNT);
        if !(1..=MAX_CLASS_COUNT).contains(&class_count) {
            return Err(format!("`num_classes` is {class_count}; expected 1 to {MAX_CLASS_COUNT}"));
        }
        if let Some(offset @ 1..) = self.label_offset {
            return Err(format!("`label_offset` is {offset}; only 0 is supported"));
        }
        let names = self.label_names.or(self.labels).map(LabelNames::into_index_map).transpose()?;
        let Some(names) = names.filter(|names| !names.is_empty()) else {
            return Ok(match class_count {
                IMAGENET_CLASS_COUNT => IMAGENET_LABELS.lines().map(Into::into).collect(),
                _ => (0..class_count).map(|index| format!("class {index}")).collect(),
            });
        };
        let descriptions = self.label_descriptions.unwrap_or_default();
        let get_label = |index| match names.get(&index) {
            Some(name) => descriptions.get(name).unwrap_or(name).clone(),
            None => format!("<unmapped:{index}>"),
        };
        Ok((0..class_count).map(get_label).collect())
    }
}

/// Parses a name such as `resnet18`, with an optional tag such as `.a1_in1k`.
fn parse_architecture(architecture: &str) -> Result<Depth, String> {
    serde_json::from_value(architecture.split('.').next().into())
        .map_err(|_| format!("`architecture` is {architecture:?}; expected resnet18 or resnet50"))
}

/// Rejects each argument of timm's `ResNet` that selects a network other than ours. Some, such as
/// `output_stride` and `act_layer`, change the logits without changing the shape of any weight.
fn validate_model_args(model_args: &Map<String, Value>, depth: Depth) -> Result<(), String> {
    let supported_values = json!({
        "act_layer": ["relu"],
        "avg_down": [false],
        "base_width": [64],
        "block_args": [{}],
        "block_reduce_first": [1],
        "cardinality": [1],
        "channels": [[64, 128, 256, 512]],
        "down_kernel_size": [1],
        "features_only": [false],
        "global_pool": ["avg", "fast", "fastavg"],
        "in_chans": [3],
        "layers": [depth.block_counts()],
        "norm_layer": ["batchnorm", "batchnorm2d"],
        "output_stride": [32],
        "replace_stem_pool": [false],
        "stem_type": [""],
        "stem_width": [64],
    });
    for (key, value) in model_args {
        if value.is_null() || IGNORED_MODEL_ARGS.contains(&key.as_str()) {
            continue;
        }
        match &supported_values[key] {
            Value::Array(values) if values.contains(value) => {}
            Value::Null => return Err(format!("`{key}` in `model_args` is not supported")),
            values => return Err(format!("`{key}` is {value}; expected one of {values}")),
        }
    }
    Ok(())
}
