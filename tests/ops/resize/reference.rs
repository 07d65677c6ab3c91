//! Resizing by its definition: a dense f64 matrix for each axis, computed without optimization.

use std::f64::consts::PI;

use burn_imgproc::prelude::*;
use burn_imgproc::{Coordinates, NearestMode, Rounding};
use fastrand::Rng;

use crate::support::Host;

/// A resize with every option explicit.
#[derive(Clone, Debug)]
pub struct Case {
    pub source: [usize; 2],
    pub size: [usize; 2],
    pub mapping: SourceMapping,
    pub filter: Filter,
    pub antialias: bool,
    pub coordinates: Coordinates,
    pub nearest_mode: NearestMode,
    pub cubic_a: f64,
    pub exclude_outside: bool,
    pub rounding: Rounding,
}

#[derive(Clone, Copy, Debug)]
pub enum SourceMapping {
    BySize,
    ByScale([f64; 2]),
    Region { origin: [f64; 2], size: [f64; 2] },
}

/// Positions here are small fractions, so one this close to a tie is exactly a tie.
const TIE_TOLERANCE: f64 = 1e-9;

impl Case {
    /// The default resize.
    pub fn plain(source: [usize; 2], size: [usize; 2], filter: Filter) -> Self {
        Self {
            source,
            size,
            mapping: SourceMapping::BySize,
            filter,
            antialias: true,
            coordinates: Coordinates::HalfPixel,
            nearest_mode: NearestMode::RoundPreferCeil,
            cubic_a: -0.5,
            exclude_outside: true,
            rounding: Rounding::EachPass,
        }
    }

    pub fn random(rng: &mut Rng, max_side: usize) -> Self {
        use Coordinates::*;
        use Filter::*;
        use NearestMode::*;
        let mut side = || if rng.u8(..4) == 0 { rng.usize(1..6) } else { rng.usize(1..max_side) };
        let (source, size) = ([side(), side()], [side(), side()]);
        let filter =
            rng.choice([Nearest, Bilinear, Bilinear, Bicubic, Lanczos3, Lanczos4, Area]).unwrap();
        let mut generate_point = || [(); 2].map(|()| f64::from(rng.i8(-3..=19)) / 16.0);
        let crop =
            CropAndResize { start: generate_point(), end: generate_point(), extrapolation: 3.0 };
        let modes = [
            HalfPixel,
            HalfPixel,
            HalfPixelSymmetric,
            PytorchHalfPixel,
            AlignCorners,
            Asymmetric,
            crop,
        ];
        let mut case = Self {
            antialias: rng.bool(),
            coordinates: if filter == Area { HalfPixel } else { rng.choice(modes).unwrap() },
            nearest_mode: rng.choice([RoundPreferFloor, RoundPreferCeil, Floor, Ceil]).unwrap(),
            cubic_a: rng.choice([-0.5, -0.75, -0.6]).unwrap(),
            exclude_outside: rng.bool(),
            rounding: rng.choice([Rounding::EachPass, Rounding::Once]).unwrap(),
            ..Self::plain(source, size, filter)
        };
        match rng.u8(..5) {
            _ if case.coordinates == crop => {}
            0 => {
                let scale = source.map(|side| rng.usize(10usize.div_ceil(side)..25) as f64 / 10.0);
                case.size = [0, 1].map(|axis| (source[axis] as f64 * scale[axis]) as usize);
                case.mapping = SourceMapping::ByScale(scale);
            }
            1 => {
                let size = source.map(|side| rng.usize(4..=4 * side) as f64 / 4.0);
                let origin = [0, 1].map(|axis| {
                    rng.usize(..=(4.0 * (source[axis] as f64 - size[axis])) as usize) as f64 / 4.0
                });
                case.mapping = SourceMapping::Region { origin, size };
            }
            _ => {}
        }
        case
    }

    pub fn resize(&self) -> Resize {
        self.apply_options(match self.mapping {
            SourceMapping::BySize => Resize::to(self.size),
            SourceMapping::ByScale(scale) => Resize::scales(scale),
            SourceMapping::Region { origin, size } => Resize::to(self.size).region(origin, size),
        })
    }

    /// Sets all options of `resize` but its target.
    pub fn apply_options(&self, resize: Resize) -> Resize {
        resize
            .filter(self.filter)
            .antialias(self.antialias)
            .coordinates(self.coordinates)
            .nearest_mode(self.nearest_mode)
            .cubic_coefficient(self.cubic_a)
            .exclude_outside(self.exclude_outside)
            .rounding(self.rounding)
    }

    /// The weight of every source sample in each output. `None` is an extrapolated output.
    pub fn build_matrix(&self, axis: usize) -> Vec<Option<Vec<f64>>> {
        let (n, m) = (self.source[axis] as f64, self.size[axis] as f64);
        let (start, extent, ratio) = match self.mapping {
            SourceMapping::BySize => (0.0, n, n / m),
            SourceMapping::ByScale(scale) => (0.0, n, 1.0 / scale[axis]),
            SourceMapping::Region { origin, size } => (origin[axis], size[axis], size[axis] / m),
        };
        let row = |i: f64| {
            let half_pixel = (i + 0.5) * ratio - 0.5;
            let x = match self.coordinates {
                Coordinates::PytorchHalfPixel | Coordinates::AlignCorners if m == 1.0 => 0.0,
                Coordinates::HalfPixel | Coordinates::PytorchHalfPixel => half_pixel,
                Coordinates::HalfPixelSymmetric => {
                    half_pixel + extent / 2.0 * (1.0 - m * ratio / extent)
                }
                Coordinates::AlignCorners => i * (extent - 1.0) / (m - 1.0),
                Coordinates::Asymmetric => i * ratio,
                Coordinates::HalfPixelUnshifted => (i + 0.5) * ratio,
                Coordinates::CropAndResize { start, end, .. } => {
                    let fraction = if m == 1.0 { 0.5 } else { i / (m - 1.0) };
                    let x = (start[axis] + fraction * (end[axis] - start[axis])) * (n - 1.0);
                    (-TIE_TOLERANCE..=n - 1.0 + TIE_TOLERANCE).contains(&x).then_some(x)?
                }
                other => unreachable!("no test uses {other:?}"),
            };
            Some(self.compute_weights(start + x, ratio, self.source[axis]))
        };
        (0..self.size[axis]).map(|i| row(i as f64)).collect()
    }

    fn compute_weights(&self, x: f64, ratio: f64, n: usize) -> Vec<f64> {
        let mut weights = vec![0.0; n];
        let clamped = |j: f64| j.clamp(0.0, n as f64 - 1.0) as usize;
        if self.filter == Filter::Nearest {
            weights[clamped(match self.nearest_mode {
                NearestMode::RoundPreferFloor => (x - TIE_TOLERANCE).round(),
                NearestMode::RoundPreferCeil => (x + TIE_TOLERANCE).round(),
                NearestMode::Floor => (x + TIE_TOLERANCE).floor(),
                NearestMode::Ceil => (x - TIE_TOLERANCE).ceil(),
            })] = 1.0;
            return weights;
        }
        let widening = if self.antialias { ratio.max(1.0) } else { 1.0 };
        let radius = 5.0 * ratio.max(1.0);
        for j in ((x - radius) as i64 - 1..=(x + radius) as i64 + 1).map(|j| j as f64) {
            let is_outside = clamped(j) as f64 != j;
            if !(is_outside && (self.exclude_outside || self.filter == Filter::Area)) {
                weights[clamped(j)] += match self.filter {
                    Filter::Area => {
                        ((x + ratio / 2.0).min(j + 0.5) - (x - ratio / 2.0).max(j - 0.5)).max(0.0)
                    }
                    _ => self.evaluate_filter((j - x).abs() / widening),
                };
            }
        }
        let sum: f64 = weights.iter().sum();
        weights.iter().map(|weight| weight / sum).collect()
    }

    fn evaluate_filter(&self, d: f64) -> f64 {
        let a = self.cubic_a;
        let lanczos =
            |lobes: f64| lobes * (PI * d).sin() * (PI * d / lobes).sin() / (PI * d).powi(2);
        match self.filter {
            _ if (d - d.round()).abs() < TIE_TOLERANCE => f64::from(d < TIE_TOLERANCE),
            Filter::Bilinear if d < 1.0 => 1.0 - d,
            Filter::Bicubic if d < 1.0 => (a + 2.0) * d.powi(3) - (a + 3.0) * d.powi(2) + 1.0,
            Filter::Bicubic if d < 2.0 => {
                a * d.powi(3) - 5.0 * a * d.powi(2) + 8.0 * a * d - 4.0 * a
            }
            Filter::Lanczos3 if d < 3.0 => lanczos(3.0),
            Filter::Lanczos4 if d < 4.0 => lanczos(4.0),
            _ => 0.0,
        }
    }

    /// The result for `image`, with the rounding of `self.rounding` if `is_u8`.
    pub fn apply(&self, image: &Host, is_u8: bool) -> Host {
        self.apply_in_range(image, is_u8.then_some([0.0, 255.0]))
    }

    /// The result for `image`, with the rounding of `self.rounding` if it has an integer `range`.
    pub fn apply_in_range(&self, image: &Host, range: Option<[f64; 2]>) -> Host {
        let (is_integer, [lowest, highest]) = (range.is_some(), range.unwrap_or_default());
        let fill = match self.coordinates {
            Coordinates::CropAndResize { extrapolation, .. } => extrapolation,
            _ => 0.0,
        };
        let pass = |image: &Host, axis: usize, is_rounded: bool| {
            let (matrix, mut shape) = (self.build_matrix(axis), image.shape);
            shape[2 + axis] = self.size[axis];
            Host::from_fn(shape, |mut index| {
                let Some(weights) = &matrix[index[2 + axis]] else { return fill };
                let mut sum = 0.0;
                for (j, weight) in weights.iter().enumerate().filter(|(_, weight)| **weight != 0.0)
                {
                    index[2 + axis] = j;
                    sum += weight * image.get(index);
                }
                if is_rounded { (sum + TIE_TOLERANCE).round().clamp(lowest, highest) } else { sum }
            })
        };
        let each_pass = is_integer && self.rounding == Rounding::EachPass;
        let is_tall = self.source[0] > 100 * self.source[1] && self.size[0] < self.source[0];
        let first = usize::from(!(each_pass && is_tall));
        pass(
            &pass(image, first, each_pass),
            1 - first,
            is_integer && self.rounding != Rounding::Never,
        )
    }
}
