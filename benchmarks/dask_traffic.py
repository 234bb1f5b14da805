"""Run `auto` on two local Dask workers: check its labels, and count the bytes that they exchange.

python benchmarks/dask_traffic.py WORK [INPUT ...]
"""

import sys
from collections import Counter
from pathlib import Path

from distributed import Client, LocalCluster
from distributed.comm import tcp
from speed_inputs import input_called

import cellsift


def count_traffic(dask_worker):
    traffic = dask_worker.traffic = Counter()
    decode, write = tcp.from_frames, tcp.TCP.write

    async def decode_counting(frames, **options):
        traffic["received"] += sum(memoryview(frame).nbytes for frame in frames)
        return await decode(frames, **options)

    async def write_counting(*arguments, **options):
        size = await write(*arguments, **options)
        traffic["sent"] += size
        return size

    tcp.from_frames, tcp.TCP.write = decode_counting, write_counting


class Meter:
    """Prints, for each step, the megabytes that all the workers received and sent."""

    def __init__(self, client):
        self.client, self.before = client, Counter()

    @cellsift.hookimpl
    def cellsift_step_finished(self, record):
        by_worker = self.client.run(lambda dask_worker: dask_worker.traffic)
        now = sum(by_worker.values(), Counter())
        step, self.before = now - self.before, now
        if step.total() > 200_000:
            print(f"| {record.stage} | {step['received'] / 1e6:.1f} | {step['sent'] / 1e6:.1f} |")


def measure(path):
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, **settings) as cluster, Client(cluster) as client:
        client.run(count_traffic)
        print(f"\n{path.stem}\n\n| stage | MB to workers | MB from workers |\n|---|---|---|")
        remote = cellsift.run(
            path, "auto", scheduler=client, observers=[Meter(client)], report=False
        )
    local = cellsift.run(path, "auto", report=False)
    print("\nThe same cells table as a local run:", remote.cells.equals(local.cells))


if __name__ == "__main__":
    for name in sys.argv[2:] or ["sim100000"]:
        measure(input_called(name, Path(sys.argv[1])))
