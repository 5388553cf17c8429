//! The record of the messages that an operator has discarded.

use anyhow::Result;
use sqlx::PgConnection;
use symbolon_core::Uuid;

/// A receipt under this name, and then the subscription's if there is one, says that an operator discarded the message.
pub(crate) const DISCARDED: &str = "(discarded)";

/// A message's id, and the subscription that it is for. Without one, it is for all.
pub(crate) type Addressed = (Uuid, Option<String>);

/// Without this record, `recover` would take a discarded message for a lost one, and run it.
pub(crate) async fn record_discarded(receiver: &mut PgConnection, letters: &[Addressed]) -> Result<()> {
    let insert = "INSERT INTO symbolon.receipts (id, subscription)
        SELECT id, $3 || coalesce(subscription, '') FROM unnest($1::uuid[], $2::text[]) letter (id, subscription)
        ON CONFLICT DO NOTHING";
    sqlx::query(insert)
        .bind(Vec::from_iter(letters.iter().map(|(id, _)| *id)))
        .bind(Vec::from_iter(letters.iter().map(|(_, subscription)| subscription.as_deref())))
        .bind(DISCARDED)
        .execute(receiver)
        .await?;
    Ok(())
}
