//! The command line.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::config::CATALOGUE;
use crate::diagnostics::{Diagnostics, closest, or_hint};
use crate::report::{Format, Subject};
use crate::scaffold::{self, Addition};
use crate::shell::shell_word;
use crate::watch::Inputs;
use crate::{Code, Diagnostic, Mode, Report};

const EXAMPLES: &str = "Examples:
  symbolon init shop
  symbolon gen --watch
  symbolon gen --check && symbolon arch && symbolon compat --against origin/main
  symbolon completions bash > ~/.local/share/bash-completion/completions/symbolon";

const ADDITIONS: &str = "Examples:
  symbolon add owner orders
  symbolon add gateway api
  symbolon add command orders.place_order --caller api
  symbolon add command orders.expire_order --private
  symbolon add event orders.order_placed --subscriber orders";

/// Turns Protobuf contracts into typed Rust services over RabbitMQ.
///
/// Exit status: 0 when clean, 1 for findings such as drift, 2 for invalid input or usage.
#[derive(Parser)]
#[command(name = "symbolon", version, after_help = EXAMPLES)]
struct Cli {
    /// The project's folder. By default, the nearest one upwards that holds catalogue.json
    #[arg(short = 'C', value_name = "DIR", global = true)]
    directory: Option<PathBuf>,
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Make a workspace with one small service. Nothing is overwritten
    Init {
        /// It is made if it is not there
        #[arg(value_name = "DIR")]
        folder: PathBuf,
        /// Where its Symbolon crates come from. By default, from where this program was installed
        #[arg(long, value_name = "PATH_OR_GIT_URL")]
        runtime: Option<String>,
    },
    /// Add a context, a query, a command or an event, or grant a kind that exists
    #[command(subcommand, after_help = ADDITIONS)]
    Add(Addition),
    /// Bring generated/ up to date with the contracts, catalogue.json and broker.json
    Gen {
        /// Write nothing; show how generated/ differs, and exit 1 if it does
        #[arg(long)]
        check: bool,
        /// Do so again whenever an input changes
        #[arg(long)]
        watch: bool,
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
    /// Write the built-in symbolon/v1/*.proto under a folder, for editors, protoc and buf
    Protos {
        /// An include root of those tools
        #[arg(value_name = "DIR")]
        folder: PathBuf,
    },
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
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
    let mend = mend_command(directory.as_deref());
    let mut diagnostics = Diagnostics::default();
    let next_step = match command {
        Command::Gen { check, watch, format } => loop {
            // Noted first, so that a change during the run is not missed.
            let inputs = watch.then(|| Inputs::of(&root));
            let code =
                finish(&crate::generate(&root, if check { Mode::Check } else { Mode::Write }), format, &root, &mend);
            let Some(inputs) = inputs else { return code };
            inputs.wait_for_change(&root);
        },
        Command::Compat { against, format } => return finish(&crate::compat(&root, &against), format, &root, &mend),
        Command::Arch { format } => return finish(&crate::arch(&root), format, &root, &mend),
        Command::Explain { code } => return explain(code.as_deref()),
        Command::Completions { shell } => return exit(0, completions(shell, Cli::command())),
        Command::Protos { folder } => {
            return scaffold::write_built_in(&directory.unwrap_or_default().join(folder))
                .map_or_else(|problem| refuse(problem, Format::Text), |()| ExitCode::SUCCESS);
        }
        Command::Init { folder, runtime } => {
            scaffold::init(&directory.unwrap_or_default().join(folder), runtime.as_deref(), &mut diagnostics)
        }
        Command::Add(addition) => scaffold::add(&root, addition, &mut diagnostics),
    };
    let report = Report { subject: Subject::Drift(Mode::Write), drift: Vec::new(), diagnostics: diagnostics.finish() };
    let code = finish(&report, Format::Text, &root, &mend);
    next_step.map_or(code, |text| exit(0, writeln!(io::stdout(), "{text}")))
}

/// Prints a program's completion script. The library would panic on a closed pipe.
pub fn completions(shell: clap_complete::Shell, mut program: clap::Command) -> io::Result<()> {
    let name = program.get_name().to_owned();
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut program, name, &mut script);
    io::stdout().write_all(&script)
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
    directory.map_or_else(|| command.to_owned(), |path| format!("{command} -C {}", shell_word(&path.to_string_lossy())))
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
