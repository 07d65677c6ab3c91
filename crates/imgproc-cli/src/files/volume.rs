//! The input and the output of `segment`: one grayscale volume, or an image as a volume of one slice.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use burn::tensor::{DType, Element};
use bytemuck::Pod;
use ndarray::{Array3, ArrayView3, Axis};

use super::array::Array;
use super::data::{collect_data, convert_data};
use super::image::{ColorModel, Image};
use super::metadata::Metadata;
use super::orientation::Orientation;
use super::output::OutputFile;

pub struct Volume {
    /// `[D, H, W]`.
    pub voxels: Array3<f32>,
    pub spacing: [f64; 3],
    /// The shape of an output tensor.
    shape: Vec<usize>,
    /// `Some` if the input is NIfTI.
    orientation: Option<Orientation>,
    /// The part of the input's metadata that also applies to a mask.
    metadata: Metadata,
}

impl Volume {
    /// A NIfTI volume is reoriented to `[superior, anterior, right]`.
    pub fn read(path: &Path) -> Result<Self> {
        let array = Array::read_gray(path)?;
        let mut metadata = array.metadata.clone();
        metadata.invalidate_values();
        let data = convert_data(array.into_data(), DType::F32)?;
        let shape = data.shape().to_vec();
        let size = [2, 1, 0].map(|index| *shape.iter().nth_back(index).unwrap_or(&1));
        ensure!(
            size.iter().product::<usize>() == data.num_elements(),
            "{} has the shape {shape:?} of a time series or a batch; expected [H, W] or [D, H, W]",
            path.display()
        );
        let voxels = Array3::from_shape_vec(size, data.try_into_vec()?)?;
        let Some(geometry) = &metadata.geometry else {
            return Ok(Self { voxels, spacing: [1.0; 3], shape, orientation: None, metadata });
        };
        let orientation = Orientation::new(geometry);
        let spacing =
            geometry.get_pixdim_spacing().with_context(|| format!("cannot use {}", path.display()));
        let spacing = orientation.permute_values(spacing?);
        let voxels = orientation.reorient_voxels(voxels);
        // It describes the stored axes, which an output image does not have.
        metadata.calibration = Default::default();
        let shape = voxels.shape().into();
        Ok(Self { voxels, spacing, shape, orientation: Some(orientation), metadata })
    }

    /// Whether the row index increases upwards, as in NIfTI, and not downwards, as in an image.
    pub fn is_anatomical(&self) -> bool {
        self.orientation.is_some()
    }

    pub fn to_array(&self) -> Result<Array> {
        let data = collect_data(self.voxels.iter().copied(), self.voxels.shape())?;
        Ok(Array::from_tensor(data, Metadata::default()))
    }

    /// Views `voxels`, which have this volume's size, as the `[P, H, W]` pages of an image file.
    fn view_as_pages<'a, T>(&self, voxels: ArrayView3<'a, T>) -> ArrayView3<'a, T> {
        let mut pages = match voxels.dim() {
            (2.., 1, _) => voxels.permuted_axes([1, 0, 2]),
            (2.., _, 1) => voxels.permuted_axes([2, 0, 1]),
            _ => voxels,
        };
        if self.is_anatomical() {
            pages.invert_axis(Axis(1));
        }
        pages
    }

    /// Rejects, before any computation, an `output` that cannot store a result of this size.
    pub fn validate_output(&self, output: &OutputFile) -> Result<()> {
        let (page_count, height, width) = self.view_as_pages(self.voxels.view()).dim();
        output.validate_output(&[page_count], [height, width], &self.metadata)
    }

    /// Writes `result`. An image file gets a mask that is white where `result` is positive.
    pub fn write_result<T>(&self, result: ArrayView3<T>, output: &OutputFile) -> Result<()>
    where
        T: Element + Pod + Into<f32>,
    {
        if output.is_nifti() {
            let stored = match &self.orientation {
                Some(orientation) => orientation.restore_stored_axes(result),
                None => result,
            };
            let data = collect_data(stored.iter().copied(), stored.shape())?;
            return output.write_array(Array::from_tensor(data, self.metadata.clone()));
        }
        if !output.is_image() {
            let data = collect_data(result.iter().copied(), &self.shape)?;
            return output.write_array(Array::from_tensor(data, self.metadata.clone()));
        }
        let pages = self.view_as_pages(result);
        let shape = match pages.dim() {
            (1, height, width) => vec![height, width, 1],
            (page_count, height, width) => vec![page_count, height, width, 1],
        };
        let mask = pages.iter().map(|&value| if value.into() > 0.0 { u8::MAX } else { 0 });
        let (samples, metadata) = (collect_data(mask, &shape)?, self.metadata.clone());
        output.stage_image(Image { samples, color: ColorModel::Gray, metadata })?.commit()
    }
}
