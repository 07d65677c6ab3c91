//! The one encoding of an op's options as IR scalars.
//!
//! The scalars are the postcard bytes of `(input_mask, options)`, eight in each little-endian word,
//! padded with zeros. Bit `i` of `input_mask` is set if input slot `i` holds a tensor. The encoding
//! is not a stored format: it changes with the options.

use burn::backend::fusion::custom::ScalarIr;
use imgproc_plan::{Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The scalars of an op with these `inputs`.
pub(super) fn encode_call<T>(inputs: &[Option<T>], options: &impl Serialize) -> Vec<ScalarIr> {
    encode_options(
        inputs.iter().rfold(0, |mask, slot| mask << 1 | u32::from(slot.is_some())),
        options,
    )
}

fn encode_options(input_mask: u32, options: &impl Serialize) -> Vec<ScalarIr> {
    // This capacity holds the options of most calls, and avoids reallocation.
    let mut bytes = Vec::with_capacity(128);
    postcard::to_extend(&(input_mask, options), &mut bytes)
        .expect("options are plain data of known length");
    let to_word = |chunk: &[u8]| chunk.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte));
    bytes.chunks(8).map(|chunk| ScalarIr::UInt(to_word(chunk))).collect()
}

/// The options that [`custom_ops!`](super::custom_ops) encoded as the `scalars` of a custom op.
///
/// A fusion optimization sees placeholders: it must first look up each scalar in its `Context`.
///
/// # Errors
///
/// If `scalars` do not encode a value of type `Options`.
pub fn decode_options<Options: DeserializeOwned>(scalars: &[ScalarIr]) -> Result<Options> {
    decode_call(scalars).map(|(_input_mask, options)| options)
}

/// The input mask and the options.
pub(super) fn decode_call<Options: DeserializeOwned>(
    scalars: &[ScalarIr],
) -> Result<(u32, Options)> {
    let create_error = |cause: &dyn std::fmt::Debug| {
        let allowed = format_args!("an encoded `{}`", std::any::type_name::<Options>());
        Error::new("`scalars`", format_args!("invalid ({cause:?})"), allowed)
    };
    let mut bytes = Vec::with_capacity(8 * scalars.len());
    for scalar in scalars {
        let ScalarIr::UInt(word) = scalar else { return Err(create_error(scalar)) };
        bytes.extend(word.to_le_bytes());
    }
    postcard::from_bytes(&bytes).map_err(|cause| create_error(&cause))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn decode_options_inverts_encoding_at_every_length() {
        for len in 0..20 {
            let options = (vec![255u8; len], -1.5f32, i128::MIN);
            assert_eq!(decode_options(&encode_options(0b101, &options)), Ok(options));
        }
    }

    #[test]
    fn decode_options_rejects_truncated_and_non_integer_scalars() {
        let scalars = encode_options(1, &[1.0f64; 4]);
        assert!(decode_options::<[f64; 4]>(&scalars[..2]).is_err());
        assert!(decode_options::<u8>(&[ScalarIr::Float(1.0)]).is_err());
    }
}
