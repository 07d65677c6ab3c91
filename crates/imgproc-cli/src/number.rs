//! Number formatting for tables, plots and messages.

/// Formats `value` with f32 precision, and with an exponent only if it is very large or small.
pub fn format_number(value: f64) -> String {
    format!("{:?}", value as f32).trim_end_matches(".0").to_owned()
}
