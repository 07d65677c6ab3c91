//! A bounded pool of host buffers that producers fill with frames.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::Duration;

use burn::tensor::Device;
use imgproc_plan::ops::preprocess::{Format, FrameSet, FrameShape};
use imgproc_plan::{Result, validate_that};

use super::staging::{self, Staging};
use crate::extension::validate_upload;
use crate::ops::preprocess::Frames;

/// Each slot has a stream, and CubeCL has 128 streams for all threads.
const MAX_SLOT_COUNT: usize = 64;

/// Host buffers that a decoder or a camera fills in place, and that upload while the device computes.
///
/// Each *slot* holds one batch. It is in use from [`acquire`](Self::acquire) until its upload is
/// complete and its [`Frames`] are dropped. A producer that is faster than the consumer therefore
/// waits, and memory stays bounded. Clones of a pool share its slots, and any thread may use them.
///
/// # Example
///
/// ```
/// use burn::prelude::*;
/// use burn_imgproc::stream::FramePool;
/// use burn_imgproc::{Format, prelude::*};
///
/// # let device = Device::flex();
/// let pool = FramePool::new(3, &device)?;
/// let mut slot = pool.acquire(Format::Rgb, [[480, 640]; 2])?;
/// for frame in slot.frames_mut() {
///     frame.fill(255); // A decoder writes here.
/// }
/// let images = Preprocess::new([224, 224]).forward(slot.upload()).images;
/// assert_eq!(images.dims(), [2, 3, 224, 224]);
/// # Ok::<(), burn_imgproc::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "pinned", alias = "pin_memory", alias = "ring")]
pub struct FramePool(Arc<Shared>);

struct Shared {
    device: Device,
    /// The slot whose upload started first is at the front.
    free_slots: Mutex<VecDeque<Box<dyn Staging>>>,
    slot_returned: Condvar,
}

/// A slot that is in use. It returns to its pool when it is dropped.
struct Reservation {
    pool: Arc<Shared>,
    /// The mutex only makes this type `Sync`.
    staging: Mutex<Option<Box<dyn Staging>>>,
}

/// The buffer for one batch, from [`FramePool::acquire`]. It may still hold an earlier batch.
pub struct FrameSlot {
    reservation: Reservation,
    frame_set: FrameSet,
}

impl FramePool {
    /// A pool of `slot_count` slots. With 3, one is filled, one uploads and one is computed.
    ///
    /// A slot gets its memory at its first use, and grows to its largest batch. That memory is pinned on
    /// CUDA and ROCm.
    ///
    /// # Errors
    ///
    /// If `slot_count` is not from 1 to 64.
    pub fn new(slot_count: usize, device: &Device) -> Result<Self> {
        Self::from_staging(slot_count, device, || staging::create(device))
    }

    /// A pool whose slots are mapped buffers of a wgpu `device`, which saves one copy. `setup` is
    /// what Burn's `init_with_setup` returned with `device`, or what its `setup` was given.
    ///
    /// The memory may be write-combined: write it in order, and do not read it.
    ///
    /// # Errors
    ///
    /// As for [`new`](Self::new), or if `device` is not a wgpu device.
    #[cfg(feature = "wgpu")]
    pub fn with_wgpu_setup(
        slot_count: usize,
        device: &Device,
        setup: &burn::tensor::wgpu::WgpuSetup,
    ) -> Result<Self> {
        let is_wgpu =
            crate::extension::cube::get_client(device).is_some_and(|client| client.limits.is_wgpu);
        validate_that(is_wgpu, "`device`", device, "a local wgpu device")?;
        Self::from_staging(slot_count, device, || {
            Box::new(staging::MappedStaging::new(device, setup))
        })
    }

    fn from_staging(
        slot_count: usize,
        device: &Device,
        create: impl Fn() -> Box<dyn Staging>,
    ) -> Result<Self> {
        let allowed = format_args!("from 1 to {MAX_SLOT_COUNT}");
        validate_that(
            (1..=MAX_SLOT_COUNT).contains(&slot_count),
            "`slot_count`",
            slot_count,
            allowed,
        )?;
        let free_slots = Mutex::new(std::iter::repeat_with(create).take(slot_count).collect());
        Ok(Self(Arc::new(Shared {
            device: device.clone(),
            free_slots,
            slot_returned: Condvar::new(),
        })))
    }

    /// Waits for a free slot, for frames of `format` with these `shapes`.
    ///
    /// It never returns if the calling thread itself holds every slot, or the frames of every slot.
    ///
    /// # Errors
    ///
    /// As for [`Frames::upload_as`], or if the device has failed.
    pub fn acquire(
        &self,
        format: Format,
        shapes: impl IntoIterator<Item = impl Into<FrameShape>>,
    ) -> Result<FrameSlot> {
        let slot = self.acquire_timeout(format, shapes, Duration::MAX)?;
        Ok(slot.expect("the timeout is infinite"))
    }

    /// As [`acquire`](Self::acquire), but returns `None` if every slot is still held after `timeout`.
    /// With that, a camera can drop a frame.
    ///
    /// # Errors
    ///
    /// As for [`acquire`](Self::acquire).
    pub fn acquire_timeout(
        &self,
        format: Format,
        shapes: impl IntoIterator<Item = impl Into<FrameShape>>,
        timeout: Duration,
    ) -> Result<Option<FrameSlot>> {
        let frame_set = FrameSet::from_concatenated(format, shapes.into_iter().map(Into::into))?;
        validate_upload(&self.0.device, frame_set.byte_count())?;
        let slots = self.0.free_slots.lock().unwrap_or_else(PoisonError::into_inner);
        let wait =
            self.0.slot_returned.wait_timeout_while(slots, timeout, |slots| slots.is_empty());
        let Some(staging) = wait.unwrap_or_else(PoisonError::into_inner).0.pop_front() else {
            return Ok(None);
        };
        let mut reservation =
            Reservation { pool: self.0.clone(), staging: Mutex::new(Some(staging)) };
        reservation.get_staging().prepare(frame_set.byte_count())?;
        Ok(Some(FrameSlot { reservation, frame_set }))
    }
}

impl Reservation {
    fn get_staging(&mut self) -> &mut dyn Staging {
        let staging = self.staging.get_mut().unwrap_or_else(PoisonError::into_inner);
        staging.as_deref_mut().expect("only `drop` takes the staging buffer")
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let staging = self.staging.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        self.pool.free_slots.lock().unwrap_or_else(PoisonError::into_inner).extend(staging);
        self.pool.slot_returned.notify_one();
    }
}

impl FrameSlot {
    /// The bytes of each frame, with all its padding. Several threads can fill them at once.
    pub fn frames_mut(&mut self) -> Vec<&mut [u8]> {
        let mut remaining = self.reservation.get_staging().get_bytes();
        let layouts = self.frame_set.frame_layouts().iter();
        let frames = layouts.map(|layout| remaining.split_off_mut(..layout.len));
        frames.collect::<Option<_>>().expect("the buffer holds every frame")
    }

    /// The planes of frame `index`: Y and UV for NV12, Y, U and V for I420, and otherwise one.
    ///
    /// # Panics
    ///
    /// If `index` is not below the number of frames.
    pub fn planes_mut(&mut self, index: usize) -> Vec<&mut [u8]> {
        let planes = self.frame_set.list_planes(index);
        let mut remaining = self.frames_mut().swap_remove(index);
        let planes = planes.iter().map(|plane| remaining.split_off_mut(..plane.range.len()));
        planes.collect::<Option<_>>().expect("a frame holds its planes")
    }

    /// Starts the upload, and returns before it is complete. An op that reads the frames waits for it
    /// on the device.
    pub fn upload(mut self) -> Frames {
        let bytes = self.reservation.get_staging().upload(self.frame_set.byte_count());
        Frames::from_parts(bytes, self.frame_set.into())
            .with_reservation(Arc::new(self.reservation))
    }
}
