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
