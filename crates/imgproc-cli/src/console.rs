//! Standard output and standard error. `println!` and `eprintln!` panic on a closed pipe, so the
//! program uses these functions instead.

use std::fmt::Display;
use std::io::{self, Write};

/// Writes a result to standard output.
pub fn print_output(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes())
}

/// Writes one escaped line to standard error.
pub fn print_message(message: impl Display) {
    // A closed standard error must not stop the command, and there is nowhere to report it.
    let _ = writeln!(io::stderr(), "{}", escape_control_characters(&message.to_string()));
}

/// Replaces control characters, line separators and bidirectional overrides with escapes such as
/// `\n` and `\u{1b}`, so that a file name or a label cannot add lines or control the terminal.
pub fn escape_control_characters(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control()
            || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
        {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped
}
