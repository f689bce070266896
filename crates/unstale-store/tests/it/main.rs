//! The store's one suite. Each test runs on SQLite, and on the PostgreSQL server in `UNSTALE_TEST_POSTGRES`.

/// Runs each `async fn(&Rig)` on a new store of each kind.
macro_rules! on_each_store {
    ($($name:ident),* $(,)?) => {$(
        mod $name {
            use crate::rig::Rig;

            #[tokio::test]
            async fn sqlite() {
                super::$name(&Rig::sqlite().await).await;
            }

            #[tokio::test]
            async fn postgres() {
                if let Some(rig) = Rig::postgres().await {
                    super::$name(&rig).await;
                }
            }
        }
    )*};
}

mod commits;
mod concurrency;
mod duplicate_groups;
mod folding;
mod history;
mod leases;
mod matches;
mod moving;
mod opening;
mod outages;
mod poolers;
mod ranking;
mod released;
mod requests;
mod rig;
mod search;
mod shortcuts;
mod upkeep;
mod vectors;
