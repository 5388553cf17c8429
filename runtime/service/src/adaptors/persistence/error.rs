//! What the database's errors mean: whether the cause lies in the message, in its surroundings, or is unknown.

use sqlx::postgres::PgDatabaseError;
use symbolon_core::{Fault, Refusal};

use crate::ports::store::{StoreError, unstorable};

pub(super) enum Error {
    /// A race or a lock. Loading again settles it.
    Lost,
    Refused(Refusal),
    /// The tables or their grants do not fit one statement. Other statements may still work.
    Schema(String),
    Store(StoreError),
}

impl Error {
    pub(super) fn into_store_error(self) -> StoreError {
        match self {
            Self::Lost => StoreError::Passing("the database gave up on a lock or a conflict".to_owned()),
            Self::Refused(refusal) => StoreError::Permanent(refusal.to_string()),
            Self::Schema(cause) => StoreError::Outage(format!("{cause}; run `symbolon-admin migrate --check`")),
            Self::Store(error) => error,
        }
    }

    /// A new connection may reach another server, and has no stale prepared statements.
    pub(super) fn needs_new_connection(&self) -> bool {
        matches!(self, Self::Store(StoreError::Disconnected(_) | StoreError::Outage(_)))
    }
}

impl From<Fault> for Error {
    fn from(fault: Fault) -> Self {
        Self::Store(fault.into())
    }
}

impl From<sqlx::Error> for Error {
    fn from(error: sqlx::Error) -> Self {
        use sqlx::Error::*;
        Self::Store(match &error {
            Database(refused) if let Some(refused) = refused.try_downcast_ref() => return from_sqlstate(refused),
            Io(_) | Tls(_) | Protocol(_) | WorkerCrashed => StoreError::Disconnected(error.to_string()),
            PoolTimedOut | PoolClosed => StoreError::Outage(error.to_string()),
            ColumnNotFound(_) | ColumnIndexOutOfBounds { .. } | TypeNotFound { .. } => {
                return Self::Schema(error.to_string());
            }
            ColumnDecode { source, .. } if source.to_string().starts_with("mismatched types") => {
                return Self::Schema(error.to_string());
            }
            // Any other message of a decoder may quote the value.
            ColumnDecode { index, .. } => StoreError::Passing(format!("column {index} does not fit its Rust type")),
            Decode(_) => StoreError::Passing("a value does not fit its Rust type".to_owned()),
            _ => StoreError::Passing(error.to_string()),
        })
    }
}

/// Where one code has two meanings, the server's routine tells them apart in any language.
fn from_sqlstate(refused: &PgDatabaseError) -> Error {
    let code = refused.code();
    let class = code.get(..2).unwrap_or_default();
    let routine = refused.routine().unwrap_or_default();
    // The message of a data exception, or of a raised one, may quote a value.
    let message = if ["22", "P0"].contains(&class) { "a value was refused" } else { refused.message() };
    let text = format!("SQLSTATE {code}: {message}");

    Error::Store(match (class, code) {
        // A race: a unique index of ours, a serialisation failure, a deadlock, or a lock that was not free.
        (_, "23505") if refused.schema() == Some("symbolon") => return Error::Lost,
        (_, "40001" | "40P01" | "55P03") => return Error::Lost,

        // The message: its data, a row-level policy that refuses it, or an error that its save swallowed.
        (_, "22021" | "22P05") => return Error::Refused(unstorable()),
        ("22" | "23" | "44", _) | (_, "P0001" | "25P02") => StoreError::Permanent(text),
        (_, "42501") if routine == "ExecWithCheckOptions" => StoreError::Permanent(text),

        // The connection ended. The message may have caused that, and a pooler reports all its errors so.
        ("08", _) | (_, "57P01" | "25P03" | "25P04") => StoreError::Disconnected(text),

        // The surroundings.
        (_, "26000" | "42P05") => {
            StoreError::Outage(format!("{text}; a connection pooler must support prepared statements"))
        }
        (_, "0A000") if routine == "RevalidateCachedQuery" => StoreError::Outage(text),
        ("42" | "3F" | "0A", _) | (_, "55000" | "55006") => return Error::Schema(text),
        // The server has stopped writing, to keep its transaction ids from wrapping around.
        (_, "54000") if ["GetNewTransactionId", "GetNewMultiXactId"].contains(&routine) => StoreError::Outage(text),
        // Logins, a missing database, resources, disks, settings, a standby, and a server that starts or stops.
        ("28" | "3D" | "53" | "58" | "F0", _) | (_, "25006") => StoreError::Outage(text),
        _ if code.starts_with("57P") => StoreError::Outage(text),

        _ => StoreError::Passing(text),
    })
}
