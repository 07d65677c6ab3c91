//! Exact quantiles by radix selection, without sorting.
//!
//! Each pixel has an order-preserving *key*. A *target* is the rank of one order statistic, with the
//! digits of its key that are known, its *prefix*. Each *pass* finds one more digit of four targets:
//! `count` builds a histogram of that digit for each prefix, and `select` finds the bin that has the
//! target's rank. The four targets are the neighbours below and above two quantiles.

mod count;
mod keys;
mod launch;
mod select;

pub use launch::compute_quantiles;
