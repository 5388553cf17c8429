//! Each persisted context's role, database and migrations.

mod command;
pub(crate) mod conversion;
mod sql;

use std::fs;
use std::io::ErrorKind;

use anyhow::{Context as _, Result, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use symbolon_runtime::adaptors::migrations::{self, CONTEXT_HISTORY, Migration, RUNTIME_HISTORY};
use symbolon_wire::names;
use symbolon_wire::plan::Context;

use crate::credentials::{Credentials, new_password};
use crate::database::Server;
use crate::deployment::Deployment;
pub(crate) use command::{Options, run as run_command};
use conversion::Converted;

const CREATE_ROLE: &str = "create the role";
/// Keeps two administrators from migrating at once. It ends with its connection.
const LOCK: i64 = 0x73_796d_626f_6c6f;

type Histories = [(&'static str, Vec<Migration>); 2];

fn persisted(deployment: &Deployment) -> Result<Vec<(&Context, Histories)>> {
    let contexts = deployment.plan.contexts.iter().filter(|context| context.persisted);
    contexts
        .map(|context| {
            Ok((
                context,
                [(RUNTIME_HISTORY, migrations::runtime()), (CONTEXT_HISTORY, own_migrations(deployment, context)?)],
            ))
        })
        .collect()
}

/// Without a context's folder its migrations are unknown, and its database would be called up to date.
fn require_folders(deployment: &Deployment) -> Result<()> {
    let persisted = deployment.plan.contexts.iter().filter(|context| context.persisted);
    let absent = persisted.filter(|context| !deployment.project.join(&context.path).is_dir());
    let absent: Vec<&str> = absent.map(|context| context.path.as_str()).collect();
    ensure!(
        absent.is_empty(),
        "these services' folders are missing, so their migrations are unknown: {}. Copy each with its `migrations/`, \
         or make it empty if it has none",
        absent.join(", ")
    );
    Ok(())
}

/// The `.sql` files of `<path>/migrations`, in order of their leading numbers.
fn own_migrations(deployment: &Deployment, context: &Context) -> Result<Vec<Migration>> {
    let folder = deployment.project.join(&context.path).join("migrations");
    let entries = match fs::read_dir(&folder) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
        entries => entries.with_context(|| format!("cannot read {}", folder.display()))?,
    };
    let mut found = Vec::new();
    for entry in entries {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if Migration::is_file_name(&name) {
            let number = name.split(|c: char| !c.is_ascii_digit()).next().and_then(|digits| digits.parse::<u64>().ok());
            let number =
                number.with_context(|| format!("{} must begin with a number, as in 0001_plans.sql", path.display()))?;
            found.push((
                number,
                Migration::new(
                    &name,
                    &fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?,
                ),
            ));
        }
    }
    found.sort_by(|a, b| (a.0, &a.1.name).cmp(&(b.0, &b.1.name)));
    Ok(found.into_iter().map(|(_, migration)| migration).collect())
}

/// What a run did.
#[derive(Default)]
pub struct Report {
    /// The steps that it took or, in a check, those that it would take.
    pub steps: Vec<String>,
    /// The contexts that it left in stored format 1, since a replica of each is connected.
    pub still_running: Vec<String>,
}

/// Without `credentials` it only checks.
pub async fn run(server: &Server, deployment: &Deployment, credentials: Option<&Credentials>) -> Result<Report> {
    let contexts = persisted(deployment)?;
    let mut migrator =
        Migrator { server, cluster: server.connect(None).await?, credentials, report: Report::default() };
    if credentials.is_some() {
        sqlx::query("SELECT pg_advisory_lock($1)").bind(LOCK).execute(&mut migrator.cluster).await?;
    }
    for (context, histories) in contexts {
        let principal = deployment.principal(&context.name);
        migrator
            .context(&context.name, &principal, &histories)
            .await
            .with_context(|| format!("in the database `{principal}`"))?;
    }
    migrator.cluster.close().await?;
    Ok(migrator.report)
}

struct Migrator<'a> {
    server: &'a Server,
    cluster: PgConnection,
    /// `None` for a check.
    credentials: Option<&'a Credentials>,
    report: Report,
}

async fn execute(connection: &mut PgConnection, sql: String) -> Result<()> {
    sqlx::raw_sql(AssertSqlSafe(sql)).execute(connection).await?;
    Ok(())
}

async fn texts(connection: &mut PgConnection, query: &str) -> Result<Vec<String>> {
    Ok(sqlx::query_scalar(AssertSqlSafe(query)).fetch_all(connection).await?)
}

impl Migrator<'_> {
    async fn holds(&mut self, question: &'static str, principal: &str) -> Result<bool> {
        Ok(sqlx::query_scalar(question).bind(principal).fetch_one(&mut self.cluster).await?)
    }

    async fn context(&mut self, context: &str, principal: &str, histories: &Histories) -> Result<()> {
        let has_role = self.holds("SELECT EXISTS (SELECT FROM pg_roles WHERE rolname = $1)", principal).await?;
        let has_database = self.holds("SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)", principal).await?;
        self.report.steps.extend((!has_role).then(|| format!("{CREATE_ROLE} `{principal}`")));
        self.report.steps.extend((!has_database).then(|| format!("create the database `{principal}`")));
        let is_open =
            "SELECT has_database_privilege('public', $1, 'CONNECT') OR has_database_privilege($1::name, $1, 'CREATE')";
        if has_role && has_database && self.holds(is_open, principal).await? {
            self.report.steps.push(format!("close the database `{principal}` to other roles and to schema changes"));
        }
        if let Some(credentials) = self.credentials {
            if !has_role {
                // The file comes first, so that no role can exist whose password nobody has.
                let password = new_password();
                credentials.add(
                    &[(names::variable(context, "DATABASE_URL"), self.server.url_of(principal, &password)?.into())]
                        .into(),
                )?;
                self.create_role(principal, &password).await?;
            }
            if !has_database {
                execute(&mut self.cluster, sql::create_database(principal)).await?;
            }
        } else if !has_database {
            return Ok(());
        }
        let mut database = self.server.connect(Some(principal)).await?;
        let [_, (_, own_migrations)] = histories;
        let missing_grants = sql::missing_grants(principal, own_migrations);
        // They are counted first, since preparing the database gives some of them.
        if has_role && has_database {
            let lacking = texts(&mut database, &missing_grants).await?.len();
            self.report
                .steps
                .extend((lacking > 0).then(|| format!("grant `{principal}` its rights to {lacking} objects")));
        }
        if self.credentials.is_some() {
            execute(&mut database, sql::prepare(principal)).await?;
        }
        let needs_conversion = conversion::is_due(&mut database).await?;
        if needs_conversion
            && self.credentials.is_some()
            && conversion::run(&mut database, principal).await? == Converted::ReplicaIsConnected
        {
            self.report.still_running.push(context.to_owned());
            return Ok(database.close().await?);
        }
        self.report.steps.extend(needs_conversion.then(|| format!("convert `{principal}` to stored format 2")));
        for (history, wanted) in histories {
            self.history(&mut database, principal, history, wanted).await?;
        }
        if self.credentials.is_some() {
            let grants = texts(&mut database, &missing_grants).await?;
            self.report.steps.extend(
                (!has_role && has_database && !grants.is_empty()).then(|| format!("grant `{principal}` its rights")),
            );
            execute(&mut database, grants.join(";")).await?;
            // A GRANT by somebody who does not own the object only warns.
            let left = texts(&mut database, &missing_grants).await?;
            ensure!(
                left.is_empty(),
                "the administrator cannot give these rights, so have their owner run: {}",
                left.join("; ")
            );
        }
        if has_role || self.credentials.is_some() {
            self.check_schemas(&mut database, principal).await?;
        }
        Ok(database.close().await?)
    }

    /// The server may log a statement, so it is given only the password's verifier if it accepts one.
    async fn create_role(&mut self, principal: &str, password: &str) -> Result<()> {
        let create = |secret: &str| format!("{} PASSWORD {}", sql::create_role(principal), sql::literal(secret));
        let verifier = postgres_protocol::password::scram_sha_256(password.as_bytes());
        match execute(&mut self.cluster, create(&verifier)).await {
            // Neon, and modules that check a password's strength, must see the password itself.
            Err(error) if ["plaintext", "plain text"].iter().any(|words| error.to_string().contains(words)) => {
                execute(&mut self.cluster, create(password)).await
            }
            created => created,
        }
    }

    /// Before PostgreSQL 15 a superuser owns the schema `public`, and another role's REVOKE on it only warns.
    async fn check_schemas(&mut self, database: &mut PgConnection, principal: &str) -> Result<()> {
        for schema in texts(database, &sql::open_schemas(principal)).await? {
            let remedy = format!(
                "have a superuser run this in the database `{principal}`, whose role can create tables: \
                 REVOKE CREATE ON SCHEMA {schema} FROM PUBLIC, {}",
                sql::identifier(principal)
            );
            ensure!(self.credentials.is_none(), remedy);
            self.report.steps.push(remedy);
        }
        Ok(())
    }

    async fn history(
        &mut self,
        database: &mut PgConnection,
        principal: &str,
        history: &'static str,
        wanted: &[Migration],
    ) -> Result<()> {
        let applied = migrations::applied(database, history).await?;
        ensure!(
            applied.is_empty() || !wanted.is_empty(),
            "it has had migrations of its own, but its service's `migrations/` is missing or empty"
        );
        for Migration { name, .. } in
            wanted.iter().filter(|wanted| applied.get(&wanted.name).is_some_and(|found| *found != wanted.checksum))
        {
            let remedy = format!(
                "restore `{name}`, which was altered after it was applied to `{principal}`, and put the change in a new migration"
            );
            ensure!(self.credentials.is_none(), remedy);
            self.report.steps.push(remedy);
        }
        let missing = Vec::from_iter(wanted.iter().filter(|wanted| !applied.contains_key(&wanted.name)));
        if history == RUNTIME_HISTORY && !missing.is_empty() {
            self.report.steps.push(format!("apply {} of the runtime's files to `{principal}`", missing.len()));
        }
        for migration in missing {
            if history == CONTEXT_HISTORY {
                self.report.steps.push(format!("apply `{}` to `{principal}`", migration.name));
            }
            if self.credentials.is_some() {
                let mut transaction = database.begin().await?;
                execute(&mut transaction, migration.sql.clone())
                    .await
                    .with_context(|| format!("`{}` failed, and was rolled back", migration.name))?;
                execute(&mut transaction, sql::record(history, migration)).await?;
                transaction.commit().await?;
            }
        }
        Ok(())
    }
}

/// A psql script that does the same, whatever state the server is in.
pub fn export(deployment: &Deployment) -> Result<String> {
    let unless = |question: String, then: String| sql::only_if(&format!("NOT EXISTS ({question})"), &then);
    let mut script = "-- Run with psql, as the administrator. Then give each new role a password with \\password.\n\\set ON_ERROR_STOP on\n".to_owned();
    for (context, histories) in persisted(deployment)? {
        let principal = deployment.principal(&context.name);
        let name = sql::literal(&principal);
        script += &unless(format!("SELECT FROM pg_roles WHERE rolname = {name}"), sql::create_role(&principal) + ";");
        script +=
            &unless(format!("SELECT FROM pg_database WHERE datname = {name}"), sql::create_database(&principal) + ";");
        script += &format!("\\connect {}\n{}", sql::identifier(&principal), sql::prepare(&principal));
        script += &conversion::script();
        for (history, migration) in
            histories.iter().flat_map(|(history, all)| all.iter().map(move |migration| (history, migration)))
        {
            // An altered migration is taken for a missing one, and then fails on its name.
            let question = format!(
                "SELECT FROM {history} WHERE name = {} AND checksum = {}",
                sql::literal(&migration.name),
                sql::literal(&migration.checksum)
            );
            script += &unless(
                question,
                format!("BEGIN;\n{};\n{}\n;\nCOMMIT;", sql::record(history, migration), migration.sql.trim_end()),
            );
        }
        let [_, (_, own_migrations)] = &histories;
        script += &format!(
            "{} \\gexec\n{}\n",
            sql::missing_grants(&principal, own_migrations),
            sql::refuse_open_schemas(&principal)
        );
    }
    Ok(script)
}
