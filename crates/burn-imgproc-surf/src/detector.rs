//! The detector and its stages.

use burn::backend::Dispatch;
use burn::module::Module;
use burn::tensor::{Bool, DType, Device, Int, Tensor};
use burn_imgproc::extension::{Image, unwrap_or_panic, validate_same_device};
use burn_imgproc::{ImageKind, check_tensor};
use imgproc_plan::{Error, Result};

use crate::backend::SurfOps;
use crate::field::FIELD_COUNT;
use crate::keypoints::{Features, Keypoints};
use crate::math::intensity::IntensityMapping;
use crate::math::peaks::WORDS_PER_KEY;
use crate::math::scale_space::ScaleSpace;
use crate::options::SurfOptions;
use crate::prepared::Prepared;
use crate::responses::Responses;
use crate::validation::get_batch_shape;

/// Detects and describes SURF keypoints in grayscale images `[.., H, W]` of u8, u16, i16, f32, f16 or bf16.
///
/// The leading axes are flattened to the axis `N` of the outputs, which have no gradient.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
/// use burn_imgproc_surf::{Surf, SurfOptions};
///
/// # let device = Device::flex();
/// let blob = Tensor::<2>::zeros([96, 96], &device).slice_fill([40..49, 30..39], 1.0);
/// let surf = Surf::new(SurfOptions { range: Some([0.0, 1.0]), ..Default::default() });
///
/// // `forward` runs these stages in order.
/// let images = surf.prepare(blob.gaussian_blur(2.0))?;
/// let keypoints = surf.detect(&surf.responses(&images)?)?;
/// let features = surf.describe(&images, surf.orient(&images, keypoints)?)?;
///
/// let strongest = features.keypoints.download()[0][0];
/// assert!((strongest.x - 34.0).abs() < 1.0 && (strongest.y - 44.0).abs() < 1.0);
/// # Ok::<(), burn_imgproc_surf::Error>(())
/// ```
#[derive(Module, Debug, Default)]
pub struct Surf {
    /// The options of all stages.
    #[module(skip)]
    pub options: SurfOptions,
}

impl Surf {
    /// A detector for images of any size on any device. Threads can share it.
    pub fn new(options: SurfOptions) -> Self {
        Self { options }
    }

    /// Runs all stages.
    ///
    /// # Panics
    ///
    /// If [`try_forward`](Self::try_forward) returns an error.
    #[track_caller]
    #[doc(alias = "detectAndCompute")]
    pub fn forward<const D: usize, K: ImageKind>(&self, images: Tensor<D, K>) -> Features {
        unwrap_or_panic("SURF", self.try_forward(images))
    }

    /// Runs all stages on `images`, which is `[.., H, W]` with any strides, of u8, u16, i16, f32, f16 or bf16.
    ///
    /// Without [`max_features`](SurfOptions::max_features), it synchronizes once with the device.
    ///
    /// # Errors
    ///
    /// Those of [`prepare`](Self::prepare), [`responses`](Self::responses) and
    /// [`describe`](Self::describe).
    pub fn try_forward<const D: usize, K: ImageKind>(
        &self,
        images: Tensor<D, K>,
    ) -> Result<Features> {
        let (options, mapping) =
            (self.options, self.options.get_intensity_mapping(images.dtype())?);
        let shape @ [image_count, ..] = get_batch_shape("images", &images)?;
        let (scale_space, images) = (options.get_scale_space(shape)?, images.without_autodiff());
        let device = images.device();
        validate_scale_space(&device, image_count, scale_space)?;
        let (quads, integrals, keys, key_counts) = <Dispatch as SurfOps>::prepare_and_detect(
            Image::from_tensor(images),
            image_count,
            mapping,
            scale_space,
            options.threshold,
        );
        let row_count = self.get_row_count(&Tensor::from_dispatch(key_counts.clone()), scale_space);
        check_tensor(&device, &[image_count, row_count, options.descriptor_len()], DType::F32)?;
        let (table, counts, descriptors) = <Dispatch as SurfOps>::unpack_and_describe(
            quads,
            integrals,
            keys,
            key_counts,
            row_count,
            scale_space,
            options,
        );
        let keypoints = Keypoints {
            table: Tensor::from_dispatch(table),
            counts: Tensor::from_dispatch(counts),
        };
        Ok(Features { keypoints, descriptors: Tensor::from_dispatch(descriptors) })
    }

    /// Quantizes images other than u8 over [`range`](SurfOptions::range), and computes the
    /// integral images. `images` is `[.., H, W]` with any strides, of u8, u16, i16, f32, f16 or bf16.
    ///
    /// # Errors
    ///
    /// - `images` is empty, has a rank below 2 or another dtype, or has a side above 65,536.
    /// - `images` is not u8, and `options.range` is missing or not increasing.
    /// - The output exceeds the device's buffer limit.
    pub fn prepare<const D: usize, K: ImageKind>(&self, images: Tensor<D, K>) -> Result<Prepared> {
        let mapping = self.options.get_intensity_mapping(images.dtype())?;
        let shape = get_batch_shape("images", &images)?;
        Ok(Prepared::new(images, shape, mapping))
    }

    /// Computes the Hessian determinants of every octave and layer, with box filters.
    ///
    /// # Errors
    ///
    /// If an option is out of range, or the output exceeds the device's buffer limit.
    pub fn responses(&self, images: &Prepared) -> Result<Responses> {
        let scale_space = self.options.get_scale_space(images.dims())?;
        let integrals = images.integrals.clone();
        validate_scale_space(&integrals.device(), images.dims()[0], scale_space)?;
        let values = <Dispatch as SurfOps>::compute_responses(
            integrals.clone().into_dispatch(),
            scale_space,
        );
        Ok(Responses { values: Tensor::from_dispatch(values), integrals, scale_space })
    }

    /// Finds the keypoints, in order of decreasing response and without angles.
    ///
    /// Without [`max_features`](SurfOptions::max_features), it synchronizes with the device to read
    /// their number.
    ///
    /// # Errors
    ///
    /// If an option is out of range, or the output exceeds the device's buffer limit.
    pub fn detect(&self, responses: &Responses) -> Result<Keypoints> {
        self.detect_keypoints(responses, None)
    }

    /// Like [`detect`](Self::detect), but keeps a keypoint only if `mask` is true at its centre and
    /// on at least half of its filter. `mask` is `[.., H, W]`, with one image or `N`.
    ///
    /// # Errors
    ///
    /// Those of [`detect`](Self::detect), or if `mask` has another shape or device.
    pub fn detect_masked<const D: usize>(
        &self,
        responses: &Responses,
        mask: Tensor<D, Bool>,
    ) -> Result<Keypoints> {
        let ScaleSpace { height, width, .. } = responses.scale_space;
        let (image_count, shape) = (responses.values.dims()[0], get_batch_shape("mask", &mask)?);
        if ![[1, height, width], [image_count, height, width]].contains(&shape) {
            return Err(Error::new(
                "the shape of `mask`",
                format_args!("{:?}", mask.dims()),
                format_args!("[{height}, {width}] or [{image_count}, {height}, {width}]"),
            ));
        }
        validate_same_device("the device of `mask`", &mask.device(), &responses.values.device())?;
        let mask = Prepared::new(mask, shape, IntensityMapping::IDENTITY);
        self.detect_keypoints(responses, Some(mask.integrals))
    }

    fn detect_keypoints(
        &self,
        responses: &Responses,
        mask_integrals: Option<Tensor<3, Int>>,
    ) -> Result<Keypoints> {
        self.options.validate()?;
        let Responses { values, integrals, scale_space } = responses.clone();
        let (image_count, device) = (integrals.dims()[0], integrals.device());
        let (keys, key_counts) = <Dispatch as SurfOps>::find_peaks(
            values.into_dispatch(),
            integrals.into_dispatch(),
            mask_integrals.map(Image::from_tensor).into(),
            scale_space,
            self.options.threshold,
        );
        let row_count = self.get_row_count(&Tensor::from_dispatch(key_counts.clone()), scale_space);
        check_tensor(&device, &[image_count, row_count, FIELD_COUNT], DType::F32)?;
        let (table, counts) = <Dispatch as SurfOps>::unpack_keypoints(keys, key_counts, row_count);
        Ok(Keypoints { table: Tensor::from_dispatch(table), counts: Tensor::from_dispatch(counts) })
    }

    /// Assigns each keypoint its orientation. It reads only the keypoint's position and size.
    ///
    /// A keypoint that OpenCV would drop, because it is outside the image or too large for it, keeps
    /// its row and gets the angle -1. So does one with a size below 2 or above
    /// [`MAX_SIZE`](crate::MAX_SIZE).
    ///
    /// # Errors
    ///
    /// If an option is out of range, or `keypoints.table` is not `[N, K, 8]` of f32 on the device
    /// of `images`.
    pub fn orient(&self, images: &Prepared, keypoints: Keypoints) -> Result<Keypoints> {
        let scale_space = self.options.get_scale_space(images.dims())?;
        let table =
            keypoints.get_valid_table("keypoints", images.dims()[0], &images.quads.device())?;
        let table = <Dispatch as SurfOps>::assign_orientations(
            table.into_dispatch(),
            images.integrals.clone().into_dispatch(),
            scale_space,
            self.options.upright,
        );
        Ok(Keypoints { table: Tensor::from_dispatch(table), ..keypoints })
    }

    /// Computes the descriptor of each keypoint that has an angle. OpenCV's `compute` is
    /// [`orient`](Self::orient) followed by this.
    ///
    /// # Errors
    ///
    /// Those of [`orient`](Self::orient), or if the output exceeds the device's buffer limit.
    pub fn describe(&self, images: &Prepared, keypoints: Keypoints) -> Result<Features> {
        let scale_space = self.options.get_scale_space(images.dims())?;
        let device = images.quads.device();
        let table = keypoints.get_valid_table("keypoints", images.dims()[0], &device)?;
        let [image_count, row_count, _] = table.dims();
        let shape = [image_count, row_count, self.options.descriptor_len()];
        check_tensor(&device, &shape, DType::F32)?;
        let descriptors = <Dispatch as SurfOps>::compute_descriptors(
            table.into_dispatch(),
            images.quads.clone().into_dispatch(),
            scale_space,
            self.options,
        );
        Ok(Features { keypoints, descriptors: Tensor::from_dispatch(descriptors) })
    }

    /// The axis `K` of the outputs. It downloads `key_counts` unless `max_features` is set.
    fn get_row_count(&self, key_counts: &Tensor<1, Int>, scale_space: ScaleSpace) -> usize {
        let get_max_count = || key_counts.to_data().iter::<i32>().fold(1, i32::max) as usize;
        self.options.max_features.unwrap_or_else(get_max_count).min(scale_space.key_capacity())
    }
}

/// Rejects a batch whose responses or keys exceed the device's buffer limit.
fn validate_scale_space(
    device: &Device,
    image_count: usize,
    scale_space: ScaleSpace,
) -> Result<()> {
    let word_count = scale_space.response_count().max(scale_space.key_capacity() * WORDS_PER_KEY);
    check_tensor(device, &[image_count, word_count], DType::F32)
}
