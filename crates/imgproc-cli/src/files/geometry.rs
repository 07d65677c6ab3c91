//! The position, orientation and spacing of the voxels of a NIfTI file.
//!
//! A header has two transforms from the voxel indices `[i, j, k]` to world coordinates. The qform is
//! a rotation, the voxel sizes in `pixdim` and an offset. The sform is any affine matrix.

use anyhow::{Result, bail};
use burn_imgproc::OutputAxis;
use nifti::{Intent, NiftiHeader, Unit};

/// The relative difference up to which `pixdim` equals the length of a column of the sform. Both are
/// f32, and converters round them further.
const SPACING_TOLERANCE: f64 = 1e-4;

#[derive(Clone)]
pub struct Geometry {
    /// Its `dim` is 1 for each axis that the file does not have.
    pub header: Box<NiftiHeader>,
}

impl Geometry {
    /// A geometry for an image or a tensor, whose row index increases downwards. `spacing` is
    /// `[z, y, x]` in millimeters.
    pub fn with_spacing(spacing: Option<[f64; 3]>) -> Self {
        let [z, y, x] = spacing.unwrap_or([1.0; 3]).map(|spacing| spacing as f32);
        let header = NiftiHeader {
            dim: [3, 1, 1, 1, 1, 1, 1, 1],
            pixdim: [1.0, x, y, z, 1.0, 1.0, 1.0, 1.0],
            xyzt_units: spacing.map_or(Unit::Unknown, |_| Unit::Mm) as u8,
            qform_code: 0,
            srow_x: [x, 0.0, 0.0, 0.0],
            srow_y: [0.0, -y, 0.0, 0.0],
            srow_z: [0.0, 0.0, z, 0.0],
            ..Default::default()
        };
        Self { header: header.into() }
    }

    /// Whether the qform or the sform is set.
    pub fn has_transform(&self) -> bool {
        self.header.qform_code > 0 || self.header.sform_code > 0
    }

    /// Whether the header's intent says that the values are labels.
    pub fn has_labels(&self) -> bool {
        matches!(self.header.intent(), Ok(Intent::Label | Intent::Neuroname))
    }

    /// Removes the display range and the intent, which describe the input's values.
    pub fn clear_value_fields(&mut self) {
        let header = &mut *self.header;
        (header.cal_min, header.cal_max) = (0.0, 0.0);
        (header.intent_code, header.intent_name) = (0, [0; 16]);
    }

    /// Returns the columns of the qform's rotation, with its reflection `qfac`.
    fn compute_qform_directions(&self) -> [[f32; 3]; 3] {
        let header = &self.header;
        let [b, c, d] = [header.quatern_b, header.quatern_c, header.quatern_d];
        let a = (1.0 - b * b - c * c - d * d).max(0.0).sqrt();
        let handedness = if header.pixdim[0] < 0.0 { -1.0 } else { 1.0 };
        let halves = [
            [a * a + b * b - 0.5, b * c + a * d, b * d - a * c],
            [b * c - a * d, a * a + c * c - 0.5, c * d + a * b],
            [b * d + a * c, c * d - a * b, a * a + d * d - 0.5]
                .map(|component| handedness * component),
        ];
        halves.map(|direction| direction.map(|component| 2.0 * component))
    }

    /// Returns the columns of the sform if it is the only transform. Like CMTK, the program prefers
    /// the qform.
    fn get_sform_columns(&self) -> Option<[[f32; 3]; 3]> {
        let header = &self.header;
        let rows = [header.srow_x, header.srow_y, header.srow_z];
        (header.qform_code <= 0 && header.sform_code > 0)
            .then(|| [0, 1, 2].map(|axis| rows.map(|row| row[axis])))
    }

    /// Returns a vector in the world direction of each of `[i, j, k]`.
    pub fn compute_directions(&self) -> [[f32; 3]; 3] {
        if self.header.qform_code > 0 {
            return self.compute_qform_directions();
        }
        self.get_sform_columns().unwrap_or([[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]])
    }

    fn get_pixdim(&self) -> [f64; 3] {
        [1, 2, 3].map(|axis| self.header.pixdim[axis].abs().into())
    }

    /// Returns the spacing along `[i, j, k]` in the file's unit.
    fn compute_axis_spacings(&self) -> [f64; 3] {
        let pixdim = self.get_pixdim();
        let Some(columns) = self.get_sform_columns() else { return pixdim };
        [0, 1, 2].map(|axis| {
            let length = columns[axis].iter().map(|&value| f64::from(value)).fold(0.0, f64::hypot);
            let is_consistent = (length - pixdim[axis]).abs() <= SPACING_TOLERANCE * length;
            if is_consistent || !length.is_normal() { pixdim[axis] } else { length }
        })
    }

    /// Returns the spacing `[k, j, i]` of the transform that sets the axes, in millimeters.
    pub fn get_spacing(&self) -> Result<[f64; 3]> {
        self.convert_spacings(self.compute_axis_spacings())
    }

    /// Like [`Self::get_spacing`], but it ignores the sform, as CMTK does.
    pub fn get_pixdim_spacing(&self) -> Result<[f64; 3]> {
        self.convert_spacings(self.get_pixdim())
    }

    /// Reverses `spacings` and converts them to millimeters, which a file without a unit has too.
    fn convert_spacings(&self, spacings: [f64; 3]) -> Result<[f64; 3]> {
        let unit_length = match self.header.xyzt_to_space() {
            Ok(Unit::Meter) => 1e3,
            Ok(Unit::Micron) => 1e-3,
            _ => 1.0,
        };
        let convert_spacing = |axis: usize| match spacings[axis] {
            spacing if spacing.is_normal() => Some(spacing * unit_length),
            _ => (self.header.dim[axis + 1] == 1).then_some(unit_length),
        };
        match [2, 1, 0].map(convert_spacing) {
            [Some(z), Some(y), Some(x)] => Ok([z, y, x]),
            _ => bail!(
                "its voxel spacing (`pixdim`) is {:?}; expected finite nonzero values",
                &self.header.pixdim[1..4]
            ),
        }
    }

    /// Describes the output of a resize, whose `axes` are `[j, i]` or `[k, j, i]`. In both
    /// transforms, each output voxel gets the world coordinates of the point that it samples.
    pub fn resample(&mut self, axes: &[OutputAxis]) {
        let (directions, spacings) =
            (self.compute_qform_directions(), self.compute_axis_spacings());
        let header = &mut *self.header;
        for (index, axis) in axes.iter().rev().enumerate() {
            // NiBabel and the reference library read a missing voxel size as 1.
            let spacing = if spacings[index].is_normal() { spacings[index] } else { 1.0 };
            let shift = |offset: &mut f32, distance: f64| {
                *offset = (f64::from(*offset) + distance * axis.origin) as f32;
            };
            let offsets = [&mut header.quatern_x, &mut header.quatern_y, &mut header.quatern_z];
            for (offset, component) in offsets.into_iter().zip(directions[index]) {
                shift(offset, f64::from(component) * spacing);
            }
            header.pixdim[index + 1] = (spacing * axis.step) as f32;
            for row in [&mut header.srow_x, &mut header.srow_y, &mut header.srow_z] {
                let component = f64::from(row[index]);
                shift(&mut row[3], component);
                row[index] = (component * axis.step) as f32;
            }
            // The acquisition times of the slices do not apply to interpolated slices.
            let is_slice_axis = usize::from((header.dim_info >> 4) & 3) == index + 1;
            if is_slice_axis && axis.step != 1.0 {
                (header.slice_start, header.slice_end) = (0, 0);
                (header.slice_code, header.slice_duration) = (0, 0.0);
            }
        }
    }
}
