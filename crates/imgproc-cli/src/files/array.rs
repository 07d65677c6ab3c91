//! An image, a stack, a volume or a tensor as planar `[.., H, W]` data, with its upload and download.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use burn::prelude::*;
use burn::tensor::{DType, f16};
use burn_imgproc::OutputAxis;

use super::batch::{BatchLayout, Grouping};
use super::calibration::VoxelSize;
use super::data::{
    concatenate_bytes, convert_data, download_tensor, is_within_magnitude, reshape_data,
};
use super::geometry::Geometry;
use super::image::{ColorModel, Image, Palette, validate_white_level};
use super::input::{Input, PaletteMode, read_input};
use super::metadata::Metadata;
use super::samples::{deinterleave_channels, get_white_level, interleave_channels};

/// f32 represents every integer up to this magnitude, 2²⁴.
const MAX_EXACT_F32_INTEGER: f64 = (1 << f32::MANTISSA_DIGITS) as f64;

/// An image is `[C, H, W]`, a grayscale stack `[.., H, W]`, and any other stack `[.., C, H, W]`.
/// A NIfTI file is a tensor `[.., D, H, W]`.
pub struct Array {
    pub(super) data: TensorData,
    /// The data type of the input file, which an output image has too.
    pub(super) source_dtype: DType,
    /// `None` if the input file is a tensor.
    pub(super) image_layout: Option<ImageLayout>,
    /// The axis over the slices of a volume. An image and a tensor `[H, W]` have none.
    depth_axis: Option<usize>,
    grouping: Grouping,
    pub(super) metadata: Metadata,
}

/// How the leading axes of an array divide into pages and channels.
#[derive(Clone)]
pub(super) struct ImageLayout {
    /// It is empty for a single image.
    pub stack_shape: Vec<usize>,
    pub color: ColorModel,
}

/// An array on a device: its slices `[N, H, W]`, or a batch `[N, D, H, W]`.
pub enum DeviceArray<const D: usize> {
    Float(Tensor<D>),
    Int(Tensor<D, Int>),
    Bool(Tensor<D, Bool>),
}

/// A [`DeviceArray`] in a data type that reductions accept.
pub enum NumericArray<const D: usize> {
    Float(Tensor<D>),
    Int(Tensor<D, Int>),
}

impl<const D: usize> DeviceArray<D> {
    fn into_numeric(self) -> NumericArray<D> {
        match self {
            Self::Float(tensor) => NumericArray::Float(tensor),
            Self::Int(tensor) => NumericArray::Int(tensor),
            Self::Bool(_) => unreachable!("booleans are uploaded as u8"),
        }
    }
}

impl Array {
    /// Reads a tensor, a NIfTI file, an image or a stack. A palette is expanded to its colors.
    pub fn read(path: &Path) -> Result<Self> {
        Self::from_input(read_input(path, PaletteMode::Colors)?, path)
    }

    /// Like [`Self::read`], but an image with a palette is read as its indices, `[1, H, W]`.
    pub fn read_indexed(path: &Path) -> Result<Self> {
        Self::from_input(read_input(path, PaletteMode::Indices)?, path)
    }

    /// Like [`Self::read`], but an image is converted to grayscale.
    pub fn read_gray(path: &Path) -> Result<Self> {
        Self::read_converted(path, Image::into_gray)
    }

    /// Like [`Self::read`], but an image is passed through `convert`.
    pub(super) fn read_converted(path: &Path, convert: fn(Image) -> Result<Image>) -> Result<Self> {
        let input = match read_input(path, PaletteMode::Colors)? {
            Input::Image(image) => Input::Image(
                convert(image).with_context(|| format!("cannot use {}", path.display()))?,
            ),
            tensor => tensor,
        };
        Self::from_input(input, path)
    }

    fn from_input(input: Input, path: &Path) -> Result<Self> {
        match input {
            Input::Tensor(data, metadata) => {
                let shape = data.shape().to_vec();
                ensure!(
                    shape.len() >= 2 && !shape.contains(&0),
                    "{} has the shape {shape:?}; expected a non-empty [.., H, W]",
                    path.display()
                );
                Ok(Self::from_tensor(data, metadata))
            }
            Input::Image(image) => {
                let (stack_shape, size) = (image.stack_shape().to_vec(), image.size());
                let mut data = deinterleave_channels(image.samples)?;
                if !stack_shape.is_empty() && image.color == ColorModel::Gray {
                    data = reshape_data(data, &[&stack_shape[..], &size].concat());
                }
                let layout = ImageLayout { stack_shape, color: image.color };
                Ok(Self::new(data, Some(layout), image.metadata))
            }
        }
    }

    pub(super) fn from_tensor(data: TensorData, metadata: Metadata) -> Self {
        Self::new(data, None, metadata)
    }

    /// The bytes are reference-counted, so that an upload to the CPU backend does not copy them.
    fn new(data: TensorData, image_layout: Option<ImageLayout>, metadata: Metadata) -> Self {
        let (bytes, shape, source_dtype) = data.into_parts();
        let data = TensorData::from_bytes(bytes.shared(), shape, source_dtype);
        let depth_axis = match image_layout {
            Some(_) => metadata.calibration.find_depth_axis(),
            None => data.rank().checked_sub(3),
        };
        let grouping =
            if metadata.geometry.is_some() { Grouping::Volumes } else { Grouping::Slices };
        Self { data, source_dtype, image_layout, depth_axis, grouping, metadata }
    }

    /// `[height, width]`.
    pub fn size(&self) -> [usize; 2] {
        *self.data.shape().last_chunk().expect("an array has two axes")
    }

    pub(super) fn leading_shape(&self) -> &[usize] {
        &self.data.shape()[..self.data.rank() - 2]
    }

    /// The number of `[H, W]` slices.
    pub fn slice_count(&self) -> usize {
        self.leading_shape().iter().product()
    }

    /// The number of channels of an image. It is 1 for a tensor.
    pub fn channel_count(&self) -> usize {
        self.image_layout.as_ref().map_or(1, |layout| layout.color.channel_count())
    }

    /// By default, a NIfTI file has volumes, and any other file has slices.
    pub fn grouping(&self) -> Grouping {
        self.grouping
    }

    /// Selects the items of the batch.
    pub fn set_grouping(&mut self, grouping: Grouping) -> Result<()> {
        let has_only_channels =
            self.depth_axis.is_none() && self.metadata.calibration.has_channel_pages();
        ensure!(
            grouping == Grouping::Slices || !has_only_channels,
            "a 3-D operation requires slices, but the stack's metadata says that its pages are \
             channels"
        );
        self.grouping = grouping;
        Ok(())
    }

    pub fn has_depth_axis(&self) -> bool {
        self.depth_axis.is_some()
    }

    pub(super) fn get_volume_layout(&self) -> BatchLayout<'_> {
        BatchLayout::new(self.leading_shape(), self.depth_axis)
    }

    /// The depth axis, if the items of the batch are volumes.
    fn item_depth_axis(&self) -> Option<usize> {
        self.depth_axis.filter(|_| self.grouping == Grouping::Volumes)
    }

    fn get_batch_layout(&self) -> BatchLayout<'_> {
        BatchLayout::new(self.leading_shape(), self.item_depth_axis())
    }

    /// The `[D, H, W]` of each item of the batch. The depth of a slice is 1.
    pub fn item_size(&self) -> [usize; 3] {
        let [height, width] = self.size();
        [self.get_batch_layout().depth(), height, width]
    }

    /// `Some` if the input file is NIfTI.
    pub fn geometry(&self) -> Option<&Geometry> {
        self.metadata.geometry.as_ref()
    }

    /// Returns the physical size of the voxels. That of a NIfTI file is in millimeters.
    pub fn get_voxel_size(&self) -> Result<VoxelSize> {
        if let Some(geometry) = self.geometry() {
            return geometry.get_spacing().map(VoxelSize::from_millimeters);
        }
        let voxel_size = self.metadata.calibration.voxel_size.context(
            "it has no voxel size; expected NIfTI, or a TIFF with an ImageJ or OME calibration in \
             a unit of length",
        )?;
        ensure!(
            voxel_size.slice_spacing.is_some() || self.item_depth_axis().is_none(),
            "it has a pixel size, but no spacing of its slices"
        );
        Ok(voxel_size)
    }

    /// Marks the metadata that describes the positions of the pixels as content that no output keeps.
    pub fn invalidate_positions(&mut self) {
        self.metadata.invalidate_positions();
    }

    /// Removes the intensity scaling of a NIfTI file, for a result that is outside its range.
    pub fn invalidate_value_range(&mut self) {
        self.metadata.invalidate_value_range();
    }

    /// Makes the metadata describe the output of a resize of each item to `axes`.
    pub fn resample_metadata(&mut self, axes: &[OutputAxis]) {
        let item_size = self.item_size();
        self.metadata.resample(&item_size[3 - axes.len()..], axes);
    }

    /// `Some` if the values are the indices of an image's palette.
    pub fn palette_mut(&mut self) -> Option<&mut Palette> {
        match &mut self.image_layout.as_mut()?.color {
            ColorModel::Indexed(palette) => Some(palette),
            _ => None,
        }
    }

    pub fn source_dtype(&self) -> DType {
        self.source_dtype
    }

    /// The value of white and of opaque alpha, if [`Self::validate_white_level`] succeeds.
    pub fn white_level(&self) -> f32 {
        get_white_level(self.source_dtype)
    }

    /// Rejects data whose values are not intensities between black and white.
    pub fn validate_white_level(&self) -> Result<()> {
        ensure!(
            self.image_layout.is_some() || !self.source_dtype.is_float(),
            "a tensor of {} has no defined white level",
            self.source_dtype.name()
        );
        validate_white_level(&self.data)
    }

    /// Whether this is an image whose last channel is alpha.
    pub fn has_alpha(&self) -> bool {
        self.image_layout.as_ref().is_some_and(|layout| layout.color.has_alpha())
    }

    /// Whether the slice, or the item of the batch, at `index` belongs to the alpha channel.
    pub fn is_alpha(&self, index: usize) -> bool {
        self.has_alpha() && (index + 1).is_multiple_of(self.channel_count())
    }

    fn slice_bytes(&self) -> std::slice::Chunks<'_, u8> {
        self.data.as_bytes().chunks(self.data.as_bytes().len() / self.slice_count())
    }

    /// Returns the alpha channel of each page, `[P, H, W]`.
    fn extract_alpha(&self) -> Result<TensorData> {
        let (channel_count, [height, width]) = (self.channel_count(), self.size());
        let slices = self.slice_bytes().skip(channel_count - 1).step_by(channel_count);
        let shape = [self.slice_count() / channel_count, height, width];
        concatenate_bytes(slices, &shape, self.data.dtype())
    }

    /// Whether any pixel is not opaque.
    pub fn has_transparency(&self) -> Result<bool> {
        let opaque = self.white_level();
        Ok(self.has_alpha() && self.extract_alpha()?.iter::<f32>().any(|alpha| alpha < opaque))
    }

    /// Replaces the alpha channel with that of `source`, which has the same shape.
    pub fn copy_alpha_from(&mut self, source: &Self) -> Result<()> {
        let alpha = convert_data(source.extract_alpha()?, self.data.dtype())?;
        let slices = self.slice_bytes().enumerate().map(|(index, slice)| {
            if !self.is_alpha(index) {
                return slice;
            }
            &alpha.as_bytes()[index / self.channel_count() * slice.len()..][..slice.len()]
        });
        self.data = concatenate_bytes(slices, self.data.shape(), alpha.dtype())?;
        Ok(())
    }

    /// Selects the data type on the device, when `--dtype` is not given.
    fn select_default_dtype(&self, device: &Device) -> Result<DType> {
        Ok(match self.source_dtype {
            dtype @ (DType::F64 | DType::BF16) if !device.supports_dtype(dtype) => {
                bail!(
                    "the device does not support {}; convert the input with --dtype f32",
                    dtype.name()
                )
            }
            dtype @ (DType::U16 | DType::I16) => {
                if device.supports_dtype(dtype) {
                    dtype
                } else {
                    DType::F32
                }
            }
            dtype if dtype == DType::U8 || dtype.is_float() || dtype.is_bool() => dtype,
            // The operators treat other integers as labels, but an image or a scan has intensities.
            _ if !self.is_plain_tensor() && self.is_exact_in_f32() => DType::F32,
            dtype if device.supports_dtype(dtype) => dtype,
            dtype => {
                ensure!(
                    is_within_magnitude(&self.data, i32::MAX.into()),
                    "the device does not support {}, and the input has values beyond i32",
                    dtype.name()
                );
                DType::I32
            }
        })
    }

    fn is_plain_tensor(&self) -> bool {
        self.image_layout.is_none() && self.geometry().is_none()
    }

    fn is_exact_in_f32(&self) -> bool {
        self.source_dtype.size() < 4 || is_within_magnitude(&self.data, MAX_EXACT_F32_INTEGER)
    }

    /// Uploads the slices as `dtype`. By default they keep their data type if the device supports
    /// that, except that an image or a NIfTI file of integers other than u8, u16 and i16 becomes f32.
    pub fn upload(&self, dtype: Option<DType>, device: &Device) -> Result<DeviceArray<3>> {
        let [height, width] = self.size();
        let slices = reshape_data(self.data.clone(), &[self.slice_count(), height, width]);
        self.upload_data(slices, dtype, device)
    }

    /// Like [`Self::upload`], but the result is the batch of slices or volumes.
    pub fn upload_batch(&self, dtype: Option<DType>, device: &Device) -> Result<DeviceArray<4>> {
        self.upload_data(self.get_batch_layout().gather_batch(self.data.clone())?, dtype, device)
    }

    /// `data` has the values of this array.
    fn upload_data<const D: usize>(
        &self,
        data: TensorData,
        dtype: Option<DType>,
        device: &Device,
    ) -> Result<DeviceArray<D>> {
        let dtype = dtype.map_or_else(|| self.select_default_dtype(device), Ok)?;
        if dtype == DType::F16 {
            ensure!(
                self.source_dtype == dtype || is_within_magnitude(&self.data, f16::MAX.into()),
                "the input has values beyond 65504, the maximum of f16; use --dtype f32"
            );
            ensure!(device.supports_dtype(dtype), "the device does not support f16");
        }
        let storage_dtype = if dtype.is_bool() { DType::U32 } else { dtype };
        burn_imgproc::check_tensor(device, data.shape(), storage_dtype)?;
        let data = convert_data(data, dtype)?;
        Ok(match dtype {
            DType::Bool(_) => DeviceArray::Bool(Tensor::from_data(data, device)),
            _ if dtype.is_float() => DeviceArray::Float(Tensor::from_data(data, (device, dtype))),
            _ => DeviceArray::Int(Tensor::from_data(data, (device, dtype))),
        })
    }

    /// Uploads the slices for a reduction.
    pub fn upload_numeric(&self, dtype: Option<DType>, device: &Device) -> Result<NumericArray<3>> {
        Ok(self.upload(self.select_numeric_dtype(dtype)?, device)?.into_numeric())
    }

    /// Uploads the batch of slices or volumes for a reduction.
    pub fn upload_numeric_batch(
        &self,
        dtype: Option<DType>,
        device: &Device,
    ) -> Result<NumericArray<4>> {
        Ok(self.upload_batch(self.select_numeric_dtype(dtype)?, device)?.into_numeric())
    }

    /// By default, booleans become u8, and integers other than u8, u16 and i16 become f32.
    fn select_numeric_dtype(&self, dtype: Option<DType>) -> Result<Option<DType>> {
        Ok(match (dtype, self.source_dtype) {
            (None, DType::U8 | DType::Bool(_)) => Some(DType::U8),
            (None, DType::U16 | DType::I16) => None,
            (None, source_dtype) if !source_dtype.is_float() => {
                ensure!(
                    self.is_exact_in_f32(),
                    "the input has integers beyond 2^24; use --dtype f32 to round them"
                );
                Some(DType::F32)
            }
            _ => dtype,
        })
    }

    /// Reshapes `data` to this array's leading axes, followed by `trailing_shape`.
    pub fn restore_leading_axes(&self, data: TensorData, trailing_shape: &[usize]) -> TensorData {
        reshape_data(data, &[self.leading_shape(), trailing_shape].concat())
    }

    /// Reshapes `data`, which has `len` values for each item of the batch, to `[.., len]`.
    pub fn restore_batch_axes(&self, data: TensorData, len: usize) -> TensorData {
        reshape_data(data, &[self.get_batch_layout().batch_shape(), vec![len]].concat())
    }

    /// Names each item of the batch by its index in a stack or a tensor, and by its channel.
    pub fn get_item_names(&self) -> Vec<String> {
        let batch_shape = self.get_batch_layout().batch_shape();
        let format_index = |shape: &[usize], index: usize| {
            let get_coordinate =
                |axis: usize| index / shape[axis + 1..].iter().product::<usize>() % shape[axis];
            format!("{:?}", (0..shape.len()).map(get_coordinate).collect::<Vec<_>>())
        };
        let get_name = |index: usize| {
            let Some(layout @ ImageLayout { color, .. }) = &self.image_layout else {
                return format_index(&batch_shape, index);
            };
            let stack_shape = self.remove_channel_axis(&batch_shape, layout);
            let (page, channel) = (index / color.channel_count(), index % color.channel_count());
            let channel_name = match color {
                ColorModel::Rgb | ColorModel::Rgba => {
                    ["red", "green", "blue", "alpha"][channel].into()
                }
                ColorModel::Multiband(_) => format!("band{channel}"),
                _ => ["gray", "alpha"][channel].into(),
            };
            match (stack_shape.is_empty(), color) {
                (true, _) => channel_name,
                (false, ColorModel::Gray) => format_index(stack_shape, page),
                (false, _) => format_index(stack_shape, page) + &channel_name,
            }
        };
        (0..batch_shape.iter().product()).map(get_name).collect()
    }

    /// Removes the channel axis from the end of `shape`, if this array has one.
    fn remove_channel_axis<'a>(&self, shape: &'a [usize], layout: &ImageLayout) -> &'a [usize] {
        let channel_axis_count = self.leading_shape().len() - layout.stack_shape.len();
        &shape[..shape.len() - channel_axis_count]
    }

    /// Downloads an operator's `output` for this array's batch, as `dtype` or else as this array's
    /// data type.
    pub fn download_output(&self, output: DeviceArray<4>, dtype: Option<DType>) -> Result<Self> {
        let batch = match output {
            DeviceArray::Float(tensor) => download_tensor(tensor),
            DeviceArray::Int(tensor) => download_tensor(tensor),
            DeviceArray::Bool(tensor) => download_tensor(tensor),
        }?;
        let mut result =
            self.create_result(convert_data(batch, dtype.unwrap_or(self.source_dtype))?)?;
        result.source_dtype = self.source_dtype;
        result.metadata.scaling = self.metadata.scaling.filter(|_| dtype.is_none());
        Ok(result)
    }

    /// Converts an operator's output `batch` to an array with the axes and the metadata of this one.
    pub fn create_result(&self, batch: TensorData) -> Result<Self> {
        let depth = batch.shape()[1];
        Ok(Self {
            source_dtype: batch.dtype(),
            data: self.get_batch_layout().scatter_batch(batch)?,
            image_layout: self.image_layout.as_ref().map(|_| self.get_output_layout(depth)),
            depth_axis: self.depth_axis.or((depth > 1).then_some(0)),
            grouping: self.grouping,
            metadata: self.metadata.clone(),
        })
    }

    /// Returns the data as `[.., D, H, W]`, with any channels before the depth.
    pub(super) fn to_volumes(&self) -> Result<TensorData> {
        let layout = self.get_volume_layout();
        let shape = [&layout.batch_shape()[..], &[layout.depth()], &self.size()].concat();
        Ok(reshape_data(layout.gather_batch(self.data.clone())?, &shape))
    }

    pub fn into_data(self) -> TensorData {
        self.data
    }

    /// The layout in an image file of a result whose items have `depth` slices. A tensor `[C, H, W]`
    /// of u8, u16 or booleans with at most four slices is one image, unless it is a volume. Any other
    /// tensor is a stack of grayscale pages.
    pub(super) fn get_output_layout(&self, depth: usize) -> ImageLayout {
        let shape = self.get_batch_layout().get_leading_shape(depth);
        if let Some(layout) = &self.image_layout {
            let stack_shape = self.remove_channel_axis(&shape, layout).into();
            return ImageLayout { stack_shape, color: layout.color.clone() };
        }
        let slice_count: usize = shape.iter().product();
        let has_color_channels = slice_count <= 4
            && shape.last() == Some(&slice_count)
            && matches!(self.source_dtype, DType::U8 | DType::U16 | DType::Bool(_))
            && self.is_plain_tensor()
            && self.grouping == Grouping::Slices;
        if has_color_channels || slice_count == 1 {
            let color = ColorModel::from_channel_count(slice_count);
            return ImageLayout { stack_shape: Vec::new(), color };
        }
        ImageLayout { stack_shape: shape, color: ColorModel::Gray }
    }

    /// Converts to an image with the input file's data type. Booleans become 0 and 255.
    pub(super) fn into_image(self) -> Result<Image> {
        let ImageLayout { stack_shape, color } = self.get_output_layout(self.item_size()[0]);
        let shape = [&stack_shape[..], &[color.channel_count()], &self.size()].concat();
        let dtype = match self.source_dtype {
            DType::Bool(_) => self.data.dtype(),
            // No image format has bf16.
            DType::BF16 => DType::F32,
            dtype => dtype,
        };
        let samples = interleave_channels(reshape_data(convert_data(self.data, dtype)?, &shape))?;
        let image = Image { samples, color, metadata: self.metadata };
        if self.source_dtype.is_bool() { image.quantize(DType::U8) } else { Ok(image) }
    }
}
