groups:
  - name: sisobus
    rules:
      - alert: SisobusHubDown
        expr: up{job="sisobus"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The hub cannot be scraped. While it is down, no budget stops anything.
          next_step: Run `sisobus up`. If it is running, compare the port in `sisobus info` and the token with prometheus.yml.

      - alert: SisobusStoreDown
        expr: sisobus_store_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The hub cannot reach Redis, so nothing can be stored.
          next_step: Run `sisobus doctor`.

      - alert: SisobusTeamDown
        expr: sisobus_team_up == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The log of team {{ $labels.team }} cannot be loaded.
          next_step: "`sisobus status --team {{ $labels.team }}` says why, and what to do."

      # From 100% on, SisobusBudgetStopped says it.
      - alert: SisobusBudgetWarned
        expr: sisobus_budget_used_ratio >= 0.8 < 1
        labels: {severity: warning}
        annotations:
          summary: Team {{ $labels.team }} has used {{ $value | humanizePercentage }} of one {{ $labels.kind }} budget.
          next_step: See `sisobus budget --team {{ $labels.team }}`. Raise it, or let the work stop there.

      - alert: SisobusBudgetStopped
        expr: sisobus_budget_stops > 0
        labels: {severity: critical}
        annotations:
          summary: A budget has stopped work in team {{ $labels.team }}, and midnight will not end that.
          next_step: See `sisobus cost --by agent --team {{ $labels.team }}`. `sisobus budget raise` lets the work go on.

      # $50 is a quarter of the default budget for a day. The sum comes first because a model's series begins above 0.
      # `increase` would take a restored backup for a reset, and count all that is left as new.
      - alert: SisobusSpendingFast
        expr: |-
          sum without (role, model) (sisobus_cost_usd_total)
            - min_over_time(sum without (role, model) (sisobus_cost_usd_total)[1h:1m]) > 50
        labels: {severity: warning}
        annotations:
          summary: Team {{ $labels.team }} has spent ${{ $value | printf "%.0f" }} in the last hour.
          next_step: See who in `sisobus status --team {{ $labels.team }}`. `sisobus team pause` holds the team.

      - alert: SisobusUnpricedTokens
        expr: |-
          sum without (role, model) (sisobus_unpriced_tokens_total)
            - min_over_time(sum without (role, model) (sisobus_unpriced_tokens_total)[1h:1m]) > 0
        labels: {severity: warning}
        annotations:
          summary: Team {{ $labels.team }} is using a model with no price, so its dollars are too low.
          next_step: Find it in `sisobus cost --team {{ $labels.team }}`, and add it to `prices` in team.yaml.

      # The agent is told at once, and needs some minutes to hand off.
      - alert: SisobusContextPastLimit
        expr: sisobus_context_tokens >= ignoring (role, agent) group_left sisobus_context_limit_tokens
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.agent }} of team {{ $labels.team }} has been past the context limit for 15 minutes."
          next_step: Run `sisobus attach {{ $labels.agent }} --team {{ $labels.team }}`, and have it hand off or compact.

      # Mail waits behind a running turn, which can be long. The operator reads at leisure.
      - alert: SisobusOldMail
        expr: sisobus_inbox_age_seconds{agent!="operator"} > 1800 unless sisobus_agent_held
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Mail to {{ $labels.agent }} of team {{ $labels.team }} has waited for over half an hour.
          next_step: See `sisobus status --team {{ $labels.team }}`. Resume the agent if it is gone, or else attach to it.

      - alert: SisobusDeadLetters
        expr: sisobus_dead_letters > 0
        labels: {severity: warning}
        annotations:
          summary: Team {{ $labels.team }} has given up a delivery, a spawn or another effect.
          next_step: Fix the cause that `sisobus dead-letters --team {{ $labels.team }}` gives, then `sisobus dead-letters retry ID`.

      # A wave fills a queue for some seconds.
      - alert: SisobusQueueBacklog
        expr: sisobus_queue_depth > 5
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Jobs have been piling up in the {{ $labels.queue }} queue for 5 minutes.
          next_step: Run `sisobus doctor`. For the delivery queue, restart the hub with more SISOBUS_DELIVERY_WORKERS.

      - alert: SisobusUnmetered
        expr: sisobus_unmetered_agents > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Team {{ $labels.team }} has agents whose spending no budget sees.
          next_step: Run `sisobus status --team {{ $labels.team }}`, which says why.

      - alert: SisobusSkippedRecords
        expr: sisobus_skipped_records_total - min_over_time(sisobus_skipped_records_total[1h]) > 0
        labels: {severity: info}
        annotations:
          summary: Transcripts of team {{ $labels.team }} hold records that cannot be read, so cost may be too low.
          next_step: If a harness was just updated, update sisobus or go back to the earlier version of the harness.

      - alert: SisobusCrashLoop
        expr: sisobus_crash_loops > 0
        labels: {severity: critical}
        annotations:
          summary: An agent of team {{ $labels.team }} has failed too often, and is not restarted again.
          next_step: Fix the cause that `sisobus health --team {{ $labels.team }}` gives, then `sisobus restart NAME --now`.

      # The watchdog has had its turn by then.
      - alert: SisobusAgentStuck
        expr: sisobus_agents_by_health{health=~"blocked|wedged"} > 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Team {{ $labels.team }} has had a {{ $labels.health }} agent for 10 minutes.
          next_step: Find it in `sisobus health --team {{ $labels.team }}`, and attach to it.

      # A type of event has no series before its first, so that rise is from the team's 0.
      - alert: SisobusPagerFailed
        expr: |-
          sisobus_events_total{type="pager.failed"}
            > ignoring (type) (sum without (type) (sisobus_events_total{type="pager.failed"} offset 15m) or 0 * sisobus_team_up offset 15m)
        labels: {severity: warning}
        annotations:
          summary: The pager refused a page of team {{ $labels.team }} in the last 15 minutes.
          next_step: "`sisobus pager status` says whether it is still owed, and why."
