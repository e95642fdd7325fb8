# Every selector has braces, even empty ones: the chart puts its namespace in them.
groups:
  - name: dragoman-recording
    rules:
      # Corpus BLEU from statistics summed over all gateways; a mean of scores would not be one.
      - record: dragoman:feedback_words:increase6h
        expr: sum by (namespace, engine, source, target, side) (increase(dragoman_feedback_words_total{}[6h]))
      - record: dragoman:feedback_bleu:6h
        expr: |
          100
          * exp(sum without (order) (ln(
              sum by (namespace, engine, source, target, order) (increase(dragoman_feedback_matches_total{}[6h]))
              / (sum by (namespace, engine, source, target, order) (increase(dragoman_feedback_ngrams_total{}[6h])) > 0)
            )) / 4)
          * exp(clamp_max(
              1 - dragoman:feedback_words:increase6h{side="reference"}
              / ignoring (side) dragoman:feedback_words:increase6h{side="translation"}, 0))
      - record: dragoman:agreement_words:increase1h
        expr: sum by (namespace, source, target, model, reference_model, side) (increase(dragoman_agreement_words_total{}[1h]))
      - record: dragoman:agreement_bleu:1h
        expr: |
          100
          * exp(sum without (order) (ln(
              sum by (namespace, source, target, model, reference_model, order) (increase(dragoman_agreement_matches_total{}[1h]))
              / (sum by (namespace, source, target, model, reference_model, order) (increase(dragoman_agreement_ngrams_total{}[1h])) > 0)
            )) / 4)
          * exp(clamp_max(
              1 - dragoman:agreement_words:increase1h{side="reference"}
              / ignoring (side) dragoman:agreement_words:increase1h{side="translation"}, 0))
      - record: dragoman:request_seconds:p99
        expr: |
          histogram_quantile(0.99, sum by (namespace, priority, le) (
            rate(dragoman_request_seconds_bucket{}[5m])))
      - record: dragoman:failed_calls:ratio
        expr: |
          sum by (namespace) (rate(dragoman_requests_total{
            status=~"UNAVAILABLE|RESOURCE_EXHAUSTED|DEADLINE_EXCEEDED|INTERNAL", reason!="RATE_LIMITED"}[5m]))
          / sum by (namespace) (rate(dragoman_requests_total{}[5m]))
      - record: dragoman:fallbacks:ratio
        expr: |
          sum by (namespace, source, target) (rate(dragoman_fallbacks_total{}[5m]))
          / (sum by (namespace, source, target) (rate(dragoman_texts_total{}[5m])) > 0)
      - record: dragoman:marked_texts:ratio
        expr: |
          sum by (namespace, engine, source, target, mark) (rate(dragoman_marked_texts_total{}[30m]))
          / ignoring (mark) group_left ()
          (sum by (namespace, engine, source, target) (rate(dragoman_texts_total{}[30m])) > 0)
      - record: dragoman:unknown_words:ratio
        expr: |
          sum by (namespace, engine, source, target) (rate(dragoman_unknown_words_total{engine="phrase"}[30m]))
          / (sum by (namespace, engine, source, target) (rate(dragoman_tokens_total{side="source"}[30m])) > 0)

  - name: dragoman-alerts
    rules:
      - alert: DragomanSlow
        expr: dragoman:request_seconds:p99{priority="interactive"} > 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: One interactive call in a hundred takes over a second.
          runbook: |
            On the dashboard, compare the wait in the queue with the time in the engine.
            If the wait grew, add workers. If the engine's time did, look for CPU throttling, a new
            model, or documents sent as interactive that should be bulk. If neither did, add gateways.

      - alert: DragomanErrors
        expr: dragoman:failed_calls:ratio{} > 0.02
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: Over 2% of calls fail for reasons that are not the caller's.
          runbook: |
            Look at the failures by reason. QUEUE_FULL or DEADLINE_EXCEEDED: add workers.
            NO_WORKERS or REDIS_DOWN: check the queue's Redis and its memory, then the workers.
            INTERNAL: search the gateways' and workers' logs for the request id.

      - alert: DragomanBacklog
        expr: |
          max by (namespace, model, priority) (dragoman_queue_depth{priority="interactive"}) > 200
          or max by (namespace, model, priority) (dragoman_queue_depth{priority="bulk"}) > 8000
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: A queue has stayed long for ten minutes.
          runbook: |
            Add workers to the model's pool, or raise its maxReplicas. If the workers are not busy,
            read their logs. A queue refuses work at max_queue_depth, which is 10,000 by default.

      - alert: DragomanNoWorkers
        expr: max by (namespace, model) (dragoman_live_workers{}) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: A model has no worker of any version.
          runbook: |
            Look at the pool's pods: killed for memory, waiting for a GPU, or failing to load?
            If every model is affected, check the queue's Redis. A model that was retired on purpose
            is forgotten after an hour.

      - alert: DragomanNotServing
        expr: absent(dragoman_live_workers{})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No gateway reports any model.
          runbook: |
            Check that the gateways run and are scraped, that they reach Redis, and that any worker
            has started. This also takes over from DragomanNoWorkers after an hour.

      # No `for`: the values change only when the canary runs, and the interval guards against chance.
      - alert: DragomanBleuDrift
        expr: |
          max by (namespace, reference_set, engine, source, target) (dragoman_canary_bleu_difference{}) < -1
          and max by (namespace, reference_set, engine, source, target) (dragoman_canary_bleu_difference_high{}) < 0
        labels: { severity: critical }
        annotations:
          summary: A canary is over 1 BLEU below its baseline, by more than chance.
          runbook: |
            `dragoman admin baseline list --worst` names both models, and shows what got worse.
            Roll the model back; the canary runs again by itself. If the change is wanted, run
            `dragoman admin baseline accept --set NAME --from SOURCE --to TARGET`.

      - alert: DragomanCanaryStale
        expr: |
          time() - max by (namespace, reference_set, engine, source, target) (dragoman_canary_last_success_timestamp_seconds{})
          > 2 * max by (namespace, reference_set, engine, source, target) (dragoman_canary_period_seconds{})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: A canary has missed two runs, or has never run, so drift would go unseen.
          runbook: |
            The gateways log why it failed. It waits in the bulk queue, so look for a backlog.
            STORE_NOT_WRITABLE or "could lose this" means that the baseline cannot be stored.
