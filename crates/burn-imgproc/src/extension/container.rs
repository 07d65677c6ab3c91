//! Values that hold tensors.

use std::any::Any;

use burn::backend::DispatchTensor;
use burn::tensor::Tensor;

use super::image::ImageKind;

/// The input or the output of a [`Replay`](crate::stream::Replay): tensors and host values.
///
/// For a type of your own, call [`visit_tensors`](Self::visit_tensors) on each field that holds a
/// tensor, and [`TensorVisitor::visit_host_value`] on each other field. A tensor that is not visited
/// changes with the next replay, and a host value that is not visited stays as it was recorded.
pub trait TensorContainer: Clone {
    /// Passes `visitor` to each tensor, always in the same order.
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor);
}

/// The argument of [`TensorContainer::visit_tensors`].
pub struct TensorVisitor<'a> {
    replace: &'a mut dyn FnMut(DispatchTensor) -> DispatchTensor,
    host_values: Vec<Box<dyn HostValue>>,
}

/// A value of any type that can be compared.
#[cfg_attr(not(feature = "gpu"), allow(dead_code, reason = "only a GPU records"))]
trait HostValue: Any + Send + Sync {
    fn equals(&self, other: &dyn Any) -> bool;
}

impl<T: PartialEq + Any + Send + Sync> HostValue for T {
    fn equals(&self, other: &dyn Any) -> bool {
        other.downcast_ref() == Some(self)
    }
}

/// The host values of a container, in the order of their visits.
#[cfg_attr(not(feature = "gpu"), allow(dead_code, reason = "only a GPU records"))]
pub(crate) struct HostValues(Vec<Box<dyn HostValue>>);

impl PartialEq for HostValues {
    fn eq(&self, other: &Self) -> bool {
        self.0.len() == other.0.len()
            && self.0.iter().zip(&other.0).all(|(left, right)| (**left).equals(&**right))
    }
}

impl TensorVisitor<'_> {
    /// Makes `value` a part of an input's shape, so that each distinct value has its own recording.
    pub fn visit_host_value<T: Clone + PartialEq + Send + Sync + 'static>(&mut self, value: &T) {
        self.host_values.push(Box::new(value.clone()));
    }

    /// Replaces each tensor of `container`, and returns its host values.
    #[cfg_attr(not(feature = "gpu"), allow(dead_code, reason = "only a GPU records"))]
    pub(crate) fn replace_tensors(
        container: &mut impl TensorContainer,
        mut replace: impl FnMut(DispatchTensor) -> DispatchTensor,
    ) -> HostValues {
        let mut visitor = TensorVisitor { replace: &mut replace, host_values: Vec::new() };
        container.visit_tensors(&mut visitor);
        HostValues(visitor.host_values)
    }
}

impl<const D: usize, K: ImageKind> TensorContainer for Tensor<D, K> {
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
        *self = Self::from_dispatch((visitor.replace)(self.clone().into_dispatch()));
    }
}

impl<T: TensorContainer, E: Clone + PartialEq + Send + Sync + 'static> TensorContainer
    for Result<T, E>
{
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
        visitor.visit_host_value(&self.as_ref().err().cloned());
        self.iter_mut().for_each(|value| value.visit_tensors(visitor));
    }
}

impl<T: TensorContainer> TensorContainer for Option<T> {
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
        visitor.visit_host_value(&self.is_some());
        self.iter_mut().for_each(|value| value.visit_tensors(visitor));
    }
}

impl<T: TensorContainer> TensorContainer for Vec<T> {
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
        visitor.visit_host_value(&self.len());
        self.iter_mut().for_each(|value| value.visit_tensors(visitor));
    }
}

impl<T: TensorContainer, const N: usize> TensorContainer for [T; N] {
    fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
        self.iter_mut().for_each(|value| value.visit_tensors(visitor));
    }
}

macro_rules! implement_for_tuple {
    ($($field:ident $index:tt),*) => {
        impl<$($field: TensorContainer),*> TensorContainer for ($($field,)*) {
            fn visit_tensors(&mut self, visitor: &mut TensorVisitor) {
                $(self.$index.visit_tensors(visitor);)*
            }
        }
    };
}

implement_for_tuple!(A 0, B 1);
implement_for_tuple!(A 0, B 1, C 2);
implement_for_tuple!(A 0, B 1, C 2, D 3);
