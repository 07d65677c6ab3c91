//! A mapped wgpu buffer, which the device copies from directly.

use std::sync::mpsc::{Receiver, channel};

use burn::tensor::wgpu::{WgpuSetup, wgpu};
use burn::tensor::{Device, Int, Tensor};
use imgproc_plan::{Error, Result};

use super::slot::Staging;
use crate::stream::device_bytes::DeviceBytes;

pub struct MappedStaging {
    device: Device,
    setup: WgpuSetup,
    /// Present from `prepare` to `upload`.
    view: Option<wgpu::BufferViewMut>,
    buffer: Option<wgpu::Buffer>,
    /// The last copy from `buffer`, and the result of the mapping that follows it.
    pending:
        Option<(wgpu::SubmissionIndex, Receiver<std::result::Result<(), wgpu::BufferAsyncError>>)>,
    destination: Option<DeviceBytes>,
}

fn create_error(cause: impl std::fmt::Display) -> Error {
    Error::new("the staging buffer", format_args!("not mapped ({cause})"), "mapped")
}

impl MappedStaging {
    pub fn new(device: &Device, setup: &WgpuSetup) -> Self {
        let (device, setup) = (device.clone(), setup.clone());
        Self { device, setup, view: None, buffer: None, pending: None, destination: None }
    }

    fn wait_for_mapping(&mut self) -> Result<()> {
        let Some((index, result)) = self.pending.take() else { return Ok(()) };
        let wait = wgpu::PollType::Wait { submission_index: Some(index), timeout: None };
        self.setup.device.poll(wait).map_err(create_error)?;
        result.recv().map_err(create_error)?.map_err(create_error)
    }
}

impl Staging for MappedStaging {
    fn prepare(&mut self, len: usize) -> Result<()> {
        self.view = None;
        self.wait_for_mapping().inspect_err(|_| self.buffer = None)?;
        let size = (len as u64).next_multiple_of(wgpu::MAP_ALIGNMENT);
        let buffer =
            self.buffer.take().filter(|buffer| buffer.size() >= size).unwrap_or_else(|| {
                self.setup.device.create_buffer(&wgpu::BufferDescriptor {
                    label: Some("frame pool slot"),
                    size,
                    usage: wgpu::BufferUsages::MAP_WRITE | wgpu::BufferUsages::COPY_SRC,
                    mapped_at_creation: true,
                })
            });
        self.view = Some(buffer.get_mapped_range_mut(..size).map_err(create_error)?);
        self.buffer = Some(buffer);
        self.destination = Some(DeviceBytes::allocate(len, &self.device)?);
        Ok(())
    }

    fn get_bytes(&mut self) -> &mut [u8] {
        let mut bytes = self.view.as_mut().expect("the slot is prepared").slice(..).as_raw_ptr();
        // SAFETY: the view gives exclusive access to these bytes, which wgpu has initialized, for as long
        // as `self` is borrowed. wgpu withholds the slice because atomics may fail on such memory, and
        // a frame is plain bytes.
        unsafe { bytes.as_mut() }
    }

    fn upload(&mut self, len: usize) -> Tensor<1, Int> {
        let prepared = self.buffer.as_ref().zip(self.destination.take());
        let (buffer, destination) = prepared.expect("the slot is prepared");
        let (target, offset) = destination.get_wgpu_buffer().expect("the device is wgpu");
        self.view = None;
        buffer.unmap();
        let mut encoder = self.setup.device.create_command_encoder(&Default::default());
        let size = (len as u64).next_multiple_of(wgpu::COPY_BUFFER_ALIGNMENT);
        encoder.copy_buffer_to_buffer(buffer, 0, target, offset, size);
        let index = self.setup.queue.submit([encoder.finish()]);
        let (sender, receiver) = channel();
        buffer.map_async(wgpu::MapMode::Write, .., move |result| _ = sender.send(result));
        self.pending = Some((index, receiver));
        destination.into_tensor()
    }
}
