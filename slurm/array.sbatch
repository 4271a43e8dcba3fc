#!/bin/bash
# A sweep: one run, on one GPU, for each line of a file of overrides, such as
#   friction.manning=0.03 rain.rate=50
# Usage: sbatch --array=1-$(wc -l < SWEEP) array.sbatch CASE SWEEP [OPTION]...
# Results go to sweep/1, sweep/2 and so on. Submit it again to finish the runs that stopped.
#SBATCH --job-name=distfv-sweep
#SBATCH --ntasks=1
#SBATCH --gpus-per-node=1
#SBATCH --time=01:00:00
#SBATCH --signal=USR1@180

case=$1 sweep=$2
shift 2
read -ra overrides < <(sed -n "${SLURM_ARRAY_TASK_ID}p" "$sweep" | tr -d '\r')
if ((${#overrides[@]} == 0)); then
  echo "$sweep has nothing on line $SLURM_ARRAY_TASK_ID" >&2
  exit 2
fi
srun python -m distfv run "$case" -o "sweep/$SLURM_ARRAY_TASK_ID" --resume \
  "${overrides[@]/#/--set=}" "$@"
