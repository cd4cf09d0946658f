"""Export the history of a run as TensorBoard event files."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.summary_pb2 import HistogramProto, Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from mnist_demo.models.history import HistoryPoint
from mnist_demo.training.network import INPUT_SHAPE


def write_tensorboard_events(
    history: Sequence[HistoryPoint], network: keras.Sequential, output_directory: Path
) -> None:
    """Write one event file per split, with the graph, the metrics and the weight histograms."""
    function = tf.function(network, autograph=False).get_concrete_function(
        tf.TensorSpec([None, *INPUT_SHAPE], name="pixels")
    )
    graph_def = function.graph.as_graph_def().SerializeToString()
    start_time = time.time() - history[-1].elapsed_seconds
    for split_name in ("train", "validation"):
        events = [
            Event(wall_time=start_time, file_version="brain.Event:2"),
            Event(wall_time=start_time, graph_def=graph_def),
        ]
        for point in history:
            metrics = point.get_metrics(split_name)
            values = [Summary.Value(tag=tag, simple_value=value) for tag, value in metrics.items()]
            if split_name == "train":  # the weights do not depend on the split
                values += _make_weight_summaries(point)
            wall_time = start_time + point.elapsed_seconds
            events.append(
                Event(wall_time=wall_time, step=point.step, summary=Summary(value=values))
            )
        (output_directory / split_name).mkdir(parents=True)
        with (output_directory / split_name / "events.out.tfevents.0").open("wb") as file:
            writer = RecordWriter(file)
            for event in events:
                writer.write(event.SerializeToString())


def _make_weight_summaries(point: HistoryPoint) -> Iterator[Summary.Value]:
    for name, statistics in point.weight_statistics.items():
        yield Summary.Value(tag=f"{name}/mean", simple_value=statistics.mean)
        yield Summary.Value(tag=f"{name}/sd", simple_value=statistics.std)
        yield Summary.Value(tag=f"{name}/min", simple_value=statistics.min)
        yield Summary.Value(tag=f"{name}/max", simple_value=statistics.max)
        bin_counts = statistics.histogram_counts
        sample_size = sum(bin_counts)
        histogram = HistogramProto(
            min=statistics.min,
            max=statistics.max,
            num=sample_size,
            sum=sample_size * statistics.mean,
            sum_squares=sample_size * (statistics.std**2 + statistics.mean**2),
            bucket_limit=np.linspace(statistics.min, statistics.max, len(bin_counts) + 1)[1:],
            bucket=bin_counts,
        )
        yield Summary.Value(tag=name, histo=histogram)
