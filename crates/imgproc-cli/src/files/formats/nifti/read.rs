//! Reads a NIfTI-1 file or a `.hdr`/`.img` pair. The `nifti` crate parses only the header here,
//! because it applies the intensity scaling in the stored integer type.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::{DType, TensorData};
use flate2::bufread::MultiGzDecoder;
use nifti::header::MAGIC_CODE_NIP1;
use nifti::{Endianness, NiftiHeader};

use super::layout::{HEADER_SIZE, PREFIX_SIZE, VOXEL_TYPES};
use super::names::{find_data_file, find_header_file, has_data_file_name, has_suffix};
use crate::files::calibration::{UNKNOWN_AXIS, VoxelSize};
use crate::files::data::{collect_data, create_data};
use crate::files::geometry::Geometry;
use crate::files::metadata::{Annotations, Metadata, Scaling};

/// Far above the size of real extensions, which hold comments and DICOM tags.
const MAX_DATA_OFFSET: usize = 1 << 30;

/// The limit on the decoded size of all volumes, against decompression bombs. It equals the largest
/// single volume in f64.
const MAX_DECODED_BYTES: u64 = 16 << 30;

/// Reads the voxels in their stored data type, or as floats if the file has an intensity scaling.
pub fn read_nifti(path: &Path) -> Result<(TensorData, Metadata)> {
    let (header_path, data_path) = match find_header_file(path) {
        Some(header_path) => (header_path, Some(path.into())),
        None if has_data_file_name(path) => bail!("the .hdr file of this .img file is missing"),
        None => (path.into(), find_data_file(path)),
    };
    let mut file = open_file(&header_path, true)?;
    let header = read_header(&mut file)?;
    let (shape, dtype) = (get_shape(&header), get_dtype(&header)?);
    validate_size(&header, dtype)?;
    let data_offset = header.vox_offset as usize;
    ensure!(
        data_offset <= MAX_DATA_OFFSET,
        "its `vox_offset` is {data_offset}; the limit is 1 GiB"
    );

    let padding_size = match data_path {
        Some(data_path) => {
            // Uncompressed voxels can start with the signature of gzip.
            file = open_file(&data_path, has_suffix(&data_path, ".gz"))?;
            data_offset
        }
        None if &header.magic == MAGIC_CODE_NIP1 => data_offset.max(PREFIX_SIZE) - HEADER_SIZE,
        None => bail!("it is the header of a .hdr/.img pair, and the .img file is missing"),
    };
    let mut padding = Vec::new();
    let data = create_data(&shape, dtype, |output| {
        let mut read_voxels = || {
            file.by_ref().take(padding_size as u64).read_to_end(&mut padding)?;
            file.read_exact(output)?;
            // A gzip stream's checksum is at its end.
            io::copy(&mut file.by_ref().take(1), &mut io::sink())
        };
        read_voxels().ok().context("its data is corrupt or truncated")?;
        if header.endianness != Endianness::native() {
            output.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    })?;

    let (data, scaling) = apply_scaling(data, &header)?;
    let annotations = collect_extensions(padding, &header);
    let geometry = Geometry { header: header.into() };
    let mut metadata = Metadata { scaling, annotations, ..Default::default() };
    metadata.calibration.voxel_size = geometry.get_spacing().ok().map(VoxelSize::from_millimeters);
    let names = ['Z', 'T'].into_iter().chain(std::iter::repeat(UNKNOWN_AXIS));
    metadata.calibration.stack_axes = names.zip(shape.into_iter().rev().skip(2)).collect();
    metadata.calibration.stack_axes.reverse();
    Ok((data, Metadata { geometry: Some(geometry), ..metadata }))
}

/// Compression is detected by content, as browsers decompress a download and keep its name.
fn open_file(path: &Path, detects_compression: bool) -> Result<Box<dyn Read>> {
    let mut file = BufReader::new(File::open(path)?);
    Ok(match detects_compression && file.fill_buf()?.starts_with(&[0x1f, 0x8b]) {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    })
}

/// Reads the header, and normalizes its `dim`.
fn read_header(file: &mut impl Read) -> Result<NiftiHeader> {
    let mut bytes = [0; HEADER_SIZE];
    file.read_exact(&mut bytes).ok().context("its NIfTI-1 header is truncated")?;
    let Ok(mut header) = NiftiHeader::from_reader(&bytes[..]) else {
        match bytes {
            [_, _, _, _, b'n', b'+' | b'i', b'2', ..] => {
                bail!("NIfTI-2 is not supported; convert it to NIfTI-1, for example with NiBabel")
            }
            // The size of the header, in either byte order.
            [0x5c, 1, 0, 0, ..] | [0, 0, 1, 0x5c, ..] => bail!(
                "Analyze 7.5 is not supported; convert it to NIfTI-1, for example with NiBabel"
            ),
            _ => bail!("it has no NIfTI-1 header"),
        }
    };
    // Some writers leave redundant fields at zero.
    header.dim[4..].iter_mut().for_each(|len| *len = (*len).max(1));
    let rank = (header.dim().ok().map(<[u16]>::len))
        .with_context(|| format!("its header has the invalid `dim` {:?}", header.dim))?;
    header.dim[rank + 1..].fill(1);
    Ok(header)
}

/// Returns `[j, i]` or `[.., k, j, i]`, without leading axes of length 1 before `k`.
fn get_shape(header: &NiftiHeader) -> Vec<usize> {
    let rank = (4..8).rfind(|&axis| header.dim[axis] > 1);
    let rank = rank.unwrap_or(header.dim[0].clamp(2, 3).into());
    header.dim[1..=rank].iter().rev().map(|&len| len.into()).collect()
}

fn get_dtype(header: &NiftiHeader) -> Result<DType> {
    let voxel_type = header.data_type()?;
    let entry = VOXEL_TYPES.into_iter().find(|entry| entry.0 == voxel_type);
    entry.map(|(_, dtype)| dtype).with_context(|| {
        format!("its voxel type is {voxel_type:?}; expected integers or floats of up to 64 bits")
    })
}

fn validate_size(header: &NiftiHeader, dtype: DType) -> Result<()> {
    let dims = header.dim()?;
    let count_voxels =
        |dims: &[u16]| dims.iter().fold(1u64, |count, &len| count.saturating_mul(len.into()));
    ensure!(
        count_voxels(&header.dim[1..4]) <= burn_imgproc::MAX_MEASURED_PIXELS as u64,
        "its size is {dims:?}; expected fewer than 2^31 voxels in each volume"
    );
    let decoded_size = count_voxels(dims).saturating_mul(dtype.size() as u64);
    ensure!(
        decoded_size <= MAX_DECODED_BYTES,
        "its size is {dims:?}, which takes {decoded_size} bytes; the limit is 16 GiB"
    );
    Ok(())
}

/// Applies `scl_slope` and `scl_inter`. Returns them too if the stored values are integers.
fn apply_scaling(data: TensorData, header: &NiftiHeader) -> Result<(TensorData, Option<Scaling>)> {
    // NiBabel disables scaling with NaN, and the standard with zero.
    let [slope, intercept] = [header.scl_slope, header.scl_inter]
        .map(|factor| if factor.is_finite() { factor } else { 0.0 });
    if slope == 0.0 || (slope == 1.0 && intercept == 0.0) {
        return Ok((data, None));
    }
    let dtype = data.dtype();
    let values = data.iter::<f64>().map(|value| value * f64::from(slope) + f64::from(intercept));
    let scaled = match dtype.size() < 4 || dtype == DType::F32 {
        true => collect_data(values.map(|value| value as f32), data.shape()),
        false => collect_data(values, data.shape()),
    }?;
    Ok((scaled, (!dtype.is_float()).then_some(Scaling { dtype, slope, intercept })))
}

/// `padding` is the bytes between the header and the voxels. The first one flags extensions.
fn collect_extensions(padding: Vec<u8>, header: &NiftiHeader) -> Annotations {
    let content = Some("NIfTI header extensions");
    if padding.len() <= PREFIX_SIZE - HEADER_SIZE || padding[0] == 0 {
        return Annotations::default();
    }
    Annotations {
        nifti_extensions: Some(padding),
        unwritable_content: content.filter(|_| header.endianness != Endianness::native()),
        size_dependent_content: content,
        ..Default::default()
    }
}
