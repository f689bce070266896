rule_files: [alerts.yml]

scrape_configs:
  # Every worker reports the same figures, so one is enough. The name leads to any that is up.
  - job_name: unstale
    scrape_interval: 30s
    authorization: { credentials_file: /run/secrets/token }
    static_configs:
      - targets: ["worker:7878"]
