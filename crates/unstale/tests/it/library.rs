//! The public library, through its example.

#[path = "../../examples/watch.rs"]
mod example;

use crate::rig::{Index, NO_VECTORS, Site, prose};

#[test]
fn the_example_follows_a_price() {
    let (site, folder, runtime) = (Site::manual(2), Index::new(NO_VECTORS), tokio::runtime::Runtime::new().unwrap());
    let (path, url) = (folder.0.path().to_str().unwrap(), site.url("/docs/"));
    for (price, summary) in [("$49", "3 added, 0 changed, 0 removed"), ("$75", "0 added, 1 changed, 0 removed")] {
        site.page("/docs/0", &format!("The team plan costs {price}. {}", prose(0)));
        let lines = runtime.block_on(example::watch(path, &url, "team plan")).unwrap();
        assert!(lines[0] == summary && lines[1].contains(price) && lines[1].contains("stale: false"), "{lines:?}");
    }
    // A caller must be able to spawn these.
    let index = runtime.block_on(unstale::Index::open(path)).unwrap();
    let spawned = runtime
        .spawn(async move { (index.sync().await.unwrap().unchanged, index.search("").await.unwrap_err().kind()) });
    assert_eq!(runtime.block_on(spawned).unwrap(), (3, unstale::ErrorKind::Usage));
}
