//! The records through which an operator steers checkpoints. The JSON in them belongs to `checkpoints`.

use serde::Serialize;
use serde::de::DeserializeOwned;
use sqlx::PgConnection;
use sqlx::types::Json;

/// Each followed view's key and progress.
pub async fn all<Progress: DeserializeOwned + Send + Unpin + 'static>(
    consumer: &mut PgConnection,
) -> sqlx::Result<Vec<(String, Progress)>> {
    let rows = sqlx::query_as("SELECT view, progress FROM symbolon.follows ORDER BY view").fetch_all(consumer).await?;
    Ok(rows.into_iter().map(|(view, Json(progress))| (view, progress)).collect())
}

/// Asks the consumer for a run, in place of any earlier request.
pub async fn request(consumer: &mut PgConnection, view: &str, wanted: &(impl Serialize + Sync)) -> sqlx::Result<()> {
    let update = sqlx::query("UPDATE symbolon.follows SET wanted = $2 WHERE view = $1");
    update.bind(view).bind(Json(wanted)).execute(consumer).await.map(drop)
}

/// How often one view's progress has been written, that progress, and the latest request.
pub async fn one<Progress, Wanted>(consumer: &mut PgConnection, view: &str) -> sqlx::Result<(i64, Progress, Wanted)>
where
    Progress: DeserializeOwned + Send + Unpin + 'static,
    Wanted: DeserializeOwned + Send + Unpin + 'static,
{
    let select = sqlx::query_as("SELECT generation, progress, wanted FROM symbolon.follows WHERE view = $1");
    let (generation, Json(progress), Json(wanted)) = select.bind(view).fetch_one(consumer).await?;
    Ok((generation, progress, wanted))
}

/// Raises an owner's epoch, deletes the checkpoints of the one before, and gives the new one.
pub async fn new_epoch(owner: &mut PgConnection) -> sqlx::Result<i64> {
    // The backup may be from before the last epoch that consumers have seen, and the time is not.
    let raise = "WITH outdated AS (DELETE FROM symbolon.checkpoints)
        UPDATE symbolon.epoch SET epoch = greatest(epoch + 1, extract(epoch FROM now())::bigint) RETURNING epoch";
    sqlx::query_scalar(raise).fetch_one(owner).await
}
