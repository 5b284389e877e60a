//! Where the tools are looked for.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::{Error, install};

/// The folders of a toolkit that hold programs or libraries, on any system.
const TOOLKIT_FOLDERS: &[&[&str]] =
    &[&["bin"], &["lib64"], &["lib"], &["bin", "x64"], &["bin", "x86_64"]];

/// The first file under the toolkit at `root` that has one of `names`.
pub(crate) fn in_toolkit(root: &Path, names: &[String]) -> Option<PathBuf> {
    let folder = |parts: &&[&str]| root.join(parts.iter().collect::<PathBuf>());
    TOOLKIT_FOLDERS.iter().map(folder).find_map(|folder| in_folder(&folder, names))
}

fn in_folder(folder: &Path, names: &[String]) -> Option<PathBuf> {
    names.iter().map(|name| folder.join(name)).find(|file| file.is_file())
}

/// The file name of the program `tool` on this system.
pub(crate) fn program_name(tool: &str) -> String {
    format!("{tool}{}", env::consts::EXE_SUFFIX)
}

/// The places to look in.
pub(crate) struct Search {
    cached: Option<PathBuf>,
    cuda_path: Option<PathBuf>,
    path: Option<OsString>,
}

impl Search {
    pub(crate) fn from_environment() -> Self {
        Self {
            cached: install::cache_folder().map(|cache| install::toolkit_root(&cache)),
            cuda_path: variable("CUDA_PATH").map(PathBuf::from),
            path: variable("PATH"),
        }
    }

    /// The first file with one of `names` that `open` takes.
    pub(crate) fn find<T>(
        &self,
        tool: &'static str,
        names: &[String],
        mut open: impl FnMut(&Path) -> Result<T, String>,
    ) -> Result<T, Error> {
        let mut tried = Vec::new();
        let mut attempt = |place: String, file: Option<PathBuf>| {
            match file.map(|file| (open(&file), file)) {
                Some((Ok(opened), _)) => return Some(opened),
                Some((Err(reason), file)) => tried.push(format!("{}: {reason}", file.display())),
                None => tried.push(place),
            }
            None
        };
        let mut toolkits =
            [("the cache", &self.cached), ("CUDA_PATH", &self.cuda_path)].into_iter();
        let found = toolkits.find_map(|(place, root)| match root {
            Some(root) => attempt(format!("{place}, {}", root.display()), in_toolkit(root, names)),
            None => attempt(format!("{place}, which is not set"), None),
        });
        let found = found.or_else(|| match &self.path {
            Some(path) => {
                env::split_paths(path).filter(|folder| folder.is_absolute()).find_map(|folder| {
                    let file = in_folder(&folder, names).or_else(|| beside_ptxas(&folder, names));
                    attempt(format!("PATH, {}", folder.display()), file)
                })
            }
            None => attempt("PATH, which is not set".to_owned(), None),
        });
        found.ok_or(Error::NotFound { tool, tried })
    }
}

/// A folder that holds ptxas is a toolkit's `bin`, and the toolkit's libraries are near it.
fn beside_ptxas(folder: &Path, names: &[String]) -> Option<PathBuf> {
    in_folder(folder, &[program_name("ptxas")])?;
    in_toolkit(folder.parent()?, names)
}

/// An environment variable, unless it is missing or empty.
pub(crate) fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    fn three_toolkits(folder: &Path) -> Search {
        for toolkit in ["cache", "cuda", "other"] {
            fs::create_dir_all(folder.join(toolkit).join("bin")).unwrap();
            fs::write(folder.join(toolkit).join("bin").join(program_name("ptxas")), toolkit)
                .unwrap();
        }
        Search {
            cached: Some(folder.join("cache")),
            cuda_path: Some(folder.join("cuda")),
            path: env::join_paths([folder.join("empty"), folder.join("other").join("bin")]).ok(),
        }
    }

    #[test]
    fn goes_on_past_broken_copies_in_order_and_lists_them() {
        let folder = tempfile::tempdir().unwrap();
        let mut seen = Vec::new();
        let refuse = |file: &Path| {
            seen.push(fs::read_to_string(file).unwrap());
            Err::<(), _>("is broken".to_owned())
        };
        let search = three_toolkits(folder.path());
        let message = search.find("ptxas", &[program_name("ptxas")], refuse).unwrap_err();
        assert_eq!(seen, ["cache", "cuda", "other"]);
        assert_eq!(message.to_string().matches("is broken").count(), 3);
        assert!(message.to_string().contains(&*folder.path().join("empty").to_string_lossy()));
    }

    #[test]
    fn finds_the_libraries_of_a_toolkit_on_the_path() {
        let folder = tempfile::tempdir().unwrap();
        let search = three_toolkits(folder.path());
        let library = folder.path().join("other").join("lib64").join("library");
        fs::create_dir(library.parent().unwrap()).unwrap();
        fs::write(&library, "").unwrap();
        let found = search.find("library", &["library".to_owned()], |file| Ok(file.to_owned()));
        assert_eq!(found.unwrap(), library);
    }

    #[test]
    fn says_which_variables_are_not_set() {
        let search = Search { cached: None, cuda_path: None, path: None };
        let message = search.find("ptxas", &[], |_| Ok(())).unwrap_err().to_string();
        assert!(message.contains("CUDA_PATH, which is not set"), "{message}");
    }
}
