//! Runs `practice`.

#[tokio::main]
async fn main() -> Result<(), symbolon_runtime::StartError> {
    practice::service().run().await
}
