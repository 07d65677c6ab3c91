//! The attributes of `Resize` and `Upsample`, and the output geometry that they define.

use burn_imgproc::{Convention, Coordinates, Filter, NearestMode, ResizeOptions, Target};

use super::common::{resolve_axes, to_integers, to_lengths};
use crate::array::Number;
use crate::error::Result;
use crate::proto::NodeReader;

/// A scale is treated as an exact fraction if it rounds one whose denominator is at most this.
const MAX_SCALE_DENOMINATOR: u32 = 16_384;

#[derive(Clone, Copy, PartialEq)]
enum AspectRatioPolicy {
    Stretch,
    NotLarger,
    NotSmaller,
}

pub struct ResizeNode {
    pub(super) options: ResizeOptions,
    /// `Upsample`, or `Resize` before opset 11: input 1 is `scales`, and the modes are fixed.
    pub(super) is_legacy: bool,
    /// Before opset 9, `scales` is an attribute.
    attribute_scales: Option<Vec<f64>>,
    axes: Vec<i64>,
    policy: AspectRatioPolicy,
}

/// How one axis is resized.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct AxisGeometry {
    pub output_len: usize,
    /// Source pixels per output pixel.
    pub ratio: f64,
    /// The start and the end of the source region, as fractions of the axis.
    pub roi: [f64; 2],
}

impl AxisGeometry {
    pub fn identity(len: usize) -> Self {
        Self { output_len: len, ratio: 1.0, roi: [0.0, 1.0] }
    }
}

pub(super) struct Geometry {
    pub axes: Vec<AxisGeometry>,
    /// Two axes that keep their aspect ratio, and the size that bounds them.
    pub aspect_ratio_target: Option<([usize; 2], Target)>,
}

/// Returns the simplest fraction that rounds to the f32 `scale`, so that 0.7 of 10 pixels is 7.
fn to_simplest_fraction(scale: f64) -> [f64; 2] {
    (1..=MAX_SCALE_DENOMINATOR)
        .map(|denominator| [(scale * f64::from(denominator)).round(), denominator.into()])
        .find(|[numerator, denominator]| (numerator / denominator) as f32 == scale as f32)
        .unwrap_or([scale, 1.0])
}

fn to_floats(numbers: Vec<Number>) -> Vec<f64> {
    numbers.into_iter().map(Number::to_f64).collect()
}

impl ResizeNode {
    pub fn new(node: &mut NodeReader) -> Self {
        use Coordinates::*;
        let is_legacy = node.op_type() == "Upsample" || node.opset <= 10;
        node.require_input_count(1..=if is_legacy { 2 } else { 4 });
        let filters = [
            ("nearest", Filter::Nearest),
            ("linear", Filter::Bilinear),
            ("cubic", Filter::Bicubic),
        ];
        let options = ResizeOptions {
            like: Convention::Onnx,
            filter: node.read_enum("mode", &filters),
            coordinates: Some(Asymmetric),
            ..Default::default()
        };
        let attribute_scales = (node.opset < 9).then(|| node.read_floats("scales")).flatten();
        if is_legacy {
            let policy = AspectRatioPolicy::Stretch;
            return Self { options, is_legacy, attribute_scales, axes: Vec::new(), policy };
        }
        let extrapolation = node.read_float("extrapolation_value").unwrap_or(0.0);
        let coordinates = [
            ("half_pixel", HalfPixel),
            ("half_pixel_symmetric", HalfPixelSymmetric),
            ("pytorch_half_pixel", PytorchHalfPixel),
            ("align_corners", AlignCorners),
            ("asymmetric", Asymmetric),
            ("tf_half_pixel_for_nn", HalfPixelUnshifted),
            ("tf_crop_and_resize", CropAndResize { start: [0.0; 2], end: [1.0; 2], extrapolation }),
        ];
        let nearest_modes = [
            ("round_prefer_floor", NearestMode::RoundPreferFloor),
            ("round_prefer_ceil", NearestMode::RoundPreferCeil),
            ("floor", NearestMode::Floor),
            ("ceil", NearestMode::Ceil),
        ];
        let policies = [
            ("stretch", AspectRatioPolicy::Stretch),
            ("not_larger", AspectRatioPolicy::NotLarger),
            ("not_smaller", AspectRatioPolicy::NotSmaller),
        ];
        let options = ResizeOptions {
            coordinates: Some(node.read_enum("coordinate_transformation_mode", &coordinates)),
            nearest_mode: Some(node.read_enum("nearest_mode", &nearest_modes)),
            cubic_coefficient: node.read_float("cubic_coeff_a"),
            exclude_outside: Some(node.read_bool("exclude_outside", false)),
            antialias: Some(node.read_bool("antialias", false)),
            ..options
        };
        let axes = node.read_ints("axes").unwrap_or_default();
        let policy = node.read_enum("keep_aspect_ratio_policy", &policies);
        Self { options, is_legacy, attribute_scales, axes, policy }
    }

    /// `read_input` returns the values of the node's input at an index. An omitted one is empty.
    pub(super) fn compute_geometry(
        &self,
        shape: &[usize],
        read_input: impl Fn(usize) -> Result<Vec<Number>>,
    ) -> Result<Geometry> {
        let resized_axes = resolve_axes(&self.axes, shape.len())?;
        let axis_count = resized_axes.len();
        let scales = match &self.attribute_scales {
            Some(scales) => scales.clone(),
            None => to_floats(read_input(if self.is_legacy { 1 } else { 2 })?),
        };
        let sizes = to_integers(read_input(3)?).map_err(|error| error.add_location("`sizes`"))?;
        let sizes = to_lengths(&sizes)?;
        ensure!(
            [[axis_count, 0], [0, axis_count]].contains(&[scales.len(), sizes.len()]),
            "`scales` is {scales:?} and `sizes` is {sizes:?}; exactly one must have {axis_count} \
             values"
        );
        ensure!(scales.iter().all(|&scale| scale > 0.0), "`scales` {scales:?} must be positive");

        let mut fractions: Vec<_> = scales.iter().copied().map(to_simplest_fraction).collect();
        let sized_axes = sizes.iter().zip(&resized_axes);
        fractions.extend(sized_axes.map(|(&size, &axis)| [size as f64, shape[axis] as f64]));
        let keeps_aspect_ratio = self.policy != AspectRatioPolicy::Stretch && !sizes.is_empty();
        if keeps_aspect_ratio {
            fractions.sort_by(|a, b| (a[0] / a[1]).total_cmp(&(b[0] / b[1])));
            let index =
                if self.policy == AspectRatioPolicy::NotLarger { 0 } else { axis_count - 1 };
            fractions = vec![fractions[index]; axis_count];
        }
        let mut axes: Vec<_> = shape.iter().copied().map(AxisGeometry::identity).collect();
        let rounding = if keeps_aspect_ratio { 0.5 } else { 0.0 };
        for (&axis, [numerator, denominator]) in resized_axes.iter().zip(fractions) {
            axes[axis].output_len =
                (shape[axis] as f64 * numerator / denominator + rounding) as usize;
            axes[axis].ratio = denominator / numerator;
        }

        let crops = matches!(self.options.coordinates, Some(Coordinates::CropAndResize { .. }));
        let roi = if crops { to_floats(read_input(1)?) } else { Vec::new() };
        // As in ONNX Runtime, an omitted `roi` is the whole input.
        if !roi.is_empty() {
            ensure!(
                roi.len() == 2 * axis_count,
                "`roi` is {roi:?}; expected {} values",
                2 * axis_count
            );
            for (index, &axis) in resized_axes.iter().enumerate() {
                axes[axis].roi = [roi[index], roi[axis_count + index]];
            }
        }
        let aspect_ratio_target = match (&resized_axes[..], &sizes[..]) {
            (&[y, x], &[height, width]) if keeps_aspect_ratio && y < x => match self.policy {
                AspectRatioPolicy::NotLarger => Some(([y, x], Target::NotLarger([height, width]))),
                _ => Some(([y, x], Target::NotSmaller([height, width]))),
            },
            _ => None,
        };
        Ok(Geometry { axes, aspect_ratio_target })
    }

    /// Static shape inference. A length is `None` if it is only known at run time.
    #[cfg(feature = "import")]
    pub fn infer_output_shape(
        &self,
        shape: &[Option<usize>],
        read_input: impl Fn(usize) -> Result<Vec<Number>>,
    ) -> Result<Vec<Option<usize>>> {
        let placeholder_shape: Vec<_> = shape.iter().map(|len| len.unwrap_or(1)).collect();
        // `roi` does not affect the shape, so it may be dynamic.
        let is_roi = |index| index == 1 && !self.is_legacy;
        let read_input = |index| if is_roi(index) { Ok(Vec::new()) } else { read_input(index) };
        let geometry = self.compute_geometry(&placeholder_shape, read_input)?;
        let has_sizes = !read_input(3)?.is_empty();
        let resized_axes = resolve_axes(&self.axes, shape.len())?;
        let is_static = |axis: usize| match has_sizes && resized_axes.contains(&axis) {
            true if self.policy == AspectRatioPolicy::Stretch => true,
            true => resized_axes.iter().all(|&axis| shape[axis].is_some()),
            false => shape[axis].is_some(),
        };
        let get_len = |axis| is_static(axis).then_some(geometry.axes[axis].output_len);
        Ok((0..shape.len()).map(get_len).collect())
    }
}
