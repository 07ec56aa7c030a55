"""What feature extraction costs on a Dask cluster of two processes."""

import time

import dask
from distributed import Client, LocalCluster
from harness import data_dir, report
from joblib import parallel_config
from scipy import sparse

from sklearn_odisc.datasets import load_image_folder
from sklearn_odisc.image import BagOfVisualWords, DinoFeatures

N_WORKERS = 2
TRIM = "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_"


def measure(name, model, paths):
    model.transform(paths[:64])  # Workers import the package and load the model.
    start, start_cpu = time.perf_counter(), time.process_time()
    rows = model.transform(paths)
    seconds, cpu = time.perf_counter() - start, time.process_time() - start_cpu
    report(f"{name}: images a second per worker", len(paths) / seconds / N_WORKERS)
    report(f"{name}: client and scheduler, CPU ms an image", 1e3 * cpu / len(paths))
    n_bytes = (
        rows.data.nbytes + rows.indices.nbytes if sparse.issparse(rows) else rows.nbytes
    )
    report(f"{name}: bytes a row", n_bytes / len(paths))


if __name__ == "__main__":
    paths = load_image_folder(data_dir() / "objects20").paths
    words = BagOfVisualWords(random_state=0).fit(paths[:100])
    dino = DinoFeatures().fit(paths[:1])
    # The defaults come last, since Dask leaves them in this process's environment.
    for setting, title in [({TRIM: None}, "no trimming"), ({}, "Dask's defaults")]:
        print(title)
        with (
            dask.config.set(setting),
            LocalCluster(
                n_workers=N_WORKERS,
                threads_per_worker=1,
                host="127.0.0.1",
                scheduler_kwargs={
                    "dashboard": False,
                    "dashboard_address": "127.0.0.1:0",
                },
            ) as cluster,
            Client(cluster),
            parallel_config(backend="dask"),
        ):
            measure("words", words, paths[:2000])
            measure("DINOv2", dino, paths[:320])
