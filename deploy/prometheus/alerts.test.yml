# promtool test rules alerts.test.yml
rule_files: [alerts.yml]
evaluation_interval: 1m

tests:
  - name: a restart is no outage, and other jobs are not ours
    interval: 1m
    input_series:
      - {series: 'up{job="sisobus"}', values: 1 0 1 0x4 1x4}
      - {series: 'up{job="another"}', values: 0x12}
    alert_rule_test:
      - {alertname: SisobusHubDown, eval_time: 2m, exp_alerts: []}
      - {alertname: SisobusHubDown, eval_time: 4m, exp_alerts: []}
      - alertname: SisobusHubDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, job: sisobus}
            exp_annotations:
              summary: The hub cannot be scraped. While it is down, no budget stops anything.
              next_step: Run `sisobus up`. If it is running, compare the port in `sisobus info` and the token with prometheus.yml.
      - {alertname: SisobusHubDown, eval_time: 9m, exp_alerts: []}

  - name: Redis has two minutes to come back
    interval: 1m
    input_series:
      - {series: 'sisobus_store_up', values: 1 0 1 0x4 1x4}
    alert_rule_test:
      - {alertname: SisobusStoreDown, eval_time: 2m, exp_alerts: []}
      - {alertname: SisobusStoreDown, eval_time: 4m, exp_alerts: []}
      - alertname: SisobusStoreDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: The hub cannot reach Redis, so nothing can be stored.
              next_step: Run `sisobus doctor`.
      - {alertname: SisobusStoreDown, eval_time: 9m, exp_alerts: []}

  - name: only the team that stays down is named
    interval: 1m
    input_series:
      - {series: 'sisobus_team_up{team="shop"}', values: 1 0 1 0x4 1x4}
      - {series: 'sisobus_team_up{team="labs"}', values: 1x12}
    alert_rule_test:
      - {alertname: SisobusTeamDown, eval_time: 2m, exp_alerts: []}
      - {alertname: SisobusTeamDown, eval_time: 4m, exp_alerts: []}
      - alertname: SisobusTeamDown
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: critical, team: shop}
            exp_annotations:
              summary: The log of team shop cannot be loaded.
              next_step: "`sisobus status --team shop` says why, and what to do."
      - {alertname: SisobusTeamDown, eval_time: 9m, exp_alerts: []}

  - name: a budget warns from 80% until it is used up
    interval: 1m
    input_series:
      - {series: 'sisobus_budget_used_ratio{team="shop", kind="day"}', values: 0.79 0.8 1}
    alert_rule_test:
      - {alertname: SisobusBudgetWarned, eval_time: 0m, exp_alerts: []}
      - alertname: SisobusBudgetWarned
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, team: shop, kind: day}
            exp_annotations:
              summary: Team shop has used 80% of one day budget.
              next_step: See `sisobus budget --team shop`. Raise it, or let the work stop there.
      - {alertname: SisobusBudgetWarned, eval_time: 2m, exp_alerts: []}

  - name: a stop lasts until it is lifted
    interval: 1m
    input_series:
      - {series: 'sisobus_budget_stops{team="shop"}', values: 0 1 0}
    alert_rule_test:
      - {alertname: SisobusBudgetStopped, eval_time: 0m, exp_alerts: []}
      - alertname: SisobusBudgetStopped
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, team: shop}
            exp_annotations:
              summary: A budget has stopped work in team shop, and midnight will not end that.
              next_step: See `sisobus cost --by agent --team shop`. `sisobus budget raise` lets the work go on.
      - {alertname: SisobusBudgetStopped, eval_time: 2m, exp_alerts: []}

  - name: a new model's first dollars count, and a steady rate or a restored backup does not
    interval: 1m
    input_series:
      - {series: 'sisobus_cost_usd_total{team="shop", role="owner", model="other"}', values: 0x80}
      - {series: 'sisobus_cost_usd_total{team="shop", role="owner", model="new"}', values: _x10 60x70}
      - {series: 'sisobus_cost_usd_total{team="steady", role="owner", model="old"}', values: 900+0.5x80}
      - {series: 'sisobus_cost_usd_total{team="restored", role="owner", model="old"}', values: 900x5 800x75}
    alert_rule_test:
      - {alertname: SisobusSpendingFast, eval_time: 9m, exp_alerts: []}
      - alertname: SisobusSpendingFast
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, team: shop}
            exp_annotations:
              summary: Team shop has spent $60 in the last hour.
              next_step: See who in `sisobus status --team shop`. `sisobus team pause` holds the team.
      - {alertname: SisobusSpendingFast, eval_time: 75m, exp_alerts: []}

  - name: unpriced tokens are news for an hour
    interval: 1m
    input_series:
      - {series: 'sisobus_unpriced_tokens_total{team="shop", role="arm", model="other"}', values: 0x80}
      - {series: 'sisobus_unpriced_tokens_total{team="shop", role="arm", model="qwen"}', values: _x10 5000x70}
    alert_rule_test:
      - {alertname: SisobusUnpricedTokens, eval_time: 9m, exp_alerts: []}
      - alertname: SisobusUnpricedTokens
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, team: shop}
            exp_annotations:
              summary: Team shop is using a model with no price, so its dollars are too low.
              next_step: Find it in `sisobus cost --team shop`, and add it to `prices` in team.yaml.
      - {alertname: SisobusUnpricedTokens, eval_time: 75m, exp_alerts: []}

  - name: each team has its own context limit, and time to hand off
    interval: 1m
    input_series:
      - {series: 'sisobus_context_tokens{team="shop", role="owner", agent="ada"}', values: 160000x20 30000x5}
      - {series: 'sisobus_context_tokens{team="shop", role="zero", agent="zero"}', values: 160000x10 30000x15}
      - {series: 'sisobus_context_limit_tokens{team="shop"}', values: 150000x26}
      - {series: 'sisobus_context_tokens{team="labs", role="owner", agent="bo"}', values: 160000x26}
      - {series: 'sisobus_context_limit_tokens{team="labs"}', values: 400000x26}
    alert_rule_test:
      - {alertname: SisobusContextPastLimit, eval_time: 14m, exp_alerts: []}
      - alertname: SisobusContextPastLimit
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, team: shop, role: owner, agent: ada}
            exp_annotations:
              summary: ada of team shop has been past the context limit for 15 minutes.
              next_step: Run `sisobus attach ada --team shop`, and have it hand off or compact.
      - {alertname: SisobusContextPastLimit, eval_time: 22m, exp_alerts: []}

  - name: old mail counts unless it is the operator's or is held on purpose
    interval: 1m
    input_series:
      - {series: 'sisobus_inbox_age_seconds{team="shop", agent="ada"}', values: 0+60x40 0x5}
      - {series: 'sisobus_inbox_age_seconds{team="shop", agent="operator"}', values: 0+60x46}
      - {series: 'sisobus_inbox_age_seconds{team="shop", agent="bo"}', values: 0+60x46}
      - {series: 'sisobus_agent_held{team="shop", agent="bo"}', values: 1x46}
    alert_rule_test:
      - {alertname: SisobusOldMail, eval_time: 30m, exp_alerts: []}
      - alertname: SisobusOldMail
        eval_time: 37m
        exp_alerts:
          - exp_labels: {severity: warning, team: shop, agent: ada}
            exp_annotations:
              summary: Mail to ada of team shop has waited for over half an hour.
              next_step: See `sisobus status --team shop`. Resume the agent if it is gone, or else attach to it.
      - {alertname: SisobusOldMail, eval_time: 42m, exp_alerts: []}

  - name: a dead letter counts until it is retried
    interval: 1m
    input_series:
      - {series: 'sisobus_dead_letters{team="shop"}', values: 0 1 0}
    alert_rule_test:
      - {alertname: SisobusDeadLetters, eval_time: 0m, exp_alerts: []}
      - alertname: SisobusDeadLetters
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: warning, team: shop}
            exp_annotations:
              summary: Team shop has given up a delivery, a spawn or another effect.
              next_step: Fix the cause that `sisobus dead-letters --team shop` gives, then `sisobus dead-letters retry ID`.
      - {alertname: SisobusDeadLetters, eval_time: 2m, exp_alerts: []}

  - name: a burst of jobs is no backlog
    interval: 1m
    input_series:
      - {series: 'sisobus_queue_depth{queue="delivery"}', values: 20x7 0x3}
      - {series: 'sisobus_queue_depth{queue="slow"}', values: 40 12 2x9}
    alert_rule_test:
      - {alertname: SisobusQueueBacklog, eval_time: 4m, exp_alerts: []}
      - alertname: SisobusQueueBacklog
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, queue: delivery}
            exp_annotations:
              summary: Jobs have been piling up in the delivery queue for 5 minutes.
              next_step: Run `sisobus doctor`. For the delivery queue, restart the hub with more SISOBUS_DELIVERY_WORKERS.
      - {alertname: SisobusQueueBacklog, eval_time: 9m, exp_alerts: []}

  - name: an agent that stays unmetered is reported
    interval: 1m
    input_series:
      - {series: 'sisobus_unmetered_agents{team="shop"}', values: 1x9}
    alert_rule_test:
      - {alertname: SisobusUnmetered, eval_time: 4m, exp_alerts: []}
      - alertname: SisobusUnmetered
        eval_time: 6m
        exp_alerts:
          - exp_labels: {severity: warning, team: shop}
            exp_annotations:
              summary: Team shop has agents whose spending no budget sees.
              next_step: Run `sisobus status --team shop`, which says why.

  - name: skipped records are news for an hour
    interval: 1m
    input_series:
      - {series: 'sisobus_skipped_records_total{team="shop"}', values: 3x9 4x70}
    alert_rule_test:
      - {alertname: SisobusSkippedRecords, eval_time: 9m, exp_alerts: []}
      - alertname: SisobusSkippedRecords
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: info, team: shop}
            exp_annotations:
              summary: Transcripts of team shop hold records that cannot be read, so cost may be too low.
              next_step: If a harness was just updated, update sisobus or go back to the earlier version of the harness.
      - {alertname: SisobusSkippedRecords, eval_time: 75m, exp_alerts: []}

  - name: a crash loop is told at once, and a dialog only when it lasts
    interval: 1m
    input_series:
      - {series: 'sisobus_crash_loops{team="labs"}', values: 0 1 0}
      - {series: 'sisobus_agents_by_health{team="labs",health="blocked"}', values: 0 1x12}
      - {series: 'sisobus_agents_by_health{team="labs",health="idle"}', values: 3x13}
    alert_rule_test:
      - alertname: SisobusCrashLoop
        eval_time: 1m
        exp_alerts:
          - exp_labels: {severity: critical, team: labs}
            exp_annotations:
              summary: An agent of team labs has failed too often, and is not restarted again.
              next_step: Fix the cause that `sisobus health --team labs` gives, then `sisobus restart NAME --now`.
      - {alertname: SisobusCrashLoop, eval_time: 2m, exp_alerts: []}
      - {alertname: SisobusAgentStuck, eval_time: 9m, exp_alerts: []}
      - alertname: SisobusAgentStuck
        eval_time: 12m
        exp_alerts:
          - exp_labels: {severity: warning, team: labs, health: blocked}
            exp_annotations:
              summary: Team labs has had a blocked agent for 10 minutes.
              next_step: Find it in `sisobus health --team labs`, and attach to it.

  - name: a team's first failed page counts, and one from before Prometheus began does not
    interval: 1m
    input_series:
      - {series: 'sisobus_team_up{team="labs"}', values: 1x40}
      - {series: 'sisobus_team_up{team="shop"}', values: 1x40}
      - {series: 'sisobus_events_total{team="labs",type="pager.failed"}', values: _x20 1x20}
      - {series: 'sisobus_events_total{team="shop",type="pager.failed"}', values: 7x40}
    alert_rule_test:
      - {alertname: SisobusPagerFailed, eval_time: 5m, exp_alerts: []}
      - alertname: SisobusPagerFailed
        eval_time: 22m
        exp_alerts:
          - exp_labels: {severity: warning, team: labs}
            exp_annotations:
              summary: The pager refused a page of team labs in the last 15 minutes.
              next_step: "`sisobus pager status` says whether it is still owed, and why."
      - {alertname: SisobusPagerFailed, eval_time: 38m, exp_alerts: []}
