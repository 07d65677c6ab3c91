//! The outputs of other libraries, which `tests/fixtures/make.py` recorded.

use safetensors::{Dtype, SafeTensors};
use serde_json::Value;

use super::host::Host;

/// The noise that the script makes its inputs from: an intensity for each index.
pub fn generate_noise(shape: [usize; 4]) -> Host {
    let mut index = 0u32;
    Host::from_fn(shape, |_| {
        index += 1;
        let mixed = index.wrapping_mul(2_654_435_761);
        f64::from((mixed ^ (mixed >> 15)).wrapping_mul(2_246_822_519) >> 24)
    })
}

/// Each tensor of a file, with the description of its case.
pub fn read_cases(file: &[u8]) -> Vec<(String, Value, Host)> {
    let metadata = SafeTensors::read_metadata(file).unwrap().1;
    let tensors = SafeTensors::deserialize(file).unwrap();
    let read_case = |(name, description): (&String, &String)| {
        let tensor = tensors.tensor(name).unwrap();
        let values = match tensor.dtype() {
            Dtype::U8 => tensor.data().iter().map(|&intensity| intensity.into()).collect(),
            _ => tensor
                .data()
                .as_chunks()
                .0
                .iter()
                .map(|&bytes| f32::from_le_bytes(bytes).into())
                .collect(),
        };
        (
            name.clone(),
            serde_json::from_str(description).unwrap(),
            Host { shape: tensor.shape().try_into().unwrap(), values },
        )
    };
    let cases: Vec<_> = metadata.metadata().iter().flatten().map(read_case).collect();
    assert_eq!(cases.len(), tensors.len());
    cases
}

pub fn parse_pair(value: &Value) -> [usize; 2] {
    serde_json::from_value(value.clone()).unwrap()
}
