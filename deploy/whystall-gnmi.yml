# Settings for `whystall-gnmi --config.file FILE`. docs/cluster.md is the manual.
# SIGHUP takes over a change, and connects again only to the switches that it touches.
web:
  listen_address: ":10471"  # a change takes a restart
  # config_file: /etc/whystall/web.yml  # TLS and passwords, as for any Prometheus exporter

# As for the agent: what is left out is taken from the OTEL_* variables.
otlp:
  # endpoint: https://collector:4318
  # interval: 15s
  # timeout: 10s
  # headers_file: /etc/whystall/otlp-headers
  # ca_file: /etc/whystall/ca.pem
  # cert_file: /etc/whystall/client.pem
  # key_file: /etc/whystall/client.key
  queue: 4MiB  # raise it past 200,000 series

# For every switch. Each of these keys may also stand in a switch's own entry.
defaults:
  profile: openconfig  # or cumulus, cumulus-5.14, sonic, or one from below
  username: telemetry  # none by default
  password_file: /etc/whystall/switch-password
  tls:
    ca_file: /etc/whystall/switch-ca.pem  # the issuer, or a self-signed certificate itself;
                                          # by default, the system's authorities
    # server_name: switch.example.net     # the name in the certificate, if not the address's
    # cert_file: /etc/whystall/client.pem # for a switch that asks for a client certificate
    # key_file: /etc/whystall/client.key
  clear_text: false  # true turns TLS off, for the password too
  interval: 10s      # between samples; 100ms to 5m. Cumulus and SONiC refuse less than 1s
  max_backoff: 1m    # the longest wait between attempts; 1s to 1h
  max_message: 4MiB  # 1KiB to 64MiB
  max_series: 50000  # for each switch

# Give each the name that it announces over LLDP.
switches:
  - name: leaf1
    address: leaf1.example.net:9339
    profile: cumulus
    # For a switch that does not report its own. They tie traced hops to its ports.
    addresses: [lo=192.0.2.11, swp1=198.51.100.1/31]
  - name: spine1
    address: 192.0.2.1:6030
    profile: example
    tls:
      server_name: spine1.example.net

# Path maps of your own. One with the name of a built-in profile changes that one.
profiles:
  - name: example
    extends: openconfig
    encoding: json_ietf  # or json or proto
    connection_per_group: false  # true for a switch that keeps one subscription on a connection
    groups:              # a subscription each, merged with the profile's by name
      - name: queues
        enabled: false
      - name: pfc
        origin: vendor   # of each path; none by default
        # target: COUNTERS_DB  # of the prefix
        by_alias: false  # true if it names ports by the aliases that a leaf for alias_info gives
        subscribe:
          - /pfc/port[name=*]
        leaves:
          - path: /pfc/port[name=<interface>]/class[id=<priority>]/paused-microseconds
            metric: pause_seconds_total  # after whystall_switch_
            labels: [direction=receive]  # the others come from placeholders of their name
            scale: 1e-6
