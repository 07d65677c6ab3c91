//! Sends an op to a remote server, and runs it there.

use burn::backend::fusion::custom::{CustomOpIr, HandleContainer, TensorIr, TensorSpec};
use burn::backend::tensor::FloatTensor;
use burn::backend::{DispatchDevice, Remote};
use burn::remote::CustomOpClient;
use burn::server::RemoteServer;
use burn::tensor::Device;
use burn_ir::BackendIr;
use imgproc_plan::{Result, validate_equal};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::encoding::{decode_call, encode_call};
use super::operands::{Operands, Primitive, Slots, declare_op, fill_slots};
use super::spec::ToSpec;
use crate::extension::device::check_tensor;

type RemoteTensor = FloatTensor<Remote>;

/// Adds handlers to a server, for the backend of a device.
pub type RegisterHandlers = fn(RemoteServer, &Device) -> RemoteServer;

/// Queues the custom op `id` for the server of its inputs, and returns the `outputs` that it describes.
pub fn queue_remote_op<Outputs: Operands<RemoteTensor>>(
    id: &str,
    inputs: impl Operands<RemoteTensor>,
    options: impl Serialize,
    outputs: Slots<TensorSpec>,
) -> Outputs {
    let inputs = inputs.into_slots();
    let first = inputs.iter().flatten().next().expect("an op has an input");
    let (client, scalars) =
        (CustomOpClient::new(first.client.device()), encode_call(&inputs, &options));
    let (ir, _, output_ids) = declare_op(id, inputs, scalars, outputs);
    Outputs::unflatten(&mut fill_slots(&output_ids, client.register(ir)).into_iter())
}

/// A backend on which a server can run the ops.
pub trait ServedBackend:
    BackendIr<
        FloatTensorPrimitive = <Self as ServedBackend>::Tensor,
        IntTensorPrimitive = <Self as ServedBackend>::Tensor,
        BoolTensorPrimitive = <Self as ServedBackend>::Tensor,
    >
{
    /// Its tensors of any kind.
    type Tensor: Primitive;

    /// `device` as Burn's public type.
    fn wrap_device(device: &Self::Device) -> Device;
}

#[cfg(feature = "gpu")]
impl ServedBackend for burn_cubecl::Cube {
    type Tensor = FloatTensor<Self>;

    fn wrap_device(device: &Self::Device) -> Device {
        Device::new(DispatchDevice::Cube(device.clone()))
    }
}

#[cfg(feature = "flex")]
impl ServedBackend for burn::backend::Flex {
    type Tensor = FloatTensor<Self>;

    fn wrap_device(device: &Self::Device) -> Device {
        Device::new(DispatchDevice::Flex(*device))
    }
}

/// Adds the handler of the op `id` to `server`.
///
/// `describe` validates a request, and describes its outputs. A handler has no way to return an
/// error. It panics instead, at which Burn logs the message and closes only that client's session.
pub fn register_handler<B, Inputs, Options, Outputs>(
    server: RemoteServer,
    id: &'static str,
    describe: fn(&Inputs, &Options) -> Result<Slots<TensorSpec>>,
    execute: fn(Inputs, Options) -> Outputs,
) -> RemoteServer
where
    B: ServedBackend,
    Inputs: Operands<B::Tensor> + 'static,
    Options: DeserializeOwned + 'static,
    Outputs: Operands<B::Tensor> + 'static,
{
    let handle = move |handles: &mut _, ir: &CustomOpIr, device: &B::Device| -> Result<()> {
        let (input_mask, options) = decode_call(&ir.scalars)?;
        let inputs = Inputs::unflatten(&mut take_inputs::<B>(handles, ir, input_mask)?.into_iter());
        validate_outputs(&describe(&inputs, &options)?, ir, &B::wrap_device(device))?;
        store_outputs::<B>(handles, ir, execute(inputs, options).into_slots());
        Ok(())
    };
    server.with_custom_op::<B, _>(id, move |handles, ir, device| {
        if let Err(error) = handle(handles, ir, device) {
            panic!("{id}: {error}");
        }
    })
}

fn take_inputs<B: ServedBackend>(
    handles: &mut HandleContainer<B::Handle>,
    ir: &CustomOpIr,
    input_mask: u32,
) -> Result<Slots<B::Tensor>> {
    validate_equal("the number of inputs", ir.inputs.len(), input_mask.count_ones() as usize)?;
    let mut tensors = ir.inputs.iter().map(|input| match input.dtype {
        dtype if dtype.is_float() => handles.get_float_tensor::<B>(input),
        dtype if dtype.is_bool() => handles.get_bool_tensor::<B>(input),
        _ => handles.get_int_tensor::<B>(input),
    });
    let slots = (0..u32::BITS - input_mask.leading_zeros()).map(|slot| input_mask >> slot & 1 == 1);
    Ok(slots.map(|is_present| is_present.then(|| tensors.next()).flatten()).collect())
}

/// Rejects `outputs` that `device` cannot hold, or that differ from what the client declared.
fn validate_outputs(outputs: &Slots<TensorSpec>, ir: &CustomOpIr, device: &Device) -> Result<()> {
    let expected: Vec<_> = outputs.iter().flatten().map(|spec| (&spec.shape, spec.dtype)).collect();
    let declared = ir.outputs.iter().map(|output| (&output.shape, output.dtype)).collect();
    validate_equal("the list of outputs", &declared, &expected)?;
    expected.into_iter().try_for_each(|(shape, dtype)| check_tensor(device, shape, dtype))
}

fn store_outputs<B: ServedBackend>(
    handles: &mut HandleContainer<B::Handle>,
    ir: &CustomOpIr,
    outputs: Slots<B::Tensor>,
) {
    for (TensorIr { id, .. }, output) in ir.outputs.iter().zip(outputs.into_iter().flatten()) {
        match output.to_spec().dtype {
            dtype if dtype.is_float() => handles.register_float_tensor::<B>(id, output),
            dtype if dtype.is_bool() => handles.register_bool_tensor::<B>(id, output),
            _ => handles.register_int_tensor::<B>(id, output),
        }
    }
}
