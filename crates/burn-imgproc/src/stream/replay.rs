//! A pipeline that is recorded once for each shape of its input.

use std::marker::PhantomData;

use burn::module::{Module, ModuleMapper, Param};
use burn::tensor::{Bool, Int, Tensor};

#[cfg(feature = "gpu")]
use super::graph_cache::GraphCache;
use crate::extension::{ImageKind, TensorContainer};

/// When a [`Replay`] records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ReplayOptions {
    /// The maximum number of recordings. Each keeps the memory of its intermediate tensors. The
    /// default is 4.
    pub capacity: usize,
    /// The number of direct runs of a shape before it is recorded. A recording costs four runs, so
    /// raise this if some shapes occur only once. The default is 0.
    pub direct_run_count: usize,
}

impl Default for ReplayOptions {
    fn default() -> Self {
        Self { capacity: 4, direct_run_count: 0 }
    }
}

/// Records a pipeline as a graph (a CUDA graph on CUDA), and replays it for each batch. That removes
/// the host's time for each op.
///
/// The pipeline must compute its output from its input and from constant tensors, such as weights.
/// A replay repeats only the work on the device, with the host values that were recorded. Where
/// nothing can be recorded, the pipeline is called directly, and
/// [`fallback_reason`](Self::fallback_reason) says why.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::prelude::*;
/// use burn_imgproc::stream::Replay;
///
/// # let device = Device::flex();
/// let preprocess = Preprocess::new([32, 32]).scale(1.0);
/// let mut replay = Replay::new(|frames: Frames| preprocess.forward(frames).images.max());
/// for intensity in [10, 20] {
///     let frames = Frames::upload([(vec![intensity; 48 * 64 * 3], [48, 64])], &device)?;
///     assert_eq!(replay.run(frames).into_scalar::<f32>(), f32::from(intensity));
/// }
/// # Ok::<(), burn_imgproc::Error>(())
/// ```
#[doc(alias = "CUDAGraph", alias = "capture")]
pub struct Replay<Input, Output, Pipeline> {
    // The graphs are dropped before the tensors that the pipeline owns.
    #[cfg(feature = "gpu")]
    cache: GraphCache<Output>,
    pipeline: Pipeline,
    #[cfg_attr(not(feature = "gpu"), allow(dead_code, reason = "only a GPU records"))]
    options: ReplayOptions,
    fallback_reason: Option<String>,
    signature: PhantomData<fn(Input) -> Output>,
}

impl<Input, Output, Pipeline> Replay<Input, Output, Pipeline>
where
    Input: TensorContainer,
    Output: TensorContainer,
    Pipeline: Fn(Input) -> Output,
{
    /// A replay with the default options. Nothing is recorded before the first run.
    pub fn new(pipeline: Pipeline) -> Self {
        Self::with_options(ReplayOptions::default(), pipeline)
    }

    /// A replay with these `options`.
    pub fn with_options(options: ReplayOptions, pipeline: Pipeline) -> Self {
        Self {
            #[cfg(feature = "gpu")]
            cache: GraphCache::new(),
            pipeline,
            options,
            fallback_reason: None,
            signature: PhantomData,
        }
    }

    /// Computes the output for `input`, without a synchronization. The output has its own memory, so
    /// later runs do not change it. A replayed output has no gradient.
    ///
    /// # Panics
    ///
    /// If the pipeline panics.
    pub fn run(&mut self, input: Input) -> Output {
        let result = cfg_select! {
            feature = "gpu" => {
                self.cache.replay(&input, &self.pipeline, [self.options.capacity, self.options.direct_run_count])
            }
            _ => Err(String::from("the device is not a local GPU")),
        };
        self.fallback_reason = result.as_ref().err().cloned();
        match result {
            Ok(output) => output,
            Err(_) => (self.pipeline)(input),
        }
    }

    /// Why the last run called the pipeline directly. It is `None` if that run was a replay.
    pub fn fallback_reason(&self) -> Option<&str> {
        self.fallback_reason.as_deref()
    }
}

/// A copy of `module` whose parameters belong to the calling thread, for inference.
///
/// Each thread has its own stream, and CUDA cannot record an op that reads another stream's tensor. So
/// load a network on the thread that runs its [`Replay`], or call this there.
pub fn copy_to_thread<M: Module>(module: &M) -> M {
    module.clone().map(&mut ParameterCopier)
}

struct ParameterCopier;

impl ParameterCopier {
    fn copy<const D: usize, K: ImageKind>(tensor: Tensor<D, K>) -> Tensor<D, K> {
        #[cfg(feature = "gpu")]
        if crate::extension::cube::get_cube_device(&tensor.device()).is_some() {
            return Tensor::from_dispatch(super::buffer_ops::copy_tensor(
                tensor.into_dispatch(),
                true,
            ));
        }
        tensor
    }
}

impl ModuleMapper for ParameterCopier {
    fn map_float<const D: usize>(&mut self, param: Param<Tensor<D>>) -> Param<Tensor<D>> {
        param.map(Self::copy)
    }

    fn map_int<const D: usize>(&mut self, param: Param<Tensor<D, Int>>) -> Param<Tensor<D, Int>> {
        param.map(Self::copy)
    }

    fn map_bool<const D: usize>(
        &mut self,
        param: Param<Tensor<D, Bool>>,
    ) -> Param<Tensor<D, Bool>> {
        param.map(Self::copy)
    }
}
