//! NIfTI-1 input and output. An array has the stored axes in reverse order: `[.., k, j, i]`.

mod layout;
mod names;
mod read;
mod write;

pub use names::{find_header_file, has_nifti_name, has_suffix};
pub use read::read_nifti;
pub use write::{validate_shape, write_nifti};
