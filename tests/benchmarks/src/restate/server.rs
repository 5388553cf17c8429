//! A private Restate server on loopback, with its telemetry off and our objects registered.

use std::process::Stdio;

use serde_json::{Value, json};
use symbolon_admin::dev::free_ports;
use symbolon_tests::eventually;
use symbolon_tests::real::required;
use tempfile::TempDir;
use tokio::process::{Child, Command};

pub(super) struct Server {
    pub(super) ingress: String,
    admin: String,
    _processes: [Child; 2],
    _folder: TempDir,
}

impl Server {
    pub(super) async fn start(partitions: u32) -> Self {
        let folder = TempDir::new().unwrap();
        let [node, ingress, admin, objects] = free_ports(4).unwrap().try_into().unwrap();
        // At its start it asks GitHub for its latest release. We know no setting that stops it.
        // Its log waits for the disk by default. It need not keep the journals of finished calls.
        let configuration = format!(
            "disable-telemetry = true\nlisten-mode = 'tcp'\nbind-ip = '127.0.0.1'\nbind-port = {node}
             advertised-host = '127.0.0.1'\ndefault-num-partitions = {partitions}\nlog-filter = 'error,octocrab=off'
             default-journal-retention = '0s'
             [ingress]\nbind-address = '127.0.0.1:{ingress}'
             [admin]\nbind-address = '127.0.0.1:{admin}'\ndisable-web-ui = true"
        );
        std::fs::write(folder.path().join("restate.toml"), configuration).unwrap();
        let spawn = |command: &mut Command| {
            command.current_dir(&folder).env_clear().stdout(Stdio::null()).kill_on_drop(true).spawn().unwrap()
        };
        let processes = [
            spawn(Command::new(required("SYMBOLON_RESTATE")).args(["--config-file", "restate.toml"])),
            spawn(Command::new(required("SYMBOLON_RESTATE_OBJECTS")).arg(objects.to_string())),
        ];
        let server = Self {
            ingress: format!("127.0.0.1:{ingress}"),
            admin: format!("http://127.0.0.1:{admin}"),
            _processes: processes,
            _folder: folder,
        };
        let deployment = json!({"uri": format!("http://127.0.0.1:{objects}")});
        eventually("Restate", async || server.ask("deployments", &deployment).await.is_some()).await;
        // It can answer a query only once its partitions have started.
        let ready = json!({"query": "SELECT count(*) FROM state"});
        eventually("its partitions", async || server.ask("query", &ready).await.is_some()).await;
        server
    }

    async fn ask(&self, path: &str, body: &Value) -> Option<Value> {
        let client = symbolon_runtime::adaptors::http_client(None).unwrap().no_proxy().build().unwrap();
        let request = client.post(format!("{}/{path}", self.admin)).header("accept", "application/json").json(body);
        request.send().await.ok()?.error_for_status().ok()?.json().await.ok()
    }

    pub(super) async fn sum_of_totals(&self, object: &str) -> i64 {
        let query = format!(
            r#"SELECT sum(regexp_replace(value_utf8, '^\{{"total":(\d+).*', '\1')::bigint) AS total
               FROM state WHERE service_name = '{object}'"#
        );
        self.ask("query", &json!({"query": query})).await.unwrap()["rows"][0]["total"].as_i64().unwrap_or(0)
    }
}
