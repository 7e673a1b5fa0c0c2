"""One campaign on Dask.

On a real cluster the workers must reach the store. They and the scheduler, which unpickles each
task too, must be able to import stopgen and your function's module, with all that it imports.
"""

from distributed import Client, LocalCluster

import stopgen
from process_pool import one_run

if __name__ == "__main__":
    campaign = stopgen.Campaign("quartic-runs", horizon=100, seed=1)
    # One thread a worker: DEAP draws from the one random state of its process.
    cluster = LocalCluster(2, threads_per_worker=1, dashboard_address=None)
    with cluster, Client(cluster) as client:
        # Only two runs are in flight at a time, so each later one learns from the earlier ones.
        stopgen.run_campaign(campaign, one_run, seeds=60, executor=client.get_executor(), workers=2)
    print(campaign.summary())
