mod arguments;
mod decoding;
mod kernels;
mod mapping;
mod masks;
mod nms;
mod recorded;
mod reference;
