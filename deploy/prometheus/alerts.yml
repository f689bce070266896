groups:
  - name: unstale
    rules:
      - alert: UnstalePromiseBroken
        expr: max by (source) (unstale_pages_overdue) > 0
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "{{ $labels.source }} has {{ $value }} pages that are older than its max_age" }
      - alert: UnstaleDegraded
        expr: max(unstale_health) == 1
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "Something is failing, though every promise still holds; `unstale status` says what" }
      - alert: UnstaleRemovalsHeld
        expr: max by (source) (unstale_pages_held) > 0
        for: 10m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.source }} has {{ $value }} removals that await consent" }
      - alert: UnstaleSourceEmpty
        expr: max by (source) (unstale_pages) == 0 and max by (source) (unstale_source_ok) == 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "{{ $labels.source }} has never been read" }
      - alert: UnstaleSinkDown
        expr: max by (sink) (unstale_sink_up) == 0
        for: 10m
        labels: { severity: critical }
        annotations: { summary: "Sink {{ $labels.sink }} takes no deliveries, so it serves old text" }
      - alert: UnstaleReceiverBehind
        expr: min by (receiver) (min_over_time(unstale_notify_pending_events[30m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "Receiver {{ $labels.receiver }} has been behind for an hour" }
      - alert: UnstaleVectorsStuck
        expr: min(unstale_chunks_pending) > 0 and min(delta(unstale_chunks_pending[30m])) >= 0
        for: 30m
        labels: { severity: warning }
        annotations: { summary: "Chunks wait for vectors: the embedder is down, or at its daily cap" }
      - alert: UnstaleStreamBehind
        expr: max by (source) (unstale_stream_lag_seconds) > 60
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "The stream of {{ $labels.source }} is over a minute behind" }
      - alert: UnstaleDown
        expr: absent(up{job="unstale"} == 1)
        for: 5m
        labels: { severity: critical }
        annotations: { summary: "No unstale answers, so nothing is kept fresh" }
