//! The computation of the output size.

use super::options::ResizeOptions;
use super::target::{MultipleRounding, Target};
use crate::{Error, MAX_SIDE, Result, validate_size};

impl ResizeOptions {
    /// The output size for a source, or region, of `extent`.
    ///
    /// The arithmetic is in f64 and in the named library's order, since its roundings decide sizes.
    pub(super) fn compute_output_size(&self, extent: [f64; 2]) -> Result<[usize; 2]> {
        let short_side = extent[0].min(extent[1]);
        let long_side = extent[0].max(extent[1]);
        let with_short_side = |exact: f64, side: f64| {
            extent.map(
                |len| if len == short_side { side } else { (exact * len / short_side).floor() },
            )
        };
        let fit = |bounds: [usize; 2], round: fn(f64) -> f64| {
            validate_size("the size of `target`", bounds)?;
            let scale = (bounds[0] as f64 / extent[0]).min(bounds[1] as f64 / extent[1]);
            Ok(extent.map(|len| round(len * scale).max(1.0)))
        };

        let mut size = match self.target {
            Target::Size(size) => size.map(|side| side as f64),
            Target::Scale(scale) => {
                validate_factors("`scale`", scale)?;
                [0, 1].map(|axis| self.like.round_scaled_side(extent[axis] * scale[axis]))
            }
            Target::Shortest(side) => with_short_side(side as f64, side as f64),
            Target::ShortestWithin { shortest, longest } => {
                let is_too_long = long_side / short_side * shortest as f64 > longest as f64;
                let exact = if is_too_long {
                    longest as f64 * short_side / long_side
                } else {
                    shortest as f64
                };
                let side = exact.round_ties_even();
                if side == short_side { extent } else { with_short_side(exact, side) }
            }
            Target::Fit(bounds) => fit(bounds, f64::round_ties_even)?,
            Target::FitDown(bounds) => fit(bounds, f64::floor)?,
            Target::NotLarger(_) | Target::NotSmaller(_) => {
                let [bound, side] = self
                    .target
                    .get_common_scale(extent)
                    .expect("these targets have a common scale");
                extent.map(|len| (len * bound / side + 0.5).floor())
            }
            Target::VolumeSize(_) | Target::VolumeScale(_) | Target::Spacing { .. } => {
                let target = format_args!("{:?}", self.target);
                return Err(Error::new("`target`", target, "that of an image, with two axes"));
            }
        };
        if self.only_shrink {
            size = [0, 1].map(|axis| size[axis].min(extent[axis].ceil()));
        }
        validate_size("the output size", size.map(|side| side as usize))?;

        if let Some(multiple) = self.multiple {
            if multiple == 0 {
                return Err(Error::new("`multiple`", 0, "at least 1"));
            }
            size = [0, 1].map(|axis| self.round_to_multiple(size[axis], extent[axis], multiple));
            validate_size("the output size", size.map(|side| side as usize))?;
        }
        Ok(size.map(|side| side as usize))
    }

    fn round_to_multiple(&self, side: f64, source_side: f64, multiple: usize) -> f64 {
        let multiple = multiple as f64;
        let quotient = side / multiple;
        let count = match self.multiple_rounding {
            None if self.only_shrink => {
                quotient.round_ties_even().min((source_side / multiple).floor())
            }
            None | Some(MultipleRounding::Nearest) => quotient.round_ties_even(),
            Some(MultipleRounding::Down) => quotient.floor(),
            Some(MultipleRounding::Up) => quotient.ceil(),
        };
        count.max(1.0) * multiple
    }
}

/// Rejects a scale or ratio that no pair of valid sides has.
pub(super) fn validate_factors(argument: &str, factors: [f64; 2]) -> Result<()> {
    let max_factor = MAX_SIDE as f64;
    match factors.into_iter().find(|factor| !(1.0 / max_factor..=max_factor).contains(factor)) {
        Some(factor) => {
            let allowed = format_args!("a finite number from 1/{MAX_SIDE} to {MAX_SIDE}");
            Err(Error::new(argument, format_args!("{factor:?}"), allowed))
        }
        None => Ok(()),
    }
}
