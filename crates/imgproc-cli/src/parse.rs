//! Parsers for sizes, points and borders. Arguments give x first; the results have it last.

use std::str::FromStr;

use burn_imgproc::Border;

use crate::files::{Grouping, get_unit_length};

const SIZE_SEPARATORS: &[char] = &['x', 'X', '×'];

/// One value for each axis of a slice, `[y, x]`, or of a volume, `[z, y, x]`.
#[derive(Clone, Copy)]
pub enum AxisValues<T> {
    Slice([T; 2]),
    Volume([T; 3]),
}

impl<T> AxisValues<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::Slice(values) => values,
            Self::Volume(values) => values,
        }
    }

    pub fn grouping(&self) -> Grouping {
        Grouping::from_axis_count(self.as_slice().len())
    }
}

/// Scale factors or spacings.
#[derive(Clone, Copy)]
pub enum Factors {
    Uniform(f64),
    PerAxis(AxisValues<f64>),
}

impl Factors {
    /// Repeats a uniform value for three axes if `is_volume`, and otherwise for two.
    pub fn expand(self, is_volume: bool) -> AxisValues<f64> {
        match self {
            Self::Uniform(value) if is_volume => AxisValues::Volume([value; 3]),
            Self::Uniform(value) => AxisValues::Slice([value; 2]),
            Self::PerAxis(values) => values,
        }
    }
}

/// Parses `N` numbers with one of `separators` between them, and returns them in reverse order.
fn parse_values<T: FromStr, const N: usize>(text: &str, separators: &[char]) -> Option<[T; N]> {
    let values: Option<Vec<T>> =
        text.rsplit(separators).map(|value| value.trim().parse().ok()).collect();
    values?.try_into().ok()
}

fn parse_axis_values<T: FromStr>(text: &str, separators: &[char]) -> Option<AxisValues<T>> {
    (parse_values(text, separators).map(AxisValues::Slice))
        .or_else(|| parse_values(text, separators).map(AxisValues::Volume))
}

fn parse_factors(text: &str, separators: &[char]) -> Option<Factors> {
    let uniform = text.trim().parse().ok().map(Factors::Uniform);
    uniform.or_else(|| parse_axis_values(text, separators).map(Factors::PerAxis))
}

fn is_valid_spacing(spacing: &AxisValues<f64>) -> bool {
    spacing.as_slice().iter().all(|&value| value > 0.0 && value.is_finite())
}

/// Parses `WIDTHxHEIGHT`.
pub fn parse_size(text: &str) -> Result<[usize; 2], &'static str> {
    parse_values(text, SIZE_SEPARATORS).ok_or("expected WIDTHxHEIGHT, such as 640x480")
}

/// Parses `WIDTHxHEIGHT` or `WIDTHxHEIGHTxDEPTH`.
pub fn parse_sides(text: &str) -> Result<AxisValues<usize>, &'static str> {
    parse_axis_values(text, SIZE_SEPARATORS)
        .ok_or("expected WIDTHxHEIGHT or WIDTHxHEIGHTxDEPTH, such as 640x480")
}

/// Parses one scale factor, or one for each side.
pub fn parse_scale(text: &str) -> Result<Factors, &'static str> {
    parse_factors(text, SIZE_SEPARATORS)
        .ok_or("expected a number, such as 0.5, or one for each side, such as 2x1.5 or 1x1x3")
}

/// Parses `X,Y` or `X,Y,Z`.
pub fn parse_spacing(text: &str) -> Result<AxisValues<f64>, &'static str> {
    (parse_axis_values(text, &[',']).filter(is_valid_spacing))
        .ok_or("expected X,Y or X,Y,Z with positive values, such as 0.5,0.5,2")
}

/// Parses one spacing, or one for each axis.
pub fn parse_output_spacing(text: &str) -> Result<Factors, &'static str> {
    (parse_factors(text, &[',']).filter(|spacing| is_valid_spacing(&spacing.expand(true))))
        .ok_or("expected S, X,Y or X,Y,Z with positive values, such as 1 or 0.5,0.5,2")
}

/// Parses a length with a unit, such as `2.5mm`, to millimeters.
pub fn parse_length(text: &str) -> Option<f64> {
    let number = text.trim().trim_end_matches(char::is_alphabetic);
    let unit_length = get_unit_length(&text.trim()[number.len()..])?;
    let length: f64 = number.trim().parse().ok()?;
    (length >= 0.0).then_some(length * unit_length)
}

/// Parses `X,Y` or `X,Y,Z`.
pub fn parse_point(text: &str) -> Result<AxisValues<usize>, &'static str> {
    parse_axis_values(text, &[',']).ok_or("expected X,Y or X,Y,Z, such as 2,0")
}

/// Parses `LO,HI` to `[low, high]`.
pub fn parse_range(text: &str) -> Result<[f64; 2], &'static str> {
    parse_values(text, &[',']).map(|[high, low]| [low, high]).ok_or("expected LO,HI, such as 0,256")
}

fn parse_border(text: &str) -> Option<Border> {
    match text.to_lowercase().as_str() {
        "ignore" => Some(Border::Ignore),
        "replicate" => Some(Border::Replicate),
        "reflect" => Some(Border::Reflect),
        "reflect101" => Some(Border::Reflect101),
        "wrap" => Some(Border::Wrap),
        other => other.strip_prefix("constant:")?.trim().parse().ok().map(Border::Constant),
    }
}

/// Parses a border mode that morphology supports.
pub fn parse_morph_border(text: &str) -> Result<Border, &'static str> {
    (parse_border(text).filter(|&border| border != Border::Wrap))
        .ok_or("expected ignore, replicate, reflect, reflect101 or constant:V")
}

/// Parses a border mode that warps support.
pub fn parse_warp_border(text: &str) -> Result<Border, &'static str> {
    (parse_border(text).filter(|&border| border != Border::Ignore))
        .ok_or("expected constant:V, replicate, reflect, reflect101 or wrap")
}
