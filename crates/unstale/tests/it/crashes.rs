//! Ctrl-C, a full disk and a rival sync leave a sound store, and the next run goes on. `random` covers `kill -9`.

use std::os::unix::process::CommandExt;
use std::sync::{Arc, Mutex};

use crate::rig::{Index, Process, Site, until};

fn assert_resumes(index: &Index, pages: usize) {
    index.run(&["verify"], &[0]);
    index.sync(0);
    assert_eq!((index.texts().len(), index.lines(&["changes"]).len()), (pages, pages));
}

#[test]
fn ctrl_c_keeps_what_was_committed() {
    let site = Site::manual(30);
    let index = Index::of(&site, "[fetch]\nrequests_per_second = 1000");
    let gate = Arc::new(Mutex::new(()));
    let (shut, ahead) = (gate.lock().unwrap(), gate.clone());
    site.intercept(move |request| {
        drop((request.path == "/docs/29").then(|| ahead.lock()));
        None
    });
    let sync = Process(index.command(&["sync"]).spawn().unwrap());
    until("some pages are committed", || index.texts().len() > 5);
    assert_eq!(sync.stop(libc::SIGINT), Some(130));
    assert!(index.texts().len() > 5);
    drop(shut);
    assert_resumes(&index, 31);
}

#[test]
fn a_disk_that_takes_no_more_is_named_and_costs_only_work() {
    let site = Site::manual(300);
    let index = Index::of(&site, "");
    index.run(&["status"], &[0]);
    let mut sync = index.command(&["sync"]);
    let limit = || {
        let size = libc::rlimit { rlim_cur: 600_000, rlim_max: 600_000 };
        // SAFETY: both calls are safe between fork and exec, and `size` outlives them.
        unsafe { (libc::signal(libc::SIGXFSZ, libc::SIG_IGN), libc::setrlimit(libc::RLIMIT_FSIZE, &size)) };
        Ok(())
    };
    // SAFETY: the closure allocates nothing and takes no lock.
    let done = unsafe { sync.pre_exec(limit) }.output().unwrap();
    let said = String::from_utf8_lossy(&done.stderr);
    assert!(done.status.code() == Some(1) && said.contains("Nothing was lost"), "{said}");
    assert_resumes(&index, 301);
}

#[test]
fn syncs_at_once_log_each_change_once() {
    let site = Site::manual(40);
    let index = Index::of(&site, "");
    let syncs = [(); 3].map(|()| index.command(&["sync"]).spawn().unwrap());
    assert!(syncs.map(|sync| sync.wait_with_output().unwrap().status).iter().all(|status| status.success()));
    assert_resumes(&index, 41);
}
