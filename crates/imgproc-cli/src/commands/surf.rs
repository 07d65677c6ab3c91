use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use crate::parse::parse_range;
use crate::settings::Settings;

#[derive(Args)]
pub struct Arguments {
    /// An image, which is converted to grayscale, or a tensor [H, W] of u8
    image: PathBuf,
    /// A .safetensors file for the features, or an image file for a drawing of the keypoints
    #[arg(value_name = "OUT")]
    output: PathBuf,
    /// Hessian threshold of the detector, for intensities from 0 to 255
    #[arg(long, value_name = "T", default_value_t = 100.0, allow_negative_numbers = true)]
    threshold: f32,
    /// Skip orientation assignment (U-SURF)
    #[arg(long)]
    upright: bool,
    /// Compute extended descriptors of 128 values instead of 64
    #[arg(long)]
    extended: bool,
    /// Maximum number of keypoints; those with the strongest response are kept
    #[arg(long, value_name = "N")]
    max_features: Option<usize>,
    /// Intensity range from black to white, for float or signed input
    #[arg(long, value_name = "LO,HI", value_parser = parse_range, allow_hyphen_values = true)]
    range: Option<[f64; 2]>,
}

#[cfg(not(feature = "surf"))]
impl Arguments {
    pub fn run(self, _: &Settings) -> Result<()> {
        anyhow::bail!(
            "this build does not include SURF, because of patents; build with `--features surf`"
        )
    }
}

#[cfg(feature = "surf")]
mod enabled {
    use anyhow::{anyhow, ensure};
    use burn::tensor::{DType, TensorData};
    use burn_imgproc_surf::{Features, Keypoint, Surf, SurfOptions};

    use super::*;
    use crate::console::print_message;
    use crate::draw::draw_keypoints;
    use crate::files::{Array, NumericArray, OutputFile};

    impl Arguments {
        pub fn run(self, settings: &Settings) -> Result<()> {
            let (output, gray) = (OutputFile::new(&self.output)?, Array::read_gray(&self.image)?);
            let slice_count = gray.slice_count();
            ensure!(
                slice_count == 1,
                "{} has {slice_count} slices; expected 1",
                self.image.display()
            );
            let range = match self.range {
                Some(range) => range.map(|bound| bound as f32),
                None => (gray.validate_white_level().map(|()| [0.0, gray.white_level()]))
                    .map_err(|error| anyhow!("{error}; pass --range, such as --range 0,1"))?,
            };
            let Self { threshold, upright, extended, max_features, .. } = self;
            let options = SurfOptions {
                threshold,
                upright,
                extended,
                range: Some(range),
                ..Default::default()
            };
            let surf = Surf::new(SurfOptions { max_features, ..options });

            // The detector applies `range` only to floats.
            let is_full_range_u8 = gray.source_dtype() == DType::U8 && range == [0.0, 255.0];
            let dtype = settings.dtype().or((!is_full_range_u8).then_some(DType::F32));
            let features = match gray.upload_numeric(dtype, &settings.open_device()?)? {
                NumericArray::Float(image) => surf.try_forward(image),
                NumericArray::Int(image) => surf.try_forward(image),
            }?;
            let keypoints = features.keypoints.download().remove(0);
            print_message(format_args!("{} keypoints", keypoints.len()));
            match output.is_image() {
                true => output.stage_drawing(draw_keypoints(gray, range, &keypoints))?.commit(),
                false => output.write_tensors(&collect_tensors(&keypoints, features)?),
            }
        }
    }

    fn collect_tensors(
        keypoints: &[Keypoint],
        features: Features,
    ) -> Result<[(&'static str, TensorData); 8]> {
        fn collect_field<E: burn::tensor::Element>(
            keypoints: &[Keypoint],
            get_field: fn(&Keypoint) -> E,
        ) -> TensorData {
            TensorData::new(keypoints.iter().map(get_field).collect(), [keypoints.len()])
        }
        let descriptor_len = features.descriptors.dims()[2];
        let values = features.descriptors.try_into_data()?;
        let values = values.as_slice::<f32>()?[..keypoints.len() * descriptor_len].to_vec();
        Ok([
            ("x", collect_field(keypoints, |keypoint| keypoint.x)),
            ("y", collect_field(keypoints, |keypoint| keypoint.y)),
            ("size", collect_field(keypoints, |keypoint| keypoint.size)),
            ("angle", collect_field(keypoints, |keypoint| keypoint.angle)),
            ("response", collect_field(keypoints, |keypoint| keypoint.response)),
            ("octave", collect_field(keypoints, |keypoint| keypoint.octave)),
            ("laplacian", collect_field(keypoints, |keypoint| keypoint.laplacian)),
            ("descriptors", TensorData::new(values, [keypoints.len(), descriptor_len])),
        ])
    }
}
