rule_files: [../../examples/prometheus/alerts.yml]
tests:
  - name: a hot cell fires once it lasts, and a short peak does not
    interval: 1m
    input_series:
      - {series: 'h3_hottest_cell_utilisation{job="a"}', values: 0.5 0.5 0.9x20}
      - {series: 'h3_target_utilisation{job="a"}', values: 0.75x22}
      - {series: 'h3_hottest_cell_utilisation{job="b"}', values: 0.5x6 2 2 0.75x14}
      - {series: 'h3_target_utilisation{job="b"}', values: 0.75x22}
    alert_rule_test:
      - {alertname: H3HottestCellPastTarget, eval_time: 6m}
      - alertname: H3HottestCellPastTarget
        eval_time: 8m
        exp_alerts:
          - exp_labels: {job: a, severity: warning}
            exp_annotations:
              summary: One cell takes 90% of a consumer's capacity.
              action: Run `hexshift profile` on the topic.

  - name: too many cells
    interval: 1m
    input_series:
      - {series: 'h3_active_cells{job="a"}', values: 120000x20}
      - {series: 'h3_max_cells{job="a"}', values: 100000x20}
      - {series: 'h3_active_cells{job="b"}', values: 120000x20}
      - {series: 'h3_max_cells{job="b"}', values: 500000x20}
    alert_rule_test:
      - alertname: H3TooManyCells
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: a, severity: warning}
            exp_annotations:
              summary: 120000 cells are active.
              action: Run `hexshift profile` on the topic.

  - name: skew counts only on a busy topic
    interval: 1m
    input_series:
      - {series: 'h3_partition_skew_cov{job="busy"}', values: 1.5x20}
      - {series: 'h3_partition_rate{job="busy", partition="0"}', values: 900x20}
      - {series: 'h3_partition_rate{job="busy", partition="1"}', values: 10x20}
      - {series: 'h3_partition_skew_cov{job="quiet"}', values: 1.5x20}
      - {series: 'h3_partition_rate{job="quiet", partition="0"}', values: 9x20}
    alert_rule_test:
      - alertname: H3PartitionSkew
        eval_time: 16m
        exp_alerts:
          - exp_labels: {job: busy, severity: warning}
            exp_annotations:
              summary: Partition rates vary by 150% of their mean.
              action: Run `hexshift profile` on the topic.

  - name: a migration stalls only if regions remain and none moves
    interval: 1m
    input_series:
      - {series: 'h3_migration_regions{job="stuck", phase="waiting"}', values: 40x60}
      - {series: 'h3_migration_regions{job="stuck", phase="moving"}', values: 1x60}
      - {series: 'h3_migration_regions{job="stuck", phase="moved"}', values: 9x60}
      - {series: 'h3_state_migrated_total{job="stuck"}', values: 9x60}
      - {series: 'h3_migration_regions{job="slow", phase="waiting"}', values: 99-1x60}
      - {series: 'h3_state_migrated_total{job="slow"}', values: 0+1x60}
      - {series: 'h3_migration_regions{job="done", phase="waiting"}', values: 0x60}
      - {series: 'h3_migration_regions{job="done", phase="moved"}', values: 50x60}
      - {series: 'h3_state_migrated_total{job="done"}', values: 50x60}
    alert_rule_test:
      - {alertname: H3MigrationStalled, eval_time: 20m}
      - alertname: H3MigrationStalled
        eval_time: 31m
        exp_alerts:
          - exp_labels: {job: stuck, severity: warning}
            exp_annotations:
              summary: No region has moved for 30 minutes, and 41 remain.
              action: Run `hexshift migrate status`.

  - name: a store that stays down
    interval: 1m
    input_series:
      - {series: 'h3_store_up{job="a"}', values: 1 0x9}
      - {series: 'h3_store_up{job="b"}', values: 1 0 1x8}
    alert_rule_test:
      - alertname: H3StoreDown
        eval_time: 4m
        exp_alerts:
          - exp_labels: {job: a, severity: critical}
            exp_annotations:
              summary: A consumer cannot reach its store.
              action: Bring the store back. The consumer resumes by itself.
