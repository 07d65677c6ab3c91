//! Conversions between Burn's `FlexTensor` and the tensors of `imgproc-cpu`.

use burn::backend::flex::{FlexTensor, Layout};
use burn::tensor::{Bytes, DType};
use imgproc_cpu::{Buffer, DataType, OwnedTensor, TensorView};
use imgproc_plan::{Result, validate_host_tensor};

/// From this size the allocator maps memory without touching it, so a trial allocation takes a few
/// microseconds, against milliseconds for any op that fills it.
const MIN_PROBED_BYTES: usize = 64 << 20;

/// The element type that stores `dtype`.
pub fn to_data_type(dtype: DType) -> DataType {
    match dtype {
        DType::F64 => DataType::F64,
        DType::F32 => DataType::F32,
        DType::F16 => DataType::F16,
        DType::BF16 => DataType::BF16,
        DType::I64 => DataType::I64,
        DType::I32 => DataType::I32,
        DType::I16 => DataType::I16,
        DType::I8 => DataType::I8,
        // Unsigned integers, booleans, and any type that an op only copies.
        other => [DataType::U8, DataType::U16, DataType::U32, DataType::U64]
            [other.size().ilog2() as usize],
    }
}

/// `tensor` as the input of a CPU routine.
pub fn as_view(tensor: &FlexTensor) -> TensorView<'_> {
    let layout = tensor.layout();
    TensorView {
        bytes: tensor.bytes(),
        dtype: to_data_type(tensor.dtype()),
        offset: layout.start_offset(),
        shape: layout.shape(),
        strides: layout.strides(),
    }
}

/// The `output` of a CPU routine as a tensor of `dtype`, without a copy.
pub fn into_flex(output: OwnedTensor, dtype: DType) -> FlexTensor {
    let bytes = match output.buffer {
        Buffer::U8(values) => Bytes::from_elems(values),
        Buffer::U16(values) => Bytes::from_elems(values),
        Buffer::U32(values) => Bytes::from_elems(values),
        Buffer::U64(values) => Bytes::from_elems(values),
    };
    FlexTensor::new(bytes, Layout::new(output.shape.into(), output.strides, 0), dtype)
}

/// The same values in a buffer that holds nothing else, in row-major order.
pub fn into_dense(tensor: FlexTensor) -> FlexTensor {
    FlexTensor::from_data(tensor.into_data())
}

pub(super) fn validate_tensor(shape: &[usize], dtype: DType) -> Result<()> {
    validate_host_tensor(shape, dtype.size(), |bytes| {
        bytes < MIN_PROBED_BYTES || can_allocate(bytes)
    })
}

fn can_allocate(bytes: usize) -> bool {
    let mut probe = Vec::<u8>::new();
    let result = probe.try_reserve_exact(bytes);
    // The optimizer may remove an unused allocation, and assume that it succeeded.
    std::hint::black_box(&probe);
    result.is_ok()
}
