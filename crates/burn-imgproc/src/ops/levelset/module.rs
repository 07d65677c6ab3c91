//! The level-set layer and its tensor method.

use burn::module::Module;
use burn::tensor::{Bool, DType, Device, FloatDType, Int, Shape, Tensor, TensorData};
use imgproc_plan::ops::levelset::{LevelSetOptions, MASK_THRESHOLD};
use serde::{Deserialize, Serialize};

use super::composed::ComposedSolver;
use super::iterations::{MAX_UNSCALED_MAGNITUDE, compute_finite_ranges, segment_volumes};
use super::segmentation::{BatchOutput, Segmentation};
use crate::extension::{unwrap_or_panic, validate_dtype, validate_float, validate_same_device};
use crate::{Blur, Error, MAX_MEASURED_PIXELS, Result, check_tensor};

/// A layer that separates foreground from background in images or volumes, as CMTK's `levelset` does.
/// It has no gradient.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let square = Tensor::<2>::zeros([40, 40], &device).slice_fill([8..32, 8..32], 1.0);
/// let output = LevelSet::new([1.0, 1.0]).sigma(1.0).forward(square);
/// assert!(output.inside.into_scalar::<f32>() > 0.9 && output.outside.into_scalar::<f32>() < 0.1);
/// ```
#[derive(Module, Debug, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct LevelSet {
    /// The options.
    #[module(skip)]
    pub options: LevelSetOptions,
}

impl LevelSet {
    /// A layer with CMTK's defaults. `spacing` is the voxel size along the last two or three axes, and
    /// its length selects 2-D images or 3-D volumes.
    pub fn new(spacing: impl Into<Vec<f64>>) -> Self {
        Self { options: LevelSetOptions { spacing: spacing.into(), ..Default::default() } }
    }

    /// Sets the σ of the Gaussian that smooths φ, in the unit of the spacing.
    #[must_use]
    pub fn sigma(self, sigma: f64) -> Self {
        Self { options: LevelSetOptions { sigma, ..self.options } }
    }

    /// Segments each volume, starting from a sphere at its center.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    pub fn forward<const D: usize>(&self, volumes: Tensor<D>) -> Segmentation<D> {
        unwrap_or_panic("level set", self.try_forward(volumes))
    }

    /// Segments each volume, starting from a sphere at its center. It synchronizes with the device.
    ///
    /// `volumes` is `[.., H, W]` or `[.., D, H, W]`, by the length of `options.spacing`, of dtype f32,
    /// f16 or bf16. A volume that cannot be segmented, such as a blank one, is not an error:
    /// [`Segmentation::is_degenerate`] marks it.
    ///
    /// # Errors
    ///
    /// - `options.spacing` does not have 2 or 3 values, or has more than the rank of `volumes`.
    /// - `delta`, `sphere_scale` or a `spacing` is not positive and finite, `threshold` is not above
    ///   0.5, or `sigma` is negative or above 24 voxels.
    /// - `volumes` is empty, or has another dtype, 2³¹ or more voxels in a volume, or a value that is
    ///   not finite.
    pub fn try_forward<const D: usize>(&self, volumes: Tensor<D>) -> Result<Segmentation<D>> {
        self.try_with_progress(volumes, |_| {})
    }

    /// [`try_forward`](Self::try_forward) with a progress callback. `report` periodically receives the
    /// number of iterations that have started. For data beyond ±10²⁹, the count may restart once.
    ///
    /// # Errors
    ///
    /// As for [`try_forward`](Self::try_forward).
    pub fn try_with_progress<const D: usize>(
        &self,
        volumes: Tensor<D>,
        mut report: impl FnMut(usize),
    ) -> Result<Segmentation<D>> {
        let batch = Batch::new(volumes, &self.options)?;
        batch.segment(&|| to_signs(batch.create_sphere()), &mut report)
    }

    /// [`try_forward`](Self::try_forward) from an initial `mask`: φ starts at 1 where it is true, and at
    /// -1 elsewhere.
    ///
    /// # Errors
    ///
    /// As for [`try_forward`](Self::try_forward), or if `mask` differs from `volumes` in shape or device.
    pub fn try_from_mask<const D: usize>(
        &self,
        volumes: Tensor<D>,
        mask: Tensor<D, Bool>,
    ) -> Result<Segmentation<D>> {
        let batch = Batch::new(volumes, &self.options)?;
        batch.validate_initialization("`mask`", mask.dims(), mask.device())?;
        batch.segment(&|| to_signs(mask.clone()).reshape(batch.data.dims()), &mut |_| {})
    }

    /// [`try_forward`](Self::try_forward) from an initial `phi`, such as a network's logits.
    ///
    /// # Errors
    ///
    /// As for [`try_forward`](Self::try_forward), or if `phi` differs from `volumes` in shape or device,
    /// or has a value that is not within ±10²⁹.
    pub fn try_from_phi<const D: usize>(
        &self,
        volumes: Tensor<D>,
        phi: Tensor<D>,
    ) -> Result<Segmentation<D>> {
        let batch = Batch::new(volumes, &self.options)?;
        let phi = batch.prepare_phi(phi)?;
        let mut bounds = compute_finite_ranges("`phi`", &phi)?.into_iter().flatten();
        if let Some(value) = bounds.find(|bound| bound.abs() >= MAX_UNSCALED_MAGNITUDE) {
            return Err(Error::new("a value of `phi`", format_args!("{value:e}"), "within ±1e29"));
        }
        batch.segment(&|| phi.clone(), &mut |_| {})
    }

    /// φ after one iteration, as f32. It does not synchronize, so it does not check the values.
    ///
    /// # Errors
    ///
    /// If an option, or the shape or dtype of `volumes`, is invalid as for
    /// [`try_forward`](Self::try_forward), or if `phi` differs from `volumes` in shape or device.
    pub fn step<const D: usize>(&self, volumes: Tensor<D>, phi: Tensor<D>) -> Result<Tensor<D>> {
        let batch = Batch::new(volumes, &self.options)?;
        let phi = batch.prepare_phi(phi)?;
        Ok(ComposedSolver::new(&batch.data, &batch.blur, &self.options)
            .run_step(phi)?
            .reshape(batch.input_shape))
    }
}

/// Validated volumes and options.
struct Batch<'a, const D: usize> {
    input_shape: [usize; D],
    /// The input as `[N, D, H, W]`.
    data: Tensor<4>,
    blur: Blur,
    options: &'a LevelSetOptions,
}

impl<'a, const D: usize> Batch<'a, D> {
    fn new(volumes: Tensor<D>, options: &'a LevelSetOptions) -> Result<Self> {
        let (input_shape, axis_count) = (volumes.dims(), options.spacing.len());
        if !(2..=D.min(3)).contains(&axis_count) {
            let allowed = format_args!("2 or 3, and at most {D}, the rank of `volumes`");
            return Err(Error::new("the length of `spacing`", axis_count, allowed));
        }
        let (batch_lens, volume_lens) = input_shape.split_at(D - axis_count);
        let size = [
            if axis_count == 3 { volume_lens[0] } else { 1 },
            input_shape[D - 2],
            input_shape[D - 1],
        ];
        if input_shape.contains(&0) || size.iter().product::<usize>() > MAX_MEASURED_PIXELS {
            let allowed = "nonempty, with fewer than 2³¹ voxels in a volume";
            return Err(Error::new(
                "the shape of `volumes`",
                format_args!("{input_shape:?}"),
                allowed,
            ));
        }
        validate_float(volumes.dtype())?;
        validate_dtype(&volumes.device(), volumes.dtype())?;
        check_tensor(&volumes.device(), &input_shape, DType::F32)?;
        let (sigmas, radii) = options.compute_smoothing(size)?;
        Ok(Self {
            input_shape,
            data: volumes.detach().reshape([
                batch_lens.iter().product(),
                size[0],
                size[1],
                size[2],
            ]),
            blur: Blur { axes: sigmas.into_iter().zip(radii).collect() },
            options,
        })
    }

    /// Checks the `shape` and the `device` of the initial mask or φ, which errors call `argument`.
    fn validate_initialization(
        &self,
        argument: &str,
        shape: [usize; D],
        device: Device,
    ) -> Result<()> {
        if shape != self.input_shape {
            let allowed = format_args!("{:?}, the shape of `volumes`", self.input_shape);
            return Err(Error::new(
                format_args!("the shape of {argument}"),
                format_args!("{shape:?}"),
                allowed,
            ));
        }
        let [actual, expected] = [device, self.data.device()].map(Device::without_autodiff);
        validate_same_device(&format!("the device of {argument}"), &actual, &expected)
    }

    /// Validates an initial `phi`, and converts it to `[N, D, H, W]` of f32.
    fn prepare_phi(&self, phi: Tensor<D>) -> Result<Tensor<4>> {
        self.validate_initialization("`phi`", phi.dims(), phi.device())?;
        Ok(phi.detach().cast(DType::F32).reshape(self.data.dims()))
    }

    fn create_sphere(&self) -> Tensor<4, Bool> {
        let (shape @ [_, depth, height, width], device) = (self.data.dims(), &self.data.device());
        let upload = |values: Vec<i32>, lens: [usize; 4]| {
            let data = TensorData::new(values, [lens.iter().product::<usize>()]);
            Tensor::<1, Int>::from_data(data, (device, DType::I32))
                .reshape::<4, _>(Shape::from(lens))
                .expand(shape)
        };
        let center_distances =
            upload((0..width).map(|x| x.abs_diff(width / 2) as i32).collect(), [1, 1, 1, width]);
        let half_widths = self.options.compute_sphere_half_widths([depth, height, width]);
        center_distances.lower_equal(upload(half_widths, [1, depth, height, 1]))
    }

    fn segment(
        &self,
        create_phi: &dyn Fn() -> Tensor<4>,
        report: &mut dyn FnMut(usize),
    ) -> Result<Segmentation<D>> {
        let BatchOutput { phi, means, iteration_counts } =
            segment_volumes(&self.data, create_phi, &self.blur, self.options, report)?;
        let batch_rank = D - self.options.spacing.len();
        let per_volume: [usize; D] =
            std::array::from_fn(|axis| if axis < batch_rank { self.input_shape[axis] } else { 1 });
        let (phi, [inside, outside]) =
            (phi.reshape(self.input_shape), means.map(|mean| mean.reshape(per_volume)));
        Ok(Segmentation {
            mask: phi.clone().greater_elem(MASK_THRESHOLD),
            phi,
            inside,
            outside,
            iterations: iteration_counts.reshape(per_volume),
        })
    }
}

fn to_signs<const D: usize>(mask: Tensor<D, Bool>) -> Tensor<D> {
    mask.cast(FloatDType::F32) * 2.0 - 1.0
}

/// Level-set segmentation as a tensor method. [`LevelSet`] has more options, and other initializations.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
///
/// # let device = Device::flex();
/// let square = Tensor::<2>::zeros([64, 64], &device).slice_fill([12..52, 12..52], 1.0);
/// let mask = square.level_set([1.0, 1.0]).mask.int();
/// assert_eq!(mask.clone().slice([32..33, 32..33]).into_scalar::<i32>(), 1);
/// assert_eq!(mask.slice([0..1, 0..1]).into_scalar::<i32>(), 0);
/// ```
pub trait LevelSetExt<const D: usize> {
    /// Segments each image or volume of f32, f16 or bf16 with CMTK's defaults. `spacing` is the voxel size
    /// along the last two or three axes.
    ///
    /// # Panics
    ///
    /// If [`LevelSet::try_forward`] returns an error.
    #[must_use]
    fn level_set(self, spacing: impl Into<Vec<f64>>) -> Segmentation<D>;
}

impl<const D: usize> LevelSetExt<D> for Tensor<D> {
    #[track_caller]
    fn level_set(self, spacing: impl Into<Vec<f64>>) -> Segmentation<D> {
        LevelSet::new(spacing).forward(self)
    }
}
