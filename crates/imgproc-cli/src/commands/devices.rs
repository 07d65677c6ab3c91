use anyhow::Result;

use crate::console::{print_message, print_output};
use crate::device::{DeviceSelector, Runtime};

pub fn print_devices() -> Result<()> {
    for runtime in Runtime::ALL {
        let adapters = runtime.list_adapters().inspect_err(|error| print_message(error));
        for adapter in adapters.into_iter().flatten() {
            let description = match adapter.probe() {
                Ok((name, true)) => name,
                Ok((name, false)) => format!("{name}, a software adapter"),
                Err(error) => format!("failed: {error:#}"),
            };
            print_output(&format!("{:8}{description}\n", adapter.selector))?;
        }
    }
    let thread_count = rayon::current_num_threads();
    Ok(print_output(&format!("{:8}Flex, {thread_count} threads\n", DeviceSelector::Cpu))?)
}
