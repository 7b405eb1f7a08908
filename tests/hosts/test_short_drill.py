import shutil
import subprocess
import sys

import pytest

from tests.clusters import ROOT
from tests.hosts.network import SANDBOX
from tests.memory.seaweed import WEED


@pytest.mark.cluster
@pytest.mark.timeout(1200)
def test_hosts_that_share_no_disk_train_to_the_weights_of_one_process():
    if not (WEED and shutil.which("ip") and shutil.which("unshare")) or subprocess.run([*SANDBOX, "true"]).returncode:
        pytest.skip("needs SeaweedFS, iproute2 and Linux namespaces")
    command = [sys.executable, "-m", "tests.hosts.drill", "--short"]
    drill = subprocess.run(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert drill.returncode == 0 and "from one process" in drill.stdout, drill.stdout
