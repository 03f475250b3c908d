//! The directories of a disk, each with the names that readers see and those that the disk holds.

use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::{Arc, Mutex};

use fastrand::Rng;

use super::file::{File, FileImage};
use super::lock;

pub type FileRef = Arc<Mutex<File>>;

/// What a name in a directory leads to.
#[derive(Clone)]
pub enum Node {
    File(FileRef),
    /// A place in [`Tree::directories`].
    Directory(usize),
}

/// A change of a directory that a power cut keeps or loses whole. A rename has both parts.
struct NameChange {
    removed: Option<String>,
    added: Option<(String, Node)>,
}

impl NameChange {
    fn apply(&self, names: &mut BTreeMap<String, Node>) {
        if let Some(name) = &self.removed {
            names.remove(name);
        }
        if let Some((name, node)) = &self.added {
            names.insert(name.clone(), node.clone());
        }
    }
}

#[derive(Default)]
struct Directory {
    visible: BTreeMap<String, Node>,
    durable: BTreeMap<String, Node>,
    unsynced: Vec<NameChange>,
}

impl Directory {
    fn change(&mut self, change: NameChange) {
        change.apply(&mut self.visible);
        self.unsynced.push(change);
    }

    /// The names that the disk holds after a power cut: the first few changes, or any of them.
    fn lose_power(&mut self, rng: &mut Rng) -> BTreeMap<String, Node> {
        let mut names = self.durable.clone();
        let is_in_order = rng.bool();
        let kept_in_order = rng.usize(..=self.unsynced.len());
        for (number, change) in self.unsynced.iter().enumerate() {
            let is_kept = if is_in_order { number < kept_in_order } else { rng.bool() };
            if is_kept {
                change.apply(&mut names);
            }
        }
        names
    }
}

/// All that a disk holds at one moment, by path. A directory has no image.
pub type DiskImage = BTreeMap<String, Option<FileImage>>;

pub struct Tree {
    /// The root is first.
    directories: Vec<Directory>,
    files_created: u64,
    /// The disk space that the files with a name take.
    pub used: usize,
}

const ROOT: usize = 0;

impl Tree {
    /// A tree that is whole on the disk.
    pub fn from_image(image: DiskImage) -> Tree {
        let mut tree = Tree { directories: vec![Directory::default()], files_created: 0, used: 0 };
        for (path, content) in image {
            let created = match content {
                Some(content) => tree.create_file(Path::new(&path), content).map(drop),
                None => tree.create_directory(Path::new(&path)),
            };
            created.expect("a directory sorts before what is in it");
        }
        for directory in &mut tree.directories {
            directory.durable = directory.visible.clone();
            directory.unsynced.clear();
        }
        tree
    }

    /// What readers see.
    pub fn visible_image(&self) -> DiskImage {
        let content = |node: Node| match node {
            Node::File(file) => Some(lock(&file).visible()),
            Node::Directory(_) => None,
        };
        self.nodes_under(ROOT, "").into_iter().map(|(path, node)| (path, content(node))).collect()
    }

    /// Every file that has a name, with its path.
    pub fn files(&self) -> Vec<(String, FileRef)> {
        let file = |(path, node)| match node {
            Node::File(file) => Some((path, file)),
            Node::Directory(_) => None,
        };
        self.nodes_under(ROOT, "").into_iter().filter_map(file).collect()
    }

    /// What the disk holds after a power cut.
    pub fn lose_power(mut self, rng: &mut Rng, sector_len: usize) -> DiskImage {
        for directory in &mut self.directories {
            directory.visible = directory.lose_power(rng);
        }
        let mut content = |node: Node| match node {
            Node::File(file) => Some(lock(&file).lose_power(rng, sector_len)),
            Node::Directory(_) => None,
        };
        self.nodes_under(ROOT, "").into_iter().map(|(path, node)| (path, content(node))).collect()
    }

    pub fn find(&self, path: &Path) -> io::Result<&Node> {
        let (directory, name) = self.locate(path)?;
        self.directories[directory].visible.get(name).ok_or_else(|| ErrorKind::NotFound.into())
    }

    pub fn list(&self, path: &Path) -> io::Result<Vec<String>> {
        Ok(self.directories[self.directory_at(text_of(path))?].visible.keys().cloned().collect())
    }

    pub fn create_file(&mut self, path: &Path, content: FileImage) -> io::Result<FileRef> {
        let (directory, name) = self.locate(path)?;
        self.files_created += 1;
        self.used += content.len;
        let file = Arc::new(Mutex::new(File::new(self.files_created, content)));
        let added = Some((name.to_owned(), Node::File(file.clone())));
        self.directories[directory].change(NameChange { removed: None, added });
        Ok(file)
    }

    /// Creates a directory and its missing parents.
    pub fn create_directory(&mut self, path: &Path) -> io::Result<()> {
        let mut parent = ROOT;
        for name in names_in(text_of(path)) {
            parent = match self.directories[parent].visible.get(name) {
                Some(Node::Directory(existing)) => *existing,
                Some(Node::File(_)) => return Err(ErrorKind::NotADirectory.into()),
                None => {
                    let created = self.directories.len();
                    self.directories.push(Directory::default());
                    let added = Some((name.to_owned(), Node::Directory(created)));
                    self.directories[parent].change(NameChange { removed: None, added });
                    created
                }
            };
        }
        Ok(())
    }

    pub fn rename(&mut self, from: &Path, to: &Path) -> io::Result<()> {
        let node = self.find(from)?.clone();
        let (source, old_name) = self.locate(from)?;
        let (target, new_name) = self.locate(to)?;
        if let Ok(replaced) = self.find(to).cloned() {
            self.free(&replaced);
        }
        let removed = Some(old_name.to_owned());
        let added = Some((new_name.to_owned(), node));
        if source == target {
            self.directories[source].change(NameChange { removed, added });
        } else {
            self.directories[source].change(NameChange { removed, added: None });
            self.directories[target].change(NameChange { removed: None, added });
        }
        Ok(())
    }

    /// Removes a file, or a directory with all that is in it.
    pub fn remove(&mut self, path: &Path) -> io::Result<()> {
        let node = self.find(path)?.clone();
        self.free(&node);
        let (directory, name) = self.locate(path)?;
        self.directories[directory].change(NameChange { removed: Some(name.to_owned()), added: None });
        Ok(())
    }

    pub fn sync_directory(&mut self, path: &Path) -> io::Result<()> {
        let directory = self.directory_at(text_of(path))?;
        let Directory { durable, unsynced, .. } = &mut self.directories[directory];
        for change in unsynced.drain(..) {
            change.apply(durable);
        }
        Ok(())
    }

    /// Gives back the space of a node that loses its name.
    fn free(&mut self, node: &Node) {
        match node {
            Node::File(file) => {
                let mut file = lock(file);
                file.is_removed = true;
                self.used -= std::mem::take(&mut file.allocated);
            }
            Node::Directory(directory) => {
                for child in self.directories[*directory].visible.clone().values() {
                    self.free(child);
                }
            }
        }
    }

    /// The directory that holds `path`, and its last name.
    fn locate<'a>(&self, path: &'a Path) -> io::Result<(usize, &'a str)> {
        let (parent, name) = text_of(path).rsplit_once('/').ok_or(ErrorKind::NotFound)?;
        Ok((self.directory_at(parent)?, name))
    }

    fn directory_at(&self, path: &str) -> io::Result<usize> {
        let mut directory = ROOT;
        for name in names_in(path) {
            directory = match self.directories[directory].visible.get(name) {
                Some(Node::Directory(child)) => *child,
                Some(Node::File(_)) => return Err(ErrorKind::NotADirectory.into()),
                None => return Err(ErrorKind::NotFound.into()),
            };
        }
        Ok(directory)
    }

    fn nodes_under(&self, directory: usize, path: &str) -> Vec<(String, Node)> {
        let mut nodes = Vec::new();
        for (name, node) in &self.directories[directory].visible {
            let path = [path, name].join("/");
            if let Node::Directory(child) = node {
                nodes.append(&mut self.nodes_under(*child, &path));
            }
            nodes.push((path, node.clone()));
        }
        nodes
    }
}

fn text_of(path: &Path) -> &str {
    path.to_str().expect("the store's paths are text")
}

fn names_in(path: &str) -> impl Iterator<Item = &str> {
    path.split('/').filter(|name| !name.is_empty())
}
