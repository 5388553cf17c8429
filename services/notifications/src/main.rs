//! Runs `notifications`.

#[tokio::main]
async fn main() -> Result<(), symbolon_runtime::StartError> {
    let url = std::env::var("NOTIFICATIONS_WEBHOOK_URL").unwrap_or_default();
    notifications::service(notifications::adaptors::recipient(url.trim())?).run().await
}
