//! Conversion between an op's typed inputs or outputs and the IR's flat list of tensors.

use burn::backend::fusion::custom::{CustomOpIr, ScalarIr, TensorId, TensorIr, TensorSpec};
use burn::backend::fusion::{FusionRuntime, FusionTensor};
use burn::backend::{Backend, TensorMetadata};

use crate::extension::image::{Image, Optional};

/// The inputs or the outputs of an op.
pub type Slots<T> = Vec<Option<T>>;

/// The one type in which a backend holds float, integer and Bool tensors.
pub trait Primitive: TensorMetadata {}

impl<R: FusionRuntime> Primitive for FusionTensor<R> {}
#[cfg(feature = "gpu")]
impl Primitive for burn_cubecl::tensor::CubeTensor {}
#[cfg(feature = "flex")]
impl Primitive for burn::backend::flex::FlexTensor {}

/// A fixed number of slots, each with a tensor of type `T` or, for an optional one, with none.
pub trait Operands<T>: Sized {
    /// Appends the slots to `slots`.
    fn flatten(self, slots: &mut Vec<Option<T>>);

    /// Takes the slots from `slots`.
    fn unflatten(slots: &mut impl Iterator<Item = Option<T>>) -> Self;

    /// The slots.
    fn into_slots(self) -> Slots<T> {
        let mut slots = Vec::new();
        self.flatten(&mut slots);
        slots
    }
}

fn take_required<T>(slots: &mut impl Iterator<Item = Option<T>>) -> T {
    slots.next().flatten().expect("the op has a tensor for each required slot")
}

impl<T: Primitive> Operands<T> for T {
    fn flatten(self, slots: &mut Vec<Option<T>>) {
        slots.push(Some(self));
    }

    fn unflatten(slots: &mut impl Iterator<Item = Option<T>>) -> Self {
        take_required(slots)
    }
}

impl<T: Primitive, B> Operands<T> for Image<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
{
    fn flatten(self, slots: &mut Vec<Option<T>>) {
        slots.push(Some(self.into_inner()));
    }

    fn unflatten(slots: &mut impl Iterator<Item = Option<T>>) -> Self {
        Self::new(take_required(slots))
    }
}

impl<T: Primitive, B> Operands<T> for Optional<B>
where
    B: Backend<FloatTensorPrimitive = T, IntTensorPrimitive = T, BoolTensorPrimitive = T>,
{
    fn flatten(self, slots: &mut Vec<Option<T>>) {
        slots.push(self.into_inner());
    }

    fn unflatten(slots: &mut impl Iterator<Item = Option<T>>) -> Self {
        slots.next().flatten().map(Image::<B>::new).into()
    }
}

macro_rules! implement_for_tuple {
    ($($field:ident $index:tt),*) => {
        impl<T: Primitive, $($field: Operands<T>),*> Operands<T> for ($($field,)*) {
            fn flatten(self, slots: &mut Vec<Option<T>>) {
                $(self.$index.flatten(slots);)*
            }

            fn unflatten(slots: &mut impl Iterator<Item = Option<T>>) -> Self {
                ($($field::unflatten(slots),)*)
            }
        }
    };
}

implement_for_tuple!(A 0);
implement_for_tuple!(A 0, B 1);
implement_for_tuple!(A 0, B 1, C 2);
implement_for_tuple!(A 0, B 1, C 2, D 3);
implement_for_tuple!(A 0, B 1, C 2, D 3, E 4);

/// The IR of a call, with its input slots and the ids of its output slots.
pub(super) fn declare_op<R: FusionRuntime>(
    id: &str,
    inputs: Slots<FusionTensor<R>>,
    scalars: Vec<ScalarIr>,
    outputs: Slots<TensorSpec>,
) -> (CustomOpIr, Slots<TensorIr>, Slots<TensorId>) {
    let client = &inputs.iter().flatten().next().expect("an op has an input").client;
    let mut declared = Vec::with_capacity(outputs.len());
    let mut declare_output = |TensorSpec { shape, dtype }| {
        declared.push_mut(TensorIr::uninit(client.create_empty_handle(), shape, dtype)).id
    };
    let output_ids = outputs.into_iter().map(|slot| slot.map(&mut declare_output)).collect();
    let slots: Slots<_> = inputs.into_iter().map(|slot| slot.map(FusionTensor::into_ir)).collect();
    let inputs = slots.iter().flatten().cloned().collect();
    (CustomOpIr { id: id.into(), inputs, outputs: declared, scalars }, slots, output_ids)
}

/// Distributes `tensors` over the slots that have an id.
pub(super) fn fill_slots<T>(ids: &[Option<TensorId>], tensors: Vec<T>) -> Slots<T> {
    let mut tensors = tensors.into_iter();
    ids.iter().map(|slot| slot.and_then(|_| tensors.next())).collect()
}
