//! What the database's errors mean.

use symbolon_core::{Fault, Refusal};

use crate::ports::store::{StoreError, unstorable};

pub(super) enum Error {
    /// A race or a lock. Loading again settles it.
    Lost,
    Refused(Refusal),
    Store(StoreError),
}

impl Error {
    pub(super) fn into_store_error(self) -> StoreError {
        match self {
            Self::Lost => StoreError::Passing("the database gave up on a lock or a conflict".to_owned()),
            Self::Refused(refusal) => StoreError::Permanent(refusal.to_string()),
            Self::Store(error) => error,
        }
    }

    pub(super) fn is_outage(&self) -> bool {
        matches!(self, Self::Store(StoreError::Unavailable(_) | StoreError::Unwritable(_)))
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Store(fault.into())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::{ColumnDecode, Database, Decode, Io, PoolClosed, PoolTimedOut, Protocol, Tls, WorkerCrashed};
        let refused = match &error {
            Database(refused) => refused,
            Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed | WorkerCrashed => {
                return Self::Store(StoreError::Unavailable(error.to_string()));
            }
            // A decoder's own message may quote the value.
            ColumnDecode { index, .. } => {
                return Self::Store(StoreError::Permanent(format!("column {index} does not fit its Rust type")));
            }
            Decode(_) => return Self::Store(StoreError::Permanent("a value does not fit its Rust type".to_owned())),
            _ => return Self::Store(StoreError::Permanent(error.to_string())),
        };
        let code = refused.code().unwrap_or_default();
        // The message of a data exception, or of a raised one, may quote a value.
        let message =
            if code.starts_with("22") || code.starts_with("P0") { "a value was refused" } else { refused.message() };
        let text = format!("SQLSTATE {code}: {message}");
        let is_ours = refused
            .try_downcast_ref::<sqlx::postgres::PgDatabaseError>()
            .is_some_and(|refused| refused.schema() == Some("symbolon"));
        match &*code {
            "23505" if is_ours => Self::Lost,
            "40001" | "40P01" | "55P03" => Self::Lost,
            "22021" | "22P05" => Self::Refused(unstorable()),
            "57014" => Self::Store(StoreError::Passing(text)),
            "25006" | "53100" => Self::Store(StoreError::Unwritable(text)),
            // Connections, logins, resources, shutdowns, disks, and a missing database.
            code if ["08", "28", "53", "57", "58", "25P03", "3D"].iter().any(|class| code.starts_with(class)) => {
                Self::Store(StoreError::Unavailable(text))
            }
            _ => Self::Store(StoreError::Permanent(text)),
        }
    }
}
