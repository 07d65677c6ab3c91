//! Reading and writing images, tensors and volumes.

mod array;
mod atomic;
mod batch;
mod calibration;
mod data;
mod directory;
mod exif;
mod formats;
mod frames;
mod geometry;
mod image;
mod imagej;
mod input;
mod interrupt;
mod mask;
mod metadata;
mod orientation;
mod output;
mod output_paths;
mod samples;
mod volume;

pub use self::array::{Array, DeviceArray, NumericArray};
pub use self::atomic::resolve_output_path;
pub use self::batch::Grouping;
pub use self::calibration::get_unit_length;
pub use self::data::{collect_data, concatenate_bytes, download_tensor};
pub use self::directory::find_images;
pub use self::frames::{read_file_frames, read_frames};
pub use self::image::{Frame, Image};
pub use self::input::{read_image, read_named_tensors};
pub use self::metadata::Metadata;
pub use self::output::{OUTPUT_TENSOR_NAME, OutputFile};
pub use self::output_paths::OutputPaths;
pub use self::volume::Volume;
