//! Steps on u8 frames are deferred until their result is needed. They then run as one launch of
//! `Preprocess` if that supports their [`Chain`], and otherwise one by one.

use std::sync::{Arc, OnceLock};

use burn::tensor::{DType, Int};
use burn_imgproc::{Align, Frames};

use super::base::{Array, Deferred, Evaluator, Residency};
use super::chain::{AxisRole, Chain};
use super::device::{DeviceTensor, permute_if_needed};
use crate::context::Context;
use crate::error::Result;

impl Array {
    /// The chain that a step on this array would extend.
    pub fn get_chain(&self) -> Option<Chain> {
        match &self.residency {
            Residency::Deferred(deferred) => {
                let is_extensible = deferred.result.get().is_none() && !deferred.chain.is_full();
                is_extensible.then(|| deferred.chain.clone())
            }
            Residency::Device(DeviceTensor::Int(tensor)) if tensor.dtype() != DType::U8 => None,
            _ if self.dtype == DType::U8 && !self.is_small_on_host() => {
                Chain::from_source_shape(&self.shape)
            }
            _ => None,
        }
    }

    /// The frames from which this array's chain starts.
    fn get_source(&self) -> &Self {
        match &self.residency {
            Residency::Deferred(deferred) => &deferred.source,
            _ => self,
        }
    }

    fn to_deferred(&self, chain: Chain, evaluator: Evaluator) -> Residency {
        let source = self.get_source().clone();
        Residency::Deferred(Arc::new(Deferred {
            source,
            chain,
            evaluator,
            result: OnceLock::new(),
        }))
    }

    /// Applies `run_step` to this array: lazily if `chain` includes that step, and otherwise now.
    pub fn defer(
        &self,
        chain: Option<Chain>,
        (shape, dtype): (Vec<usize>, DType),
        context: &Context,
        run_step: impl Fn(&Self, &Context) -> Result<Self> + Send + Sync + 'static,
    ) -> Result<Self> {
        let Some(chain) = chain else { return run_step(&self.evaluate(context)?, context) };
        let input = self.clone();
        let evaluator = Box::new(move |output: &Self, context: &Context| {
            // The separate steps accept some arguments that `Preprocess` rejects: a gain of zero.
            let fused = output.run_fused(context);
            fused.map_or_else(|| run_step(&input.evaluate(context)?, context), Ok)
        });
        Ok(Self { shape, dtype, residency: self.to_deferred(chain, evaluator) })
    }

    /// Returns a placeholder that represents each frame of this batch in a dry run.
    pub fn create_frame_placeholder(&self) -> Option<Self> {
        let mut chain =
            self.get_chain().filter(|chain| chain.step_names.is_empty() && self.rank() == 4)?;
        chain.roles.remove(0);
        chain.is_per_frame = true;
        let evaluator: Evaluator = Box::new(|_, _| unreachable!("a dry run evaluates nothing"));
        let residency = self.to_deferred(chain, evaluator);
        Some(Self { shape: self.shape[1..].to_vec(), dtype: self.dtype, residency })
    }

    /// Runs a chain that starts at a [placeholder](Self::create_frame_placeholder) on its batch.
    pub fn run_fused_per_frame(&self, context: &Context) -> Option<Self> {
        self.get_chain().filter(|chain| chain.is_per_frame)?;
        self.run_fused(context)
    }

    /// Stacks `items` in one launch, if they apply the same chain to frames on the host.
    pub fn stack_fused(items: &[Self], context: &Context) -> Option<Self> {
        let chains: Vec<_> = items.iter().map(Self::get_chain).collect::<Option<_>>()?;
        let (first, first_chain) = (items.first()?, &chains[0]);
        let mut frames = Vec::new();
        for (item, chain) in items.iter().zip(&chains) {
            let source = item.get_source();
            let Residency::Host(data) = &source.residency else { return None };
            let [height, width, 3] = source.shape[..] else { return None };
            let matches_first = (&item.shape, item.dtype, &chain.roles, chain.settings)
                == (&first.shape, first.dtype, &first_chain.roles, first_chain.settings);
            (matches_first && chain.should_fuse(item.dtype)).then_some(())?;
            frames.push((data.as_bytes(), [height, width]));
        }
        let alignments =
            [Align::At(first_chain.corner), Align::Centre, Align::Torchvision, Align::HuggingFace];
        let align = alignments
            .into_iter()
            .find(|&align| chains.iter().all(|chain| chain.matches_alignment(align)))?;
        let frames = Frames::upload(frames, &context.device).ok()?;
        first.launch_preprocess(first_chain, frames, align, Some(items.len()), context).ok()
    }

    /// Computes a deferred array in one launch, if `Preprocess` supports its chain.
    fn run_fused(&self, context: &Context) -> Option<Self> {
        let Residency::Deferred(deferred) = &self.residency else { return None };
        let Deferred { source, chain, .. } = &**deferred;
        chain.should_fuse(self.dtype).then_some(())?;
        let roles = [AxisRole::Frame, AxisRole::Row, AxisRole::Column, AxisRole::Channel];
        let permutation = roles.map(|role| {
            let axis = chain.source_roles.iter().position(|&source_role| source_role == role);
            axis.map_or(0, |axis| axis + 4 - source.rank())
        });
        let frames = permute_if_needed(source.to_tensor::<4, Int>(context).ok()?, permutation);
        let (align, batch_size) =
            (Align::At(chain.corner), chain.is_per_frame.then_some(source.shape[0]));
        self.launch_preprocess(chain, frames.into(), align, batch_size, context).ok()
    }

    /// Computes this array from `frames`. A `batch_size` adds a leading axis of that length.
    fn launch_preprocess(
        &self,
        chain: &Chain,
        frames: Frames,
        align: Align,
        batch_size: Option<usize>,
        context: &Context,
    ) -> Result<Self> {
        let images = chain.to_preprocess(align, self.dtype).try_forward(frames)?.images;
        context.add_plan_line(|| {
            let (frame_count, steps) = (images.dims()[0], chain.step_names.join(", "));
            format!("  one launch of Preprocess for {frame_count} frames: {steps}")
        });
        let roles = chain.roles.iter().filter(|&&role| role != AxisRole::Singleton);
        let frame_axis = (!chain.roles.contains(&AxisRole::Frame)).then_some(0);
        let permutation: Vec<_> =
            frame_axis.into_iter().chain(roles.map(|&role| role as usize)).collect();
        let shape = batch_size.into_iter().chain(self.shape.iter().copied()).collect();
        let permuted = Self::from_tensor(images).permute_eagerly(&permutation, context)?;
        permuted.reshape_eagerly(shape, context)
    }
}
