//! The layout of a row of a keypoint table.

/// The columns of [`Keypoints::table`](crate::Keypoints::table), which are the fields of a
/// [`Keypoint`](crate::Keypoint).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the fields of `Keypoint` are documented")]
#[non_exhaustive]
pub enum Field {
    X,
    Y,
    Size,
    Angle,
    Response,
    Octave,
    Laplacian,
}

/// The number of values in a row. The last one is padding.
pub const FIELD_COUNT: usize = 8;

pub const X: usize = Field::X as usize;
pub const Y: usize = Field::Y as usize;
pub const SIZE: usize = Field::Size as usize;
pub const ANGLE: usize = Field::Angle as usize;
pub const RESPONSE: usize = Field::Response as usize;
pub const OCTAVE: usize = Field::Octave as usize;
pub const LAPLACIAN: usize = Field::Laplacian as usize;

/// The angle of a keypoint that has no orientation, and so no descriptor.
pub const NO_ANGLE: f32 = -1.0;
