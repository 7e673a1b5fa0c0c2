#!/bin/bash
#SBATCH --job-name=quartic
#SBATCH --array=0-299%20
#SBATCH --time=00:10:00

# "%20" keeps 20 tasks in flight: tasks that all start at once cannot learn from each other.
# Submit from a copy of this folder on the shared file system, and again to rerun killed tasks.
python slurm_job.py
