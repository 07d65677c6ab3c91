//! The angle of a vector, as OpenCV approximates it.

#[cfg(feature = "gpu")]
use cubecl::prelude::*;

const DEGREES_PER_RADIAN: f32 = 180.0 / std::f32::consts::PI;

/// The angle of `(x, y)` from 0 to 360, with the polynomial of OpenCV's `fastAtan2`.
#[cfg_attr(feature = "gpu", cube)]
#[inline(always)]
pub fn compute_atan2(y: f32, x: f32) -> f32 {
    let z = x.abs().min(y.abs()) / (x.abs().max(y.abs()) + 2.220446e-16);
    let zz = z * z;
    let radians = (((zz * -0.044326555f32 + 0.15557865) * zz - 0.3258084) * zz + 0.99978787) * z;
    let quadrant_angle = if x.abs() >= y.abs() {
        radians * DEGREES_PER_RADIAN
    } else {
        90.0f32 - radians * DEGREES_PER_RADIAN
    };
    let half_circle_angle = if x < 0.0 { 180.0f32 - quadrant_angle } else { quadrant_angle };
    if y < 0.0 { 360.0f32 - half_circle_angle } else { half_circle_angle }
}
