import platform
import subprocess
import sys

import pytest

PASSES = """import resource, sys
from iris_ray.storage.heap import keep_working_memory
if sys.argv[1] == "keep":
    keep_working_memory()
for _ in range(4):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    temporaries = [b"x" * 10_000_000 for _ in range(4)]
    del temporaries
print(resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before)"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_a_layers_temporaries_are_not_faulted_in_again_on_each_pass():
    plain, kept = (int(subprocess.check_output([sys.executable, "-c", PASSES, each])) for each in ("plain", "keep"))
    assert kept < plain / 4
