//! Practice's own tables.

use std::collections::HashMap;

use practice_model::v1::SavePlanRejection;
use sqlx::PgConnection;
use sqlx::types::Json;
use symbolon_core::{BoxFuture, Fault, NoRejection, Projection, Timestamp, Versioned};
use symbolon_runtime::postgres::{Database, ReadModel, SaveError, Table, Update, Write, fault};

use crate::application::plans::{ITEM_BYTES, ListedPlan, Page, PlanPages};
use crate::domain::{Item, KnownExercise, Plan, Roster, check_pins};

type PlanRow = (String, i64, String, String, Json<Vec<Item>>, Option<String>, Timestamp);

fn listed((id, revision, teacher_id, student_id, Json(items), note, saved_at): PlanRow) -> ListedPlan {
    (id, Versioned { state: Plan { teacher_id, student_id, items, note, saved_at }, version: revision.unsigned_abs() })
}

pub(crate) struct PlanTable;

impl Table for PlanTable {
    type Aggregate = Plan;
    type Rejection = SavePlanRejection;

    // Only a save looks at `known_exercises`, so plans can be read while that copy is loading.
    const LOAD_READS_COPIES: bool = false;

    async fn load(&self, database: &mut PgConnection, ids: &[&str]) -> sqlx::Result<Vec<(String, Plan)>> {
        let select =
            "SELECT id, revision, teacher_id, student_id, items, note, saved_at FROM plans WHERE id = ANY ($1)";
        let rows = sqlx::query_as(select).bind(ids).fetch_all(database).await?;
        Ok(rows.into_iter().map(listed).map(|(id, plan)| (id, plan.state)).collect())
    }

    /// No command removes a plan.
    async fn save(
        &self,
        transaction: &mut PgConnection,
        writes: &[Write<'_, Plan>],
    ) -> Result<(), SaveError<SavePlanRejection>> {
        let saved: Vec<_> = writes.iter().filter_map(|write| Some((write, write.state?))).collect();
        let known = lock_exercises(transaction, saved.iter().flat_map(|(_, plan)| &plan.items).collect()).await?;
        for (_, plan) in &saved {
            check_pins(&plan.items, |id| known.get(id)).map_err(|mismatch| SaveError::Rejected(mismatch.into()))?;
        }
        let upsert = "INSERT INTO plans (id, revision, teacher_id, student_id, items, note, saved_at)
            SELECT * FROM unnest($1::text[], $2::bigint[], $3::text[], $4::text[], $5::jsonb[], $6::text[], $7::timestamptz[])
            ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, student_id = excluded.student_id,
                items = excluded.items, note = excluded.note, saved_at = excluded.saved_at";
        sqlx::query(upsert)
            .bind(Vec::from_iter(saved.iter().map(|(write, _)| write.id)))
            .bind(Vec::from_iter(saved.iter().map(|(write, _)| write.version.cast_signed())))
            .bind(Vec::from_iter(saved.iter().map(|(_, plan)| plan.teacher_id.as_str())))
            .bind(Vec::from_iter(saved.iter().map(|(_, plan)| plan.student_id.as_str())))
            .bind(Vec::from_iter(saved.iter().map(|(_, plan)| Json(&plan.items))))
            .bind(Vec::from_iter(saved.iter().map(|(_, plan)| plan.note.as_deref())))
            .bind(Vec::from_iter(saved.iter().map(|(_, plan)| plan.saved_at)))
            .execute(transaction)
            .await?;
        Ok(())
    }
}

/// The projection cannot change these until the plans are committed.
async fn lock_exercises(
    transaction: &mut PgConnection,
    items: Vec<&Item>,
) -> sqlx::Result<HashMap<String, KnownExercise>> {
    if items.is_empty() {
        return Ok(HashMap::new());
    }
    let select = "SELECT id, revision, retired FROM known_exercises WHERE id = ANY ($1) ORDER BY id FOR SHARE";
    let ids: Vec<&str> = items.iter().map(|item| item.exercise_id.as_str()).collect();
    Ok(sqlx::query_as(select).bind(ids).fetch_all(transaction).await?.into_iter().map(known).collect())
}

fn known((id, revision, retired): (String, i64, bool)) -> (String, KnownExercise) {
    (id, KnownExercise { revision: revision.cast_unsigned(), retired })
}

pub(crate) struct KnownExercises;

impl ReadModel for KnownExercises {
    type State = KnownExercise;

    async fn load(
        &self,
        database: &mut PgConnection,
        _: &str,
        ids: &[&str],
    ) -> sqlx::Result<Vec<(String, KnownExercise)>> {
        let select = sqlx::query_as("SELECT id, revision, retired FROM known_exercises WHERE id = ANY ($1)");
        Ok(select.bind(ids).fetch_all(database).await?.into_iter().map(known).collect())
    }

    async fn ids(
        &self,
        database: &mut PgConnection,
        _: &str,
        after: &str,
        limit: u32,
    ) -> sqlx::Result<Option<Vec<String>>> {
        let select = sqlx::query_scalar("SELECT id FROM known_exercises WHERE id > $1 ORDER BY id LIMIT $2");
        select.bind(after).bind(i64::from(limit)).fetch_all(database).await.map(Some)
    }

    async fn apply(&self, transaction: &mut PgConnection, updates: &[Update<'_, KnownExercise>]) -> sqlx::Result<()> {
        let retired = |update: &Update<'_, KnownExercise>| match update.change {
            Projection::Replace(exercise) => Some(exercise.retired),
            _ => None,
        };
        let apply =
            "WITH change AS (SELECT * FROM unnest($1::text[], $2::bigint[], $3::boolean[]) c (id, revision, retired)),
            removed AS (DELETE FROM known_exercises WHERE id IN (SELECT id FROM change WHERE retired IS NULL))
            INSERT INTO known_exercises SELECT * FROM change WHERE retired IS NOT NULL
            ON CONFLICT (id) DO UPDATE SET revision = excluded.revision, retired = excluded.retired";
        let query = sqlx::query(apply)
            .bind(Vec::from_iter(updates.iter().map(|update| update.id)))
            .bind(Vec::from_iter(updates.iter().map(|update| update.revision.cast_signed())))
            .bind(Vec::from_iter(updates.iter().map(retired)));
        query.execute(transaction).await.map(drop)
    }
}

pub(crate) struct PlanPagesInSql(pub(crate) Database);

impl PlanPages for PlanPagesInSql {
    fn page<'a>(&'a self, wanted: Page<'a>) -> BoxFuture<'a, Result<Vec<ListedPlan>, Fault>> {
        Box::pin(async move {
            let select = "SELECT id, revision, teacher_id, student_id, items, note, saved_at FROM (
                    SELECT *, sum(coalesce(octet_length(note), 0) + jsonb_array_length(items) * $6) OVER (ORDER BY id ROWS BETWEEN UNBOUNDED PRECEDING AND 2 PRECEDING) AS bytes
                    FROM plans WHERE teacher_id = $1 AND ($2::text IS NULL OR student_id = $2) AND id > $3 ORDER BY id LIMIT $4
                ) page WHERE coalesce(bytes, 0) <= $5 ORDER BY id";
            let query = sqlx::query_as(select)
                .bind(wanted.teacher_id)
                .bind(wanted.student_id)
                .bind(wanted.after_id)
                .bind(i64::from(wanted.size))
                .bind(wanted.bytes as i64)
                .bind(ITEM_BYTES as i32);
            Ok(query.fetch_all(self.0.pool()?).await.map_err(fault)?.into_iter().map(listed).collect())
        })
    }
}

pub(crate) struct RosterTable;

impl Table for RosterTable {
    type Aggregate = Roster;
    type Rejection = NoRejection;

    const LOAD_READS_COPIES: bool = false;
    const SAVE_READS_COPIES: bool = false;

    async fn load(&self, database: &mut PgConnection, ids: &[&str]) -> sqlx::Result<Vec<(String, Roster)>> {
        let select = "SELECT student_id, plan_ids FROM rosters WHERE student_id = ANY ($1)";
        let rows: Vec<(String, Vec<String>)> = sqlx::query_as(select).bind(ids).fetch_all(database).await?;
        Ok(rows.into_iter().map(|(id, plan_ids)| (id, Roster { plan_ids: plan_ids.into_iter().collect() })).collect())
    }

    async fn save(
        &self,
        transaction: &mut PgConnection,
        writes: &[Write<'_, Roster>],
    ) -> Result<(), SaveError<NoRejection>> {
        let upsert =
            "INSERT INTO rosters VALUES ($1, $2) ON CONFLICT (student_id) DO UPDATE SET plan_ids = excluded.plan_ids";
        for write in writes {
            let plan_ids: Vec<&str> =
                write.state.iter().flat_map(|roster| &roster.plan_ids).map(String::as_str).collect();
            sqlx::query(upsert).bind(write.id).bind(plan_ids).execute(&mut *transaction).await?;
        }
        Ok(())
    }
}
