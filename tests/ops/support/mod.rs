//! What the tests of all op families share.

mod dtypes;
mod gradient;
mod host;
pub mod kernels;
pub mod masks;
pub mod op_calls;
pub mod recorded;
mod sampling;
mod view;

pub use burn_imgproc_workspace::devices;
pub use dtypes::{get_devices_supporting, get_integer_range};
pub use gradient::gradient;
pub use host::{Host, tolerance};
pub use sampling::{get_fast_devices, sample_devices};
pub use view::View;
