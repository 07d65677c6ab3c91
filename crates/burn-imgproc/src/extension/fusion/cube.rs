//! Queues an op on the fusion stream of a CubeCL device.

use burn::backend::fusion::custom::{
    HandleContainer, Operation, OperationIr, ScalarIr, StreamId, TensorId, TensorIr, TensorSpec,
};
use burn::backend::fusion::{ExecutionError, FusionTensor};
use burn_cubecl::CubeBackend;
use burn_cubecl::fusion::{CubeFusionHandle, FusionCubeRuntime};
use burn_cubecl::tensor::CubeTensor;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::encoding::{decode_options, encode_call};
use super::operands::{Operands, Slots, declare_op, fill_slots};

/// A tensor of any kind on a CubeCL runtime with fusion.
pub type FusedTensor = FusionTensor<FusionCubeRuntime>;

type Execute = Box<dyn Fn(Slots<CubeTensor>) -> Slots<CubeTensor> + Send + Sync>;

/// Queues the custom op `id`, and returns its outputs before they are computed.
///
/// `outputs` describes each output slot; Burn does not check it against the computed tensors.
/// `execute` runs the op later. It is a function pointer, so it can use nothing that is not in the IR.
pub fn queue_cube_op<Options, Outputs, CubeInputs, CubeOutputs>(
    id: &'static str,
    inputs: impl Operands<FusedTensor>,
    options: Options,
    outputs: Slots<TensorSpec>,
    execute: fn(CubeInputs, Options) -> CubeOutputs,
) -> Outputs
where
    Options: Serialize + DeserializeOwned + Clone + Send + Sync + 'static,
    Outputs: Operands<FusedTensor>,
    CubeInputs: Operands<CubeTensor> + 'static,
    CubeOutputs: Operands<CubeTensor> + 'static,
{
    let inputs = inputs.into_slots();
    let scalars = encode_call(&inputs, &options);
    // With debug assertions the op runs on the decoded options, so every test covers the encoding.
    let options = match cfg!(debug_assertions) {
        true => decode_options(&scalars).unwrap_or_else(|error| panic!("{id}: {error}")),
        false => options,
    };
    let execute = Box::new(move |inputs: Slots<CubeTensor>| {
        execute(CubeInputs::unflatten(&mut inputs.into_iter()), options.clone()).into_slots()
    });
    Outputs::unflatten(&mut queue_slots(id, inputs, scalars, outputs, execute).into_iter())
}

fn queue_slots(
    id: &'static str,
    inputs: Slots<FusedTensor>,
    scalars: Vec<ScalarIr>,
    outputs: Slots<TensorSpec>,
    execute: Execute,
) -> Slots<FusedTensor> {
    let client = inputs.iter().flatten().next().expect("an op has an input").client.clone();
    let (ir, inputs, output_ids) = declare_op(id, inputs, scalars, outputs);
    let op = QueuedOp { id, inputs, output_ids: output_ids.clone(), execute };
    fill_slots(&output_ids, client.register(StreamId::current(), OperationIr::Custom(ir), op))
}

struct QueuedOp {
    id: &'static str,
    inputs: Slots<TensorIr>,
    output_ids: Slots<TensorId>,
    execute: Execute,
}

impl std::fmt::Debug for QueuedOp {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.id)
    }
}

impl Operation<FusionCubeRuntime> for QueuedOp {
    // `CubeBackend` has one tensor type, so the float accessors serve all three kinds.
    fn execute(
        &self,
        handles: &mut HandleContainer<CubeFusionHandle>,
    ) -> Result<(), ExecutionError> {
        let mut resolve = |input: &TensorIr| handles.get_float_tensor::<CubeBackend>(input);
        let inputs = self.inputs.iter().map(|slot| slot.as_ref().map(&mut resolve)).collect();
        for (id, output) in self.output_ids.iter().zip((self.execute)(inputs)) {
            if let Some(id) = id {
                let output = output.expect("the op computes each output that it declares");
                handles.register_float_tensor::<CubeBackend>(id, output);
            }
        }
        Ok(())
    }
}
