//! Makes a file that only its owner can read, and whose name survives a power cut. Unix and Windows differ in both.

use std::fs::File;
use std::io;
use std::path::Path;

#[cfg(unix)]
pub use unix::{create, is_in_use, sync_name};
#[cfg(windows)]
pub use windows::{create, is_in_use, sync_name};

#[cfg(unix)]
mod unix {
    use std::os::unix::fs::OpenOptionsExt;

    use super::{File, Path, io};

    /// Makes a new file with mode 0600, open for reading and writing.
    pub fn create(path: &Path) -> io::Result<File> {
        File::options().read(true).write(true).create_new(true).mode(0o600).open(path)
    }

    /// Returns once the name that a file was just given is on disk.
    pub fn sync_name(_file: &File, folder: &Path) -> io::Result<()> {
        File::open(folder)?.sync_all()
    }

    /// Whether a file could not be opened because its maker still has it open. Here that is no obstacle.
    pub fn is_in_use(_error: &io::Error) -> bool {
        false
    }
}

#[cfg(windows)]
mod windows {
    use std::os::windows::fs::OpenOptionsExt;

    use windows_permissions::constants::{AccessRights, SeObjectType, SecurityInformation};
    use windows_permissions::{LocalBox, SecurityDescriptor, utilities, wrappers};

    use super::{File, Path, io};

    const FILE_SHARE_DELETE: u32 = 4;
    const ERROR_SHARING_VIOLATION: i32 = 32;

    /// Makes a new file, open for reading and writing, whose access list names only this user and inherits nothing.
    ///
    /// It starts with its folder's list. But while it is open it can only be renamed or removed, so nobody gets to
    /// open it before the list is replaced.
    pub fn create(path: &Path) -> io::Result<File> {
        let list: LocalBox<SecurityDescriptor> =
            format!("D:P(A;;FA;;;{})", utilities::current_process_sid()?).parse()?;
        let access = AccessRights::GenericRead | AccessRights::GenericWrite | AccessRights::WriteDac;
        let mut options = File::options();
        options.write(true).create_new(true).access_mode(access.bits()).share_mode(FILE_SHARE_DELETE);
        let mut file = options.open(path)?;
        let parts = SecurityInformation::Dacl | SecurityInformation::ProtectedDacl;
        wrappers::SetSecurityInfo(&mut file, SeObjectType::SE_FILE_OBJECT, parts, None, None, list.dacl(), None)
            .inspect_err(|_| drop(std::fs::remove_file(path)))?;
        Ok(file)
    }

    /// Returns once the name that a file was just given is on disk. Flushing a file also flushes its metadata.
    pub fn sync_name(file: &File, _folder: &Path) -> io::Result<()> {
        file.sync_all()
    }

    /// Whether a file could not be opened because its maker still has it open.
    pub fn is_in_use(error: &io::Error) -> bool {
        error.raw_os_error() == Some(ERROR_SHARING_VIOLATION)
    }
}
