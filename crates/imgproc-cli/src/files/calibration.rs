//! The axes of a stack and the physical size of its voxels.

use burn_imgproc::OutputAxis;

use super::imagej::{AXIS_KEYS, ImagejDescription};

/// The letter of a stack's axis whose meaning is unknown, as in tifffile.
pub const UNKNOWN_AXIS: char = 'Q';

/// The `ResolutionUnit` of a TIFF whose unit is in its description, or which has none.
pub const NO_RESOLUTION_UNIT: u16 = 1;

/// The length of each unit in millimeters, and its spellings. The first spelling is written. The
/// others include the micro sign as ImageJ and XML escape it, and in Latin-1 after a lossy decoding.
const LENGTH_UNITS: [(f64, &[&str]); 6] = [
    (1e-6, &["nm", "nanometer"]),
    (
        1e-3,
        &["um", "µm", "μm", "micron", "microns", "micrometer", r"\u00b5m", "&#181;m", "\u{fffd}m"],
    ),
    (1.0, &["mm", "millimeter"]),
    (10.0, &["cm", "centimeter"]),
    (25.4, &["inch", "in"]),
    (1e3, &["m", "meter"]),
];

/// Returns the length of the unit `name` in millimeters.
pub fn get_unit_length(name: &str) -> Option<f64> {
    let name = name.to_lowercase();
    LENGTH_UNITS.iter().find(|(_, names)| names.contains(&name.as_str())).map(|&(length, _)| length)
}

/// The distances between the centers of neighboring voxels.
#[derive(Clone, Copy)]
pub struct VoxelSize {
    /// `[y, x]`.
    pub pixel_spacing: [f64; 2],
    pub slice_spacing: Option<f64>,
    /// The length of their unit in millimeters.
    pub unit_length: f64,
}

impl VoxelSize {
    pub fn from_millimeters([z, y, x]: [f64; 3]) -> Self {
        Self { pixel_spacing: [y, x], slice_spacing: Some(z), unit_length: 1.0 }
    }

    /// `[z, y, x]`. The spacing of the columns replaces an unknown spacing of the slices.
    pub fn spacing(&self) -> [f64; 3] {
        let [y, x] = self.pixel_spacing;
        [self.slice_spacing.unwrap_or(x), y, x]
    }
}

/// The metadata that is copied to every TIFF output.
#[derive(Clone, Default)]
pub struct Calibration {
    /// Pixels for each unit as `[y, x]`, and the value of the `ResolutionUnit` tag.
    pub resolution: Option<([f64; 2], u16)>,
    /// It holds ImageJ's unit, slice spacing and hyperstack axes.
    pub imagej_description: Option<ImagejDescription>,
    /// The letter and the length of each axis over the pages, slowest first.
    pub stack_axes: Vec<(char, usize)>,
    pub voxel_size: Option<VoxelSize>,
}

impl Calibration {
    /// Whether one axis of a stack holds channels, as in an ImageJ composite image.
    pub fn has_channel_pages(&self) -> bool {
        self.stack_axes.iter().any(|&(name, _)| name == 'C')
    }

    /// The index of the Z axis, or else of the last axis that does not hold channels.
    pub fn find_depth_axis(&self) -> Option<usize> {
        (self.stack_axes.iter().position(|&(name, _)| name == 'Z'))
            .or_else(|| self.stack_axes.iter().rposition(|&(name, _)| !matches!(name, 'C' | 'S')))
    }

    /// Describes the output of a resize, whose `axes` are `[y, x]` or `[z, y, x]`.
    pub fn resample(&mut self, axes: &[OutputAxis]) {
        let (depth_axes, pixel_axes) = axes.split_at(axes.len() - 2);
        for (index, axis) in pixel_axes.iter().enumerate() {
            if let Some((resolution, _)) = &mut self.resolution {
                resolution[index] /= axis.step;
            }
            if let Some(voxel_size) = &mut self.voxel_size {
                voxel_size.pixel_spacing[index] *= axis.step;
            }
        }
        if let Some(description) = &mut self.imagej_description {
            // ImageJ measures its origin from the edge of the first pixel.
            for (key, axis) in ["xorigin", "yorigin", "zorigin"].into_iter().zip(axes.iter().rev())
            {
                if let Some(origin) = description.get_value::<f64>(key) {
                    description.set_value(key, (origin - 0.5 - axis.origin) / axis.step + 0.5);
                }
            }
        }
        if let [axis] = depth_axes {
            self.resample_depth(axis);
        }
    }

    fn resample_depth(&mut self, axis: &OutputAxis) {
        let index = match self.find_depth_axis() {
            Some(index) => index,
            None if axis.len == 1 => return,
            None => {
                self.stack_axes.insert(0, ('Z', 1));
                0
            }
        };
        self.stack_axes[index].1 = axis.len;
        if let Some(VoxelSize { slice_spacing: Some(spacing), .. }) = &mut self.voxel_size {
            *spacing *= axis.step;
        }
        if let Some(description) = &mut self.imagej_description {
            description.set_axes(&self.stack_axes);
            let key = if self.stack_axes[index].0 == 'T' { "finterval" } else { "spacing" };
            let spacing: f64 = description.get_value(key).unwrap_or(1.0);
            description.set_value(key, (spacing * axis.step) as f32);
        }
    }

    /// Stores the voxel size of a NIfTI or OME-TIFF input in ImageJ's convention, which requires
    /// the stack's axes to be in ImageJ's order.
    pub fn to_imagej(&self) -> Option<Self> {
        let voxel_size = self.voxel_size?;
        let mut names = AXIS_KEYS.iter().map(|&(name, _)| name);
        if !self.stack_axes.iter().all(|axis| names.any(|name| name == axis.0)) {
            return None;
        }
        let (_, unit_names) = LENGTH_UNITS.iter().find(|unit| unit.0 == voxel_size.unit_length)?;
        let mut description = ImagejDescription::new();
        description.set_axes(&self.stack_axes);
        description.set_value("hyperstack", self.stack_axes.len() > 1);
        description.set_value("unit", unit_names[0]);
        if let Some(spacing) = voxel_size.slice_spacing {
            description.set_value("spacing", spacing as f32);
        }
        let resolution = Some((voxel_size.pixel_spacing.map(f64::recip), NO_RESOLUTION_UNIT));
        Some(Self { resolution, imagej_description: Some(description), ..self.clone() })
    }
}
