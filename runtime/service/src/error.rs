//! Why a service did not start.

use std::fmt;

/// Every problem that stopped a start. It holds no credential.
pub struct StartError {
    problems: Vec<String>,
}

impl StartError {
    /// For a setting of the service's own that is wrong. Keep its value out if that may be secret.
    pub fn new(problem: impl ToString) -> Self {
        Self { problems: vec![problem.to_string()] }
    }

    pub(crate) fn of_all(problems: Vec<String>) -> Self {
        Self { problems }
    }

    /// An error with all of `problems`, unless there are none.
    pub fn check(problems: Vec<String>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self { problems }) }
    }

    /// One sentence for each.
    pub fn problems(&self) -> &[String] {
        &self.problems
    }
}

impl fmt::Display for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the service cannot start:")?;
        self.problems.iter().try_for_each(|problem| write!(f, "\n  - {problem}"))
    }
}

/// `main` prints a returned error in this form.
impl fmt::Debug for StartError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for StartError {}
