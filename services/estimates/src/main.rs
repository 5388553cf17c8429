//! Runs `estimates`.

#[tokio::main]
async fn main() -> Result<(), symbolon_runtime::StartError> {
    estimates::service().run().await
}
