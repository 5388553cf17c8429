//! The two services on Restate's Rust SDK. Both are in one process, which is in its favour.

use restate_sdk::prelude::*;
use serde::{Deserialize, Serialize};

const STATE: &str = "state";

#[derive(Serialize, Deserialize)]
struct Bump {
    amount: i64,
    note: String,
}

#[derive(Serialize, Deserialize)]
struct Stored {
    total: i64,
    note: String,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Total {
    total: i64,
}

struct Counter;

#[object]
impl Counter {
    #[handler]
    async fn bump(&self, cx: ObjectContext<'_>, command: Json<Bump>) -> Result<Json<Total>, TerminalError> {
        let Json(Bump { amount, note }) = command;
        let total = cx.get::<Json<Stored>>(STATE).await?.map_or(0, |stored| stored.0.total) + amount;
        cx.set(STATE, Json(Stored { total, note }));
        cx.object_client::<CopiedClient>(cx.key()).replace(Json(Total { total })).send();
        Ok(Json(Total { total }))
    }
}

struct Copied;

#[object]
impl Copied {
    #[handler]
    async fn replace(&self, cx: ObjectContext<'_>, total: Json<Total>) -> Result<(), TerminalError> {
        cx.set(STATE, total);
        Ok(())
    }
}

/// Its one argument is the port.
#[tokio::main]
async fn main() {
    let port: u16 = std::env::args().nth(1).unwrap().parse().unwrap();
    let endpoint = Endpoint::builder().bind(Counter).bind(Copied).build();
    HttpServer::new(endpoint).listen_and_serve(([127, 0, 0, 1], port).into()).await;
}
