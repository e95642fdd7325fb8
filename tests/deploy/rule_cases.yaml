rule_files: [../../deploy/helm/dragoman/files/rules.yaml]
evaluation_interval: 1m
tests:
  - name: slow queries alert, and slow documents do not
    interval: 1m
    input_series:
      - series: 'dragoman_request_seconds_bucket{priority="interactive", le="1.0"}'
        values: 0+90x30
      - series: 'dragoman_request_seconds_bucket{priority="interactive", le="2.5"}'
        values: 0+100x30
      - series: 'dragoman_request_seconds_bucket{priority="interactive", le="+Inf"}'
        values: 0+100x30
      - series: 'dragoman_request_seconds_bucket{priority="bulk", le="1.0"}'
        values: 0+90x30
      - series: 'dragoman_request_seconds_bucket{priority="bulk", le="2.5"}'
        values: 0+100x30
      - series: 'dragoman_request_seconds_bucket{priority="bulk", le="+Inf"}'
        values: 0+100x30
    promql_expr_test:
      - expr: 'count by () (ALERTS{alertname="DragomanSlow", alertstate="firing"})'
        eval_time: 8m
        exp_samples: []
      - expr: 'count by (priority) (ALERTS{alertname="DragomanSlow", alertstate="firing"})'
        eval_time: 15m
        exp_samples: [{ labels: '{priority="interactive"}', value: 1 }]

  - name: a caller's own faults do not count as errors
    interval: 1m
    input_series:
      - series: 'dragoman_requests_total{status="OK"}'
        values: 0+100x40
      - series: 'dragoman_requests_total{status="INVALID_ARGUMENT"}'
        values: 0+50x40
      - series: 'dragoman_requests_total{status="RESOURCE_EXHAUSTED", reason="RATE_LIMITED"}'
        values: 0+50x40
      - series: 'dragoman_requests_total{status="UNAVAILABLE", reason="NO_WORKERS"}'
        values: 0x15 10+10x25
    promql_expr_test:
      - expr: 'count by () (ALERTS{alertname="DragomanErrors", alertstate="firing"})'
        eval_time: 15m
        exp_samples: []
      - expr: 'count by () (ALERTS{alertname="DragomanErrors", alertstate="firing"})'
        eval_time: 30m
        exp_samples: [{ labels: '{}', value: 1 }]

  - name: gateways report the same queue, so depths do not add up
    interval: 1m
    input_series:
      - series: 'dragoman_queue_depth{model="a", priority="interactive", pod="x"}'
        values: 150x20
      - series: 'dragoman_queue_depth{model="a", priority="interactive", pod="y"}'
        values: 150x20
      - series: 'dragoman_queue_depth{model="b", priority="bulk"}'
        values: 9000x20
    promql_expr_test:
      - expr: 'count by (model) (ALERTS{alertname="DragomanBacklog", alertstate="firing"})'
        eval_time: 15m
        exp_samples: [{ labels: '{model="b"}', value: 1 }]

  - name: a roll-out is no outage
    interval: 1m
    input_series:
      - series: 'dragoman_live_workers{model="a", version="1"}'
        values: 2 1 0x10
      - series: 'dragoman_live_workers{model="a", version="2"}'
        values: _ 1 2x10
      - series: 'dragoman_live_workers{model="b", version="1"}'
        values: 2 2 0x10
    promql_expr_test:
      - expr: 'count by (model) (ALERTS{alertname="DragomanNoWorkers", alertstate="firing"})'
        eval_time: 8m
        exp_samples: [{ labels: '{model="b"}', value: 1 }]
      - expr: 'count by () (ALERTS{alertname="DragomanNotServing", alertstate="firing"})'
        eval_time: 8m
        exp_samples: []
      - expr: 'count by () (ALERTS{alertname="DragomanNotServing", alertstate="firing"})'
        eval_time: 30m
        exp_samples: [{ labels: '{}', value: 1 }]

  - name: drift must be both large and significant
    interval: 1m
    input_series:
      - series: 'dragoman_canary_bleu_difference{reference_set="worse"}'
        values: -2x5
      - series: 'dragoman_canary_bleu_difference_high{reference_set="worse"}'
        values: -1.2x5
      - series: 'dragoman_canary_bleu_difference{reference_set="chance"}'
        values: -2x5
      - series: 'dragoman_canary_bleu_difference_high{reference_set="chance"}'
        values: 0.5x5
      - series: 'dragoman_canary_bleu_difference{reference_set="slight"}'
        values: -0.4x5
      - series: 'dragoman_canary_bleu_difference_high{reference_set="slight"}'
        values: -0.1x5
      - series: 'dragoman_canary_bleu_difference{reference_set="same"}'
        values: 0x5
      - series: 'dragoman_canary_bleu_difference_high{reference_set="same"}'
        values: 0x5
      - series: 'dragoman_canary_bleu_difference{reference_set="better"}'
        values: 2x5
      - series: 'dragoman_canary_bleu_difference_high{reference_set="better"}'
        values: 3x5
    promql_expr_test:
      - expr: 'count by (reference_set) (ALERTS{alertname="DragomanBleuDrift", alertstate="firing"})'
        eval_time: 2m
        exp_samples: [{ labels: '{reference_set="worse"}', value: 1 }]

  - name: a canary that stops is stale
    interval: 1m
    input_series:
      - series: 'dragoman_canary_last_success_timestamp_seconds{reference_set="stopped"}'
        values: 0x60
      - series: 'dragoman_canary_last_success_timestamp_seconds{reference_set="running"}'
        values: 0+60x60
      - series: 'dragoman_canary_period_seconds{reference_set="stopped"}'
        values: 600x60
      - series: 'dragoman_canary_period_seconds{reference_set="running"}'
        values: 600x60
    promql_expr_test:
      - expr: 'count by () (ALERTS{alertname="DragomanCanaryStale", alertstate="firing"})'
        eval_time: 30m
        exp_samples: []
      - expr: 'count by (reference_set) (ALERTS{alertname="DragomanCanaryStale", alertstate="firing"})'
        eval_time: 40m
        exp_samples: [{ labels: '{reference_set="stopped"}', value: 1 }]

  - name: feedback is corpus BLEU over both pods; sacreBLEU gives 17.768
    interval: 1m
    input_series:
      - series: 'dragoman_feedback_matches_total{pod="a", order="1"}'
        values: 0+9x10
      - series: 'dragoman_feedback_ngrams_total{pod="a", order="1"}'
        values: 0+10x10
      - series: 'dragoman_feedback_matches_total{pod="a", order="2"}'
        values: 0+7x10
      - series: 'dragoman_feedback_ngrams_total{pod="a", order="2"}'
        values: 0+9x10
      - series: 'dragoman_feedback_matches_total{pod="a", order="3"}'
        values: 0+4x10
      - series: 'dragoman_feedback_ngrams_total{pod="a", order="3"}'
        values: 0+8x10
      - series: 'dragoman_feedback_matches_total{pod="a", order="4"}'
        values: 0+2x10
      - series: 'dragoman_feedback_ngrams_total{pod="a", order="4"}'
        values: 0+7x10
      - series: 'dragoman_feedback_words_total{pod="a", side="translation"}'
        values: 0+10x10
      - series: 'dragoman_feedback_words_total{pod="a", side="reference"}'
        values: 0+10x10
      - series: 'dragoman_feedback_matches_total{pod="b", order="1"}'
        values: 0+11x10
      - series: 'dragoman_feedback_ngrams_total{pod="b", order="1"}'
        values: 0+30x10
      - series: 'dragoman_feedback_matches_total{pod="b", order="2"}'
        values: 0+5x10
      - series: 'dragoman_feedback_ngrams_total{pod="b", order="2"}'
        values: 0+29x10
      - series: 'dragoman_feedback_matches_total{pod="b", order="3"}'
        values: 0+3x10
      - series: 'dragoman_feedback_ngrams_total{pod="b", order="3"}'
        values: 0+28x10
      - series: 'dragoman_feedback_matches_total{pod="b", order="4"}'
        values: 0+1x10
      - series: 'dragoman_feedback_ngrams_total{pod="b", order="4"}'
        values: 0+27x10
      - series: 'dragoman_feedback_words_total{pod="b", side="translation"}'
        values: 0+30x10
      - series: 'dragoman_feedback_words_total{pod="b", side="reference"}'
        values: 0+40x10
    promql_expr_test:
      - expr: 'round(1000 * dragoman:feedback_bleu:6h)'
        eval_time: 10m
        exp_samples: [{ labels: '{}', value: 17768 }]
