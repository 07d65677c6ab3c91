//! One type for a float, integer or Bool tensor of any rank, so that each op is declared once.

use burn::backend::tensor::{BoolTensor, FloatTensor, IntTensor};
use burn::backend::{Backend, Dispatch, ExtensionType, TensorMetadata};
use burn::tensor::kind::Autodiff;
use burn::tensor::{Bool, DType, Float, Int, Tensor};

/// The kinds of tensor that hold images: `Float`, `Int` and `Bool`.
pub trait ImageKind: Autodiff {
    /// Whether a tensor of this kind can have `dtype`.
    fn holds(dtype: DType) -> bool;
}

impl ImageKind for Float {
    fn holds(dtype: DType) -> bool {
        dtype.is_float()
    }
}

impl ImageKind for Int {
    fn holds(dtype: DType) -> bool {
        dtype.is_int() || dtype.is_uint()
    }
}

impl ImageKind for Bool {
    fn holds(dtype: DType) -> bool {
        dtype.is_bool()
    }
}

/// A tensor primitive of any kind.
#[derive(ExtensionType)]
#[allow(missing_docs, reason = "each variant is the tensor kind of its name")]
pub enum Image<B: Backend> {
    Float(FloatTensor<B>),
    Int(IntTensor<B>),
    Bool(BoolTensor<B>),
}

/// An `Option` that Burn can pass to a backend and back.
#[derive(ExtensionType)]
pub enum Optional<B: Backend> {
    /// No tensor.
    Absent,
    /// A tensor.
    Present(#[extension_type] Image<B>),
}

impl<B: Backend> From<Option<Image<B>>> for Optional<B> {
    fn from(image: Option<Image<B>>) -> Self {
        image.map_or(Self::Absent, Self::Present)
    }
}

impl<B: Backend> From<Optional<B>> for Option<Image<B>> {
    fn from(optional: Optional<B>) -> Self {
        match optional {
            Optional::Absent => None,
            Optional::Present(image) => Some(image),
        }
    }
}

impl<B: Backend> Image<B> {
    /// The tensor of an image that is known to be `Float`.
    pub fn into_float(self) -> FloatTensor<B> {
        match self {
            Self::Float(tensor) => tensor,
            _ => unreachable!("an op on a float tensor returns a float tensor"),
        }
    }
}

impl<T: TensorMetadata, B> Optional<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
{
    /// The tensor, if it is present.
    pub fn into_inner(self) -> Option<T> {
        Option::<Image<B>>::from(self).map(Image::into_inner)
    }
}

/// For a backend that has one tensor type for all three kinds.
impl<T: TensorMetadata, B> Image<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
{
    /// Wraps `tensor` in the variant for its dtype.
    pub fn new(tensor: T) -> Self {
        match tensor.dtype() {
            DType::Bool(_) => Self::Bool(tensor),
            dtype if dtype.is_float() => Self::Float(tensor),
            _ => Self::Int(tensor),
        }
    }

    /// A reference to the tensor.
    pub fn as_inner(&self) -> &T {
        let (Self::Float(tensor) | Self::Int(tensor) | Self::Bool(tensor)) = self;
        tensor
    }

    /// The tensor.
    pub fn into_inner(self) -> T {
        let (Self::Float(tensor) | Self::Int(tensor) | Self::Bool(tensor)) = self;
        tensor
    }

    /// Applies `op` to the tensor. The output may be of another kind.
    pub fn map(self, op: impl FnOnce(T) -> T) -> Self {
        Self::new(op(self.into_inner()))
    }
}

impl Image<Dispatch> {
    /// The primitive of `tensor`, as the argument of an op.
    pub fn from_tensor<const D: usize, K: ImageKind>(tensor: Tensor<D, K>) -> Self {
        Self::new(tensor.into_dispatch())
    }

    /// Whether autodiff records the ops on `tensor`.
    pub fn is_tracked<const D: usize, K: ImageKind>(tensor: &Tensor<D, K>) -> bool {
        let as_float = || Tensor::<D>::from_dispatch(tensor.clone().into_dispatch());
        tensor.dtype().is_float() && tensor.device().is_autodiff() && as_float().is_tracked()
    }

    /// The output of an op as a tensor.
    pub fn into_tensor<const D: usize, K: ImageKind>(self) -> Tensor<D, K> {
        Tensor::from_dispatch(self.into_inner())
    }
}
