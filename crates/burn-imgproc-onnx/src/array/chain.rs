//! A description of the steps that were applied to u8 frames, as long as one launch of
//! `Preprocess` can perform all of them. An `append_` method returns `None` if it cannot.

use std::ops::Range;

use burn::tensor::DType;
use burn_imgproc::{
    Align, Canvas, Coordinates, Fill, Preprocess, PreprocessOptions, Resize, ResizeOptions,
    Rounding,
};

use super::operators::Binary;

/// Bounds the recursion depth when a chain is evaluated step by step.
const MAX_STEP_COUNT: usize = 32;

/// The meaning of an axis. The order is that of the result of `Preprocess`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum AxisRole {
    Frame,
    Channel,
    Row,
    Column,
    /// An additional axis of length 1.
    Singleton,
}

#[derive(Clone)]
pub struct Chain {
    pub source_roles: Vec<AxisRole>,
    pub roles: Vec<AxisRole>,
    /// Whether the chain describes one frame of a batch, and applies to each of them.
    pub is_per_frame: bool,
    pub step_names: Vec<&'static str>,
    resized_size: [usize; 2],
    /// The `[y, x]` position of the resized frame's top-left corner in the result.
    pub corner: [isize; 2],
    pub settings: Settings,
}

/// The part of a chain that does not depend on the size of a frame.
#[derive(Clone, Copy, PartialEq)]
pub struct Settings {
    resize: Option<ResizeOptions>,
    canvas_size: Option<[usize; 2]>,
    swaps_channels: bool,
    /// The gain, the bias and the padding value of each output channel.
    channels: [[f64; 3]; 3],
}

impl Chain {
    /// Starts a chain on one frame or a batch, with three channels first or last.
    pub fn from_source_shape(shape: &[usize]) -> Option<Self> {
        use AxisRole::*;
        let roles = match shape {
            [_, _, 3] => vec![Row, Column, Channel],
            [3, _, _] => vec![Channel, Row, Column],
            [_, _, _, 3] => vec![Frame, Row, Column, Channel],
            [_, 3, _, _] => vec![Frame, Channel, Row, Column],
            _ => return None,
        };
        let row_axis = roles.iter().position(|&role| role == Row)?;
        Some(Self {
            source_roles: roles.clone(),
            roles,
            is_per_frame: false,
            step_names: Vec::new(),
            resized_size: [shape[row_axis], shape[row_axis + 1]],
            corner: [0; 2],
            settings: Settings {
                resize: None,
                canvas_size: None,
                swaps_channels: false,
                channels: [[1.0, 0.0, 0.0]; 3],
            },
        })
    }

    pub fn is_full(&self) -> bool {
        self.step_names.len() >= MAX_STEP_COUNT
    }

    /// Whether `Preprocess` can produce `dtype`, and would replace more than one step.
    pub fn should_fuse(&self, dtype: DType) -> bool {
        dtype.is_float() && self.step_names.len() > 1
    }

    pub fn append_step(mut self, name: &'static str) -> Self {
        self.step_names.push(name);
        self
    }

    pub fn append_permute(self, permutation: &[usize]) -> Self {
        let roles = permutation.iter().map(|&axis| self.roles[axis]).collect();
        Self { roles, ..self }.append_step("Transpose")
    }

    /// The reshape may only add and remove axes of length 1.
    pub fn append_reshape(self, input_shape: &[usize], output_shape: &[usize]) -> Option<Self> {
        let mut input_axes = input_shape.iter().zip(&self.roles).filter(|(len, _)| **len > 1);
        let find_role = |len: &usize| match len {
            1 => Some(AxisRole::Singleton),
            _ => input_axes.next().filter(|(old_len, _)| *old_len == len).map(|(_, &role)| role),
        };
        let roles: Vec<_> = output_shape.iter().map(find_role).collect::<Option<_>>()?;
        (roles.contains(&AxisRole::Row) && roles.contains(&AxisRole::Column))
            .then(|| Self { roles, ..self }.append_step("Reshape"))
    }

    /// Only the channel axis can be flipped, which converts between RGB and BGR.
    pub fn append_flip(mut self, axis: usize) -> Option<Self> {
        self.settings.swaps_channels ^= true;
        self.settings.channels.reverse();
        (self.roles[axis] == AxisRole::Channel).then(|| self.append_step("Reverse"))
    }

    /// A resize of u8 rounds and clamps its result. A resize of floats does neither.
    pub fn append_resize(
        mut self,
        axes: [usize; 2],
        resize: &Resize,
        size: [usize; 2],
        dtype: DType,
    ) -> Option<Self> {
        let crops = matches!(resize.options.coordinates, Some(Coordinates::CropAndResize { .. }));
        let is_first = self.settings.resize.is_none() && self.settings.canvas_size.is_none();
        let is_spatial = axes.map(|axis| self.roles.get(axis))
            == [Some(&AxisRole::Row), Some(&AxisRole::Column)];
        let rounding = Some(if dtype == DType::U8 { Rounding::Once } else { Rounding::Never });
        self.settings.resize = Some(ResizeOptions { rounding, ..resize.options });
        self.resized_size = size;
        (is_first && is_spatial && !crops).then(|| self.append_step("Resize"))
    }

    /// Padding cannot follow another crop, because it would restore the cropped pixels.
    pub fn append_crop_or_pad(
        mut self,
        shape: &[usize],
        ranges: &[Range<i64>],
        fill_value: f64,
    ) -> Option<Self> {
        let (mut canvas_size, mut pads) = ([0; 2], false);
        for ((role, range), &len) in self.roles.iter().zip(ranges).zip(shape) {
            match [AxisRole::Row, AxisRole::Column].iter().position(|spatial| spatial == role) {
                Some(index) => {
                    canvas_size[index] = (range.end - range.start) as usize;
                    self.corner[index] -= range.start as isize;
                    pads |= range.start < 0 || range.end > len as i64;
                }
                None if *range == (0..len as i64) => {}
                None => return None,
            }
        }
        let is_first = self.settings.canvas_size.replace(canvas_size).is_none();
        if is_first {
            self.settings.channels.iter_mut().for_each(|[.., padding]| *padding = fill_value);
        }
        (is_first || !pads).then(|| self.append_step("CropOrPad"))
    }

    /// The right operand has `shape` and `values`. It must be a scalar or one value per channel.
    pub fn append_affine(mut self, op: Binary, shape: &[usize], values: &[f64]) -> Option<Self> {
        let mut axes = shape.iter().zip(&self.roles);
        let is_per_channel = axes.all(|(&len, &role)| len == 1 || role == AxisRole::Channel);
        // Addition and subtraction leave the gain, at index 0, unchanged.
        let (name, first_index) = match op {
            Binary::Add => ("Add", 1),
            Binary::Sub => ("Sub", 1),
            Binary::Mul => ("Mul", 0),
            Binary::Div => ("Div", 0),
            _ => return None,
        };
        for (channel, &value) in self.settings.channels.iter_mut().zip(values.iter().cycle()) {
            for term in &mut channel[first_index..] {
                *term = op.apply_to_floats(*term, value);
            }
        }
        is_per_channel.then(|| self.append_step(name))
    }

    pub fn to_preprocess(&self, align: Align, dtype: DType) -> Preprocess {
        let Settings { resize, canvas_size, swaps_channels, channels } = self.settings;
        let options = PreprocessOptions {
            resize: resize.unwrap_or_default(),
            canvas: canvas_size.map_or(Canvas::Exact, Canvas::Crop),
            align,
            fill: Fill::Value(channels.map(|[.., padding]| padding)),
            swap_channels: swaps_channels,
            scale: 1.0,
            mean: channels.map(|[gain, bias, _]| -bias / gain),
            std: channels.map(|[gain, ..]| 1.0 / gain),
            ..Default::default()
        };
        Preprocess { options, dtype }
    }

    /// Whether `align` puts the resized frame at this chain's `corner`.
    pub fn matches_alignment(&self, align: Align) -> bool {
        let canvas_size = self.settings.canvas_size.unwrap_or(self.resized_size);
        align.corner(self.resized_size, canvas_size) == self.corner
    }
}
