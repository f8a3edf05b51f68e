# For: promtool test rules
rule_files: [../../deploy/prometheus/rules.yml, ../../deploy/prometheus/alerts.yml]
evaluation_interval: 1m
group_eval_order: [whystall-jobs, whystall-fabric, whystall-alerts]

tests:
  - name: a healthy cluster, with old errors and a busy port to a node
    interval: 1m
    input_series:
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="0"}'
        values: 0+1x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n1", rank="1"}'
        values: 0+2x12
      - series: 'whystall_node_info{hostname="n0"}'
        values: 1x12
      - series: 'whystall_switch_up{switch="leaf"}'
        values: 1x12
      - series: 'whystall_switch_up{switch="spine"}'
        values: 1x12
      - series: 'whystall_switch_neighbor_info{switch="leaf", interface="p0", neighbor="n0.example"}'
        values: 1x12
      - series: 'whystall_switch_line_bytes_per_second{switch="leaf", interface="p0"}'
        values: 100x12
      - series: 'whystall_switch_bytes_total{switch="leaf", interface="p0", direction="transmit"}'
        values: 0+6000x12
      - series: 'whystall_switch_neighbor_info{switch="leaf", interface="p1", neighbor="spine"}'
        values: 1x12
      - series: 'whystall_switch_line_bytes_per_second{switch="leaf", interface="p1"}'
        values: 100x12
      - series: 'whystall_switch_bytes_total{switch="leaf", interface="p1", direction="transmit"}'
        values: 0+1000x12
      - series: 'whystall_switch_neighbor_info{switch="leaf", interface="p2", neighbor="spine"}'
        values: 1x12
      - series: 'whystall_switch_line_bytes_per_second{switch="leaf", interface="p2"}'
        values: 100x12
      - series: 'whystall_switch_bytes_total{switch="leaf", interface="p2", direction="transmit"}'
        values: 0+1200x12
      - series: 'whystall_switch_errors_total{switch="leaf", interface="p1", kind="crc"}'
        values: 9000x12
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples: []

  - name: one starved rank
    interval: 1m
    input_series:
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="0"}'
        values: 0+1x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n1", rank="1"}'
        values: 0+30x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n2", rank="2"}'
        values: 0+1x12
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallJobStalled", severity="warning", workload="a"}'
            value: 1
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallStraggler", severity="critical", workload="a", instance="n1"}'
            value: 1

  - name: all ranks alike have no straggler
    interval: 1m
    input_series:
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="0"}'
        values: 0+28x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n1", rank="1"}'
        values: 0+30x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n2", rank="2"}'
        values: 0+29x12
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallJobStalled", severity="warning", workload="a"}'
            value: 1

  - name: a shared server, but not disks of the same name, nor one node
    interval: 1m
    input_series:
      - series: 'whystall_trainer_seconds_total{workload="a", instance="n0"}'
        values: 0+60x12
      - series: 'whystall_source_stall_seconds_total{workload="a", instance="n0", source="/data"}'
        values: 0+30x12
      - series: 'whystall_trainer_seconds_total{workload="b", instance="n1"}'
        values: 0+60x12
      - series: 'whystall_source_stall_seconds_total{workload="b", instance="n1", source="/data"}'
        values: 0+30x12
      - series: 'whystall_trainer_seconds_total{workload="c", instance="n2"}'
        values: 0+60x12
      - series: 'whystall_source_stall_seconds_total{workload="c", instance="n2", source="nvme0n1"}'
        values: 0+30x12
      - series: 'whystall_trainer_seconds_total{workload="d", instance="n3"}'
        values: 0+60x12
      - series: 'whystall_source_stall_seconds_total{workload="d", instance="n3", source="nvme0n1"}'
        values: 0+30x12
      - series: 'whystall_trainer_seconds_total{workload="e", instance="n4"}'
        values: 0+60x12
      - series: 'whystall_source_stall_seconds_total{workload="e", instance="n4", source="10.0.0.9:80"}'
        values: 0+30x12
      - series: 'whystall_trainer_seconds_total{workload="f", instance="n4"}'
        values: 0+60x12
      - series: 'whystall_source_stall_seconds_total{workload="f", instance="n4", source="10.0.0.9:80"}'
        values: 0+30x12
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallSharedStorageSlow", severity="critical", source="/data"}'
            value: 1

  - name: ranks that stall by turns, each 5% and together 37%
    interval: 1m
    input_series:
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="0"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="1"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="2"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="3"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="4"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="5"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="6"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="7"}'
        values: 0+3x12
      - series: 'whystall_job_seconds_total{workload="a", instance="n0", part="input"}'
        values: 0+22.2x12
      - series: 'whystall_job_seconds_total{workload="a", instance="n0", part="compute"}'
        values: 0+37.8x12
    promql_expr_test:
      - expr: round(100 * workload:whystall_stall:worst_ratio)
        eval_time: 10m
        exp_samples:
          - labels: '{workload="a"}'
            value: 37
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallJobStalled", severity="warning", workload="a"}'
            value: 1

  - name: a node with an older agent counts by its worst rank
    interval: 1m
    input_series:
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="new", rank="0"}'
        values: 0+1x12
      - series: 'whystall_job_seconds_total{workload="a", instance="new", part="input"}'
        values: 0+1x12
      - series: 'whystall_job_seconds_total{workload="a", instance="new", part="other_ranks"}'
        values: 0+29x12
      - series: 'whystall_job_seconds_total{workload="a", instance="new", part="compute"}'
        values: 0+30x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="old", rank="1"}'
        values: 0+30x12
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallJobStalled", severity="warning", workload="a"}'
            value: 1
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallStraggler", severity="critical", workload="a", instance="old"}'
            value: 1

  - name: a shared server that stalls ranks by turns
    interval: 1m
    input_series:
      - series: 'whystall_trainer_seconds_total{workload="a", instance="n0"}'
        values: 0+240x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="0"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="1"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="2"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="a", instance="n0", rank="3"}'
        values: 0+3x12
      - series: 'whystall_source_stall_seconds_total{workload="a", instance="n0", source="/data"}'
        values: 0+12x12
      - series: 'whystall_job_seconds_total{workload="a", instance="n0", part="input"}'
        values: 0+12x12
      - series: 'whystall_job_seconds_total{workload="a", instance="n0", part="compute"}'
        values: 0+48x12
      - series: 'whystall_trainer_seconds_total{workload="b", instance="n1"}'
        values: 0+240x12
      - series: 'whystall_rank_stall_seconds_total{workload="b", instance="n1", rank="0"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="b", instance="n1", rank="1"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="b", instance="n1", rank="2"}'
        values: 0+3x12
      - series: 'whystall_rank_stall_seconds_total{workload="b", instance="n1", rank="3"}'
        values: 0+3x12
      - series: 'whystall_source_stall_seconds_total{workload="b", instance="n1", source="/data"}'
        values: 0+12x12
      - series: 'whystall_job_seconds_total{workload="b", instance="n1", part="input"}'
        values: 0+12x12
      - series: 'whystall_job_seconds_total{workload="b", instance="n1", part="compute"}'
        values: 0+48x12
    promql_expr_test:
      - expr: ALERTS{alertstate="firing", severity="critical"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallSharedStorageSlow", severity="critical", source="/data"}'
            value: 1

  - name: time lost to overhead, or to a checkpoint in every five minutes, while the job runs
    interval: 1m
    input_series:
      - series: 'whystall_trainer_seconds_total{workload="mixed", instance="n0"}'
        values: 0+60x40
      - series: 'whystall_job_seconds_total{workload="mixed", instance="n0", part="overhead"}'
        values: 0+4x40
      - series: 'whystall_job_seconds_total{workload="mixed", instance="n0", part="unexplained"}'
        values: 0+4x40
      - series: 'whystall_job_seconds_total{workload="mixed", instance="n0", part="compute"}'
        values: 0+52x40
      - series: 'whystall_trainer_seconds_total{workload="fine", instance="n0"}'
        values: 0+60x40
      - series: 'whystall_job_seconds_total{workload="fine", instance="n0", part="overhead"}'
        values: 0+2x40
      - series: 'whystall_job_seconds_total{workload="fine", instance="n0", part="other_ranks"}'
        values: 0+20x40
      - series: 'whystall_job_seconds_total{workload="fine", instance="n0", part="compute"}'
        values: 0+38x40
      - series: 'whystall_trainer_seconds_total{workload="bursts", instance="old"}'
        values: 0+60x40
      - series: 'whystall_checkpoint_seconds_total{workload="bursts", instance="old"}'
        values: 0x4 60x4 120x4 180x4 240x4 300x4 360x4 420x4 480
      - series: 'whystall_trainer_seconds_total{workload="ended", instance="old"}'
        values: 0+60x20 1200x19
      - series: 'whystall_checkpoint_seconds_total{workload="ended", instance="old"}'
        values: 0+30x20 600x19
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 40m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallJobLosesTime", severity="warning", workload="mixed"}'
            value: 1
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallJobLosesTime", severity="warning", workload="bursts"}'
            value: 1

  - name: waits that the GPU works through, and an idle process
    interval: 1m
    input_series:
      - series: 'whystall_trainer_seconds_total{workload="hidden", instance="n0"}'
        values: 0+60x40
      - series: 'whystall_job_seconds_total{workload="hidden", instance="n0", part="input"}'
        values: 0+30x40
      - series: 'whystall_job_seconds_total{workload="hidden", instance="n0", part="overhead"}'
        values: 0+30x40
      - series: 'whystall_workload_gpu_seconds_total{workload="hidden", instance="n0"}'
        values: 0+60x40
      - series: 'whystall_gpu_lost_seconds_total{workload="hidden", instance="n0"}'
        values: 0+1x40
      - series: 'whystall_trainer_seconds_total{workload="half_seen", instance="n0"}'
        values: 0+120x40
      - series: 'whystall_job_seconds_total{workload="half_seen", instance="n0", part="input"}'
        values: 0+30x40
      - series: 'whystall_job_seconds_total{workload="half_seen", instance="n0", part="overhead"}'
        values: 0+30x40
      - series: 'whystall_workload_gpu_seconds_total{workload="half_seen", instance="n0"}'
        values: 0+60x40
      - series: 'whystall_gpu_lost_seconds_total{workload="half_seen", instance="n0"}'
        values: 0+1x40
      - series: 'whystall_trainer_seconds_total{workload="idle", instance="n0"}'
        values: 0+60x40
      - series: 'whystall_job_seconds_total{workload="idle", instance="n0", part="unexplained"}'
        values: 0+60x40
    promql_expr_test:
      - expr: count by (workload) (ALERTS{alertstate="firing"})
        eval_time: 40m
        exp_samples:
          - labels: '{workload="half_seen"}'
            value: 2

  - name: a bad port
    interval: 1m
    input_series:
      - series: 'whystall_switch_errors_total{switch="spine", interface="p1", kind="symbol"}'
        values: 0+600x12
      - series: 'whystall_rdma_finding{instance="n0", device="mlx5_0", kind="rdma_loss"}'
        values: 1x12
      - series: 'whystall_mesh_probes_total{instance="n0", peer="p"}'
        values: 0+600x12
      - series: 'whystall_mesh_lost_probes_total{instance="n0", peer="p", direction="outbound"}'
        values: 0+6x12
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallSwitchPortErrors", severity="warning", switch="spine", interface="p1"}'
            value: 1
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallRdmaTrouble", severity="warning", instance="n0", device="mlx5_0", kind="rdma_loss"}'
            value: 1
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallProbesLost", severity="warning", instance="n0", peer="p", direction="outbound"}'
            value: 1

  - name: uneven uplinks
    interval: 1m
    input_series:
      - series: 'whystall_node_info{hostname="n0"}'
        values: 1x12
      - series: 'whystall_switch_up{switch="leaf"}'
        values: 1x12
      - series: 'whystall_switch_up{switch="spine"}'
        values: 1x12
      - series: 'whystall_switch_neighbor_info{switch="leaf", interface="p0", neighbor="n0.example"}'
        values: 1x12
      - series: 'whystall_switch_line_bytes_per_second{switch="leaf", interface="p0"}'
        values: 100x12
      - series: 'whystall_switch_bytes_total{switch="leaf", interface="p0", direction="transmit"}'
        values: 0+6000x12
      - series: 'whystall_switch_neighbor_info{switch="leaf", interface="p1", neighbor="spine"}'
        values: 1x12
      - series: 'whystall_switch_line_bytes_per_second{switch="leaf", interface="p1"}'
        values: 100x12
      - series: 'whystall_switch_bytes_total{switch="leaf", interface="p1", direction="transmit"}'
        values: 0+3000x12
      - series: 'whystall_switch_neighbor_info{switch="leaf", interface="p2", neighbor="spine"}'
        values: 1x12
      - series: 'whystall_switch_line_bytes_per_second{switch="leaf", interface="p2"}'
        values: 100x12
      - series: 'whystall_switch_bytes_total{switch="leaf", interface="p2", direction="transmit"}'
        values: 0+200x12
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallUnevenUplinks", severity="warning", switch="leaf"}'
            value: 1

  - name: whystall itself, but no other target
    interval: 1m
    input_series:
      - series: 'up{job="w", instance="n0"}'
        values: 1 0x11
      - series: 'whystall_build_info{job="w", instance="n0"}'
        values: 1
      - series: 'up{job="other", instance="x"}'
        values: 0x12
      - series: 'whystall_collector_up{instance="n1", collector="sched"}'
        values: 0x12
      - series: 'whystall_switch_up{switch="leaf"}'
        values: 0x12
      - series: 'whystall_otlp_requests_total{instance="n1", outcome="dropped"}'
        values: 0+4x12
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallAgentDown", severity="warning", job="w", instance="n0"}'
            value: 1
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallBlindToJobs", severity="warning", instance="n1", collector="sched"}'
            value: 1
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallSwitchSilent", severity="warning", switch="leaf"}'
            value: 1
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallOtlpLosing", severity="warning", instance="n1"}'
            value: 1

  - name: an agent that is stuck, and a peer that is out of reach
    interval: 1m
    input_series:
      - series: 'whystall_snapshot_age_seconds{job="w", instance="n0"}'
        values: 0+60x12
      - series: 'whystall_mesh_peer_up{instance="n1", peer="p", method="tcp"}'
        values: 0x12
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 10m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallAgentDown", severity="warning", job="w", instance="n0"}'
            value: 1
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallPeerUnreachable", severity="warning", instance="n1", peer="p"}'
            value: 1

  - name: a hang fires after a minute, and one that passes does not
    interval: 1m
    input_series:
      - series: 'whystall_verdict{workload="hung", instance="n0", cause="healthy"}'
        values: 1 1 1 stale
      - series: 'whystall_verdict{workload="hung", instance="n0", cause="hang", reason="in_loader"}'
        values: _ _ _ 1x9
      - series: 'whystall_verdict{workload="hung", instance="n1", cause="healthy"}'
        values: 1x12
      - series: 'whystall_verdict{workload="brief", instance="n0", cause="hang", reason="in_loader"}'
        values: _ _ _ 1 stale
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 3m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 4m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallJobHung", severity="critical", workload="hung", instance="n0"}'
            value: 1

  - name: steps that have halved, on two nodes
    interval: 1m
    input_series:
      - series: 'whystall_steps_total{workload="a", instance="n0"}'
        values: 0+600x60 36300+300x30
      - series: 'whystall_verdict{workload="a", instance="n0", cause="healthy"}'
        values: 1x90
      - series: 'whystall_steps_total{workload="a", instance="n1"}'
        values: 0+600x60 36300+300x30
      - series: 'whystall_verdict{workload="a", instance="n1", cause="healthy"}'
        values: 1x90
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 70m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 85m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallStepsSlower", severity="warning", workload="a"}'
            value: 1

  - name: steps are not called slower for a small change, a pause, a short or sparse past, an end or a hang
    interval: 1m
    input_series:
      - series: 'whystall_steps_total{workload="little", instance="n0"}'
        values: 0+600x60 36500+500x30
      - series: 'whystall_verdict{workload="little", instance="n0", cause="healthy"}'
        values: 1x90
      - series: 'whystall_steps_total{workload="pause", instance="n0"}'
        values: 0+600x60 36000x7 36600+600x22
      - series: 'whystall_verdict{workload="pause", instance="n0", cause="healthy"}'
        values: 1x90
      - series: 'whystall_steps_total{workload="young", instance="n0"}'
        values: _x48 0+600x12 7300+100x30
      - series: 'whystall_verdict{workload="young", instance="n0", cause="healthy"}'
        values: _x48 1x42
      - series: 'whystall_steps_total{workload="sparse", instance="n0"}'
        values: 0+1x60 60x7 61x7 62x7 63x7
      - series: 'whystall_verdict{workload="sparse", instance="n0", cause="healthy"}'
        values: 1x90
      - series: 'whystall_steps_total{workload="ended", instance="n0"}'
        values: 0+600x60 36300+300x18 41700x10
      - series: 'whystall_verdict{workload="ended", instance="n0", cause="healthy"}'
        values: 1x79 stale
      - series: 'whystall_steps_total{workload="hung", instance="n0"}'
        values: 0+600x60 36300+300x18 41700x10
      - series: 'whystall_verdict{workload="hung", instance="n0", cause="healthy"}'
        values: 1x79 stale
      - series: 'whystall_verdict{workload="hung", instance="n0", cause="hang", reason="in_loader"}'
        values: _x80 1x10
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 78m
        exp_samples: []
      - expr: ALERTS{alertstate="firing"}
        eval_time: 85m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallJobHung", severity="critical", workload="hung", instance="n0"}'
            value: 1

  - name: an agent that stops pushing is down, and one that is no longer scraped is not
    interval: 1m
    input_series:
      - series: 'whystall_build_info{job="w", instance="silent"}'
        values: 1x2
      - series: 'whystall_build_info{job="w", instance="upgraded", version="1"}'
        values: 1x2
      - series: 'whystall_build_info{job="w", instance="upgraded", version="2"}'
        values: _x3 1x12
      - series: 'whystall_build_info{job="w", instance="retired"}'
        values: 1x2 stale
      - series: 'up{job="w", instance="retired"}'
        values: 1x2 stale
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 12m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallAgentDown", severity="warning", job="w", instance="silent"}'
            value: 1

  - name: two nodes under one instance are mixed, and a node that was renamed is not
    interval: 1m
    input_series:
      - series: 'whystall_node_info{instance="relay", hostname="n0"}'
        values: 1x15
      - series: 'whystall_node_info{instance="relay", hostname="n1"}'
        values: 1x15
      - series: 'whystall_node_info{instance="n2", hostname="old"}'
        values: 1x2
      - series: 'whystall_node_info{instance="n2", hostname="new"}'
        values: _x3 1x12
    promql_expr_test:
      - expr: ALERTS{alertstate="firing"}
        eval_time: 14m
        exp_samples:
          - labels: 'ALERTS{alertstate="firing", alertname="WhystallNodesMixed", severity="warning", instance="relay"}'
            value: 1
