//! Writes a NIfTI-1 file. The writer of the `nifti` crate is not used, because it always resets the
//! intensity scaling, and ignores the error of its last write.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use burn::tensor::{DType, TensorData};
use bytemuck::bytes_of;
use flate2::Compression;
use flate2::write::GzEncoder;
use nifti::NiftiHeader;
use nifti::header::MAGIC_CODE_NIP1;

use super::layout::{HEADER_SIZE, PREFIX_SIZE, VOXEL_TYPES};
use crate::files::data::{convert_data, round_to_integers};
use crate::files::geometry::Geometry;
use crate::files::metadata::{Metadata, Scaling};

const MAX_RANK: usize = 7;
const MAX_SIDE: usize = i16::MAX as usize;

pub fn validate_shape(shape: &[usize]) -> Result<()> {
    ensure!(
        shape.len() <= MAX_RANK && shape.iter().all(|&len| len <= MAX_SIDE),
        "the shape is {shape:?}; NIfTI-1 allows {MAX_RANK} axes with at most {MAX_SIDE} voxels each"
    );
    Ok(())
}

/// Writes `volumes`, which are `[.., k, j, i]`, with the geometry and the scaling in `metadata`.
pub fn write_nifti(
    volumes: TensorData,
    metadata: Metadata,
    is_compressed: bool,
    mut file: impl Write,
) -> Result<()> {
    validate_shape(volumes.shape())?;
    let voxels = encode_voxels(volumes, metadata.scaling)?;
    let geometry = metadata.geometry.unwrap_or_else(|| {
        let size = metadata.calibration.voxel_size;
        Geometry::with_spacing(size.map(|size| size.spacing().map(|len| len * size.unit_length)))
    });
    let extensions =
        metadata.annotations.nifti_extensions.unwrap_or(vec![0; PREFIX_SIZE - HEADER_SIZE]);
    let (voxel_type, _) = (VOXEL_TYPES.into_iter().find(|entry| entry.1 == voxels.dtype()))
        .with_context(|| format!("NIfTI-1 cannot store {}", voxels.dtype().name()))?;
    let header = NiftiHeader {
        sizeof_hdr: HEADER_SIZE as i32,
        dim: create_dim(voxels.shape(), geometry.header.dim[0]),
        datatype: voxel_type as i16,
        bitpix: 8 * voxels.dtype().size() as i16,
        vox_offset: (HEADER_SIZE + extensions.len()) as f32,
        scl_slope: metadata.scaling.map_or(1.0, |scaling| scaling.slope),
        scl_inter: metadata.scaling.map_or(0.0, |scaling| scaling.intercept),
        magic: *MAGIC_CODE_NIP1,
        ..*geometry.header
    };

    let parts: [&[u8]; 3] = [&encode_header(&header), &extensions, voxels.as_bytes()];
    if !is_compressed {
        return Ok(parts.iter().try_for_each(|part| file.write_all(part))?);
    }
    let mut encoder = GzEncoder::new(file, Compression::fast());
    parts.iter().try_for_each(|part| encoder.write_all(part))?;
    Ok(encoder.try_finish()?)
}

/// Converts `volumes` to the stored values.
fn encode_voxels(volumes: TensorData, scaling: Option<Scaling>) -> Result<TensorData> {
    if let Some(Scaling { dtype, slope, intercept }) = scaling {
        let unscale = |value: f64| (value - f64::from(intercept)) / f64::from(slope);
        return round_to_integers(volumes.iter::<f64>().map(unscale), volumes.shape(), dtype);
    }
    match volumes.dtype() {
        DType::Bool(_) => convert_data(volumes, DType::U8),
        DType::F16 | DType::BF16 => convert_data(volumes, DType::F32),
        _ => Ok(volumes),
    }
}

/// The file has `min_rank` axes, and further ones only up to the last that is longer than 1.
fn create_dim(shape: &[usize], min_rank: u16) -> [u16; 8] {
    let mut dim = [min_rank, 1, 1, 1, 1, 1, 1, 1];
    for (axis, &len) in (1..).zip(shape.iter().rev()).filter(|&(_, &len)| len > 1) {
        dim[0] = dim[0].max(axis);
        dim[usize::from(axis)] = len as u16;
    }
    dim
}

/// The fields have no padding, and are in native byte order like the voxels.
fn encode_header(header: &NiftiHeader) -> Vec<u8> {
    macro_rules! concatenate_fields {
        ($($field:ident)*) => { [$(bytes_of(&header.$field)),*].concat() };
    }
    let before_description = concatenate_fields! {
        sizeof_hdr data_type db_name extents session_error regular dim_info dim
        intent_p1 intent_p2 intent_p3 intent_code datatype bitpix slice_start pixdim vox_offset
        scl_slope scl_inter slice_end slice_code xyzt_units cal_max cal_min slice_duration toffset
        glmax glmin
    };
    let after_description = concatenate_fields! {
        aux_file qform_code sform_code quatern_b quatern_c quatern_d quatern_x quatern_y quatern_z
        srow_x srow_y srow_z intent_name magic
    };
    [before_description, header.descrip.clone(), after_description].concat()
}
