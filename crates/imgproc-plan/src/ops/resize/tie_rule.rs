//! The floating-point arithmetic with which other libraries choose a source pixel.
//!
//! Where an exact coordinate is on the boundary between two pixels, rounding errors decide which of
//! them a library reads. So the precision and the order of the operations here are significant.

use serde::{Deserialize, Serialize};

use super::modes::{Coordinates, NearestMode};

/// ONNX Runtime treats a fraction within this distance of 0.5 as a tie.
const ONNX_RUNTIME_TIE_TOLERANCE: f32 = 1e-6;

/// One library's rule for one axis. Floats are stored as bits, so that a plan can be hashed.
///
/// `offset` is the first pixel of a region, a scale is output pixels per source pixel, and a ratio
/// is the reciprocal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum TieRule {
    /// A running f64 sum. `start` is the edge of the first output, and `step` its width.
    Pillow { start_bits: u64, step_bits: u64 },
    /// The index times the f64 reciprocal of the scale.
    OpenCvNearest { offset: usize, scale_bits: u64 },
    /// The same for the first of two taps, with an f32 weight for the second.
    OpenCvArea { offset: usize, scale_bits: u64 },
    /// The index, or the centre of the output, times an f32 ratio. cuda4dnn has this rule too.
    Torch { offset: usize, ratio_bits: u32, is_centred: bool },
    /// ONNX's formulas in f32.
    OnnxRuntime { scale_bits: u32, coordinates: OnnxCoordinates, mode: NearestMode },
}

impl TieRule {
    /// Pillow's rule for a region, whose edges it rounds to f32.
    pub fn from_pillow_box(origin: f64, extent: f64, output_len: usize) -> Self {
        let (start, end) = (origin as f32, (origin + extent) as f32);
        let step = f64::from(end - start) / output_len as f64;
        Self::Pillow { start_bits: f64::from(start).to_bits(), step_bits: step.to_bits() }
    }

    /// The source position of each output, or `None` for one that is out of bounds.
    ///
    /// The integer part of a position is the index of a pixel. The fraction, which only `OpenCvArea`
    /// has, is the weight of the next pixel.
    pub fn iterate_positions(
        self,
        source_len: usize,
        output_len: usize,
    ) -> impl Iterator<Item = Option<f64>> {
        let mut running_sum = None;
        (0..output_len).map(move |output| {
            let position = match self {
                Self::Pillow { start_bits, step_bits } => {
                    let [start, step] = [start_bits, step_bits].map(f64::from_bits);
                    let centre = running_sum.map_or(start + 0.5 * step, |sum: f64| sum + step);
                    running_sum = Some(centre);
                    centre.floor()
                }
                Self::OpenCvNearest { offset, scale_bits } => {
                    offset as f64 + compute_opencv_index(output, f64::from_bits(scale_bits))
                }
                Self::OpenCvArea { offset, scale_bits } => {
                    let scale = f64::from_bits(scale_bits);
                    let index = compute_opencv_index(output, scale);
                    let excess = ((output + 1) as f64 - (index + 1.0) * scale) as f32;
                    offset as f64 + index + f64::from(excess.max(0.0).fract())
                }
                Self::Torch { offset, ratio_bits, is_centred } => {
                    let coordinate = output as f32 + if is_centred { 0.5 } else { 0.0 };
                    offset as f64 + f64::from((coordinate * f32::from_bits(ratio_bits)).floor())
                }
                Self::OnnxRuntime { scale_bits, coordinates, mode } => {
                    let lens = [source_len as f32, output_len as f32];
                    let scale = f32::from_bits(scale_bits);
                    round_onnx_coordinate(coordinates.transform(output as f32, scale, lens)?, mode)
                }
            };
            Some(position.clamp(0.0, (source_len - 1) as f64))
        })
    }
}

fn compute_opencv_index(output: usize, scale: f64) -> f64 {
    (output as f64 * (1.0 / scale)).floor()
}

fn round_onnx_coordinate(coordinate: f32, mode: NearestMode) -> f64 {
    let (lower, upper) = (coordinate.floor(), coordinate.ceil());
    let is_tie = (coordinate - lower - 0.5).abs() <= ONNX_RUNTIME_TIE_TOLERANCE;
    f64::from(match (mode, is_tie) {
        (NearestMode::Floor, _) | (NearestMode::RoundPreferFloor, true) => lower,
        (NearestMode::Ceil, _) | (NearestMode::RoundPreferCeil, true) => upper,
        _ => coordinate.round(),
    })
}

/// [`Coordinates`] for one axis, with f32 bounds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) enum OnnxCoordinates {
    HalfPixel,
    HalfPixelSymmetric,
    HalfPixelUnshifted,
    PytorchHalfPixel,
    AlignCorners,
    Asymmetric,
    CropAndResize { start_bits: u32, end_bits: u32 },
}

impl OnnxCoordinates {
    pub fn new(coordinates: Coordinates, axis: usize) -> Self {
        match coordinates {
            Coordinates::HalfPixel => Self::HalfPixel,
            Coordinates::HalfPixelSymmetric => Self::HalfPixelSymmetric,
            Coordinates::HalfPixelUnshifted => Self::HalfPixelUnshifted,
            Coordinates::PytorchHalfPixel => Self::PytorchHalfPixel,
            Coordinates::AlignCorners => Self::AlignCorners,
            Coordinates::Asymmetric => Self::Asymmetric,
            Coordinates::CropAndResize { start, end, .. } => {
                let [start_bits, end_bits] = [start, end].map(|pair| (pair[axis] as f32).to_bits());
                Self::CropAndResize { start_bits, end_bits }
            }
        }
    }

    /// The source coordinate of `output`, or `None` if it takes the extrapolation value.
    fn transform(self, output: f32, scale: f32, [source_len, output_len]: [f32; 2]) -> Option<f32> {
        let (last_source, last_output) = (source_len - 1.0, output_len - 1.0);
        Some(match self {
            // ONNX Runtime does not transform an axis with a scale of 1.
            Self::HalfPixelUnshifted if scale == 1.0 => output,
            Self::PytorchHalfPixel | Self::AlignCorners if last_output == 0.0 => 0.0,
            Self::HalfPixel | Self::PytorchHalfPixel => (output + 0.5) / scale - 0.5,
            Self::HalfPixelSymmetric => {
                let shift = source_len / 2.0 * (1.0 - output_len / (scale * source_len));
                (f64::from(shift) + (f64::from(output) + 0.5) / f64::from(scale) - 0.5) as f32
            }
            Self::HalfPixelUnshifted => (output + 0.5) / scale,
            Self::AlignCorners => output * last_source / last_output,
            Self::Asymmetric => output / scale,
            Self::CropAndResize { start_bits, end_bits } => {
                let [start, end] = [start_bits, end_bits].map(f32::from_bits);
                let coordinate = match last_output == 0.0 {
                    true => 0.5 * (start + end) * last_source,
                    false => {
                        start * last_source + output * (end - start) * last_source / last_output
                    }
                };
                return (0.0..=last_source).contains(&coordinate).then_some(coordinate);
            }
        })
    }
}
