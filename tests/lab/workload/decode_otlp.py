"""Prints OTLP requests as JSON, read by the classes that OpenTelemetry publishes."""

import itertools
import json
import sys

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.metrics.v1.metrics_pb2 import (
    AGGREGATION_TEMPORALITY_CUMULATIVE,
    DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK,
)


def names(attributes):
    return {attribute.key: attribute.value.string_value for attribute in attributes}


def samples(metric):
    kind = metric.WhichOneof("data")
    data = getattr(metric, kind)
    assert kind == "gauge" or data.aggregation_temporality == AGGREGATION_TEMPORALITY_CUMULATIVE
    assert (kind == "sum" and data.is_monotonic) == metric.name.endswith("_total")
    for point in data.data_points:
        labels, time = names(point.attributes), point.time_unix_nano / 1e9
        assert kind == "gauge" or 0 < point.start_time_unix_nano <= point.time_unix_nano
        if point.flags == DATA_POINT_FLAGS_NO_RECORDED_VALUE_MASK:
            yield metric.name, labels, None, time
            continue
        if kind != "histogram":
            assert point.WhichOneof("value") == "as_double"
            yield metric.name, labels, point.as_double, time
            continue
        yield metric.name + "_sum", labels, point.sum, time
        yield metric.name + "_count", labels, point.count, time
        edges = [*point.explicit_bounds, float("inf")]
        for edge, count in zip(edges, itertools.accumulate(point.bucket_counts), strict=True):
            yield metric.name + "_bucket", {**labels, "le": str(edge)}, count, time


def decode(file):
    with open(file, "rb") as source:
        (group,) = ExportMetricsServiceRequest.FromString(source.read()).resource_metrics
    metrics = group.scope_metrics[0].metrics
    return names(group.resource.attributes), [point for m in metrics for point in samples(m)]


json.dump([decode(file) for file in sys.argv[1:]], sys.stdout)
