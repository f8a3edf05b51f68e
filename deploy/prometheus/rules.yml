# Recording rules. The alerts and the dashboards need them.
groups:
  - name: whystall-jobs
    rules:
      - record: workload_instance_rank:whystall_stall:ratio
        expr: max by (workload, instance, rank) (rate(whystall_rank_stall_seconds_total[2m]))
      - record: workload_instance_part:whystall_time:ratio
        expr: |
          sum by (workload, instance, part) (rate(whystall_job_seconds_total[2m]))
            / on (workload, instance) group_left ()
          (sum by (workload, instance) (rate(whystall_job_seconds_total[2m])) > 0)
      # Ranks run in lockstep, so a node waits while any of its ranks does. An older agent does not
      # count that, and its worst rank stands in.
      - record: workload_instance:whystall_stall:ratio
        expr: |
          max by (workload, instance) (workload_instance_part:whystall_time:ratio{part="input"})
            or max by (workload, instance) (workload_instance_rank:whystall_stall:ratio)
      # A lower bound on the job's stall, since nodes may stall by turns too.
      - record: workload:whystall_stall:worst_ratio
        expr: max by (workload) (workload_instance:whystall_stall:ratio)
      # Without the IDs that unrelated jobs on two nodes can share.
      - record: workload_instance:whystall_stall:worst_ratio
        expr: |
          workload_instance:whystall_stall:ratio{workload!~"(process/|container/|(torch|jax)/(127[.]|localhost:|::1:|.::1.:)).*"}
      # Over a longer time, since checkpoints come in bursts. An older agent has only those.
      - record: workload_instance:whystall_other_loss:ratio
        expr: |
          sum by (workload, instance) (rate(whystall_job_seconds_total{part=~"checkpoint|overhead|unexplained"}[30m]))
            / (sum by (workload, instance) (rate(whystall_job_seconds_total[30m])) > 0)
          or
          sum by (workload, instance) (rate(whystall_checkpoint_seconds_total[30m]))
            / (sum by (workload, instance) (rate(whystall_trainer_seconds_total[30m])) > 0)
      - record: workload:whystall_ranks:count
        expr: sum by (workload) (rate(whystall_trainer_seconds_total[2m]))
      # Each node counts the same steps. The window is long, since a step can take many seconds.
      - record: workload:whystall_steps:rate
        expr: max by (workload) (rate(whystall_steps_total[10m]))
      - record: workload_hop:whystall_stall:ratio
        expr: |
          sum by (workload, hop) (rate(whystall_stall_seconds_total[2m]))
            / on (workload) group_left () (workload:whystall_ranks:count > 0)
      - record: workload:whystall_gpus_lost:count
        expr: sum by (workload) (rate(whystall_gpu_lost_seconds_total[2m]))
      # Only for jobs with a measured GPU for each rank.
      - record: workload:whystall_gpus_seen:count
        expr: |
          sum by (workload) (rate(whystall_workload_gpu_seconds_total[2m]))
            >= 0.9 * workload:whystall_ranks:count
      # Only mounts and servers: a disk's name, or a loopback address, is each node's own.
      - record: workload_instance_source:whystall_ranks_waiting:count
        expr: |
          sum by (workload, instance, source) (
            rate(whystall_source_stall_seconds_total{source=~"/.*|.*:.*", source!~"127[.].*|.::1.*"}[2m])
          )
      # The source's share of the node's stall. For an older agent, it is the mean of the ranks.
      - record: workload_instance_source:whystall_stall:ratio
        expr: |
          workload_instance_source:whystall_ranks_waiting:count
            / on (workload, instance) group_left ()
          (sum by (workload, instance) (workload_instance_rank:whystall_stall:ratio) > 0)
            * on (workload, instance) group_left ()
          workload_instance_part:whystall_time:ratio{part="input"}
          or
          workload_instance_source:whystall_ranks_waiting:count
            / on (workload, instance) group_left ()
          (sum by (workload, instance) (rate(whystall_trainer_seconds_total[2m])) > 0)

  - name: whystall-fabric
    rules:
      - record: instance_peer_direction:whystall_mesh_loss:ratio
        expr: |
          sum by (instance, peer, direction) (rate(whystall_mesh_lost_probes_total[2m]))
            / on (instance, peer) group_left ()
          (sum by (instance, peer) (rate(whystall_mesh_probes_total[2m])) > 0)
      # The kinds overlap, so the greatest stands for them all.
      - record: switch_interface:whystall_errors:rate
        expr: max by (switch, interface) (rate(whystall_switch_errors_total[2m]))
      - record: switch_interface:whystall_transmit:ratio
        expr: |
          max by (switch, interface) (rate(whystall_switch_bytes_total{direction="transmit"}[2m]))
            / (max by (switch, interface) (whystall_switch_line_bytes_per_second) > 0)
      - record: switch_interface_neighbor:whystall_cable:info
        expr: |
          max by (switch, interface, neighbor) (
            label_replace(whystall_switch_neighbor_info, "neighbor", "$1", "neighbor", "([^.]*).*")
          )
      # A leaf has a node on it. Its uplinks lead to switches that are no leaves.
      - record: switch:whystall_leaf:info
        expr: |
          max by (switch) (
            switch_interface_neighbor:whystall_cable:info
              and on (neighbor) label_replace(whystall_node_info, "neighbor", "$1", "hostname", "([^.]*).*")
          )
      - record: switch_interface:whystall_uplink_transmit:ratio
        expr: |
          switch_interface:whystall_transmit:ratio
            and on (switch) switch:whystall_leaf:info
            and on (switch, interface) (
              switch_interface_neighbor:whystall_cable:info and on (neighbor) label_replace(
                whystall_switch_up unless on (switch) switch:whystall_leaf:info,
                "neighbor", "$1", "switch", "([^.]*).*")
            )

  # What `whystall cluster --since 7d` adds up. Each value is a number of GPUs that are being lost,
  # as a mean over five minutes, so sum_over_time() of it is in GPU-minutes. Where gpus="assumed",
  # no GPU was measured and it is an upper bound. These rules must see all nodes of a job.
  - name: whystall-bill
    interval: 1m
    rules:
      # increase() misses what a counter has counted before its first scrape, which is all of a
      # short job. So it is left for restarts, for targets whose labels have changed, and for agents
      # that were not scraped before.
      - record: workload_instance_reason:whystall_gpus_billed:count
        expr: |
          max by (cluster, instance, workload, reason, gpus) (
            (
              (last_over_time(whystall_billed_gpu_seconds_total[5m]) - whystall_billed_gpu_seconds_total offset 5m >= 0)
                or (last_over_time(whystall_billed_gpu_seconds_total[5m]) and on (cluster, instance) whystall_build_info offset 5m
                  unless on (cluster, instance, workload, reason, gpus) whystall_billed_gpu_seconds_total offset 5m)
            ) unless resets(whystall_billed_gpu_seconds_total[5m]) > 0
            or increase(whystall_billed_gpu_seconds_total[5m])
          ) / 300 > 0
      # Only mounts and servers: a disk's name, or a loopback address, is each node's own.
      - record: workload_instance_source:whystall_gpus_billed:count
        expr: |
          max by (cluster, instance, workload, source, gpus) (
            (
              (last_over_time(whystall_source_billed_gpu_seconds_total[5m]) - whystall_source_billed_gpu_seconds_total offset 5m >= 0)
                or (last_over_time(whystall_source_billed_gpu_seconds_total[5m]) and on (cluster, instance) whystall_build_info offset 5m
                  unless on (cluster, instance, workload, source, gpus) whystall_source_billed_gpu_seconds_total offset 5m)
            ) unless resets(whystall_source_billed_gpu_seconds_total[5m]) > 0
            or increase(whystall_source_billed_gpu_seconds_total[5m])
          ) / 300 > 0
          and on (cluster, instance, workload, source)
            last_over_time(whystall_source_billed_gpu_seconds_total{source=~"/.*|.*:.*", source!~"127[.].*|.::1.*"}[5m])
      # An ID that unrelated jobs on two nodes can share gets its node as only_on.
      - record: workload_instance:whystall_names:info
        expr: |
          topk by (cluster, instance, workload) (1, max by (cluster, instance, workload, only_on, name, owner, alias) (
            last_over_time(whystall_workload_info{workload!~"(process/|container/|(torch|jax)/(127[.]|localhost:|::1:|.::1.:)).*"}[5m])
            or label_replace(
              last_over_time(whystall_workload_info{workload=~"(process/|container/|(torch|jax)/(127[.]|localhost:|::1:|.::1.:)).*"}[5m]),
              "only_on", "$1", "instance", "(.*)")
          ))
      - record: workload_instance:whystall_lockstep_gpus:count
        expr: |
          max by (cluster, instance, workload) (max_over_time(
            whystall_lockstep_gpus{workload!~"(process/|container/|(torch|jax)/(127[.]|localhost:|::1:|.::1.:)).*"}[5m]
          )) > 0
      # In lockstep, the node that loses most stands for all of the job's GPUs. Any other node
      # stands for its own. That weight is no rule of its own, since vmalert would give it a minute
      # later than the losses that it weighs.
      - record: workload_reason:whystall_gpus_lost:count
        expr: |
          sum by (cluster, workload, only_on, name, owner, alias, reason, gpus) (
            workload_instance_reason:whystall_gpus_billed:count
              * on (cluster, instance, workload) group_left ()
            (
              sum by (cluster, workload) (workload_instance:whystall_lockstep_gpus:count)
                / on (cluster, workload) group_right () workload_instance:whystall_lockstep_gpus:count
              and on (cluster, instance, workload) topk by (cluster, workload) (1,
                sum by (cluster, instance, workload) (workload_instance_reason:whystall_gpus_billed:count)
                  / on (cluster, instance, workload) workload_instance:whystall_lockstep_gpus:count)
              or on (cluster, instance, workload)
              group by (cluster, instance, workload) (workload_instance:whystall_names:info)
                unless on (cluster, instance, workload) workload_instance:whystall_lockstep_gpus:count
            )
              * on (cluster, instance, workload) group_left (only_on, name, owner, alias)
            topk by (cluster, instance, workload) (1, workload_instance:whystall_names:info)
          )
      - record: workload_source:whystall_gpus_lost:count
        expr: |
          sum by (cluster, workload, only_on, name, owner, alias, source, gpus) (
            workload_instance_source:whystall_gpus_billed:count
              * on (cluster, instance, workload) group_left ()
            (
              sum by (cluster, workload) (workload_instance:whystall_lockstep_gpus:count)
                / on (cluster, workload) group_right () workload_instance:whystall_lockstep_gpus:count
              and on (cluster, instance, workload) topk by (cluster, workload) (1,
                sum by (cluster, instance, workload) (workload_instance_reason:whystall_gpus_billed:count)
                  / on (cluster, instance, workload) workload_instance:whystall_lockstep_gpus:count)
              or on (cluster, instance, workload)
              group by (cluster, instance, workload) (workload_instance:whystall_names:info)
                unless on (cluster, instance, workload) workload_instance:whystall_lockstep_gpus:count
            )
              * on (cluster, instance, workload) group_left (only_on, name, owner, alias)
            topk by (cluster, instance, workload) (1, workload_instance:whystall_names:info)
          )
      # Tells the command since when, and how often, these rules have run.
      - record: cluster:whystall_bill:timestamp_seconds
        expr: group by (cluster) (whystall_build_info) * time()
