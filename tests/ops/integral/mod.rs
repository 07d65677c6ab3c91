mod arguments;
mod box_sums;
mod forward;
mod gradients;
mod reference;
