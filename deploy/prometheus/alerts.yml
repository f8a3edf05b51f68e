# Alerts. They need rules.yml.
groups:
  - name: whystall-alerts
    rules:
      - alert: WhystallJobStalled
        expr: |
          workload:whystall_stall:worst_ratio > 0.1
            unless (workload:whystall_gpus_lost:count < 0.1 and workload:whystall_gpus_seen:count)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} waits at least {{ $value | humanizePercentage }} of its time for data"
          runbook: >-
            Run `whystall cluster --job ID` for the node and the cause, and then `whystall
            diagnose --last 5m` on that node for the fix. A GPU with work queued may hide part of
            the wait. The figure is that of the worst node; nodes that stall by turns lose more.

      - alert: WhystallJobLosesTime
        expr: |  # a process that does nothing but wait is idle, and may only hold a GPU
          max by (workload) (workload_instance:whystall_other_loss:ratio) > 0.1
            and workload:whystall_ranks:count > 0
            unless (
              sum by (workload) (rate(whystall_gpu_lost_seconds_total[30m])) < 0.1
                and workload:whystall_gpus_seen:count
            )
            unless min by (workload) (workload_instance_part:whystall_time:ratio{part="unexplained"}) > 0.99
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: >-
            {{ $labels.workload }} loses {{ $value | humanizePercentage }} of its time to
            checkpoints, overhead or unexplained waits
          runbook: >-
            Run `whystall cluster --job ID --since 30m` for the node and the part of its time, and
            then `whystall diagnose --last 5m` on that node for the code and the fix.

      - alert: WhystallJobHung
        expr: |
          max by (workload, instance) (whystall_verdict{cause="hang"}) > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.workload }} hangs on {{ $labels.instance }}"
          runbook: >-
            Run `whystall diagnose` on that node before you end the job. It says where each rank
            stands and what it waits for. If several nodes fire, start with the first: the others
            may only be waiting for it. `whystall incidents` has a recording of how it began.

      - alert: WhystallStepsSlower
        expr: |  # against a past of 30 minutes or more, with 20 steps or more in each window
          workload:whystall_steps:rate
            / (quantile_over_time(0.5, workload:whystall_steps:rate[3h] offset 10m) > 20 / 600)
            < 0.7 > 0
            and workload:whystall_steps:rate offset 30m
            and on (workload) whystall_verdict
            unless on (workload) whystall_verdict{cause="hang"}
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.workload }} steps at {{ $value | humanizePercentage }} of its usual speed"
          runbook: >-
            The job's dashboard shows which part of its time has grown, and so does `whystall
            incidents` on its nodes. If that part is a loss, run `whystall diagnose` there for the
            fix. A long validation or a larger batch also fires this.

      - alert: WhystallStraggler
        expr: |  # three times the mean of the job's other nodes
          workload_instance:whystall_stall:worst_ratio > 0.1
            and workload_instance:whystall_stall:worst_ratio > on (workload) group_left () (
              3 * sum by (workload) (workload_instance:whystall_stall:worst_ratio)
                / ((count by (workload) (workload_instance:whystall_stall:worst_ratio) > 1) + 2)
            )
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} holds up {{ $labels.workload }}"
          runbook: >-
            Run `whystall cluster --job ID` for the ranks that the others wait for, their cause and
            their fix. Restart the job without the node only if that report blames the node.

      - alert: WhystallSharedStorageSlow
        expr: |
          count by (source) (count by (source, workload) (workload_instance_source:whystall_stall:ratio > 0.1)) > 1
            and count by (source) (count by (source, instance) (workload_instance_source:whystall_stall:ratio > 0.1)) > 1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.source }} slows {{ $value }} jobs"
          runbook: >-
            Several nodes wait for it, so draining one will not help. `whystall cluster` says
            whether the time goes in the server or on the way to it.

      - alert: WhystallRdmaTrouble
        expr: |
          max by (instance, device, kind) (max_over_time(whystall_rdma_finding{kind=~"rdma_loss|rdma_link"}[2m]))
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.device }} on {{ $labels.instance }} has {{ $labels.kind }}"
          runbook: >-
            Run `whystall cluster` to find the switch port behind it. If it names none, check this
            node's cable, and PFC on its leaf. On EFA, look for a peer that has stopped.

      - alert: WhystallSwitchPortErrors
        expr: |
          switch_interface:whystall_errors:rate > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.switch }} {{ $labels.interface }} counts errors"
          runbook: >-
            `whystall cluster` says whether a job suffers. If one does and the link has parallel
            ones, disable the port. Then clean or replace its cable and transceivers.

      - alert: WhystallProbesLost
        expr: |
          instance_peer_direction:whystall_mesh_loss:ratio > 0.002
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} loses probes to {{ $labels.peer }} ({{ $labels.direction }})"
          runbook: >-
            `whystall cluster` names the link that the failing paths share. For a closer look, run
            `whystall path PEER` on the node.

      - alert: WhystallPeerUnreachable
        expr: |
          max by (instance, peer) (whystall_mesh_peer_up) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} cannot reach {{ $labels.peer }}"
          runbook: >-
            If all of that peer's neighbours say so, it is down or a firewall drops the mesh's port.
            Otherwise run `whystall path PEER` on this node to see where the way ends.

      - alert: WhystallUnevenUplinks
        expr: |
          max by (switch) (switch_interface:whystall_uplink_transmit:ratio) > 0.1
            and max by (switch) (switch_interface:whystall_uplink_transmit:ratio)
              > clamp_max(sum by (switch) (switch_interface:whystall_uplink_transmit:ratio) / 2, 0.8)
            and max by (switch) (switch_interface:whystall_uplink_transmit:ratio) * (count by (switch) (switch_interface:whystall_uplink_transmit:ratio) + 2)
              > 3 * sum by (switch) (switch_interface:whystall_uplink_transmit:ratio)
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.switch }} uses its uplinks unevenly"
          runbook: >-
            One uplink carries three times the mean of the others. Check the next hops and weights
            of the leaf's routes, and the fields of its ECMP hash.

      - alert: WhystallAgentDown
        expr: |  # an agent that pushes has no `up`, so its silence stands for that
          (up == 0 and on (job, instance) last_over_time(whystall_build_info[1h]))
            or whystall_snapshot_age_seconds > 30
            or (
              max by (job, instance) (last_over_time(whystall_build_info[1h]))
                unless on (job, instance) last_over_time(whystall_build_info[2m])
                unless on (job, instance) last_over_time(up[1h])
            )
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "whystall on {{ $labels.instance }} does not answer, or has stopped sampling"
          runbook: >-
            Nothing is known of what it watched, which is no sign of health. Check the node and
            the service.

      - alert: WhystallNodesMixed
        expr: |
          count by (instance) (count by (instance, hostname) (whystall_node_info)) > 1
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} nodes have the same label instance=\"{{ $labels.instance }}\""
          runbook: >-
            The other alerts and the dashboards take them for one node. If a collector or another
            Prometheus relays them, scrape it with honor_labels. If they push by OTLP, let the
            resource's attribute `instance` reach the store as a label.

      - alert: WhystallBlindToJobs
        expr: |
          whystall_collector_up{collector="sched"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "whystall on {{ $labels.instance }} cannot see jobs"
          runbook: >-
            Run `whystall doctor` there for the reason and the remedy.

      - alert: WhystallSwitchSilent
        expr: |
          whystall_switch_up == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.switch }} sends no telemetry"
          runbook: >-
            The log of whystall-gnmi has the reason. Check the switch's gNMI service, its
            certificate and the password.

      - alert: WhystallOtlpLosing
        expr: |
          sum by (instance) (rate(whystall_otlp_requests_total{outcome=~"dropped|refused"}[2m])) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "OTLP requests from {{ $labels.instance }} are lost"
          runbook: >-
            The log has the receiver's answer. Counters are cumulative, so only the detail of this
            time is lost.
