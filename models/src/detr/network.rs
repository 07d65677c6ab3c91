//! The DETR network: a ResNet, a transformer, and the heads for classes and boxes.

use std::f32::consts::{FRAC_PI_2, TAU};
use std::path::Path;

use burn::nn::conv::{Conv2d, Conv2dConfig};
use burn::nn::{Embedding, EmbeddingConfig, LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::store::{FloatCastAdapter, ModuleAdapter, PyTorchToBurnAdapter};
use burn::tensor::DType;
use burn::tensor::activation::{relu, sigmoid};

use super::config::DetrConfig;
use super::transformer::{Tokens, TransformerLayer};
use crate::error::Error;
use crate::resnet::{Backbone, KEY_REMAPPINGS as RESNET_KEY_REMAPPINGS, ResNet};
use crate::weights::load_weights;
use burn_imgproc::extension::upload_constant;

/// Regular expressions that map transformers' tensor names to the field paths here, applied in order.
const KEY_REMAPPINGS: [(&str, &str); 13] = [
    (r"^model\.", ""),
    (r"^backbone\.(conv_encoder\.)?model\.", "backbone."),
    (r"^decoder\.layernorm\.", "decoder_norm."),
    (r"^(encoder|decoder|bbox_predictor)\.layers\.", "$1."),
    (r"\.self_attn\.", ".self_attention.heads."),
    (r"\.self_attn_layer_norm\.", ".self_attention.norm."),
    (r"\.encoder_attn\.", ".cross_attention.heads."),
    (r"\.encoder_attn_layer_norm\.", ".cross_attention.norm."),
    (r"\.q_proj\.", ".query."),
    (r"\.k_proj\.", ".key."),
    (r"\.v_proj\.", ".value."),
    (r"\.o(ut)?_proj\.", ".output."),
    (r"\.mlp\.", "."),
];

/// The ratio of the longest to the shortest wavelength of the position embedding.
const TEMPERATURE: f32 = 10_000.0;

/// DETR (detection transformer) with a ResNet-50 backbone. [`Detector::load`](crate::Detector::load)
/// creates it.
#[derive(Module, Debug)]
pub struct Detr {
    backbone: Backbone,
    input_projection: Conv2d,
    encoder: Vec<TransformerLayer>,
    query_position_embeddings: Embedding,
    decoder: Vec<TransformerLayer>,
    decoder_norm: LayerNorm,
    class_labels_classifier: Linear,
    bbox_predictor: Vec<Linear>,
}

impl Detr {
    /// Creates the network of `config` with the f32 weights from transformers' file at `path`.
    pub(super) fn load(config: &DetrConfig, path: &Path, device: &Device) -> Result<Self, Error> {
        let width = config.d_model;
        let create_layers = |count, hidden_width, head_count, is_decoder| {
            let create =
                || TransformerLayer::new([width, hidden_width], head_count, is_decoder, device);
            std::iter::repeat_with(create).take(count).collect()
        };
        let create_linear = |output_width| LinearConfig::new(width, output_width).init(device);
        let (backbone, channel_count) =
            ResNet::new(DetrConfig::BACKBONE_DEPTH, 1, device).into_backbone();
        let mut network = Self {
            backbone,
            input_projection: Conv2dConfig::new([channel_count, width], [1, 1]).init(device),
            encoder: create_layers(
                config.encoder_layers,
                config.encoder_ffn_dim,
                config.encoder_attention_heads,
                false,
            ),
            query_position_embeddings: EmbeddingConfig::new(config.num_queries, width).init(device),
            decoder: create_layers(
                config.decoder_layers,
                config.decoder_ffn_dim,
                config.decoder_attention_heads,
                true,
            ),
            decoder_norm: LayerNormConfig::new(width).init(device),
            class_labels_classifier: create_linear(config.class_count() + 1),
            bbox_predictor: [width, width, 4].map(create_linear).into(),
        };
        let remappings = KEY_REMAPPINGS.into_iter().chain(RESNET_KEY_REMAPPINGS);
        let adapter = PyTorchToBurnAdapter.chain(FloatCastAdapter::to(DType::F32));
        load_weights(&mut network, "DETR", path, remappings, adapter)?;
        Ok(network)
    }

    /// Folds the batch normalizations of the backbone, as [`ResNet::folded`] does.
    #[must_use]
    pub fn folded(self, dtype: DType) -> Self {
        Self { backbone: self.backbone.folded(dtype), ..self }
    }

    /// Computes the boxes `[N, Q, 4]` and the logits `[N, Q, classes + 1]` of normalized `images`
    /// `[N, 3, H, W]`, for [`Predictions::from_detr`](burn_imgproc::Predictions::from_detr).
    ///
    /// `pixel_mask` `[N, H, W]` is false on padding. The outputs are f32.
    pub fn forward(
        &self,
        images: Tensor<4>,
        pixel_mask: Tensor<3, Bool>,
    ) -> (Tensor<3>, Tensor<3>) {
        let features = self.input_projection.forward(self.backbone.forward(images));
        let [image_count, width, row_count, column_count] = features.dims();
        let mask = subsample_mask(pixel_mask, [row_count, column_count]);
        let tokens = Tokens {
            values: features.flatten::<3>(2, 3).swap_dims(1, 2),
            positions: embed_positions(mask.clone(), width).flatten(1, 2),
            padding: Some(mask.flatten::<2>(1, 2).equal_elem(0.0)),
        };
        let memory = self.encoder.iter().fold(tokens, |tokens, layer| layer.forward(tokens, None));

        let embeddings = self.query_position_embeddings.weight.val();
        let positions = embeddings.unsqueeze::<3>().repeat_dim(0, image_count);
        let queries = Tokens { values: positions.zeros_like(), positions, padding: None };
        let queries =
            self.decoder.iter().fold(queries, |tokens, layer| layer.forward(tokens, Some(&memory)));
        let objects = self.decoder_norm.forward(queries.values);

        let (first, others) = self.bbox_predictor.split_first().expect("the head has three layers");
        let boxes =
            others.iter().fold(first.forward(objects.clone()), |x, layer| layer.forward(relu(x)));
        (sigmoid(boxes), self.class_labels_classifier.forward(objects))
    }
}

/// `mask` as f32 of `size`, with PyTorch's nearest-neighbour rule.
fn subsample_mask(mask: Tensor<3, Bool>, size: [usize; 2]) -> Tensor<3> {
    [1, 2].into_iter().fold(mask.float().cast(DType::F32), |mask, axis| {
        let (input_len, len) = (mask.dims()[axis], size[axis - 1]);
        let indices: Vec<_> = (0..len).map(|index| (index * input_len / len) as i32).collect();
        let indices = upload_constant::<1, Int>(TensorData::new(indices, [len]), &mask.device());
        mask.select(axis, indices)
    })
}

/// The sine embedding `[N, h, w, width]` of each pixel's position within the part of its image where
/// `mask` is 1. The first half of the channels is for y, and the second for x.
fn embed_positions(mask: Tensor<3>, width: usize) -> Tensor<4> {
    let channel_count = width / 2;
    let tabulate = |get_value: &dyn Fn(usize) -> f32| {
        let values = (0..channel_count).map(get_value).collect();
        let data = TensorData::new(values, [1, 1, 1, channel_count]);
        upload_constant::<4, Float>(data, &mask.device())
    };
    let frequencies = tabulate(&|channel| {
        TAU / TEMPERATURE.powf((channel - channel % 2) as f32 / channel_count as f32)
    });
    // The odd channels are cosines.
    let phases = tabulate(&|channel| (channel % 2) as f32 * FRAC_PI_2);
    let halves = [1, 2].map(|axis| {
        let fractions = mask.clone().cumsum(axis) / (mask.clone().sum_dim(axis) + 1e-6);
        (fractions.unsqueeze_dim::<4>(3) * frequencies.clone() + phases.clone()).sin()
    });
    Tensor::cat(halves.into(), 3)
}
