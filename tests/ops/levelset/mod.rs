mod arguments;
mod irregular_data;
mod kernels;
mod reference;
mod segmentation;
