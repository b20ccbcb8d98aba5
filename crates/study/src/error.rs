use std::fmt;

/// Something the user gave us is wrong. The message names the cause and the place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InputError(pub String);

impl fmt::Display for InputError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for InputError {}

/// Formats an [`InputError`].
#[macro_export]
macro_rules! input_error {
    ($($format:tt)*) => { $crate::InputError(format!($($format)*)) };
}

/// Returns a formatted [`InputError`] unless the condition holds.
#[macro_export]
macro_rules! require {
    ($condition:expr, $($format:tt)*) => {
        let holds: bool = $condition;
        if !holds {
            return Err($crate::input_error!($($format)*).into());
        }
    };
}
