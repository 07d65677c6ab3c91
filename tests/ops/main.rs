//! Every op on every device. These are one program, so that it can be copied to a GPU host.

mod configs;
mod detect;
mod device;
mod distance;
mod dtypes;
mod integral;
mod label;
mod layout;
mod levelset;
mod models;
mod morph;
mod onnx;
mod preprocess;
mod primitives;
mod reduce;
mod resize;
mod sort;
mod stored;
mod stream;
mod support;
mod surf;
mod volume;
mod warp;
