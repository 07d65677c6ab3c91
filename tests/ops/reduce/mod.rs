mod arguments;
mod dtypes;
mod gradients;
mod histogram;
mod input;
mod kernels;
mod reference;
mod statistics;
