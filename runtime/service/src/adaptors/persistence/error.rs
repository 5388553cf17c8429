//! What the database's errors mean: whether the cause lies in the message, in its surroundings, or is unknown.

use sqlx::postgres::PgDatabaseError;
use symbolon_core::{Fault, Refusal};

use symbolon_engine::ports::{StoreError, unstorable};

/// A grant, table, column, function, type, constraint or schema is missing, or a column has another type.
const SCHEMA_CODES: [&str; 8] = ["42501", "42P01", "42703", "42883", "42704", "42804", "42P10", "3F000"];

pub(super) enum Error {
    /// A race or a lock. Loading again settles it.
    LostRace,
    Refused(Refusal),
    /// The tables or their grants do not fit one statement. Other statements may still work.
    Schema(String),
    Store(StoreError),
}

impl Error {
    pub(super) fn into_store_error(self) -> StoreError {
        match self {
            Self::LostRace => StoreError::Transient("the database gave up on a lock or a conflict".to_owned()),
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
            ColumnDecode { index, .. } => StoreError::Transient(format!("column {index} does not fit its Rust type")),
            Decode(_) => StoreError::Transient("a value does not fit its Rust type".to_owned()),
            _ => StoreError::Transient(error.to_string()),
        })
    }
}

/// Where one code has two meanings, the server's routine tells them apart in any language.
fn from_sqlstate(refused: &PgDatabaseError) -> Error {
    let code = refused.code();
    let class = code.get(..2).unwrap_or_default();
    let routine = refused.routine().unwrap_or_default();
    let is_stale_statement = code == "0A000" && routine == "RevalidateCachedQuery";
    // A caller's text can cause these too, as a search term that is no valid `tsquery` does.
    let may_be_input = ["42", "0A"].contains(&class) && !SCHEMA_CODES.contains(&code) && !is_stale_statement;
    // The message of a data exception, or of a raised one, may quote a value.
    let message = match class {
        "22" | "P0" => "a value was refused",
        _ if may_be_input && code != "42P05" => "the statement or a value in it was refused",
        _ => refused.message(),
    };
    let text = format!("SQLSTATE {code}: {message}");

    Error::Store(match (class, code) {
        // A race: a unique index of ours, a serialisation failure, a deadlock, or a lock that was not free.
        (_, "23505") if refused.schema() == Some("symbolon") => return Error::LostRace,
        (_, "40001" | "40P01" | "55P03") => return Error::LostRace,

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
        _ if is_stale_statement => StoreError::Outage(text),
        _ if SCHEMA_CODES.contains(&code) => return Error::Schema(text),
        // The server has stopped writing, to keep its transaction ids from wrapping around.
        (_, "54000") if ["GetNewTransactionId", "GetNewMultiXactId"].contains(&routine) => StoreError::Outage(text),
        // Logins, a missing database, resources, disks, settings, a standby, and a server that starts or stops.
        ("28" | "3D" | "53" | "58" | "F0", _) | (_, "25006") => StoreError::Outage(text),
        _ if code.starts_with("57P") => StoreError::Outage(text),

        _ => StoreError::Transient(text),
    })
}
