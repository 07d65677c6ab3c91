//! The metadata that passes from an input file to an output file.

use std::collections::HashMap;
use std::path::PathBuf;

use burn::tensor::DType;
use burn_imgproc::OutputAxis;
use tiff::tags::{Tag, Type};

use super::calibration::Calibration;
use super::geometry::Geometry;

#[derive(Clone, Default)]
pub struct Metadata {
    /// The canonical path of the input file.
    pub source_path: Option<PathBuf>,
    /// It is copied to the output, and not applied.
    pub icc_profile: Option<Vec<u8>>,
    pub calibration: Calibration,
    /// `Some` if the input is NIfTI.
    pub geometry: Option<Geometry>,
    pub scaling: Option<Scaling>,
    pub annotations: Annotations,
}

impl Metadata {
    /// Removes what describes the input's values, for a result such as labels or distances.
    pub fn invalidate_values(&mut self) {
        self.icc_profile = None;
        self.invalidate_value_range();
        self.annotations.mark_unwritable(self.annotations.dtype_dependent_content);
    }

    /// Removes what describes the range of a NIfTI file's values.
    pub fn invalidate_value_range(&mut self) {
        self.scaling = None;
        self.geometry.iter_mut().for_each(Geometry::clear_value_fields);
    }

    /// Marks the annotations that describe the positions of the pixels as unwritable.
    pub fn invalidate_positions(&mut self) {
        self.annotations.mark_unwritable(self.annotations.size_dependent_content);
    }

    /// Describes the output of a resize from `source_size` to `axes`: `[y, x]` or `[z, y, x]`.
    pub fn resample(&mut self, source_size: &[usize], axes: &[OutputAxis]) {
        let is_changed = |index: usize| {
            let axis = &axes[index];
            axis.len != source_size[index] || axis.origin != 0.0 || axis.step != 1.0
        };
        if !(0..axes.len()).any(is_changed) {
            return;
        }
        self.invalidate_positions();
        if axes.len() == 3 && is_changed(0) {
            self.annotations.mark_unwritable(self.annotations.depth_dependent_content);
        }
        self.calibration.resample(axes);
        self.geometry.iter_mut().for_each(|geometry| geometry.resample(axes));
    }
}

/// How a NIfTI file stores floats as integers of `dtype`: a value is `slope * stored + intercept`.
#[derive(Clone, Copy)]
pub struct Scaling {
    pub dtype: DType,
    pub slope: f32,
    pub intercept: f32,
}

/// Metadata that is written only when the output replaces the input file. A new file does not get
/// it, since it can hold private data such as a GPS position.
#[derive(Clone, Default)]
pub struct Annotations {
    /// The EXIF block, with an orientation that matches the decoded pixels.
    pub exif: Option<Vec<u8>>,
    /// The marker and the payload of each JFIF, XMP, IPTC, comment or vendor segment.
    pub jpeg_segments: Vec<(u8, Vec<u8>)>,
    /// It holds the text, resolution and color space chunks.
    pub png_info: Option<png::Info<'static>>,
    /// The descriptive tags of each page.
    pub tiff_tags: Vec<Vec<TiffTag>>,
    pub safetensors_metadata: Option<HashMap<String, String>>,
    /// The bytes between a NIfTI header and its voxels.
    pub nifti_extensions: Option<Vec<u8>>,
    /// Names content of the input that cannot be written. It prevents replacing the input.
    pub unwritable_content: Option<&'static str>,
    /// Names content that is valid only at the input's size.
    pub size_dependent_content: Option<&'static str>,
    /// Names content that is valid only with the input's slices.
    pub depth_dependent_content: Option<&'static str>,
    /// Names content that is valid only with the input's data type and channels.
    pub dtype_dependent_content: Option<&'static str>,
}

impl Annotations {
    fn mark_unwritable(&mut self, content: Option<&'static str>) {
        self.unwritable_content = self.unwritable_content.or(content);
    }
}

#[derive(Clone)]
pub struct TiffTag {
    pub tag: Tag,
    pub field_type: Type,
    /// In native byte order.
    pub bytes: Vec<u8>,
}
