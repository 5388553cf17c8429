//! One commit's files, through the `git` program and with no checkout.
//!
//! What git does not keep, such as an ignored folder of vendored imports, is read from the disk.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::Mutex;

use super::protos_on_disk;
use crate::diagnostics::{Code, Diagnostic, MAX_BYTES, read_bounded};

const MAX_LINKS: usize = 16;

pub(crate) struct Commit {
    repository: PathBuf,
    /// The project's place in the repository.
    prefix: PathBuf,
    /// By path from the repository's root. A folder's descendants follow it directly.
    entries: BTreeMap<PathBuf, Entry>,
    /// Ignored today, and absent from the commit.
    ignored: Vec<PathBuf>,
    objects: Mutex<(Child, BufReader<ChildStdout>)>,
}

enum Entry {
    File(String),
    Link(String),
    Folder,
    Submodule(String),
}

enum Place<'a> {
    Kept(PathBuf, &'a Entry),
    OnDisk(PathBuf),
    Nowhere,
}

fn git(project: &Path) -> Command {
    let mut command = Command::new("git");
    command.arg("-C").arg(project).stdin(Stdio::null());
    command
}

fn unusable(message: String) -> Diagnostic {
    Diagnostic::new(Code::UnusableBaseline, message)
}

fn ask(project: &Path, arguments: &[&str]) -> Result<String, Diagnostic> {
    let output = git(project).args(arguments).output().map_err(|error| unusable(format!("cannot run git: {error}")))?;
    let text = |bytes| String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(unusable(format!("git says: {}", text(&output.stderr))))
    }
}

impl Commit {
    pub(crate) fn open(project: &Path, reference: &str) -> Result<Self, Diagnostic> {
        let facts = ask(project, &["rev-parse", "--is-shallow-repository", "--show-toplevel", "--show-prefix"]);
        let facts = facts.map_err(|error| {
            unusable(format!("`{reference}` is no folder with a catalogue.json, and {}", error.message))
        })?;
        let [is_shallow, repository, prefix] = std::array::from_fn(|line| facts.lines().nth(line).unwrap_or_default());
        let commit =
            ask(project, &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{reference}^{{commit}}")]);
        let commit = commit.map_err(|_| match is_shallow {
            "true" => unusable(format!("this clone is shallow, and does not have `{reference}`"))
                .help("run `git fetch --depth=1 origin BRANCH` and compare with FETCH_HEAD, or check out with `fetch-depth: 0`"),
            _ => unusable(format!("`{reference}` is neither a commit nor a folder with a catalogue.json")),
        })?;

        let listing = ask(project, &["ls-tree", "-r", "-t", "-z", "--full-tree", &commit])?;
        let entries = listing.split('\0').filter_map(|line| {
            let (facts, path) = line.split_once('\t')?;
            let id = facts.rsplit(' ').next()?.to_owned();
            let entry = match facts.split(' ').next()? {
                "040000" => Entry::Folder,
                "120000" => Entry::Link(id),
                "160000" => Entry::Submodule(id),
                _ => Entry::File(id),
            };
            Some((PathBuf::from(path), entry))
        });
        let ignored = ask(
            Path::new(repository),
            &["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"],
        )?;
        let reader = git(project).args(["cat-file", "--batch"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut reader = reader.map_err(|error| unusable(format!("cannot run git: {error}")))?;
        let answers =
            reader.stdout.take().map(BufReader::new).ok_or_else(|| unusable("cannot read from git".to_owned()))?;
        Ok(Self {
            repository: repository.into(),
            prefix: prefix.into(),
            entries: entries.chain([(PathBuf::new(), Entry::Folder)]).collect(),
            ignored: ignored.split_terminator('\0').map(PathBuf::from).collect(),
            objects: Mutex::new((reader, answers)),
        })
    }

    /// `None` for one past the limit.
    fn object(&self, id: &str) -> io::Result<Option<Vec<u8>>> {
        let (git, answers) = &mut *self.objects.lock().map_err(|_| io::Error::other("git has failed"))?;
        git.stdin.as_mut().ok_or(io::ErrorKind::BrokenPipe)?.write_all(format!("{id}\n").as_bytes())?;
        let mut head = String::new();
        answers.read_line(&mut head)?;
        let size: u64 = head
            .trim_end()
            .rsplit(' ')
            .next()
            .and_then(|size| size.parse().ok())
            .ok_or_else(|| io::Error::other("git does not have it"))?;
        // A line end follows the content.
        if size > MAX_BYTES {
            return io::copy(&mut answers.take(size + 1), &mut io::sink()).map(|_| None);
        }
        let mut content = vec![0; size as usize + 1];
        answers.read_exact(&mut content)?;
        content.pop();
        Ok(Some(content))
    }

    fn locate(&self, path: &str) -> Place<'_> {
        self.follow(&self.prefix.join(path), MAX_LINKS)
    }

    /// Resolves a path from the repository's root as the file system would have at this commit.
    fn follow(&self, path: &Path, links: usize) -> Place<'_> {
        let path = path.strip_prefix(&self.repository).unwrap_or(path);
        let mut here = PathBuf::new();
        let mut steps = path.components();
        while let Some(step) = steps.next() {
            match step {
                Component::Normal(name) => here.push(name),
                Component::CurDir => {}
                Component::ParentDir if here.pop() => {}
                Component::ParentDir => return Place::OnDisk(self.repository.join("..").join(steps.as_path())),
                Component::RootDir | Component::Prefix(_) => return Place::OnDisk(path.to_owned()),
            }
            let rest = |from: &Path| PathBuf::from_iter(from.components().chain(steps.clone()));
            match self.entries.get(&here) {
                Some(Entry::Link(id)) if links > 0 => {
                    let target = self.object(id).ok().flatten().unwrap_or_default();
                    return self.follow(&rest(&here.with_file_name(&*String::from_utf8_lossy(&target))), links - 1);
                }
                Some(Entry::Submodule(_)) => return Place::OnDisk(rest(&self.repository.join(&here))),
                None if self.ignored.iter().any(|ignored| rest(&here).starts_with(ignored)) => {
                    return Place::OnDisk(rest(&self.repository.join(&here)));
                }
                None | Some(Entry::Link(_)) => return Place::Nowhere,
                Some(_) => {}
            }
        }
        self.entries.get(&here).map_or(Place::Nowhere, |entry| Place::Kept(here, entry))
    }

    pub(super) fn read(&self, path: &str) -> io::Result<Option<Vec<u8>>> {
        match self.locate(path) {
            Place::Kept(_, Entry::File(id)) => self.object(id),
            Place::OnDisk(path) => self.pinned(&path).unwrap_or_else(|| read_bounded(&path)),
            _ => Err(io::ErrorKind::NotFound.into()),
        }
    }

    /// A file of a submodule, as this commit pins it.
    fn pinned(&self, path: &Path) -> Option<io::Result<Option<Vec<u8>>>> {
        path.strip_prefix(&self.repository).ok()?.ancestors().find_map(|folder| {
            let Entry::Submodule(id) = self.entries.get(folder)? else { return None };
            let folder = self.repository.join(folder);
            let object = format!("{id}:{}", path.strip_prefix(&folder).ok()?.display());
            let text = ask(&folder, &["cat-file", "blob", &object]).map_err(|error| io::Error::other(error.message));
            Some(text.map(|text| (text.len() as u64 <= MAX_BYTES).then(|| text.into_bytes())))
        })
    }

    pub(super) fn has(&self, path: &str) -> bool {
        match self.locate(path) {
            Place::OnDisk(path) => path.exists(),
            place => matches!(place, Place::Kept(..)),
        }
    }

    pub(super) fn is_folder(&self, path: &str) -> bool {
        match self.locate(path) {
            Place::OnDisk(path) => path.is_dir(),
            place => matches!(place, Place::Kept(_, Entry::Folder)),
        }
    }

    pub(super) fn borrows(&self, path: &str) -> bool {
        matches!(self.locate(path), Place::OnDisk(_))
    }

    pub(super) fn protos(&self, folder: &str, depth: usize) -> Vec<Result<String, String>> {
        self.protos_at(self.locate(folder), depth, 4)
    }

    fn protos_at(&self, place: Place<'_>, depth: usize, links: usize) -> Vec<Result<String, String>> {
        let folder = match place {
            Place::Kept(folder, Entry::Folder) => folder,
            Place::OnDisk(folder) => return protos_on_disk(&folder, depth),
            _ => return Vec::new(),
        };
        let mut found = Vec::new();
        for (path, entry) in
            self.entries.range(folder.clone()..).skip(1).take_while(|(path, _)| path.starts_with(&folder))
        {
            let name = path.strip_prefix(&folder).unwrap_or(path).to_string_lossy();
            let Some(left) = depth.checked_sub(name.split('/').count()) else { continue };
            match entry {
                _ if name.starts_with('.') || name.contains("/.") => {}
                Entry::File(_) | Entry::Link(_) if name.ends_with(".proto") => found.push(Ok(name.into_owned())),
                Entry::Link(_) | Entry::Submodule(_) if links > 0 => {
                    let below = self.protos_at(self.follow(path, MAX_LINKS), left, links - 1);
                    found.extend(below.into_iter().map(|each| each.map(|file| format!("{name}/{file}"))));
                }
                _ => {}
            }
        }
        found
    }
}

impl Drop for Commit {
    fn drop(&mut self) {
        // Waiting closes its input, which ends it.
        let _ = self.objects.get_mut().map(|(git, _)| git.wait());
    }
}
