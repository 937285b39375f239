#!/bin/bash
# Measures one LSF host. Submit one short job for each, then compare what they wrote:
#
#   for host in gpu01 gpu02 gpu03; do bsub -m "$host" <lsf-job.sh; done
#   nodegauge compare nodegauge-results/
#
# Set the queue and the number of GPUs for your site. Some sites refuse fewer than four cores for
# each GPU, and many count rusage[mem] for each core.
#
#BSUB -J nodegauge
#BSUB -q gpu
#BSUB -gpu "num=4"
#BSUB -n 16
#BSUB -R "span[hosts=1]"
#BSUB -R "rusage[mem=2GB]"
#BSUB -W 10
#BSUB -o nodegauge-%J.log

# To measure a file system too, add --path scratch=/scratch/$USER. To have the whole host, where
# the queue allows it, submit with -x.
exec nodegauge run --no-scratch --time-limit 480 --out nodegauge-results/ "$@"
