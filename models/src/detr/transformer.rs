//! DETR's transformer layers. They normalize after each residual connection, and add position
//! embeddings to the queries and the keys of each attention, but not to its values.

use burn::nn::attention::{MhaInput, MultiHeadAttention, MultiHeadAttentionConfig};
use burn::nn::{LayerNorm, LayerNormConfig, Linear, LinearConfig};
use burn::prelude::*;
use burn::tensor::activation::relu;

/// A sequence `[N, L, width]`.
#[derive(Clone)]
pub(super) struct Tokens {
    pub values: Tensor<3>,
    /// The position embedding of each token.
    pub positions: Tensor<3>,
    /// `[N, L]`: true for the tokens that attention ignores.
    pub padding: Option<Tensor<2, Bool>>,
}

/// An encoder layer, or with cross-attention a decoder layer.
#[derive(Module, Debug)]
pub(super) struct TransformerLayer {
    self_attention: AttentionBlock,
    cross_attention: Option<AttentionBlock>,
    fc1: Linear,
    fc2: Linear,
    final_layer_norm: LayerNorm,
}

impl TransformerLayer {
    pub fn new(
        [width, hidden_width]: [usize; 2],
        head_count: usize,
        has_cross_attention: bool,
        device: &Device,
    ) -> Self {
        let create_block = || AttentionBlock {
            heads: MultiHeadAttentionConfig::new(width, head_count).with_dropout(0.0).init(device),
            norm: LayerNormConfig::new(width).init(device),
        };
        Self {
            self_attention: create_block(),
            cross_attention: has_cross_attention.then(create_block),
            fc1: LinearConfig::new(width, hidden_width).init(device),
            fc2: LinearConfig::new(hidden_width, width).init(device),
            final_layer_norm: LayerNormConfig::new(width).init(device),
        }
    }

    /// `memory` is the encoder's output, which a decoder layer attends to.
    pub fn forward(&self, mut tokens: Tokens, memory: Option<&Tokens>) -> Tokens {
        tokens.values = self.self_attention.forward(&tokens, tokens.clone());
        if let Some((block, memory)) = self.cross_attention.as_ref().zip(memory) {
            tokens.values = block.forward(&tokens, memory.clone());
        }
        let residual = self.fc2.forward(relu(self.fc1.forward(tokens.values.clone())));
        Tokens { values: self.final_layer_norm.forward(tokens.values + residual), ..tokens }
    }
}

#[derive(Module, Debug)]
struct AttentionBlock {
    heads: MultiHeadAttention,
    norm: LayerNorm,
}

impl AttentionBlock {
    fn forward(&self, targets: &Tokens, sources: Tokens) -> Tensor<3> {
        let queries = targets.values.clone() + targets.positions.clone();
        let keys = sources.values.clone() + sources.positions;
        let input = MhaInput::new(queries, keys, sources.values);
        let input = sources.padding.into_iter().fold(input, MhaInput::mask_pad);
        self.norm.forward(targets.values.clone() + self.heads.forward(input).context)
    }
}
