"""One campaign on Dask. On a real cluster, workers must reach the store and import this code."""

from distributed import Client, LocalCluster

import stopgen
from process_pool import one_run

if __name__ == "__main__":
    campaign = stopgen.Campaign("quartic-runs", horizon=100, seed=1)
    # One thread a worker: DEAP draws from the one random state of its process.
    cluster = LocalCluster(2, threads_per_worker=1, dashboard_address="127.0.0.1:0")
    with cluster, Client(cluster) as client:
        # Only two runs are in flight at a time, so each later one learns from the earlier ones.
        stopgen.run_campaign(campaign, one_run, seeds=60, executor=client.get_executor(), workers=2)
    print(campaign.summary())
