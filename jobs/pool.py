"""`ray job submit -- python jobs/pool.py build …` runs `iris-ray pool build …` on the cluster that the job is on.

So does `rebuild`.
"""

import sys

from iris_ray.cli.main import main

sys.argv[1:] = ["pool", *sys.argv[1:], "--address", "auto"]
main()
