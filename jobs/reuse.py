"""`ray job submit -- python jobs/reuse.py --out DIR` runs `iris-ray bench cluster-reuse` on the job's cluster."""

import sys

from iris_ray.cli.main import main

sys.argv[1:] = ["bench", "cluster-reuse", *sys.argv[1:], "--address", "auto"]
main()
