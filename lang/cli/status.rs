//! The exit statuses that the commands share.

/// An error at run time, or a finding.
pub const FAILED: u8 = 1;

/// Bad usage, or a program that does not compile.
pub const REFUSED: u8 = 2;
