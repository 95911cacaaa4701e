# For the metrics of `hexshift watch`, `consume --listen` and `migrate run --listen`.
# The limits on rate and cells come from the flags of `watch`. docs/runbook.md says what to do.
groups:
  - name: hexshift
    rules:
      - alert: H3HottestCellPastTarget
        expr: h3_hottest_cell_utilisation > h3_target_utilisation
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: One cell takes {{ $value | humanizePercentage }} of a consumer's capacity.
          action: Run `hexshift profile` on the topic.

      - alert: H3TooManyCells
        expr: h3_active_cells > h3_max_cells
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: '{{ $value }} cells are active.'
          action: Run `hexshift profile` on the topic.

      # A quiet topic is always uneven, so this waits for 100 events a second.
      - alert: H3PartitionSkew
        expr: h3_partition_skew_cov > 1 and sum without (partition) (h3_partition_rate) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Partition rates vary by {{ $value | humanizePercentage }} of their mean.
          action: Run `hexshift profile` on the topic.

      # Raise the range if you soak for longer than 20 minutes.
      - alert: H3MigrationStalled
        expr: >
          sum without (phase) (h3_migration_regions{phase!="moved"}) > 0
          and changes(h3_state_migrated_total[25m]) == 0
          and h3_state_migrated_total offset 25m
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No region has moved for 30 minutes, and {{ $value }} remain.
          action: Run `hexshift migrate status`.

      - alert: H3StoreDown
        expr: h3_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: A consumer cannot reach its store.
          action: Bring the store back. The consumer resumes by itself.
