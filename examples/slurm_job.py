"""One task of a job array: one seed, which is skipped if it has finished already."""

import os

import stopgen
from process_pool import one_run

campaign = stopgen.Campaign("quartic-runs", horizon=100, planned_runs=300)
seed = int(os.environ["SLURM_ARRAY_TASK_ID"])
stopgen.run_campaign(campaign, one_run, [seed], progress=False)
print(campaign.record(seed))
