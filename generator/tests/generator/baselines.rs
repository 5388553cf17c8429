//! Where `compat` finds the earlier state.

use std::os::unix::fs::symlink;
use std::process::Command;

use symbolon::Code;

use crate::project::*;

fn git(project: &Project, arguments: &str) {
    let mut git = Command::new("git");
    git.args(["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"])
        .args(arguments.split(' '));
    let output = git.current_dir(project.path("")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

fn commit(project: &Project) {
    git(project, "add --all");
    git(project, "commit --quiet --allow-empty --message=step");
}

/// A repository whose first commit is empty, and whose second has the classroom in `deep/café`.
fn repository_with_project() -> Project {
    let repository = Project::empty();
    git(&repository, "init --quiet");
    commit(&repository);
    let classroom = Project::classroom();
    for path in Project::inputs() {
        repository.write(&format!("deep/café/{path}"), classroom.read(&path));
    }
    commit(&repository);
    repository
}

fn verdict(repository: &Project, folder: &str, against: &str) -> (u8, Vec<Code>) {
    let report = symbolon::compat(&repository.path(folder), against);
    (report.exit_code(), report.diagnostics.iter().map(|each| each.code).collect())
}

#[test]
fn a_commit_is_read_from_a_sub_folder_and_regenerating_clears_nothing() {
    let repository = repository_with_project();
    assert_eq!(verdict(&repository, "deep/café", "HEAD"), (0, vec![]));
    repository.replace(&format!("deep/café/{REQUESTS}"), "bool retired", "bool gone");
    assert!(repository.run(&["-C", "deep/café", "gen"]).status.success());
    assert_eq!(verdict(&repository, "deep/café", "HEAD"), (1, vec![Code::FieldRenamed]));
    assert_eq!(verdict(&repository, "deep/café", "HEAD~1"), (0, vec![Code::EmptyBaseline]));
    for nonsense in ["nowhere", "--all", "", "HEAD:deep"] {
        assert_eq!(verdict(&repository, "deep/café", nonsense), (2, vec![Code::UnusableBaseline]), "{nonsense}");
    }
    assert_eq!(verdict(&Project::classroom(), "", "main"), (2, vec![Code::UnusableBaseline]));
}

#[test]
fn a_shallow_clone_is_explained() {
    let repository = repository_with_project();
    git(&repository, &format!("clone --quiet --depth=1 file://{} clone", repository.path("").display()));
    let report = symbolon::compat(&repository.path("clone/deep/café"), "HEAD~1");
    assert!(
        report.exit_code() == 2
            && report.diagnostics[0].message.contains("shallow")
            && report.diagnostics[0].help.contains("fetch-depth")
    );
}

#[test]
fn links_are_followed_as_they_were_and_ignored_imports_come_from_the_disk() {
    let repository = repository_with_project();
    let at = |path: &str| format!("deep/café/{path}");
    git(&repository, "mv deep/café/contracts protos");
    symlink("../../protos", repository.path(&at("contracts"))).unwrap();
    repository.write(".gitignore", "vendor/\n").replace(
        &at(CATALOGUE),
        "{",
        r#"{"include": ["contracts", "../vendor"],"#,
    );
    std::fs::create_dir(repository.path("deep/vendor")).unwrap();
    std::fs::rename(repository.path("protos/common"), repository.path("deep/vendor/common")).unwrap();
    commit(&repository);
    repository.replace(&at(REQUESTS), "bool retired", "bool gone");
    assert_eq!(verdict(&repository, "deep/café", "HEAD"), (1, vec![Code::FieldRenamed]));

    // An owner's own files would be compared with themselves.
    std::fs::rename(repository.path("protos/catalog"), repository.path("deep/vendor/catalog")).unwrap();
    commit(&repository);
    assert_eq!(verdict(&repository, "deep/café", "HEAD"), (2, vec![Code::UnusableBaseline]));
}

#[test]
fn an_invalid_baseline_is_named_as_such() {
    let old = Project::classroom();
    let report = Project::classroom().compat(old.replace(REQUESTS, "bool", "boolean"));
    assert!(report.exit_code() == 2 && report.diagnostics[0].message.starts_with("in the baseline: "));
}

#[test]
fn a_submodule_is_read_as_the_baseline_pins_it() {
    let repository = repository_with_project();
    let shared = "deep/café/contracts/money";
    let inside = |arguments: &str| git(&repository, &format!("-C {shared} {arguments}"));
    let publish = |ty: &str| {
        repository
            .write(&format!("{shared}/money.proto"), format!("syntax = 'proto3'; message Money {{ {ty} units = 1; }}"));
        ["init --quiet", "add --all", "commit --quiet --message=step"].into_iter().for_each(inside);
    };
    publish("int64");
    let requests = format!("deep/café/{REQUESTS}");
    repository.replace(&requests, "package catalog.v1;", "package catalog.v1; import 'money/money.proto';");
    commit(repository.replace(&requests, "retired = 5;", "retired = 5; Money price = 6;"));
    assert_eq!(verdict(&repository, "deep/café", "HEAD"), (0, vec![]));
    publish("string");
    assert_eq!(verdict(&repository, "deep/café", "HEAD"), (1, vec![Code::FieldTypeChanged]));
}
