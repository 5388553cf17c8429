//! The receipts by which an operator overrules what would become of a message.

use sqlx::PgConnection;
use symbolon_core::Uuid;

use super::super::columns::column;

/// A receipt under this name, and then the subscription's if there is one, says that an operator discarded the message.
pub(super) const DISCARDED: &str = "(discarded)";

/// A message's id, and the subscription that it is for. Without one, it is for all.
pub type Addressed = (Uuid, Option<String>);

/// Without this record, a recovery would take a discarded message for a lost one, and run it.
pub async fn record_discarded(receiver: &mut PgConnection, letters: &[Addressed]) -> sqlx::Result<()> {
    let insert = "INSERT INTO symbolon.receipts (id, subscription)
        SELECT id, $3 || coalesce(subscription, '') FROM unnest($1::uuid[], $2::text[]) letter (id, subscription)
        ON CONFLICT DO NOTHING";
    let insert = sqlx::query(insert)
        .bind(column(letters, |(id, _)| *id))
        .bind(column(letters, |(_, subscription)| subscription.as_deref()))
        .bind(DISCARDED);
    insert.execute(receiver).await.map(drop)
}

/// Lets these messages run though they are older than the retention period.
pub async fn override_age(receiver: &mut PgConnection, ids: &[Uuid]) -> sqlx::Result<()> {
    let insert =
        "INSERT INTO symbolon.receipts (id, subscription) SELECT unnest($1::uuid[]), '' ON CONFLICT DO NOTHING";
    sqlx::query(insert).bind(ids).execute(receiver).await.map(drop)
}
