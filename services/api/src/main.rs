//! Runs `api`.

#[tokio::main]
async fn main() -> Result<(), symbolon_runtime::StartError> {
    api::service(symbolon_gateway::Settings::from_env(&api_context::MANIFEST)?).run().await
}
