//! What `serve` tells an operator: its metrics and its log.

use crate::rig::{Index, NO_VECTORS, Site};

#[test]
fn metrics_keep_their_type_lines_and_whole_numbers() {
    let site = Site::manual(2);
    let index = Index::of(&site, "");
    index.sync(0);
    let (_, metrics) = index.serve().call("GET /metrics", "", "");
    for line in [
        "content-type: text/plain; version=0.0.4; charset=utf-8",
        "# TYPE unstale_checks_total counter",
        "# TYPE unstale_sink_up gauge",
        "# TYPE unstale_requests_total counter",
        "# TYPE unstale_search_duration_seconds histogram",
        "unstale_pages{source=\"docs\"} 3",
        "unstale_health 0",
    ] {
        assert!(metrics.lines().any(|written| written == line), "{line}\n{metrics}");
    }
    assert!(metrics.contains("\nunstale_checks_total{source=\"docs\"} "), "{metrics}");
}

#[test]
fn refusals_are_logged_with_their_cause_and_no_secret_and_a_flood_is_cut() {
    let index = Index::new(&format!("{NO_VECTORS}[server]\ntoken = 'opensesame'"));
    let daemon = index.serve();
    let token = "Authorization: Bearer opensesame";
    for _ in 0..30 {
        daemon.call("GET /v1/status?key=hunter2", "Authorization: Bearer hunter2", "");
        daemon.call("POST /mcp", token, r#"{"id": 1, "method": "nothing"}"#);
    }
    daemon.call("GET /v1/search?q=a&max_age=hunter2", token, "");
    daemon.call("GET /v1/show?url=https://a.example/?key=hunter2", token, "");
    daemon.call("GET /opensesame", token, "");
    daemon.call("POST /mcp", "Origin: https://other.example", "");
    let log = daemon.log_until("Origin");
    assert_eq!(log.iter().filter(|line| line.contains("the token is wrong")).count(), 10, "{log:#?}");
    assert_eq!(log.len(), 14, "{log:#?}");
    assert!(log[10].contains("GET /v1/search") && log[10].contains("not a duration"), "{log:#?}");
    assert!(!log.iter().any(|line| line.contains("hunter2") || line.contains("opensesame")), "{log:#?}");
}
