//! What a URL and the environment mean. Nothing here connects.

use crate::{Variables, parse};

#[test]
fn the_environment_fills_in_what_the_url_leaves_out() {
    let folder = tempfile::tempdir().unwrap();
    let services = "[other]\nport=1\n# A comment.\n[shop]\nhost=listed.test\ndbname=shop\n[last]\nport=2\n";
    std::fs::write(folder.path().join(".pg_service.conf"), services).unwrap();
    let home = ("HOME", folder.path().to_str().unwrap());
    let all: Variables = &[("PGHOST", "env.test"), ("PGPORT", "6000"), ("PGDATABASE", "stock"), home];
    let taken = "gssencmode=disable&client_encoding=utf8&target_session_attrs=primary&passfile=x&keepalives_count=3";
    let cases: &[(&str, Variables, &str)] = &[
        ("postgres://", all, "env.test:6000/stock"),
        ("postgres://app@db.test/shop", all, "db.test:6000/shop"),
        ("postgres://app@db.test:7000/shop", all, "db.test:7000/shop"),
        ("postgres://?service=shop", all, "listed.test:6000/shop"),
        ("postgres://db.test", &[("PGUSER", "app")], "db.test:5432/app"),
        ("postgres://db.test:7000/shop?user=me@corp&password=p@ss", &[], "db.test:7000/shop"),
        ("postgresql+psycopg://app:a%40b@[::1]:7000,db.test/a%20b", &[], "::1:7000/a b"),
        ("postgres://app@%2Frun%2Fdb/shop?dbname=other", &[], "/run/db:5432/other"),
        (&format!("postgres://app@db.test/shop?{taken}"), &[], "db.test:5432/shop"),
    ];
    for (url, variables, name) in cases {
        assert_eq!(parse(url, variables).unwrap().name(), *name, "{url}");
    }
}

#[test]
fn what_is_not_supported_is_refused_by_name_and_no_password_is_shown() {
    let cases: &[(&str, Variables, &str)] = &[
        ("gssencmode=require", &[], "gssencmode"),
        ("", &[("PGGSSENCMODE", "require")], "PGGSSENCMODE"),
        ("", &[("PGSSLMODE", "verify")], "PGSSLMODE"),
        ("", &[("PGREQUIREAUTH", "scram-sha-256")], "PGREQUIREAUTH"),
        ("", &[("PGSSLCERTMODE", "require")], "PGSSLCERTMODE"),
        ("", &[("PGSERVICE", "missing")], "PGSERVICE"),
        ("", &[("PGPORT", "many")], "PGPORT"),
        ("", &[("PGSSLCERT", "missing.crt")], "PGSSLCERT"),
        ("sslmode=verify-full", &[("PGSSLCRL", "revoked.crl")], "PGSSLCRL"),
        ("sslmode=verify-full", &[("PGSSLROOTCERT", "missing.crt")], "PGSSLROOTCERT"),
        ("host=/run/db&requirepeer=postgres", &[], "requirepeer"),
        ("sslnegotiation=direct", &[], "sslnegotiation"),
        ("sslpassword=hunter2", &[], "sslpassword"),
        ("sslmod=require", &[], "sslmod"),
        ("password=a&hunter2=b", &[], "percent-encode"),
    ];
    for (query, variables, name) in cases {
        let error =
            parse(&format!("postgres://app:hunter2@db.test/shop?{query}"), variables).err().unwrap().to_string();
        assert!(error.contains(name) && !error.contains("hunter"), "{error}");
    }
}
