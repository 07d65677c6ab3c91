//! TIFF and BigTIFF input and output, including multi-page stacks. The `tiff` crate is used
//! directly, because `image` reads only the first page and few sample types.

mod page;
mod read;
mod stack;
mod tags;
mod write;

pub use read::read_tiff;
pub use write::write_tiff;
