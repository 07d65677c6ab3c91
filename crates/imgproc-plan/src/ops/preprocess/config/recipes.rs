//! The table of the image processors of `transformers`: which steps each class has.
//!
//! A row states how the class differs from `TorchvisionBackend`. The default values of its keys are in
//! `defaults.json`. To add a class, add a row here and an entry to
//! `tests/fixtures/processors/checkpoints.json`, and run `tests/fixtures/processors.py`.

use super::outputs::Output::{self, *};
use crate::ops::resize::MultipleRounding;

/// How a class computes the size of a resized frame from its keys.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sizing {
    /// Any form of `size`.
    Common,
    /// As `Common`, but an integer `size` is the shorter side, with the longer within `max_size`.
    MaxSize,
    /// As `MaxSize`, and a size by edges is rounded down to a multiple of 16.
    MaxSizeInPatches,
    /// Only `shortest_edge` of `size`.
    ShortestEdge,
    /// `shortest_edge` times 256/224, or a height and a width.
    EnlargedShortestEdge,
    /// `size` divided by `crop_pct`.
    CropFraction,
    /// As `CropFraction` and then a crop for a small size, and a square for a large one.
    CropFractionOrSquare,
    /// The size of the frame.
    Unchanged,
    /// `longest_edge` of `size`.
    LongestEdge,
    /// The longer side is that of the square `size`, and the other is at least `min_size`.
    LongestWithMinSize,
    /// Shrunk to `size` if larger, and rounded up to a multiple of `patch_size`.
    ShrinkToPatches,
    /// `size`, `keep_aspect_ratio` and `ensure_multiple_of`.
    ClosestScale,
    /// The shorter side of `size`, and then a thumbnail within `size`.
    Thumbnail,
    /// A range of pixel counts.
    PixelBudget,
    /// A range of pixel counts for all `temporal_patch_size` copies together.
    VideoPixelBudget,
    /// `max_num_patches`.
    PatchBudget,
    /// `limit_type`, `limit_side_len` and `max_side_limit`.
    SideLimit,
    /// `resize_short`, or else `size`.
    ResizeShort,
    /// The height of `size`, and a width within `max_image_width`.
    TextLine,
}

/// How a class interpolates.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Resampling {
    Antialiased,
    Plain,
    /// As `Plain`, on floats that are rounded to intensities afterwards.
    PlainRoundedOnce,
    AlignedCorners,
    /// A Gaussian blur, and then as `Plain`.
    Blurred,
}

/// What `do_pad` does.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Padding {
    None,
    /// Zeros at the bottom and the right, to `pad_size` or to the largest frame.
    Batch,
    /// Zeros at the bottom and the right, to at least `pad_size`.
    MinPadSize,
    /// Black at the bottom and the right, to at least the two edges of `size`.
    MinEdges,
    /// Zeros on all sides, to a multiple of `size_divisor`.
    CenteredMultiple,
    /// A mirror image at the bottom and the right, to the next multiple of `size_divisor`.
    MirroredMultiple,
    /// Black on all sides, to `size`.
    CenteredSize,
    /// Fits the frame within `size`, and adds black on all sides.
    Letterbox,
    /// The mean color on all sides, to a square.
    MeanSquare,
    /// Before the resize: the mean color on all sides, to a square.
    FrameMeanSquare,
    /// Before the resize: black at the bottom and the right, to a square.
    FrameBlackSquare,
    /// Before the resize: a mirror image on all sides.
    FrameMirror,
}

/// The order of flattened patches.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Patches {
    /// In blocks of `merge_size`, with the channels first.
    Merged,
    /// In blocks of `merge_size`, with the channels last.
    MergedChannelsLast,
    /// In raster order, with the channels first.
    Raster,
    /// In raster order, with the channels last, and padded to `max_num_patches`.
    Padded,
}

/// An older name of a key.
#[derive(Clone, Copy)]
pub(super) struct Alias {
    pub old_key: &'static str,
    pub key: &'static str,
    /// Whether the old key wins if a config has both.
    pub has_priority: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Recipe {
    pub sizing: Sizing,
    /// How `size_divisor` rounds the resized size, if it does.
    pub divisor_rounding: Option<MultipleRounding>,
    pub resampling: Resampling,
    /// The resize computes on floats, and so does not round, if any of these keys is true.
    pub float_keys: &'static [&'static str],
    pub has_center_crop: bool,
    pub padding: Padding,
    /// Whether `image_mean` and `image_std` apply after `do_flip_channel_order`.
    pub normalizes_flipped: bool,
    pub patches: Option<Patches>,
    pub outputs: &'static [Output],
    /// Keys that the class reads but does not save.
    pub extra_keys: &'static [&'static str],
    pub alias: Option<Alias>,
    /// A JSON object of the settings that the class does not let a config change.
    pub fixed_settings: &'static str,
    /// Flags of the class that must be false.
    pub unsupported_flags: &'static [&'static str],
}

const BASE: Recipe = Recipe {
    sizing: Sizing::Common,
    divisor_rounding: None,
    resampling: Resampling::Antialiased,
    float_keys: &[],
    has_center_crop: true,
    padding: Padding::Batch,
    normalizes_flipped: false,
    patches: None,
    outputs: &[],
    extra_keys: &[],
    alias: None,
    fixed_settings: "{}",
    unsupported_flags: &[],
};
const UNPADDED: Recipe = Recipe { padding: Padding::None, ..BASE };
const RESIZE_ONLY: Recipe = Recipe { has_center_crop: false, ..UNPADDED };
const MASKED: Recipe = Recipe { outputs: &[PixelMask], ..BASE };

const DETR: Recipe = Recipe {
    sizing: Sizing::MaxSize,
    has_center_crop: false,
    extra_keys: &["max_size"],
    alias: Some(Alias { old_key: "pad_and_return_pixel_mask", key: "do_pad", has_priority: false }),
    ..MASKED
};
const DPT: Recipe =
    Recipe { sizing: Sizing::ClosestScale, padding: Padding::CenteredMultiple, ..BASE };
const OWL_VIT: Recipe = Recipe {
    alias: Some(Alias { old_key: "rescale", key: "do_rescale", has_priority: true }),
    ..BASE
};
const QWEN: Recipe = Recipe {
    sizing: Sizing::PixelBudget,
    patches: Some(Patches::Merged),
    outputs: &[VideoGridSizes("image_grid_thw")],
    ..RESIZE_ONLY
};
const GLM: Recipe = Recipe { sizing: Sizing::VideoPixelBudget, ..QWEN };
const TEXT_LINE: Recipe = Recipe {
    sizing: Sizing::TextLine,
    has_center_crop: false,
    padding: Padding::MinPadSize,
    unsupported_flags: &["do_center_crop"],
    ..BASE
};

const ALWAYS: &[&str] = &["do_resize"];
const FLIPPED: &str = r#"{"do_flip_channel_order": true}"#;
const UNNORMALIZED: &str = r#"{"do_normalize": false}"#;

/// The class names, without `ImageProcessor`, and their steps.
#[rustfmt::skip]
pub(super) const RECIPES: &[(&[&str], Recipe)] = &[
    (&["Blip", "Chameleon", "ChineseCLIP", "MobileNetV1", "PI0", "PPChart2Table", "Pvt", "Tipsv2", "Tipsv2Dpt"], BASE),
    (&["Bit", "DeiT", "Siglip", "ViT"], MASKED),
    (&["CLIP"], Recipe { extra_keys: &["use_square_size"], ..MASKED }),
    (&["Idefics"], Recipe { alias: Some(Alias { old_key: "image_size", key: "size", has_priority: true }), ..BASE }),
    (&["Beit", "EfficientNet", "LayoutLMv3", "MobileNetV2"], UNPADDED),
    (&["Flava"], Recipe { unsupported_flags: &["return_image_mask", "return_codebook_pixels"], ..UNPADDED }),
    (&["MobileViT"], Recipe { fixed_settings: UNNORMALIZED, ..UNPADDED }),
    (&["DINOv3ViT"], Recipe { float_keys: &["do_rescale"], ..UNPADDED }),
    (&["Segformer", "SegGpt"], RESIZE_ONLY),
    (&["SuperPoint"], Recipe { fixed_settings: UNNORMALIZED, ..RESIZE_ONLY }),
    (&["Gemma3"], Recipe { outputs: &[Constant("num_crops", 0)], unsupported_flags: &["do_pan_and_scan"], ..RESIZE_ONLY }),
    (&["GotOcr2"], Recipe { outputs: &[Constant("num_patches", 1)], unsupported_flags: &["crop_to_patches"], ..RESIZE_ONLY }),
    (&["Ovis2"], Recipe { outputs: &[SingleTiles("grids")], unsupported_flags: &["crop_to_patches"], ..UNPADDED }),
    (&["LayoutLMv2"], Recipe {
        outputs: &[Bytes],
        fixed_settings: r#"{"do_flip_channel_order": true, "do_rescale": false, "do_normalize": false}"#,
        ..RESIZE_ONLY
    }),
    (&["ConvNext"], Recipe { sizing: Sizing::CropFractionOrSquare, ..UNPADDED }),
    (&["Levit"], Recipe { sizing: Sizing::EnlargedShortestEdge, ..BASE }),
    (&["PoolFormer"], Recipe { sizing: Sizing::CropFraction, ..BASE }),
    (&["Llava"], Recipe { padding: Padding::FrameMeanSquare, ..BASE }),
    (&["DeepseekVL", "Janus"], Recipe { sizing: Sizing::LongestWithMinSize, padding: Padding::MeanSquare, ..RESIZE_ONLY }),
    (&["Pixtral"], Recipe {
        sizing: Sizing::ShrinkToPatches,
        outputs: &[ResizedSizes("image_sizes")],
        fixed_settings: r#"{"pad_size": null}"#,
        unsupported_flags: &["do_center_crop"],
        ..BASE
    }),

    (&["ConditionalDetr", "DeformableDetr", "Detr", "GroundingDino"], DETR),
    (&["Yolos"], Recipe { sizing: Sizing::MaxSizeInPatches, ..DETR }),
    (&["RfDetr"], Recipe { resampling: Resampling::Plain, float_keys: &["do_rescale"], ..DETR }),
    (&["RTDetr"], Recipe { has_center_crop: false, ..MASKED }),
    (&["OwlViT"], OWL_VIT),
    (&["Owlv2"], Recipe {
        resampling: Resampling::Blurred,
        float_keys: &["do_rescale"],
        has_center_crop: false,
        padding: Padding::FrameBlackSquare,
        fixed_settings: r#"{"resample": 2}"#,
        ..OWL_VIT
    }),
    (&["Mask2Former", "MaskFormer"], Recipe {
        divisor_rounding: Some(MultipleRounding::Up),
        alias: None,
        fixed_settings: r#"{"do_pad": true}"#,
        ..DETR
    }),
    (&["OneFormer"], Recipe { has_center_crop: false, fixed_settings: r#"{"do_pad": true, "pad_size": null}"#, ..MASKED }),
    (&["Eomt"], Recipe { padding: Padding::MinEdges, unsupported_flags: &["do_split_image"], ..RESIZE_ONLY }),
    (&["Sam"], Recipe {
        sizing: Sizing::LongestEdge,
        outputs: &[FrameSizes("original_sizes"), ResizedSizes("reshaped_input_sizes")],
        ..BASE
    }),
    (&["Sam2", "Sam3"], Recipe { outputs: &[FrameSizes("original_sizes")], ..BASE }),
    (&["Sapiens2"], Recipe { padding: Padding::Letterbox, ..BASE }),

    (&["CHMv2", "DPT"], DPT),
    (&["PromptDepthAnything"], Recipe { has_center_crop: false, ..DPT }),
    (&["ZoeDepth"], Recipe {
        resampling: Resampling::AlignedCorners,
        float_keys: &["do_rescale"],
        has_center_crop: false,
        padding: Padding::FrameMirror,
        ..DPT
    }),
    (&["DepthPro"], Recipe { resampling: Resampling::Plain, float_keys: &["do_rescale", "do_normalize"], ..RESIZE_ONLY }),
    (&["GLPN"], Recipe { sizing: Sizing::Unchanged, divisor_rounding: Some(MultipleRounding::Down), ..RESIZE_ONLY }),
    (&["Swin2SR"], Recipe {
        padding: Padding::MirroredMultiple,
        alias: Some(Alias { old_key: "pad_size", key: "size_divisor", has_priority: false }),
        fixed_settings: r#"{"do_resize": false, "do_normalize": false}"#,
        ..RESIZE_ONLY
    }),

    (&["Donut"], Recipe { sizing: Sizing::Thumbnail, padding: Padding::CenteredSize, ..BASE }),
    (&["TextNet"], Recipe { sizing: Sizing::ShortestEdge, divisor_rounding: Some(MultipleRounding::Up), ..UNPADDED }),
    (&["PPDocLayoutV2", "PPDocLayoutV3"], Recipe { resampling: Resampling::Plain, ..BASE }),
    (&["PPDocLayoutV4"], Recipe { resampling: Resampling::PlainRoundedOnce, ..BASE }),
    (&["PPLCNet"], Recipe { sizing: Sizing::ResizeShort, fixed_settings: FLIPPED, ..UNPADDED }),
    (&["PPOCRV5ServerDet"], Recipe {
        sizing: Sizing::SideLimit,
        float_keys: ALWAYS,
        outputs: &[FrameSizes("target_sizes")],
        fixed_settings: FLIPPED,
        ..RESIZE_ONLY
    }),
    (&["PPOCRV5ServerRec"], Recipe { float_keys: ALWAYS, ..TEXT_LINE }),
    (&["PPOCRV6SmallRec"], Recipe { resampling: Resampling::Plain, normalizes_flipped: true, fixed_settings: FLIPPED, ..TEXT_LINE }),
    (&["UVDoc"], Recipe {
        resampling: Resampling::AlignedCorners,
        float_keys: &["do_rescale", "do_normalize"],
        fixed_settings: r#"{"do_flip_channel_order": true, "resample": 2}"#,
        ..RESIZE_ONLY
    }),

    (&["CohereCompass", "Ernie4_5_VLMoe", "MiniMaxM3VL", "Qwen2VL"], QWEN),
    (&["HunYuanVL", "HYV4VL"], Recipe { patches: Some(Patches::Raster), fixed_settings: r#"{"resample": 3}"#, ..QWEN }),
    (&["VideoLlama3"], Recipe { outputs: &[VideoGridSizes("image_grid_thw"), MergeSizes("image_merge_sizes")], ..QWEN }),
    (&["Glm46V", "Glm4v", "Glmga"], GLM),
    (&["Cosmos3Edge"], Recipe { patches: Some(Patches::MergedChannelsLast), ..GLM }),
    (&["Siglip2"], Recipe {
        sizing: Sizing::PatchBudget,
        patches: Some(Patches::Padded),
        outputs: &[PatchMask("pixel_attention_mask"), GridSizes("spatial_shapes")],
        ..RESIZE_ONLY
    }),
];
