//! NumPy `.npy` input.

use std::fs::File;
use std::io::{BufReader, Read, Seek};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use burn::tensor::{BoolStore, DType, TensorData};
use ndarray::{ArrayViewD, ArrayViewMutD};
use npyz::{Endianness, NpyHeader, Order, TypeChar, TypeStr};

use crate::files::data::{create_data, normalize_booleans};

/// Reads an array of booleans, integers or floats, in either byte order and either memory order.
pub fn read_npy(path: &Path) -> Result<TensorData> {
    let mut file = BufReader::new(File::open(path)?);
    let header = NpyHeader::from_reader(&mut file).context("its NPY header is invalid")?;
    let npyz::DType::Plain(descriptor) = header.dtype() else {
        bail!("NumPy structured arrays are not supported");
    };
    let dtype = convert_descriptor(&descriptor)?;
    let mut shape: Vec<_> = header.shape().iter().map(|&len| len as usize).collect();
    let data_size = path.metadata()?.len() - file.stream_position()?;
    let expected_size =
        header.shape().iter().fold(dtype.size() as u64, |size, &len| size.saturating_mul(len));
    // More bytes are further arrays, which repeated calls of `numpy.save` append.
    ensure!(
        data_size == expected_size,
        "it has {data_size} bytes of data; expected {expected_size} for the shape {shape:?}"
    );

    if header.order() == Order::Fortran {
        shape.reverse();
    }
    // `npyz` reads one element at a time, which is too slow for images.
    let data = create_data(&shape, dtype, |output| {
        file.read_exact(output)?;
        if dtype.is_bool() {
            normalize_booleans(output);
        } else if descriptor.endianness() != Endianness::of_machine() {
            output.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
        }
        Ok(())
    })?;
    if header.order() == Order::Fortran { reverse_axes(&data) } else { Ok(data) }
}

fn convert_descriptor(descriptor: &TypeStr) -> Result<DType> {
    Ok(match (descriptor.type_char(), descriptor.size_field()) {
        (TypeChar::Bool, 1) => DType::Bool(BoolStore::Native),
        (TypeChar::Uint, 1) => DType::U8,
        (TypeChar::Uint, 2) => DType::U16,
        (TypeChar::Uint, 4) => DType::U32,
        (TypeChar::Uint, 8) => DType::U64,
        (TypeChar::Int, 1) => DType::I8,
        (TypeChar::Int, 2) => DType::I16,
        (TypeChar::Int, 4) => DType::I32,
        (TypeChar::Int, 8) => DType::I64,
        (TypeChar::Float, 2) => DType::F16,
        (TypeChar::Float, 4) => DType::F32,
        (TypeChar::Float, 8) => DType::F64,
        _ => bail!("the NumPy dtype {descriptor} is not supported; expected bool, int or float"),
    })
}

fn reverse_axes(data: &TensorData) -> Result<TensorData> {
    let (rank, element_size) = (data.rank(), data.dtype().size());
    let shape: Vec<_> = data.shape().iter().rev().copied().collect();
    // The views have a last axis for the bytes of an element.
    let input =
        ArrayViewD::from_shape([&data.shape()[..], &[element_size]].concat(), data.as_bytes())?;
    let input = input.permuted_axes((0..rank).rev().chain([rank]).collect::<Vec<_>>());
    create_data(&shape, data.dtype(), |output| {
        ArrayViewMutD::from_shape(input.shape(), output)?.assign(&input);
        Ok(())
    })
}
