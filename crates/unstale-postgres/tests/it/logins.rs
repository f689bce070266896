//! Against a real PostgreSQL: which certificates are trusted, and where passwords and client keys are found.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use crate::{Variables, parse};

/// The server's URL, and the folder of its certificates.
fn server() -> Option<(String, String)> {
    let found = std::env::var("UNSTALE_TEST_CONNECTIONS").ok().zip(std::env::var("UNSTALE_TEST_CERTIFICATES").ok());
    if found.is_none() {
        assert!(std::env::var_os("UNSTALE_TEST_SERVICES").is_none(), "UNSTALE_TEST_CONNECTIONS is not set");
        eprintln!("skipped: UNSTALE_TEST_CONNECTIONS is not set; .ci/services/connections.sh sets it");
    }
    found
}

/// Whether the connection is encrypted, or why there is none.
async fn is_encrypted(url: &str, variables: Variables<'_>) -> Result<bool, String> {
    let server = parse(url, variables).map_err(|error| error.to_string())?;
    let client = server.connect().await.map_err(|error| error.to_string())?;
    Ok(client.query_one("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", &[]).await.unwrap().get(0))
}

/// Has the server show this certificate, and waits until new connections get it.
async fn show(url: &str, certificate: &str) {
    let plain = parse(&format!("{url}?sslmode=disable"), &[]).unwrap();
    let admin = plain.connect().await.unwrap();
    let file = format!("{certificate}.crt");
    admin.batch_execute(&format!("ALTER SYSTEM SET ssl_cert_file = '{file}'")).await.unwrap();
    admin.batch_execute(&format!("ALTER SYSTEM SET ssl_key_file = '{certificate}.key'")).await.unwrap();
    admin.batch_execute("SELECT pg_reload_conf()").await.unwrap();
    while plain.connect().await.unwrap().query_one("SHOW ssl_cert_file", &[]).await.unwrap().get::<_, &str>(0) != file {
    }
}

fn write(path: &Path, text: &[u8], mode: u32) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, text).unwrap();
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(mode)).unwrap();
}

#[tokio::test]
async fn a_certificate_is_trusted_where_libpq_trusts_it_and_nowhere_else() {
    let Some((url, folder)) = server() else { return };
    // The server's certificate, the root that is given, and whether verify-ca and verify-full pass.
    for (certificate, root, has_chain, has_name) in [
        ("alternative", "root", true, true),
        ("alternative", "impostor", false, false),
        ("misnamed", "root", true, false),
        ("self_signed", "self_signed", true, true),
        ("self_signed", "root", false, false),
        ("common_name", "root", true, true),
        ("wildcard", "root", true, true),
        ("outside", "constrained", true, false),
        ("marked", "root", true, true),
        ("for_clients", "root", false, false),
        ("v1", "root", true, true),
        ("v1", "impostor", false, false),
        ("v1_deep", "root", true, true),
        ("v1_of_leaf", "root", false, false),
        ("v1_expired", "root", false, false),
    ] {
        show(&url, certificate).await;
        let root = format!("{folder}/{root}.crt");
        for version in ["TLSv1.2", "TLSv1.3"] {
            let url = format!("{url}?hostaddr=127.0.0.1&ssl_max_protocol_version={version}");
            for (mode, host, passes) in [
                ("verify-ca", "far.away.test", has_chain),
                ("verify-full", "db.test", has_name),
                ("verify-full", "far.db.test", false),
            ] {
                let variables = [("PGSSLMODE", mode), ("PGSSLROOTCERT", &root)];
                let outcome = is_encrypted(&format!("{url}&host={host}"), &variables).await;
                assert_eq!(outcome.is_ok(), passes, "{certificate}, {root}, {mode}, {host}, {version}: {outcome:?}");
            }
            assert_eq!(is_encrypted(&url, &[("PGSSLMODE", "require")]).await, Ok(true), "{certificate}");
        }
    }
}

#[tokio::test]
async fn each_way_to_log_in_works_and_tls_is_dropped_only_where_that_is_allowed() {
    let Some((url, folder)) = server() else { return };
    let roles = "DROP ROLE IF EXISTS certified, plain, guarded; CREATE ROLE certified LOGIN; CREATE ROLE plain LOGIN;
        CREATE ROLE guarded LOGIN PASSWORD 'a:b'";
    parse(&format!("{url}?sslmode=disable"), &[]).unwrap().connect().await.unwrap().batch_execute(roles).await.unwrap();
    let home = tempfile::tempdir().unwrap();
    let copy = |name: &str| std::fs::read(format!("{folder}/{name}")).unwrap();
    write(&home.path().join(".pgpass"), b"*:*:*:other:wrong\n127.0.0.1:*:postgres:guarded:a\\:b\n", 0o600);
    write(&home.path().join("open"), b"*:*:*:*:a\\:b\n", 0o644);
    write(&home.path().join(".postgresql/postgresql.crt"), &copy("client.crt"), 0o600);
    write(&home.path().join(".postgresql/postgresql.key"), &copy("client.key"), 0o600);
    write(&home.path().join(".postgresql/root.crt"), &copy("impostor.crt"), 0o600);
    let open = format!("user=guarded&passfile={}/open", home.path().display());
    let certified = format!("user=certified&sslcert={folder}/client.crt&sslkey={folder}/client.key");
    let at_home: Variables = &[("HOME", home.path().to_str().unwrap())];
    let cases: &[(&str, Variables, Result<bool, &str>)] = &[
        ("user=guarded", &[("PGPASSWORD", "a:b")], Ok(true)),
        ("user=guarded&password=wrong", &[("PGPASSWORD", "a:b")], Err("password")),
        ("user=guarded", at_home, Ok(true)),
        (&open, &[], Err("chmod 600")),
        (&certified, &[], Ok(true)),
        ("user=certified", at_home, Ok(true)),
        ("user=certified&sslcertmode=disable", at_home, Err("certificate")),
        ("sslmode=require", at_home, Err("certificate")),
        ("user=plain", &[], Ok(false)),
        ("user=plain&sslmode=allow", &[], Ok(false)),
        ("user=plain", &[("PGSSLMODE", "require")], Err("pg_hba.conf")),
        ("user=plain", &[("PGREQUIRESSL", "1")], Err("pg_hba.conf")),
        ("sslmode=disable", &[("PGSSLMODE", "require")], Ok(false)),
        ("sslmode=require&sslnegotiation=direct", &[], Ok(true)),
        ("target_session_attrs=primary", &[], Ok(true)),
        ("target_session_attrs=prefer-standby", &[], Ok(true)),
        ("target_session_attrs=standby", &[], Err("target_session_attrs")),
        ("target_session_attrs=read-write", &[("PGOPTIONS", "-c default_transaction_read_only=on")], Err("target_")),
    ];
    for (query, variables, expected) in cases {
        match (is_encrypted(&format!("{url}?{query}"), variables).await, expected) {
            (Ok(encrypted), Ok(expected)) if encrypted == *expected => {}
            (Err(error), Err(expected)) if error.contains(expected) => {}
            (outcome, _) => panic!("{query}, {variables:?}: {outcome:?}"),
        }
    }
}
