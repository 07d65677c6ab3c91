//! The device properties that kernel selection may depend on.

use cubecl::prelude::*;
use imgproc_plan::{Error, Result};
use serde::{Deserialize, Serialize};

use super::types::{U8, U16, U32, VECTOR_BYTES};

/// Plain data, so that kernel selection is a pure function that tests can call for any device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct DeviceLimits {
    /// The shared memory of one cube.
    pub max_shared_memory_bytes: usize,
    /// The maximum number of units in a cube.
    pub max_units_per_cube: usize,
    /// The largest number of units in a plane. No kernel's result depends on it, but a cube that
    /// is not a multiple of it has idle units.
    pub plane_size: usize,
    /// The maximum number of elements in a vector.
    pub max_vector_size: usize,
    /// The number of streaming multiprocessors, if the runtime reports it.
    pub multiprocessor_count: Option<usize>,
    /// The alignment in bytes of the start of a bound buffer.
    pub buffer_alignment: usize,
    /// The size of the largest buffer.
    pub max_buffer_bytes: u64,
    /// Whether kernels can use `u8`. WGSL cannot.
    pub has_u8: bool,
    /// Whether kernels can use `u16`. WGSL cannot.
    pub has_u16: bool,
    /// Whether kernels can use 64-bit indices.
    pub has_u64: bool,
    /// Whether kernels are compiled to shaders, in any of wgpu's languages.
    pub is_wgpu: bool,
}

impl DeviceLimits {
    /// The minimum that WebGPU guarantees. Every op has a kernel that fits these limits.
    pub const WEBGPU_MINIMUM: Self = Self {
        max_shared_memory_bytes: 16 << 10,
        max_units_per_cube: 256,
        plane_size: 32,
        max_vector_size: 4,
        multiprocessor_count: None,
        buffer_alignment: 256,
        max_buffer_bytes: 128 << 20,
        has_u8: false,
        has_u16: false,
        has_u64: false,
        is_wgpu: true,
    };

    /// An NVIDIA H100 on CUDA, where the tuning constants were measured.
    pub const H100: Self = Self {
        max_shared_memory_bytes: 227 << 10,
        max_units_per_cube: 1024,
        plane_size: 32,
        max_vector_size: usize::MAX,
        multiprocessor_count: Some(132),
        buffer_alignment: 512,
        max_buffer_bytes: 20 << 30,
        has_u8: true,
        has_u16: true,
        has_u64: true,
        is_wgpu: false,
    };

    /// A device with planes of 64 units and 64 KiB of shared memory, like AMD's CDNA on ROCm.
    pub const PLANE_64: Self =
        Self { max_shared_memory_bytes: 64 << 10, plane_size: 64, ..Self::H100 };

    /// The limits at which tests check kernel selection.
    pub const PROFILES: [Self; 4] = [
        Self::H100,
        Self::WEBGPU_MINIMUM,
        Self::PLANE_64,
        Self { plane_size: 64, ..Self::WEBGPU_MINIMUM },
    ];

    /// The limits of the device behind `client`.
    pub fn query(client: &Client) -> Self {
        let properties = client.properties();
        let hardware = &properties.hardware;
        Self {
            max_shared_memory_bytes: hardware.max_shared_memory_size,
            max_units_per_cube: hardware.max_units_per_cube as usize,
            plane_size: hardware.plane_size_max as usize,
            max_vector_size: hardware.max_vector_size,
            multiprocessor_count: hardware
                .num_streaming_multiprocessors
                .map(|count| count as usize),
            buffer_alignment: properties.memory.alignment as usize,
            max_buffer_bytes: properties.memory.max_page_size,
            has_u8: properties.supports_type(U8),
            has_u16: properties.supports_type(U16),
            has_u64: properties.supports_address(AddressType::U64),
            is_wgpu: client.name().starts_with("wgpu"),
        }
    }

    /// Rejects a device that is below [`WEBGPU_MINIMUM`](Self::WEBGPU_MINIMUM), which kernels assume.
    pub fn validate(&self) -> Result<()> {
        let describe = |limits: &Self| {
            let Self { max_units_per_cube: units, max_shared_memory_bytes: bytes, .. } = limits;
            format!("{units} units in a cube and {bytes} bytes of shared memory")
        };
        let minimum = &Self::WEBGPU_MINIMUM;
        if self.max_units_per_cube >= minimum.max_units_per_cube
            && self.max_shared_memory_bytes >= minimum.max_shared_memory_bytes
        {
            return Ok(());
        }
        let allowed = format_args!("one with at least {}", describe(minimum));
        Err(Error::new("the device", format_args!("limited to {}", describe(self)), allowed))
    }

    /// Rejects a tensor that the device could not allocate or address.
    pub fn validate_buffer(&self, shape: &[usize], element_bytes: usize) -> Result<()> {
        let element_bytes = if element_bytes == 1 && !self.has_u8 { 4 } else { element_bytes };
        let (width, outer_lens) = shape.split_last().expect("a tensor has at least one axis");
        let row_bytes = (*width as f64 * element_bytes as f64 / VECTOR_BYTES as f64).ceil()
            * VECTOR_BYTES as f64;
        let bytes = outer_lens.iter().fold(row_bytes, |bytes, &len| bytes * len as f64);

        let mut max_bytes = self.max_buffer_bytes;
        if !self.has_u64 {
            max_bytes = max_bytes.min(i32::MAX as u64 * element_bytes as u64);
        }
        if bytes > max_bytes as f64 {
            let allowed = format_args!("at most {max_bytes} bytes, this device's buffer limit");
            return Err(Error::new(
                "the tensor",
                format_args!("{shape:?}, {bytes} bytes"),
                allowed,
            ));
        }
        Ok(())
    }

    /// Whether the compiler may assume that no float is NaN. Every shader language allows that, and
    /// Metal does it by default. Kernels must then test for NaN by its bits.
    pub fn allows_fast_math(&self) -> bool {
        self.is_wgpu
    }

    /// The type in which kernels read and write `elem`: `u32` for `u8` where the device has none.
    pub fn get_storage_type(&self, elem: ElemType) -> ElemType {
        if elem == U8 && !self.has_u8 { U32 } else { elem }
    }

    /// The type in which kernels copy values of `bit_count` bits without arithmetic.
    pub fn get_bits_type(&self, bit_count: usize) -> ElemType {
        match bit_count {
            8 if self.has_u8 => U8,
            16 if self.has_u16 => U16,
            _ => U32,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn validate_rejects_limits_below_webgpu_minimum() {
        let minimum = DeviceLimits::WEBGPU_MINIMUM;
        assert_eq!(minimum.validate(), Ok(()));
        let error = DeviceLimits { max_units_per_cube: 8, ..minimum }.validate().unwrap_err();
        assert!(error.to_string().contains("limited to 8 units"), "{error}");
        assert!(DeviceLimits { max_shared_memory_bytes: 8 << 10, ..minimum }.validate().is_err());
    }
}
