//! The testbed's subscriber.

use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use sqlx::PgConnection;
use symbolon_core::{
    Aggregate, Document, Duration, Effect, EventContext, Fault, HandlerError, Projection, Reaction, Realtime,
};
use symbolon_runtime::postgres::{ReadModel, Update};
use symbolon_runtime::{Builder, Documents, Service};
use testbed_messaging::{bumped, noted};
use testbed_model::v1::{Bump, BumpRow, Bumped, Noted, Standing};
use testbed_model::{BumpedHandler, NotedHandler};

use crate::testbed::Probe;

/// A counter's copy. A total of 0 stands for its removal.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Copied<const IN_TABLE: bool>(pub i64);

impl<const IN_TABLE: bool> Aggregate for Copied<IN_TABLE> {
    const NAME: &'static str = if IN_TABLE { "total_row" } else { "total" };
}

impl Document for Copied<false> {}

impl<const IN_TABLE: bool> From<Standing> for Copied<IN_TABLE> {
    fn from(item: Standing) -> Self {
        Self(item.total)
    }
}

impl<const IN_TABLE: bool> From<Copied<IN_TABLE>> for Standing {
    fn from(copy: Copied<IN_TABLE>) -> Self {
        Self { total: copy.0 }
    }
}

pub struct CopyTotal<const IN_TABLE: bool>;

impl<const IN_TABLE: bool> BumpedHandler for CopyTotal<IN_TABLE> {
    type Output = Projection<Copied<IN_TABLE>>;

    async fn bumped(&self, _: &EventContext, event: Bumped) -> Result<Self::Output, Fault> {
        Ok(if event.total == 0 { Projection::Remove } else { Projection::Replace(Copied(event.total)) })
    }
}

pub struct TotalsTable;

impl ReadModel for TotalsTable {
    type State = Copied<true>;

    async fn load(
        &self,
        database: &mut PgConnection,
        stream: &str,
        ids: &[&str],
    ) -> sqlx::Result<Vec<(String, Copied<true>)>> {
        let select =
            sqlx::query_as("SELECT id, total FROM totals WHERE stream = $1 AND id = ANY ($2)").bind(stream).bind(ids);
        Ok(select.fetch_all(database).await?.into_iter().map(|(id, total)| (id, Copied(total))).collect())
    }

    async fn ids(
        &self,
        database: &mut PgConnection,
        stream: &str,
        after: &str,
        limit: u32,
    ) -> sqlx::Result<Option<Vec<String>>> {
        let select = sqlx::query_scalar("SELECT id FROM totals WHERE stream = $1 AND id > $2 ORDER BY id LIMIT $3");
        select.bind(stream).bind(after).bind(i64::from(limit)).fetch_all(database).await.map(Some)
    }

    async fn apply(&self, transaction: &mut PgConnection, updates: &[Update<'_, Copied<true>>]) -> sqlx::Result<()> {
        let total = |update: &Update<'_, Copied<true>>| {
            if let Projection::Replace(copy) = update.change { Some(copy.0) } else { None }
        };
        let upsert =
            "INSERT INTO totals SELECT * FROM unnest($1::text[], $2::text[], $3::bigint[]) u (stream, id, total)
            WHERE total IS NOT NULL ON CONFLICT (id, stream) DO UPDATE SET total = excluded.total";
        sqlx::query(upsert)
            .bind(Vec::from_iter(updates.iter().map(|update| update.stream)))
            .bind(Vec::from_iter(updates.iter().map(|update| update.id)))
            .bind(Vec::from_iter(updates.iter().map(total)))
            .execute(&mut *transaction)
            .await?;
        for removal in updates.iter().filter(|update| total(update).is_none()) {
            let delete = sqlx::query("DELETE FROM totals WHERE stream = $1 AND id = $2");
            delete.bind(removal.stream).bind(removal.id).execute(&mut *transaction).await?;
        }
        Ok(())
    }
}

#[derive(Clone)]
pub struct Tally;

impl Aggregate for Tally {
    const NAME: &'static str = "tally";
}

impl BumpedHandler for Tally {
    type Output = Projection<Self>;

    async fn bumped(&self, _: &EventContext, _: Bumped) -> Result<Self::Output, Fault> {
        Ok(Projection::Add(Self))
    }
}

impl ReadModel for Tally {
    type State = Self;

    async fn load(&self, _: &mut PgConnection, _: &str, _: &[&str]) -> sqlx::Result<Vec<(String, Self)>> {
        Ok(Vec::new())
    }

    async fn apply(&self, transaction: &mut PgConnection, updates: &[Update<'_, Self>]) -> sqlx::Result<()> {
        let add = "INSERT INTO tallies SELECT id, count(*) FROM unnest($1::text[]) id GROUP BY id
            ON CONFLICT (id) DO UPDATE SET count = tallies.count + excluded.count";
        sqlx::query(add)
            .bind(Vec::from_iter(updates.iter().map(|update| update.id)))
            .execute(transaction)
            .await
            .map(drop)
    }
}

/// An effect that keeps what it is given. With a probe, it also behaves as the event says.
#[derive(Clone, Default)]
pub struct Witness {
    seen: Arc<Mutex<Vec<(EventContext, Noted)>>>,
    pub probe: Option<Arc<Probe>>,
}

impl Witness {
    pub fn obedient() -> Self {
        Self { probe: Some(Probe::new()), ..Self::default() }
    }

    pub fn seen(&self) -> Vec<(EventContext, Noted)> {
        self.seen.lock().unwrap().clone()
    }
}

impl NotedHandler for Witness {
    type Output = Effect;

    async fn noted(&self, cx: &EventContext, event: Noted) -> Result<Effect, Fault> {
        self.seen.lock().unwrap().push((cx.clone(), event.clone()));
        if let Some(probe) = &self.probe
            && let Err(HandlerError::Fault(fault)) = probe.behave(event.behaviour).await
        {
            return Err(fault);
        }
        Ok(Effect::default())
    }
}

/// Sends what the event's text asks for.
struct Forward;

impl NotedHandler for Forward {
    type Output = Reaction;

    async fn noted(&self, cx: &EventContext, event: Noted) -> Result<Reaction, Fault> {
        let none = Reaction::new();
        let bump = Bump { amount: 1, ..Default::default() };
        Ok(match &*event.text {
            "twice" => none.send(&cx.aggregate_id, bump.clone()).send(&cx.aggregate_id, bump),
            "soon" => none.send_at(cx.now + Duration::seconds(2), &cx.aggregate_id, bump),
            "next year" => none.send_at(cx.now + Duration::days(365), &cx.aggregate_id, bump),
            "ungranted" => none.send(&cx.aggregate_id, bump.clone()).send("c", BumpRow { bump }),
            "nowhere" => none.send("", bump),
            _ => none,
        })
    }
}

/// The event's text is the channel.
pub struct Broadcast;

impl NotedHandler for Broadcast {
    type Output = Realtime;

    async fn noted(&self, cx: &EventContext, event: Noted) -> Result<Realtime, Fault> {
        Ok(Realtime { channel: event.text, data: cx.revision.into() })
    }
}

pub fn service(first: &Witness, second: &Witness) -> Builder {
    Service::builder(crate::LISTENER)
        .register(bumped("as_document", CopyTotal::<false>).kept_in(Documents))
        .register(bumped("as_row", CopyTotal::<true>).kept_in(TotalsTable))
        .register(bumped("tally", Tally).kept_in(Tally))
        .register(noted("first", first.clone()))
        .register(noted("second", second.clone()))
        .register(noted("forward", Forward))
}

/// The same, with its table or its documents following the testbed's totals.
pub fn follower(in_table: bool) -> Builder {
    let service = service(&Witness::default(), &Witness::default());
    let view = &testbed_messaging::kinds::TOTALS;
    if in_table { service.follow(view, TotalsTable) } else { service.follow::<_, Copied<false>>(view, Documents) }
}
