//! The sizes and the data types of the NIfTI-1 format.

use burn::tensor::DType;
use nifti::NiftiType;

pub const HEADER_SIZE: usize = 348;

/// The header, and the four bytes that flag extensions.
pub const PREFIX_SIZE: usize = HEADER_SIZE + 4;

pub const VOXEL_TYPES: [(NiftiType, DType); 10] = [
    (NiftiType::Uint8, DType::U8),
    (NiftiType::Uint16, DType::U16),
    (NiftiType::Uint32, DType::U32),
    (NiftiType::Uint64, DType::U64),
    (NiftiType::Int8, DType::I8),
    (NiftiType::Int16, DType::I16),
    (NiftiType::Int32, DType::I32),
    (NiftiType::Int64, DType::I64),
    (NiftiType::Float32, DType::F32),
    (NiftiType::Float64, DType::F64),
];
