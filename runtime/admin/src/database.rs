//! A PostgreSQL server, as its administrator.

use anyhow::{Context, Result};
use sqlx::{Connection, PgConnection};
use url::Url;

use crate::credentials::login_url;

/// Holds the URL of PostgreSQL's administrator.
pub const URL_VARIABLE: &str = "SYMBOLON_DATABASE_ADMIN_URL";

/// A PostgreSQL server, under an administrator's login.
pub struct Server(Url);

impl Server {
    pub(crate) fn from_env() -> Result<Self> {
        Self::new(&crate::variable(URL_VARIABLE)?)
    }

    /// Opens no connection.
    pub fn new(url: &str) -> Result<Self> {
        let url = Url::parse(url).ok().filter(|url| url.scheme().starts_with("postgres"));
        url.map(Self).with_context(|| {
            format!("{URL_VARIABLE} must be a URL such as postgres://admin:PASSWORD@host:5432/postgres")
        })
    }

    /// To `database`, or else to the one that the URL names.
    pub async fn connect(&self, database: Option<&str>) -> Result<PgConnection> {
        let mut url = self.without(&["dbname"].map(|key| database.map(|_| key)));
        database.inspect(|database| url.set_path(database));
        let connected = PgConnection::connect(url.as_str()).await;
        let mut connection = connected
            .with_context(|| format!("cannot connect to the database `{}`", url.path().trim_start_matches('/')))?;
        // What a command reports as done must survive a crash, whatever the database's default is.
        let be_durable =
            "SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off'";
        sqlx::raw_sql(be_durable).execute(&mut connection).await?;
        Ok(connection)
    }

    /// `None` if `migrate` has yet to create it.
    pub(crate) async fn connect_if_created(&self, name: &str) -> Result<Option<PgConnection>> {
        let exists = sqlx::query_scalar("SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)").bind(name);
        match exists.fetch_one(&mut self.connect(None).await?).await? {
            true => self.connect(Some(name)).await.map(Some),
            false => Ok(None),
        }
    }

    /// A runtime role's URL: the same server and TLS settings, and nothing of the administrator's login.
    pub(crate) fn url_of(&self, principal: &str, password: &str) -> Result<Url> {
        login_url(
            &self.without(&["user", "password", "dbname", "sslcert", "sslkey"].map(Some)),
            principal,
            password,
            principal,
        )
    }

    fn without(&self, keys: &[Option<&str>]) -> Url {
        let mut url = self.0.clone();
        url.set_query(None);
        for (key, value) in self.0.query_pairs().filter(|(key, _)| !keys.contains(&Some(key))) {
            url.query_pairs_mut().append_pair(&key, &value);
        }
        url
    }
}
