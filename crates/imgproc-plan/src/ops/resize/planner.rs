//! Validation of the options, and their conversion to a plan.

use super::axis::Axis;
use super::convention::Convention;
use super::modes::{Coordinates, Filter, NearestMode, Region, Rounding};
use super::options::ResizeOptions;
use super::plan::ResizePlan;
use super::size::validate_factors;
use super::target::Target;
use super::tie_rule::{OnnxCoordinates, TieRule};
use crate::common::ratio::Ratio;
use crate::{Error, Pixel, Result, validate_size};

/// The kind of values in an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Samples {
    /// Floats, which are never rounded or clamped.
    Float,
    /// Intensities from 0 to 255.
    Byte,
    /// Intensities of 16 bits.
    Halfword {
        /// Whether they are i16, and not u16.
        signed: bool,
    },
    /// Intensities from 0 to 255 that become floats, and so need not be rounded.
    BytesToFloat,
    /// Class indices or booleans, which cannot be interpolated.
    Label {
        /// The bit count of a value, without its sign.
        bits: u8,
        /// Whether it may be negative.
        signed: bool,
    },
}

impl ResizeOptions {
    /// Validates the options for images of size `source`.
    pub fn plan(&self, source: [usize; 2], samples: Samples) -> Result<ResizePlan> {
        validate_size("the size of `images`", source)?;
        if matches!(samples, Samples::Label { .. }) && self.filter != Filter::Nearest {
            let allowed =
                "Nearest for masks and for integers other than u8, u16 and i16, which are labels";
            return Err(Error::new("`filter`", format_args!("{:?}", self.filter), allowed));
        }
        self.plan_region(source, self.validate_region(source)?, samples)
    }

    /// The plan for `region`, which is not validated, and so may extend beyond the image.
    pub(crate) fn plan_region(
        &self,
        source: [usize; 2],
        region: Region,
        samples: Samples,
    ) -> Result<ResizePlan> {
        let size = self.compute_output_size(region.size)?;
        let explicit_ratio = self.get_explicit_ratio(region.size, size)?;
        let kernel = self.get_filter_kernel((0..2).any(|axis| match explicit_ratio {
            Some(ratio) => ratio[axis].to_f64() < 1.0,
            None => size[axis] as f64 > region.size[axis],
        }))?;
        let rounding = match samples {
            Samples::Byte | Samples::Halfword { .. } if self.filter == Filter::Nearest => {
                Rounding::Never
            }
            Samples::Halfword { .. } => self.get_halfword_rounding(),
            Samples::Byte if self.get_u8_rounding() == Rounding::Never => Rounding::Once,
            Samples::Byte | Samples::BytesToFloat => self.get_u8_rounding(),
            _ => Rounding::Never,
        };
        let extrapolation = self.validate_extrapolation(samples)?;
        // `CropAndResize` needs the ratio only for the filter width, and a third large denominator
        // could overflow.
        let limit_denominator = |axis: usize, ratio: Ratio| match size[axis] {
            ..65536 => {
                Ratio::from((ratio.to_f64() * 65536.0).round().max(1.0) as usize) / 65536.into()
            }
            long_side => Ratio::from(source[axis]) / long_side.into(),
        };
        let explicit_ratio = explicit_ratio.map(|ratios| match extrapolation {
            Some(_) => [0, 1].map(|axis| limit_denominator(axis, ratios[axis])),
            None => ratios,
        });

        let axes = [0, 1].map(|axis| {
            let extent = Ratio::from_f64(region.size[axis]);
            let ratio = explicit_ratio.map_or(extent / size[axis].into(), |ratio| ratio[axis]);
            let (origin, step) = self.compute_origin_and_step(axis, extent, size[axis], ratio);
            let is_widened =
                self.is_antialiased() && ratio.to_f64() > 1.0 && self.filter != Filter::Nearest;
            let width = if kernel.is_area() || is_widened { ratio } else { Ratio::ONE };
            let origin = origin + Ratio::from_f64(region.origin[axis]);
            let ([origin, step, width], unit) = Ratio::to_common_denominator([origin, step, width]);
            Axis {
                source_len: source[axis],
                output_len: size[axis],
                origin,
                step,
                width,
                unit,
                kernel,
                excludes_outside: self.excludes_outside() || kernel.is_area(),
                extrapolates: extrapolation.is_some(),
                quantizes_weights: rounding == Rounding::EachPass
                    && !matches!(samples, Samples::Halfword { .. }),
                tie_rule: self.select_tie_rule(
                    axis,
                    &region,
                    size,
                    ratio,
                    explicit_ratio.is_some(),
                ),
            }
        });
        let fill_bits = extrapolation.unwrap_or(0.0).to_bits();
        Ok(ResizePlan { axes, rounding, fill_bits, is_transposed: false })
    }

    /// The floating-point rule of the convention's library for `axis`. There is none for a filter
    /// that is continuous in the coordinates, or for options that the library does not have.
    fn select_tie_rule(
        &self,
        axis: usize,
        region: &Region,
        size: [usize; 2],
        ratio: Ratio,
        has_explicit_ratio: bool,
    ) -> Option<TieRule> {
        use Convention::{Cuda4dnn, Onnx, OpenCv, Pillow, Torch};
        use Coordinates::{Asymmetric, HalfPixel};
        use NearestMode::{Floor, RoundPreferCeil};

        if self.like == Convention::Standard
            || !matches!(self.filter, Filter::Nearest | Filter::Area)
        {
            return None;
        }
        let (scale, ratio) = match self.target {
            Target::Scale(scale) if has_explicit_ratio && self.ratio.is_none() => {
                (scale[axis], 1.0 / scale[axis])
            }
            _ => ((Ratio::ONE / ratio).to_f64(), ratio.to_f64()),
        };
        // Only Pillow has regions. For the others, a region of whole pixels is a slice of the image.
        let (origin, extent) = (region.origin[axis], region.size[axis]);
        let offset = (origin.fract() == 0.0 && extent.fract() == 0.0).then_some(origin as usize);
        let (coordinates, mode) = (self.get_coordinates(), self.get_nearest_mode());
        let (scale_bits, ratio_bits) = (scale.to_bits(), (ratio as f32).to_bits());

        Some(match (self.like, self.filter, coordinates, mode) {
            (Pillow, Filter::Nearest, HalfPixel, RoundPreferCeil)
            | (Pillow, Filter::Area, HalfPixel, _) => match self.region {
                Some(_) => TieRule::from_pillow_box(origin, extent, size[axis]),
                None => TieRule::Pillow { start_bits: 0, step_bits: ratio.to_bits() },
            },
            // This is `INTER_NEAREST_EXACT`, which equals Pillow's filter since OpenCV 5.1.
            (OpenCv, Filter::Nearest, HalfPixel, RoundPreferCeil) if self.region.is_none() => {
                TieRule::Pillow { start_bits: 0, step_bits: ratio.to_bits() }
            }
            (OpenCv, Filter::Nearest, Asymmetric, Floor) => {
                TieRule::OpenCvNearest { offset: offset?, scale_bits }
            }
            (OpenCv, Filter::Area, HalfPixel, _) => {
                TieRule::OpenCvArea { offset: offset?, scale_bits }
            }
            (Torch | Cuda4dnn, Filter::Nearest, Asymmetric, Floor)
            | (Torch, Filter::Nearest, HalfPixel, RoundPreferCeil) => {
                TieRule::Torch { offset: offset?, ratio_bits, is_centred: coordinates == HalfPixel }
            }
            (Onnx, Filter::Nearest, ..) if self.region.is_none() => TieRule::OnnxRuntime {
                scale_bits: (scale as f32).to_bits(),
                coordinates: OnnxCoordinates::new(coordinates, axis),
                mode,
            },
            _ => return None,
        })
    }

    fn validate_region(&self, source: [usize; 2]) -> Result<Region> {
        let full_image = Region { origin: [0.0; 2], size: source.map(|side| side as f64) };
        let Some(region) = self.region else { return Ok(full_image) };
        // The tolerance accepts a box whose size was computed as a difference of floats.
        let fits = |axis: usize| {
            let (origin, size) = (region.origin[axis], region.size[axis]);
            origin >= 0.0 && size >= 1e-6 && origin + size <= full_image.size[axis] * (1.0 + 1e-6)
        };
        if !(fits(0) && fits(1)) {
            let allowed = format_args!("not empty, and within the image of {source:?}");
            return Err(Error::new("`region`", format_args!("{region:?}"), allowed));
        }
        if self.ratio.is_some()
            || matches!(self.get_coordinates(), Coordinates::CropAndResize { .. })
        {
            let allowed = "absent if `ratio` or `Coordinates::CropAndResize` is set";
            return Err(Error::new("`region`", "set", allowed));
        }
        Ok(region)
    }

    /// Source pixels per output pixel, if that is not the quotient of the sizes.
    fn get_explicit_ratio(&self, extent: [f64; 2], size: [usize; 2]) -> Result<Option<[Ratio; 2]>> {
        if let Some(ratio) = self.ratio {
            validate_factors("`ratio`", ratio)?;
            if (0..2).any(|axis| {
                ratio[axis] * size[axis] as f64 > 4.0 * extent[axis].max(size[axis] as f64)
            }) {
                let allowed = "small enough that the outputs span at most four times the image";
                return Err(Error::new("`ratio`", format_args!("{ratio:?}"), allowed));
            }
            return Ok(Some(ratio.map(Ratio::from_f64)));
        }
        if let Some([bound, side]) = self.target.get_common_scale(extent) {
            let is_plain = self.region.is_none() && self.multiple.is_none() && !self.only_shrink;
            return Ok(is_plain.then(|| [Ratio::from_f64(side) / Ratio::from_f64(bound); 2]));
        }
        let Target::Scale(scale) = self.target else { return Ok(None) };
        let matches_scale = |axis: usize| {
            self.like.round_scaled_side(extent[axis] * scale[axis]) == size[axis] as f64
        };
        // OpenCV copies an image that keeps its size, whatever the scale.
        let copies = self.like == Convention::OpenCv && size.map(|side| side as f64) == extent;
        let applies =
            self.uses_scale_for_coordinates() && matches_scale(0) && matches_scale(1) && !copies;
        Ok(applies.then(|| scale.map(|scale| Ratio::ONE / Ratio::from_f64(scale))))
    }

    fn validate_extrapolation(&self, samples: Samples) -> Result<Option<f64>> {
        let Coordinates::CropAndResize { start, end, extrapolation } = self.get_coordinates()
        else {
            return Ok(None);
        };
        if let Some(coordinate) =
            start.iter().chain(&end).find(|coordinate| !(-16.0..=16.0).contains(*coordinate))
        {
            return Err(Error::new(
                "`start` or `end` of `CropAndResize`",
                coordinate,
                "from -16 to 16",
            ));
        }
        if extrapolation.is_nan() && samples != Samples::Float {
            return Err(Error::new("`extrapolation`", extrapolation, "a number, for integers"));
        }
        Ok(Some(match samples {
            Samples::Float | Samples::BytesToFloat => extrapolation,
            Samples::Byte => extrapolation.round().clamp(0.0, 255.0),
            Samples::Halfword { signed } => {
                let [lowest, highest] = if signed { Pixel::I16 } else { Pixel::U16 }.range();
                extrapolation.round().clamp(lowest, highest)
            }
            Samples::Label { bits, signed } => {
                // Kernels take the fill value as an f32.
                let end = f64::from(1 << bits.min(24));
                extrapolation.round().clamp(if signed { -end } else { 0.0 }, end - 1.0)
            }
        }))
    }

    /// The first output's position within a region of `extent`, and the distance to the next.
    fn compute_origin_and_step(
        &self,
        axis: usize,
        extent: Ratio,
        len: usize,
        ratio: Ratio,
    ) -> (Ratio, Ratio) {
        let centred = (ratio - Ratio::ONE) * Ratio::HALF;
        let last = extent - Ratio::ONE;
        match self.get_coordinates() {
            Coordinates::PytorchHalfPixel | Coordinates::AlignCorners if len == 1 => {
                (Ratio::ZERO, ratio)
            }
            Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => (centred, ratio),
            Coordinates::HalfPixelSymmetric => {
                (centred + (extent - ratio * len.into()) * Ratio::HALF, ratio)
            }
            Coordinates::HalfPixelUnshifted => (ratio * Ratio::HALF, ratio),
            Coordinates::AlignCorners => (Ratio::ZERO, last / (len - 1).into()),
            Coordinates::Asymmetric => (Ratio::ZERO, ratio),
            Coordinates::CropAndResize { start, end, .. } => {
                let [start, end] =
                    [start, end].map(|coordinate| Ratio::from_f64(coordinate[axis]) * last);
                match len {
                    1 => ((start + end) * Ratio::HALF, ratio),
                    _ => (start, (end - start) / (len - 1).into()),
                }
            }
        }
    }
}
