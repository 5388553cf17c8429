//! The command line.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::config::CATALOGUE;
use crate::diagnostics::{closest, or_hint};
use crate::report::{Format, Subject};
use crate::{Code, Diagnostic, Mode, Report};

/// Turns Protobuf contracts into typed Rust services over RabbitMQ.
///
/// Exit status: 0 when clean, 1 for findings such as drift, 2 for invalid input or usage.
#[derive(Parser)]
#[command(name = "symbolon", version)]
struct Cli {
    /// The project's folder. By default, the nearest one upwards that holds catalogue.json
    #[arg(short = 'C', value_name = "DIR", global = true)]
    directory: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Bring generated/ up to date with the contracts, catalogue.json and broker.json
    Gen {
        /// Write nothing; show how generated/ differs, and exit 1 if it does
        #[arg(long)]
        check: bool,
        /// The report's form
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
    },
    /// Compare the contracts and grants with an earlier state, and exit 1 if a change breaks somebody
    Compat {
        /// A git commit, such as origin/main, or a folder that holds the earlier catalogue.json
        #[arg(long, value_name = "GIT_REF_OR_DIR")]
        against: String,
        /// The report's form
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
    },
    /// Check the layers of each Rust context, and exit 1 if a boundary is crossed
    Arch {
        /// The report's form
        #[arg(long, value_enum, default_value = "text")]
        format: Format,
    },
    /// Explain a diagnostic's code, or list all codes as Markdown
    Explain {
        /// Such as unknown-kind
        code: Option<String>,
    },
}

/// Runs the program with this process's arguments.
pub fn run() -> ExitCode {
    match Cli::try_parse() {
        Ok(cli) => execute(cli),
        Err(error) if error.use_stderr() && json_was_asked_for() => {
            refuse(Diagnostic::new(Code::Usage, error.to_string().lines().next().unwrap_or_default()), Format::Json)
        }
        Err(error) => error.exit(),
    }
}

fn execute(Cli { directory, command }: Cli) -> ExitCode {
    let root = directory.clone().unwrap_or_else(find_project);
    let (report, format) = match command {
        Command::Gen { check, format } => {
            (crate::generate(&root, if check { Mode::Check } else { Mode::Write }), format)
        }
        Command::Compat { against, format } => (crate::compat(&root, &against), format),
        Command::Arch { format } => (crate::arch(&root), format),
        Command::Explain { code } => return explain(code.as_deref()),
    };
    finish(&report, format, &root, &mend_command(directory.as_deref()))
}

/// The nearest folder upwards that holds `catalogue.json`, or else the current one.
pub fn find_project() -> PathBuf {
    let here = std::env::current_dir().unwrap_or_default();
    here.ancestors().find(|folder| folder.join(CATALOGUE).exists()).unwrap_or(&here).to_owned()
}

fn json_was_asked_for() -> bool {
    let words: Vec<_> = std::env::args_os().collect();
    words.iter().any(|word| word == "--format=json") || words.windows(2).any(|pair| pair == ["--format", "json"])
}

fn mend_command(directory: Option<&Path>) -> String {
    let by_alias = std::env::var("CARGO_PKG_NAME").is_ok_and(|package| package == "cargo-gen");
    let command = if by_alias { "cargo gen" } else { "symbolon gen" };
    match directory.map(Path::to_string_lossy) {
        None => command.to_owned(),
        Some(path) if path.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) => format!("{command} -C {path}"),
        Some(path) => format!("{command} -C '{}'", path.replace('\'', r"'\''")),
    }
}

fn explain(id: Option<&str>) -> ExitCode {
    let text = match id.map(|id| Code::ALL.iter().find(|code| code.id() == id).ok_or(id)) {
        None => Code::reference(),
        Some(Ok(code)) => format!("{} ({})\n\n{}\n\n{}\n", code.id(), code.severity(), code.meaning(), code.remedy()),
        Some(Err(id)) => {
            let hint = closest(id, Code::ALL.iter().map(|code| code.id()));
            let unknown = Diagnostic::new(Code::Usage, format!("`{id}` is not a diagnostic's code"));
            return refuse(unknown.help(or_hint(hint, "`symbolon explain` lists them all")), Format::Text);
        }
    };
    exit(0, io::stdout().write_all(text.as_bytes()))
}

fn refuse(diagnostic: Diagnostic, format: Format) -> ExitCode {
    finish(
        &Report { subject: Subject::Drift(Mode::Check), drift: Vec::new(), diagnostics: vec![diagnostic] },
        format,
        Path::new(""),
        "",
    )
}

fn finish(report: &Report, format: Format, root: &Path, mend: &str) -> ExitCode {
    exit(report.exit_code(), report.print(format, root, mend))
}

/// A reader that stops early, as `head` does, changes nothing about the verdict.
fn exit(code: u8, printed: io::Result<()>) -> ExitCode {
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            let _ = writeln!(io::stderr(), "error: cannot print the report: {error}");
            ExitCode::from(2)
        }
        _ => ExitCode::from(code),
    }
}
