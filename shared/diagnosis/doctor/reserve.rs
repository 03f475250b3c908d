//! Whether the file that reserves disk space for releases really holds any.

use duemq_admin::text::shell_quote;
use duemq_host::storage::FileSystem;
use duemq_store::{OpenMode, Storage};

use super::finding::{DoctorCheck, Finding, Severity};
use crate::localized::localized;
use crate::view::StoreView;

/// A store that has no reserve yet, or that this user cannot read, gives no finding.
pub fn examine(view: &StoreView) -> Option<Finding> {
    let path = view.config.store.reserve();
    if !FileSystem.open(&path, OpenMode::Read).ok()?.is_sparse().ok()? {
        return None;
    }
    let text = localized!(
        "The file system sets no space aside for the reserve, as ZFS does not. Sends stop sooner to leave room for \
         releases, but another program can take that room. Give the store a dataset with a reservation of its own.",
        "文件系统没有为预留文件保留空间（例如 ZFS）。发送会更早停止，为投放留出空间，但其他程序仍可能占用这些空间。\
         请把存储放在设置了 reservation 的独立数据集上。"
    );
    let command = format!("du -h {}", shell_quote(&path.to_string_lossy()));
    Some(DoctorCheck::Disk.finds(Severity::Note, text, command))
}
