"""Time and memory of importing a CSV of MNIST rows, beside a plain pandas.read_csv of that file.

python -m benchmarks.importing [--rows 42000 420000]
"""

import argparse
import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle, islice
from pathlib import Path

import pandas as pd
import psutil

from benchmarks.environment import use_temporary_data_directory
from mnist_demo.datasets.importers.pipeline import read_dataset_source
from mnist_demo.datasets.registry import delete_dataset, load_dataset, save_dataset

REPEAT_COUNT = 3


def write_csv(path: Path, row_count: int) -> None:
    """Write the layout of Kaggle's train.csv. Past 70,000 rows the images repeat."""
    images, labels = load_dataset("mnist").get_split("all")
    lines = (
        f"{label},{','.join(map(str, image.ravel().tolist()))}\n"
        for image, label in zip(images, labels, strict=True)
    )
    with path.open("w", encoding="utf-8") as file:
        file.write(",".join(["label", *(f"pixel{index}" for index in range(784))]) + "\n")
        file.writelines(islice(cycle(lines), row_count))


def import_and_save(path: Path) -> int:
    preview = read_dataset_source(path)
    save_dataset("table", preview.classes, preview.splits, preview.framing)
    delete_dataset("table")
    return preview.image_count


def read_and_check(path: Path) -> int:
    return read_dataset_source(path).image_count


def read_with_pandas(path: Path) -> int:
    return len(pd.read_csv(path))


def get_peak_megabytes() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e6
    if sys.platform == "linux":  # where getrusage would report the parent process's peak
        status = Path("/proc/self/status").read_text(encoding="utf-8")
        return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def measure_job(job: Callable[[Path], int], path: Path, row_count: int) -> tuple[float, float]:
    """Return the seconds, and the megabytes that the job added to the process's peak."""
    initial_megabytes, start_time = get_peak_megabytes(), time.perf_counter()
    if job(path) != row_count:
        raise RuntimeError(f"{job.__name__} did not return {row_count:,} rows")
    return time.perf_counter() - start_time, get_peak_megabytes() - initial_megabytes


def measure_in_new_processes(
    job: Callable[[Path], int], path: Path, row_count: int
) -> tuple[float, float]:
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool:
        return min(
            pool.submit(measure_job, job, path, row_count).result() for _ in range(REPEAT_COUNT)
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[42_000, 420_000])
    row_counts = parser.parse_args().rows
    print(f"Best of {REPEAT_COUNT}, each in a fresh process. Speed is against pandas.")
    print("   rows  pixels MB  job               seconds  peak MB  speed")
    with use_temporary_data_directory() as data_directory:
        path = data_directory.parent / "train.csv"
        for row_count in row_counts:
            write_csv(path, row_count)
            jobs = (read_with_pandas, read_and_check, import_and_save)
            results = [measure_in_new_processes(job, path, row_count) for job in jobs]
            for job, (seconds, memory) in zip(jobs, results, strict=True):
                print(
                    f"{row_count:7,}  {row_count * 784 / 1e6:9.0f}  {job.__name__:16}  "
                    f"{seconds:7.2f}  {memory:7.0f}  {results[0][0] / seconds:4.1f}x"
                )


if __name__ == "__main__":
    main()
