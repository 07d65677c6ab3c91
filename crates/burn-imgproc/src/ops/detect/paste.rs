//! Validates and runs the op that pastes masks into frames.

use burn::backend::Dispatch;
use burn::tensor::{Bool, DType, Shape, Tensor};
use imgproc_plan::ops::detect::{MAX_PROTOTYPE_COUNT, PastePlan};
use imgproc_plan::{Result, validate_size};

use super::backend::DetectOps;
use super::predictions::{create_shape_error, validate_input_dtype};
use crate::extension::{Image, ImageKind, check_tensor, get_image_size, validate_same_device};

/// The low-resolution masks of `K` instances in each of `N` images. The tensors are f32, f16 or bf16,
/// with any strides.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "it is an argument, and is not stored")]
pub enum MaskSource {
    /// Each mask is a weighted sum of prototypes that cover the network's input, as in YOLACT and in
    /// YOLO's segmentation models. It is cut to the pixels `(x, y)` with `left <= x < right` and
    /// `top <= y < bottom`. The default threshold is 0, for logits.
    Prototypes {
        /// `[N, P, h, w]`.
        prototypes: Tensor<4>,
        /// `[N, K, P]`.
        coefficients: Tensor<3>,
    },
    /// Each mask of `[N, K, h, w]` covers its box, as in Mask R-CNN. It has zeros around it, and is
    /// cut to the pixels whose centers are in the box. The default threshold is 0.5, for
    /// probabilities.
    BoxMasks(Tensor<4>),
}

/// The frames that masks are pasted into.
pub struct PasteTarget {
    /// The table of a mapping. Without it, the network's input is the frame.
    pub table: Option<Tensor<2>>,
    pub input_size: [usize; 2],
    pub frame_size: [usize; 2],
}

impl MaskSource {
    /// Rejects tensors that do not fit each other or `boxes`.
    pub(super) fn validate(&self, boxes: &Tensor<3>) -> Result<()> {
        let ([image_count, mask_count, box_len], device) = (boxes.dims(), boxes.device());
        if box_len != 4 {
            return Err(create_shape_error("boxes", &boxes.dims(), "[N, K, 4]"));
        }
        let (name, masks, channel_count) = match self {
            Self::BoxMasks(masks) => ("masks", masks, mask_count),
            Self::Prototypes { prototypes, coefficients } => {
                let shape @ [.., prototype_count] = coefficients.dims();
                if shape[..2] != [image_count, mask_count]
                    || !(1..=MAX_PROTOTYPE_COUNT).contains(&prototype_count)
                {
                    let allowed = format!(
                        "[{image_count}, {mask_count}, P] with P from 1 to {MAX_PROTOTYPE_COUNT}"
                    );
                    return Err(create_shape_error("coefficients", &shape, &allowed));
                }
                let argument = "the device of `coefficients`";
                validate_same_device(argument, &coefficients.device(), &device)?;
                validate_input_dtype(coefficients)?;
                ("prototypes", prototypes, prototype_count)
            }
        };
        if masks.dims()[..2] != [image_count, channel_count] {
            let allowed = format!("[{image_count}, {channel_count}, h, w]");
            return Err(create_shape_error(name, &masks.dims(), &allowed));
        }
        validate_size(&format!("the size of `{name}`"), get_image_size(masks)?)?;
        validate_same_device(&format!("the device of `{name}`"), &masks.device(), &device)?;
        validate_input_dtype(masks)
    }
}

/// Bool masks from a validated `source`.
pub(super) fn paste_instances(
    source: MaskSource,
    boxes: Tensor<3>,
    threshold: Option<f32>,
    target: PasteTarget,
) -> Result<Tensor<4, Bool>> {
    let (masks, coefficients, default_threshold) = match source {
        MaskSource::Prototypes { prototypes, coefficients } => {
            (prototypes, Some(coefficients), 0.0)
        }
        MaskSource::BoxMasks(masks) => (masks, None, 0.5),
    };
    let dtype = masks.device().settings().bool_dtype.into();
    let threshold = threshold.or(Some(default_threshold));
    run_paste(masks, coefficients, Some(boxes), threshold, target, dtype)
}

/// Resamples `masks`, which cover the network's input, to f32 scores.
pub fn paste_scores(masks: Tensor<4>, target: PasteTarget) -> Result<Tensor<4>> {
    let masks = if masks.dtype() == DType::F64 { masks.cast(DType::F32) } else { masks };
    validate_input_dtype(&masks)?;
    run_paste(masks, None, None, None, target, DType::F32)
}

fn run_paste<K: ImageKind>(
    masks: Tensor<4>,
    coefficients: Option<Tensor<3>>,
    boxes: Option<Tensor<3>>,
    threshold: Option<f32>,
    PasteTarget { table, input_size, frame_size }: PasteTarget,
    dtype: DType,
) -> Result<Tensor<4, K>> {
    let ([image_count, channel_count, height, width], device) = (masks.dims(), masks.device());
    let plan = PastePlan {
        image_count,
        masks_per_image: boxes.as_ref().map_or(channel_count, |boxes| boxes.dims()[1]),
        mask_size: [height, width],
        input_size,
        frame_size,
        covers_box: boxes.is_some() && coefficients.is_none(),
        threshold,
    };
    plan.validate()?;
    if let Some(table) = &table {
        validate_same_device("the device of the masks", &device, &table.device())?;
    }
    check_tensor(&device, &plan.output_shape(), dtype)?;
    if coefficients.is_some() {
        check_tensor(&device, &[image_count, plan.masks_per_image, height, width], DType::F32)?;
    }
    if plan.output_shape().contains(&0) {
        return Ok(Tensor::empty(Shape::from(plan.output_shape()), (&device, dtype)));
    }
    let output = <Dispatch as DetectOps>::paste_masks(
        masks.into_dispatch(),
        coefficients.map(Image::from_tensor).into(),
        boxes.map(|boxes| Image::from_tensor(boxes.cast(DType::F32))).into(),
        table.map(Image::from_tensor).into(),
        plan,
        dtype,
    );
    Ok(output.into_tensor())
}
