use std::cell::RefCell;

use burn::tensor::Device;

use crate::error::Result;

/// The state that all nodes share during one run of a graph.
pub struct Context {
    pub device: Device,
    /// The lines of the execution plan, if the caller requested one.
    pub plan_lines: Option<RefCell<Vec<String>>>,
    /// A dry run only determines whether steps can be fused, and must not use the device.
    pub is_dry_run: bool,
}

impl Context {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), plan_lines: None, is_dry_run: false }
    }

    pub fn add_plan_line(&self, format_line: impl FnOnce() -> String) {
        if let Some(lines) = &self.plan_lines {
            lines.borrow_mut().push(format_line());
        }
    }

    pub fn check_device_access(&self) -> Result<()> {
        ensure!(!self.is_dry_run, "a dry run cannot use the device");
        Ok(())
    }
}
