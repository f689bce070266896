//! The store behind a real PgBouncer, whose program `UNSTALE_TEST_PGBOUNCER` names.

use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Stdio;

use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};
use unstale_store::{Error, Store};

use crate::rig::Place;

/// Starts PgBouncer on a Unix socket in `folder`, and waits until it listens.
async fn pooler(program: &str, folder: &TempDir, place: &Place, settings: &str) -> Child {
    let server = unstale_postgres::Server::parse(&place.url()).unwrap().name();
    let [host, port, database] = server.split([':', '/']).collect::<Vec<_>>()[..] else { panic!("{server}") };
    let file = folder.path().join("pgbouncer.ini");
    let text = format!(
        "[databases]\npooled = host={host} port={port} dbname={database} user=postgres\n\
         [pgbouncer]\nunix_socket_dir = {}\nlisten_port = 5432\nauth_type = any\n{settings}\n",
        folder.path().display()
    );
    std::fs::write(&file, text).unwrap();
    let mut command = Command::new(program);
    // It will not run as root.
    if folder.path().metadata().unwrap().uid() == 0 {
        std::fs::set_permissions(folder.path(), std::fs::Permissions::from_mode(0o777)).unwrap();
        command.args(["-u", "nobody"]);
    }
    let mut child = command.arg(file).stderr(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    while !log.next_line().await.unwrap().expect("PgBouncer ended").contains("listening on") {}
    tokio::spawn(async move { while let Ok(Some(_)) = log.next_line().await {} });
    child
}

#[tokio::test]
async fn a_pooler_that_shares_sessions_is_refused_untouched_and_one_that_does_not_works() {
    let Ok(program) = std::env::var("UNSTALE_TEST_PGBOUNCER") else {
        assert!(std::env::var_os("UNSTALE_TEST_SERVICES").is_none(), "UNSTALE_TEST_PGBOUNCER is not set");
        return eprintln!("skipped: UNSTALE_TEST_PGBOUNCER names no program");
    };
    let Some(place) = Place::database().await else { return };
    for (settings, works) in [
        ("pool_mode = transaction\ndefault_pool_size = 1", false),
        ("pool_mode = transaction\nserver_round_robin = 1\nmin_pool_size = 3", false),
        ("pool_mode = statement", false),
        ("pool_mode = session", true),
    ] {
        let folder = TempDir::new().unwrap();
        let _pooler = pooler(&program, &folder, &place, settings).await;
        let url = format!("postgres://postgres@/pooled?host={}", folder.path().display());
        match Store::connect(&url).await {
            Ok(store) if works => assert!(store.sources().await.unwrap().is_empty()),
            Err(Error::Address(cause)) if !works => {
                assert!(cause.contains("pool_mode = session"), "{cause}");
                let client = unstale_postgres::connect(&url).await.unwrap();
                let untouched = "DO $$ BEGIN ASSERT current_setting('enable_seqscan') = 'on'; END $$";
                client.batch_execute(untouched).await.unwrap();
            }
            other => panic!("{settings}: {:?}", other.map(drop)),
        }
    }
}
