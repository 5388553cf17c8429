//! A system of 50 owners and 1,000 kinds, with one hub that may call them all and hears them all.
//! Nothing else does this work, so each step is set beside ten times its cost for 5 owners.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Instant;

use serde_json::{Value, json};
use symbolon_admin::management::URL_VARIABLE;
use symbolon_tests::real::{Real, repository, required};
use symbolon_tests::{eventually, http};
use tokio::process::Command;

use crate::Measured;
use crate::synthetic::{Shape, type_name};

const OWNER: Shape = Shape([("query", "get", 6), ("command", "set", 8), ("event", "did", 6)]);
const STEPS: [&str; 6] = ["gen", "arch", "migrate", "provision", "provision-again", "start"];

/// With `builds`, the hub is also compiled and started, which takes minutes.
pub(crate) async fn run(builds: bool) -> Vec<Measured> {
    let scratch = tempfile::tempdir_in(std::env::current_exe().unwrap().parent().unwrap()).unwrap();
    let project = &scratch.path().join("large");
    let mut measured = Vec::new();
    let mut sizes = Vec::new();
    seconds(symbolon(scratch.path()).args(["init", "large", "--runtime"]).arg(repository())).await;
    let build = async || {
        let mut cargo = Command::new("cargo");
        seconds(cargo.args(["build", "--quiet"]).current_dir(project).env_remove("CARGO_TARGET_DIR")).await
    };
    // It says how long both took.
    let rebuild = async |contract: &str, message: &str| {
        let path = project.join("contracts").join(contract);
        let changed = format!("{message}\n  string added = 99;");
        fs::write(&path, fs::read_to_string(&path).unwrap().replace(message, &changed)).unwrap();
        seconds(symbolon(project).arg("gen")).await + build().await
    };
    if builds {
        let cold = build().await;
        let again = rebuild("notes/v1/notes.proto", "message GetNote {").await;
        let detail = format!("{again:.1} s after one field changes, against {cold:.0} s cold");
        measured.push(Measured::new("rebuild-starter", cold / again, detail));
    }
    fs::remove_dir_all(project.join("contracts/notes")).unwrap();

    for owners in [5, 50] {
        write_system(project, owners);
        fs::remove_dir_all(project.join("generated")).unwrap();
        // `migrate` needs each context's folder, even an empty one.
        for owner in 0..owners {
            fs::create_dir_all(project.join(format!("services/owner{owner}"))).unwrap();
        }
        let mut took = vec![seconds(symbolon(project).arg("gen")).await, seconds(symbolon(project).arg("arch")).await];
        let mut real = Real::unprovisioned(project, &required(URL_VARIABLE));
        for step in ["migrate", "provision", "provision"] {
            let mut admin = real.program("symbolon-admin");
            took.push(seconds(admin.args([step, "--credentials"]).arg(real.credentials().path())).await);
        }
        if builds {
            let all = build().await;
            took.push(start(&mut real, project).await);
            let again = rebuild("owner0/v1/all.proto", "message Thing {").await;
            let detail = format!("{again:.1} s after one field changes, against {all:.0} s for all generated code");
            measured.push(Measured::new(format!("rebuild-{owners}-owners"), all / again, detail));
        }
        sizes.push(took);
    }
    for ((step, small), large) in STEPS.iter().zip(&sizes[0]).zip(&sizes[1]) {
        let detail = format!("{large:.2} s for 50 owners, {small:.2} s for 5");
        measured.push(Measured::new(format!("system-{step}"), 10.0 * small / large, detail));
    }
    measured
}

pub(crate) fn symbolon(folder: &Path) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap().with_file_name("symbolon"));
    command.current_dir(folder);
    command
}

pub(crate) async fn seconds(command: &mut Command) -> f64 {
    let began = Instant::now();
    let output = command.output().await.unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
    began.elapsed().as_secs_f64()
}

/// Until the hub consumes all of its queues.
async fn start(real: &mut Real, project: &Path) -> f64 {
    real.variables.extend(real.credentials().read().unwrap());
    let health = format!("127.0.0.1:{}", symbolon_admin::dev::free_ports(1).unwrap()[0]);
    let mut hub = real.command(project.join("target/debug/notes"));
    let began = Instant::now();
    let _hub = hub.env("NOTES_HEALTH_ADDR", &health).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    eventually("the hub", async || http(&health, "/readyz").await.is_some_and(|(status, _)| status == 200)).await;
    began.elapsed().as_secs_f64()
}

/// The starter's service becomes the hub.
fn write_system(project: &Path, owners: usize) {
    let write = |path: &str, text: String| {
        let path = project.join(path);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    };
    let mut catalogue = json!({"system": "large", "contexts": {"notes": {}}});
    let mut broker = Value::Null;
    let mut dependencies = String::new();
    let mut handlers = String::new();
    let mut registrations = String::new();
    for owner in (0..owners).map(|number| format!("owner{number}")) {
        write(&format!("contracts/{owner}/v1/all.proto"), OWNER.contract(&owner));
        catalogue["owners"][&owner] = json!({"files": [format!("{owner}/v1/*.proto")], "consumers": ["notes"]});
        catalogue["contexts"][&owner] = json!({});
        broker["owners"][&owner] = json!({
            "callers": {"notes": {"kinds": OWNER.kinds(&["query", "command"])}},
            "subscribers": {"notes": {"kinds": OWNER.kinds(&["event"])}},
        });
        for part in ["model", "messaging"] {
            dependencies += &format!("{owner}-{part}.path = '../../generated/rust/{owner}-{part}'\n");
        }
        for kind in OWNER.kinds(&["event"]) {
            let name = type_name(&kind);
            registrations +=
                &format!("let hub = hub.register({owner}_messaging::{kind}(\"{owner}_{kind}\", Hears));\n");
            handlers += &format!(
                "impl {owner}_model::{name}Handler for Hears {{ type Output = Reaction;
                async fn {kind}(&self, _: &EventContext, _: {owner}_model::v1::{name}) -> Result<Reaction, Fault> {{
                Ok(Reaction::default()) }} }}\n"
            );
        }
    }
    write("catalogue.json", catalogue.to_string());
    write("broker.json", broker.to_string());
    fs::remove_dir_all(project.join("services/notes")).unwrap();
    let manifest = "package = { name = 'notes', edition = '2024' }\n[dependencies]\ntokio.workspace = true
        symbolon-core.workspace = true\nsymbolon-runtime = { workspace = true, features = ['postgres', 'realtime'] }
        notes-context.path = '../../generated/rust/notes-context'\n";
    write("services/notes/Cargo.toml", manifest.to_owned() + &dependencies);
    let main = format!(
        "use symbolon_core::{{EventContext, Fault, Reaction}}; struct Hears; {handlers}
        #[tokio::main] async fn main() {{ let hub = symbolon_runtime::Service::builder(notes_context::MANIFEST);
        {registrations} hub.run().await.unwrap() }}"
    );
    write("services/notes/src/main.rs", main);
}
