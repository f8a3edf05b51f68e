"""Loops modelled on documentation and public bug reports, written without sight of whystall's
workings. Each is one fixed case and is never drawn. The names give no answer away."""

# The fields of each one's Loop, and those of its Case.
REPORTED = {
    "reported_01": (
        dict(script="shard_cache", format="tar", workers=2, requests=1 / 32),
        dict(fault="server", aim=0.65, step_ms=50),
    ),
    "reported_02": (
        dict(script="fine_tune", format="text", writes="overhead"),
        dict(fault="collections", step_ms=200),
    ),
    "reported_03": (
        dict(script="accelerated", workers=2, writes="save", backdrop="slow_uploads"),
        dict(aim=0, step_ms=120),
    ),
    "reported_04": (
        dict(script="nano_gpt"),
        dict(fault="cold_disk", aim=0.55, step_ms=60),
    ),
    "reported_05": (
        dict(script="tf_manager", writes="save", write_requests=10, environment="tensorflow"),
        dict(fault="output", aim=0.55),
    ),
    "reported_06": (
        dict(script="gathered_items", workers=2),
        dict(fault="packet_loss", step_ms=50),
    ),
    "reported_07": (
        dict(script="lightning_tracked", writes="overhead", write_requests=2),
        dict(fault="tracker", aim=0.45, step_ms=60),
    ),
    "reported_08": (
        dict(script="double_buffer", workers=1, environment="tensorflow", backdrop="hidden_reads"),
        dict(aim=0, step_ms=160),
    ),
    "reported_09": (
        dict(script="apex_prefetcher", workers=4),
        dict(fault="new_workers", step_ms=30),
    ),
    "reported_10": (
        dict(script="keras_enqueuer", workers=2, requests=12, environment="tensorflow"),
        dict(fault="look_ups", aim=0.6, step_ms=60),
    ),
}
